"""What an agent needs of the simulator: valid values, a way to finish, and steering that tells."""

import json
import sys
from contextlib import suppress
from ipaddress import IPv4Network
from typing import Annotated, Literal

import httpx2
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import UUID1, UUID4, BaseModel, Field, TypeAdapter

import jevsim
from jevsim.core.errors import InputError, JevsimError
from jevsim.simulator.chat import UNSCRIPTED, Prompt, Tool, unscripted
from jevsim.simulator.schemas import minimal_instance
from tests.simulator.test_service_llm import HELLO, Clients

URL = "http://127.0.0.1:9/v1"
JEV = {
    "model": "jev-latest",
    "state": "Hello",
    "questions": {"team": {"type": "choice", "criteria": {"billing": None, "repairs": None}}},
}


def function(name, **fields):
    properties = {field: {"type": kind} for field, kind in fields.items()}
    schema = {"type": "object", "properties": properties, "required": list(fields)}
    return {"type": "function", "function": {"name": name, "parameters": schema}}


TOOLS = [function("find", id="integer"), function("refund", id="integer", why="string")]
TOOLS.append(function("final_result", status="string"))


def post(path, body, **options):
    with httpx2.Client(verify=False, **options) as client:
        return client.post(URL + path, json=body).json()


def call_of(clients, **options):
    [call] = clients.chat("a", **options).choices[0].message.tool_calls
    return call.function.name, json.loads(call.function.arguments)


class Point(BaseModel, frozen=True):
    x: int = Field(alias="X")


def at_least(kind, count):
    return Annotated[kind, Field(min_length=count)]


@pytest.mark.parametrize(
    "kind",
    [
        *(at_least(set[item], 2) for item in (str, bool, Literal["a", "b"], UUID4, Point)),
        at_least(set[Annotated[float, Field(gt=0, lt=1)]], 4),
        at_least(set[Annotated[str, Field(max_length=1)]], 3),
        at_least(dict[str, int], 1),
        at_least(dict[Literal["a", "b"], Point], 2),
        UUID1,
        UUID4,
        IPv4Network,
        pydantic.Base64Str,
        pydantic.Json[list[int]],
    ],
    ids=str,
)
def test_a_made_up_value_is_valid_for_pydantic(kind):
    adapter = TypeAdapter(kind)
    adapter.validate_json(json.dumps(minimal_instance(adapter.json_schema())))


@given(st.integers(-50, 50), st.integers(0, 20), st.integers(1, 21))
def test_distinct_numbers_are_found_whenever_there_are_enough(low, span, count):
    items = {"type": "integer", "minimum": low, "maximum": low + span}
    schema = {"type": "array", "items": items, "uniqueItems": True, "minItems": count}
    if count > span + 1:
        with pytest.raises(JevsimError, match="`uniqueItems`"):
            minimal_instance(schema)
    else:
        assert len(set(minimal_instance(schema)) & set(range(low, low + span + 1))) == count


@pytest.mark.parametrize(
    ("schema", "keyword"),
    [
        ({"type": "string", "not": {"type": "string"}}, "not"),
        ({"type": "object", "minProperties": 1, "additionalProperties": False}, "additionalProp"),
        ({"type": "string", "pattern": "^[0-9]+$"}, "pattern"),
        ({"type": "string", "format": "file-path"}, "format"),
        ({"oneOf": [{"type": "integer"}, {"type": "number"}]}, "oneOf"),
    ],
)
def test_an_error_names_the_keyword_that_was_not_met(schema, keyword):
    with pytest.raises(JevsimError, match=f"`{keyword}"):
        minimal_instance(schema)


def test_bounds_that_a_client_moved_into_the_description_hold():
    class Review(BaseModel):
        stars: int = Field(ge=1, le=5, description="Say {how: many}")
        tags: set[str] = Field(min_length=2)
        id: UUID4

    ask = {"model": "m", "max_tokens": 9, "messages": HELLO, "output_format": Review}
    assert Clients().claude.messages.parse(**ask).parsed_output.stars == 1
    assert minimal_instance({"type": "string", "description": "Code (maxLength=3)"}) == "sim"


@pytest.mark.parametrize("last", range(5))
def test_an_unscripted_agent_reaches_its_last_tool_wherever_that_stands(last):
    tools, called = [Tool(str(number), None) for number in range(5)], []
    while str(last) not in called:
        called.append(unscripted(Prompt("", tools, called=called)).calls[0].name)
        assert len(called) <= 7
    assert last != 4 or called == ["0", "4"]


def test_each_format_knows_which_tools_were_called():
    clients, flat = Clients(), [tool["function"] | {"type": "function"} for tool in TOOLS]
    first = clients.chat("a", tools=TOOLS, tool_choice="required").choices[0].message
    ask = {"model": "m", "messages": [first.model_dump()], "tool_choice": "required"}
    second = clients.openai.chat.completions.create(**ask, tools=TOOLS).choices[0].message
    assert [m.tool_calls[0].function.name for m in (first, second)] == ["find", "final_result"]
    call = {"type": "function_call", "name": "find", "call_id": "1", "arguments": "{}"}
    for item in (call, {"type": "function_call_output", "call_id": "1", "output": ""}):
        ask = {"model": "m", "input": [item], "tools": flat, "tool_choice": "required"}
        assert clients.openai.responses.create(**ask).output[0].name == "final_result"
    used = {"type": "tool_use", "id": "1", "name": "find", "input": {}}
    message = clients.claude.messages.create(
        model="m",
        max_tokens=9,
        messages=[{"role": "assistant", "content": [used]}],
        tools=[{"name": tool["name"], "input_schema": tool["parameters"]} for tool in flat],
        tool_choice={"type": "any"},
    )
    assert message.content[0].name == "final_result"


def test_a_framework_that_can_only_ask_for_a_tool_gets_one():
    def calls(*texts):
        return Clients().chat(*texts, tools=TOOLS).choices[0].message.tool_calls

    assert calls("a", UNSCRIPTED, "Thanks") is None
    [call] = calls("a", UNSCRIPTED, "Please include your response in a tool call.")
    assert call.function.name == "final_result"


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ({"status": "packed"}, ("final_result", {"status": "packed"})),
        ({"id": 1}, ("find", {"id": 1})),
        ({"id": 1, "why": "late"}, ("refund", {"id": 1, "why": "late"})),
        ({"status": 7}, ("final_result", {"status": 7})),
        (17, ("find", {"id": 17})),
        (Point(X=1), ("final_result", {"X": 1})),
    ],
)
def test_a_scripted_value_fills_the_forced_tool_that_it_suits(value, expected):
    clients = Clients()
    clients.service.script(value)
    assert call_of(clients, tools=TOOLS, tool_choice="required") == expected


def test_a_condition_matches_only_text_and_an_empty_reply_is_empty():
    clients = Clients()
    clients.service.script("x", when="user")
    assert clients.say("Hello") == UNSCRIPTED
    assert clients.say("I am a user") == "x"
    clients.service.script("")
    assert clients.say("Hello") == ""


def test_allowed_and_custom_tools_are_called_as_forced():
    clients, sql = Clients(), {"type": "custom", "custom": {"name": "sql"}}
    allowed = {"mode": "required", "tools": [{"type": "function", "function": {"name": "refund"}}]}
    choice = {"type": "allowed_tools", "allowed_tools": allowed}
    assert call_of(clients, tools=TOOLS, tool_choice=choice)[0] == "refund"
    [call] = clients.chat("a", tools=[*TOOLS, sql], tool_choice=sql).choices[0].message.tool_calls
    assert (call.custom.name, call.custom.input) == ("sql", "simulated")
    flat = {"type": "custom", "name": "sql"}
    clients.service.script("SELECT 1")
    for choice in (flat, {"type": "allowed_tools", "mode": "required", "tools": [flat]}):
        ask = {"model": "m", "input": "a", "tools": [flat], "tool_choice": choice}
        with clients.openai.responses.stream(**ask) as events:
            [item] = events.get_final_response().output
        assert (item.type, item.input) == ("custom_tool_call", "SELECT 1")


def test_token_counts_are_zeros_on_the_wire_and_not_measured_in_a_result():
    chat = {"model": "m", "messages": HELLO}
    with jevsim.use("simulated"):
        assert post("/chat/completions", chat)["usage"]["total_tokens"] == 0
        assert post("/responses", {"model": "m"})["usage"]["total_tokens"] == 0
        assert post("/systemone", JEV)["usage"]["input_tokens"] == 0
        streamed = chat | {"stream": True, "stream_options": {"include_usage": True}}
        text = httpx2.post(f"{URL}/chat/completions", json=streamed, verify=False).text
        assert '"choices":[],"usage":{"prompt_tokens":0' in text.split("\n\n")[-3]
        metric = metric_with_reason()
        metric.measure(CASE)
        assert metric.input_tokens is None


def test_idle_steering_is_reported_by_a_transport():
    transport = jevsim.Transport("simulated")
    transport.controls.script(tool_calls={"fnd": {}})
    transport.controls.script("Later.", when="never")
    with pytest.warns(UserWarning) as caught:
        post(
            "/chat/completions", {"model": "m", "messages": [], "tools": TOOLS}, transport=transport
        )
    assert [str(warning.message) for warning in caught] == [
        "jevsim: the scripted reply 'Later.' was never served.",
        "jevsim: a script called the tool 'fnd', which the request did not offer. "
        "Did you mean 'find'?",
    ]


CASE = jevsim.LLMTestCase(input="Hello", actual_output="Go away")


def metric_with_reason():
    questions = [jevsim.Noul("Is it polite?")]
    return jevsim.JevEval(name="Tone", evaluation_params=["actual_output"], questions=questions)


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: post("/systemone", JEV), "Did you mean 'repairs'"),
        (lambda: metric_with_reason().measure(CASE), "does not fit the noul question"),
        (lambda: post("/moderations", {"model": "m"}), "can't answer POST /v1/moderations"),
    ],
)
def test_what_has_no_answer_fails_the_block_though_it_is_caught(action, words):
    with pytest.raises(JevsimError, match=words), jevsim.use("simulated") as sim:
        sim.pin("team", answer="repiars")
        sim.pin("Is it polite?", answer="ture")
        with suppress(Exception):
            action()


STEERING = """
[[scripts]]
when = "Hello"
reply = "From the file."

[[scripts]]
when = "never"
tool_calls = [{ name = "find", arguments = { id = 17 } }]

[[pins]]
question = "team"
answer = "repairs"
"""
CLIENT = """
import json, os, sys, urllib.request
with open("out", "wb") as out:
    for path, body in json.loads(sys.argv[1]).items():
        url = os.environ["OPENAI_BASE_URL"] + path
        out.write(urllib.request.urlopen(url, json.dumps(body).encode()).read() + b"\\n")
"""


def test_a_file_steers_a_block_and_another_process(cli, tmp_path):
    (tmp_path / "steer.toml").write_text(STEERING)
    asks = {"/chat/completions": {"model": "m", "messages": HELLO}, "/systemone": JEV}
    with pytest.warns(match="'find' was never"), jevsim.use("simulated", steering="steer.toml"):
        chat, jev = (post(path, body) for path, body in asks.items())
    assert chat["choices"][0]["message"]["content"] == "From the file."
    assert jev["answers"]["team"]["probabilities"] == {"billing": 0, "repairs": 1}
    command = (sys.executable, "-S", "-c", CLIENT, json.dumps(asks))
    done = cli("exec", "--mode", "simulated", "--steering", "steer.toml", "--", *command)
    assert list(map(json.loads, (tmp_path / "out").read_text().splitlines())) == [chat, jev]
    assert (done.code, "'find' was never served" in done.text) == (0, True)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('{"scripts": [\n{"repyl": "a"}]}', "line 2: unknown key 'repyl'.*Did you mean 'reply'"),
        ('{"scripts": [{"reply": "a"}, {"when": "b"}]}', "script 2: a script says nothing"),
        ('{"pins": [{"question": "team"}]}', "pin 1: the pin for 'team' fixes nothing"),
        ("{}", "steers nothing"),
    ],
)
def test_a_bad_file_is_refused_with_its_place(text, words, tmp_path):
    (tmp_path / "steer.json").write_text(text)
    with pytest.raises(InputError, match=words):
        jevsim.Transport("simulated", steering=tmp_path / "steer.json")


@pytest.mark.filterwarnings("error:jevsim")
def test_a_script_is_a_metrics_reason_and_the_application_loses_none():
    def say():
        reply = post("/chat/completions", {"model": "m", "messages": HELLO})
        return reply["choices"][0]["message"]["content"]

    metric = metric_with_reason()
    with jevsim.use("simulated") as sim:
        sim.script("First.")
        sim.script("It is rude.")
        assert say() == "First."
        metric.measure(CASE)
        assert (metric.reason, metric.simulated) == ("It is rude.", True)
        assert say() == "It is rude."
        metric.measure(CASE)
        assert metric.reason.startswith("Simulated reason")


@pytest.mark.parametrize("fault", ["rate_limit", "overloaded", "timeout", "malformed", "missing"])
def test_an_applications_faults_spare_the_metric_that_scores_it(fault):
    calm, troubled = metric_with_reason(), metric_with_reason()
    with jevsim.use("simulated"):
        calm.measure(CASE)
    with jevsim.use("simulated", faults=jevsim.Faults(**{fault: 1})):
        troubled.measure(CASE)
    assert (troubled.score, troubled.reason) == (calm.score, calm.reason)
