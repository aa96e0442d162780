"""Write the trace files beside this script, with the real instrumentation packages.

Each file holds the same three requests to a small agent. The model is a script on 127.0.0.1, so
the replies are invented; the spans around them are each package's own. Run it in an environment
of its own, as `python make.py [NAME...]`, after:

    pip install openai anthropic httpx langchain langchain-openai langfuse pydantic-ai-slim \
        opentelemetry-sdk opentelemetry-exporter-otlp-json-file \
        opentelemetry-instrumentation-openai opentelemetry-instrumentation-openai-v2 \
        openinference-instrumentation-openai openinference-instrumentation-anthropic \
        openinference-instrumentation-langchain opentelemetry-util-genai==0.4b0

Each file's `scope` names the version that wrote it.
"""

import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

POLICY = "Refund only faulty bikes."
SESSIONS = {"s1": ["The chain broke. Refund order 7.", "Try again."], "s2": ["It rained."]}
# What the model does, by the last thing that it was told.
STEPS = {
    "The chain broke": ("get_order", {"order": 7}),
    "total": ("refund", {"amount": 18}),
    "card expired": "I have refunded $18.",
    "Try again": "Your card has expired.",
    "It rained": "Sorry, I can't refund that.",
}
SCHEMAS = {
    name: {"type": "object", "properties": {key: {"type": "integer"}}}
    for name, key in (("get_order", "order"), ("refund", "amount"))
}
LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def get_order(order: int):
    """Look up an order."""
    return json.dumps({"total": 18})


def refund(amount: int):
    """Refund an amount."""
    return "Error: card expired"


TOOLS = {"get_order": get_order, "refund": refund}


class Model(BaseHTTPRequestHandler):
    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        last = json.dumps((asked.get("messages") or asked["input"])[-1])
        step = next(step for cue, step in STEPS.items() if cue in last)
        write = {"completions": chat_reply, "responses": responses_reply, "messages": claude_reply}
        reply = {"id": "r", "model": "scripted"} | write[self.path.rpartition("/")[2]](step)
        body = json.dumps(reply).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def chat_reply(step):
    message, reason = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, tuple):
        function = {"name": step[0], "arguments": json.dumps(step[1])}
        call = {"id": f"call_{step[0]}", "type": "function", "function": function}
        message, reason = message | {"content": None, "tool_calls": [call]}, "tool_calls"
    return {
        "object": "chat.completion",
        "created": 1,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0},
    }


def responses_reply(step):
    if isinstance(step, tuple):
        item = {"type": "function_call", "call_id": f"call_{step[0]}", "name": step[0]}
        item["arguments"] = json.dumps(step[1])
    else:
        item = {"type": "message", "id": "m", "role": "assistant", "status": "completed"}
        item["content"] = [{"type": "output_text", "text": step, "annotations": []}]
    return {"object": "response", "created_at": 1, "status": "completed", "output": [item]}


def claude_reply(step):
    block, reason = {"type": "text", "text": step}, "end_turn"
    if isinstance(step, tuple):
        block = {"type": "tool_use", "id": f"call_{step[0]}", "name": step[0], "input": step[1]}
        reason = "tool_use"
    usage = {"input_tokens": 0, "output_tokens": 0}
    reply = {"type": "message", "role": "assistant", "content": [block], "usage": usage}
    return reply | {"stop_reason": reason}


def chat_agent(url, tools=TOOLS):
    from openai import OpenAI

    client = OpenAI(base_url=url, api_key="none")
    offered = [
        {"type": "function", "function": {"name": name, "parameters": schema}}
        for name, schema in SCHEMAS.items()
    ]

    def answer(history, text):
        history.append({"role": "user", "content": text})
        while True:
            messages = [{"role": "system", "content": POLICY}, *history]
            reply = client.chat.completions.create(model="m", messages=messages, tools=offered)
            message = reply.choices[0].message
            history.append(message.model_dump(exclude_none=True))
            if not message.tool_calls:
                return message.content
            for call in message.tool_calls:
                result = tools[call.function.name](**json.loads(call.function.arguments))
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})

    return answer


def responses_agent(url):
    from openai import OpenAI

    client = OpenAI(base_url=url, api_key="none")

    def answer(history, text):
        history.append({"role": "user", "content": text})
        while True:
            reply = client.responses.create(model="m", instructions=POLICY, input=list(history))
            (item,) = reply.output
            history.append(item.model_dump(exclude_none=True))
            if item.type == "message":
                return
            result = TOOLS[item.name](**json.loads(item.arguments))
            history.append(
                {"type": "function_call_output", "call_id": item.call_id, "output": result}
            )

    return answer


def claude_agent(url):
    from anthropic import Anthropic

    client = Anthropic(base_url=url.removesuffix("/v1"), api_key="none")

    def answer(history, text):
        history.append({"role": "user", "content": text})
        while True:
            reply = client.messages.create(model="m", max_tokens=9, system=POLICY, messages=history)
            (block,) = reply.content
            history.append({"role": "assistant", "content": [block.model_dump(exclude_none=True)]})
            if block.type == "text":
                return
            result = {"type": "tool_result", "tool_use_id": block.id}
            result["content"] = TOOLS[block.name](**block.input)
            history.append({"role": "user", "content": [result]})

    return answer


def langchain_agent(url, callbacks=()):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(model="m", base_url=url, api_key="none")
    agent = create_agent(model, list(TOOLS.values()), system_prompt=POLICY)

    def answer(history, text):
        asked = {"messages": [*history, {"role": "user", "content": text}]}
        history[:] = agent.invoke(asked, {"callbacks": list(callbacks)})["messages"]

    return answer


def pydantic_agent(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    Agent.instrument_all()
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=url, api_key="none"))
    agent = Agent(model, instructions=POLICY, tools=list(TOOLS.values()))

    def answer(history, text):
        history[:] = agent.run_sync(text, message_history=history).all_messages()

    return answer


def instrumented(package, agent, **environment):
    def build(url):
        os.environ.update(environment)
        module = __import__(package, fromlist=["*"])
        (name,) = (n for n in dir(module) if n.endswith("Instrumentor") and n[:4] != "Base")
        getattr(module, name)().instrument()
        return agent(url)

    return build


def langfuse_openai(url):
    import langfuse.openai

    observe = langfuse.observe(as_type="tool")
    return chat_agent(url, {name: observe(tool) for name, tool in TOOLS.items()})


def langfuse_langchain(url):
    from langfuse.langchain import CallbackHandler

    return langchain_agent(url, [CallbackHandler()])


GENAI = "opentelemetry.instrumentation.openai_v2"
MAKERS = {
    "genai-spans": instrumented(GENAI, chat_agent, **LATEST, **{CAPTURE: "span_only"}),
    "genai-events": instrumented(GENAI, chat_agent, **LATEST, **{CAPTURE: "event_only"}),
    "genai-1.30": instrumented(GENAI, chat_agent, **{CAPTURE: "true"}),
    "genai-no-content": instrumented(GENAI, chat_agent),
    "openllmetry": instrumented("opentelemetry.instrumentation.openai", chat_agent),
    "pydantic-ai": pydantic_agent,
    "openinference-chat": instrumented("openinference.instrumentation.openai", chat_agent),
    "openinference-responses": instrumented(
        "openinference.instrumentation.openai", responses_agent
    ),
    "openinference-anthropic": instrumented(
        "openinference.instrumentation.anthropic", claude_agent
    ),
    "openinference-langchain": instrumented(
        "openinference.instrumentation.langchain", langchain_agent
    ),
    "langfuse-openai": langfuse_openai,
    "langfuse-langchain": langfuse_langchain,
}


def make(name):
    from opentelemetry import _logs, trace
    from opentelemetry.exporter.otlp.json.file._log_exporter import FileLogExporter
    from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}/v1"
    with Path(__file__).with_name(f"{name}.jsonl").open("w") as stream:
        resource = Resource({"service.name": "bike-shop"})
        tracing, logging = TracerProvider(resource=resource), LoggerProvider(resource=resource)
        logging.add_log_record_processor(BatchLogRecordProcessor(FileLogExporter(stream=stream)))
        trace.set_tracer_provider(tracing)
        _logs.set_logger_provider(logging)
        exporter = FileSpanExporter(stream=stream)
        if name.startswith("langfuse"):
            request = langfuse_request(url, exporter)
        else:
            tracing.add_span_processor(BatchSpanProcessor(exporter))

            def request(session):
                tracer = trace.get_tracer("bike-shop")
                return tracer.start_as_current_span("request", attributes={"session.id": session})

        answer = MAKERS[name](url)
        for session, texts in SESSIONS.items():
            history = []
            for text in texts:
                with request(session):
                    answer(history, text)
        tracing.shutdown()
        logging.shutdown()


def langfuse_request(url, exporter):
    from langfuse import Langfuse, propagate_attributes

    client = Langfuse(public_key="none", secret_key="none", base_url=url, span_exporter=exporter)

    @contextmanager
    def request(session):
        root = client.start_as_current_observation(name="request")
        with root, propagate_attributes(session_id=session):
            yield

    return request


if __name__ == "__main__":
    os.environ |= {"LANGSMITH_TRACING": "false", "TRACELOOP_TELEMETRY": "false"}
    names = sys.argv[1:] or list(MAKERS)
    if len(names) == 1:
        make(names[0])
    else:
        # Instrumentation patches the process, so each gets its own.
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
