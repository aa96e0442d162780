"""The simulated Jev service: answers, refusals, pins and faults."""

import json
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim.core.errors import InputError, JevsimError
from jevsim.core.wire.answers import decode_response, read_answers, to_wire
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.record.providers.jev.keys import SYSTEM_ONE
from jevsim.record.providers.wire import json_request
from jevsim.simulator.faults import Faults, SimulatedTimeout
from jevsim.simulator.judge import Simulator
from tests.simulator.asking import SimulatedService

QUESTIONS = {
    "urgent": {"type": "noul", "instructions": "Does the team need to answer today?"},
    "team": {"type": "choice", "criteria": {"sales": None, "billing": "Invoices"}},
    "tone": {"type": "score", "instructions": "Mood?", "criteria": ["calm", "cross", "angry"]},
}
QUESTIONNAIRE = Questionnaire({key: Question(**fields) for key, fields in QUESTIONS.items()})


def request(**changes):
    body = {"model": "jev-latest", "state": "Hi", "questions": QUESTIONS} | changes
    return json_request("POST", SYSTEM_ONE, body)


def answers(service, **changes):
    return json.loads(service.reply(request(**changes)).content)["answers"]


@pytest.fixture
def service():
    return SimulatedService(Simulator(7))


def test_a_reply_is_marked_and_agrees_with_the_fast_door(service):
    reply = service.reply(request(state={"b": "é", "a": [1.5]}))
    [direct] = Simulator(7).answer([Query("other", '{"b":"é","a":[1.5]}'.encode(), QUESTIONNAIRE)])
    assert reply.headers["x-jevsim-simulated"] == "true"
    assert reply.latency_ms is None
    assert json.loads(reply.content) == {
        "model": "jevsim-simulated",
        "answers": {k: to_wire(q, direct.answers[k]) for k, q in QUESTIONNAIRE.questions.items()},
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def one(**question):
    return {"questions": {"q": question}}


@pytest.mark.parametrize(
    ("changes", "status", "words"),
    [
        ({"state": None}, 422, '"loc":["body","state"]'),
        ({"questions": {}}, 422, "too_short"),
        ({"assets": {}}, 422, '"loc":["body","assets"]'),
        (one(type="score", criteria=[1, 2, 3]), 422, '"criteria",0]'),
        (one(type="score", criteria=["a", None]), 422, '"criteria",1]'),
        (one(type="choice", criteria={"a": 1, "b": None}), 422, '"criteria","a"]'),
        (one(type="noul", criteria={"true": True}), 422, '"criteria","true"]'),
        (one(type="choice"), 422, "Field required"),
        ({"model": "jev-lastest"}, 400, "Unknown model: jev-lastest"),
        ({"temperature": 0}, 400, "Invalid request."),
        (one(type="essay"), 400, "api_usage_error"),
        (one(type="noul"), 400, "instructions"),
        (one(type="choice", criteria={}), 400, "at least 1"),
        (one(type="choice", criteria=dict.fromkeys(map(str, range(256)))), 400, "at most 255"),
        (one(type="score", criteria=list("abcdefghijk")), 400, "at most 10 levels"),
        ({"questions": {"": QUESTIONS["urgent"]}}, 400, "empty"),
        ({"state": "word " * 30_000}, 400, '{"detail":{"error_type":"max_tokens_exceeded"}}'),
        ({"model": "typesafe-ai/jev"}, 200, "answers"),
        ({"model": "jev-1.13.0"}, 200, "answers"),
    ],
)
def test_it_refuses_what_jev_refuses(service, changes, status, words):
    reply = service.reply(request(**changes))
    assert (reply.status, reply.simulated) == (status, True)
    assert words in reply.content.decode()


def test_the_long_context_header_lifts_the_limit(service):
    headers = {"typesafe-danger-zone-long-context": "true"}
    assert service.reply(request(state="word " * 30_000), headers).ok


NAMES = st.sampled_from(["type", "criteria", "instructions", "noul", "choice", "score", ""])
VALUES = st.recursive(
    st.none() | st.integers(0, 2) | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
)


@given(st.sampled_from(["noul", "choice", "score"]) | VALUES, VALUES, VALUES)
def test_any_question_is_answered_or_refused(kind, instructions, criteria):
    sent = request(**one(type=kind, instructions=instructions, criteria=criteria))
    assert SimulatedService(Simulator()).reply(sent).status in (200, 400, 422)


def test_what_has_no_simulation_says_so(service):
    with pytest.raises(JevsimError, match=r"'box'.*Record it"):
        service.reply(request(**one(type="box", instructions="The dog")))
    with pytest.raises(JevsimError, match=r"/v1/moderations.*Record"):
        service.reply(json_request("POST", "/v1/moderations", {}))


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("urgent", 0.9, {"noul": 0.9}),
        ("urgent", True, {"noul": 1.0}),
        ("urgent", False, {"noul": 0.0}),
        ("urgent", 0, {"noul": 0.0}),
        ("urgent", "No", {"noul": 0.0}),
        ("urgent", {False: 0.7}, {"noul": 0.3}),
        ("team", "billing", {"choice": "billing", "confidence": 1.0}),
        ("team", {"billing": 0.2, "sales": 0.8}, {"choice": "sales", "confidence": 0.6}),
        ("tone", 0, {"score": 0.0}),
        ("tone", "angry", {"score": 2.0}),
        ("tone", 1.25, {"score": 1.25, "probabilities": {"0": 0.0, "1": 0.75, "2": 0.25}}),
        ("tone", {1: 0.5, "angry": 0.5}, {"score": 1.5, "confidence": 0.25}),
    ],
)
def test_a_pin_takes_natural_values_and_leaves_the_rest(service, key, value, expected):
    before = answers(service)
    service.pin(key, answer=value)
    after = answers(service)
    assert expected.items() <= after.pop(key).items()
    assert after.items() <= before.items()


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        ("urgent", 1.2, "outside 0 to 1"),
        ("urgent", float("nan"), "outside"),
        ("urgent", {True: 0.9, False: 0.9}, "sum to 1.8"),
        ("team", "biling", "Did you mean 'billing'"),
        ("team", 0.9, "not an option"),
        ("tone", 3, "outside 0 to 2"),
    ],
)
def test_a_pin_that_does_not_fit_is_explained(service, key, value, words):
    service.pin(key, answer=value)
    with pytest.raises(InputError, match=words):
        answers(service)


def test_pins_match_ids_and_phrases_and_reach_the_fast_door(service):
    service.pin("answer today", answer=0.1)
    service.pin("need to answer", answer=0.25)
    service.pin("team", answer="sales")
    service.pin("Mood?", answer=2)
    service.pin("tonne", answer=1)
    [result] = service.simulation.judge.answer([Query("m", b'"a"', QUESTIONNAIRE)])
    assert (result.answers["urgent"].noul, result.answers["tone"].score) == (0.25, 2)
    assert service.simulation.judge.pins.unmatched() == ["answer today", "tonne"]


def test_a_pin_reaches_a_metric():
    metric = jevsim.JevEval(
        name="Polite",
        evaluation_params=[jevsim.SingleTurnParams.ACTUAL_OUTPUT],
        questions=[jevsim.Noul("The reply is polite.")],
        include_reason=False,
    )
    with jevsim.use("simulated") as controls:
        controls.pin("is polite", answer=0.123)
        assert metric.measure(jevsim.LLMTestCase(input="Hi", actual_output="Hello")) == 0.123


def test_a_pinned_truth_is_found_at_the_judges_accuracy(service):
    service.pin("urgent", truth=False)
    asks = [Query("m", b"%d" % number, QUESTIONNAIRE) for number in range(2000)]
    right = sum(
        result.answers["urgent"].noul < 0.5 for result in service.simulation.judge.answer(asks)
    )
    assert right / 2000 == pytest.approx(0.85, abs=0.03)


def outcome(service, state):
    try:
        reply = service.reply(request(state=state))
    except SimulatedTimeout:
        return "timeout"
    if not reply.ok:
        return reply.status
    _, problems = read_answers(QUESTIONNAIRE, decode_response(reply.content))
    assert len(problems) <= 1
    return "fine" if not problems else "missing" if "no answer" in str(problems) else "malformed"


def test_faults_come_at_their_shares_whatever_the_order():
    faults = Faults(rate_limit=0.3, overloaded=0.1, timeout=0.1, malformed=0.2, missing=0.1)
    states = [str(number) for number in range(600)]

    def outcomes(order, seed=0):
        service = SimulatedService(Simulator(seed), faults)
        return {state: outcome(service, state) for state in order}

    found = outcomes(states)
    shares = {kind: count / 600 for kind, count in Counter(found.values()).items()}
    expected = {429: 0.3, 529: 0.1, "timeout": 0.1, "malformed": 0.2, "missing": 0.1, "fine": 0.2}
    assert shares == pytest.approx(expected, abs=0.05)
    assert outcomes(states[40::-1]).items() <= found.items()
    assert not outcomes(states[:40], seed=1).items() <= found.items()


def test_a_retry_gets_the_answer_that_no_fault_would_have_given():
    service = SimulatedService(Simulator(), Faults(rate_limit=1, retry_after=1.5, only_first=2))
    first, second, third = (service.reply(request()) for _ in range(3))
    assert (first.status, second.status) == (429, 429)
    assert (first.headers["retry-after"], first.headers["retry-after-ms"]) == ("2", "1500")
    assert third == SimulatedService(Simulator()).reply(request())


@pytest.mark.parametrize(
    "settings",
    [
        {"timeout": -1},
        {"missing": float("nan")},
        {"timeout": 0.6, "missing": 0.6},
        {"timeout": "1"},
    ],
)
def test_impossible_faults_are_refused(settings):
    with pytest.raises(InputError):
        Faults(**settings)
