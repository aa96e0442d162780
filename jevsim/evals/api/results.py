"""Results as a program holds them: the files' fields, and ways to show them."""

from pathlib import Path
from typing import Self

from jevsim.core.text import plural
from jevsim.evals.api.arguments import Cases, Data, StrPath
from jevsim.evals.api.pages import PageSources
from jevsim.evals.benchmark.format import Benchmark
from jevsim.evals.benchmark.report import benchmark_report
from jevsim.evals.compare.cascade_format import Cascade
from jevsim.evals.compare.cascade_report import cascade_report
from jevsim.evals.compare.format import Comparison
from jevsim.evals.compare.report import comparison_report
from jevsim.evals.compare.versions.format import VersionComparison
from jevsim.evals.compare.versions.report import answer, versions_report
from jevsim.evals.figures.format import Verdict
from jevsim.evals.report.report import Report
from jevsim.evals.report.saving import PageFormat, save_result, write_report

Format = PageFormat | None


class _Pages:
    """The ways to show a result."""

    __slots__ = ()

    def save(self, path: StrPath) -> None:
        """Write it as JSON, or as a page if `path` ends in .html or .md."""
        save_result(self, self._report(), Path(path))

    def report(
        self,
        path: StrPath | None = None,
        *,
        cases: Cases | None = None,
        rubrics: Data | None = None,
        without_text: bool = False,
        format: Format = None,
    ) -> str:
        """Return its page, and write it to `path` if one is given.

        An HTML page holds every check with its case's text, unless `without_text` is set. `cases`
        and `rubrics` are the run's, if they are not found nearby.
        """
        return write_report(self._report(cases, rubrics, without_text=without_text), path, format)

    def _repr_html_(self) -> str:
        return self._report().notebook()

    def _keep(self, sources: PageSources) -> Self:
        """Keep what the page lists, which is no field because the file doesn't hold it."""
        self.__dict__["sources"] = sources
        return self

    def _report(
        self, cases: Cases | None = None, rubrics: Data | None = None, *, without_text: bool = False
    ) -> Report:
        sources: PageSources | None = self.__dict__.get("sources")
        if sources is None:
            # Two versions have no list of checks, and a copy of a result has only the fields.
            report = self._figures(None)
            return report.without_quotes() if without_text else report
        sources = sources.given(cases, rubrics)
        return sources.listed(self._figures(sources), without_text=without_text)

    def _figures(self, sources: PageSources | None) -> Report:
        """Make the report, without its list of checks."""
        raise NotImplementedError


class BenchmarkResult(Benchmark, _Pages, dict=True):
    """A run measured against labels, as `Run.benchmark` returns it.

    It is false if a gate was set and did not pass, so it can be asserted as it is.
    """

    def __bool__(self) -> bool:
        return self.verdict is None or self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.run.simulated else ""
        labelled = plural(self.result.sample_count, "labelled check")
        return f"<BenchmarkResult{kind}: {labelled}{_outcome(self.verdict)}>"

    def _figures(self, sources: PageSources | None) -> Report:
        return benchmark_report(self, sources.excerpts() if sources else None)


class ComparisonResult(Comparison, _Pages, dict=True):
    """Runs set side by side, as `Run.compare` returns them.

    It is false if a gate did not pass, or if the runs can't be compared in full.
    """

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        flips = f"{len(self.flips):,} of {plural(self.compared, 'check')} flipped"
        return f"<ComparisonResult{kind}: {flips}{_outcome(self.verdict)}>"

    def _figures(self, sources: PageSources | None) -> Report:
        return comparison_report(self)


class VersionsResult(VersionComparison, _Pages, dict=True):
    """Two versions of an application, as `Run.compare` returns them.

    It is false if `max_regression` was set and not met, or if they can't be compared in full.
    """

    def __bool__(self) -> bool:
        return self.verdict is not None and self.verdict.outcome == "passed"

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        return f"<VersionsResult{kind}: {answer(self).removesuffix('.')}{_outcome(self.verdict)}>"

    def _figures(self, sources: PageSources | None) -> Report:
        return versions_report(self)


class CascadeResult(Cascade, _Pages, dict=True):
    """The advice on a cascade of two judges, as `Run.cascade` returns it.

    With a `threshold`, it can be the `judge` of `jevsim.run`.
    """

    def __repr__(self) -> str:
        kind = " (simulated)" if self.simulated else ""
        return f"<CascadeResult{kind}: {self.reason}>"

    def _figures(self, sources: PageSources | None) -> Report:
        return cascade_report(self)


def _outcome(verdict: Verdict | None) -> str:
    """Say which gates did not pass, for the repr that a failed assertion shows."""
    if verdict is None or not (verdict.gates or verdict.obstacles):
        return ""
    unmet = []
    for gate in verdict.gates:
        if not gate.passed:
            value = "n/a" if gate.value is None else f"{gate.value:.4g}"
            if isinstance(gate.low, float) and isinstance(gate.high, float):
                value += f" ({gate.low:.4g} to {gate.high:.4g})"
            unmet.append(f"{gate.name} is {value} but must be at {gate.bound} {gate.limit:g}")
    return "; ".join(["", verdict.outcome, *unmet, *verdict.obstacles])
