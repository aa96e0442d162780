"""Joining a result's report with the runs, labels and text that its page lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Self

from jevsim.evals.api.arguments import Cases, Data
from jevsim.evals.api.given_data import case_source
from jevsim.evals.cases.given_rows import Source, source_of
from jevsim.evals.report.check_list import CheckList
from jevsim.evals.report.report import Report
from jevsim.evals.run.excerpts import Excerpts
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.page_text import PageText, find_page_text, project_redactor
from jevsim.evals.run.sources import RunSources


@dataclass(frozen=True)
class PageSources:
    """What a result was made from. Its file holds none of this."""

    runs: Sequence[StoredRun]
    sources: RunSources
    # Lists the checks, with their text if it is given.
    list_checks: Callable[[PageText | None], CheckList]
    # Markdown goes to pull requests, so it quotes a dataset only if the user names it.
    named_cases: Source | None = None

    def given(self, cases: Cases | None, rubrics: Data | None) -> Self:
        """Return a copy that uses these cases and rubrics, and looks for whichever is None."""
        named = None if cases is None else case_source(cases)
        sources = replace(
            self.sources,
            cases=self.sources.cases if named is None else named,
            rubrics=None if rubrics is None else source_of("rubrics", rubrics),
        )
        return replace(self, sources=sources, named_cases=named)

    def excerpts(self) -> Excerpts:
        """Return the quotes for the terminal, Markdown and notebooks."""
        return Excerpts(self.runs[0], self.named_cases, project_redactor(self.runs, self.sources))

    def listed(self, report: Report, *, without_text: bool) -> Report:
        """Return a report whose HTML file lists every check."""

        @cache
        def checks() -> CheckList:
            text = None if without_text else find_page_text(self.runs, self.sources)
            return self.list_checks(text)

        return replace(report.without_quotes() if without_text else report, checks=checks)
