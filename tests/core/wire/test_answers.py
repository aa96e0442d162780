import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.wire.answers import decode_response, make_answer, read_answers, to_wire
from jevsim.core.wire.limits import too_deep
from jevsim.core.wire.questions import Question, Questionnaire


def read(question, answer):
    body = json.dumps({"model": "m", "answers": {"q": answer} if answer else {}})
    answers, problems = read_answers(Questionnaire({"q": question}), decode_response(body))
    return answers.get("q") or problems["q"]


def read_choice(values, offered=None):
    names = [f"o{index}" for index in range(len(values))]
    question = Question("choice", "?", dict.fromkeys(offered or names))
    return read(
        question, {"type": "choice", "probabilities": dict(zip(names, values, strict=True))}
    )


@pytest.mark.parametrize("values", [[0.33, 0.33, 0.33], [0.15] * 6 + [0.12], [0.5, 0.51]])
def test_rounded_probabilities_are_valid(values):
    assert list(read_choice(values).probabilities.values()) == values


@pytest.mark.parametrize(
    ("values", "cause"),
    [([0] * 200, "sum to 0"), ([-0.1, 1.1], "outside"), ([1.2, 0], "outside"), ([0.5, 0.3], "0.8")],
)
def test_impossible_probabilities_are_refused(values, cause):
    assert cause in read_choice(values)


def test_options_that_were_not_offered_are_refused():
    assert "'o0' is not an option" in read_choice([0.9, 0.1], offered=["yes", "no"])


@pytest.mark.parametrize(
    "answer",
    [
        None,
        {"type": "refusal"},
        {"type": "noul"},
        *({"type": "noul", "noul": p} for p in (-0.1, 1.2, "0.5")),
    ],
)
def test_a_bad_noul_is_a_problem_and_never_an_answer(answer):
    assert isinstance(read(Question("noul", "?"), answer), str)


def test_a_tie_goes_to_the_first_declared_option_in_any_key_order():
    question = Question("choice", "?", {"b": None, "a": None})
    answers = [
        read(question, {"type": "choice", "choice": "a", "probabilities": probabilities})
        for probabilities in ({"a": 0.5, "b": 0.5}, {"b": 0.5, "a": 0.5})
    ]
    assert [(a.choice, list(a.probabilities)) for a in answers] == [("b", ["b", "a"])] * 2


@pytest.mark.parametrize(
    ("kind", "values", "confidence", "score"),
    [
        ("choice", [0.8, 0.2], 0.6, None),
        ("choice", [0.05, 0.25, 0.65, 0.05], 0.53, None),
        ("score", [0, 0.5, 0.5], 0.25, 1.5),
        ("score", [0.1, 0.7, 0.2], 0.55, 1.1),
        ("score", [0.96, 0.04, 0], 0.94, 0.04),
        # By hand: the spread is 0.3, and that of four even levels is 1.
        ("score", [0.7, 0.3, 0, 0], 0.7, 0.3),
        ("choice", [1.0], 1.0, None),
    ],
)
def test_derived_fields_follow_the_documented_formulas(kind, values, confidence, score):
    answer = make_answer(kind, tuple(map(str, range(len(values)))), values)
    assert (answer.confidence, answer.score) == (confidence, score)


@given(st.lists(st.floats(0.001, 1), min_size=1, max_size=10))
def test_any_rounded_distribution_survives_the_wire(weights):
    question = Question("score", "?", [f"level {i}" for i in range(len(weights))])
    answer = make_answer("score", question.options(), [round(w / sum(weights), 2) for w in weights])
    assert read(question, to_wire(question, answer)) == answer


def depth(value):
    if not isinstance(value, list | dict):
        return 0
    return 1 + max(map(depth, value.values() if isinstance(value, dict) else value), default=0)


TRICKY = st.text('[]{}"\\a', max_size=6)


@given(
    st.recursive(
        TRICKY, lambda inner: st.lists(inner) | st.dictionaries(TRICKY, inner), max_leaves=15
    ),
    st.integers(0, 4),
)
def test_nesting_is_measured_whatever_the_strings_hold(value, limit):
    assert too_deep(json.dumps(value).encode(), limit) == (depth(value) > limit)
