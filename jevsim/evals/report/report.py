"""The report that commands and results give out.

Each renderer is imported when it is used, since its libraries are slow to load.
"""

from dataclasses import replace
from typing import Self

from jevsim.evals.report.blocks import Contrasts, Quotes, ReportContent


class Report(ReportContent):
    """A report that can draw itself on a terminal, as Markdown, as a page or in a notebook."""

    def without_quotes(self) -> Self:
        """Return a copy whose blocks name the same checks, and quote no text of any."""
        blocks = list(self.blocks)
        for place, block in enumerate(blocks):
            if isinstance(block, Quotes):
                findings = [quote._replace(spans=[], remarks=[]) for quote in block.findings]
                blocks[place] = block._replace(findings=findings)
            elif isinstance(block, Contrasts):
                blocks[place] = block._replace(pairs=[pair.without_text() for pair in block.pairs])
        return replace(self, blocks=blocks)

    def show(self, *, brief: bool = False) -> None:
        """Print it. `brief` keeps to the lead and to whatever warns."""
        from jevsim.evals.report.terminal import show

        show(self, brief=brief)

    def markdown(self) -> str:
        from jevsim.evals.report.markdown import render_markdown

        return render_markdown(self)

    def html(self) -> str:
        from jevsim.evals.report.html import render_html

        return render_html(self, whole=True)

    def notebook(self) -> str:
        """An HTML fragment whose styles reach nothing around it."""
        from jevsim.evals.report.html import render_html

        return render_html(self, whole=False)

    _repr_html_ = notebook
