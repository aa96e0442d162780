"""A report on the terminal."""

from typing import assert_never

import rich.table
import rich.text
from rich import box
from rich.cells import cell_len

from jevsim.core.text import clip, one_line
from jevsim.evals.report.blocks import (
    Chart,
    Code,
    Contrasts,
    Grid,
    Heading,
    Quotes,
    ReportBlock,
    ReportContent,
    Text,
)
from jevsim.evals.report.console import SIMULATED_NOTICE, console, draw, say, warn

_STYLES = {
    "plain": "",
    "quiet": "dim",
    "strong": "bold",
    "warning": "yellow",
    "good": "bold green",
    "bad": "bold red",
}


def show(report: ReportContent, *, brief: bool) -> None:
    """Print a report. With `brief`, print only its gist and whatever warns."""
    opening = []
    if report.simulated:
        opening += [Text(SIMULATED_NOTICE, "warning"), Text("")]
    opening.append(Text(f"{report.kind}: {report.title}", "strong"))
    lead = []
    if report.verdict:
        lead += [Text(""), Text(report.verdict, "strong")]
    if report.lead:
        lead += [Text(""), *map(Text, report.lead)]
    if brief:
        warnings = [b for b in report.blocks if isinstance(b, Text) and b.tone == "warning"]
        show_blocks(*opening, *lead, *warnings)
    else:
        facts = (Text(f"{name}: {fact.removesuffix('.')}.") for name, fact in report.facts.items())
        show_blocks(*opening, *facts, *lead, *report.blocks)
    if report.alerts:
        show_blocks(Text(""), *report.alerts)
    for warning in report.warnings:
        warn(one_line(warning))


def show_blocks(*blocks: ReportBlock) -> None:
    """Print blocks in order. Charts are left out."""
    for block in blocks:
        match block:
            case Heading(text):
                say(f"\n{one_line(text)}", "bold underline")
            case Text(text, tone):
                # In a log, a sentence that is not broken can be searched for.
                draw(rich.text.Text(one_line(text), _STYLES[tone]), wrap=console().is_terminal)
            case Code(text):
                for line in text.splitlines():
                    say(line)
            case Grid():
                _show_table(block)
            case Quotes():
                _show_findings(block)
            case Contrasts():
                _show_contrasts(block)
            case Chart():
                pass
            case _:
                assert_never(block)


def _show_table(table: Grid) -> None:
    header = [one_line(name) for name in table.header]
    cells = table.cells()
    rows = [[one_line(str(cell)) for cell in row] for row in cells]
    # Where the cells don't fit, their narrow forms are tried on one line, and then stacked.
    for gap in (" ", "\n"):
        widths = (max(map(cell_len, column)) + 2 for column in zip(header, *rows, strict=True))
        if sum(widths) - 2 > console().width:
            rows = [[gap.join(map(one_line, x.narrow or [str(x)])) for x in row] for row in cells]
    grid = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1)
    )
    for place, name in enumerate(header):
        grid.add_column(name, justify="left" if place < table.left else "right", overflow="fold")
    for row in rows:
        grid.add_row(*row)
    say(f"\n{one_line(table.title)}" if table.title else "", "bold")
    draw(grid)


def _show_findings(block: Quotes) -> None:
    say(f"\n{one_line(block.title)}", "bold")
    for item in block.first():
        say(f"{item.case}, {item.rubric}: {', '.join(words for _, words in item.verdicts)}")
        if quoted := next((span.text for span in item.spans if span.mark), None):
            say(f"  {clip(quoted, 76)}", "dim")


def _show_contrasts(block: Contrasts) -> None:
    say(f"\n{one_line(block.title)}", "bold")
    for pair in block.first():
        verdicts = (f"{x.name}: {', '.join(words for _, words in x.verdicts)}" for x in pair.sides)
        say(one_line(f"{pair.case}. {'; '.join(verdicts)}"))
        for side in pair.sides:
            # A line has no room for the whole text, so it starts where the two part.
            start = next((place for place, span in enumerate(side.spans) if span.mark), 0)
            if rest := "".join(span.text for span in side.spans[start:]):
                say(one_line(f"  {side.name}: {'... ' if start else ''}{clip(rest, 70)}"), "dim")
