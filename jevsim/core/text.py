"""Helpers for the wording of messages."""

import re
from collections.abc import Iterable

# Control characters other than tab and newline, bidirectional overrides, and lone surrogates.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

# What CI services obey: GitHub's `::` where it starts a line, and these anywhere.
_COMMAND = re.compile(r"(?m)^[^\S\n]*:(?=:)|#(?=#(?:vso|teamcity)?\[)")


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey instead of showing."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def one_line(text: str) -> str:
    """Spell out what a terminal would obey, as `printable` does, and line breaks too."""
    return re.sub("[\n\u2028\u2029]", lambda match: ascii(match[0])[1:-1], printable(text))


def inert(lines: str, spelling: str = "\\x{:02x}") -> str:
    """Spell out the first character of anything that a CI service would take for a command."""
    return _COMMAND.sub(lambda match: match[0][:-1] + spelling.format(ord(match[0][-1])), lines)


def message(text: str) -> str:
    """Make text safe for a terminal. Later lines are indented, so none passes for a new message."""
    return inert(re.sub(r"(?<=[^\n])(\n+)(?=[^\s])", r"\1  ", printable(text)))


def clip(text: str, width: int = 80) -> str:
    """Fit text on one line of at most `width` characters."""
    line = " ".join(text[: width * 4].split())
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 3] + "..."


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    """A count with its noun, as in "1 miss" and "1,200 misses"."""
    if count == 1:
        return f"{count:,} {noun}"
    return f"{count:,} {nouns or noun + 's'}"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that is most like a word, in any letter case, or None if none is near."""
    from difflib import get_close_matches

    by_lower = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:100].lower(), by_lower, n=1, cutoff=cutoff)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a word that is not among the choices."""
    known = list(choices)
    match = closest(word, known)
    return f"Did you mean {match!r}?" if match else f"Use one of: {clip(', '.join(known), 300)}."
