"""Metrics and test cases in `jevsim.run`, and what `evaluate` returns, through the benchmark."""

import pandas as pd
import pytest

import jevsim
from jevsim import JevEval, LLMTestCase, Noul, ToolCall, Turn
from jevsim.core.errors import InputError
from tests.evals.metrics import booking

QUIET = jevsim.DisplayConfig(print_results=False)


def chats(count, start=0):
    turns = [[Turn("user", f"Move booking {n}."), Turn("assistant", "Done.")] for n in range(99)]
    return [booking.conversation(turns=each) for each in turns[start : start + count]]


def single(**settings):
    params = ["input", "actual_output", "tools_called", "metadata", "tags", "context"]
    return JevEval("Tools", params, [Noul("It looked it up.")], include_reason=False, **settings)


def response(**fields):
    call = ToolCall("find", input_parameters={"id": 4}, output=[1.5, None])
    given = {"tools_called": [call], "metadata": {"tier": 2}, "tags": ["a"], "context": []}
    return LLMTestCase("Where is it?", "In Leeds.", **given | fields)


def scores(run):
    return [row["score"] for row in run.rows() if row["score"] is not None]


def test_one_cassette_serves_evaluate_and_run(jev, tmp_path):
    long_chat = booking.conversation(turns=[Turn("user", "word " * 6000)] * 4)
    cases = [*chats(2), response(name="leeds"), long_chat]
    metrics = [booking.metric(system_one_model="jev-1.13"), single()]
    with jevsim.use("record", cassette=tmp_path / "c.jsonl"):
        evaluated = jevsim.evaluate(cases, metrics, display_config=QUIET)
    asked = len(jev.requests)
    run = jevsim.run(cases, metrics, mode="replay", cassette=tmp_path / "c.jsonl")
    evaluated.save(tmp_path / "run.json")
    saved = jevsim.Run.load(tmp_path / "run.json")
    assert scores(run) == scores(saved) == [r.metrics_data[0].score for r in evaluated.test_results]
    assert run.counts == saved.counts
    assert run.counts["skipped"] == 4
    assert [(x.case_id, x.fingerprint) for x in run.cases] == [
        (x.case_id, x.fingerprint) for x in saved.cases
    ]
    assert (saved.mode, saved.simulated, saved.cases[2].case_id) == ("record", False, "leeds")
    assert len(jev.requests) == asked == 4


def test_a_metrics_own_key_address_and_judge_are_the_runs(jev, monkeypatch):
    monkeypatch.delenv("TYPESAFE_API_KEY")
    monkeypatch.setenv("TYPESAFE_BASE_URL", f"{jev.url}/elsewhere")
    model = jevsim.TypeSafeModel("jev-1.13", jev.key, base_url=jev.url)
    assert scores(jevsim.run(chats(1), [booking.metric(system_one_model=model)], mode="live"))
    metrics = [single(judge="openai:small"), booking.metric()]
    with pytest.raises(InputError, match="a run has one judge"):
        jevsim.run([response()], metrics, mode="simulated")


def test_ids_follow_the_text_and_not_its_place():
    def ids(cases):
        return [x.case_id for x in jevsim.run(cases, [booking.metric()], mode="simulated").cases]

    assert ids(chats(3)) == ids(chats(3)[::-1])[::-1]
    twins = [*chats(1), *chats(1), booking.conversation(name="a"), booking.conversation(name="a")]
    assert len(set(ids(twins))) == 4


def test_a_saved_result_is_of_the_text_that_was_judged():
    case = response()
    with jevsim.use("simulated"):
        first = jevsim.evaluate([case], [single()], display_config=QUIET)
        case.actual_output = "In York."
        second = jevsim.evaluate([case], [single()], display_config=QUIET)
    assert first.run.cases[0].fingerprint != second.run.cases[0].fingerprint
    assert first.run.simulated
    assert "simulated" in first.report(format="markdown").lower()


def test_labels_are_taken_as_a_program_holds_them():
    cases, passed = chats(60), [n % 3 > 0 for n in range(60)]
    run = jevsim.run(cases, [booking.metric()], mode="simulated", truth=passed)
    words = ["PASS" if good else "fail" for good in passed]
    by_id = dict(zip((case.case_id for case in run.cases), words, strict=True))
    forms = [passed, words, by_id, {"Booking": passed}, pd.Series(passed), pd.Series(by_id)[::-1]]
    first, *others = (run.benchmark(form).result.metrics["Booking"] for form in forms)
    assert first.estimates["auroc"].value > 0.8
    assert others == [first] * 5
    assert run.benchmark([None, *words[1:]]).result.sample_count == 59
    assert "Move booking" in run.report(cases=cases, format="markdown")


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([True], "1 verdict for 2 cases"),
        ([0, 1], "True for a pass"),
        ({"Bookng": [True, False]}, "Did you mean 'Booking'"),
    ],
)
def test_labels_that_could_be_misread_are_refused(labels, message):
    run = jevsim.run(chats(2), [booking.metric()], mode="simulated")
    with pytest.raises(InputError, match=message):
        run.benchmark(labels)


@pytest.mark.parametrize(
    ("cases", "metrics", "message"),
    [
        ([response()], [booking.metric()], r"no metric fits cases\[0\]"),
        (chats(1), [booking.metric()] * 2, "two metrics are named"),
        (chats(1), booking.metric(), "Put it in brackets"),
        (chats(1), [booking.metric(), booking.rubric()], "only metrics, or only rubrics"),
        ([{"id": "a", "output": "b"}], [single()], "metadata may hold labels"),
    ],
)
def test_what_does_not_fit_is_refused(cases, metrics, message):
    with pytest.raises(InputError, match=message):
        jevsim.run(cases, metrics, mode="simulated")


def test_metrics_and_rubrics_take_either_form_of_case():
    row = {"id": "a", "scenario": booking.SCENARIO, "turns": booking.TURNS}
    rubric = booking.rubric() | {"id": "Booking"}
    found = [
        scores(jevsim.run([case], [metric], mode="simulated"))
        for case in (row, booking.conversation())
        for metric in (rubric, booking.metric())
    ]
    assert found[0]
    assert found == [found[0]] * 4
