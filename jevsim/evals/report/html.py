"""A report as HTML that loads nothing: a whole file, or a notebook's fragment that runs nothing."""

import re
from base64 import b64encode
from functools import cache
from hashlib import sha256
from importlib.resources import files
from itertools import groupby
from urllib.parse import urlencode

import msgspec
from jinja2 import Environment, PackageLoader, StrictUndefined

from jevsim import __version__
from jevsim.core.text import inert, plural, printable
from jevsim.evals.report.blocks import Grid, Quotes, ReportBlock, ReportContent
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
_TEMPLATES.globals |= {
    "chart": chart_html,
    "notice": SIMULATED_NOTICE,
    "plural": plural,
    "version": __version__,
}
# They become one module, so each may use what those before it define.
_LIST_SCRIPTS = ("case.js", "filters.js", "check.js", "export.js", "list.js")
# In JSON these occur only inside strings. "<" could end the element, and a terminal or a CI
# service would obey the others.
_UNSAFE_IN_JSON = re.compile("[<#\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def render_html(report: ReportContent, *, whole: bool) -> str:
    """Return a report as a `whole` HTML file, or else as a fragment for a notebook."""
    listing = report.checks() if whole and report.checks else None

    def link(selection: str) -> str | None:
        if listing and selection in listing.selections:
            return "#" + urlencode({"selection": selection})
        return None

    blocks = _below_headline(report)
    if listing:
        # The list holds every check that they quote.
        blocks = [block for block in blocks if not isinstance(block, Quotes)]
    script = _script("print.js", *(_LIST_SCRIPTS if listing else ()))
    html = _TEMPLATES.get_template("page.html").render(
        report=report,
        # Charts that follow one another stand side by side.
        groups=groupby(blocks, lambda block: type(block).__name__),
        whole=whole,
        listing=listing,
        link=link,
        script_digest=b64encode(sha256(script.encode()).digest()).decode(),
    )
    # With `-o -` the page may land in a CI log.
    html = inert(printable(html.replace("\r\n", "\n")), "&#{};")
    if not whole:
        return html
    if listing:
        data = _json({"list": listing, "judges": report.judges or ["the judge"]})
        html += f'<script type="application/json" id="check-data">{data}</script>\n'
    return f'{html}<script type="module">{script}</script>\n</body></html>\n'


def _below_headline(report: ReportContent) -> list[ReportBlock]:
    """Return the blocks without the tiles that the page has already shown as its headline."""
    blocks = list(report.blocks)
    shown = report.headline.rows if report.headline else ()
    for place, block in enumerate(blocks):
        if isinstance(block, Grid) and shown and all(row in block.rows for row in shown):
            blocks[place] = block._replace(rows=[row for row in block.rows if row not in shown])
            break
    return blocks


@cache
def _script(*names: str) -> str:
    folder = files("jevsim.evals.report") / "templates"
    return "\n".join((folder / name).read_text(encoding="utf-8") for name in names)


def _json(value: object) -> str:
    """Encode a value as JSON that can stand inside a script element."""
    text = msgspec.json.encode(value).decode()
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
