"""An unmodified agent in each framework records, replays and simulates.

    python3 scripts/dev.py test-agents

Each looks up order 17 with a tool, and gives a typed result. The recordings are made of a server
on loopback that plays the model and shares no code with jevsim. Nothing here skips: a framework
that is not installed fails its tests.
"""

import asyncio
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Literal

import pytest
from pydantic import BaseModel, Field

import jevsim

os.environ |= {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
}
pytestmark = pytest.mark.filterwarnings("error:jevsim")

QUESTION = "Where is order 17?"
MODEL = "gpt-4.1"
LOOKED_UP = []


class Order(BaseModel):
    status: Literal["unknown", "packed", "shipped"]
    parcels: int = Field(ge=1)


PACKED = Order(status="packed", parcels=2)
MINIMAL = Order(status="unknown", parcels=1)


def find_order(order_id: int) -> str:
    """Look up an order."""
    LOOKED_UP.append(order_id)
    return "In the warehouse."


def pydantic_ai_agent(model=f"openai-chat:{MODEL}", stream=False):
    from pydantic_ai import Agent

    agent = Agent(model, tools=[find_order], output_type=Order)

    async def streamed():
        async with agent.run_stream(QUESTION) as result:
            return await result.get_output()

    return asyncio.run(streamed()) if stream else asyncio.run(agent.run(QUESTION)).output


def langgraph_agent():
    from langchain.agents import create_agent
    from langchain.agents.structured_output import ToolStrategy

    graph = create_agent(f"openai:{MODEL}", [find_order], response_format=ToolStrategy(Order))
    return graph.invoke({"messages": [("user", QUESTION)]})["structured_response"]


def tool_loop(complete):
    """The conversation up to the model's first answer in words."""
    fields = {"type": "object", "properties": {"order_id": {"type": "integer"}}}
    tools = [{"type": "function", "function": {"name": "find_order", "parameters": fields}}]
    messages = [{"role": "user", "content": QUESTION}]
    message = complete(model=MODEL, messages=messages, tools=tools).choices[0].message
    for call in message.tool_calls or ():
        result = find_order(**json.loads(call.function.arguments))
        messages.append(message.model_dump(exclude_none=True))
        messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return messages


def litellm_agent():
    import litellm

    messages = tool_loop(litellm.completion)
    reply = litellm.completion(model=MODEL, messages=messages, response_format=Order)
    return Order.model_validate_json(reply.choices[0].message.content)


def instructor_agent():
    import instructor
    import openai

    with openai.OpenAI() as client:
        messages = tool_loop(client.chat.completions.create)
        typed = instructor.from_openai(client)
        order = typed.create(model=MODEL, messages=messages, response_model=Order)
    return Order(**order.model_dump())


def openai_agent(stream=False):
    from agents import Agent, RunConfig, Runner, function_tool
    from agents.models.openai_provider import OpenAIProvider

    agent = Agent(name="orders", model=MODEL, tools=[function_tool(find_order)], output_type=Order)
    config = RunConfig(model_provider=OpenAIProvider(), tracing_disabled=True)

    async def streamed():
        result = Runner.run_streamed(agent, QUESTION, run_config=config)
        assert [event async for event in result.stream_events()]
        return result

    running = streamed() if stream else Runner.run(agent, QUESTION, run_config=config)
    return asyncio.run(running).final_output


def geval(model=MODEL, **options):
    from deepeval.metrics import GEval
    from deepeval.test_case import LLMTestCase, SingleTurnParams

    shown = [SingleTurnParams.ACTUAL_OUTPUT]
    metric = GEval("Tone", shown, criteria="Is it polite?", model=model, **options)
    metric.measure(LLMTestCase(input=QUESTION, actual_output="Packed."), _show_indicator=False)
    return metric.score, metric.reason


def decide(body):
    """The name of the tool to call, if any, and the JSON to give."""
    names = [tool.get("function", tool)["name"] for tool in body.get("tools", ())]
    conversation = json.dumps(body.get("messages") or body["input"])
    if "Evaluation Criteria" in conversation:
        return None, {"steps": ["Read it."]}
    if "Evaluation Steps" in conversation:
        return None, {"reason": "It is curt.", "score": 4}
    if "find_order" in names and "warehouse" not in conversation:
        return "find_order", {"order_id": 17}
    return next((name for name in names if name != "find_order"), None), PACKED.model_dump()


def chat_reply(tool, text):
    call = {"id": "call_1", "type": "function", "function": {"name": tool, "arguments": text}}
    message = {"role": "assistant"} | ({"tool_calls": [call]} if tool else {"content": text})
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if tool else "stop"}
    usage = {"prompt_tokens": 5, "completion_tokens": 5, "total_tokens": 10}
    return {"object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def responses_reply(tool, text):
    part = {"type": "output_text", "text": text, "annotations": []}
    item = {"type": "message", "role": "assistant", "content": [part]}
    if tool:
        item = {"type": "function_call", "call_id": "call_1", "name": tool, "arguments": text}
    output = [item | {"id": "item_1", "status": "completed"}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": output}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.calls += 1
        tool, value = decide(body)
        write = chat_reply if "messages" in body else responses_reply
        reply = json.dumps({"id": "made-up", "model": MODEL} | write(tool, json.dumps(value)))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(reply)))
        self.end_headers()
        self.wfile.write(reply.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def running_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def server(running_server, loopback_only, monkeypatch, tmp_path):
    url = f"http://127.0.0.1:{running_server.server_port}"
    monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", url)
    monkeypatch.chdir(tmp_path)
    running_server.calls = 0
    LOOKED_UP.clear()
    return running_server


AGENTS = [pydantic_ai_agent, langgraph_agent, litellm_agent, instructor_agent, openai_agent]
VARIANTS = {
    "pydantic-ai streamed": lambda: pydantic_ai_agent(stream=True),
    "pydantic-ai on responses": lambda: pydantic_ai_agent(f"openai-responses:{MODEL}"),
    "pydantic-ai on anthropic": lambda: pydantic_ai_agent("anthropic:claude-sonnet-5-5"),
    "openai agents streamed": lambda: openai_agent(stream=True),
}
EVERY = [*AGENTS, *(pytest.param(agent, id=name) for name, agent in VARIANTS.items())]


@pytest.mark.parametrize("agent", [*AGENTS, geval])
def test_it_records_and_then_replays_with_no_key(agent, server, monkeypatch):
    expected = (0.4, "It is curt.") if agent is geval else PACKED
    with monkeypatch.context() as patch:
        patch.setenv("OPENAI_API_KEY", "sk-made-up-0123456789")
        with jevsim.use("record", cassette="tape.jsonl"):
            assert agent() == expected
    assert server.calls == 2
    with jevsim.use("replay", cassette="tape.jsonl") as replay:
        assert agent() == expected
    assert (server.calls, [sent.source for sent in replay.requests]) == (2, ["cassette"] * 2)
    assert ([] if agent is geval else [17, 17]) == LOOKED_UP


@pytest.mark.parametrize("agent", EVERY)
def test_it_finishes_unscripted(agent, server):
    with jevsim.use("simulated") as sim:
        assert agent() == MINIMAL
    assert (server.calls, sim.simulated) == (0, True)
    assert len(sim.requests) <= 2


@pytest.mark.parametrize("agent", EVERY)
def test_one_script_steers_every_framework(agent, server):
    with jevsim.use("simulated") as sim:
        sim.script(tool_calls={"find_order": {"order_id": 17}})
        sim.script(PACKED, when="warehouse")
        assert agent() == PACKED
    assert (server.calls, LOOKED_UP) == (0, [17])


@pytest.mark.parametrize("async_mode", [False, True])
@pytest.mark.parametrize("model", [MODEL, "gpt-5", "gpt-3.5-turbo"])
def test_geval_simulates(model, async_mode, server):
    with jevsim.use("simulated") as sim:
        assert geval(model, async_mode=async_mode) == (0, "simulated")
        sim.script({"score": 9, "reason": "Kind."}, when="Evaluation Steps")
        assert geval(model, async_mode=async_mode) == (0.9, "Kind.")
    assert server.calls == 0


@pytest.mark.parametrize("name", ["AnswerRelevancy", "Faithfulness", "Bias", "ContextualRecall"])
def test_deepevals_other_metrics_run_simulated(name):
    from deepeval import metrics
    from deepeval.test_case import LLMTestCase

    case = LLMTestCase(
        input=QUESTION, actual_output="Packed.", expected_output="Packed.", retrieval_context=["a"]
    )
    with jevsim.use("simulated") as sim:
        metric = getattr(metrics, f"{name}Metric")(model=MODEL)
        assert 0 <= metric.measure(case, _show_indicator=False) <= 1
    assert sim.simulated
