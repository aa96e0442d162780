"""The chats in jevsim's own cassettes as cases, one for each reply that ends a turn."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.chat import LoggedMessage
from jevsim.core.wire.messages import SIMULATED_MODEL
from jevsim.evals.importers.examples import Converted, Example
from jevsim.evals.importers.left_out import SIMULATED, LeftOut, UnusableError
from jevsim.evals.importers.logs.conversations import CaseBuilder
from jevsim.evals.importers.logs.files import log_files
from jevsim.evals.importers.starter_rubrics import starter_rubrics
from jevsim.record.cassette.exchange import Exchange
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.routing import decision_api_of, stored_route
from jevsim.record.providers.transcript import Transcript, UnreadableError


def convert_cassettes(sources: Sequence[Path], failure: re.Pattern[str]) -> Converted:
    """Make cases of the chats in these cassettes. `failure` matches a failed tool's result."""
    maker = CaseBuilder(failure)
    left_out = LeftOut("exchange")
    examples: list[Example] = []
    replies: dict[str, set[str]] = defaultdict(set)
    for path in log_files(sources, ".jsonl"):
        cassette = _Chats()
        for line, exchange in read_exchanges(path):
            try:
                messages, model = cassette.read(exchange)
                reply = next(message.text for message in reversed(messages) if message.is_reply)
                if reply in replies[exchange.key]:
                    raise UnusableError("with the same request and reply as an earlier one")
            except UnusableError as cause:
                left_out.add(str(cause), f"{path.name}:{line}")
                continue
            replies[exchange.key].add(reply)
            repeat = len(replies[exchange.key])
            case = maker.case(exchange.key[:12] + (f"-{repeat}" if repeat > 1 else ""), messages)
            assert case
            about = {"cassette": path.stem, "model": model, "recordedAt": exchange.recorded_at}
            case.metadata = {name: value for name, value in about.items() if value}
            # The turns of a conversation, and the repeats of a request, open with the same words.
            opening = next(
                (message.text for message in messages if message.role == "user"), case.id
            )
            examples.append(Example(case=case, source=opening))
    if not examples:
        raise InputError(" ".join(["it holds no reply to judge.", *left_out.notes()]), sources[0])
    rubrics = starter_rubrics([example.case for example in examples])
    notes = left_out.notes() + maker.notes()
    return Converted(examples=examples, rubrics={"rubrics": rubrics}, notes=notes)


class _Chats:
    """Reads one cassette's exchanges in order, since a later one may continue an earlier."""

    def __init__(self) -> None:
        self._by_reply_id: dict[str, list[LoggedMessage]] = {}
        self._simulated_texts: set[str] = set()

    def read(self, exchange: Exchange) -> tuple[list[LoggedMessage], str | None]:
        """Return the conversation up to and with the reply, and the model that gave it."""
        transcript = _transcript_of(exchange)
        prompt = self._whole_prompt(transcript)
        answer = transcript.reply
        if transcript.id:
            self._by_reply_id[str(transcript.id)] = prompt + answer
        if exchange.as_reply().simulated or transcript.model == SIMULATED_MODEL:
            self._simulated_texts |= {message.text for message in answer if message.is_reply}
            raise UnusableError(SIMULATED)
        if any(message.is_reply and message.text in self._simulated_texts for message in prompt):
            raise UnusableError("with a simulated reply earlier in the conversation")
        if answer and answer[-1].calls:
            raise UnusableError("ending in a tool call, which only a later reply's case can show")
        if not transcript.text:
            raise UnusableError("with no reply in words")
        return prompt + answer, transcript.model

    def _whole_prompt(self, transcript: Transcript) -> list[LoggedMessage]:
        """Put back the earlier turns that a request left with the provider."""
        prompt = transcript.prompt
        if not transcript.continues:
            return prompt
        earlier = self._by_reply_id.get(str(transcript.continues))
        if earlier is None:
            raise UnusableError("with earlier turns that only the provider holds")
        if prompt and prompt[0].role == "system":
            # New instructions replace the earlier ones.
            return [prompt[0], *(one for one in earlier if one.role != "system"), *prompt[1:]]
        return earlier + prompt


def _transcript_of(exchange: Exchange) -> Transcript:
    """Read a chat that has a whole reply. Raises `UnusableError` for any other exchange."""
    request = exchange.as_request()
    try:
        transcript = stored_route(request.path).provider.read(request, exchange.as_reply())
    except UnreadableError:
        raise UnusableError("in a shape that can't be read") from None
    if transcript is None or request.endpoint == SYSTEM_ONE or decision_api_of(request.path):
        raise UnusableError(
            f"with {clip(request.endpoint)}, which is no chat that this command reads"
        )
    if exchange.failed or transcript.failed:
        raise UnusableError("with an error for a reply")
    if transcript.cut_short:
        raise UnusableError("with a stream that stops before the reply's end")
    return transcript
