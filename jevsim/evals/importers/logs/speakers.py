"""A transcript in one cell: a JSON list of messages, or text whose turns name their speakers."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

from jevsim.core.spelling import fold
from jevsim.core.text import clip, plural
from jevsim.core.wire.chat import ROLES, LoggedMessage, MessageError, Speaker, decoded, read_payload

_USUAL: dict[str, Speaker] = {
    **{name: role for name, role in ROLES.items() if role != "tool"},
    **dict.fromkeys(("support", "supportagent", "aiagent", "aiassistant", "operator"), "assistant"),
}
# A reply may well hold "Model: X200" or "Client: Acme", so these speak only if no other does.
_WEAK = {"model", "client", "guest", "developer", "support", "human"}
_ASIDE = r"(?:\[[^\]\n]{1,40}\]|\([^)\n]{1,40}\))"
_CLOCK = r"\d[\d:./,T\- ]{3,30}(?:[AaPp][Mm]|Z)?"
_NAME = r"[^\W\d_][\w.'-]{0,30}(?: [\w.'-]{1,30}){0,2}"
# As in "Agent:", "[10:02] Agent:", "**Agent (Sam):**" and "10:02 - Agent:".
_LABEL = re.compile(
    rf"^[ \t>*-]{{0,8}}(?:(?:{_ASIDE}|{_CLOCK})[ \t|-]{{0,4}})?[*\[]{{0,2}}(?P<name>{_NAME})"
    rf"[*\]]{{0,2}}(?: ?{_ASIDE})? ?[:\uff1a](?!//)(?:\*\*)?",
    re.MULTILINE,
)
# Support desks export HTML. Other tags may be what the assistant really wrote.
_BREAK = re.compile(r"\r\n?|<br ?/?>|</p>|</div>", re.IGNORECASE)
_LAYOUT = re.compile("</?(?:b|strong)>|<p>|<div>", re.IGNORECASE)
_STARTS_AS_JSON = re.compile(r'\[\s*\{|\{\s*["\']')
_FLAGS = "`jevsim dataset sheet --user NAME --assistant NAME`"


class TranscriptReader:
    """Reads transcripts, and counts what it passes over.

    `users` and `assistants` are the names that the two sides go by, besides the usual ones.
    """

    def __init__(self, users: Sequence[str] = (), assistants: Sequence[str] = ()) -> None:
        named: list[tuple[str, Speaker]] = [(name, "user") for name in users]
        named += [(name, "assistant") for name in assistants]
        self._given = {fold(name): role for name, role in named if name != "*"}
        self._roles = _USUAL | self._given
        self._others = next((role for name, role in named if name == "*"), None)
        self._unknown: Counter[str] = Counter()
        self._headings: list[str] = []
        names = {name for name in _USUAL if name not in _WEAK} | {name for name, _ in named}
        either = "|".join(map(re.escape, sorted(names - {"*"})))
        self._inline = re.compile(rf"(?:\s?[|;]\s{{0,3}}|\s|\\n)(?=(?:{either}): )", re.I)

    def read(self, cell: str) -> list[LoggedMessage]:
        """Return a cell's messages, or raise a `MessageError` if its speakers are unclear."""
        if _STARTS_AS_JSON.match(cell):
            return _json_messages(cell)
        text = _LAYOUT.sub("", _BREAK.sub("\n", cell))
        if "\n" not in text:
            text = self._inline.sub("\n", text)
        labels = list(_LABEL.finditer(text))
        strong = {self._role(label) for label in labels if not self._is_weak(label)}
        turns = []
        for label in labels:
            role = self._role(label)
            if role and not (self._is_weak(label) and role in strong):
                turns.append((label, role))
            else:
                self._unknown[label["name"]] += 1
        if not turns:
            raise MessageError(_no_speakers(labels, text))
        if len(turns) < len(labels) and not {"user", "assistant"} <= {role for _, role in turns}:
            # The missing side is likely among the names that we don't know.
            raise MessageError(_no_speakers(labels, text))
        if heading := text[: turns[0][0].start()].strip():
            self._headings.append(clip(heading, 60))
        ends = [label.start() for label, _ in turns[1:]] + [len(text)]
        messages = [
            LoggedMessage(role, text[label.end() : end].strip())
            for (label, role), end in zip(turns, ends, strict=True)
        ]
        return _joined(messages)

    def notes(self) -> list[str]:
        notes = []
        if self._headings:
            notes.append(
                f"Left out the text above the first speaker in "
                f"{plural(len(self._headings), 'transcript')}, such as {self._headings[0]!r}."
            )
        if self._unknown:
            listed = ", ".join(repr(f"{name}:") for name, _ in self._unknown.most_common(5))
            lines = plural(self._unknown.total(), "line")
            notes.append(
                f"Took no new speaker from {lines} with an opening such as {listed}. If one is a "
                f"speaker, name it with {_FLAGS}."
            )
        return notes

    def _role(self, label: re.Match[str]) -> Speaker | None:
        name = label["name"]
        if role := self._roles.get(fold(name)):
            return role
        # "Agent Sam" and "Visitor 1234", but not "Customer ID".
        first, _, rest = name.partition(" ")
        is_agent = fold(first) == "agent" and fold(rest) not in ("id", "name", "note", "notes")
        if is_agent or rest.isdecimal():
            return self._roles.get(fold(first))
        return self._others

    def _is_weak(self, label: re.Match[str]) -> bool:
        return fold(label["name"]) in _WEAK and fold(label["name"]) not in self._given


def _json_messages(cell: str) -> list[LoggedMessage]:
    # Whatever is not a message comes back with the role that is given here.
    messages = read_payload(cell, "tool")
    if decoded(cell) is cell or all(message.role == "tool" for message in messages):
        raise MessageError(
            "the transcript starts like JSON, but is no whole list of messages with "
            "`role` and `content`. Export it as JSON, with double quotes."
        )
    return messages


def _no_speakers(labels: Sequence[re.Match[str]], text: str) -> str:
    if not labels:
        return (
            f"no line of the transcript names its speaker, as in 'Agent: Hello'; it starts "
            f"{clip(text, 60)!r}. To judge the text as it is, map the column to `output`."
        )
    names = ", ".join(map(repr, list(dict.fromkeys(label["name"] for label in labels))[:8]))
    return (
        f"it is unclear who is the user and who the assistant among {names}. Name them with "
        f"{_FLAGS}; '*' stands for every other name."
    )


def _joined(messages: list[LoggedMessage]) -> list[LoggedMessage]:
    """Join a speaker's messages in a row into one turn, or only the last would be judged."""
    return [
        LoggedMessage(role, "\n".join(message.text for message in run))
        for role, run in groupby(messages, lambda message: message.role)
    ]
