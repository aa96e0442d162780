"""Matching a table's columns to fields: by their usual names, or as `--map` says.

Names are compared after `fold`, so letter case, spaces and punctuation don't count.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence

from jevsim.core.errors import InputError
from jevsim.core.spelling import fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.given_rows import Source


class Header:
    """The titles of a table's columns. `names` holds them folded."""

    def __init__(self, titles: Iterable[str], source: Source, line: int | None) -> None:
        self.titles = list(titles)
        self.source = source
        self.line = line
        self._by_name: dict[str, list[str]] = {}
        for title in filter(None, self.titles):
            self._by_name.setdefault(fold(title), []).append(title)
        self.names = set(self._by_name)

    def title(self, name: str | None) -> str | None:
        """Return the title of the column with this folded name, or None if there is none."""
        if name not in self._by_name:
            return None
        titles = self._by_name[name]
        if len(titles) > 1:
            raise InputError(
                f"the columns {clip(titles[0])!r} and {clip(titles[1])!r} are too alike to map. "
                "Rename one.",
                self.source,
                self.line,
            )
        return titles[0]


def read_map(
    mapping: Mapping[str, str], fields: Mapping[str, str], per_rubric: Collection[str] = ()
) -> dict[str, str]:
    """Check the fields of a `--map`, and return it with each field under its proper name.

    `fields` gives the proper name for each folded spelling. The fields in `per_rubric` may name a
    rubric after a dot, as in `label.tone`.
    """
    checked: dict[str, str] = {}
    for key, column in mapping.items():
        name, _, rubric = key.partition(".")
        field = fields.get(fold(name))
        if field is None or (rubric and field not in per_rubric):
            remedy = suggest(key, dict.fromkeys(fields.values()))
            raise InputError(f"{clip(key)!r} is no field to map. Write FIELD=COLUMN. {remedy}")
        if rubric.strip():
            field = f"{field}.{rubric.strip()}"
        if field in checked:
            raise InputError(f"the field {clip(field)!r} is mapped twice. Keep one.")
        checked[field] = column
    return checked


def find_columns(names: Collection[str], usual: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """Give each field the first of its `usual` column names that is among the folded `names`."""
    found = {}
    for field, candidates in usual.items():
        present = [name for name in map(fold, candidates) if name in names]
        if present:
            found[field] = present[0]
    return found
