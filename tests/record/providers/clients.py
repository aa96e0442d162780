"""Each provider's own client behind one signature. All take their credentials as users' do."""

import asyncio
import json
from functools import partial

KEY = "made-up-key-0123456789"
ASKED = [{"role": "user", "content": "Hi"}]
CLAUDE = {"model": "anthropic.claude-x", "max_tokens": 9, "messages": ASKED}
CREDENTIALS = {
    **dict.fromkeys(("OPENAI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_API_KEY"), KEY),
    **dict.fromkeys(("GEMINI_API_KEY", "CO_API_KEY", "OLLAMA_API_KEY"), KEY),
    "AWS_ACCESS_KEY_ID": "AKIAMADEUP0123456789",
    "AWS_SECRET_ACCESS_KEY": "made-up-secret-0123456789",
    "AWS_SESSION_TOKEN": "made-up-session-0123456789",
    "AWS_DEFAULT_REGION": "eu-west-1",
}


def collect(call, stream, piece, whole):
    """The text of a call's reply, whether that is awaited, iterated, both or neither."""

    async def awaited(result):
        result = await result if hasattr(result, "__await__") else result
        return "".join([piece(e) or "" async for e in result]) if stream else whole(result)

    result = call()
    if hasattr(result, "__await__") or hasattr(result, "__aiter__"):
        return asyncio.run(awaited(result))
    return "".join(piece(event) or "" for event in result) if stream else whole(result)


def _chat(client, stream):
    return collect(
        partial(client.chat.completions.create, model="m", messages=ASKED, stream=stream),
        stream,
        lambda chunk: chunk.choices and chunk.choices[0].delta.content,
        lambda reply: reply.choices[0].message.content,
    )


def with_openai(url, stream, is_async):
    import openai

    return _chat((openai.AsyncOpenAI if is_async else openai.OpenAI)(base_url=f"{url}/v1"), stream)


def with_azure(url, stream, is_async):
    import openai

    kind = openai.AsyncAzureOpenAI if is_async else openai.AzureOpenAI
    return _chat(kind(azure_endpoint=url, api_version="2025-01-01"), stream)


def _messages(client, stream):
    return collect(
        partial(client.messages.create, **CLAUDE, stream=stream),
        stream,
        lambda event: event.type == "content_block_delta" and event.delta.text,
        lambda reply: reply.content[0].text,
    )


def with_anthropic(kind, suffix="", **settings):
    def ask(url, stream, is_async):
        import anthropic

        client = getattr(anthropic, "Async" * is_async + kind)
        return _messages(client(base_url=url + suffix, **settings), stream)

    return ask


def genai_client(url, **settings):
    from google import genai

    return genai.Client(http_options={"base_url": url}, **settings)


def with_genai(**settings):
    def ask(url, stream, is_async):
        client = genai_client(url, **settings)

        def call(models):
            method = models.generate_content_stream if stream else models.generate_content
            return method(model="gemini-x", contents="Hi")

        async def ask_async():
            async with client.aio as aio:
                reply = await call(aio.models)
                return "".join([e.text or "" async for e in reply]) if stream else reply.text

        if is_async:
            return asyncio.run(ask_async())
        reply = call(client.models)
        return "".join(event.text or "" for event in reply) if stream else reply.text

    return ask


def bedrock_client(url):
    import boto3

    return boto3.client("bedrock-runtime", endpoint_url=url)


def with_converse(url, stream, _, model="amazon.nova-x:0"):
    client = bedrock_client(url)
    asked = {"modelId": model, "messages": [{"role": "user", "content": [{"text": "Hi"}]}]}
    if not stream:
        return client.converse(**asked)["output"]["message"]["content"][0]["text"]
    deltas = (event.get("contentBlockDelta") for event in client.converse_stream(**asked)["stream"])
    return "".join(delta["delta"]["text"] for delta in deltas if delta)


def with_invoke(url, stream, _):
    client = bedrock_client(url)
    body = {"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": ASKED}
    asked = {"modelId": CLAUDE["model"], "body": json.dumps(body)}
    if not stream:
        return json.load(client.invoke_model(**asked)["body"])["content"][0]["text"]
    frames = client.invoke_model_with_response_stream(**asked)["body"]
    events = (json.loads(frame["chunk"]["bytes"]) for frame in frames)
    return "".join(e["delta"]["text"] for e in events if e["type"] == "content_block_delta")


def with_ollama(url, stream, is_async, **settings):
    import ollama

    client = (ollama.AsyncClient if is_async else ollama.Client)(host=url, **settings)
    text = lambda reply: reply.message.content  # noqa: E731
    return collect(partial(client.chat, "m", ASKED, stream=stream), stream, text, text)


def with_cohere(url, stream, is_async):
    import cohere

    client = (cohere.AsyncClientV2 if is_async else cohere.ClientV2)(base_url=url)
    return collect(
        partial(client.chat_stream if stream else client.chat, model="m", messages=ASKED),
        stream,
        lambda event: event.type == "content-delta" and event.delta.message.content.text,
        lambda reply: reply.message.content[0].text,
    )


CLIENTS = {
    "openai": with_openai,
    "azure": with_azure,
    "anthropic": with_anthropic("Anthropic"),
    "anthropic-bedrock": with_anthropic("AnthropicBedrock"),
    "anthropic-vertex": with_anthropic("AnthropicVertex", "/v1", project_id="p", region="us-east5"),
    "gemini": with_genai(),
    "vertex": with_genai(vertexai=True, project="p", location="europe-west4"),
    "converse": with_converse,
    "invoke": with_invoke,
    "ollama": with_ollama,
    "cohere": with_cohere,
}
SIGNED = ("anthropic-bedrock", "converse", "invoke")
EVERY_WAY = [
    (name, stream, is_async)
    for name in CLIENTS
    for stream in (False, True)
    for is_async in (False, True)[: 1 if name in ("converse", "invoke") else 2]
]
