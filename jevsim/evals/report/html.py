"""A report as HTML that loads nothing and runs nothing: a whole file, or a notebook's fragment."""

from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from jevsim import __version__
from jevsim.core.text import inert, printable
from jevsim.evals.report.blocks import ReportContent
from jevsim.evals.report.charts import chart_html
from jevsim.evals.report.console import SIMULATED_NOTICE

_TEMPLATES = Environment(
    loader=PackageLoader("jevsim.evals.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_TEMPLATES.globals |= {"chart": chart_html, "notice": SIMULATED_NOTICE, "version": __version__}


def render_html(report: ReportContent, *, whole: bool) -> str:
    """Return a report as a `whole` HTML file, or else as a fragment for a notebook."""
    # Charts that follow one another stand side by side.
    groups = groupby(report.blocks, lambda block: type(block).__name__)
    html = _TEMPLATES.get_template("page.html").render(report=report, groups=groups, whole=whole)
    # With `-o -` the page may land in a CI log.
    return inert(printable(html.replace("\r\n", "\n")), "&#{};")
