import hashlib
import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.record.providers.jev.keys import SYSTEM_ONE, jev_request
from jevsim.record.providers.wire import json_request

TEAM = {"type": "choice", "instructions": "Team?", "criteria": {"sales": None, "billing": None}}
BODY = {
    "state": {"subject": "Rückgabe", "count": 1},
    "model": "jev-latest",
    "questions": {"urgent": {"type": "noul", "instructions": "Urgent?"}, "team": TEAM},
}
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def key(body):
    return json_request("POST", SYSTEM_ONE, body).key()


def test_the_key_is_the_documented_hash():
    text = (
        'POST /v1/systemone\n{"model":"jev-latest","questions":{"team":{"criteria":{"sales":null,'
        '"billing":null},"instructions":"Team?","type":"choice"},"urgent":{"instructions":"Urgent?",'
        '"type":"noul"}},"state":{"subject":"Rückgabe","count":1}}'
    )
    assert key(BODY) == hashlib.sha256(text.encode()).hexdigest()[:32]


def test_the_order_of_fields_and_questions_is_ignored():
    questions = {"team": dict(reversed(TEAM.items())), "urgent": BODY["questions"]["urgent"]}
    assert key({"questions": questions, "model": "jev-latest", "state": BODY["state"]}) == key(BODY)


@pytest.mark.parametrize(
    "change",
    [
        {"model": "jev-1.14.0"},
        {"state": {"subject": "Rückgabe", "count": "1"}},
        {"state": {"subject": "Rückgabe.", "count": 1}},
        {"state": {"count": 1, "subject": "Rückgabe"}},
        {
            "questions": BODY["questions"]
            | {"team": TEAM | {"criteria": {"billing": None, "sales": None}}}
        },
    ],
)
def test_whatever_could_change_the_answer_changes_the_key(change):
    assert key(BODY | change) != key(BODY)


@given(JSON, st.dictionaries(st.text(), JSON, min_size=1, max_size=3))
def test_the_fast_path_and_a_decoded_http_body_share_a_key(state, instructions):
    questions = {name: Question("noul", text) for name, text in instructions.items()}
    sent = json.dumps(
        {"state": state, "model": "m", "questions": msgspec.to_builtins(questions)}, indent=1
    )
    fast = jev_request("m", msgspec.json.encode(state), Questionnaire(questions))
    assert fast.key() == key(msgspec.json.decode(sent))
