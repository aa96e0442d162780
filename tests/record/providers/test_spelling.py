"""Equal requests match however they are spelt, and what a model reads keeps its order."""

import json
import random

import httpx
import pytest

import jevsim
from jevsim.core.wire.messages import Request
from jevsim.record.providers.spelling import plain_key
from tests.record.clients import lines_of
from tests.record.providers.services import Answer

CHAT = "/v1/chat/completions"
AB, BA = {"a": 1, "b": 2}, {"b": 2, "a": 1}
ROLE_FIRST = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "temperature": 1}
TEXT_FIRST = {"model": "m", "messages": [{"content": "Hi", "role": "user"}], "temperature": 1}
AS_FLOAT = ROLE_FIRST | {"temperature": 1.0}


def key(body, path=CHAT):
    return plain_key(Request("POST", path, json.dumps(body).encode()))


def shuffled(value, rng, keeps_order=False):
    if isinstance(value, list):
        return [shuffled(item, rng) for item in value]
    if not isinstance(value, dict):
        return value
    names = list(value) if keeps_order else rng.sample(list(value), len(value))
    return {n: shuffled(value[n], rng, n == "properties" and not keeps_order) for n in names}


def test_every_spelling_has_one_plain_key():
    rng = random.Random(0)
    fields = {name: {"type": "string", "title": name} for name in ("why", "properties", "data")}

    def body():
        schema = {"type": "object", "properties": fields, "required": rng.sample(list(fields), 3)}
        tools = [{"name": "f", "parameters": schema}, {"inputSchema": {"json": schema}}]
        return shuffled(ROLE_FIRST | {"tools": tools, "top_p": rng.choice([1, 1.0])}, rng)

    assert len({key(body()) for _ in range(50)}) == 1


@pytest.mark.parametrize("name", ["properties", "input", "args", "response", "json", "default"])
def test_what_the_model_reads_keeps_its_order(name):
    assert key({"messages": [{name: AB}]}) != key({"messages": [{name: BA}]})


def test_other_differences_stay():
    for first, second in [(1, True), (1, "1"), (1, 1.5), ([1, 2], [2, 1])]:
        assert key({"stop": first}) != key({"stop": second})
    for path in ("/v1/systemone", "https://shop.test/orders"):
        assert key({"x": AB}, path) != key({"x": BA}, path)


@pytest.fixture
def answers(service, tape):
    service.script += [Answer({"n": n}) for n in range(4)]

    def run(mode, *bodies):
        with jevsim.use(mode, cassette=tape):
            return [httpx.post(service.url + CHAT, json=body).json()["n"] for body in bodies]

    return run


def test_another_spelling_replays_and_is_not_recorded_again(answers, tape):
    answers("record", ROLE_FIRST)
    for mode in ("replay", "record"):
        assert answers(mode, TEXT_FIRST) == answers(mode, AS_FLOAT) == [0]
    assert len(lines_of(tape)) == 1
    with pytest.raises(jevsim.MissError, match="recorded 1 time"):
        answers("replay", TEXT_FIRST, TEXT_FIRST)


def test_two_equal_recordings_each_keep_their_own_answer(answers):
    assert answers("record", ROLE_FIRST, TEXT_FIRST) == [0, 1]
    assert answers("replay", TEXT_FIRST, ROLE_FIRST) == [1, 0]
    assert (
        answers("replay", AS_FLOAT, AS_FLOAT) == answers("replay", ROLE_FIRST, ROLE_FIRST) == [0, 1]
    )


def test_a_further_repeat_follows_the_answers_of_the_earlier_spelling(answers):
    answers("record", ROLE_FIRST)
    for mode in ("record", "replay"):
        assert answers(mode, TEXT_FIRST, TEXT_FIRST) == [0, 1]
