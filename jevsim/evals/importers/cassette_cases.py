"""The chats in jevsim's own cassettes as cases, one for each reply that ends a turn."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.chat import LoggedMessage, read_messages
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply
from jevsim.evals.importers import streamed
from jevsim.evals.importers.chat_rubrics import starter_rubrics
from jevsim.evals.importers.conversations import CaseMaker
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.left_out import SIMULATED, LeftOut, UnusableError
from jevsim.evals.importers.log_files import log_files
from jevsim.evals.importers.streamed import Assembler, Json
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges

# By the end of the path.
_CHATS: dict[str, Assembler] = {
    "/chat/completions": streamed.chat_completion,
    "/responses": streamed.response,
    "/messages": streamed.anthropic_message,
}


def convert_cassettes(sources: Sequence[Path], failure: re.Pattern[str]) -> Converted:
    maker, left_out = CaseMaker(failure), LeftOut("exchange")
    examples: list[Example] = []
    replies: dict[str, set[str]] = defaultdict(set)
    for path in log_files(sources, ".jsonl"):
        cassette = _Chats()
        for line, exchange in read_exchanges(path):
            try:
                said, model = cassette.read(exchange)
                reply = next(message.text for message in reversed(said) if message.is_reply)
                if reply in replies[exchange.key]:
                    raise UnusableError("with the same request and reply as an earlier one")
            except UnusableError as cause:
                left_out.add(str(cause), f"{path.name}:{line}")
                continue
            replies[exchange.key].add(reply)
            repeat = len(replies[exchange.key])
            case = maker.case(exchange.key[:12] + (f"-{repeat}" if repeat > 1 else ""), said)
            assert case
            about = {"cassette": path.stem, "model": model, "recordedAt": exchange.recorded_at}
            case.metadata = {name: value for name, value in about.items() if value}
            # The turns of a conversation, and the repeats of a request, open with the same words.
            opening = next((message.text for message in said if message.role == "user"), case.id)
            examples.append(Example(case=case, source=opening))
    if not examples:
        raise InputError(" ".join(["it holds no reply to judge.", *left_out.notes()]), sources[0])
    rubrics = starter_rubrics([example.case for example in examples])
    notes = left_out.notes() + maker.notes()
    return Converted(examples=examples, rubrics={"rubrics": rubrics}, notes=notes)


class _Chats:
    """Reads one cassette's exchanges in order, since a later one may continue an earlier."""

    def __init__(self) -> None:
        self._by_response: dict[str, list[LoggedMessage]] = {}
        self._simulated: set[str] = set()

    def read(self, exchange: Exchange) -> tuple[list[LoggedMessage], str | None]:
        """The conversation up to and with the reply, and the model that gave it."""
        request, reply = exchange.as_request(), exchange.as_reply()
        endpoint = request.path.partition("?")[0]
        assemble = next((a for end, a in _CHATS.items() if endpoint.endswith(end)), None)
        if assemble is None or request.method != "POST":
            raise UnusableError(f"with {clip(endpoint)}, which is no chat that this command reads")
        if exchange.failed or not reply.ok:
            raise UnusableError("with an error for a reply")
        try:
            asked = msgspec.json.decode(request.body, type=Json)
            body = _body(reply, assemble)
            prompt, answer = self._prompt(asked), _answer(body)
        # A gateway may send any JSON under these paths.
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise UnusableError("in a shape that can't be read") from None
        self._by_response[str(body.get("id"))] = prompt + answer
        if reply.simulated or body.get("model") == SIMULATED_MODEL:
            self._simulated |= {said.text for said in answer if said.is_reply}
            raise UnusableError(SIMULATED)
        if any(said.is_reply and said.text in self._simulated for said in prompt):
            raise UnusableError("with a simulated reply earlier in the conversation")
        if answer and answer[-1].calls:
            raise UnusableError("ending in a tool call, which only a later reply's case can show")
        if not any(said.is_reply for said in answer):
            raise UnusableError("with no reply in words")
        return prompt + answer, body.get("model") or asked.get("model")

    def _prompt(self, asked: Json) -> list[LoggedMessage]:
        system = asked.get("system") or asked.get("instructions")
        given = asked.get("messages") or asked.get("input") or []
        if isinstance(given, str):
            given = [{"role": "user", "content": given}]
        said = read_messages([{"role": "system", "content": system}] if system else [])
        if previous := asked.get("previous_response_id") or asked.get("conversation"):
            if (earlier := self._by_response.get(str(previous))) is None:
                raise UnusableError("with earlier turns that only the provider holds")
            said += [message for message in earlier if not (system and message.role == "system")]
        return said + read_messages(given, "user")


def _body(reply: Reply, assemble: Assembler) -> Json:
    if reply.content.lstrip().startswith(b"{"):
        body: Json | None = msgspec.json.decode(reply.content, type=Json)
        events = [body or {}]
    else:
        events = list(streamed.stream_events(reply.content))
        body = assemble(events)
    # The first release stored an error inside a 200 as a good answer.
    if any(event.get("error") or event.get("type") == "response.failed" for event in events):
        raise UnusableError("with an error for a reply")
    if body is None:
        raise UnusableError("with a stream that stops before the reply's end")
    return body


def _answer(body: Json) -> list[LoggedMessage]:
    if "choices" in body:
        return read_messages([{"role": "assistant"} | c["message"] for c in body["choices"][:1]])
    return read_messages(body.get("output", [body]))
