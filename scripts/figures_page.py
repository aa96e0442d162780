"""Write docs/figures.md from the table of figures: `python -m scripts.figures_page`."""

from pathlib import Path

from jevsim.evals.figures.figure import Figure, FigureGroup
from jevsim.evals.figures.format import EXIT_CODES
from jevsim.evals.figures.table import GROUPS

PAGE = Path(__file__).parent.parent / "docs" / "figures.md"

_OPENING = """\
# Figures and gates

<!-- Written by `python -m scripts.figures_page` from jevsim/evals/figures/table.py. -->

This page lists every figure that jevsim reports. The key is its name in the `estimates` of the JSON
file, where it stands with its denominator and its 95% interval ([methods](statistics.md)).

A gate sets a limit on a figure, and its column gives the exit code when the limit is missed. A
figure that is n/a passes no gate, and exits 2. In Python, `--min-recall` is `min_recall`.
"""


def page() -> str:
    lines = [_OPENING]
    for command in dict.fromkeys(group.command for group in GROUPS):
        lines.append(f"## `jevsim {command}`\n")
        lines += [_table(group) for group in GROUPS if group.command == command]
    return "\n".join(lines)


def _table(group: FigureGroup) -> str:
    lines = [
        f"### {group.title}\n",
        f"These are in {group.place}.\n",
        "| Figure | Key | Meaning | Method | Better | Gate |",
        "|---|---|---|---|---|---|",
    ]
    for figure in group:
        cells = [figure.name, f"`{figure.key}`", figure.meaning, figure.method]
        cells += [figure.better or "", _gate(figure, group)]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def _gate(figure: Figure, group: FigureGroup) -> str:
    if figure.gate is None:
        return ""
    name = f"ci.{figure.gate.config_key}" if group.command == "run" else figure.gate.flag
    if figure.gate.holds_interval:
        mark = "the limit" if figure.gate.fails_beyond is None else f"{figure.gate.fails_beyond:g}"
        return f"`{name}` holds the interval: it exits 1 if that is all beyond {mark}, or else 2"
    return f"`{name}` exits {EXIT_CODES[figure.gate.if_missed]}"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
