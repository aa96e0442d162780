"""A minimal instance of a JSON schema, for LLM calls that ask for structured output."""

import math
import re
from typing import Any

from jevsim.errors import JevsimError
from jevsim.text import clip

_MOST_PARTS = 100_000
_FORMATS = {
    "date-time": "1970-01-01T00:00:00Z",
    "date": "1970-01-01",
    "time": "00:00:00Z",
    "duration": "P0D",
    "email": "simulated@example.com",
    "hostname": "example.com",
    "ipv4": "192.0.2.0",
    "ipv6": "2001:db8::",
    "uri": "https://example.com/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}


class _NoInstanceError(Exception):
    pass


def minimal_instance(schema: Any) -> Any:
    """Required fields only, the first alternative that ends, and the smallest values allowed."""
    try:
        return _Builder(schema).build(schema, ())
    except _NoInstanceError as error:
        reason = str(error)
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError, re.error) as error:
        reason = f"it is not a valid schema: {clip(repr(error))}"
    except RecursionError:
        reason = "it nests too deeply"
    raise JevsimError(
        f"the simulator can't make up a reply for this JSON schema ({reason}). "
        "Script the reply, or record it."
    )


class _Builder:
    def __init__(self, root: Any) -> None:
        self._root = root
        self._room = _MOST_PARTS

    def build(self, schema: Any, open_refs: tuple[str, ...]) -> Any:
        self._spend(1)
        if schema is True:
            return None
        if "$ref" in schema:
            ref = schema["$ref"]
            if ref in open_refs:
                raise _NoInstanceError(f"{clip(ref)} always contains itself")
            return self.build(self._resolve(schema), (*open_refs, ref))
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            return schema["enum"][0]
        if "allOf" in schema:
            return self.build(self._merge(schema), open_refs)
        if alternatives := _alternatives(schema):
            return self._first_that_ends(alternatives, open_refs)
        return self._of_type(schema, open_refs)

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

    def _first_that_ends(self, alternatives: list[Any], open_refs: tuple[str, ...]) -> Any:
        for alternative in alternatives[:-1]:
            try:
                return self.build(alternative, open_refs)
            except _NoInstanceError:
                continue
        return self.build(alternatives[-1], open_refs)

    def _of_type(self, schema: dict[str, Any], open_refs: tuple[str, ...]) -> Any:
        match schema.get("type", "object" if "properties" in schema else None):
            case "object":
                fields = schema.get("properties", {})
                names = schema.get("required", ())
                return {name: self.build(fields.get(name, True), open_refs) for name in names}
            case "array":
                self._spend(schema.get("minItems", 0))
                items = list(schema.get("prefixItems", ()))
                items += [schema.get("items", True)] * (schema.get("minItems", 0) - len(items))
                return [self.build(item, open_refs) for item in items]
            case "string":
                self._spend(schema.get("minLength", 0))
                return _string(schema)
            case "integer" | "number":
                return _number(schema)
            case "boolean":
                return False
        return None


def _without(schema: dict[str, Any], keyword: str) -> dict[str, Any]:
    return {name: value for name, value in schema.items() if name != keyword}


def _alternatives(schema: dict[str, Any]) -> list[Any]:
    for keyword in ("anyOf", "oneOf"):
        if keyword in schema:
            return [_without(schema, keyword) | choice for choice in schema[keyword]]
    if isinstance(schema.get("type"), list):
        return [schema | {"type": name} for name in schema["type"]]
    return []


def _string(schema: dict[str, Any]) -> str:
    plain = "simulated".ljust(schema.get("minLength", 0), "x")[: schema.get("maxLength")]
    text = _FORMATS.get(schema.get("format", ""), plain)
    if "pattern" in schema and not re.search(schema["pattern"], text):
        raise _NoInstanceError(f"a string must match {clip(schema['pattern'])!r}")
    return text


def _number(schema: dict[str, Any]) -> float:
    """The allowed number nearest to zero, a whole one if there is any."""
    least, above = schema.get("minimum", -math.inf), schema.get("exclusiveMinimum", -math.inf)
    most, below = schema.get("maximum", math.inf), schema.get("exclusiveMaximum", math.inf)
    low, high, step = max(least, above), min(most, below), schema.get("multipleOf", 1)
    nearest = math.floor(min(max(0, low), high) / step)
    candidates = [(nearest + shift) * step for shift in (0, 1, -1)]
    if schema["type"] == "number" and "multipleOf" not in schema:
        candidates.append((low + high) / 2)
    for number in candidates:
        if least <= number <= most and above < number < below:
            return number  # type: ignore[no-any-return]
    raise _NoInstanceError("no number lies within its bounds")
