"""The rows at the foot of a sheet that sum it up, and are no records."""

import re
from collections.abc import Callable, Iterable, Iterator

from jevsim.core.spelling import fold
from jevsim.evals.cases.rows import Row

# A count may follow, but `sum12` is an id.
_CAPTION = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|average|mean|count|summe|gesamt|totaal|totale|合計|合计)"
    r"(?: cases| rows| result)?:?(?: \(?[\d.,]+(?: cases| rows)?\)?)?",
    re.IGNORECASE,
)
_FIGURE = re.compile(
    r"[-$€£]?[\d.,:/'\s]*(?:[eE][-+]?\d+|[%€]|cases|rows)?|=\w+\(.*\)|#[A-Z/0]+[!?]?"
)
_LONGEST_CELL = 60


def without_totals(
    rows: Iterable[Row], notes: list[str], read_columns: Callable[[set[str]], set[str]] = set
) -> Iterator[Row]:
    """Yield a table's rows but for the totals that end it, which are named in `notes`.

    `read_columns` picks, from a header's folded names, the columns that make a record. A total may
    have a remark in any other.
    """
    held: list[tuple[str, Row]] = []
    above = None
    for row in rows:
        if above and (caption := _caption(row, above)) and _has_no_text(row, caption, read_columns):
            held.append((caption, row))
            continue
        if held:
            yield from (record for _, record in held)
            held.clear()
        above = row
        yield row
    for caption, _ in held:
        notes.append(f"Left out the row {caption!r} at the end, which sums up and is no case.")


def _caption(row: Row, above: Row) -> str | None:
    """Find a caption such as "Total": in a row's first cell, or in any if the row has gaps."""
    has_gaps = len(row.cells) < len(above.cells)
    for cell in row.cells.values():
        if isinstance(cell, str) and _CAPTION.fullmatch(cell):
            return cell
        if not has_gaps:
            break
    return None


def _has_no_text(row: Row, caption: str, read_columns: Callable[[set[str]], set[str]]) -> bool:
    read = read_columns(row.header.names)
    cells = [str(cell) for title, cell in row.cells.items() if fold(title) in read]
    others = (cell for cell in cells if cell != caption)
    return all(len(cell) <= _LONGEST_CELL and _FIGURE.fullmatch(cell) for cell in others)
