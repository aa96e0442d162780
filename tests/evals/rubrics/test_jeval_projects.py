"""Rubrics, labels, fixtures and configs in the shapes that jeval takes."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.evals.rubrics.jeval_sentences import split_as_jeval
from jevsim.evals.rubrics.shortening import encode_state
from tests.project import SUPPORT, case, read_json, run_args, statuses, write_lines, write_project

YES = "Yes. The shop opens at nine sharp. It also has a swimming pool."
LONG = "The shop opens at nine sharp. It also has a swimming pool."


def by_sentence(**params):
    return SUPPORT | {"params": {"granularity": "sentence"} | params}


def pin(**fixtures):
    cases = {"c0": {key: {"probabilities": shares} for key, shares in fixtures.items()}}
    Path("fixtures.json").write_text(json.dumps({"cases": cases}))
    Path("jeval.config.json").write_text('{"provider": {"fixtures": "fixtures.json"}}')


def parts():
    return read_json()["cases"][0]["checks"][0]["parts"]


@pytest.mark.parametrize(
    "sentences",
    [
        ["Yes. The shop opens at nine sharp.", "It also has a swimming pool. Enjoy!"],
        ["Ask for Dr. Vale or J. Moss at the desk.", "They both speak Welsh."],
        ["The total came to 14. 2 more are due.", "Nothing else is owed now."],
        ["The short answer is no. The shop has no pool."],
        ["Exactly twenty long.", "Exactly twenty long. Just nineteen long."],
        ["Exactly twenty long.", "Nineteen, a smile😀."],
    ],
)
def test_jevals_rule(sentences):
    assert [sentence.text for sentence in split_as_jeval(" ".join(sentences))] == sentences


@given(
    st.lists(st.sampled_from(["Yes", ". ", "\n", "- ", "4", "a long enough piece of text"])).map(
        "".join
    ),
    st.integers(1, 4),
)
def test_jevals_rule_loses_no_word_and_keeps_to_its_limit(text, limit):
    sentences = split_as_jeval(text, limit)
    assert len(sentences) <= limit
    assert all(text[start:end] == piece for piece, start, end in sentences)
    kept = "".join(sentence.text for sentence in sentences)
    assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, text))


@pytest.mark.parametrize(
    ("output", "params", "second", "warns"),
    [
        (YES, {"split": "jeval"}, "It also has a swimming pool.", False),
        (YES, {}, "The shop opens at nine sharp.", True),
        (YES, {"split": "jevsim"}, "The shop opens at nine sharp.", False),
        (
            'The sign says "open at nine." It has a large pool too. ' + LONG,
            {},
            "It has a large pool too.",
            True,
        ),
        (LONG, {}, "It also has a swimming pool.", False),
    ],
)
def test_fixtures_and_labels_that_may_be_on_another_sentence(cli, output, params, second, warns):
    write_project([case(0, output=output)], [by_sentence(**params)])
    pin(**{"support.s2": {"contradicted": 1}})
    assert ("fixtures may be on the wrong sentences" in cli(*run_args("simulated")).text) == warns
    assert (parts()[1]["text"], parts()[1]["status"]) == (second, "fail")
    write_lines("labels.jsonl", [{"caseId": "c0", "rubricId": "support#s2", "expected": "fail"}])
    shown = cli("benchmark", "run.json", "--labels", "labels.jsonl").text
    assert ("may be on the wrong sentences in 1 case" in shown) == warns


def test_a_label_for_a_sentence_that_jeval_lacks_shows_whose_the_labels_are(cli):
    write_project([case(0, output=YES)], [by_sentence()])
    cli(*run_args("simulated", "--truth-out", "labels.jsonl"))
    outcome = cli("benchmark", "run.json", "--labels", "labels.jsonl")
    assert (outcome.code, "jeval" in outcome.text) == (0, False)


@pytest.mark.parametrize(
    ("shares", "status", "acceptable"),
    [
        ({"supported": 0.4, "contradicted": 0.1}, "pass", 0.8),
        ({"supported": 0.9, "contradicted": 0.6}, "review", 0.6),
        ({"supported": 0}, "error", None),
        ({"supported": 3}, "error", None),
    ],
)
def test_fixture_probabilities_are_weights(cli, shares, status, acceptable):
    write_project(1)
    pin(support=shares)
    cli(*run_args("simulated"))
    (check,) = read_json()["cases"][0]["checks"]
    assert (check["status"], check.get("scores", {}).get("acceptable")) == (status, acceptable)


@pytest.mark.parametrize("kind", ["tool-claim", "escalation"])
def test_a_param_of_another_kind_is_accepted_with_a_warning(cli, kind):
    rubric = {"id": "r", "kind": kind, "params": {"toolName": "t", "action": "a", "readers": 2}}
    write_project([case(0, policy="Be kind.", toolEvents=[])], [rubric])
    outcome = cli(*run_args("simulated"))
    assert (outcome.code, len(statuses())) == (0, 1)
    assert f"`params.readers` has no effect on the kind {kind}" in outcome.text


def test_head_share_gives_the_earliest_turns_their_part_of_the_room(cli):
    turns = [{"role": "user", "content": "x" * 71}] * 50
    write_project([case(0, messages=turns)])
    Path("jeval.config.json").write_text('{"digest": {"maxChars": 2450, "headShare": 0.25}}')
    assert cli(*run_args("simulated")).code == 0
    # A turn takes 100 characters, and beside the first and last there is room for 20.
    omitted = read_json()["cases"][0]["checks"][0]["digest"]["omitted"]["conversation"]
    assert omitted == {"count": 28, "first": 7, "last": 34}


@given(st.lists(st.integers(0, 200), min_size=3, max_size=30), st.floats(0, 1))
def test_any_head_share_fits_and_keeps_both_ends(lengths, share):
    turns = [f"{number}{'x' * length}" for number, length in enumerate(lengths)]
    encoded, _ = encode_state({"conversation": turns}, 600, share)
    kept = json.loads(encoded)["conversation"]
    assert len(encoded) <= 600
    assert (kept[0], kept[-1]) == (turns[0], turns[-1])
