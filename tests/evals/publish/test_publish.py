"""`jevsim publish`, and `jevsim reproduce` on what it writes."""

import json
import shutil
from hashlib import sha256
from pathlib import Path

import pytest

from jevsim.cli import invoke
from tests.evals.report.test_pages import Parsed
from tests.fake_jev import FakeJev
from tests.paths import FROZEN
from tests.project import SUPPORT, case, read_json, read_lines, write_lines, write_project

CONFIG = 'dataset = "cases.jsonl"\nrubrics = "rubrics.json"\ncassette = "tape.jsonl"\n'
PUBLISH = ("publish", "run.json", "--labels", "labels.jsonl", "-o")
SAMPLE = FROZEN / "published-v2"


def label(n):
    expected = "fail" if n % 3 == 0 else "pass"
    return {"caseId": f"c{n}", "rubricId": "support", "expected": expected, "note": "Shop note."}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A project whose cassette holds 12 cases, with a run of 10 published in both ways."""
    folder = tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch, FakeJev() as jev:
        patch.chdir(folder)
        patch.setenv("TYPESAFE_BASE_URL", jev.url)
        patch.setenv("TYPESAFE_API_KEY", jev.key)
        write_project([case(n, team="ab"[n % 2], memo="Shop memo.") for n in range(12)])
        write_lines("labels.jsonl", map(label, range(10)))
        Path("jevsim.toml").write_text(CONFIG + "[thresholds]\npass = 0.6\nfail = 0.45")
        record = [
            "run",
            "--mode",
            "record",
            "--model",
            "other-1",
            "--repeats",
            "2",
            "-o",
            "run.json",
        ]
        assert invoke(record) == invoke([*record, "--limit", "10"]) == 0
        assert invoke([*PUBLISH, "whole", "--credit", "Made up."]) == 0
        assert invoke([*PUBLISH, "bare", "--without-text", "--by", "team"]) == 0
    return folder


@pytest.fixture
def project(cli, published):
    shutil.copytree(published, Path(), dirs_exist_ok=True)


def text_of(folder):
    return "".join(path.read_text() for path in Path(folder).iterdir())


def sum_again(folder):
    paths = [path for path in Path(folder).iterdir() if path.name != "SHA256SUMS"]
    lines = (f"{sha256(path.read_bytes()).hexdigest()}  {path.name}\n" for path in paths)
    Path(folder, "SHA256SUMS").write_text("".join(lines))


def edit(path, change):
    if path.endswith(".jsonl"):
        records = read_lines(path)
        change(records)
        write_lines(path, records)
    else:
        document = read_json(path)
        change(document)
        Path(path).write_text(json.dumps(document))


def test_a_stranger_replays_the_folder_alone(cli, published, monkeypatch):
    shutil.copytree(published / "whole", "example")
    monkeypatch.setenv("TYPESAFE_DEFAULT_MODEL", "another")
    before = text_of("example")
    done = cli("reproduce", "example")
    assert done.code == 0
    assert "replayed from a cassette" in done.text
    assert "Made up." in done.text
    assert text_of("example") == before
    assert len(read_lines("example/cassette.jsonl")) == 20
    assert "shop 11" not in before
    assert str(published) not in before


def test_its_figures_are_those_of_the_benchmark_command(cli, project):
    for folder, by in (("whole", ()), ("bare", ("--by", "team"))):
        cli("benchmark", "run.json", "--labels", "labels.jsonl", *by, "-o", "own.json")
        own, stated = (read_json(n)["result"] for n in ("own.json", f"{folder}/benchmark.json"))
        assert len(own.pop("disagreements")) == len(stated.pop("disagreements")) > 0
        assert own == stated


def test_the_report_has_its_title_its_credit_and_the_way_to_check_it(project):
    page = Parsed(Path("whole/report.html").read_text())
    assert page.texts("h1")[0].endswith(" on 10 cases")
    assert "Made up." in page.texts("dd")
    assert page.texts("pre")[0] == "jevsim reproduce ."
    assert "shop" in Path("whole/report.html").read_text().lower()


def test_without_text_there_is_none_and_it_says_so(cli, project):
    assert "shop" in text_of("whole").lower()
    assert "shop" not in text_of("bare").lower()
    assert "not replayed" in Path("bare/README.md").read_text()
    done = cli("reproduce", "bare")
    assert (done.code, "not replayed" in done.text) == (0, True)


@pytest.mark.parametrize("page", ["README.md", "report.html"])
def test_a_page_is_made_again_and_compared(cli, project, page):
    assert "made again, and are the same" in cli("reproduce", "bare").text
    path = Path("bare", page)
    path.write_text(path.read_text().replace("Failure recall", "Failure precision"))
    sum_again("bare")
    done = cli("reproduce", "bare")
    assert (done.code, f"{page} is not the page that the data gives" in done.text) == (1, True)


@pytest.mark.parametrize("page", ["README.md", "report.html"])
@pytest.mark.parametrize(
    ("true", "typed"),
    [("66.7%", "96.7%"), ("2 of 3", "3 of 3"), ("20.8-93.9", "60.8-93.9"), ("0.750", "0.950")],
)
def test_another_versions_page_is_held_to_the_figures(cli, page, true, typed):
    shutil.copytree(SAMPLE, "old")
    path = Path("old", page)
    path.write_text(path.read_text().replace(true, typed, 1))
    sum_again("old")
    done = cli("reproduce", "old")
    assert (done.code, f"{page} says" in done.text) == (1, True)


def test_it_says_what_was_not_compared_of_another_versions_pages(cli):
    done = cli("reproduce", SAMPLE)
    assert (done.code, "not compared whole" in done.text) == (0, True)


def flip_answer(lines):
    for answer in lines[0]["response"]["body"]["answers"].values():
        odds = answer["probabilities"]
        answer["choice"] = least = min(odds, key=odds.get)
        answer["probabilities"] = {name: float(name == least) for name in odds}


def flip_status(run):
    check = run["cases"][0]["checks"][0]
    check["status"] = "pass" if check["status"] == "fail" else "fail"


EDITS = {
    "whole/cassette.jsonl": flip_answer,
    "whole/run.json": flip_status,
    "bare/run.json": flip_status,
    "whole/labels.jsonl": lambda labels: labels[0].update(expected="pass"),
    "bare/labels.jsonl": list.pop,
    "bare/benchmark.json": lambda found: found["result"]["calibration"].update(brier=0.001),
    "bare/manifest.json": lambda manifest: manifest["figures"][1].update(expected=0.999),
}


@pytest.mark.parametrize("path", EDITS)
def test_an_edit_fails_even_with_new_checksums(cli, project, path):
    folder, name = path.split("/")
    edit(path, EDITS[path])
    done = cli("reproduce", folder)
    assert (done.code, f"{name} has changed" in done.text) == (1, True)
    sum_again(folder)
    done = cli("reproduce", folder)
    assert (done.code, "FAILED" in done.text, "has changed" in done.text) == (1, True, False)


@pytest.mark.parametrize("name", ["README.md", "report.html", "SHA256SUMS", "cases.jsonl"])
def test_a_missing_file_fails(cli, project, name):
    Path("whole", name).unlink()
    done = cli("reproduce", "whole")
    assert (done.code, f"{name} is missing" in done.text) == (1, True)


def test_nothing_outside_the_folder_is_read(cli, project):
    edit("whole/config.json", lambda config: config.update(cassette="../tape.jsonl"))
    sum_again("whole")
    Path("bare/run.json").rename("moved.json")
    Path("bare/run.json").symlink_to("../moved.json")
    for folder in ("whole", "bare"):
        done = cli("reproduce", folder)
        assert (done.code, "not one of the published folder's own" in done.text) == (3, True)
    Path("whole/SHA256SUMS").write_text(f"{'0' * 64}  ../tape.jsonl\n")
    assert "line 1" in cli("reproduce", "whole").text


def test_a_simulated_run_stays_marked(cli, project):
    cli("run", "--mode", "simulated", "--truth", "labels.jsonl", "-o", "run.json")
    assert cli(*PUBLISH, "out").code == 0
    for name in ("README.md", "report.html", "manifest.json"):
        assert "SIMULATED" in Path("out", name).read_text()
    done = cli("reproduce", "out")
    assert (done.code, "say nothing of how good" in done.text) == (0, True)
    edit("out/manifest.json", lambda manifest: manifest["published"].update(simulated=False))
    sum_again("out")
    assert "holds simulated answers" in cli("reproduce", "out").text


@pytest.mark.parametrize("secret", ["sk-" + "a1" * 16, "the-key-in-the-environment"])
def test_a_secret_stops_it_and_is_not_repeated(cli, project, monkeypatch, secret):
    monkeypatch.setenv("OTHER_API_KEY", "the-key-in-the-environment")
    edit("cases.jsonl", lambda cases: cases[3].update(memo=f"Use {secret}"))
    before = set(Path().iterdir())
    done = cli(*PUBLISH, "out")
    assert (done.code, "case 'c3' holds a secret" in done.text) == (3, True)
    assert secret not in done.text
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("path", "change", "message"),
    [
        ("cases.jsonl", lambda cases: cases[2].update(output="No."), "'c2' is not here as it was"),
        ("rubrics.json", lambda r: r[0].update(SUPPORT, criterion="Else."), "can't be replayed"),
        ("tape.jsonl", flip_answer, "the replay and run.json differ"),
    ],
)
def test_files_that_are_not_the_runs_are_refused(cli, project, path, change, message):
    edit(path, change)
    done = cli(*PUBLISH, "out")
    assert (done.code, message in done.text, Path("out").exists()) == (3, True, False)


def test_with_no_config_it_says_what_a_replay_would_need(cli, project):
    Path("jevsim.toml").unlink()
    assert "a replay needs the run's --rubrics and --cassette" in cli(*PUBLISH, "out").text
    assert cli("reproduce", "out").code == 0
    assert "already there" in cli(*PUBLISH, "out").text
    done = cli(*PUBLISH, "again", "--rubrics", "rubrics.json", "--cassette", "tape.jsonl")
    assert (done.code, "replayed from a cassette" in done.text) == (0, True)


def test_a_folder_of_this_version_still_reproduces(cli):
    assert cli("reproduce", SAMPLE).code == 0


@pytest.mark.parametrize("flags", [(), ("--without-text",)])
def test_a_half_done_queue_is_published_with_its_weights(cli, project, flags):
    rows = ["c0,support,fail,0.2", "c1,support,pass,0.9", "c2,support,,0.5", "c3,support,pass,0.6"]
    Path("q.csv").write_text("\n".join(["caseId,rubricId,expected,inclusion", *rows]))
    cli("benchmark", "run.json", "--labels", "q.csv", "-o", "own.json")
    assert cli("publish", "run.json", "--labels", "q.csv", "-o", "out", *flags).code == 0
    own, published = read_json("own.json"), read_json("out/benchmark.json")
    assert own["result"]["weighted"]
    assert own["warnings"] == published["warnings"] != []
    for part in ("population", "failureDetection", "calibration"):
        assert own["result"][part] == published["result"][part]
    assert cli("reproduce", "out").code == 0
    edit("out/labels.jsonl", lambda labels: labels[0].update(inclusion=0.3))
    sum_again("out")
    assert cli("reproduce", "out").code == 1
