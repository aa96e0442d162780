import json

import pytest

from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.labels import read_labels


def saved(tmp_path, text):
    path = tmp_path / "cases"
    path.write_text(text if isinstance(text, str) else json.dumps(text))
    return path


def test_fields_within_a_case_may_be_spelt_either_way(tmp_path):
    turn = {"role": "assistant", "content": "x", "retrievalContext": ["k"], "user_id": "u"}
    message = {"role": "tool", "content": "x", "tool_event_id": "e"}
    event = {"name": "t", "status": "success", "Output": 3}
    record = {"id": "a", "turns": [turn], "messages": [message], "toolEvents": [event]}
    (case,) = read_cases(saved(tmp_path, record))
    assert case.turns[0].retrieval_context == ["k"]
    assert case.messages[0].tool_event_id == "e"
    assert case.tool_events[0].output == 3


def test_null_content_is_empty_text(tmp_path):
    silent = [{"role": "assistant", "content": None}]
    (case,) = read_cases(saved(tmp_path, {"id": "a", "turns": silent, "messages": silent}))
    assert case.turns[0].content == case.messages[0].content == ""


@pytest.mark.parametrize(
    ("cell", "context"),
    [
        ('[\n  "one",\n  "two"\n]', ["one", "two"]),
        ('{"name": "Cafe"}', ['{"name": "Cafe"}']),
        ("[] Lock the door", ["[] Lock the door"]),
        ("[1] A source", ["[1] A source"]),
        ("[]", []),
    ],
)
def test_a_context_cell_is_a_list_or_one_text(tmp_path, cell, context):
    quoted = cell.replace('"', '""')
    (case,) = read_cases(saved(tmp_path, f'id,output,context\na,x,"{quoted}"\n'))
    assert case.context == context


@pytest.mark.parametrize(
    "dataset",
    [
        {"id": "a", "actual_output": "x", "expected": {"s": {"status": "fail"}}},
        {"case_id": "a", "output": "x", "Expected": {"s": {"status": "fail"}}},
        'id,output,expected\na,x,"{""s"": {""status"": ""fail""}}"\nb,y,\n',
    ],
)
def test_any_dataset_serves_as_its_own_labels(tmp_path, dataset):
    labels = read_labels(saved(tmp_path, dataset))
    assert {key: label.expected for key, label in labels.items()} == {("a", "s"): "fail"}


def test_extra_fields_of_a_turn_are_passed_over(tmp_path):
    turn = {"role": "assistant", "content": "x"}
    (clean,) = read_cases(saved(tmp_path, {"id": "a", "turns": [turn]}))
    (stamped,) = read_cases(saved(tmp_path, {"id": "a", "turns": [turn | {"time": 1}]}))
    assert stamped == clean
