"""A key that a case, a label or an older run holds is in no file that we write."""

from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import jevsim
from jevsim.core.secrets import Scrubber
from tests.project import SUPPORT, case, run_args, write_lines, write_project

# The sentence splitter and the reader of values both cut it.
KEY = "ts_Zq81-Vx.Kk04-77719283&Wm/Pp55=Lr"
RUBRICS = (
    SUPPORT | {"params": {"granularity": "sentence"}},
    {"id": "values", "kind": "grounded-values"},
)
PIECES = ("Zq81", "Kk04", "77719283", "Pp55")
INPUTS = {"cases.jsonl", "labels.jsonl", "rubrics.json"}


def write_leaky_project():
    outputs = (f"Shop {n} has 3 doors. {'So ' * 9 * n}the key is {KEY} now." for n in range(12))
    write_project([case(n, output=o, input=KEY, memo=KEY) for n, o in enumerate(outputs)], RUBRICS)
    labels = [
        {
            "caseId": f"c{n}",
            "rubricId": rubric["id"],
            "expected": ("pass", "fail")[n % 2],
            "note": KEY,
        }
        for n in range(12)
        for rubric in RUBRICS
    ]
    write_lines("labels.jsonl", labels)


def leaks(*skipped):
    paths = [p for p in Path().rglob("*") if p.is_file() and p.name not in {*INPUTS, *skipped}]
    assert paths
    return [(p.name, piece) for p in paths for piece in PIECES if piece in p.read_text()]


def test_no_file_of_a_recorded_run_holds_it(cli, jev, monkeypatch):
    jev.key = KEY
    monkeypatch.setenv("TYPESAFE_API_KEY", KEY)
    write_leaky_project()
    labels = ("--labels", "labels.jsonl")
    for command in (
        run_args("record", "--junit", "junit.xml"),
        ("report", "run.json", "-o", "run.md"),
        ("report", "run.json", *labels, "--dataset", "cases.jsonl", "-o", "page.md"),
        ("benchmark", "run.json", *labels, "--by", "memo", "-o", "benchmark.json"),
    ):
        done = cli(*command)
        assert done.code == 0, done.text
    jevsim.run("cases.jsonl", "rubrics.json", mode="replay", cassette="tape.jsonl").save("py.json")
    assert leaks() == []
    assert "the key is [secret]" in Path("run.json").read_text()


def test_a_secret_that_the_config_names_is_kept_out_too(cli, monkeypatch):
    monkeypatch.setenv("SHOP_SECRET", KEY)
    write_leaky_project()
    Path("jevsim.toml").write_text('[redact]\nsecretVariables = ["SHOP_SECRET"]')
    assert cli(*run_args("simulated", "--junit", "junit.xml")).code == 0
    assert leaks() == []


def test_what_is_made_from_an_older_run_lacks_it(cli, monkeypatch):
    key = KEY.replace(".", "")
    write_project(
        [case(n, output=f"Shop {n} has the key {key} now.") for n in range(9)], RUBRICS[:1]
    )
    cli(*run_args("simulated", "--base-rate", 0.9))
    assert key in Path("run.json").read_text()
    monkeypatch.setenv("TYPESAFE_API_KEY", key)
    assert cli("report", "run.json", "-o", "page.md").code == 0
    assert cli("import", "jeval", "run.json", "-o", "again.json").code == 0
    assert leaks("run.json") == []


def test_a_key_of_digits_spoils_no_number():
    assert Scrubber(["12345678"]).encode([0.12345678, "a12345678"]) == b'[0.12345678,"a[secret]"]'


@given(st.integers(0, len(KEY) - 8), st.integers(8, len(KEY)), st.text("hjy ", max_size=9))
def test_any_piece_of_a_key_is_hidden_and_nothing_else(start, length, around):
    piece = KEY[start : start + length]
    assert Scrubber([KEY]).without_pieces(around + piece + around) == f"{around}[secret]{around}"
    assert Scrubber([KEY]).without_pieces(around) == around
