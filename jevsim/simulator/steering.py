"""A file of scripts and pins. Each entry holds the arguments of `script` or `pin`."""

from typing import Any, ClassVar

import msgspec


class ScriptEntry(msgspec.Struct, forbid_unknown_fields=True):
    reply: Any = None
    tool_calls: dict[str, Any] | list[Any] | None = None
    when: str | None = None


class PinEntry(msgspec.Struct, forbid_unknown_fields=True):
    question: str
    answer: Any = None
    truth: Any = None


class SteeringFile(msgspec.Struct, forbid_unknown_fields=True):
    aliases: ClassVar[dict[str, str]] = {"script": "scripts", "pin": "pins"}

    scripts: list[ScriptEntry] = []
    pins: list[PinEntry] = []
