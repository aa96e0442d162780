"""A minimal instance of a JSON schema, for LLM calls that ask for structured output."""

import math
import re
from base64 import b64encode
from datetime import date, timedelta
from typing import Any

import msgspec

from jevsim.core.errors import JevsimError
from jevsim.core.text import clip
from jevsim.simulator.dialects import broken_keyword, standard

_MOST_PARTS = 100_000
_TRIES = 8
# Each is filled with what `_string` makes of a variant's number.
_FORMATS = {
    "date-time": "{day}T00:00:00Z",
    "date": "{day}",
    "time": "00:00:{0:02}Z",
    "duration": "P{0}D",
    "email": "{word}@example.com",
    "name-email": "{word} <{word}@example.com>",
    "hostname": "{sub}example.com",
    "ipv4": "192.0.2.{0}",
    "ipv4interface": "192.0.2.{0}/24",
    "ipv4network": "192.0.2.{0}/32",
    "ipv6": "2001:db8::{tail}",
    "ipv6interface": "2001:db8::{tail}/64",
    "ipv6network": "2001:db8::{tail}/128",
    "ipvanyaddress": "192.0.2.{0}",
    "ipvanyinterface": "192.0.2.{0}/24",
    "ipvanynetwork": "192.0.2.{0}/32",
    "uri": "https://example.com/{tail}",
    "uuid": "00000000-0000-4000-8000-{0:012}",
    **{f"uuid{version}": f"00000000-0000-{version}000-8000-{{0:012}}" for version in range(1, 9)},
    "base64": "{base64}",
    "base64url": "{base64}",
    "fraction": "{0}",
}
_BEYOND_US = ("file-path", "directory-path", "multi-host-uri", "lark")
_NO_SCHEMA = (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, re.error)


class _NoInstanceError(Exception):
    pass


def minimal_instance(schema: Any) -> Any:
    """Build the smallest value that meets a schema, or raise `JevsimError`.

    It has only the required fields, the first alternative that ends, and the least values allowed.
    """
    try:
        return _checked_instance(standard(schema))
    except _NoInstanceError as error:
        reason = str(error)
    except RecursionError:
        reason = "it nests too deeply"
    except _not_a_schema() as error:
        reason = f"it is not a valid schema: {clip(repr(error))}"
    raise JevsimError(
        f"the simulator can't make up a reply for this JSON schema ({reason}). "
        "Script the reply, or record it."
    )


def fits(value: Any, schema: Any) -> bool:
    """Tell whether a value meets a schema. Nothing meets an invalid one."""
    try:
        return not broken_keyword(value, standard(schema))
    except _not_a_schema():
        return False


def _not_a_schema() -> tuple[type[Exception], ...]:
    from jsonschema.exceptions import UnknownType
    from referencing.exceptions import Unresolvable

    return *_NO_SCHEMA, RecursionError, UnknownType, Unresolvable


def _checked_instance(schema: Any) -> Any:
    """Build variants until a validator accepts one, since the builder lacks some keywords."""
    broken = []
    for variant in range(_TRIES):
        instance = _Builder(schema).build(schema, (), variant)
        if not (keyword := broken_keyword(instance, schema)):
            return instance
        broken.append(keyword)
    raise _NoInstanceError(f"it found no value that meets `{broken[0]}`")


class _Builder:
    """Builds instances of one schema, within a limit on their size.

    Variant 0 is the minimal instance. Later ones differ from it where the schema lets them.
    """

    def __init__(self, root: Any) -> None:
        self._root = root
        self._room = _MOST_PARTS

    def build(self, schema: Any, open_refs: tuple[str, ...], variant: int) -> Any:
        self._spend(1)
        if isinstance(schema, bool):
            return variant or None
        if "$ref" in schema:
            ref = schema["$ref"]
            if ref in open_refs:
                raise _NoInstanceError(f"{clip(ref)} always contains itself")
            return self.build(self._resolve(schema), (*open_refs, ref), variant)
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return schema["enum"][variant % len(schema["enum"])]
        if "allOf" in schema:
            return self.build(self._merge(schema), open_refs, variant)
        if alternatives := _alternatives(schema):
            if "oneOf" in schema:
                alternatives = list(map(self._with_its_tag, alternatives))
            return self._first_that_ends(alternatives, open_refs, variant)
        return self._of_type(schema, open_refs, variant)

    def _spend(self, parts: int) -> None:
        self._room -= max(parts, 0)
        if self._room < 0:
            raise _NoInstanceError("its smallest instance is too large")

    def _resolve(self, schema: dict[str, Any]) -> Any:
        target = self._root
        for name in schema["$ref"].split("/")[1:]:
            target = target[name.replace("~1", "/").replace("~0", "~")]
        return target | _without(schema, "$ref")

    def _merge(self, schema: dict[str, Any]) -> dict[str, Any]:
        merged = _without(schema, "allOf")
        for part in schema["allOf"]:
            part = self._resolve(part) if "$ref" in part else part
            both = {
                "properties": merged.get("properties", {}) | part.get("properties", {}),
                "required": merged.get("required", []) + part.get("required", []),
            }
            merged |= part | {name: value for name, value in both.items() if value}
        return merged

    def _with_its_tag(self, alternative: dict[str, Any]) -> dict[str, Any]:
        """Require the fields that have one value, by which pydantic tells a union's members apart.

        Its schema calls such a field optional if it has a default.
        """
        target = self._resolve(alternative) if "$ref" in alternative else alternative
        tags = [
            name
            for name, field in target.get("properties", {}).items()
            if isinstance(field, dict) and ("const" in field or len(field.get("enum", ())) == 1)
        ]
        return alternative | {"required": [*target.get("required", ()), *tags]}

    def _first_that_ends(
        self, alternatives: list[Any], open_refs: tuple[str, ...], variant: int
    ) -> Any:
        for alternative in alternatives[:-1]:
            try:
                return self.build(alternative, open_refs, variant)
            except _NoInstanceError:
                continue
        return self.build(alternatives[-1], open_refs, variant)

    def _of_type(self, schema: dict[str, Any], open_refs: tuple[str, ...], variant: int) -> Any:
        match schema.get("type", "object" if "properties" in schema else None):
            case "object":
                return self._object(schema, open_refs, variant)
            case "array":
                return self._array(schema, open_refs, variant)
            case "string" if "contentSchema" in schema:
                inner = self.build(schema["contentSchema"], open_refs, variant)
                return msgspec.json.encode(inner).decode()
            case "string":
                self._spend(schema.get("minLength", 0))
                return _string(schema, variant)
            case "integer" | "number":
                self._spend(variant)
                return _number(schema, variant)
            case "boolean":
                return variant % 2 == 1
            case None:
                return variant or None
        return None

    def _object(self, schema: dict[str, Any], open_refs: tuple[str, ...], variant: int) -> Any:
        fields = schema.get("properties", {})
        least = schema.get("minProperties", 0)
        self._spend(least)
        names = dict.fromkeys(schema.get("required", ()))
        for name in fields:
            if len(names) < least:
                names[name] = None
        key = {"type": "string"} | schema.get("propertyNames", {})
        for number in range(least - len(names)):
            names[self.build(key, open_refs, number)] = None
        for name in list(names):
            names |= dict.fromkeys(schema.get("dependentRequired", {}).get(name, ()))
        other = schema.get("additionalProperties", True)
        return {name: self.build(fields.get(name, other), open_refs, variant) for name in names}

    def _array(self, schema: dict[str, Any], open_refs: tuple[str, ...], variant: int) -> Any:
        self._spend(schema.get("minItems", 0) + schema.get("minContains", 0))
        items = list(schema.get("prefixItems", ()))
        if "contains" in schema:
            both = {"allOf": [schema.get("items", {}), schema["contains"]]}
            items += [both] * schema.get("minContains", 1)
        items += [schema.get("items", True)] * (schema.get("minItems", 0) - len(items))
        step = 1 if schema.get("uniqueItems") else 0
        return [self.build(item, open_refs, variant + step * n) for n, item in enumerate(items)]


def _without(schema: dict[str, Any], keyword: str) -> dict[str, Any]:
    return {name: value for name, value in schema.items() if name != keyword}


def _alternatives(schema: dict[str, Any]) -> list[Any]:
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            return [_without(schema, keyword) | choice for choice in schema[keyword]]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": name} for name in schema["type"]]
    return []


def _string(schema: dict[str, Any], variant: int) -> str:
    form = schema.get("format", "")
    tail = str(variant or "")
    if form in _BEYOND_US:
        raise _NoInstanceError(f"a string must have the `format` {form!r}")
    text = "simulated".ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    # Within the same length, which the bounds have settled.
    text = (text[: len(text) - len(tail)] + tail)[: len(text)]
    if form in _FORMATS:
        day = date(1970, 1, 1) + timedelta(variant)
        parts = {"day": day, "tail": tail, "word": f"simulated{tail}", "sub": tail and f"{tail}."}
        text = _FORMATS[form].format(variant, base64=b64encode(text.encode()).decode(), **parts)
    if "pattern" in schema and not re.search(schema["pattern"], text):
        raise _NoInstanceError(f"a string must match the `pattern` {clip(schema['pattern'])!r}")
    return text


def _number(schema: dict[str, Any], variant: int) -> float:
    """Pick one of the allowed numbers, in order of their distance from zero, whole ones first."""
    least = schema.get("minimum", -math.inf)
    above = schema.get("exclusiveMinimum", -math.inf)
    most = schema.get("maximum", math.inf)
    below = schema.get("exclusiveMaximum", math.inf)
    low = max(least, above)
    high = min(most, below)
    step = schema.get("multipleOf", 1)
    nearest = math.floor(min(max(0, low), high) / step)
    # Only as far out as this variant can lie, on either side.
    shifts = (0, 1, -1, *(sign * far for far in range(2, variant + 2) for sign in (1, -1)))
    candidates = [(nearest + shift) * step for shift in shifts]
    if schema["type"] == "number" and "multipleOf" not in schema:
        candidates.append((low + high) / 2)
        candidates += [low + (high - low) / parts for parts in range(3, variant + 3)]
    allowed = [n for n in candidates if least <= n <= most and above < n < below]
    if not allowed:
        raise _NoInstanceError("no number lies between its `minimum` and `maximum`")
    return allowed[variant % len(allowed)]  # type: ignore[no-any-return]
