"""The rows at the foot of a sheet that sum it up, and are no records."""

import re
from collections.abc import Iterable, Iterator

from jevsim.core.text import clip
from jevsim.evals.cases.rows import Row

_CAPTION = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|mean|count|summe|gesamt|totaal|totale|合計|合计)"
    r"(?: (?:cases|rows|result))?[\s:(]*[\d.,]*(?: (?:cases|rows))?\)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[-$€£]?[\d.,:/'\s]*(?:[%€]|cases|rows)?|=\w+\(.*\)|#[A-Z/0]+[!?]?")
_LONGEST_CELL = 60


def without_totals(rows: Iterable[Row], notes: list[str]) -> Iterator[Row]:
    """Yield a table's rows but for the totals that end it, which are named in `notes`."""
    held: list[Row] = []
    is_first = True
    for row in rows:
        if not is_first and _is_total(row):
            held.append(row)
            continue
        yield from held
        held.clear()
        is_first = False
        yield row
    for row in held:
        caption = clip(str(next(iter(row.cells.values()))))
        notes.append(f"Left out the row {caption!r} at the end, which sums up and is no case.")


def _is_total(row: Row) -> bool:
    """Tell whether a row has a caption such as "Total" in its first cell, and then only figures."""
    cells = map(str, row.cells.values())
    caption = next(cells)
    if len(caption) > _LONGEST_CELL or not _CAPTION.fullmatch(caption):
        return False
    if re.fullmatch(r"\w+\d", caption):
        # An id, such as sum12.
        return False
    return all(len(cell) <= _LONGEST_CELL and _FIGURE.fullmatch(cell) for cell in cells)
