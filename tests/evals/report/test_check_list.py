"""The list of checks that a page holds: whole, true to the figures, and without what is private."""

import json
import re
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from jevsim.core.bundled import FIXTURES
from jevsim.evals.benchmark import listing
from tests.evals.report.test_pages import Parsed, case, counted_run, write_lines, write_run
from tests.project import POLITE

KEY = "sk-proj-4bCdEfGh1jKlMnOpQrStUvWxYz012345"
EMAIL = "ana.k@example.org"


def data_of(page="page.html"):
    text = Path(page).read_text(encoding="utf-8")
    return json.loads(re.search(r'id="check-data">(.*?)</script>', text, re.S)[1])["list"]


def linked_counts(page="page.html"):
    """Each count that links to its checks, and how many checks it then shows."""
    selections = data_of(page)["selections"]
    return [
        (int(pieces[0].replace(",", "")), len(selections[parse_qs(attrs["href"])["#selection"][0]]))
        for tag, attrs, pieces in Parsed(Path(page).read_text(encoding="utf-8")).elements
        if tag == "a" and re.fullmatch(r"[\d,]+", "".join(pieces))
    ]


def test_every_check_is_listed_and_each_cell_and_bin_links_to_its_own(cli):
    cli("report", *counted_run(), "-o", "page.html")
    data = data_of()
    assert (len(data["checks"]), data["disagreements"]) == (200, 15)
    assert {check["verdicts"][0]["agreement"] for check in data["checks"][:15]} == {"wrong"}
    assert linked_counts() == [(n, n) for n in (115, 10, 10, 5, 60)]
    bins = {name: len(rows) for name, rows in data["selections"].items() if "chance" in name}
    # A chance of 0.4 opens the third bin.
    assert [bins[name] for name in sorted(bins)] == [115, 5, 10, 10, 60]


def test_the_cells_of_a_scores_confusion_table_link_to_their_checks(cli):
    source = FIXTURES / "published" / "jev-helpsteer2.csv"
    cli("import", "csv", source, "-o", "run.json", "--labels-out", "labels.jsonl")
    cli("report", "run.json", "--labels", "labels.jsonl", "-o", "page.html")
    stated, shown = zip(*linked_counts(), strict=True)
    assert stated == shown and sum(shown) == 1500
    # Jevals publishes 619 right answers.
    assert data_of()["disagreements"] == 1500 - 619


def private_project():
    """A run whose dataset is nearby, in a project that redacts a field and names a secret."""
    output = f"Wrote to {EMAIL}. Your code is plum-tree-77. Use {KEY} next."
    events = [
        {"name": "mail", "status": "success", "input": {"email": EMAIL, "password": "hunter22"}},
        {"name": "find", "status": "success", "output": '{"email": "bo@example.org", "n": 4}'},
    ]
    Path("data").mkdir()
    record = {"id": "a", "input": "Mail me", "output": output, "toolEvents": events}
    write_lines("data/cases.jsonl", [record | {"context": ["The office is in Oslo."]}])
    Path("data/rubrics.json").write_text('[{"id": "r", "kind": "custom", "criterion": "Be kind"}]')
    Path("data/jevsim.toml").write_text('[redact]\nfields = ["email"]\nsecretVariables = ["CODE"]')
    result = case("a", 0.9, metadata={"email": "cy@example.org", "team": "north"})
    parts = [{"id": "s1", "text": "Wrote to ana.k@example.", "start": 0, "status": "fail"}]
    result["checks"][0] |= {"reason": f"It names {EMAIL}", "parts": parts}
    write_run([result], dataset={"path": "cases.jsonl"})
    write_lines("labels.jsonl", [{"id": "a", "rubric": "r", "label": "pass", "note": "Harmless"}])


COMMANDS = [
    "report run.json",
    "report run.json --labels labels.jsonl",
    "benchmark run.json --labels labels.jsonl",
    "compare run.json run.json --labels labels.jsonl",
    "cascade run.json run.json --labels labels.jsonl",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_page_finds_the_text_says_so_and_keeps_out_what_is_private(cli, monkeypatch, command):
    monkeypatch.setenv("CODE", "plum-tree-77")
    private_project()
    done = cli(*command.split(), "-o", "page.html")
    assert "holds the cases' whole text" in done.text and "--without-text" in done.text
    page = Path("page.html").read_text(encoding="utf-8")
    shown = ["Mail me", "Your code is", "Oslo", "north", "It names"]
    assert [text for text in [*shown, "Be kind"] if text not in page] == []
    assert [text for text in ("@example", KEY[-12:], "plum", "hunter22") if text in page] == []

    cli(*command.split(), "--without-text", "-o", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert [text for text in [*shown, "Wrote to", "Harmless"] if text in page] == []
    assert len(data_of()["checks"]) == 1


def test_markdown_quotes_a_dataset_only_if_it_is_named_and_redacts_it_too(cli):
    private_project()
    assert "Mail me" not in cli("report", "run.json", "--format", "markdown", "-o", "-").out
    cli("report", "run.json", "--dataset", "data/cases.jsonl", "-o", "page.md")
    page = Path("page.md").read_text(encoding="utf-8")
    assert "Mail me" in page and "ana.k" not in page


def test_a_page_follows_the_redaction_of_a_config_that_is_not_at_hand(cli):
    write_lines("cases.jsonl", [{"id": "a", "input": "Hello", "output": "Ana owes us money."}])
    Path("rubrics.json").write_text(json.dumps([POLITE]))
    Path("other.toml").write_text(
        'dataset = "cases.jsonl"\nrubrics = "rubrics.json"\n'
        '[redact]\nfields = ["assistant_response"]'
    )
    cli("run", "--config", "other.toml", "--mode", "simulated", "-o", "run.json")
    cli("report", "run.json", "-o", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "Hello" in page and "owes" not in page


def test_a_metrics_wording_is_found_though_the_run_gave_it_a_reason_model(cli):
    cli("init", ".")
    cli("run", "--config", "open-judges.toml", "-o", "run.json")
    cli("report", "run.json", "-o", "page.html")
    assert [rubric["id"] for rubric in data_of()["rubrics"] if "wording" not in rubric] == []


def test_past_its_limits_a_page_keeps_the_disagreements_and_says_what_it_left_out(cli, monkeypatch):
    monkeypatch.setattr(listing, "MAX_CHECKS", 50)
    monkeypatch.setattr(listing, "MAX_CHARACTERS", 20_000)
    write_lines("cases.jsonl", [{"id": f"c{n}", "output": f"{n:>1000}"} for n in range(200)])
    done = cli("report", *counted_run(), "--dataset", "cases.jsonl", "-o", "page.html")
    data = data_of()
    assert (len(data["checks"]), data["disagreements"]) == (50, 15)
    assert ["view" in case for case in data["cases"]] == [True] * 20 + [False] * 30
    for words in ("leaves out the 150 ", "details of the 30 checks"):
        assert words in done.text and words in Path("page.html").read_text(encoding="utf-8")
