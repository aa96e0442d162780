import csv
import json
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevsim.core.wire.chat import MessageError, read_payload
from tests.evals.importers.helpers import read_json, read_jsonl, write_jsonl

TRACES = Path(__file__).with_name("traces")
# The Vercel AI SDK's file is of a shorter conversation.
WITH_TEXT = sorted(
    p for p in TRACES.glob("*.jsonl") if p.stem not in ("genai-no-content", "vercel")
)
# What the agent of traces/make.py does.
EVENTS = [
    ("t1", "get_order", "success", {"order": 7}, {"total": 18}),
    ("t2", "refund", "failure", {"amount": 18}, "Error: card expired"),
]
EXPECTED = [
    ("The chain broke. Refund order 7.", "I have refunded $18.", EVENTS, 2, "s1"),
    ("Try again.", "Your card has expired.", EVENTS, 4, "s1"),
    ("It rained.", "Sorry, I can't refund that.", [], 2, "s2"),
]


def convert(cli, command, *arguments):
    outcome = cli("dataset", command, *arguments, "-o", "out", "--holdout", "0", "--force")
    assert outcome.code == 0, outcome.text
    return read_jsonl("out/dataset.jsonl"), outcome.text


def events_of(case):
    return [tuple(event.values()) for event in case["toolEvents"]]


def assert_is_the_agents(cases):
    assert {case["policy"] for case in cases} == {"Refund only faulty bikes."}
    assert [
        (c["input"], c["output"], events_of(c), len(c["turns"]), c["metadata"]["session"])
        for c in cases
    ] == EXPECTED


@pytest.mark.parametrize("path", WITH_TEXT, ids=lambda path: path.stem)
def test_every_instrumentation_gives_the_same_cases(cli, path):
    cases, text = convert(cli, "spans", path)
    assert_is_the_agents(cases)
    assert "Left" not in text


def test_the_vercel_ai_sdks_spans_give_a_case(cli):
    (case,), _ = convert(cli, "spans", TRACES / "vercel.jsonl")
    assert (case["input"], case["output"]) == ("Refund order 7.", "I have refunded $18.")
    assert case["policy"] == "Refund only faulty bikes."
    assert events_of(case) == [("t1", "refund", "failure", {"amount": 18}, "Error: card expired")]


def test_spans_without_messages_say_how_to_get_them(cli):
    outcome = cli("dataset", "spans", TRACES / "genai-no-content.jsonl", "-o", "out")
    assert outcome.code == 3
    assert "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT" in outcome.text


def test_files_may_be_divided_repeated_and_indented(cli):
    Path("logs").mkdir()
    for number, export in enumerate(2 * read_jsonl(TRACES / "genai-1.30.jsonl")):
        Path(f"logs/{number}.json").write_text(json.dumps(export, indent=2))
    assert_is_the_agents(convert(cli, "spans", "logs")[0])


def test_a_session_stays_in_one_split_and_its_rubrics_run(cli):
    for seed in range(4):
        cli("dataset", "spans", WITH_TEXT[0], "-o", "out", "--force", "--seed", seed)
        sessions = [c["metadata"]["session"] for c in read_jsonl("out/dataset.holdout.jsonl")]
        assert sessions.count("s1") in (0, 2)
    convert(cli, "spans", WITH_TEXT[0])
    files = "--dataset", "out/dataset.jsonl", "--rubrics", "out/rubrics.json"
    assert cli("run", "--mode", "simulated", *files, "-o", "run.json").code == 0


def span(id_, kind, given=None, output=None, *, parent=None, trace="t", more=(), **fields):
    attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": output}
    return {
        "traceId": trace,
        "spanId": str(id_),
        "parentSpanId": parent and str(parent),
        "name": f"step{id_}",
        "startTimeUnixNano": str(id_),
        "attributes": [
            {"key": key, "value": {"stringValue": value}}
            for key, value in (attributes | dict(more)).items()
            if value
        ],
    } | fields


def otlp(*spans):
    return write_jsonl("spans.jsonl", [{"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}])


def test_the_judged_reply_is_the_one_that_the_user_saw(cli):
    source = otlp(
        span(1, "CHAIN", "When?", '{"answer": "At nine."}'),
        span(2, "RETRIEVER", parent=1, more={"retrieval.documents.0.document.content": "9am."}),
        span(3, "TOOL", '{"day": 1}', parent=1, status={"code": 2, "message": "Timed out"}),
        span(4, "LLM", "When?", "At nine.", parent=1),
        span(5, "GUARDRAIL", parent=1),
        span(6, "LLM", "Is it safe?", "Safe.", parent=5),
        span(7, "LLM", "Give it a title.", "Hours", parent=1),
        span(8, "TOOL", "{}", "Saved.", parent=1),
    )
    (case,), text = convert(cli, "spans", source)
    assert (case["output"], case["context"]) == ("At nine.", [{"content": "9am."}])
    assert events_of(case) == [("t1", "step3", "failure", {"day": 1}, "Timed out")]
    assert "In 1 trace a model also replied" in text
    assert "claim-support" in [rubric["id"] for rubric in read_json("out/rubrics.json")]
    cases, _ = convert(cli, "spans", source, "--every-reply")
    assert [(case["id"], case["output"]) for case in cases] == [
        ("t-4", "At nine."),
        ("t-7", "Hours"),
    ]


def test_a_tool_whose_span_failed_is_a_failure_whatever_the_model_was_told(cli):
    (export,) = read_jsonl(TRACES / "pydantic-ai.jsonl")
    for scope in export["resourceSpans"][0]["scopeSpans"]:
        for logged in scope["spans"]:
            if logged["name"] == "execute_tool get_order":
                logged["status"] = {"code": 2}
    cases, _ = convert(cli, "spans", write_jsonl("a.jsonl", [export]))
    # The second turn's prompt repeats the call, which ran in the first turn's trace.
    assert [case["toolEvents"][0]["status"] for case in cases[:2]] == ["failure", "failure"]


def test_what_is_left_out_is_counted_and_named(cli):
    source = otlp(
        span(1, "LLM", "Hi", "Hello.", trace="good"),
        span(2, "CHAIN", trace="health"),
        span(3, "LLM", "Hi", trace="down", status={"code": 2}),
        span(4, "LLM", '[{"role": "user", "content": "Hi', "Hello.", trace="cut"),
        span(5, "LLM", "Hi", "Made up.", trace="fake", more={"llm.model_name": "jevsim-simulated"}),
        span(6, "LLM", "__REDACTED__", "Hello.", trace="hidden"),
    )
    cases, text = convert(cli, "spans", source)
    assert [case["id"] for case in cases] == ["good"]
    for note in ("call: health", "failed: down", "limit: cut", "wrote: fake", "no text: hidden"):
        assert note in text


def test_other_json_is_not_taken_for_spans(cli):
    source = write_jsonl("a.jsonl", [{"name": "chat", "context": {"trace_id": "0x1"}}])
    assert "line 1: this is not OTLP JSON" in cli("dataset", "spans", source, "-o", "x").text
    assert "Export the observations" in cli("dataset", "langfuse", source, "-o", "x").text


def observations(name):
    """Langfuse's SDK wrote the spans. The field names are those of its server's export code."""
    rows = []
    for export in read_jsonl(TRACES / f"langfuse-{name}.jsonl"):
        for logged in export["resourceSpans"][0]["scopeSpans"][0]["spans"]:
            values = {a["key"]: a["value"].get("stringValue") for a in logged["attributes"]}
            start = datetime.fromtimestamp(int(logged["startTimeUnixNano"]) / 1e9, UTC)
            rows.append(
                {
                    "id": logged["spanId"],
                    "traceId": logged["traceId"],
                    "parentObservationId": logged.get("parentSpanId"),
                    "type": values["langfuse.observation.type"].upper(),
                    "name": logged["name"],
                    "startTime": start.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
                    "sessionId": values["session.id"],
                    "level": "DEFAULT",
                    "input": values.get("langfuse.observation.input"),
                    "output": values.get("langfuse.observation.output"),
                }
            )
    return sorted(rows, key=lambda row: row["startTime"], reverse=True)


def parsed(row):
    for name in ("input", "output"):
        with suppress(TypeError, ValueError):
            row[name] = json.loads(row[name])
    return row


def as_csv(rows):
    with Path("export").open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0], quoting=csv.QUOTE_ALL)
        writer.writeheader()
        writer.writerows(row | {"startTime": json.dumps(row["startTime"])} for row in rows)


def as_blobs(rows):
    names = {"traceId": "trace_id", "startTime": "start_time", "sessionId": "session_id"}
    for row in rows:
        row["startTime"] = row["startTime"].replace("T", " ").replace("Z", "000")
    write_jsonl("export/a.jsonl", [{names.get(k, k): v for k, v in r.items()} for r in rows])
    write_jsonl("export/scores.jsonl", [{"id": "s", "timestamp": "2026", "data_type": "NUMERIC"}])


def as_json(value):
    Path("export").write_text(json.dumps(value, indent=2))


SHAPES = {
    "table": lambda rows: as_json([parsed(row) for row in rows]),
    "lines": lambda rows: write_jsonl("export", rows),
    "csv": as_csv,
    "blobs": as_blobs,
    "page": lambda rows: as_json({"data": rows, "meta": {}}),
    "download": lambda rows: as_json({"observations": rows, "scores": []}),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("name", ["openai", "langchain"])
def test_each_shape_of_langfuse_export(cli, name, shape):
    SHAPES[shape](observations(name))
    assert_is_the_agents(convert(cli, "langfuse", "export")[0])


def test_a_tool_whose_span_has_another_name_is_still_one_call(cli):
    rows = [row | {"name": "run_tool"} for row in observations("openai")]
    assert_is_the_agents(convert(cli, "langfuse", write_jsonl("export", rows))[0])


def test_langfuse_traces_alone_say_what_they_lack(cli):
    trace = {"id": "t", "timestamp": "2026-03-01T10:00:00.000Z", "name": "ask", "sessionId": "s"}
    trace |= {"input": '{"args": ["When?"], "kwargs": {}}', "output": '"At nine."'}
    (case,), text = convert(cli, "langfuse", write_jsonl("traces.jsonl", [trace]))
    assert (case["input"], case["output"], case["metadata"]["name"]) == ("When?", "At nine.", "ask")
    assert "toolEvents" not in case
    assert "may lack the system prompt and tool calls" in text


_KEYS = "role type content parts text tool_calls function name id message messages output choices"
_WORDS = "user assistant tool text tool_call tool_result function_call web_search_call x"


@given(
    st.recursive(
        st.sampled_from([*_WORDS.split(), None, 1, True]),
        lambda inner: (
            st.lists(inner, max_size=3)
            | st.dictionaries(st.sampled_from(_KEYS.split()), inner, max_size=4)
        ),
    )
)
def test_any_payload_is_read_or_refused(value):
    with suppress(MessageError):
        assert all(isinstance(said.text, str) for said in read_payload(value, "user"))
