"""The replayed example, whose expected figures are worked out here without jevsim's code."""

import json
import tomllib

import pytest
from sklearn import metrics

from jevsim.core.bundled import CASSETTES, FIXTURES

PLACES = {
    "claim-support": "slices/rubric=claim-support/estimates/{}/value",
    "on-topic": "slices/rubric=on-topic/estimates/{}/value",
    "sentence-support#": "sentences/failureDetection/{}",
}
# The passing option, and the failing ones.
SIDES = {
    "claim-support": ("supported", ["contradicted"]),
    "on-topic": ("acceptable", ["unacceptable"]),
    "sentence-support#": ("supported", ["contradicted", "not_covered"]),
}


def lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def raw_answers():
    """The recorded probabilities, by the response that was judged and the question's key."""
    return {
        (state["assistant_response"], key): answer.get("probabilities")
        for exchange in lines(CASSETTES / "example.jsonl")
        if "assistant_response" in (state := exchange["request"]["body"].get("state", {}))
        for key, answer in exchange["response"]["body"]["answers"].items()
    }


def independent_figures():
    cases = lines(FIXTURES / "example" / "dataset.holdout.jsonl")
    outputs, answers = {case["id"]: case.get("output") for case in cases}, raw_answers()
    figures = {}
    for rubric, (passing, failing) in SIDES.items():
        truth, judged = [], []
        for label in lines(FIXTURES / "example" / "labels.holdout.jsonl"):
            name = label["rubricId"]
            if not name.startswith(rubric) or label["expected"] not in ("pass", "fail"):
                continue
            shares = answers[outputs[label["caseId"]], name.replace("#", ".")]
            fails = round(sum(shares[option] for option in failing), 2) >= 0.5
            if fails or shares[passing] >= 0.75:
                truth.append(label["expected"] == "fail")
                judged.append(fails)
        # With no check judged to fail, precision is undefined.
        for figure in ("accuracy", "recall", *(["precision"] if any(judged) else [])):
            score = getattr(metrics, f"{figure}_score")
            figures[PLACES[rubric].format(figure)] = score(truth, judged)
    return figures


def test_the_expected_figures_follow_from_the_raw_probabilities():
    manifest = tomllib.loads((FIXTURES / "reproductions" / "example.toml").read_text("utf-8"))
    expected = {figure["at"]: figure["expected"] for figure in manifest["figures"]}
    assert expected == pytest.approx(independent_figures(), abs=5e-5)


def test_the_example_replays_and_names_its_model(cli):
    done = cli("reproduce", "example")
    assert done.code == 0, done.text
    assert "Evidence: replayed from a cassette. Answered by: facebook/bart-large-mnli." in done.text
    assert "not Jev" in done.text
