"""The real deepeval is the oracle for requests and scores."""

import datetime
import json
import random
from types import SimpleNamespace

import httpx2
import pytest

import jevsim
from tests.evals.metrics import booking
from tests.fake_jev import made_up_answer
from tests.project import read_json, run_args, write_project

WORDS = [
    "refund",
    "naïve",
    "日本",
    '"quoted"',
    "a\\b",
    "line\nbreak",
    "🙂",
    "<b>",
    "\u2028é",
    "0.10",
]
OF_TURNS = ["role", "content", "retrieval_context", "tools_called"]
OF_CONVERSATIONS = ["scenario", "expected_outcome", "chatbot_role", "user_description"]
OF_BOTH = ["context", "metadata", "tags"]
OF_RESPONSES = ["input", "actual_output", "expected_output", "retrieval_context"]


@pytest.fixture(scope="module")
def deepeval(tmp_path_factory):
    """deepeval's names, as one module like ours. It writes to the folder it is imported in."""
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("deepeval"))
        from deepeval import metrics, models, test_case
        from deepeval.metrics import jev_eval

        yield SimpleNamespace(**vars(models) | vars(test_case) | vars(metrics) | vars(jev_eval))


def text(rng):
    return " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))


def texts(rng):
    return [text(rng) for _ in range(rng.randint(0, 2))]


def tools(lib, rng):
    outputs = [None, text(rng), {"z": 1.5, "a": None}, [1, True], datetime.date(2026, 3, 1)]
    return [
        lib.ToolCall(
            name=text(rng),
            input_parameters=rng.choice([None, {}, {"q": text(rng), "n": 2}]),
            output=rng.choice(outputs),
            description=rng.choice([None, text(rng)]),
            reasoning=rng.choice([None, ""]),
        )
        for _ in range(rng.randint(0, 2))
    ]


def question(lib, rng):
    weight = rng.choice([1, 1, 2, 0.25, rng.uniform(0.01, 9)])
    match rng.randrange(3):
        case 0:
            sides = {side: text(rng) for side in ("true", "false") if rng.random() < 0.3}
            return lib.Noul(text(rng), weight=weight, **sides)
        case 1:
            levels = [f"{text(rng)} {n}" for n in range(rng.choice([2, 2, 3, 5, 10]))]
            return lib.Score(text(rng), levels=levels, weight=weight)
    credits = [1, *rng.choices([1, 0, 0.5, rng.random(), None, None], k=rng.randint(1, 5))]
    rng.shuffle(credits)
    options = {f"{text(rng)} {n}": credit for n, credit in enumerate(credits)}
    return lib.Choice(text(rng), options=options, weight=weight)


def build(lib, seed, **settings):
    """The same random metric and test case from either library, as a user would write them."""
    rng = random.Random(seed)
    shared = {"context": texts(rng), "metadata": {"k": text(rng), 3: [None]}, "tags": texts(rng)}
    if seed % 2:
        kind, params = lib.ConversationalJevEval, lib.MultiTurnParams
        names = OF_TURNS + OF_CONVERSATIONS + OF_BOTH
        turns = [
            lib.Turn(
                role=rng.choice(["user", "assistant"]),
                content=rng.choice(["", text(rng), text(rng)]),
                retrieval_context=rng.choice([None, texts(rng)]),
                tools_called=rng.choice([None, tools(lib, rng)]),
            )
            for _ in range(rng.randint(1, 6))
        ]
        fields = {name: rng.choice(["", text(rng), text(rng)]) for name in OF_CONVERSATIONS}
        case = lib.ConversationalTestCase(turns=turns, **fields, **shared)
    else:
        kind, params = lib.JevEval, lib.SingleTurnParams
        names = [*OF_RESPONSES, "tools_called", "expected_tools", *OF_BOTH]
        case = lib.LLMTestCase(
            input=text(rng),
            actual_output=text(rng),
            expected_output=rng.choice(["", text(rng)]),
            retrieval_context=texts(rng),
            tools_called=tools(lib, rng),
            expected_tools=tools(lib, rng),
            **shared,
        )
    metric = kind(
        name="Random",
        evaluation_params=list(map(params, rng.choices(names, k=rng.randint(1, 6)))),
        questions=[question(lib, rng) for _ in range(rng.randint(1, 4))],
        threshold=rng.choice([0.5, None, rng.random()]),
        include_reason=False,
        async_mode=False,
        **settings,
    )
    return metric, case


def answers_to(raw):
    """A reply that depends on every byte of the request."""
    rng = random.Random(raw)
    answers = {key: made_up_answer(q, rng) for key, q in json.loads(raw)["questions"].items()}
    return {"model": "fake-judge-1", "answers": answers, "usage": {"input_tokens": 1}}


def test_random_metrics_send_the_same_bytes_and_get_the_same_scores(deepeval, jev):
    check_random_metrics(deepeval, jev, 100)


def check_random_metrics(deepeval, jev, count):
    sent = []

    def handle(request):
        sent.append(request.content)
        return httpx2.Response(200, json=answers_to(request.content))

    jev.respond = lambda body: (200, answers_to(jev.raw[-1]))
    model = deepeval.TypeSafeModel(
        api_key=jev.key, transport=httpx2.MockTransport(handle), compression=False
    )
    strict_scores, dropped = [], 0
    for seed in range(count):
        for strict in (False, True):
            theirs, case = build(deepeval, seed, strict_mode=strict, system_one_model=model)
            theirs.measure(case, _show_indicator=False)
            ours, case = build(jevsim, seed, strict_mode=strict)
            ours.measure(case)
            assert jev.raw[-1] == sent[-1], seed
            assert ours.score == pytest.approx(theirs.score, abs=1e-9), seed
            assert ours.success == theirs.success, seed
            for mine, other in zip(ours.score_breakdown, theirs.score_breakdown, strict=True):
                assert mine["value"] == pytest.approx(other["value"], abs=1e-9), seed
                assert mine.get("passed") == other["passed"], seed
                dropped += not mine["applicable"]
        strict_scores.append(ours.score)
    assert min(strict_scores.count(0), strict_scores.count(1), dropped) > count / 10


@pytest.mark.parametrize("deepeval_records", [True, False])
def test_either_tool_replays_the_others_recordings(deepeval, jev, tape, deepeval_records):
    def scores(lib):
        return [metric.measure(case) for metric, case in (build(lib, seed) for seed in range(4))]

    first, second = (deepeval, jevsim) if deepeval_records else (jevsim, deepeval)
    with jevsim.use("record", cassette=tape):
        recorded = scores(first)
    with jevsim.use("replay", cassette=tape):
        assert scores(second) == pytest.approx(recorded, abs=1e-9)
    assert len(jev.requests) == 4


def test_one_seed_gives_both_tools_the_same_simulated_scores(deepeval, jev):
    with jevsim.use("simulated", seed=3):
        for seed in range(4):
            (theirs, their_case), (ours, case) = build(deepeval, seed), build(jevsim, seed)
            assert ours.measure(case) == pytest.approx(theirs.measure(their_case), abs=1e-9)


def test_deepeval_replays_what_a_run_recorded(deepeval, jev, cli):
    tool = {"inputParameters": {"day": "Sunday"}, "name": "move"}
    turns = [*booking.TURNS, {"role": "assistant", "content": "Moved.", "tools_called": [tool]}]
    fields = {"scenario": booking.SCENARIO, "turns": turns}
    listed = ["tools_called", "scenario"]
    write_project([{"id": "a"} | fields], [booking.rubric(evaluationParams=listed)])
    assert cli(*run_args("record")).code == 0
    theirs = deepeval.ConversationalJevEval(
        "Booking",
        list(map(deepeval.MultiTurnParams, listed)),
        [
            deepeval.Noul(booking.STATEMENT),
            deepeval.Score(booking.SETTLED, levels=booking.LEVELS),
            deepeval.Choice(booking.FEE, options=booking.CREDITS),
        ],
        async_mode=False,
    )
    case = deepeval.ConversationalTestCase(
        scenario=booking.SCENARIO, turns=[deepeval.Turn(**turn) for turn in turns]
    )
    with jevsim.use("replay", cassette="tape.jsonl"):
        score = theirs.measure(case)
    assert read_json()["cases"][0]["checks"][0]["score"] == pytest.approx(score, abs=1e-9)
    assert len(jev.requests) == 1


def test_deepevals_own_objects_work_in_our_metrics(deepeval, jev):
    class HouseModel(deepeval.DeepEvalBaseLLM):
        load_model = a_generate = lambda self: None

        def generate(self, prompt):
            return "Turn 1 says so."

        def get_model_name(self):
            return "house-llm"

    for seed in range(6):
        theirs, their_case = build(deepeval, seed)
        ours, case = build(jevsim, seed)
        mixed = type(ours)(
            "Mixed",
            theirs.evaluation_params,
            theirs.questions,
            deepeval.TypeSafeModel(api_key=jev.key, base_url=jev.url),
            model=HouseModel(),
        )
        ours.measure(case)
        (result,) = jevsim.evaluate([their_case], [mixed]).test_results
        assert jev.raw[-1] == jev.raw[-2]
        assert result.metrics_data[0].reason == "Turn 1 says so."
    diverted = deepeval.TypeSafeModel(api_key=jev.key, transport=httpx2.MockTransport(print))
    with pytest.raises(jevsim.InputError, match="`transport` is not supported"):
        booking.metric(system_one_model=diverted)


def geval(deepeval, llm, score, conversational=False):
    """One of deepeval's LLM-judged metrics, whose LLM gives `score` out of 10."""
    content = json.dumps({"score": score, "reason": "It is curt."})
    choice = {"index": 0, "message": {"role": "assistant", "content": content}}
    usage = {"prompt_tokens": 9, "completion_tokens": 2, "total_tokens": 11}
    llm.respond = lambda body: (200, {"model": "m", "choices": [choice], "usage": usage})
    cls, shown = deepeval.GEval, deepeval.SingleTurnParams.ACTUAL_OUTPUT
    if conversational:
        cls, shown = deepeval.ConversationalGEval, deepeval.MultiTurnParams.CONTENT
    return cls(
        name="Tone",
        evaluation_params=[shown],
        evaluation_steps=["Is it kind?"],
        model=deepeval.OpenAIModel(model="gpt-4.1", base_url=llm.url + "/v1"),
        async_mode=False,
    )


def test_a_mixed_list_records_and_replays(deepeval, jev, llm, tape):
    jev.respond = lambda body: booking.reply()
    metrics = [booking.metric(include_reason=False), geval(deepeval, llm, 2, conversational=True)]
    for mode in ("record", "replay"):
        with jevsim.use(mode, cassette=tape), pytest.raises(AssertionError) as failure:
            jevsim.assert_test(booking.conversation(), metrics)
        assert str(failure.value) == (
            "Tone [Conversational GEval]: score 0.200, threshold 0.5\n  Reason: It is curt."
        )
    assert (len(jev.requests), len(llm.requests), metrics[1].score) == (1, 1, None)
    other = booking.conversation(turns=[jevsim.Turn("assistant", "Bye.")])
    ignoring = jevsim.ErrorConfig(ignore_errors=True)
    with pytest.raises(jevsim.MissError), jevsim.use("replay", cassette=tape):
        jevsim.evaluate([other], metrics[1:], error_config=ignoring)
        pytest.fail("the miss was taken for an error to ignore")


def test_a_single_turn_metric_is_shown_the_last_exchange_of_a_conversation(deepeval, jev, llm):
    jev.respond = lambda body: booking.reply()
    said = [("user", "Hi."), ("assistant", "First."), ("user", "And?"), ("assistant", "Last.")]
    case = booking.conversation(turns=[jevsim.Turn(*turn) for turn in said])
    with pytest.warns(UserWarning, match="only the last exchange"):
        jevsim.assert_test(case, [booking.metric(include_reason=False), geval(deepeval, llm, 9)])
    assert "Last." in str(llm.requests)
    assert "First." not in str(llm.requests)


def test_a_foreign_score_from_a_simulated_reply_is_marked(deepeval, llm, capsys):
    class Brevity(deepeval.BaseMetric):
        __name__, threshold, a_measure = "Brevity", 0.5, None

        def measure(self, test_case):
            if test_case.tools_called[0].input_parameters == {"ask": True}:
                request = {"model": "m", "messages": [{"role": "user", "content": "Brief?"}]}
                httpx2.post(llm.url + "/v1/chat/completions", json=request).raise_for_status()
            self.score, self.evaluation_cost = 1.0, 0.25

    calls = [jevsim.ToolCall("t", input_parameters={"ask": ask}) for ask in (True, False)]
    cases = [jevsim.LLMTestCase("Hi?", "Hello.", tools_called=[call]) for call in calls]
    with jevsim.use("simulated"):
        results = jevsim.evaluate(cases, [Brevity()]).test_results
    data = [result.metrics_data[0] for result in results]
    assert [(d.simulated, d.evaluation_cost) for d in data] == [(True, None), (False, 0.25)]
    assert not llm.requests
    assert "Brevity" in capsys.readouterr().out


def test_a_foreign_metrics_missing_field_is_an_error_or_skipped(deepeval, llm):
    arguments = [jevsim.LLMTestCase("Hi?")], [geval(deepeval, llm, 9)]
    with pytest.raises(jevsim.JevsimError, match="actual_output"):
        jevsim.evaluate(*arguments)
    skipping = jevsim.ErrorConfig(skip_on_missing_params=True)
    assert jevsim.evaluate(*arguments, error_config=skipping).summaries[0].skipped == 1


def test_a_run_of_deepevals_objects_replays_what_deepeval_recorded(deepeval, jev, tape):
    pairs = [build(deepeval, seed) for seed in range(25)]
    with jevsim.use("record", cassette=tape):
        recorded = [metric.measure(case, _show_indicator=False) for metric, case in pairs]
    with jevsim.use("replay", cassette=tape):
        runs = [jevsim.run([case], [metric]) for metric, case in pairs]
    with jevsim.use("replay", cassette=tape):
        evaluated = [jevsim.evaluate([case], [metric]).run for metric, case in pairs[:3]]
    assert [run.rows()[0]["score"] for run in runs] == pytest.approx(recorded, abs=1e-9)
    for saved, run in zip(evaluated, runs, strict=False):
        assert saved.cases[0].case_id == run.cases[0].case_id
        values = [[x["value"] for x in each.cases[0].checks[0].breakdown] for each in (saved, run)]
        assert values[0] == pytest.approx(values[1], abs=1e-9)
