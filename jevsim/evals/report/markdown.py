"""A report as GitHub-flavoured Markdown, short enough for a pull request."""

import re
from typing import assert_never

from jevsim.core.text import printable
from jevsim.evals.report.blocks import (
    Chart,
    Code,
    Contrasts,
    Grid,
    Heading,
    Quotes,
    ReportBlock,
    ReportContent,
    Span,
    Text,
)
from jevsim.evals.report.console import SIMULATED_NOTICE

_SYNTAX = re.compile(r"[\\`*_\[\]<>|~&$#]|^[-+=]")
_NUMBERED = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub finds mentions, references, links and emoji in text that is already unescaped. An
# invisible word joiner at these places breaks them up.
_LINKED = re.compile(r"(?<=@)|(?<=#)(?=\d)|(?<=:)(?=//|[\w+-]+:)|(?<=www)(?=\.)|(?<=GH)(?=-\d)")
_MARKS = {"judge": "**{}**", "label": "***{}***", "removed": "~~{}~~", "added": "**{}**"}


def render_markdown(report: ReportContent) -> str:
    """Return a report as Markdown. Charts are left out."""
    parts = [f"## {report.kind}: {escape(report.title)}"]
    if report.simulated:
        parts.append(f"> [!WARNING]\n> {SIMULATED_NOTICE}")
    parts.append("\n".join(f"- {name}: {escape(fact)}" for name, fact in report.facts.items()))
    parts += map(_block, [*report.top(), *report.blocks])
    return "\n\n".join(filter(None, parts)) + "\n"


def escape(text: str) -> str:
    """Put text on one line, with nothing left in it that Markdown would obey."""
    line = _LINKED.sub("\u2060", printable(" ".join(text.split())))
    return _NUMBERED.sub(r"\1\\\2", _SYNTAX.sub(r"\\\g<0>", line))


def _block(block: ReportBlock) -> str:
    match block:
        case Heading(text):
            return f"### {escape(text)}"
        case Text(text, tone):
            return escape(text) if tone in ("plain", "quiet") else f"**{escape(text)}**"
        case Code(text):
            return "\n".join(f"    {printable(line)}" for line in text.splitlines())
        case Grid():
            return _table(block)
        case Quotes():
            return _findings(block)
        case Contrasts():
            return _contrasts(block)
        case Chart():
            return ""
    assert_never(block)


def _table(table: Grid) -> str:
    lines = [
        f"| {' | '.join(escape(str(x)) for x in row)} |" for row in (table.header, *table.rows)
    ]
    lines.insert(1, "|" + ":--|" * table.left + "--:|" * (len(table.header) - table.left))
    grid = "\n".join(lines)
    if table.look == "folded":
        return _folded(table.title, grid)
    return f"**{escape(table.title)}**\n\n{grid}" if table.title else grid


def _folded(title: str, body: str) -> str:
    """Wrap Markdown in a section that opens on a click."""
    # The blank lines make the title Markdown, so that one kind of escape serves.
    return f"<details><summary>\n\n{escape(title)}\n\n</summary>\n\n{body}\n\n</details>"


def _findings(block: Quotes) -> str:
    parts = [f"Marked: {', '.join(map(_span, block.legend()))}."] if block.legend() else []
    for item in block.first():
        verdicts = ", ".join(words for _, words in item.verdicts)
        parts.append(f"**{escape(f'{item.case}, {item.rubric}')}**: {escape(verdicts)}")
        if item.spans:
            parts.append("> " + " ".join(filter(None, map(_span, item.spans))))
        parts += [f"{name}: {escape(remark)}" for name, remark in item.remarks]
    if len(block.findings) > len(block.first()):
        parts.append("The HTML page has more.")
    return _folded(block.title, "\n\n".join(parts))


def _contrasts(block: Contrasts) -> str:
    parts = []
    for pair in block.first():
        parts.append(f"**{escape(pair.case)}** {escape(pair.context)}".rstrip())
        names = (f"{x.name}: {', '.join(words for _, words in x.verdicts)}" for x in pair.sides)
        texts = (" ".join(filter(None, map(_span, side.spans))) for side in pair.sides)
        parts.append(f"| {' | '.join(map(escape, names))} |\n|:--|:--|\n| {' | '.join(texts)} |")
    if rest := len(block.pairs) - len(block.first()):
        parts.append(f"The HTML page has {rest:,} more.")
    return _folded(block.title, "\n\n".join(parts))


def _span(span: Span) -> str:
    text = escape(span.text)
    return _MARKS[span.mark].format(text) if span.mark and text else text
