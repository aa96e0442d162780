"""`jevsim.run` and `Run`, held to what the commands give."""

import asyncio
from contextlib import suppress
from pathlib import Path

import pytest

import jevsim
from jevsim.core.bundled import FIXTURES
from tests.project import SUPPORT, case, read_json, read_lines, run_args, write_project

CASES = [case(number) for number in range(6)]
LABELS = [
    {"caseId": f"c{n}", "rubricId": "support", "expected": "fail" if n % 2 else "pass"}
    for n in range(6)
]
EXAMPLE = FIXTURES / "example"


@pytest.fixture(autouse=True)
def in_an_empty_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def simulate(cases=CASES, **options):
    return jevsim.run(cases, [SUPPORT], mode="simulated", **options)


def test_every_file_is_the_commands(cli):
    cases, rubrics, labels = (
        EXAMPLE / name for name in ("dataset.holdout.jsonl", "rubrics.json", "labels.holdout.jsonl")
    )
    files = ("--dataset", cases, "--rubrics", rubrics, "--truth", labels, "--accuracy", 0.7)
    runs = []
    for seed in (1, 2):
        cli("run", "--mode", "simulated", *files, "--seed", seed, "-o", f"{seed}.json")
        runs.append(
            jevsim.run(cases, rubrics, mode="simulated", truth=labels, seed=seed, accuracy=0.7)
        )
    a, b = runs
    for name, run in (("1.json", a), ("2.json", b)):
        # A comparison names its runs by their files.
        run.save(f"saved/{name}")
    compared = a.compare(b, labels)
    made = {
        ("benchmark", "1.json", "--labels", labels, "--by", "rubric"): a.benchmark(
            labels, by="rubric"
        ).save,
        ("compare", "1.json", "2.json", "--labels", labels): compared.save,
        ("cascade", "1.json", "2.json", "--labels", labels): a.cascade(b, labels).save,
        ("report", "1.json"): jevsim.Run.load("1.json").report,
        ("report", "1.json", "--labels", labels): a.benchmark(labels).report,
    }
    for command, write in made.items():
        assert cli(*command, "-o", "theirs").code == 0
        write("ours")
        assert Path("ours").read_bytes() == Path("theirs").read_bytes()
    a.save("ours")
    assert Path("ours").read_bytes() == Path("1.json").read_bytes()
    assert a.id != b.id


def test_rows_hold_each_check_and_nothing_is_left_behind():
    run = simulate([case(0, team="red")], repeats=2)
    assert list(Path().iterdir()) == []
    run.save("run.json")
    stored = read_json()["cases"][1]["checks"][0]
    row = run.rows()[1]
    assert (row["case_id"], row["repeat"], row["rubric_id"]) == ("c0", 1, "support")
    assert (row["status"], row["p_fail"]) == (stored["status"], stored["scores"]["unacceptable"])
    assert (row["simulated"], row["metadata"]) == (True, {"team": "red"})
    assert sum(run.counts.values()) == 2


def test_results_stay_marked_in_a_notebook_and_text_stays_text():
    run = simulate([case(0, id="<script>x</script>"), *CASES], base_rate=0.99)
    for result in (run, run.benchmark(LABELS), run.compare(simulate(seed=3))):
        assert "simulated" in repr(result)
        assert "SIMULATED" in result._repr_html_().upper()
        assert "<script>x" not in result._repr_html_()
    assert "&lt;script&gt;x" in run._repr_html_()


def test_it_records_and_replays_inside_a_running_event_loop(jev):
    async def cell():
        return [
            jevsim.run(CASES, [SUPPORT], mode=m, cassette="t.jsonl") for m in ("record", "replay")
        ]

    recorded, replayed = asyncio.run(cell())
    assert recorded.rows() == replayed.rows()
    assert len(jev.requests) == 6
    with pytest.raises(jevsim.MissError, match="1 request not in the cassette"):
        jevsim.run([case(9)], [SUPPORT], mode="replay", cassette="t.jsonl", allow_errors=True)
    with pytest.raises(jevsim.InputError, match="another path"):
        replayed.save("t.jsonl")
    with pytest.raises(jevsim.InputError, match="another path"):
        jevsim.run(CASES, [SUPPORT], mode="replay", cassette="t.jsonl", out="t.jsonl")
    assert len(read_lines("t.jsonl")) == 6


def test_a_case_that_errs_raises_and_the_rest_is_kept(jev):
    jev.respond = lambda request: (400, {"detail": "no"}) if "shop 2" in str(request) else None
    with pytest.raises(
        jevsim.IncompleteRunError, match=r"(?s)1 case ended in an error.*c2"
    ) as info:
        jevsim.run(CASES, [SUPPORT], mode="live")
    assert [row["case_id"] for row in info.value.run.rows() if row["status"] == "error"] == ["c2"]
    assert jevsim.run(CASES, [SUPPORT], mode="live", allow_errors=True).counts["error"] == 1


def test_a_gate_that_does_not_pass_is_false():
    run = simulate(truth=LABELS)
    assert run.benchmark(LABELS)
    assert not run.benchmark(LABELS, min_accuracy=0)
    assert run.benchmark(LABELS, min_accuracy=0, min_labels=6, allow_simulated=True)
    strict = run.benchmark(LABELS, max_ece=0, allow_simulated=True)
    assert not strict
    assert "ECE is" in repr(strict)
    assert run.compare(run)
    assert not run.compare(simulate(limit=2))
    with pytest.raises(jevsim.InputError, match=r"min_recall is 90\. Give a number from 0 to 1"):
        run.benchmark(LABELS, min_recall=90)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mode": None}, "In Python, --mode is the argument `mode`"),
        ({"mode": "simulate"}, "Did you mean 'simulated'"),
        ({"casette": "t.jsonl"}, "Did you mean 'cassette'"),
        ({"seed": "1"}, "seed is '1'. Give a whole number."),
        ({"repeats": 0}, "from 1 to 1000"),
        ({"accuracy": 90}, "accuracy"),
        ({"mode": "live", "max_usd": 0}, "Nothing was sent"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(jevsim.InputError, match=message):
        jevsim.run(CASES, [SUPPORT], **{"mode": "simulated"} | options)


@pytest.mark.parametrize("mode", ["live", "record"])
@pytest.mark.parametrize("block", ["simulated", "replay", "record"])
def test_it_never_goes_live_past_a_block(jev, block, mode):
    Path("jevsim.toml").write_text(f'cassette = "own.jsonl"\n[provider]\nmode = "{mode}"')
    with jevsim.use(block, cassette="block.jsonl"):
        for options in ({"mode": mode}, {"config": "jevsim.toml"}):
            with pytest.raises(jevsim.InputError, match=f"past the {block} mode"):
                jevsim.run(CASES, [SUPPORT], **options)
    assert jev.requests == []


def test_with_no_mode_it_follows_the_block(jev):
    with jevsim.use("record", cassette="t.jsonl"):
        recorded = jevsim.run(CASES, [SUPPORT])
    with jevsim.use("replay", cassette="t.jsonl"):
        assert jevsim.run(CASES, [SUPPORT]).rows() == recorded.rows()
        with pytest.raises(jevsim.InputError, match="would ignore `seed`"):
            jevsim.run(CASES, [SUPPORT], seed=0)
    with jevsim.use("simulated", seed=5):
        assert jevsim.run(CASES, [SUPPORT]).rows() == simulate(seed=5).rows() != simulate().rows()
    with (
        pytest.raises(jevsim.MissError),
        jevsim.use("replay", cassette="t.jsonl"),
        suppress(jevsim.MissError),
    ):
        jevsim.run([case(9)], [SUPPORT])
    assert len(jev.requests) == 6


@pytest.mark.parametrize("content", ["", "\n\n", "[]", "id,output\n", "id,output\n,\n", "# none\n"])
def test_an_empty_dataset_is_incomplete_unless_allowed(cli, content):
    write_project(0)
    Path("cases.jsonl").write_text(content)
    Path("labels.csv").write_text("caseId,rubricId,expected\nc0,support,pass\n")
    for more in ((), ("--labels", "labels.csv"), ("--dry-run",)):
        done = cli(*run_args("simulated", *more))
        assert done.code == 2
        assert "allowEmptyDataset" in done.text
    for cases in ("cases.jsonl", []):
        with pytest.raises(jevsim.IncompleteRunError, match="no cases"):
            simulate(cases)
    Path("jevsim.toml").write_text("[ci]\nallowEmptyDataset = true")
    assert cli(*run_args("simulated")).code == 0
    assert simulate([], config="jevsim.toml").rows() == []


def test_out_may_be_a_new_folder_and_a_warning_points_at_the_caller():
    with pytest.warns(UserWarning, match="no effect") as caught:
        run = simulate(out="runs/", cassette="t.jsonl")
    assert caught[0].filename == __file__
    assert jevsim.Run.load(f"runs/{run.id}.json").rows() == run.rows()


def test_a_sheet_is_judged_sampled_and_benchmarked_through_its_own_columns(cli):
    Path("sheet.csv").write_text(
        "Ticket,Reply,input,Verdict\nT1,It is $5.,Is it $4?,fail\nT2,It is $4.,Is it $4?,fail\nT3\n"
    )
    rubrics = [{"id": "r", "kind": "grounded-values", "params": {"groundIn": ["input"]}}]
    columns = {"id": "Ticket", "output": "Reply"}
    with pytest.warns(UserWarning, match="Left out 1 row"):
        run = jevsim.run("sheet.csv", rubrics, mode="simulated", map=columns)
    assert [row["status"] for row in run.rows()] == ["fail", "pass"]
    run.sample(2, "q.csv", cases="sheet.csv", map=columns)
    assert "It is $5." in Path("q.csv").read_text()
    result = run.benchmark("sheet.csv", map=columns | {"label.r": "Verdict"})
    assert result.result.failure_detection.recall == 0.5
    with pytest.raises(jevsim.InputError, match="which column holds the labels"):
        run.benchmark("sheet.csv", map=columns)
    with pytest.raises(jevsim.InputError, match="Rename these columns"):
        jevsim.run([{"Reply": "Hi"}], rubrics, mode="simulated", map=columns)
    run.save("run.json")
    flags = ("--map", "id=Ticket", "--map", "output=Reply", "--map", "label.r=Verdict")
    gate = ("--min-recall", 0.6, "--allow-simulated")
    assert (
        cli("benchmark", "run.json", "--labels", "sheet.csv", *flags, *gate, "--min-labels", 1).code
        == 1
    )
