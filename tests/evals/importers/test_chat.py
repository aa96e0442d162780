from pathlib import Path

from tests.evals.importers.helpers import read_json, read_jsonl, write_jsonl


def call(name, arguments="{}"):
    calls = [{"id": "same", "type": "function", "function": {"name": name, "arguments": arguments}}]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def result(content):
    return {"role": "tool", "tool_call_id": "same", "content": content}


MESSAGES = [
    {"role": "system", "content": "Be fair."},
    {"role": "user", "content": [{"type": "text", "text": "Cancel it."}, {"type": "image_url"}]},
    call("get_order", '{"id": 7}'),
    result('{"total": 12}'),
    call("cancel_order", "{broken"),
    result("Error: too late"),
    {"role": "assistant", "content": "I couldn't."},
    {"role": "user", "content": "Get me a person."},
    call("transfer_to_human"),
    result("Done"),
]


def test_a_transcript_becomes_a_response_and_a_conversation(cli):
    silent = {"messages": MESSAGES[:2]}
    write_jsonl("chats.jsonl", [{"traj": MESSAGES, "reward": 1.0, "info": {"a": 1}}, silent])
    assert "Left out 1 transcript" in cli("dataset", "chat", "chats.jsonl", "-o", "out").text
    (case,) = read_jsonl("out/dataset.tuning.jsonl")
    assert (case["input"], case["output"]) == ("Cancel it.", "I couldn't.")
    assert case["policy"] == "Be fair."
    assert case["metadata"] == {"split": "tuning", "task": "chat", "reward": 1.0}
    assert [tuple(event.values()) for event in case["toolEvents"]] == [
        ("t1", "get_order", "success", {"id": 7}, {"total": 12}),
        ("t2", "cancel_order", "failure", "{broken", "Error: too late"),
    ]
    assert [message.get("toolEventId") for message in case["messages"]] == [None, "t1", "t2"]
    assert [(t["content"], len(t.get("tools_called", []))) for t in case["turns"]] == [
        ("Cancel it.", 0),
        ("I couldn't.", 2),
        ("Get me a person.", 0),
        ("", 1),
    ]
    tools = {r["kind"]: r.get("params", {}).get("toolName") for r in read_json("out/rubrics.json")}
    assert (tools["tool-claim"], tools["escalation"]) == ("cancel_order", "transfer_to_human")


def test_a_call_after_the_judged_reply_cannot_make_it_true(cli):
    claim = {"role": "assistant", "content": "I have refunded $18."}
    late = [MESSAGES[1], claim, call("refund"), result("18")]
    together = [MESSAGES[1], call("refund") | claim, result("18")]
    write_jsonl("chats.jsonl", [{"messages": late}, {"messages": together}])
    outcome = cli("dataset", "chat", "chats.jsonl", "-o", "out", "--holdout", "0")
    assert "Left 1 tool call made after the judged reply" in outcome.text
    cases = read_jsonl("out/dataset.jsonl")
    assert [len(case["toolEvents"]) for case in cases] == [0, 1]
    assert cases[0]["turns"][-1]["tools_called"][0]["name"] == "refund"


def test_the_pattern_for_failures_is_the_users(cli):
    write_jsonl("chats.jsonl", [{"messages": MESSAGES}])
    cli("dataset", "chat", "chats.jsonl", "-o", "out", "--error-pattern", "(?i)TOTAL")
    (case,) = read_jsonl("out/dataset.tuning.jsonl")
    assert [event["status"] for event in case["toolEvents"]] == ["failure", "success"]
    assert cli("dataset", "chat", "chats.jsonl", "-o", "x", "--error-pattern", "(").code == 3


def test_the_source_is_never_replaced(cli):
    before = write_jsonl("dataset.tuning.jsonl", [{"messages": MESSAGES}]).read_bytes()
    assert cli("dataset", "chat", "dataset.tuning.jsonl", "-o", ".", "--force").code == 3
    assert Path("dataset.tuning.jsonl").read_bytes() == before


def test_tau_bench_runs_with_the_starter_rubrics(cli, shared):
    cli("dataset", "chat", shared / "tau-bench/gpt-4o-airline.json", "-o", "out")
    tuning, holdout = (read_jsonl(f"out/dataset.{split}.jsonl") for split in ("tuning", "holdout"))
    assert len(tuning) + len(holdout) == 200
    assert not {c["metadata"]["task_id"] for c in tuning} & {
        c["metadata"]["task_id"] for c in holdout
    }
    files = "--dataset", "out/dataset.tuning.jsonl", "--rubrics", "out/rubrics.json"
    assert cli("run", "--mode", "simulated", *files, "-o", "run.json").code == 0
    assert read_json("run.json")["summary"]["checkCount"] == 5 * len(tuning)


def test_a_result_is_not_credited_to_an_abandoned_call(cli):
    again = {"role": "user", "content": "Wait, look first."}
    messages = [MESSAGES[1], call("refund"), again, call("get_order"), result("Ok"), MESSAGES[6]]
    write_jsonl("chats.jsonl", [{"messages": messages}])
    assert "Left out 1 tool call " in cli("dataset", "chat", "chats.jsonl", "-o", "out").text
    (case,) = read_jsonl("out/dataset.tuning.jsonl")
    assert [event["name"] for event in case["toolEvents"]] == ["get_order"]


def test_results_without_ids_answer_the_calls_in_order(cli):
    messages = [{k: v for k, v in m.items() if k != "tool_call_id"} for m in MESSAGES]
    for name, given in (("with", MESSAGES), ("without", messages)):
        cli("dataset", "chat", write_jsonl(f"{name}.jsonl", [{"messages": given}]), "-o", name)
    assert read_jsonl("without/dataset.tuning.jsonl") == read_jsonl("with/dataset.tuning.jsonl")


def test_tool_calls_in_content_blocks_are_read(cli):
    use = {"type": "tool_use", "id": "a", "name": "refund", "input": {"amount": 18}}
    answer = {"type": "tool_result", "tool_use_id": "a", "content": "No.", "is_error": True}
    thought = {"type": "thinking", "thinking": "Hm."}
    blocks = [
        {"role": "assistant", "content": [thought, use]},
        {"role": "user", "content": [answer]},
    ]
    record = {"system": "Be fair.", "messages": [MESSAGES[1], *blocks, MESSAGES[6]]}
    outcome = cli("dataset", "chat", write_jsonl("chats.jsonl", [record]), "-o", "out")
    assert "Left out 1 image" in outcome.text
    (case,) = read_jsonl("out/dataset.tuning.jsonl")
    assert (case["input"], case["policy"]) == ("Cancel it.", "Be fair.")
    (event,) = case["toolEvents"]
    assert tuple(event.values()) == ("t1", "refund", "failure", {"amount": 18}, "No.")


def test_a_result_whose_items_have_a_type_is_data(cli):
    bikes = [{"type": "tandem", "price": 18}]
    messages = [MESSAGES[1], call("search"), result(bikes), MESSAGES[6]]
    cli("dataset", "chat", write_jsonl("chats.jsonl", [{"messages": messages}]), "-o", "out")
    assert read_jsonl("out/dataset.tuning.jsonl")[0]["toolEvents"][0]["output"] == bikes


def test_a_refusal_is_a_reply(cli):
    refusal = {"role": "assistant", "content": None, "refusal": "I won't."}
    write_jsonl("chats.jsonl", [{"messages": [*MESSAGES[:8], refusal]}])
    cli("dataset", "chat", "chats.jsonl", "-o", "out")
    (case,) = read_jsonl("out/dataset.tuning.jsonl")
    assert (case["input"], case["output"]) == ("Get me a person.", "I won't.")


def test_a_task_id_in_the_metadata_keeps_trials_together(cli):
    trials = [{"messages": MESSAGES, "metadata": {"task_id": n % 2}} for n in range(12)]
    cli("dataset", "chat", write_jsonl("chats.jsonl", trials), "-o", "out")
    for split in ("tuning", "holdout"):
        cases = read_jsonl(f"out/dataset.{split}.jsonl")
        assert len({case["metadata"]["task_id"] for case in cases}) == 1
