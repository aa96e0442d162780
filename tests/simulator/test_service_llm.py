"""Simulated LLM replies, as the real SDKs read them."""

import datetime
import json
import uuid
from typing import Literal

import anthropic
import httpx2
import openai
import pydantic
import pytest

from jevsim.core.errors import InputError, JevsimError
from jevsim.record.providers.wire import json_request
from jevsim.simulator.chat import UNSCRIPTED
from jevsim.simulator.faults import Faults
from jevsim.simulator.judge import Simulator
from jevsim.simulator.schemas import minimal_instance
from tests.simulator.asking import SimulatedService

HELLO = [{"role": "user", "content": "Hello"}]


class Clients:
    """The SDKs check each reply against their own types, which they otherwise take on trust."""

    def __init__(self, faults=None):
        self.service = SimulatedService(Simulator(), faults)
        settings = {"api_key": "none", "_strict_response_validation": True}
        http = httpx2.Client(transport=httpx2.MockTransport(self._handle))
        self.openai = openai.OpenAI(base_url="http://127.0.0.1/v1", http_client=http, **settings)
        self.claude = anthropic.Anthropic(base_url="http://127.0.0.1", http_client=http, **settings)

    def _handle(self, sent):
        request = json_request(sent.method, sent.url.path, json.loads(sent.content))
        reply = self.service.reply(request)
        return httpx2.Response(reply.status, headers=reply.headers, content=reply.content)

    def chat(self, *texts, **options):
        messages = [{"role": "user", "content": text} for text in texts]
        return self.openai.chat.completions.create(model="m", messages=messages, **options)

    def say(self, *texts):
        return self.chat(*texts).choices[0].message.content


def chat(clients, stream):
    if stream:
        with clients.openai.chat.completions.stream(model="m", messages=HELLO) as events:
            whole = events.get_final_completion()
    else:
        whole = clients.chat("Hello")
    # A stream has counts only on request.
    assert whole.usage is None if stream else whole.usage.total_tokens == 0
    message = whole.choices[0].message
    calls = [(c.function.name, json.loads(c.function.arguments)) for c in message.tool_calls or ()]
    return whole.model, message.content or "", calls


def responses(clients, stream):
    if stream:
        with clients.openai.responses.stream(model="m", input="Hello") as events:
            text = "".join(e.delta for e in events if e.type == "response.output_text.delta")
            whole = events.get_final_response()
        assert text == whole.output_text
    else:
        whole = clients.openai.responses.create(model="m", input="Hello")
    assert whole.usage.total_tokens == 0
    calls = [(i.name, json.loads(i.arguments)) for i in whole.output if i.type == "function_call"]
    return whole.model, whole.output_text, calls


def messages(clients, stream):
    if stream:
        with clients.claude.messages.stream(model="m", max_tokens=9, messages=HELLO) as events:
            whole = events.get_final_message()
    else:
        whole = clients.claude.messages.create(model="m", max_tokens=9, messages=HELLO)
    text = "".join(block.text for block in whole.content if block.type == "text")
    return whole.model, text, [(b.name, b.input) for b in whole.content if b.type == "tool_use"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("ask", [chat, responses, messages])
def test_each_format_carries_text_and_tool_calls(ask, stream):
    clients = Clients()
    assert ask(clients, stream) == ("jevsim-simulated", UNSCRIPTED, [])
    calls = [("weather", {"city": "Zürich"}), ("weather", {})]
    clients.service.script(" Two\n\nlines ", tool_calls=calls)
    clients.service.script(tool_calls={"stop": {"now": True}})
    assert ask(clients, stream)[1:] == (" Two\n\nlines ", calls)
    assert ask(clients, stream)[1:] == ("", [("stop", {"now": True})])


def test_scripts_go_in_order_and_the_last_stays():
    clients = Clients()
    for reply in ("one", {"n": 2}):
        clients.service.script(reply)
    assert clients.service.simulation.scripts.unused() == ["one", '{"n":2}']
    assert [clients.say("a") for _ in range(3)] == ["one", '{"n":2}', '{"n":2}']
    assert clients.service.simulation.scripts.unused() == []


def test_the_condition_met_latest_in_the_prompt_wins():
    clients = Clients()
    clients.service.script("It is warm.", when="21 degrees")
    clients.service.script("Let me look.", when="weather")
    assert clients.say("Hi") == UNSCRIPTED
    clients.service.script("Anything else?")
    assert clients.say("The weather?", "21 degrees") == "It is warm."
    assert clients.say("The weather?") == "Let me look."
    assert clients.say("Hi") == "Anything else?"


@pytest.mark.parametrize(
    "script", [{}, {"tool_calls": ["weather"]}, {"reply": object()}, {"reply": "a", "when": 1}]
)
def test_a_script_that_cannot_be_served_is_refused_at_once(script):
    with pytest.raises(InputError):
        SimulatedService(Simulator()).script(**script)


def test_a_fault_uses_up_no_script():
    clients = Clients(Faults(rate_limit=1, only_first=2))
    clients.service.script("first")
    clients.service.script("second")
    assert clients.say("a") == "first"


def test_damaged_replies_are_cut_short_or_empty():
    with pytest.raises(json.JSONDecodeError):
        json.loads(Clients(Faults(malformed=1)).say("a"))
    assert Clients(Faults(missing=1)).say("a") is None


class Node(pydantic.BaseModel):
    next: "Node | None"
    children: "list[Node]"


class Verdict(pydantic.BaseModel):
    label: Literal["good", "bad"]
    reason: str = pydantic.Field(min_length=12)
    code: str = pydantic.Field(max_length=3)
    share: float = pydantic.Field(gt=0, lt=1)
    stars: int = pydantic.Field(gt=3, multiple_of=5)
    debt: int = pydantic.Field(lt=-2)
    tags: list[bool] = pydantic.Field(min_length=2)
    pair: tuple[int, str]
    day: datetime.date
    id: uuid.UUID
    tree: Node


class Short(pydantic.BaseModel):
    label: Literal["good", "bad"]
    tree: Node


def test_a_requested_schema_gets_an_instance():
    Verdict.model_validate(minimal_instance(Verdict.model_json_schema()))
    clients = Clients()
    expected = Short(label="good", tree=Node(next=None, children=[]))
    parsed = clients.openai.chat.completions.parse(model="m", messages=HELLO, response_format=Short)
    assert parsed.choices[0].message.parsed == expected
    response = clients.openai.responses.parse(model="m", input="a", text_format=Short)
    assert response.output_parsed == expected
    message = clients.claude.messages.parse(
        model="m", max_tokens=9, messages=HELLO, output_format=Short
    )
    assert message.parsed_output == expected


def test_a_forced_tool_is_called():
    clients = Clients()
    tools = [openai.pydantic_function_tool(model) for model in (Node, Short)]
    choice = {"type": "function", "function": {"name": "Short"}}
    [call] = clients.chat("a", tools=tools, tool_choice=choice).choices[0].message.tool_calls
    assert Short.model_validate_json(call.function.arguments).label == "good"
    assert clients.chat("a", tools=tools).choices[0].message.tool_calls is None


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "string", "pattern": "^[0-9]{5}$"},
        {"type": "object", "properties": {"a": {"$ref": "#"}}, "required": ["a"]},
        {"type": "array", "minItems": 10**12},
        {"type": "integer", "minimum": 3, "maximum": 2},
        {"$ref": "#/nowhere"},
        7,
    ],
)
def test_a_schema_with_no_easy_instance_says_to_script_it(schema):
    with pytest.raises(JevsimError, match="Script the reply"):
        minimal_instance(schema)
