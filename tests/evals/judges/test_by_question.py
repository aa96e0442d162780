"""Replay by question, and a cassette that two versions of a model have answered."""

import json
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jevsim
from jevsim import JevEval, LLMTestCase, Noul
from tests.project import POLITE, case, read_json, read_lines, run_args, write_lines, write_project


def rubric(number, wording=""):
    return POLITE | {"id": f"r{number}", "criterion": f"The reply keeps rule {number}{wording}."}


def metric_rubric(name, *statements):
    questions = [{"type": "noul", "statement": statement} for statement in statements]
    params = {"evaluationParams": ["output"], "includeReason": False, "questions": questions}
    return {"id": name, "kind": "jev-eval", "params": params}


FIVE = [rubric(number) for number in range(5)]
EDITED = [*FIVE[:4], rubric(4, ", always")]


def asked(jev):
    count = sum(len(body["questions"]) for body in jev.requests)
    jev.requests.clear()
    return count


def answers(name="run.json"):
    checks = (check for one in read_json(name)["cases"] for check in one["checks"])
    return {(check["caseId"], check["rubricId"]): check["answers"] for check in checks}


@pytest.fixture
def recorded(cli, jev):
    write_project(6, FIVE)
    assert cli(*run_args("record", out="first.json")).code == 0
    assert asked(jev) == 30


def test_an_edit_asks_only_its_own_questions(cli, jev, recorded):
    write_project(6, EDITED)
    assert cli(*run_args("replay")).code == 2
    assert "Questions: 6 of 30 are new" in cli(*run_args("record", "--dry-run")).text
    done = cli(*run_args("record", out="second.json"))
    assert (done.code, asked(jev)) == (0, 6)
    assert "6 requests from answers that were recorded in other requests" in done.text
    kept = {key: value for key, value in answers("first.json").items() if key[1] != "r4"}
    assert kept.items() <= answers("second.json").items()
    assert cli(*run_args("replay")).code == 0
    assert read_json()["cases"] == read_json("second.json")["cases"]
    tokens = sum(
        line["response"]["body"]["usage"]["input_tokens"] for line in read_lines("tape.jsonl")
    )
    assert read_json()["summary"]["usage"]["inputTokens"] == tokens
    assert read_json()["summary"]["usage"]["requests"] == 12


def test_deleting_reordering_and_renaming_ask_nothing(cli, jev, recorded):
    write_project(6, [FIVE[3], FIVE[0], FIVE[1] | {"id": "renamed"}])
    for mode in ("replay", "record"):
        assert (cli(*run_args(mode)).code, asked(jev)) == (0, 0)
        assert answers()["c2", "r3"] == answers("first.json")["c2", "r3"]
        assert answers()["c2", "renamed"]["renamed"] == answers("first.json")["c2", "r1"]["r1"]


def test_what_was_assembled_counts_as_used(cli, jev, recorded):
    write_project(4, FIVE[:2])
    assert cli(*run_args("replay", "--used", "used.json")).code == 0
    assert cli("cassette", "prune", "--used", "used.json").code == 0
    assert len(read_lines("tape.jsonl")) == 4
    assert cli(*run_args("replay")).code == 0


@pytest.mark.parametrize(
    "change", [("--model", "jev-preview"), ("--repeats", 2)], ids=["model", "repeat"]
)
def test_no_answer_stands_for_another_model_or_repeat(cli, recorded, change):
    write_project(6, FIVE[:2])
    assert cli(*run_args("replay", *change)).code == 2


def test_another_state_is_a_miss(cli, recorded):
    write_project([case(0, output="Shop 0 opens at ten.")], FIVE[:2])
    assert cli(*run_args("replay")).code == 2


def test_an_exchange_that_serves_two_rubrics_is_paid_for_once(cli, jev):
    both = metric_rubric("both", "It is kind.", "It is brief.")
    write_project(2, [both])
    cli(*run_args("record", out="first.json"))
    write_project(2, [metric_rubric("one", "It is brief."), both])
    jev.requests.clear()
    assert (cli(*run_args("record")).code, asked(jev)) == (0, 0)
    assert read_json()["summary"]["usage"] == read_json("first.json")["summary"]["usage"]


STEP = st.tuples(
    st.lists(st.integers(0, 1), min_size=1, max_size=3),
    st.lists(st.integers(0, 3), min_size=1, max_size=3, unique=True),
    st.integers(1, 2),
)


@settings(max_examples=25)
@given(st.lists(STEP, min_size=2, max_size=4))
def test_whatever_the_edits_a_recording_replays_as_it_was(jev, steps):
    """Cases may be equal, and the server never answers the same twice."""
    with TemporaryDirectory() as folder:
        for texts, numbers, repeats in steps:
            cases = [case(text, id=f"c{place}") for place, text in enumerate(texts)]
            given = {"cassette": Path(folder, "tape.jsonl"), "repeats": repeats}
            runs = [jevsim.run(cases, map(rubric, numbers), mode="record", **given)]
            jev.requests.clear()
            runs += [
                jevsim.run(cases, map(rubric, numbers), mode=mode, **given)
                for mode in ("replay", "record")
            ]
            assert runs[0].rows() == runs[1].rows() == runs[2].rows()
            assert not jev.requests


def test_a_metric_asks_only_its_new_question(jev, tmp_path):
    def measured(mode, *statements):
        metric = JevEval("m", ["actual_output"], [*map(Noul, statements)], include_reason=False)
        with jevsim.use(mode, cassette=tmp_path / "tape.jsonl"):
            metric.measure(LLMTestCase(input="Hi", actual_output="Hello"))
        return {entry["question"]: entry["value"] for entry in metric.score_breakdown}

    first = measured("record", "A.", "B.")
    assert measured("replay", "B.") == {"B.": first["B."]}
    jev.model = "fake-judge-2"
    with pytest.warns(UserWarning, match="fake-judge-1, fake-judge-2"):
        assert first.items() < measured("record", "C.", "B.", "A.").items()
    assert asked(jev) == 3


@pytest.fixture
def mixed(cli, jev, recorded):
    jev.model = "fake-judge-2"
    write_project(6, EDITED)
    labels = [{"caseId": c, "rubricId": r, "expected": "pass"} for c, r in answers("first.json")]
    write_lines("labels.jsonl", labels)
    lenient = {"maxFailures": 99, "maxReviewRate": 1, "minDecidedCoverage": 0}
    Path("jevsim.json").write_text(json.dumps({"ci": lenient}))
    return cli(*run_args("record"))


def test_two_versions_warn_and_pass_no_gate(cli, mixed):
    said = "jev-latest was answered by fake-judge-1 and fake-judge-2"
    assert (mixed.code, said in mixed.text) == (0, True)
    assert cli(*run_args("replay", "--ci")).code == 2
    gate = ("--labels", "labels.jsonl", "--min-accuracy", 0, "--max-abstention-rate", 1)
    assert cli("benchmark", "first.json", *gate).code == 0
    gated = cli("benchmark", "run.json", *gate)
    assert (gated.code, said in gated.text) == (2, True)
    assert cli("compare", "run.json", "run.json", "--max-flip-rate", 1).code == 2
    config = read_json("jevsim.json")
    config["ci"]["allowMixedModels"] = True
    Path("jevsim.json").write_text(json.dumps(config))
    assert cli(*run_args("replay", "--ci")).code == 0


def test_each_version_gets_a_slice(mixed):
    def sizes(run, by):
        slices = run.benchmark("labels.jsonl", by=by).result.slices
        return {one.value: one.sample_count for one in slices if one.field == by}

    run = jevsim.Run.load("run.json")
    assert sizes(run, "model") == {"fake-judge-1": 24, "fake-judge-2": 6}
    assert [row["model"][-1] for row in run.rows()[:5]] == list("11112")
    for one in run.cases:
        one.metadata = {"model": "writer"}
    assert sizes(run, "model") == {"writer": 30}
    assert sizes(run, "request.model") == {"fake-judge-1": 24, "fake-judge-2": 6}


def test_the_old_answers_can_be_asked_again(cli, jev, mixed):
    jev.requests.clear()
    misspelt = cli("cassette", "prune", "tape.jsonl", "--answered-by", "jev-latest")
    assert (misspelt.code, "fake-judge-1, fake-judge-2" in misspelt.text) == (3, True)
    assert cli("cassette", "prune", "tape.jsonl", "--answered-by", "fake-judge-1").code == 0
    assert (cli(*run_args("record", "--ci")).code, asked(jev)) == (0, 24)
    assert read_json()["provider"]["model"] == "fake-judge-2"


def test_models_that_rubrics_choose_are_no_mix(cli, jev):
    chosen = metric_rubric("chosen", "It is kind.")
    chosen["params"]["systemOneModel"] = "jev-preview"
    jev.respond = lambda body: setattr(jev, "model", f"{body['model']}-1")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        run = jevsim.run([case(0)], [POLITE, chosen], mode="live", concurrency=1)
    assert [row["model"] for row in run.rows()] == ["jev-latest-1", "jev-preview-1"]
