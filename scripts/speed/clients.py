"""The measured side of a workload: `python -m scripts.speed.clients NAME COUNT`.

It prints the seconds and the megabytes that its work added after its imports.
"""

import gc
import os
import resource
import sys
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from importlib import import_module
from pathlib import Path
from random import Random
from typing import Any

import httpx2
import msgspec
from typesafe_sdk import TypeSafeClient

from scripts.speed import inputs
from scripts.speed.measuring import megabytes

Work = Callable[[int], None]
State = Callable[[int], dict[str, str]]

_REDACTING = {"secrets": ["made-up-secret-0123456789"], "redact": ["email"]}
_VOLATILE = {"volatile": ["uuid", "timestamp"]}


def _do_nothing() -> httpx2.MockTransport:
    headers = {"content-type": "application/json"}
    return httpx2.MockTransport(
        lambda _: httpx2.Response(200, headers=headers, content=inputs.REPLY)
    )


def _through_sdk(
    block: Callable[[], AbstractContextManager[Any]],
    state: State = inputs.long_state,
    **options: Any,
) -> Work:
    """Opening the cassette is part of the work. Building the client, with its TLS setup, is not."""
    client = TypeSafeClient(**options)

    def work(count: int) -> None:
        with block():
            for number in range(count):
                reply = client.system_one(state(number), inputs.QUESTIONS)
                assert reply.nouls["q_0"].noul == 0.9

    return work


def _jevsim(mode: str, settings: dict[str, Any] | None = None, **options: Any) -> Work:
    from jevsim import use

    # The hooks import each client library as they patch it, and imports are not the work.
    with use("live"):
        pass
    return _through_sdk(partial(use, mode, cassette="tape.jsonl", **settings or {}), **options)


def _chat(mode: str | None, image_bytes: int = 0) -> Work:
    """One conversation, which sends its history with each turn. With no mode, nothing is hooked."""
    from jevsim import use

    with use("live"):
        pass
    transport = None if mode else _do_nothing()
    client = httpx2.Client(base_url=os.environ["TYPESAFE_BASE_URL"], transport=transport)
    image = b64encode(Random(0).randbytes(image_bytes)).decode()
    opening = [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image}"}}]

    def work(count: int) -> None:
        messages: list[dict[str, Any]] = [{"role": "user", "content": opening}]
        with use(mode, cassette="tape.jsonl") if mode else nullcontext():
            for turn in range(count):
                messages.append({"role": "user", "content": f"{turn}: {inputs.text(turn, 20)}"})
                body = {"model": "gpt-4o", "messages": messages}
                client.post("/v1/chat/completions", json=body).raise_for_status()
                messages.append({"role": "assistant", "content": inputs.text(turn + 1, 30)})

    return work


def _vcrpy(mode: str) -> Work:
    use = import_module("vcr").use_cassette
    match_on = ["method", "uri", "body"]
    return _through_sdk(
        partial(use, "vcr.yaml", record_mode=mode, match_on=match_on), compression=False
    )


def _cassetter(mode: str) -> Work:
    use = import_module("cassetter").use_cassette
    match_on = ["method", "uri", "json_body"]
    block = partial(use, "cassetter.yaml", record_mode=mode, match_on=match_on)
    return _through_sdk(block, compression=False)


def _deepeval() -> Work:
    metrics, cases = import_module("deepeval.metrics"), import_module("deepeval.test_case")
    kinds = import_module("deepeval.metrics.jev_eval")
    metric = metrics.ConversationalJevEval(
        name="refund",
        evaluation_params=[cases.MultiTurnParams.SCENARIO],
        questions=[
            kinds.Noul(inputs.STATEMENT),
            kinds.Score(inputs.SCORE[0], levels=inputs.SCORE[1]),
            kinds.Choice(inputs.CHOICE[0], options=inputs.CHOICE[1]),
        ],
        system_one_model=import_module("deepeval.models").TypeSafeModel(transport=_do_nothing()),
        include_reason=False,
        # Its quickest setting, as is leaving out the progress display.
        async_mode=False,
    )
    conversations = [
        cases.ConversationalTestCase(
            scenario="A late order.", turns=[cases.Turn(**turn) for turn in inputs.turns(number)]
        )
        for number in range(int(sys.argv[2]))
    ]
    metric.measure(conversations[0], _show_indicator=False)

    def work(_: int) -> None:
        for conversation in conversations:
            metric.measure(conversation, _show_indicator=False)

    return work


def _decode() -> Work:
    from jevsim.evals.cases.labels import Label
    from jevsim.evals.run.format import StoredRun

    kept: list[object] = []
    # As in `jevsim benchmark`. Left on, the collector would take most of the decode's time.
    gc.disable()

    def work(_: int) -> None:
        kept.append(msgspec.json.decode(Path("run.json").read_bytes(), type=StoredRun))
        kept.append(msgspec.json.Decoder(Label).decode_lines(Path("labels.jsonl").read_bytes()))

    return work


CLIENTS: dict[str, Callable[[], Work]] = {
    "sdk": lambda: _through_sdk(nullcontext, transport=_do_nothing()),
    "jevsim": partial(_jevsim, "replay"),
    # The rivals can't match a compressed body, so all three are given plain ones.
    "jevsim-plain": partial(_jevsim, "replay", compression=False),
    "jevsim-record": partial(_jevsim, "record"),
    "sdk-private": lambda: _through_sdk(nullcontext, inputs.private_state, transport=_do_nothing()),
    "jevsim-private": partial(_jevsim, "replay", _REDACTING, state=inputs.private_state),
    "jevsim-private-record": partial(_jevsim, "record", _REDACTING, state=inputs.private_state),
    "sdk-fresh": lambda: _through_sdk(nullcontext, inputs.fresh_state, transport=_do_nothing()),
    "jevsim-fresh": partial(_jevsim, "replay", _VOLATILE, state=inputs.fresh_state),
    "jevsim-fresh-record": partial(_jevsim, "record", _VOLATILE, state=inputs.fresh_state),
    "chat": partial(_chat, "replay"),
    "chat-record": partial(_chat, "record"),
    "chat-alone": partial(_chat, None),
    "image-chat": partial(_chat, "replay", 5_000_000),
    "image-chat-record": partial(_chat, "record", 5_000_000),
    "image-chat-alone": partial(_chat, None, 5_000_000),
    "vcrpy": partial(_vcrpy, "none"),
    "vcrpy-record": partial(_vcrpy, "all"),
    "cassetter": partial(_cassetter, "none"),
    "cassetter-record": partial(_cassetter, "all"),
    "deepeval": _deepeval,
    "decode": _decode,
}


def _peak() -> float:
    return megabytes(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)


def main(name: str, count: str) -> None:
    work = CLIENTS[name]()
    memory, start = _peak(), time.perf_counter()
    work(int(count))
    print(time.perf_counter() - start, _peak() - memory)


if __name__ == "__main__":
    main(*sys.argv[1:])
