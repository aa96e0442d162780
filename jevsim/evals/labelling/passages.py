"""A case and its rubric as text that reads well in a cell and can be taken apart again.

A cell holds passages. Each but the first starts with its title on a line, as `[[ user ]]`.
"""

import re
from collections.abc import Iterable

from jevsim.evals.cases.cases import Case
from jevsim.evals.cases.cells import storable
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.run.case_view import Passage, case_view, rubric_view

_TITLE = re.compile(r"^\[\[ (.*) \]\]$", re.M)
# A line of the text itself that looks like a title is indented by one more space.
_LOOKALIKE = re.compile(r"^(?= *\[\[ .* \]\]$)", re.M)
_INDENT = re.compile(r"^ (?= *\[\[ .* \]\]$)", re.M)


def join_passages(passages: Iterable[Passage]) -> str:
    """Write passages as the text of one cell."""
    blocks = []
    for title, text in passages:
        body = _LOOKALIKE.sub(" ", storable(text).strip())
        if title:
            blocks.append(f"[[ {' '.join(storable(title).split())} ]]\n{body}".rstrip())
        elif body:
            blocks.append(body)
    return "\n\n".join(blocks)


def split_passages(cell: str) -> list[Passage]:
    """Read back the passages that `join_passages` wrote."""
    parts = ["", *_TITLE.split(cell.replace("\r\n", "\n"))]
    pairs = zip(parts[::2], parts[1::2], strict=True)
    found = (Passage(title, _INDENT.sub("", text).strip()) for title, text in pairs)
    return [passage for passage in found if passage.title or passage.text]


def case_cells(case: Case) -> dict[str, str]:
    """Return the cells that show a case to a reviewer, by column."""
    sections = case_view(case).items()
    return {name: text for name, passages in sections if (text := join_passages(passages))}


def rubric_cell(rubric: Rubric) -> str:
    """Return the text that tells a reviewer what a rubric asks."""
    return join_passages(rubric_view(rubric))
