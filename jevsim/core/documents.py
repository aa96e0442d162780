"""Reading a JSON or TOML document into a struct, with errors that name the line."""

import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from jevsim.core.errors import InputError, Origin
from jevsim.core.files import FENCED, decode_text, read_document
from jevsim.core.spelling import SpellingError, convert
from jevsim.core.wire.limits import MAX_NESTING, too_deep

T = TypeVar("T")

TOO_DEEP = f"the data nests deeper than the limit of {MAX_NESTING} levels. Flatten it."

# What people leave in JSON, by how it looks where the parser stops.
_USUAL_CAUSES = {
    rb"<{7}|={7}|>{7}": "a merge-conflict marker. Resolve the conflict.",
    rb"NaN|Infinity": "JSON has no NaN or Infinity. Write null, or leave the field out.",
    rb"//|/\*|#": "JSON has no comments. Delete this one.",
    rb"```|~~~": FENCED,
    rb"\r\{": "the lines end in a bare carriage return. Save the file with LF or CRLF line ends.",
    rb"'": "JSON has no single quotes. Use double ones.",
}


def syntax_error(error: Exception, data: bytes, path: Origin, first_line: int = 1) -> InputError:
    """The error that says why `data`, which starts on `first_line`, is not JSON."""
    decode_text(data, path, first_line)
    if isinstance(error, RecursionError):
        return InputError(TOO_DEEP, path, first_line)
    if not data.strip():
        return InputError("the file is empty.", path)
    found = re.search(r" \(byte (\d+)\)", str(error))
    offset = int(found[1]) if found else len(data.rstrip())
    start = data.rfind(b"\n", 0, offset) + 1
    line = first_line + data.count(b"\n", 0, offset)
    # The parser may have read on by a byte or two.
    suspects = [data[at : at + 20] for at in range(max(offset - 2, 0), offset + 1)]
    for pattern, cause in _USUAL_CAUSES.items():
        if any(re.match(pattern, suspect) for suspect in suspects):
            return InputError(cause, path, line)
    cause = str(error).removeprefix("JSON is malformed: ").partition(" (byte")[0].lower()
    return InputError(
        f"not valid JSON ({cause}, column {offset - start + 1}). "
        "Check the quotes, commas and brackets.",
        path,
        line,
    )


def parse_json(data: bytes, path: Origin, first_line: int = 1) -> Any:
    """Parse JSON that starts on `first_line` of a file, or raise an error that names the line."""
    if too_deep(data):
        raise InputError(TOO_DEEP, path, first_line)
    try:
        return msgspec.json.decode(data)
    except (msgspec.MsgspecError, UnicodeDecodeError) as error:
        raise syntax_error(error, data, path, first_line) from None


def fit(value: Any, cls: type[T], source: bytes, path: Origin, first_line: int = 1) -> T:
    """Build `cls` from what was parsed out of `source`, or raise an error that names the line."""
    try:
        return convert(value, cls)
    except SpellingError as error:
        line = first_line
        if error.word and (found := re.search(rb"\b%s\b" % re.escape(error.word.encode()), source)):
            line += source.count(b"\n", 0, found.start())
        raise InputError(str(error), path, line) from None


def read_settings(path: Path, cls: type[T]) -> T:
    """Read a file that people type, in TOML or JSON by its suffix."""
    data = read_document(path)
    return fit(parse_settings(data, path), cls, data, path)


def parse_settings(data: bytes, path: Path) -> Any:
    """Parse the content of a file as TOML or JSON, by its suffix."""
    if path.suffix.lower() != ".toml":
        return parse_json(data, path)
    import tomllib

    try:
        return tomllib.loads(decode_text(data, path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"not valid TOML: {error}. Correct that line.", path) from None
    except RecursionError:
        raise InputError(TOO_DEEP, path) from None


Probability = Annotated[float, msgspec.Meta(ge=0, le=1)]


class StrictStruct(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True, rename="camel"):
    """The base of structs that people write by hand, in which an unknown key is an error."""
