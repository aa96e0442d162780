"""Lists and DataFrames in place of files."""

import io
import json
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim.core.bundled import FIXTURES
from jevsim.evals.cases.given_rows import source_of
from tests.project import SUPPORT, case, read_lines

CASES, RUBRICS, LABELS = (
    FIXTURES / "example" / name
    for name in ("dataset.holdout.jsonl", "rubrics.json", "labels.holdout.jsonl")
)


def through_csv(records):
    def cell(value):
        return json.dumps(value) if isinstance(value, list | dict) else value

    frame = pd.DataFrame([{name: cell(value) for name, value in row.items()} for row in records])
    return pd.read_csv(io.StringIO(frame.to_csv(index=False)))


@pytest.mark.parametrize(
    "shape",
    [
        list,
        iter,
        pd.DataFrame,
        through_csv,
        lambda records: pd.DataFrame(records).convert_dtypes(),
        lambda records: pd.DataFrame(records).to_dict("records"),
        lambda records: pd.DataFrame(records).set_index(next(iter(records[0]))),
    ],
)
def test_each_shape_means_what_the_file_means(shape):
    expected = jevsim.run(CASES, RUBRICS, mode="simulated", truth=LABELS)
    rubrics = json.loads(RUBRICS.read_text())
    run = jevsim.run(
        shape(read_lines(CASES)),
        (pd.DataFrame if shape is through_csv else shape)(rubrics),
        mode="simulated",
        truth=shape(read_lines(LABELS)),
    )
    assert run.cases == expected.cases
    assert run.benchmark(shape(read_lines(LABELS))).result == expected.benchmark(LABELS).result


def test_numpy_and_pandas_values_become_plain():
    values = {
        "count": np.int64(3),
        "share": np.float32(0.5),
        "flag": np.bool_(True),
        "word": np.str_("x"),
        "grid": np.array([[1.0, np.nan]]),
        "stamp": pd.Timestamp("2026-03-01 09:30", tz="UTC"),
        "instant": np.datetime64("2026-03-01T09:30:00", "ns"),
        "day": date(2026, 3, 1),
        "price": Decimal("1.10"),
        "missing": [pd.NA, pd.NaT, np.datetime64("NaT", "ns"), float("nan")],
    }
    frame = pd.DataFrame([case(0, id=7.0, context=np.array(["Nine."]), metadata=values)])
    [row] = jevsim.run(frame, [SUPPORT], mode="simulated", seed=np.int64(1)).rows()
    assert row["case_id"] == 7
    assert row["metadata"] == {
        "count": 3,
        "share": 0.5,
        "flag": True,
        "word": "x",
        "grid": [[1.0, None]],
        "stamp": "2026-03-01T09:30:00+00:00",
        "instant": "2026-03-01T09:30:00",
        "day": "2026-03-01",
        "price": "1.10",
        "missing": [None] * 4,
    }


def test_a_frame_of_labels_may_be_partly_filled_in():
    run = jevsim.run([case(0), case(1), case(2)], [SUPPORT], mode="simulated")
    labels = pd.DataFrame(run.rows())[["case_id", "rubric_id"]].assign(expected=["FAIL", None, ""])
    assert run.benchmark(labels).result.sample_count == 1


def circular():
    row = case(1)
    row["state"] = row
    return row


@pytest.mark.parametrize(
    ("cases", "message"),
    [
        ([case(0), case(0)], "cases[1]: the id 'c0' is also on cases[0]"),
        ([case(0), "text"], "cases[1]: each row must be a dict, not a str"),
        ([case(0), case(1, output=b"x")], "cases[1]: a bytes is not JSON"),
        ([case(0), case(1, context={"a", "b"})], "cases[1]: a set is not JSON"),
        ([case(0), case(1, output="\ud800")], "cases[1]: a text holds a lone surrogate"),
        ([case(0), case(1, state={"x": np.inf})], "cases[1]: JSON has no infinity"),
        ([case(0), circular()], "cases[1]: the data nests deeper"),
        (case(0), "cases: give a path, a list of dicts or a DataFrame, not a dict"),
        (pd.DataFrame([case(0), case(1, output=None)]), "cases.iloc[1]: the case has nothing"),
        (pd.DataFrame([case(0, turns="[\n\n{")]), "cases.iloc[0]: not valid JSON"),
        (pd.DataFrame([{"id": 1, "reply": "x"}]), "`input` and `output`, and has id, reply"),
        (pd.DataFrame([[1, 2]], columns=["id", "id"]), "two columns are named 'id'"),
    ],
)
def test_an_error_names_the_row(cases, message):
    with pytest.raises(jevsim.InputError) as info:
        jevsim.run(cases, [SUPPORT], mode="simulated")
    assert message in str(info.value)


LEAVES = st.none() | st.booleans() | st.integers(-(2**62), 2**62) | st.floats(-1e9, 1e9) | st.text()
JSON = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=6
)


@given(st.dictionaries(st.text(), JSON, max_size=3))
def test_plain_json_passes_unchanged(row):
    assert json.loads(source_of("cases", [row]).rows[0]) == row
