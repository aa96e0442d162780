"""Which column of a user's sheet holds what, from `--map FIELD=COLUMN`."""

from collections.abc import Mapping

from jevsim.core.errors import InputError
from jevsim.core.spelling import fields_of, fold
from jevsim.core.text import clip, suggest
from jevsim.evals.cases.cases import Case

JUDGED = {"output", "transcript", "turns", "state"}
# These describe each label of a row.
OF_LABEL = ("rubric", "source", "reviewer", "note", "inclusion")
_VERDICTS = ("label", "answer")
_FIELDS = {name: field.encode_name for name, field in fields_of(Case).items()} | {
    name: name for name in ("transcript", *OF_LABEL, *_VERDICTS)
}
# A column named State or Policy is as often a place or a contract, so those take a --map.
_UNASKED = ("id", "input", "output", "transcript")


class SheetColumns:
    """Columns go by their folded names."""

    def __init__(self, mapping: Mapping[str, str]) -> None:
        self.fields: dict[str, str] = {}
        # By `label` or `answer`, and by the rubric, which is empty if a column names it.
        self.verdicts: dict[tuple[str, str], str] = {}
        self._named = list(mapping.values())
        for key, column in mapping.items():
            name, _, rubric = key.partition(".")
            field = _FIELDS.get(fold(name))
            if field is None or (rubric and field not in _VERDICTS):
                remedy = suggest(key, dict.fromkeys(_FIELDS.values()))
                raise InputError(f"{clip(key)!r} is no field to map. Write FIELD=COLUMN. {remedy}")
            if field in _VERDICTS:
                self.verdicts[field, rubric.strip()] = fold(column)
            else:
                self.fields[field] = fold(column)
        if "rubric" not in self.fields and any(not rubric for _, rubric in self.verdicts):
            raise InputError(
                "say which rubric the labels are for: --map label.RUBRIC=COLUMN, or --map "
                "rubric=COLUMN if a column names it."
            )

    @property
    def has_cases(self) -> bool:
        return bool(self.fields.keys() & JUDGED)

    @property
    def used(self) -> set[str]:
        return {*self.fields.values(), *self.verdicts.values()}

    def describe(self) -> str:
        """The header that is wanted, for the message if there is none."""
        wanted = [repr(column) for column in dict.fromkeys(self._named)]
        if not self.has_cases and not self.verdicts:
            wanted.append("`output` or `transcript`")
        elif not self.has_cases and "id" not in self.fields:
            wanted.append("`id`")
        return " and ".join(wanted)

    def is_header(self, names: set[str]) -> bool:
        """If it is, the columns that go by their fields' own names are taken too."""
        if not self.used <= names:
            return False
        unasked = [*_UNASKED, *(("inclusion",) if self.verdicts else ())]
        found = {_FIELDS[n]: n for n in sorted(names - self.used) if _FIELDS.get(n) in unasked}
        if self.has_cases:
            found = {field: name for field, name in found.items() if field not in JUDGED}
        fields = found | self.fields
        if not (fields.keys() & JUDGED or (self.verdicts and "id" in fields)):
            return False
        self.fields = fields
        return True
