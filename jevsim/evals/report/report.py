"""The report that commands and results give out.

Each renderer is imported when it is used, since its libraries are slow to load.
"""

from jevsim.evals.report.blocks import ReportContent


class Report(ReportContent):
    """A report that can draw itself on a terminal, as Markdown, as a page or in a notebook."""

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
