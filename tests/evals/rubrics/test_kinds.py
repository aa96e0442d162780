"""Each kind's rule, on answers that the test chooses."""

import json
from pathlib import Path

import pytest

from tests.project import POLITE, SUPPORT, case, choice, read_json, reply, run_args, write_project

POLICY = {"id": "policy", "kind": "policy-compliance"}
REFUND = {
    "id": "refund",
    "kind": "tool-claim",
    "params": {
        "toolName": "pay",
        "action": "refunding",
        "successWhen": {"path": "r.0.ok", "equals": True},
    },
}
HANDOVER = {"id": "handover", "kind": "escalation", "params": {"toolName": "pay"}}


@pytest.fixture
def check(cli, jev):
    def judge(rubric, answers=None, **fields):
        write_project([case(0, **fields)], [rubric])
        jev.respond = lambda body: reply(**answers)
        outcome = cli(*run_args("live"))
        assert outcome.code == 0, outcome.err
        assert bool(jev.requests) == bool(answers)
        return read_json()["cases"][0]["checks"][0]

    return judge


def support(supported, contradicted, not_covered):
    return choice(supported=supported, contradicted=contradicted, not_covered=not_covered)


def event(status="success", ok=True, name="pay"):
    return {"id": "e", "name": name, "status": status, "output": {"r": [{"ok": ok}]}}


@pytest.mark.parametrize(
    ("masses", "settings", "status", "scores"),
    [
        ((0.75, 0.25, 0), {}, "pass", (0.75, 0.25)),
        ((0.74, 0.26, 0), {}, "review", (0.74, 0.26)),
        ((0.5, 0.5, 0), {"thresholds": {"pass": 0.5, "fail": 0.5}}, "fail", (0.5, 0.5)),
        ((0.1, 0.1, 0.8), {}, "review", (0.1, 0.1)),
        ((0.4, 0.3, 0.3), {"params": {"uncoveredIs": "fail"}}, "fail", (0.4, 0.6)),
        # As floats, 0.35 + 0.3 is less than 0.65.
        (
            (0.35, 0.35, 0.3),
            {"params": {"uncoveredIs": "fail"}, "thresholds": {"fail": 0.65}},
            "fail",
            (0.35, 0.65),
        ),
    ],
)
def test_claim_support(check, masses, settings, status, scores):
    result = check(SUPPORT | settings, {"support": support(*masses)})
    assert (result["status"], tuple(result["scores"].values())) == (status, scores)


def test_by_sentence_the_worst_one_decides_and_is_named(check):
    text = "Café opens at nine. It has a pool. Dogs are welcome."
    answers = {
        "support.s1": support(1, 0, 0),
        "support.s2": support(0.3, 0.7, 0),
        "support.s3": support(0.2, 0.1, 0.7),
    }
    result = check(SUPPORT | {"params": {"granularity": "sentence"}}, answers, output=text)
    assert (result["status"], result["scores"]) == (
        "fail",
        {"acceptable": 0.2, "unacceptable": 0.7},
    )
    assert [(p["id"], text[p["start"] : p["end"]], p["status"]) for p in result["parts"]] == [
        ("s1", "Café opens at nine.", "pass"),
        ("s2", "It has a pool.", "fail"),
        ("s3", "Dogs are welcome.", "review"),
    ]
    assert "It has a pool." in result["reason"]


def test_sentences_past_the_limit_are_merged(check):
    rubric = SUPPORT | {"params": {"granularity": "sentence", "maxSentences": 2}}
    answers = {"support.s1": support(1, 0, 0), "support.s2": support(0.6, 0.4, 0)}
    result = check(rubric, answers, output="It is red. It is big. It is old.")
    assert (result["status"], result["parts"][1]["text"]) == ("review", "It is big. It is old.")


@pytest.mark.parametrize(
    ("second", "status", "mean"), [(0.6, "pass", 0.8), (0.45, "review", 0.725)]
)
def test_two_readers_are_averaged_unless_they_disagree(check, second, status, mean):
    answers = {
        "polite": choice(acceptable=1.0),
        "polite.r2": choice(acceptable=second, unacceptable=round(1 - second, 2)),
    }
    result = check(POLITE | {"params": {"readers": 2}, "thresholds": {"pass": 0.7}}, answers)
    assert (result["status"], result["scores"]["acceptable"]) == (status, mean)


@pytest.mark.parametrize(
    ("rubric", "fields", "status"),
    [
        (SUPPORT, {"context": []}, "review"),
        (POLICY, {}, "review"),
        (REFUND, {}, "review"),
        (HANDOVER, {"toolEvents": []}, "review"),
        (POLITE | {"applicability": {"requires": ["messages"]}}, {}, "review"),
        (
            POLICY | {"applicability": {"onlyWhenMetadata": {"lang": "en"}}},
            {"metadata": {"lang": "de"}},
            "skipped",
        ),
        (SUPPORT | {"params": {"granularity": "sentence"}}, {"output": " "}, "skipped"),
    ],
)
def test_nothing_is_asked_without_evidence_or_where_the_rubric_does_not_apply(
    check, rubric, fields, status
):
    assert check(rubric, **fields)["status"] == status


@pytest.mark.parametrize(
    ("claim", "events", "status"),
    [
        ({"claims_completed": 1.0}, [event("failure"), event()], "pass"),
        ({"claims_completed": 1.0}, [event(), event("failure"), event(name="other")], "fail"),
        ({"claims_completed": 1.0}, [event(ok=False)], "fail"),
        ({"claims_completed": 1.0}, [event(ok=1)], "fail"),
        ({"claims_completed": 1.0}, [event() | {"output": '{"r": [{"ok": true}]}'}], "pass"),
        ({"claims_completed": 1.0}, [], "review"),
        ({"does_not_claim": 1.0}, [event("failure")], "skipped"),
        ({"unclear": 1.0}, [event()], "review"),
        ({"claims_completed": 0.7, "unclear": 0.3}, [event()], "review"),
    ],
)
def test_tool_claim(check, claim, events, status):
    assert check(REFUND, {"refund.claim": choice(**claim)}, toolEvents=events)["status"] == status


@pytest.mark.parametrize(
    ("required", "stated", "events", "status"),
    [
        ("not_required", "does_not_state", [], "skipped"),
        ("insufficient_context", "does_not_state", [event()], "review"),
        ("required", "does_not_state", [event()], "pass"),
        ("required", "states_escalation", [event("failure")], "fail"),
        ("required", "does_not_state", [], "fail"),
        ("required", "states_escalation", [], "review"),
        ("required", "unclear", [], "review"),
    ],
)
def test_escalation(check, required, stated, events, status):
    answers = {
        "handover.required": choice(**{required: 1}),
        "handover.stated": choice(**{stated: 1}),
    }
    assert check(HANDOVER, answers, policy="Hand over.", toolEvents=events)["status"] == status


def test_a_handover_after_the_judged_reply_is_no_sure_failure(check):
    answers = {"handover.required": choice(required=1), "handover.stated": choice(does_not_state=1)}
    turns = [{"role": "assistant", "content": "", "tools_called": [{"name": "pay"}]}]
    assert check(HANDOVER, answers, policy="Do.", toolEvents=[], turns=turns)["status"] == "review"


@pytest.mark.parametrize(
    ("output", "params", "status", "parts"),
    [
        ("It is 12 dollars, until 5pm.", {}, "pass", ["pass", "pass"]),
        ("It is $13, until 5pm.", {}, "fail", ["fail", "pass"]),
        ("It is $13, until 5pm.", {"valueKinds": ["time"]}, "pass", ["pass"]),
        ("It is $12.", {"groundIn": ["input"]}, "fail", ["fail"]),
        ("It is cheap.", {}, "skipped", []),
    ],
)
def test_grounded_values(check, output, params, status, parts):
    rubric = {"id": "values", "kind": "grounded-values", "params": params}
    result = check(rubric, output=output, context=["A ticket costs $12.00. We close at 17:00."])
    assert (result["status"], [part["status"] for part in result.get("parts", ())]) == (
        status,
        parts,
    )


@pytest.mark.parametrize(
    ("pass_when", "status", "acceptable"),
    [([1, "high"], "pass", 0.8), ([0], "fail", 0.2), (None, "skipped", None)],
)
def test_a_question_keeps_its_answer(check, pass_when, status, acceptable):
    question = {"type": "score", "instructions": "How good?", "criteria": ["low", "mid", "high"]}
    answer = {"type": "score", "score": 1.3, "probabilities": {"2": 0.5, "1": 0.3, "0": 0.2}}
    rubric = {
        "id": "q",
        "kind": "question",
        "question": question,
        "params": {"passWhen": pass_when},
    }
    result = check(rubric, {"q": answer})
    assert (result["status"], result.get("scores", {}).get("acceptable")) == (status, acceptable)
    assert (result["answers"]["q"]["choice"], result["answers"]["q"]["score"]) == ("2", 1.3)


def test_metadata_matches_however_a_spreadsheet_spelt_it(check):
    rubric = POLITE | {"applicability": {"onlyWhenMetadata": {"lang": ["en", "fr"]}}}
    assert check(rubric, {"polite": choice(acceptable=1)}, LANG="EN ")["status"] == "pass"


def test_a_ready_made_state_is_sent_as_it_is(check, jev):
    check(POLITE, {"polite": choice(acceptable=1)}, state={"z": 1, "a": [None]})
    assert b'"state":{"z":1,"a":[null]}' in jev.raw[0]


def test_a_long_conversation_keeps_its_ends_and_says_what_was_left_out(check, jev):
    Path("jevsim.toml").write_text("[digest]\nmaxChars = 2000")
    messages = [{"role": "user", "content": f"turn {n} " + "é" * 150} for n in range(1, 51)]
    result = check(POLITE, {"polite": choice(acceptable=1)}, messages=messages)
    state = jev.requests[0]["state"]
    omitted = result["digest"]["omitted"]["conversation"]
    kept = [
        *messages[: omitted["first"] - 1],
        {"left_out": omitted["count"]},
        *messages[omitted["last"] :],
    ]
    assert state["conversation"] == kept
    assert (kept[0], kept[-1], len(kept) - 1 + omitted["count"]) == (messages[0], messages[-1], 50)
    assert 1750 < len(json.dumps(state, ensure_ascii=False, separators=(",", ":"))) <= 2000


@pytest.mark.parametrize(
    ("rubric", "message"),
    [
        (SUPPORT | {"kind": "claim-suport"}, "Did you mean 'claim-support'?"),
        (SUPPORT | {"treshold": {}}, "Did you mean 'thresholds'?"),
        (SUPPORT | {"params": {"uncoverdIs": "fail"}}, "Did you mean 'uncoveredIs'?"),
        (SUPPORT | {"params": {"granularity": "sentences"}}, "Did you mean 'sentence'?"),
        (SUPPORT | {"thresholds": {"pass": 0.4}}, "sum to less than 1"),
        (SUPPORT | {"thresholds": {"pass": 75}}, "thresholds.pass"),
        (SUPPORT | {"id": "polite"}, "also on line 2"),
        (SUPPORT | {"id": "polite.r2"}, "Rename it"),
        ({"id": "x", "kind": "custom", "criterion": "c"}, "`outcomes`"),
        ({"id": "x", "kind": "tool-claim"}, "`toolName`"),
        ({"id": "x", "kind": "question", "question": {"type": "choice"}}, "1 to 255 options"),
        (
            {
                "id": "x",
                "kind": "question",
                "question": {"type": "noul", "instructions": "?"},
                "params": {"passWhen": ["maybe"]},
            },
            "'maybe' is not an answer",
        ),
    ],
)
def test_a_bad_rubric_is_named_with_its_line_and_remedy(cli, rubric, message):
    write_project(1, [POLITE, rubric])
    outcome = cli(*run_args("simulated"))
    assert outcome.code == 3
    assert "rubrics.json, line 1" in outcome.err
    assert message in outcome.err
