"""The decision APIs, through their own clients, in each mode and at each entry point."""

import asyncio
import json

import httpx
import pytest

import jevsim
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.providers.routing import stored_route
from tests.fake_decisions import KEY, FakeDecisions
from tests.record.clients import lines_of
from tests.serving import serving

STATE = "The mug arrived cracked."
LEVELS = ["low", "middle", "high"]
QUESTIONS = {
    "damaged": {"type": "noul", "instructions": "Is it damaged?"},
    "team": {"type": "choice", "instructions": "Whose?", "criteria": {"a": "Sales.", "b": "Care."}},
    "urgency": {"type": "score", "instructions": "How urgent?", "criteria": LEVELS},
}
LISTED = [
    {"type": "predicate", "name": "damaged", "instructions": "Is it damaged?"},
    {
        "type": "choice",
        "name": "team",
        "instructions": "Whose?",
        "choices": [
            {"value": "a", "description": "Sales."},
            {"value": "b", "description": "Care."},
        ],
    },
    {
        "type": "score",
        "name": "urgency",
        "instructions": "How urgent?",
        "levels": [{"label": level} for level in LEVELS],
    },
]
# The probability of yes, that of the first choice, and the score.
RECORDED = (0.2, 0.8, 0.2)


@pytest.fixture
def service():
    with FakeDecisions() as server:
        yield server


def openai_decision(url, questions=LISTED, state=STATE, *, is_async=False, transport=None):
    import openai

    kind = openai.AsyncOpenAI if is_async else openai.OpenAI
    http_client = transport and openai.DefaultHttpxClient(transport=transport)
    client = kind(base_url=f"{url}/v1", api_key=KEY, max_retries=0, http_client=http_client)
    reply = client.decisions.create(model="gpt-6-luna", input=state, questions=questions)
    reply = asyncio.run(reply) if is_async else reply
    # The client builds a reply without checking it.
    return type(reply).model_validate(reply.to_dict())


def with_openai(url, **settings):
    damaged, team, urgency = openai_decision(url, **settings).answers
    return damaged.probability, team.probabilities[0].probability, urgency.score


def gemini_decision(url, questions=QUESTIONS, state=STATE, *, is_async=False, transport=None):
    from google import genai

    options = {"base_url": url, "client_args": transport and {"transport": transport}}
    client = genai.Client(api_key=KEY, http_options=options)
    asked = {"model": "gemini-decision-1", "input": state, "questions": questions}

    async def ask_async():
        async with client.aio as aio:
            return await aio.decisions.create(**asked)

    return asyncio.run(ask_async()) if is_async else client.decisions.create(**asked)


def with_gemini(url, **settings):
    answers = gemini_decision(url, **settings).answers
    return answers["damaged"].noul, answers["team"].probabilities["a"], answers["urgency"].score


def post(url, body, headers=(), *, transport=None):
    with httpx.Client(transport=transport, verify=False) as client:
        reply = client.post(
            url, json=body, headers={"authorization": f"Bearer {KEY}", **dict(headers)}
        )
    return reply.raise_for_status().json()


def figures(answers, yes="noul"):
    return (
        answers["damaged"][yes],
        answers["team"]["probabilities"]["a"],
        answers["urgency"]["score"],
    )


def with_openrouter(url, session="first", **settings):
    body = {"model": "~typesafe/jev-latest", "state": STATE, "questions": QUESTIONS}
    reply = post(f"{url}/api/alpha/decisions", body | {"session_id": session}, **settings)
    return figures(reply["answers"])


def with_vercel(url, model="typesafe-ai/jev", route="decision", state=None, **settings):
    questions = QUESTIONS | {"damaged": QUESTIONS["damaged"] | {"type": "boolean"}}
    body = (state or {"stateParts": [{"type": "text", "text": STATE}]}) | {"questions": questions}
    headers = {"ai-model-id": model, "ai-gateway-protocol-version": "0.0.1"}
    reply = post(f"{url}/v4/ai/{route}-model", body, headers, **settings)
    return figures(reply["answers"], "probability")


def with_cloudflare(url, account="0123abcd", **settings):
    body = {"model": "typesafe/jev", "input": {"state": STATE, "questions": QUESTIONS}}
    reply = post(f"{url}/accounts/{account}/ai/run", body, **settings)
    return figures(reply["result"]["result"]["answers"])


CLIENTS = {
    "openai": with_openai,
    "gemini": with_gemini,
    "openrouter": with_openrouter,
    "vercel": with_vercel,
    "cloudflare": with_cloudflare,
}
each_client = pytest.mark.parametrize("ask", CLIENTS.values(), ids=CLIENTS)


@each_client
def test_a_recording_replays_at_every_entry_point_and_is_read(service, tape, ask):
    with jevsim.use("record", cassette=tape):
        assert ask(service.url) == RECORDED
    with jevsim.use("replay", cassette=tape):
        assert ask(service.url) == RECORDED
    assert ask(service.url, transport=jevsim.Transport("replay", cassette=tape)) == RECORDED
    with serving("replay", "--cassette", tape) as server:
        assert ask(server.url) == RECORDED
    assert (len(service.requests), KEY in tape.read_text()) == (1, False)
    [(_, exchange)] = read_exchanges(tape)
    request = exchange.as_request()
    read = stored_route(request.path).provider.read(request, exchange.as_reply())
    assert (figures(read.answers), read.usage.input_tokens, read.failed) == (RECORDED, 1000, False)


@each_client
def test_the_server_records_it(service, tape, ask):
    with serving("record", "--cassette", tape, upstream=service.url) as server:
        assert ask(server.url) == RECORDED
    with jevsim.use("replay", cassette=tape):
        assert ask(service.url) == RECORDED
    assert len(service.requests) == 1


@pytest.mark.parametrize("ask", [with_openai, with_gemini])
def test_an_async_client_shares_the_recording(service, tape, ask):
    with jevsim.use("record", cassette=tape):
        assert ask(service.url, is_async=True) == RECORDED
    for is_async in (False, True):
        with jevsim.use("replay", cassette=tape):
            assert ask(service.url, is_async=is_async) == RECORDED


@each_client
def test_a_replay_never_reaches_a_local_service(service, tape, ask, no_sleep):
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        ask(service.url)
    assert service.requests == []


@each_client
def test_the_same_seeded_judge_answers_as_behind_jevs_own_api(service, ask):
    seen = set()
    for seed in (1, 2):
        with jevsim.use("simulated", seed=seed) as controls:
            body = {"model": "jev-latest", "state": STATE, "questions": QUESTIONS}
            jevs = figures(post(f"{service.url}/v1/systemone", body)["answers"])
            assert ask(service.url) == jevs
        seen.add(jevs)
    assert (len(seen), controls.simulated, service.requests) == (2, True, [])


@each_client
def test_pins_hold_by_name_text_and_level(service, ask):
    with jevsim.use("simulated") as controls:
        controls.pin("damaged", answer=0.9)
        controls.pin("Whose?", answer="b")
        controls.pin("urgency", answer="high")
        assert ask(service.url) == (0.9, 0.0, 2.0)


@each_client
def test_a_simulated_reply_stays_marked_in_a_cassette(tape, ask):
    with serving("simulated") as server, jevsim.use("record", cassette=tape):
        ask(server.url)
    [(_, exchange)] = read_exchanges(tape)
    assert exchange.as_reply().simulated
    assert b'"model":"jevsim-simulated"' in exchange.as_reply().content


def test_openais_unnamed_questions_and_typed_choices_are_simulated(service):
    choices = [{"value": True}, {"value": "True"}, {"value": False}]
    questions = [
        {"type": "choice", "instructions": "Is it so?", "choices": choices},
        {"type": "predicate", "instructions": "Is it late?"},
    ]
    state = [{"role": "user", "content": [{"type": "input_json", "data": {"a": 1}}]}]
    with jevsim.use("simulated") as controls:
        controls.pin("Is it so?", answer=False)
        choice, predicate = openai_decision(service.url, questions, state).answers
    assert (choice.choice, choice.name, predicate.type) == (False, None, "predicate")
    assert [entry.value for entry in choice.probabilities] == [True, "True", False]


def test_gemini_takes_more_levels_than_jev_and_has_its_own_confidence(service):
    questions = QUESTIONS | {"fine": QUESTIONS["urgency"] | {"criteria": list("abcdefghijklmno")}}
    with jevsim.use("simulated"):
        answers = gemini_decision(service.url, questions).answers
    assert len(answers["fine"].probabilities) == 15
    assert answers["team"].confidence == max(answers["team"].probabilities.values())
    assert answers["damaged"].confidence == pytest.approx(0.5 + abs(answers["damaged"].noul - 0.5))


@pytest.mark.parametrize(
    ("ask", "questions", "message"),
    [
        (openai_decision, [], "at least one"),
        (openai_decision, LISTED[:1] * 401, "at most 400"),
        (openai_decision, [LISTED[1] | {"choices": [{"value": "a"}]}], "2 to 255"),
        (openai_decision, [LISTED[1] | {"choices": [{"value": "a"}] * 2}], "unique"),
        (openai_decision, [{"type": "predicate"}], "'instructions' is missing"),
        (gemini_decision, {"q": QUESTIONS["team"] | {"criteria": {"a ": "", "b": ""}}}, "space"),
        (gemini_decision, {"q": QUESTIONS["urgency"] | {"criteria": ["a", ""]}}, "empty"),
        (gemini_decision, {"q": QUESTIONS["damaged"] | {"criteria": {"true": "x"}}}, "true_desc"),
    ],
)
def test_the_simulator_refuses_what_the_api_would(service, ask, questions, message):
    with jevsim.use("simulated"), pytest.raises(Exception, match=f"400.*{message}"):
        ask(service.url, questions)


def test_jevs_limits_hold_behind_a_gateway(service):
    with jevsim.use("simulated"), pytest.raises(httpx.HTTPStatusError) as raised:
        with_vercel(service.url, route="evaluation", state={"state": "word " * 40_000})
    assert "max_tokens_exceeded" in raised.value.response.text


def test_faults_come_in_each_apis_own_shape(service, no_sleep):
    import openai

    with jevsim.use("simulated", faults=jevsim.Faults(missing=1)):
        kinds = [answer.type for answer in openai_decision(service.url).answers]
        assert (len(kinds), kinds.count("refusal")) == (3, 1)
        assert len(gemini_decision(service.url).answers) == 2
    with (
        jevsim.use("simulated", faults=jevsim.Faults(rate_limit=1)),
        pytest.raises(openai.RateLimitError),
    ):
        openai_decision(service.url)
    for seed in range(6):
        with jevsim.use("simulated", seed=seed, faults=jevsim.Faults(malformed=1)):
            body = {"model": "m", "input": STATE, "questions": QUESTIONS}
            text = json.dumps(post(f"{service.url}/v1beta/decisions", body))
        assert any(bad in text for bad in ("1.2", "-0.1", '"0.5"'))


def test_the_key_has_vercels_model_but_no_account_or_session(service, tape):
    with jevsim.use("record", cassette=tape):
        for ask in (with_openrouter, with_vercel, with_cloudflare):
            ask(service.url)
    with jevsim.use("replay", cassette=tape):
        assert with_openrouter(service.url, session="second") == RECORDED
        assert with_cloudflare(service.url, account="another") == RECORDED
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        with_vercel(service.url, model="another/model")
    assert "0123abcd" not in tape.read_text()


def test_vercels_earlier_route_gets_the_same_answers(service):
    state = {"state": STATE}
    with jevsim.use("simulated"):
        assert with_vercel(service.url, route="evaluation", state=state) == with_vercel(service.url)


def test_a_job_that_cloudflare_has_not_finished_is_asked_again(service, tape):
    service.script.append((200, {"success": True, "result": {"state": "Running"}}))
    with (
        pytest.warns(UserWarning, match="no whole answer"),
        jevsim.use("record", cassette=tape),
        pytest.raises(KeyError),
    ):
        with_cloudflare(service.url)
    assert ["failed" in line for line in lines_of(tape)] == [True]


def test_an_applications_own_decisions_are_other_traffic(service, tape):
    service.script.append((200, {"ours": True}))
    with jevsim.use("replay", cassette=tape):
        assert post(f"{service.url}/v1/decisions", {"model": "car", "approve": True})["ours"]


def test_a_gateways_variables_are_left_alone(cli, monkeypatch):
    monkeypatch.setenv("OPENROUTER_BASE_URL", "http://127.0.0.1:1/api/v1")
    script = 'test "$OPENROUTER_BASE_URL$CLOUDFLARE_API_TOKEN" = http://127.0.0.1:1/api/v1'
    assert cli("exec", "--mode", "simulated", "--", "sh", "-c", script).code == 0


@each_client
def test_diff_and_drift_show_the_answers_that_moved(service, tape, cli, monkeypatch, ask):
    for name, value in service.variables().items():
        monkeypatch.setenv(name, value)
    with jevsim.use("record", cassette=tape):
        ask(service.url)
    service.shares = lambda api, state, key, count: [0.77, 0.23, 0.0][:count]
    assert cli("cassette", "drift", tape).code == 0
    service.shares = lambda api, state, key, count: [0.1, 0.9, 0.0][:count]
    drift = cli("cassette", "drift", tape)
    with jevsim.use("record", cassette=tape.with_name("later.jsonl")):
        ask(service.url)
    diff = cli("cassette", "diff", tape, tape.with_name("later.jsonl"))
    for outcome in (drift, diff):
        assert (outcome.code, "answers.damaged.noul" in outcome.out) == (1, True)
