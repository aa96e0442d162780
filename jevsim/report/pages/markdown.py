"""A page as GitHub-flavoured Markdown, short enough for a pull request."""

import re
from collections.abc import Iterable, Sequence
from typing import assert_never

from jevsim.report.console import SIMULATED_NOTICE
from jevsim.report.pages.blocks import (
    MARK_LEGEND,
    Block,
    Cell,
    Charts,
    Code,
    Finding,
    Findings,
    Page,
    Span,
    Table,
    Text,
    Tiles,
)
from jevsim.text import printable

_SHOWN_FINDINGS = 5
_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, references, links and emoji in text that is already unescaped. An
# invisible word joiner at these places breaks them up.
_LINKED = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//|[\w+-]+:)|(?<=www)(?=\.)|(?<=GH)(?=-\d)")
_MARKS = {"judge": "**{}**", "label": "***{}***"}


def render_markdown(page: Page) -> str:
    parts = [f"## {page.kind}: {escape(page.title)}"]
    if page.simulated:
        parts.append(f"> [!WARNING]\n> {SIMULATED_NOTICE}")
    parts.append("\n".join(f"- {name}: {escape(fact)}" for name, fact in page.facts.items()))
    parts += map(_block, page.alerts)
    for section in page.sections:
        parts += [f"### {escape(section.title)}", *map(_block, section.blocks)]
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(text: str) -> str:
    """Text on one line, with nothing left in it that Markdown would obey."""
    line = _LINKED.sub("\u2060", printable(" ".join(text.split())))
    return _NUMBERED.sub(r"\1\\\2", _SYNTAX.sub(r"\\\g<0>", line))


def _block(block: Block) -> str:
    match block:
        case Text(text, tone):
            return escape(text) if tone in ("plain", "quiet") else f"**{escape(text)}**"
        case Code(text):
            return f"```\n{text}\n```"
        case Tiles(tiles):
            return _grid(["Figure", "Value", "95% interval", "Basis"], tiles)
        case Table():
            return _table(block)
        case Findings():
            return _findings(block)
        case Charts():
            return ""
    assert_never(block)


def _grid(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(escape, row))} |" for row in (header, *rows)]
    return "\n".join([lines[0], "|:--|" + "--:|" * (len(header) - 1), *lines[1:]])


def _cell(cell: Cell) -> str:
    return f"{cell.text} ({cell.note})" if cell.note else cell.text


def _table(table: Table) -> str:
    grid = _grid(table.header, ([_cell(cell) for cell in row] for row in table.rows))
    if table.folded:
        return _folded(table.title, grid)
    return f"**{escape(table.title)}**\n\n{grid}" if table.title else grid


def _folded(title: str, body: str) -> str:
    # The blank lines make the title Markdown, so that one kind of escape serves.
    return f"<details><summary>\n\n{escape(title)}\n\n</summary>\n\n{body}\n\n</details>"


def _findings(block: Findings) -> str:
    shown = block.findings[:_SHOWN_FINDINGS]
    parts = list(map(_finding, shown))
    marks = {span.mark for finding in shown for span in finding.spans}
    if legend := [_span(span) for span in MARK_LEGEND if span.mark in marks]:
        parts.insert(0, f"Marked: {', '.join(legend)}.")
    if rest := len(block.findings) - len(shown):
        parts.append(f"The HTML page has {rest:,} more.")
    return _folded(block.title, "\n\n".join(parts))


def _finding(finding: Finding) -> str:
    verdicts = ", ".join(words for _, words in finding.verdicts)
    lines = [f"**{escape(f'{finding.case}, {finding.rubric}')}**: {escape(verdicts)}"]
    if finding.spans:
        lines.append("> " + " ".join(filter(None, map(_span, finding.spans))))
    lines += [f"{name}: {escape(remark)}" for name, remark in finding.remarks]
    return "\n\n".join(lines)


def _span(span: Span) -> str:
    text = escape(span.text)
    return _MARKS[span.mark].format(text) if span.mark and text else text
