"""A page as one HTML file, which loads nothing and runs nothing."""

from itertools import count

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from jevsim import __version__
from jevsim.report.console import SIMULATED_NOTICE
from jevsim.report.pages.blocks import MARK_LEGEND, Chart, Page
from jevsim.report.pages.charts import chart_svg
from jevsim.text import printable


def render_html(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("jevsim.report.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    numbers = count()

    def svg(chart: Chart) -> Markup:
        return Markup(chart_svg(chart, str(next(numbers)), simulated=page.simulated))

    environment.filters |= {"svg": svg, "kind": lambda block: type(block).__name__}
    template = environment.get_template("page.html")
    html = template.render(
        page=page, notice=SIMULATED_NOTICE, legend=MARK_LEGEND, version=__version__
    )
    return printable(html.replace("\r\n", "\n"))
