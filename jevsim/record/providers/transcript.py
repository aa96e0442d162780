"""One form for what any provider's exchange says, and the parts that their readers share."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from jevsim.core.wire.answers import TokenUsage
from jevsim.core.wire.chat import Invocation, LoggedMessage, read_messages
from jevsim.core.wire.messages import Reply
from jevsim.core.wire.streams import AmazonFrames, Framing, ServerSentEvents, decoded, framing_of

# A stream sends the text of these fields a piece at a time.
_TEXT_FIELDS = frozenset(
    [
        "arguments",
        "content",
        "generation",
        "input",
        "outputText",
        "partial_json",
        "reasoning",
        "reasoning_content",
        "refusal",
        "response",
        "text",
        "thinking",
        "tool_plan",
        "transcript",
    ]
)
# Each event repeats these lists, with the next piece of each item.
_PARALLEL_LISTS = ("candidates", "choices", "outputs")
# Each event adds to these lists. Any other list is sent whole.
_GROWING_LISTS = ("annotations", "citations", "content", "parts", "reasoning_details", "tool_calls")


class UnreadableError(ValueError):
    """A request or a reply is not in the shape that its API gives it."""


@dataclass(kw_only=True)
class Transcript:
    """What a model was asked and what it said, in the same form for every provider."""

    # The conversation that the request holds, with the system prompt first.
    prompt: list[LoggedMessage] = field(default_factory=list)
    # The first choice. It is several messages if the provider ran a tool itself.
    reply: list[LoggedMessage] = field(default_factory=list)
    # Jev's answers by question id, as it sent them.
    answers: dict[str, Any] = field(default_factory=dict)
    model: str | None = None
    # In the provider's own word, such as "stop" or "end_turn".
    finish_reason: str | None = None
    usage: TokenUsage = field(default_factory=TokenUsage)
    # The id by which a later request may continue from this reply.
    id: str | None = None
    # Names the earlier turns, if the request left them with the provider.
    continues: str | None = None
    # Whether the reply is an error, which may come with the status 200.
    failed: bool = False
    # Whether the reply is a stream that stops before its end.
    cut_short: bool = False

    @property
    def text(self) -> str:
        return "\n".join(message.text for message in self.reply if message.is_reply)

    @property
    def tool_calls(self) -> list[Invocation]:
        return [call for message in self.reply for call in message.calls]


def join_pieces(pieces: list[Any], name: str = "") -> Any:
    """Put together a value that a stream sent in pieces, under the field `name`.

    Objects are joined field by field and texts end to end. Of anything else, the last counts.
    """
    pieces = [piece for piece in pieces if piece is not None]
    if not pieces:
        return None
    if all(isinstance(piece, dict) for piece in pieces):
        by_field: defaultdict[str, list[Any]] = defaultdict(list)
        for piece in pieces:
            for key, value in piece.items():
                by_field[key].append(value)
        return {key: join_pieces(values, key) for key, values in by_field.items()}
    if name in _TEXT_FIELDS and all(isinstance(piece, str) for piece in pieces):
        return "".join(pieces)
    if name in _PARALLEL_LISTS or name in _GROWING_LISTS:
        return _join_lists(pieces, name)
    return next(filter(None, reversed(pieces)), pieces[-1])


@dataclass(frozen=True)
class Reader:
    """How to read one kind of model call."""

    # Takes the bodies of the request and of the whole reply.
    read: Callable[[dict[str, Any], dict[str, Any]], Transcript]
    # Turns a stream's events into the body that a plain request would have got.
    join: Callable[[list[Any]], Any] = join_pieces
    # The type of the event that ends a stream, which then needs no finish reason.
    last_event: str | None = None


def events_of(reply: Reply) -> list[dict[str, Any]] | None:
    """Decode the events of a streamed reply, or return None if it is no stream."""
    framing = _framing(reply)
    if framing is None:
        # Gemini streams as one JSON array, unless it is asked for events.
        values = decoded(reply.content) if reply.content.lstrip().startswith(b"[") else None
        return values and [_as_object(value) for value in values]
    events = []
    for event in framing.events(reply.content):
        value = event.value()
        if event.name == "error" and not (isinstance(value, dict) and "error" in value):
            events.append({"error": value or "the stream broke"})
        elif isinstance(framing, AmazonFrames) and event.name != "chunk":
            events.append({event.name: value})
        elif event.data not in (b"", b"[DONE]"):
            events.append(_as_object(value if value is not None else event.data))
    return events


def conversation(system: Any, messages: list[Any]) -> list[LoggedMessage]:
    """Read a request's messages, after its system prompt if it has one."""
    opening = [{"role": "system", "content": system}] if system else []
    return read_messages(opening + messages, "user")


def assistant_message(message: dict[str, Any]) -> list[LoggedMessage]:
    """Read a reply's message, which need not state its role."""
    return read_messages([message | {"role": "assistant"}])


def usage_in(counts: Any, input_field: str, output_field: str) -> TokenUsage:
    counts = counts or {}
    return TokenUsage(counts.get(input_field), counts.get(output_field))


def _framing(reply: Reply) -> Framing | None:
    framing = framing_of(reply.status, reply.headers)
    # An imported recording may have lost its content type.
    if framing is None and reply.content.lstrip().startswith((b"data:", b"event:")):
        return ServerSentEvents()
    return framing


def _as_object(event: Any) -> dict[str, Any]:
    if isinstance(event, dict):
        return event
    return {"unread": event.decode(errors="replace") if isinstance(event, bytes) else event}


def _join_lists(lists: list[Any], name: str) -> list[Any]:
    pieces_of: dict[Any, list[Any]] = {}
    for items in lists:
        if isinstance(items, str):
            # Mistral streams lists of parts while it thinks, and then plain text.
            items = [{"type": "text", "text": items}]
        for place, item in enumerate(items):
            key = _item_key(item, place if name in _PARALLEL_LISTS else None)
            if key is None:
                key = ("new", len(pieces_of))
            pieces_of.setdefault(key, []).append(item)
    joined = [
        pieces[0] if len(pieces) == 1 else join_pieces(pieces) for pieces in pieces_of.values()
    ]
    return _join_neighbouring_texts(joined) if name in ("content", "parts") else joined


def _item_key(item: Any, default: int | None) -> Any:
    """Find what the pieces of one item of a list have in common."""
    if isinstance(item, str):
        # Perplexity repeats its citations in every event.
        return item
    if not isinstance(item, dict):
        return default
    if item.get("index") is not None:
        return item["index"]
    return item.get("id") or default


def _join_neighbouring_texts(parts: list[Any]) -> list[Any]:
    def kind_of(part: Any) -> tuple[bool, bool]:
        is_piece = isinstance(part, dict) and "text" in part and "index" not in part
        return is_piece, is_piece and bool(part.get("thought"))

    joined = []
    for (is_piece, _), run in groupby(parts, kind_of):
        neighbours = list(run)
        joined += [join_pieces(neighbours)] if is_piece else neighbours
    return joined
