"""The schemas that clients send, as plain JSON Schema, and whether a value meets one."""

import re
from typing import Any

import msgspec

_ONE = {"items", "additionalProperties", "propertyNames", "contains", "not", "if", "then", "else"}
_MANY = {"anyOf", "oneOf", "allOf", "prefixItems"}
_NAMED = {"properties", "patternProperties", "$defs", "definitions"}
_SIZE = "(?:min|max)(?:Items|Length|Properties)"
_BOUND = f"{_SIZE}|minimum|maximum|exclusiveM(?:in|ax)imum|multipleOf"
# Where an API lacks a keyword, Anthropic's SDK ends the description with "{minimum: 1}", and
# pydantic-ai with "(minLength=1)".
_NOTES = re.compile(r"(?:^|\n\n)\{(\w+: .*)\}\Z|(?:^| \()(\w+=.*?)\)?\Z")
# For Gemini, pydantic-ai writes "(format: date)" or, as the whole description, "Format: date".
_FORMAT_NOTE = re.compile(r" \(format: ([\w-]+)\)\Z|^Format: ([\w-]+)\Z")
_NOTE = re.compile(
    rf"(?:^|, )(?:({_BOUND})(?:: |=)(-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?)"
    r"|(format|pattern|uniqueItems)(?:: |=)(.+?))(?=, \w+(?:: |=)|$)"
)


def standard(schema: Any) -> Any:
    """Convert a client's schema to plain JSON Schema.

    It reads Gemini's capitals, quoted sizes and `nullable`, and older drafts' tuples.
    """
    if not isinstance(schema, dict):
        return schema
    plain = _noted(schema.get("description"))
    for name, value in schema.items():
        name = re.sub(r"_([a-z])", lambda found: found[1].upper(), name)
        if name == "items" and isinstance(value, list):
            name = "prefixItems"
        if name in _ONE:
            value = standard(value)
        elif name in _MANY:
            value = [standard(part) for part in value]
        elif name in _NAMED:
            value = {key: standard(part) for key, part in value.items()}
        elif name == "type" and isinstance(value, str):
            value = [value.lower(), "null"] if schema.get("nullable") else value.lower()
        elif isinstance(value, str) and re.fullmatch(_SIZE, name):
            value = int(value)
        if name != "$schema" and (value is not None or name == "const"):
            plain[name] = value
    return plain


def _noted(description: Any) -> dict[str, Any]:
    """Read the keywords that an SDK has moved to the end of a description."""
    if not isinstance(description, str):
        return {}
    if form := _FORMAT_NOTE.search(description[-100:]):
        return {"format": form[1] or form[2]}
    notes = _NOTES.search(description[-1000:])
    if notes is None:
        return {}
    found: dict[str, Any] = {}
    for bound, number, keyword, text in _NOTE.findall(notes[1] or notes[2]):
        if bound:
            found[bound] = msgspec.json.decode(number)
        elif keyword == "uniqueItems":
            found[keyword] = text == "True"
        else:
            found[keyword] = text
    return found


def broken_keyword(value: Any, schema: Any) -> str | None:
    """Name a keyword of a standard schema that the value does not meet, if there is one."""
    from jsonschema import Draft202012Validator
    from referencing import Registry

    # With a registry of our own, no `$ref` is ever fetched.
    error = next(Draft202012Validator(schema, registry=Registry()).iter_errors(value), None)
    return error and str(error.validator or "false")
