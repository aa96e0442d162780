import os

import pytest


@pytest.fixture
def project(tmp_path):
    files = {
        "jevsim.toml": 'dataset = "d.jsonl"\nrubrics = "r.json"\ntruth = "l.csv"\n'
        'profile = "p.json"\n[provider]\nfixtures = "f.json"\n',
        "d.jsonl": '{"id": "a", "output": "x", "context": ["c"]}\n',
        "r.json": '[{"id": "s", "kind": "claim-support"}]',
        "l.csv": "caseId,rubricId,expected\na,s,fail\n",
        "p.json": '{"accuracy": 0.9}',
        "f.json": '{"cases": {}}',
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_the_configs_own_dataset_by_another_path_keeps_its_truth(cli, project):
    result = cli("run", "--mode", "simulated", "--dataset", str(project / "d.jsonl"))
    assert "truth from l.csv for 1 check" in result.out


@pytest.mark.parametrize("name", ["jevsim.toml", "p.json", "f.json"])
def test_a_run_never_replaces_its_settings(cli, project, name):
    before = (project / name).read_text()
    result = cli("run", "--mode", "simulated", "-o", name)
    assert "also uses that file" in result.err
    assert (project / name).read_text() == before


@pytest.mark.parametrize("flags", [("--junit", "."), ("--junit", "j.xml", "-o", os.devnull)])
def test_junit_that_cannot_be_written_costs_no_request(cli, jev, project, flags):
    result = cli("run", "--mode", "record", "--cassette", "c.jsonl", *flags)
    assert "--junit" in result.err
    assert not (project / "c.jsonl").exists()


def test_a_trailing_slash_names_a_new_folder(cli, project):
    cli("run", "--mode", "simulated", "-o", "out/")
    assert len(list((project / "out").glob("*.json"))) == 1
