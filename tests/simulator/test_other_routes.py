"""Text completions, token counts, log probabilities and interactions, with the real clients."""

import io
import json
from typing import Annotated, Literal

import anthropic
import boto3
import httpx2
import ollama
import openai
import pytest
from google import genai
from google.genai import interactions as interaction_types
from google.oauth2.credentials import Credentials
from pydantic import BaseModel, Field, TypeAdapter

import jevsim
from jevsim.record.cassette.lines import read_exchanges
from jevsim.record.providers.routing import stored_route
from jevsim.simulator.chat import UNSCRIPTED, Prompt, Tool, unscripted

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# A closed port.
URL = "http://127.0.0.1:9"
HELLO = [{"role": "user", "content": "Hello"}]
SAID = "Très bien: 7"
TOKENS = ["Très", " ", "bien", ":", " ", "7"]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
TOOLS = [{"type": "function", "name": name, "parameters": SCHEMA} for name in ("find", "finish")]
STRICT = {"api_key": "none", "_strict_response_validation": True, "max_retries": 0}


@pytest.fixture
def controls():
    with jevsim.use("simulated") as controls:
        yield controls


@pytest.fixture(scope="module")
def gpt():
    return openai.OpenAI(base_url=f"{URL}/v1", **STRICT)


@pytest.fixture(scope="module", params=["gemini", "vertex"])
def google(request):
    options = {"http_options": {"base_url": URL}}
    if request.param == "gemini":
        return genai.Client(api_key="none", **options)
    place = {"project": "p", "location": "global", "credentials": Credentials("made-up")}
    return genai.Client(vertexai=True, **place, **options)


def post(path, body, client="any"):
    """Return a reply's body, or each event of a stream."""
    text = httpx2.post(URL + path, json=body, headers={"user-agent": client}, verify=False).text
    events = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")]
    return events or json.loads(text)


def test_a_batch_of_prompts_gets_n_completions_each(gpt, controls):
    controls.script(" on")
    whole = gpt.completions.create(model="m", prompt=["Go", "Carry"], n=2, echo=True, logprobs=0)
    texts = [(choice.index, choice.text) for choice in whole.choices]
    assert texts == [(0, "Go on"), (1, "Go on"), (2, "Carry on"), (3, "Carry on")]
    assert whole.choices[0].logprobs.text_offset == [0, 2, 3]
    assert (whole.model, whole.usage.total_tokens) == ("jevsim-simulated", 0)


def test_a_completion_streams(controls):
    # The SDK's type demands a finish reason that the real API leaves null until the end.
    client = openai.OpenAI(base_url=URL, api_key="none")
    controls.script(SAID)
    options = {"stream": True, "stream_options": {"include_usage": True}, "logprobs": 1}
    *chunks, counts = client.completions.create(model="m", prompt=[1, 2], **options)
    choices = [chunk.choices[0] for chunk in chunks]
    assert "".join(choice.text for choice in choices) == SAID
    assert [choice.finish_reason for choice in choices] == [None, None, None, "stop"]
    assert (choices[2].logprobs.text_offset, counts.usage.total_tokens) == ([11], 0)


def test_log_probabilities_of_openai_spell_the_reply(gpt, controls):
    controls.script(SAID)
    chat = {"model": "m", "messages": HELLO, "logprobs": True, "top_logprobs": 5}
    response = {"model": "m", "input": "Hello", "include": ["message.output_text.logprobs"]}
    with gpt.chat.completions.stream(**chat) as stream:
        chats = [stream.get_final_completion(), gpt.chat.completions.create(**chat)]
    for whole in chats:
        listed = whole.choices[0].logprobs.content
        assert [one.top_logprobs[0].token for one in listed] == TOKENS
        assert b"".join(bytes(one.bytes) for one in listed).decode() == SAID
    with gpt.responses.stream(**response) as stream:
        deltas = [event for event in stream if event.type == "response.output_text.delta"]
        [part] = stream.get_final_response().output[0].content
    assert [one.token for delta in deltas for one in delta.logprobs] == TOKENS
    assert [(one.token, one.logprob) for one in part.logprobs] == [(t, 0) for t in TOKENS]


def test_log_probabilities_of_gemini_spell_the_reply(google, controls):
    controls.script(SAID)
    ask = {"model": "m", "contents": "Hello", "config": {"response_logprobs": True, "logprobs": 2}}
    models = google.models
    for chunks in ([models.generate_content(**ask)], models.generate_content_stream(**ask)):
        results = [chunk.candidates[0].logprobs_result for chunk in chunks]
        assert [one.token for result in results for one in result.chosen_candidates] == TOKENS


def test_log_probabilities_of_ollama_spell_the_reply(controls):
    controls.script(SAID)
    listed = ollama.Client(URL).chat("m", HELLO, logprobs=True).logprobs
    assert [one.token for one in listed] == TOKENS


def test_a_request_to_count_tokens_gets_zero(gpt, controls):
    claude = anthropic.Anthropic(base_url=URL, **STRICT)
    hosted = anthropic.AnthropicVertex(
        region="global", project_id="p", access_token="none", base_url=URL
    )
    aws = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
    bedrock = boto3.Session(**aws).client("bedrock-runtime", endpoint_url=URL)
    assert gpt.responses.input_tokens.count(model="m", input="Hello").input_tokens == 0
    for messages in (claude.messages, claude.beta.messages, hosted.messages):
        assert messages.count_tokens(model="m", messages=HELLO).input_tokens == 0
    assert bedrock.count_tokens(modelId="a.b", input={"converse": {}})["inputTokens"] == 0
    assert claude.models.list().data[0].id == "jevsim-simulated"


def test_google_counts_zero_tokens(google, controls):
    assert google.models.count_tokens(model="m", contents="Hello").total_tokens == 0


def test_an_interaction_calls_tools_and_fills_a_schema(google, controls):
    ask = {"model": "m", "tools": TOOLS, "generation_config": {"tool_choice": "any"}}
    first = google.interactions.create(input="Hello", **ask)
    [call] = first.steps
    assert (first.status, call.name, call.arguments) == ("requires_action", "find", {"n": 0})
    result = [{"type": "function_result", "call_id": call.id, "result": "None."}]
    second = google.interactions.create(input=result, previous_interaction_id=first.id, **ask)
    assert second.steps[0].name == "finish"
    wanted = {"type": "text", "mime_type": "application/json", "schema": SCHEMA}
    last = google.interactions.create(model="m", input="Hello", response_format=wanted)
    assert (last.output_text, last.usage.total_tokens) == ('{"n":0}', 0)


def test_an_interaction_meets_the_types_that_its_client_does_not_check(controls):
    controls.script(SAID, tool_calls={"find": {"n": 1}})
    ask = {"model": "m", "input": "Hello", "tools": TOOLS}
    whole = interaction_types.Interaction.model_validate(post("/v1beta/interactions", ask))
    assert [type(step).__name__ for step in whole.steps] == ["ModelOutputStep", "FunctionCallStep"]
    events = TypeAdapter(list[interaction_types.InteractionSSEEvent]).validate_python(
        post("/v1beta/interactions", ask | {"stream": True})
    )
    assert "Unknown" not in repr(events)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("path", "body", "calls"),
    [
        ("/v1/completions", {"prompt": "Hello"}, []),
        ("/v1beta/interactions", {"input": "Hello", "tools": TOOLS}, [("find", {"n": 1})]),
    ],
)
def test_what_is_recorded_replays_and_can_be_read(tmp_path, path, body, calls, stream):
    tape = tmp_path / "tape.jsonl"
    body = body | {"model": "m", "stream": stream}
    service = jevsim.Transport("simulated")
    service.controls.script(SAID, tool_calls=dict(calls) or None)
    with httpx2.Client(transport=jevsim.Transport("record", cassette=tape, upstream=service)) as c:
        live = c.post(URL + path, json=body).text
    with httpx2.Client(transport=jevsim.Transport("replay", cassette=tape)) as client:
        assert client.post(URL + path, json=body).text == live
    [(_, exchange)] = read_exchanges(tape)
    request = exchange.as_request()
    said = stored_route(request.path).provider.read(request, exchange.as_reply())
    assert (said.prompt[0].text, said.text, said.cut_short) == ("Hello", SAID, False)
    assert [(call.name, call.arguments) for call in said.tool_calls] == calls


# What follows is demanded by the types of mistralai 3.14 and together 3.7.
@pytest.mark.parametrize("client", ["mistral-client-python/3.14.0", "Together/Python 3.7.0"])
def test_a_call_is_streamed_whole_to_the_clients_that_demand_it(controls, client):
    tools = [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]
    ask = {"model": "m", "messages": HELLO, "tools": tools, "tool_choice": "any", "stream": True}
    _, called, ending = post("/v1/chat/completions", ask, client)
    [call] = called["choices"][0]["delta"]["tool_calls"]
    assert call["function"] == {"name": "find", "arguments": '{"n":0}'}
    assert ending["usage"]["total_tokens"] == 0
    assert ("role" in ending["choices"][0]["delta"]) == client.startswith("Together")


def test_mistral_gets_its_own_embeddings_and_completions(controls):
    client = "mistral-client-python/3.14.0"
    embedded = post("/v1/embeddings", {"model": "mistral-embed", "input": "a"}, client)
    assert (embedded["id"], len(embedded["data"][0]["embedding"])) == ("jevsim-simulated", 1024)
    controls.script("pass", when="def f")
    filled = post("/v1/fim/completions", {"model": "m", "prompt": "def f():"}, client)
    assert filled["choices"][0]["message"]["content"] == "pass"


def test_files_of_openai_and_anthropic_last_until_they_are_deleted(gpt, controls):
    claude = anthropic.Anthropic(base_url=URL, **STRICT)
    pdf = ("menu.pdf", b"12345")
    first, second = (gpt.files.create(file=pdf, purpose="user_data") for _ in range(2))
    claudes = claude.beta.files.upload(file=pdf)
    assert (first.filename, first.bytes, claudes.mime_type) == ("menu.pdf", 5, "application/pdf")
    assert gpt.files.delete(first.id).deleted
    assert [file.id for file in gpt.files.list()] == [gpt.files.retrieve(second.id).id]
    assert [file.id for file in claude.beta.files.list()] == [claudes.id]
    assert claude.beta.files.delete(claudes.id).id == claudes.id
    with pytest.raises(openai.NotFoundError):
        gpt.files.retrieve(first.id)


def test_gemini_takes_a_file_and_lists_a_model(controls):
    client = genai.Client(api_key="none", http_options={"base_url": URL})
    file = client.files.upload(file=io.BytesIO(b"12345"), config={"mime_type": "text/plain"})
    assert (file.state, file.size_bytes, file.mime_type) == ("ACTIVE", 5, "text/plain")
    assert client.models.generate_content(model="m", contents=[file, "Hello"]).text == UNSCRIPTED
    assert client.files.get(name=file.name).uri == file.uri
    client.files.delete(name=file.name)
    assert list(client.files.list()) == []
    assert [model.name for model in client.models.list()] == ["models/jevsim-simulated"]


def test_the_cassette_answers_files_and_what_has_no_simulation_but_never_a_chat(tmp_path):
    def calls(transport):
        with httpx2.Client(transport=transport, headers={"user-agent": "OpenAI"}) as client:
            body = {"model": "m", "messages": HELLO}
            paths = ("moderations", "containers/c/files", "files", "chat/completions")
            return ["real" in client.post(f"{URL}/v1/{path}", json=body).json() for path in paths]

    tape = tmp_path / "tape.jsonl"
    upstream = httpx2.MockTransport(lambda _: httpx2.Response(200, json={"real": True}))
    calls(jevsim.Transport("record", cassette=tape, upstream=upstream))
    assert calls(jevsim.Transport("simulated", cassette=tape)) == [True, True, True, False]
    assert list(read_exchanges(tape))[1][1].as_request().endpoint == "/v1/containers/c/files"


def test_a_cassette_that_cannot_be_read_does_not_stop_a_simulated_chat(tmp_path):
    tape = tmp_path / "tape.jsonl"
    tape.write_text("version https://git-lfs.github.com/spec/v1\nsize 5\n")
    with jevsim.use("simulated", cassette=tape):
        assert post("/v1/chat/completions", {"model": "m", "messages": HELLO})["choices"]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("Always respond with a JSON object that fits this schema:\n\n{}\n\nNo fences.", '{"n":0}'),
        ("The output should be JSON.\n\nHere is the output schema:\n```\n{}\n```", '{"n":0}'),
        ("Provide objects in json that match the following json_schema:\n\n   {}", '{"n":0}'),
        ("Explain this JSON schema:\n{}", UNSCRIPTED),
    ],
)
def test_a_schema_in_the_prompt_is_filled_if_the_reply_is_to_follow_it(words, said):
    assert unscripted(Prompt(words.format(json.dumps(SCHEMA)))).text == said


@pytest.mark.parametrize("description", ["The day. (format: date)", "Format: date"])
def test_a_format_that_was_moved_into_the_description_is_met(description):
    schema = {"type": "string", "description": description}
    assert unscripted(Prompt("", schema=schema)).text == '"1970-01-01"'


def test_a_member_of_a_union_carries_its_tag():
    class Cat(BaseModel):
        kind: Literal["cat"] = "cat"
        lives: int

    class Dog(BaseModel):
        kind: Literal["dog"] = "dog"
        tricks: int

    pets = TypeAdapter(Annotated[Cat | Dog, Field(discriminator="kind")])
    assert pets.validate_json(unscripted(Prompt("", schema=pets.json_schema())).text) == Cat(
        lives=0
    )


def test_a_tool_is_called_once_the_sentence_is_refused_as_json():
    prompt = Prompt(f"{UNSCRIPTED}\nInvalid JSON. Try again.", offered=[Tool("finish", SCHEMA)])
    assert unscripted(prompt).calls == (("finish", '{"n":0}'),)


def test_gemini_draws_an_image_if_it_is_asked_for_one(google, controls):
    ask = {"model": "m", "contents": "Draw.", "config": {"response_modalities": ["TEXT", "IMAGE"]}}
    *_, last = google.models.generate_content_stream(**ask)
    for reply in (last, google.models.generate_content(**ask)):
        assert reply.parts[-1].inline_data.data.startswith(b"\x89PNG")
