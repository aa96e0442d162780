"""The rule for `-o` on every command: the name of the file chooses its format.

A name that ends in .html or .md gets a page, `-` is standard output, and any other name gets the
command's data. A command that can't write what a name asks for refuses it before doing any work.
"""

from pathlib import Path
from typing import Any

import click
import msgspec

from jevsim.cli.options import PATH
from jevsim.core.secrets import Scrubber
from jevsim.evals.report.report import Report
from jevsim.evals.report.saving import page_format, save_result

STANDARD_OUTPUT = Path("-")
DATA_SUFFIXES = (".json", ".jsonl", ".csv", ".xlsx")
RUN_REMEDY = "Name a .json file, and make its page with `jevsim report`."


class DataPath(click.Path):
    """The type of `-o` on a command that has no page and prints no data.

    `remedy` says what to name instead. The other arguments are those of `click.Path`.
    """

    def __init__(self, remedy: str, **options: Any) -> None:
        super().__init__(**{"path_type": Path, **options})
        self._remedy = remedy

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value) == str(STANDARD_OUTPUT):
            self.fail(f"this command can't print what it writes. {self._remedy}", param, ctx)
        if page_format(Path(value)) and not Path(value).is_dir():
            self.fail(
                f"that names a page, which this command does not write. {self._remedy}", param, ctx
            )
        return super().convert(value, param, ctx)


result_out = click.option(
    "-o",
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Also write it: a page to .html or .md, otherwise JSON. With -, print only the JSON.",
)


without_text_flag = click.option(
    "--without-text", is_flag=True, help="Keep the cases' text out of the page."
)
page_dataset = click.option(
    "--dataset", type=PATH, help="The run's cases, for the page, if they are not found nearby."
)


def say_what_it_holds(report: Report) -> None:
    """Say on standard error what text an HTML page holds, and what it leaves out."""
    from jevsim.evals.report.console import say

    if not report.checks:
        if report != report.without_quotes():
            say(
                "The page quotes some cases. To leave their text out, add --without-text.",
                stderr=True,
            )
        return
    listing = report.checks()
    for notice in listing.notices:
        say(notice, stderr=True)
    if any(case.view for case in listing.cases):
        say("To leave the text out, add --without-text.", stderr=True)
    elif listing.lacks_dataset:
        say("To show the cases, name their file with --dataset.", stderr=True)


def show_result(result: object, report: Report, out: Path | None) -> None:
    """Print a result's report, and write the result where `-o` says."""
    from jevsim.evals.report.console import say, warn

    if out == STANDARD_OUTPUT:
        click.echo(msgspec.json.format(Scrubber().encode(result)))
        for warning in report.warnings:
            warn(warning)
        return
    if out:
        save_result(result, report, out)
    report.show()
    if out:
        say(f"Result written to {out}")
    if out and page_format(out) == "html":
        say_what_it_holds(report)
