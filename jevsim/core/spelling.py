"""Fitting what people type to our structs: `case_id` for `caseId`, `PASS`, numeric ids.

A struct may declare `aliases`, a class variable from other names to its own field names, and
`passes_over_unknown`, to forbid unknown keys only when it is decoded directly.
"""

import re
from collections.abc import Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar, cast

import msgspec
from msgspec import inspect as types

from jevsim.core.text import clip, suggest

T = TypeVar("T")

_PLAIN_TYPES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "array": "a list",
    "object": "an object",
}
_JSON_TYPE = re.compile(rf"`({'|'.join(_PLAIN_TYPES)})(?: \| null)?`")


class SpellingError(ValueError):
    """Data that does not fit its struct. `word` helps to find the line in the file."""

    def __init__(self, message: str, word: str | None = None) -> None:
        super().__init__(message)
        self.word = word


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """A name without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, name.lower()))


@cache
def _describe(cls: type) -> types.Type:
    return types.type_info(cls)


@cache
def fields_of(cls: type) -> Mapping[str, types.Field]:
    """A struct's fields under each folded name that it answers to."""
    info = _describe(cls)
    assert isinstance(info, types.StructType)
    fields = {fold(field.encode_name): field for field in info.fields}
    aliases = getattr(cls, "aliases", {})
    return fields | {fold(alias): fields[fold(name)] for alias, name in aliases.items()}


def convert(data: Any, cls: type[T], where: str = "") -> T:
    """Build `cls` from loosely spelt data. `where` is the data's place in its file."""
    try:
        return msgspec.convert(_respell(data, _describe(cast(type, cls)), where), cls, strict=False)
    except msgspec.ValidationError as error:
        message, _, place = str(error).partition(" - at `$")
        place = (where + place.removesuffix("`")).lstrip(".")
        message = message.replace("Object missing required field", "Add the missing field")
        message = _JSON_TYPE.sub(lambda found: _PLAIN_TYPES[found[1]], message)
        word = place.rpartition(".")[2].partition("[")[0]
        prefix = f"`{place}`: " if place else ""
        raise SpellingError(f"{prefix}{message.rstrip('.')}.", word or None) from None


def _respell(value: Any, info: types.Type, where: str) -> Any:
    """Rewrite a value's keys and choices in the spelling that its type declares."""
    if isinstance(info, types.UnionType):
        members = [member for member in info.types if not isinstance(member, types.NoneType)]
        fitting = [member for member in members if _has_shape(value, member)]
        if value is None or not (fitting or len(members) == 1):
            return value
        return _respell(value, (fitting or members)[0], where)
    if isinstance(info, types.StructType) and isinstance(value, dict):
        return _respell_struct(value, info, where)
    if isinstance(info, types.ListType) and isinstance(value, list):
        return [_respell(item, info.item_type, f"{where}[{i}]") for i, item in enumerate(value)]
    if isinstance(info, types.DictType) and isinstance(value, dict):
        return {k: _respell(item, info.value_type, f"{where}.{k}") for k, item in value.items()}
    if isinstance(info, types.LiteralType) and isinstance(value, str):
        choices = {fold(str(choice)): choice for choice in info.values}
        if fold(value) not in choices:
            remedy = suggest(value, map(str, info.values))
            raise SpellingError(f"`{where.lstrip('.')}` can't be {clip(value)!r}. {remedy}", value)
        return choices[fold(value)]
    if isinstance(info, types.StrType) and type(value) in (int, float):
        # Data frames write the id 7 as 7.0.
        return str(value).removesuffix(".0")
    return value


def _has_shape(value: Any, info: types.Type) -> bool:
    """Whether a value is of the sort that this member of a union takes."""
    if isinstance(value, dict):
        return isinstance(info, types.StructType | types.DictType)
    if isinstance(value, list):
        return isinstance(info, types.ListType)
    return isinstance(value, str) and isinstance(info, types.StrType | types.LiteralType)


def _respell_struct(value: dict[Any, Any], info: types.StructType, where: str) -> dict[str, Any]:
    """Give each key its field's name. An unknown key is an error if the struct says so."""
    fields = fields_of(info.cls)
    own = {fold(field.encode_name) for field in info.fields}
    strict = info.forbid_unknown_fields and not getattr(info.cls, "passes_over_unknown", False)
    result: dict[str, Any] = {}
    # A field's own name wins over an alias, so aliases are read last.
    for key in sorted(value, key=lambda key: fold(str(key)) not in own):
        field = fields.get(fold(str(key)))
        if field is None:
            if strict and not str(key).startswith("$"):
                place = f" in `{where.lstrip('.')}`" if where else ""
                remedy = suggest(str(key), (field.encode_name for field in info.fields))
                raise SpellingError(f"unknown key {clip(str(key))!r}{place}. {remedy}", str(key))
        elif field.encode_name in result:
            if fold(str(key)) in own:
                raise SpellingError(f"`{field.encode_name}` is given twice. Keep one.", str(key))
        elif value[key] is not None or field.required:
            name = field.encode_name
            result[name] = _respell(value[key], field.type, f"{where}.{name}")
    return result
