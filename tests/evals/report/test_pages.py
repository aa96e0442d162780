"""`jevsim report`, read back as a browser or a Markdown renderer would read it."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from jevsim import Run
from jevsim.core.bundled import FIXTURES
from jevsim.core.text import printable
from jevsim.evals.report.markdown import escape
from tests.paths import FROZEN

EXAMPLE = FIXTURES / "example"
HOSTILE = "<script>x</script>|![a](b) **c** $d$ @all \x1b[2J\"'></div>\n# e"
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class Parsed(HTMLParser):
    """A page's tags, and the text within each kind of element."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.elements, self._open = [], [], []
        self.feed(f"<all>{html}</all>")

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        if tag not in ("meta", "input"):
            self._open.append((tag, dict(attrs), []))
            self.elements.append(self._open[-1])

    def handle_endtag(self, tag):
        assert self._open.pop()[0] == tag

    def handle_data(self, data):
        if self._open[-1][0] not in ("style", "script"):
            for _, _, pieces in self._open:
                pieces.append(data)

    def texts(self, tag, kind=None):
        return [
            " ".join(" ".join(pieces).split())
            for name, attrs, pieces in self.elements
            if name == tag and kind in (None, attrs.get("class"))
        ]

    @property
    def text(self):
        return self.texts("all")[0]


@pytest.fixture
def report(cli):
    def run(*args, out="page.html"):
        done = cli("report", *args, "-o", out)
        assert done.code == 0, done.text
        content = Path(out).read_text(encoding="utf-8")
        return Parsed(MARKDOWN.render(content) if out.endswith(".md") else content)

    return run


def write_lines(name, records):
    Path(name).write_text("".join(json.dumps(record) + "\n" for record in records))


def write_run(cases, **header):
    run = {"mode": "live", "simulated": False, "provider": {"model": "judge-7"}, "cases": cases}
    Path("run.json").write_text(json.dumps(run | header))


def case(name, failing, rubric="r", **more):
    status = "fail" if failing >= 0.5 else "pass" if failing <= 0.25 else "review"
    scores = {"acceptable": round(1 - failing, 2), "unacceptable": failing}
    return {
        "caseId": name,
        "checks": [{"rubricId": rubric, "status": status, "scores": scores}],
    } | more


def counted_run():
    """TP 60, FP 10, FN 5, TN 115 and 10 in review. Every wrong one is less sure than 0.8."""
    groups = [(60, 0.96, "fail"), (10, 0.62, "pass"), (5, 0.22, "fail"), (115, 0.02, "pass")]
    rows = [(p, label) for count, p, label in [*groups, (10, 0.4, "pass")] for _ in range(count)]
    request = {"latencyMs": 353, "usage": {"inputTokens": 10}}
    write_run(
        [
            case(f"c{n}", p, metadata={"team": "ab"[n % 2]}, request=request)
            for n, (p, _) in enumerate(rows)
        ]
    )
    write_lines(
        "labels.jsonl",
        [{"caseId": f"c{n}", "rubricId": "r", "expected": y} for n, (_, y) in enumerate(rows)],
    )
    return "run.json", "--labels", "labels.jsonl"


def test_a_benchmark_shows_figures_counted_by_hand(report):
    page = report(*counted_run(), "--by", "team", "--target-accuracy", "0.95")
    # Wilson's interval for 60 of 70, from statsmodels.
    assert "Failure precision 85.7% 60 of 70 95% interval 75.7-92.1" in page.text
    rows = page.texts("tr")
    assert {"pass 115 10 10 135", "fail 5 60 0 65"} <= set(rows)
    assert any(row.startswith("a n = 100 85.7% 30 of 35;") for row in rows)
    curve, reliability = page.texts("figure")
    assert all(mark in curve for mark in ("suggested 0.65", "certified 0.80", "Target 95%"))
    assert "Labelled fail" in reliability
    assert page.texts("pre") == [f"[thresholds] pass = {x} fail = {x}" for x in (0.65, 0.8)]
    assert page.texts("p", "verdict") == [
        "The judge catches most (92.3%) of the failures, and most (85.7%) of its alarms are true. "
        "It leaves 5.0% undecided."
    ]
    assert "When the judge says fail, this is how often it is right." in page.text
    assert {"judge-7", "p50 353 ms, p95 353 ms", "2,000 in over 200 requests"} <= set(
        page.texts("dd")
    )
    assert "SIMULATED" not in page.text


def test_markdown_has_the_same_figures(report, cli):
    page = report(*counted_run(), out="page.md")
    assert {"Failure precision 85.7% 75.7-92.1 60 of 70", "fail 5 60 0 65"} <= {*page.texts("tr")}
    printed = cli("report", *counted_run(), "--format", "markdown", "-o", "-")
    assert printed.out == Path("page.md").read_text(encoding="utf-8")


def test_the_same_input_gives_the_same_bytes_and_a_page_loads_nothing(report):
    report(*counted_run(), out="a.html")
    page = report(*counted_run(), out="b.html")
    assert Path("a.html").read_bytes() == Path("b.html").read_bytes()
    addresses = [
        v for _, attrs in page.tags for k, v in attrs.items() if k.endswith(("href", "src"))
    ]
    assert {address[0] for address in addresses} == {"#"}


def test_a_benchmark_file_shows_its_gates(report, cli):
    assert cli("benchmark", *counted_run(), "--min-recall", "0.99", "-o", "b.json").code == 1
    page = report("b.json", out="page.md")
    assert "Gates failed." in page.text
    assert "Failure recall 92.3% 83.2-96.7 60 of 65" in page.texts("tr")


def test_a_threshold_from_a_tuning_run(report):
    counted_run()
    Path("run.json").rename("tuning.json")
    write_run([case(f"h{n}", 0.9) for n in range(4)])
    write_lines(
        "h.jsonl", [{"caseId": f"h{n}", "rubricId": "r", "expected": "pass"} for n in (0, 1)]
    )
    tuning = ("--tuned-on", "tuning.json", "--tuned-labels", "labels.jsonl")
    page = report("run.json", "--labels", "h.jsonl", "--target-accuracy", 0.95, *tuning, out="p.md")
    assert "Suggested: 0.65, picked on the tuning run" in page.text
    assert "misses the target" in page.text


def test_a_simulated_run_is_marked_at_the_top_and_on_each_chart(report, cli):
    assert cli("run", "--mode", "simulated", "-o", "run.json").code == 0
    labels = ("--labels", EXAMPLE / "labels.holdout.jsonl")
    page = report("run.json", *labels)
    assert page.texts("body")[0].startswith("SIMULATED.")
    assert {"SIMULATED" in chart for chart in page.texts("svg")} == {True}
    assert page.texts("dd").count("not measured") == 3
    assert "jevsim-simulated" in page.texts("dd")
    for flags in ((), labels):
        assert "SIMULATED." in report("run.json", *flags, out="page.md").texts("blockquote")[0]


def test_one_simulated_answer_voids_the_measurements(report):
    summary = {"latencyMs": {"p50": 1, "p95": 2}, "usage": {"inputTokens": 0}}
    cases = [case("a", 0.9, request={"simulated": True}), case("b", 0.1)]
    write_run(cases, summary=summary, cost={"estimatedUsd": 0})
    page = report("run.json")
    assert page.texts("body")[0].startswith("SIMULATED.")
    assert page.texts("dd").count("not measured") == 3


def test_answers_show_the_published_figures(report, cli):
    source = FIXTURES / "published" / "jev-helpsteer2.csv"
    cli("import", "csv", source, "-o", "run.json", "--labels-out", "labels.jsonl")
    page = report("run.json", "--labels", "labels.jsonl")
    for figure in ("Accuracy 41.3% 619 of 1,500", "(ECE) 0.197", "probability score 0.149"):
        assert figure in page.text
    assert len(page.texts("svg")) == 2
    assert "an unnamed model" in page.texts("dd")


def test_many_options_give_the_commonest_confusions(report):
    options = [f"o{n}" for n in range(20)]
    answer = {"type": "choice", "probabilities": dict.fromkeys(options, 0) | {"o1": 1}}
    check = {"rubricId": "r", "status": "skipped", "answers": {"r": answer}}
    write_run([{"caseId": name, "checks": [check]} for name in "abc"])
    labels = zip("abc", ("o1", "o7", "o7"), strict=True)
    write_lines("labels.jsonl", [{"caseId": c, "rubricId": "r", "answer": a} for c, a in labels])
    rows = report("run.json", "--labels", "labels.jsonl", out="page.md").texts("tr")
    assert rows[-2:] == ["Labelled Judged Answers", "o7 o1 2"]


RESPONSE = "Intro: It is 🚲 day. Rides are free. Helmets cost $9."


def sentence_run(statuses):
    texts = ("It is 🚲 day.", "Rides are free.", "Helmets cost $9.")
    parts = [
        {"id": f"s{n}", "text": text, "start": start, "end": start + len(text), "status": status}
        for n, (text, status) in enumerate(zip(texts, statuses, strict=True), 1)
        for start in [RESPONSE.index(text)]
    ]
    result = case("a", 0.9 if "fail" in statuses else 0.1)
    result["checks"][0]["parts"] = parts
    write_run([result])
    write_lines("cases.jsonl", [{"id": "a", "input": "How much?", "output": RESPONSE}])


def test_a_run_alone_marks_the_failing_sentence(report):
    sentence_run(["pass", "fail", "pass"])
    page = report("run.json", out="page.md")
    assert page.texts("blockquote") == [RESPONSE.removeprefix("Intro: ")]
    assert "Rides are free." in page.texts("strong")
    whole = report("run.json", "--dataset", "cases.jsonl", out="page.md")
    assert whole.texts("blockquote") == [RESPONSE]
    assert "Rides are free." in whole.texts("strong")
    assert "Input: How much?" in whole.texts("p")


def test_a_missed_sentence_is_marked_as_the_labels(report):
    sentence_run(["pass", "pass", "pass"])
    labels = [{"caseId": "a", "rubricId": name, "expected": "fail"} for name in ("r", "r#s3")]
    write_lines("labels.jsonl", labels)
    page = Parsed(Run.load("run.json").benchmark("labels.jsonl")._repr_html_())
    assert set(page.texts("mark", "label")) == {"only the labels fail this", "Helmets cost $9."}
    assert page.texts("mark", "judge") == []


def test_a_long_run_and_a_long_response_make_short_markdown(report):
    output = "word " * 20_000 + "WRONG" + " word" * 20_000
    part = {"id": "v1", "text": "WRONG", "start": 100_000, "end": 100_005, "status": "fail"}
    cases = [case(f"c{n}", 0.6) for n in range(500)] + [case("last", 0.99)]
    cases[-1]["checks"][0]["parts"] = [part]
    write_run(cases)
    outputs = [{"id": f"c{n}", "output": "x"} for n in range(500)]
    write_lines("cases.jsonl", [*outputs, {"id": "last", "output": output}])
    page = report("run.json", "--dataset", "cases.jsonl", out="page.md")
    assert "Failures: 50 of 501, the likeliest to fail first" in page.texts("summary")
    assert "word WRONG word" in page.texts("blockquote")[0]
    assert Path("page.md").stat().st_size < 3_000


def test_another_dataset_is_refused(cli):
    cli("run", "--mode", "simulated", "-o", "run.json")
    text = (EXAMPLE / "dataset.holdout.jsonl").read_text(encoding="utf-8")
    Path("edited.jsonl").write_text(text.replace('"output": "', '"output": "No. '), "utf-8")
    datasets = {"edited.jsonl": "has changed", EXAMPLE / "dataset.tuning.jsonl": "there is no case"}
    for dataset, message in datasets.items():
        done = cli("report", "run.json", "--dataset", dataset, "-o", "page.md")
        assert (done.code, message in done.text) == (3, True)


@pytest.mark.parametrize("out", ["page.html", "page.md"])
@pytest.mark.parametrize("flags", [(), ("--labels", "labels.jsonl", "--by", HOSTILE)])
def test_users_text_stays_text(report, out, flags):
    rubric = HOSTILE.replace("#", "")
    result = case(HOSTILE, 0.9, rubric, metadata={HOSTILE: HOSTILE})
    part = {"id": "s1", "text": HOSTILE, "status": "fail"}
    answers = {"q": {"type": "choice", "probabilities": {HOSTILE: 0.9, "b": 0.1}}}
    result["checks"][0] |= {"reason": HOSTILE, "parts": [part], "answers": answers}
    write_run([result], provider={"model": HOSTILE}, mode=HOSTILE, runId=HOSTILE)
    label = {"caseId": HOSTILE, "rubricId": rubric, "expected": "pass", "answer": "b"}
    write_lines("labels.jsonl", [label | {"note": HOSTILE}])
    page = report("run.json", *flags, out=out)
    # An HTML page has its data and its own script, and links only to itself.
    tags = [tag for tag, attrs in page.tags if not attrs.get("href", "").startswith("#")]
    assert [tag for tag in tags if tag in ("script", "img", "a")] == ["script"] * 2 * out.endswith(
        ".html"
    )
    assert "c" not in page.texts("strong") and "e" not in page.texts("h1")
    assert "\x1b" not in Path(out).read_text(encoding="utf-8")
    assert page.text.count("<script>x</script>|![a](b) **c** $d$") >= 4
    assert out.endswith(".html") or "@all" not in page.text


@given(st.text("ab1 .)-+=#>*_`~[]()<>!|\\&;:$\n\t\x1b", min_size=1).filter(str.strip))
def test_escaped_markdown_renders_as_the_text(text):
    shown = printable(" ".join(text.split()))
    for template, tag in (("{}", "p"), ("| h |\n|--|\n| {} |", "td")):
        page = Parsed(MARKDOWN.render(template.format(escape(text))))
        assert [found.replace("\u2060", "") for found in page.texts(tag)] == [shown]


@pytest.mark.parametrize(
    ("command", "charts"),
    [("labels-needed", 2), ("threshold-transfer", 2), ("power", 1), ("flakiness run.json", 1)],
)
def test_an_experiment_has_charts_and_the_terminals_conclusion(report, cli, command, charts):
    write_run([case("edge", 0.5)], thresholds={"pass": 0.75, "fail": 0.5})
    done = cli("experiment", *command.split(), "--trials", 10, "-o", "result.json")
    assert done.code == 0, done.text
    page = report("result.json")
    assert ["SIMULATED" in chart for chart in page.texts("svg")] == [True] * charts
    assert page.texts("p", "strong")[0] in done.text
    assert report("result.json", out="page.md").texts("tr")


def test_a_run_with_nothing_decided_or_no_cases(report):
    write_run([{"caseId": "a", "checks": [{"rubricId": "r", "status": "review"}]}])
    write_lines("labels.jsonl", [{"caseId": "a", "rubricId": "r", "expected": "fail"}])
    page = report("run.json", "--labels", "labels.jsonl")
    assert "Failure precision n/a 0 of 0" in page.text
    assert "No automation curve" in page.text
    write_run([])
    assert "The judge made 0 checks" in report("run.json").text


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("missing.json -o p.html", "Check the path"),
        (". -o p.html", "Check the path"),
        ("labels.jsonl -o p.html", "line 2"),
        ("list.json -o p.html", "no run, benchmark or experiment"),
        ("run.json -o run.json", "Write to another path"),
        ("run.json --labels labels.jsonl -o labels.jsonl", "Write to another path"),
        ("run.json --by team -o p.html", "--by needs --labels"),
        ("run.json --target-accuracy 0 -o p.html", "needs --labels"),
        ("run.json --labels labels.jsonl --tuned-on b.json -o p.html", "needs --target-accuracy"),
        ("b.json --labels labels.jsonl -o p.html", "is for a run"),
        ("b.json -o p.html", "a figure is missing"),
    ],
)
def test_bad_input(cli, args, message):
    counted_run()
    frozen = FROZEN / "benchmark-v1.json"
    Path("b.json").write_text(frozen.read_text().replace('decidedShare":{', 'x":{'))
    Path("list.json").write_text("[]")
    done = cli("report", *args.split())
    assert (done.code, message in done.text, Path("p.html").exists()) == (3, True, False), done.text
