"""Datasets and configs as people really save and type them."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core import files
from jevsim.core.errors import InputError
from jevsim.evals.cases.cases import Case, read_cases
from jevsim.evals.run.config import read_config

CLEAN = [
    Case(id="1", input="Open?", output="Yes, at nine; always.", context=["Nine."]),
    Case(id="2", input="Café?", output='No\n"never"', context=["None."]),
]
RECORDS = [{"id": c.id, "input": c.input, "output": c.output, "context": c.context} for c in CLEAN]
LINES = "".join(json.dumps(record) + "\n" for record in RECORDS)
CSV = (
    'id,input,output,context\n1,Open?,"Yes, at nine; always.",Nine.\n'
    '2,Café?,"No\n""never""",None.\n'
)


def read(tmp_path, content, name="cases"):
    (path := tmp_path / name).write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return list(read_cases(path))


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        "// exported\n" + LINES.rstrip(),
        LINES.replace('"id": "1"', '"case_id": 1').replace('"output"', '"Actual Output"'),
        LINES.replace('["Nine."]', '"Nine."').replace('"id": "2"', '"id": 2.0, "policy": null'),
        json.dumps(RECORDS, indent=2),
        CSV,
        "\ufeffWeek 3,,,\n\n" + CSV.replace("id,input", "ID, Input") + ",,,\n",
        'sep=;\nid;input;output;context\r\n1;Open?;"Yes, at nine; always.";Nine.\r\n'
        '2;Café?;"No\n""never""";"[""None.""]"\r\n',
    ],
)
def test_a_dataset_reads_the_same_however_it_was_saved(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


def test_unknown_columns_become_metadata(tmp_path):
    assert read(tmp_path, "id,output,Team\n1,Hi,sales\n")[0].metadata == {"Team": "sales"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LINES + LINES, "line 3: the id '1' is also on line 1"),
        (LINES + '{"id": "3", "output": "x",}\n', "line 3: not valid JSON"),
        (
            LINES + '{"id": "3", "ouput": "x"}\n',
            "line 3: unknown field 'ouput'. Did you mean 'output'",
        ),
        (LINES + '{"id": "", "output": "x"}\n', "line 3: the case's `id` is empty"),
        (
            LINES + '{"id": "3", "output": "x", "messages": [{"role": "usr", "content": ""}]}',
            "Did you mean 'user'",
        ),
        (LINES + "<<<<<<< HEAD\n", "line 3: a merge-conflict marker"),
        (
            LINES + '{"id": "3", "state": ' + "[" * 100_000 + "]" * 100_000 + "}",
            "line 3: .* 64 levels",
        ),
        (json.dumps([*RECORDS, 5], indent=1), "line 18: each record must be a JSON object"),
        (json.dumps(RECORDS[0], indent=1), "line 1: a record is spread over several lines"),
        (CSV.encode("cp1252"), "line 3: the file is not UTF-8"),
        (LINES.encode("utf-16"), "line 1: the file is not UTF-8"),
        (LINES + '{"id": "3", "output": NaN}', "line 3: JSON has no NaN"),
        (LINES + "{'id': '3'}", "line 3: JSON has no single quotes"),
        (CSV + "Exported on Monday\n", "line 5: the case has nothing to judge"),
        (CSV + "3,a,b,c,d\n", "line 5: the row has more cells"),
        (CSV + '3,a,"b\n4,a,b\n', "line 5: not valid CSV"),
        ("question,answer\na,b\n", "no header row with `input` and `output`"),
    ],
    ids=range(17),
)
def test_a_bad_dataset_gets_its_line_and_a_remedy(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_an_over_long_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_BYTES", 200)
    with pytest.raises(InputError, match="line 3: the line is over the limit"):
        read(tmp_path, LINES + json.dumps({"id": "3", "output": "x" * 200}))


@given(
    st.sampled_from([LINES, CSV, json.dumps(RECORDS)]), st.integers(0, 150), st.binary(max_size=3)
)
def test_damage_gives_cases_or_a_message_and_nothing_else(tmp_path_factory, text, at, noise):
    damaged = text.encode()[:at] + noise + text.encode()[at + 1 :]
    try:
        cases = read(tmp_path_factory.getbasetemp(), damaged)
    except InputError as error:
        assert "cases" in str(error)
    else:
        assert all(case.id for case in cases)


def test_a_configs_paths_are_relative_to_it_and_its_keys_take_any_case(tmp_path):
    (path := tmp_path / "jevsim.toml").write_text(
        'dataset = "data/a.csv"\ntimeout_ms = 5\n[CI]\nMaxFailures = 2'
    )
    config = read_config(path)
    assert (Path(config.dataset), config.timeout_ms, config.ci.max_failures) == (
        tmp_path / "data/a.csv",
        5,
        2,
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "c.toml",
            "seed = 1\nconcurency = 2",
            "line 2: unknown key 'concurency'. Did you mean 'concurrency'",
        ),
        ("c.toml", "[ci]\n\nmaxFailure = 2", "line 3: .* in `ci`. Did you mean 'maxFailures'"),
        (
            "c.toml",
            "seed = 1\nconcurrency = 0",
            "line 2: `concurrency`: Expected a whole number >= 1",
        ),
        ("c.toml", "dataset = a.csv", "not valid TOML.*line 1"),
        ("c.json", '{\n"thresholds": {"pass": 0.2}}', "sum to less than 1"),
        ("c.json", '{\n"seed": 1,\n}', "line 3: not valid JSON"),
    ],
)
def test_a_bad_config_gets_its_line_and_a_remedy(tmp_path, name, content, message):
    (path := tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        read_config(path)


def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path):
    (path := tmp_path / "run.json").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("run.json", "old")]
