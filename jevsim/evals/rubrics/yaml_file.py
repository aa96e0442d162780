"""Reading a YAML file as the records that the same file in JSON would hold.

YAML 1.1 takes `no` for false, `1:30` for 90 and `010` for 8, which would change an option's name
without a word. So a bare value is text here, unless it is true, false, null or a decimal number.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import yaml

from jevsim.core.documents import TOO_DEEP, fit
from jevsim.core.errors import InputError
from jevsim.core.files import decode_text, read_document
from jevsim.core.text import clip
from jevsim.core.wire.limits import MAX_NESTING

T = TypeVar("T")

# Aliases let a small file stand for a vast one.
_MAX_VALUES = 200_000
_TAG = "tag:yaml.org,2002:"
_BARE_VALUES = {
    "null": "null|Null|NULL|~|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "-?(?:0|[1-9][0-9]{0,17})",
    "float": r"-?(?:[0-9]{0,17}\.[0-9]+|[0-9]{1,17}(?=[eE]))(?:[eE][-+]?[0-9]{1,2})?",
    "merge": "<<",
}


class _Loader(yaml.BaseLoader):
    """Gives a type to the bare values above, and to no others."""


for _name, _form in _BARE_VALUES.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_form})$"), None)


def read_yaml_records(path: Path, cls: type[T], list_key: str) -> Iterator[tuple[int, T]]:
    """Yield each record as `cls`, with its line number.

    A document of the file is a list of records, such a list under `list_key`, or one record.
    """
    text = decode_text(read_document(path), path)
    values = _Values(path)
    for document in _documents(text, path):
        for node in _records(document, list_key):
            line = node.start_mark.line + 1
            if not isinstance(node, yaml.MappingNode):
                cause = f"each of the {list_key} needs its fields, as in `- id: tone`."
                raise InputError(cause, path, line)
            source = text[node.start_mark.index : node.end_mark.index].encode()
            yield line, fit(values.of(node), cls, source, path, line)


def _documents(text: str, path: Path) -> list[yaml.Node]:
    try:
        return list(yaml.compose_all(text, _Loader))
    except RecursionError:
        raise InputError(TOO_DEEP, path) from None
    except yaml.reader.ReaderError as error:
        line = 1 + text.count("\n", 0, error.position)
        raise InputError("YAML allows no control character. Delete it.", path, line) from None
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        if error.context_mark and "scanning" in (error.context or ""):
            # An open quote is only noticed far below.
            mark = error.context_mark
        raise InputError(
            f"not valid YAML ({clip(error.problem or '', 120)}). Indent with spaces, and put "
            "text that holds a colon or starts with a sign in quotes.",
            path,
            mark.line + 1 if mark else None,
        ) from None


def _records(document: yaml.Node, list_key: str) -> list[yaml.Node]:
    if isinstance(document, yaml.MappingNode) and len(document.value) == 1:
        key, value = document.value[0]
        if key.value == list_key:
            document = value
    if isinstance(document, yaml.SequenceNode):
        return list(document.value)
    return [] if document.tag == _TAG + "null" else [document]


class _Values:
    """Turns the nodes of one file into JSON's values."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._count = 0

    def of(self, node: yaml.Node, depth: int = 0) -> Any:
        self._count += 1
        if depth > MAX_NESTING:
            self._refuse(node, TOO_DEEP)
        if self._count > _MAX_VALUES:
            self._refuse(node, f"the file has over {_MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.of(item, depth + 1) for item in node.value]
        return self._scalar(node)

    def _scalar(self, node: yaml.Node) -> Any:
        kind = node.tag.removeprefix(_TAG)
        text = node.value
        if kind in ("str", "merge"):
            # Two escapes, as JSON writes an emoji, are one character.
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        if kind not in _BARE_VALUES or not re.fullmatch(_BARE_VALUES[kind], text):
            self._refuse(node, f"the tag {clip(kind)!r} is not read. Put the text in quotes.")
        if kind == "null":
            return None
        if kind == "bool":
            return text.lower() == "true"
        return int(text) if kind == "int" else float(text)

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        """Read a mapping. Its keys are all text, and its own win over those that `<<` merges."""
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, child in node.value:
            value = self.of(child, depth)
            if not isinstance(key, yaml.ScalarNode):
                self._refuse(key, "a key must be text. Put text that starts with { in quotes.")
            if key.tag == _TAG + "merge":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        self._refuse(key, "`<<` merges only mappings. Write the fields out.")
                    merged = base | merged
            elif key.value in own:
                self._refuse(key, f"{clip(key.value)!r} is given twice. Keep one, or add a `-`.")
            else:
                own[key.value] = value
        return merged | own

    def _refuse(self, node: yaml.Node, cause: str) -> NoReturn:
        raise InputError(cause, self._path, node.start_mark.line + 1)
