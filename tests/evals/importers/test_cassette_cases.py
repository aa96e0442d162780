import json

import pytest

from tests.evals.importers.helpers import read_jsonl, write_jsonl

USER = {"role": "user", "content": "Refund me."}
ARGUMENTS = '{"amount": 18}'
FUNCTION = {"name": "refund", "arguments": ARGUMENTS}
CHAT_CALL = {"role": "assistant", "tool_calls": [{"id": "c", "function": FUNCTION}]}
RESPONSES_CALL = {"type": "function_call", "call_id": "c", **FUNCTION}
RESPONSES_TEXT = {"role": "assistant", "content": [{"type": "output_text", "text": "All done."}]}
USE = {"type": "tool_use", "id": "c", "name": "refund", "input": {"amount": 18}}


def sse(*events):
    return "".join(f"event: x\r\ndata: {json.dumps(event)}\r\n\r\n" for event in events)


def chunk(finish=None, **delta):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}


def chat(text):
    return {"choices": [{"message": {"role": "assistant", "content": text}}]}


def claude_stream(block, field, *pieces):
    return sse(
        {"type": "message_start", "message": {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *({"type": "content_block_delta", "index": 0, "delta": {field: p}} for p in pieces),
        {"type": "message_stop"},
    )


def completed(id_, item):
    return sse({"type": "response.completed", "response": {"id": id_, "output": [item]}})


# For each API its two requests, then their replies as plain bodies and as streams.
APIS = {
    "/v1/chat/completions": (
        [
            {"messages": [USER]},
            {
                "messages": [
                    {"role": "system", "content": "Be fair."},
                    USER,
                    CHAT_CALL,
                    {"role": "tool", "tool_call_id": "c", "content": "Ok"},
                ]
            },
        ],
        [{"choices": [{"message": CHAT_CALL}]}, chat("All done.")],
        [
            sse(chunk(tool_calls=[{"index": 0, "id": "c", "function": FUNCTION}]), chunk("stop")),
            sse(chunk(content="All "), chunk(content="done."), chunk("stop")) + "data: [DONE]\n\n",
        ],
    ),
    "/v1/responses": (
        [
            {"input": "Refund me."},
            {
                "instructions": "Be fair.",
                "previous_response_id": "r1",
                "input": [{"type": "function_call_output", "call_id": "c", "output": "Ok"}],
            },
        ],
        [{"id": "r1", "output": [RESPONSES_CALL]}, {"id": "r2", "output": [RESPONSES_TEXT]}],
        [completed("r1", RESPONSES_CALL), completed("r2", RESPONSES_TEXT)],
    ),
    "/v1/messages": (
        [
            {"messages": [USER]},
            {
                "system": [{"type": "text", "text": "Be fair."}],
                "messages": [
                    USER,
                    {"role": "assistant", "content": [USE]},
                    {
                        "role": "user",
                        "content": [{"type": "tool_result", "tool_use_id": "c", "content": "Ok"}],
                    },
                ],
            },
        ],
        [
            {"role": "assistant", "content": [USE]},
            {"role": "assistant", "content": [{"type": "text", "text": "All done."}]},
        ],
        [
            claude_stream(USE | {"input": {}}, "partial_json", ARGUMENTS[:5], ARGUMENTS[5:]),
            claude_stream({"type": "text", "text": ""}, "text", "All ", "done."),
        ],
    ),
}


def line(key, path, body, reply, status=200, **headers):
    content = {"text": reply} if isinstance(reply, str) else {"body": reply}
    return {
        "v": 1,
        "key": str(key),
        "recordedAt": None,
        "latencyMs": None,
        "request": {"method": "POST", "path": path, "body": body},
        "response": {"status": status, "headers": headers, **content},
    }


def convert(cli, lines):
    source = write_jsonl("a.jsonl", lines)
    outcome = cli("dataset", "cassette", source, "-o", "out", "--holdout", "0")
    assert outcome.code == 0, outcome.text
    return read_jsonl("out/dataset.jsonl"), outcome.text


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("path", APIS)
def test_a_turn_with_a_tool_call_is_one_case(cli, path, streamed):
    bodies, *replies = APIS[path]
    (case,), text = convert(cli, [line(n, path, bodies[n], replies[streamed][n]) for n in (0, 1)])
    assert (case["policy"], case["input"], case["output"]) == (
        "Be fair.",
        "Refund me.",
        "All done.",
    )
    (event,) = case["toolEvents"]
    assert tuple(event.values()) == ("t1", "refund", "success", {"amount": 18}, "Ok")
    assert "Left out 1 exchange ending in a tool call" in text


def test_what_is_no_real_reply_is_left_out_and_named(cli):
    path, asked = "/v1/chat/completions", {"messages": [USER]}
    continued = {"messages": [USER, {"role": "assistant", "content": "Invented."}, USER]}
    lines = [
        line("a", path, asked, chat("Real.")),
        line("a", path, asked, chat("Real.")),
        line("b", path, asked, chat("Invented."), **{"x-jevsim-simulated": "true"}),
        line("c", path, asked, chat("Also.") | {"model": "jevsim-simulated"}),
        line("d", path, continued, chat("Real, too.")),
        line("e", "/v1/systemone", {}, {}),
        line("f", path, asked, {"error": {"message": "Busy."}}),
        line("g", path, asked, sse(chunk(content="Half"))),
        line("h", path, asked, {"choices": [1]}),
        line("i", "/v1/responses", {"previous_response_id": "gone", "input": "Hi"}, {"output": []}),
        line("a", path, asked, chat("Another.")),
    ]
    cases, text = convert(cli, lines)
    assert [(case["id"], case["output"]) for case in cases] == [("a", "Real."), ("a-2", "Another.")]
    for note in (
        "as an earlier one: a.jsonl:2.",
        "2 exchanges with a simulated reply, which no model wrote: a.jsonl:3, a.jsonl:4.",
        "earlier in the conversation: a.jsonl:5.",
        "/v1/systemone, which is no chat that this command reads: a.jsonl:6.",
        "error for a reply: a.jsonl:7.",
        "reply's end: a.jsonl:8.",
        "can't be read: a.jsonl:9.",
        "the provider holds: a.jsonl:10.",
    ):
        assert note in text


def test_real_recordings_of_a_chain_of_calls(cli, shared):
    source = shared / "openai-cassettes/test_tool_use_chain_of_two_calls.yaml"
    assert cli("cassette", "import", source, "-o", "real.jsonl").code == 0
    (case,), _ = convert(cli, read_jsonl("real.jsonl"))
    assert [event["status"] for event in case["toolEvents"]] == ["success", "success"]
    assert case["output"] == "YES"
