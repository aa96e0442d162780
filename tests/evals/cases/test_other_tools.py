"""Files as other tools save them.

Those in `saved/` hold made-up cases, and were written by deepeval 4.3.1's `save_as`, by pandas with
ragas' columns, and by the converter of label-studio-sdk 2.1.6 from `label-studio.json`.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jevsim.core.errors import InputError
from jevsim.evals.cases.cases import read_cases
from jevsim.evals.cases.given_rows import source_of
from jevsim.evals.cases.labels import read_labels
from jevsim.evals.cases.reprs import repr_as_json
from jevsim.evals.compare.versions.sameness import have_same_input
from jevsim.evals.importers.sheets import SheetOptions, convert_sheet, mapped_cases, mapped_labels

SAVED = Path(__file__).with_name("saved")
SUPPORT = '[{"id": "support", "kind": "claim-support"}]'
STUDIO = ["label-studio.csv", "label-studio.json", "label-studio-min.json"]
STUDIO_CASES = {"input": "question", "output": "answer", "context": "sources"}


def written(tmp_path, text, name="cases.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


def both_ways(path):
    """Read a file as a run does, and check that converting it gives the same cases."""
    cases = list(read_cases(path))
    converted = [e.case for e in convert_sheet(path, SheetOptions(mapping={}))[0].examples]
    assert [(c.id, c.fingerprint()) for c in converted] == [(c.id, c.fingerprint()) for c in cases]
    return cases


def ids_of(rows, **options):
    return [case.id for case in read_cases(source_of("cases", rows), **options)]


@pytest.mark.parametrize("suffix", ["json", "jsonl", "csv"])
def test_deepevals_goldens_keep_each_source_apart(suffix):
    hours, refund, bells = both_ways(SAVED / f"deepeval-single.{suffix}")
    assert [hours.id, refund.id, bells.id] == ["hours", "case-b2c710037dd8", "case-0f3eb2139e2b"]
    assert hours.context == ["The shop's hours are 9 to 5.", "It is shut on Sundays."]
    assert hours.retrieval_context[1] == "hours.md: We close at 5pm, on Fridays at 3pm."
    assert hours.metadata == {"name": "hours", "topic": "shop", "team": "web"}
    assert refund.context == refund.retrieval_context == ["Refunds take 3 days."]
    assert refund.tools_called[0]["inputParameters"] == {"amount": 18}
    assert (bells.output, bells.context) == ("Yes, from €4.", None)

    late, _ = both_ways(SAVED / f"deepeval-multi.{suffix}")
    assert late.context == ["Repairs take a week.", "We phone when it is ready."]
    assert late.turns[1].retrieval_context[1] == "jobs.md: Job 4 needs a chain."


def test_a_table_inside_one_of_deepevals_sources_stays_whole():
    table = "Prices:\n|bell|4|\n|horn|9|\nHome | Shop"
    golden = {"input": "?", "actual_output": "4", "source_file": None}
    (case,) = read_cases(source_of("cases", [golden | {"retrieval_context": f"{table}|- Open"}]))
    assert case.retrieval_context == [table, "- Open"]


def test_an_unanswered_golden_is_no_empty_response(tmp_path):
    path = written(tmp_path, "input,actual_output,retrieval_context,source_file\nHi,,Old,\n")
    with pytest.raises(InputError, match=r"line 2.*--app"):
        list(read_cases(path))
    (case,) = read_cases(path, needs_output=False)
    assert (case.input, case.context) == ("Hi", None)


@pytest.mark.parametrize("name", ["ragas-lists.csv", "ragas-arrays.csv", "ragas.jsonl"])
def test_ragas_tables_are_read_with_their_lists(name):
    hours, bells, hello = both_ways(SAVED / name)
    assert (hours.input, hours.output) == ("When do you open?", "At nine.")
    assert hours.expected_output == "At 9am."
    assert hours.context[1] == 'The shop\'s shut on Sundays,\nand on "bank holidays".'
    assert (len(bells.retrieval_context), hello.context) == (3, None)


def test_versions_that_retrieve_other_texts_were_asked_the_same():
    rows = [{"user_input": "?", "response": text, "retrieved_contexts": [text]} for text in "ab"]
    a, b = (next(read_cases(source_of("cases", [row]))) for row in rows)
    assert a.id == b.id
    assert have_same_input(a, b)


@settings(max_examples=60, derandomize=True)
@given(st.lists(st.text(), max_size=4))
def test_printed_lists_are_read_back(texts):
    array = np.array(texts, dtype=object)
    for printed in (repr(texts), str(array), repr({"a": [texts, None, 1.5]})):
        value = json.loads(repr_as_json(printed))
        assert value in (texts, {"a": [texts, None, 1.5]})


def test_a_list_that_numpy_shortened_is_refused_and_prose_stays_text(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*no whole list"):
        list(read_cases(written(tmp_path, "id,output,context\na,b,['x' ... 'z']\n")))
    (case,) = read_cases(written(tmp_path, "id,output,context\na,b,['Tis so] he said\n"))
    assert case.context == ["['Tis so] he said"]


@pytest.mark.parametrize("name", STUDIO)
def test_annotators_who_agree_give_one_label_and_others_a_dispute(name):
    mapping = STUDIO_CASES | {"label.polite": "polite", "answer.stars": "stars"}
    converted, labels = convert_sheet(SAVED / name, SheetOptions(mapping=mapping))
    cases = [example.case for example in converted.examples]
    assert [(case.id, case.metadata) for case in cases] == [(str(n), None) for n in range(11, 15)]
    assert cases[0].context == ["We open at 9am.", "Bells cost $4."]
    assert sorted((x.case_id, x.expected or x.answer, x.reviewer) for x in labels) == [
        ("11", "5", "1, 2"),
        ("11", "pass", "1, 2"),
        ("12", "1", "1"),
        ("12", "fail", "1"),
        ("13", "3", "1, 2"),
        ("13", "review", "1, 2"),
    ]
    dispute = "case '13', rubric 'polite' (1 says pass, 2 says fail)"
    assert dispute in "".join(converted.notes)
    assert len(mapped_cases(SAVED / name, STUDIO_CASES)[0].rows) == 4
    with pytest.raises(InputError) as refusal:
        mapped_labels(SAVED / name, {"label.polite": "polite"})
    assert dispute in str(refusal.value)


@pytest.mark.parametrize("name", STUDIO)
def test_label_studios_tasks_with_our_names_need_no_map(tmp_path, name):
    text = (SAVED / name).read_text().replace('"question"', '"input"')
    path = written(tmp_path, text.replace('"answer"', '"output"'), name)
    assert [case.id for case in read_cases(path)] == ["11", "12", "13", "14"]


def test_an_id_goes_by_the_input_alone():
    rows = [{"input": f"Question {n}", "output": "Yes."} for n in range(3)]
    ids = ids_of(rows)
    assert len(set(ids)) == 3
    assert ids_of([*reversed(rows), {"input": "New", "output": ""}])[:3] == ids[::-1]
    assert ids_of([row | {"output": "No.", "policy": "Be brief."} for row in rows]) == ids
    assert ids_of([{"input": row["input"]} for row in rows], needs_output=False) == ids
    assert ids_of(rows + rows[:1]) == [*ids, f"{ids[0]}-2"]


def test_goldens_that_share_a_name_do_not_collide():
    golden = {"actual_output": "", "retrieval_context": None, "source_file": None, "name": "shop"}
    rows = [golden | {"input": text} for text in "ab"]
    assert len(set(ids_of(rows))) == 2
    assert ids_of(rows[::-1]) == ids_of(rows)[::-1]


def test_labels_beside_cases_without_ids_find_their_cases(tmp_path):
    rows = [{"input": text, "output": "x", "expected": {"tone": "fail"}} for text in "ab"]
    checks = [(case_id, "tone") for case_id in ids_of(rows)]
    assert list(read_labels(source_of("labels", rows))) == checks
    cell = "\"{'tone': 'fail'}\"".replace("'", '""')
    path = written(tmp_path, f"input,output,expected\na,x,{cell}\nb,x,{cell}\n")
    assert list(read_labels(path)) == checks
    path = written(tmp_path, "input,output,ok\na,x,fail\nb,x,fail\n")
    assert list(read_labels(mapped_labels(path, {"label.tone": "ok"}))) == checks


@pytest.mark.parametrize(
    "foot", ["Total,,,about 3", ",2e3,,Total", "TOTAL:,2,2,", ",,Grand Total,3\nAverage,,,1.5"]
)
def test_a_total_is_left_out_and_said(cli, foot):
    Path("rubrics.json").write_text(SUPPORT)
    Path("cases.csv").write_text(f"id,input,output,cost\ntotal,1,2,1\nsum,2+2,4,2\n{foot}\n")
    assert [case.id for case in both_ways(Path("cases.csv"))] == ["total", "sum"]
    run = "run", "--mode", "simulated", "--dataset", "cases.csv", "--rubrics", "rubrics.json"
    assert "Left out the row" in cli(*run, "-o", "run.json").text
    assert "Left out the row" in cli("dataset", "sheet", "cases.csv", "-o", "out").text


@pytest.mark.parametrize("text", ["Ref,Q,Reply\n1,a,b\n", '{"Ref": 1, "Q": "a", "Reply": "b"}'])
def test_a_missing_column_is_named_alone(tmp_path, text):
    mapping = {"id": "Ref", "input": "Q", "output": "Replys"}
    with pytest.raises(InputError, match=r"no column is named 'Replys'\. Did you mean 'Reply'\?$"):
        mapped_cases(written(tmp_path, text), mapping)
