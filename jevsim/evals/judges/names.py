"""Reading the name of a judge, without importing any judge."""

from typing import Any


def cascade_file(judge: Any) -> str | None:
    """The FILE of `cascade:FILE`, or None for any other judge."""
    name, path = split_name(judge)
    return path if name == "cascade" else None


def split_name(judge: Any) -> tuple[str, str]:
    """Split `KIND:REST` at its first colon. What is not text has neither part."""
    if not isinstance(judge, str):
        return "", ""
    name, _, rest = judge.partition(":")
    return name.strip().lower(), rest.strip()
