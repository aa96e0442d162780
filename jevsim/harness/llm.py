"""Calling an LLM: an OpenAI-compatible endpoint through its SDK, or the user's own object."""

import inspect
import os
import threading
import time
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

import msgspec

from jevsim.errors import InputError
from jevsim.harness.live import ServiceError
from jevsim.protocol.messages import SIMULATED_MODEL, Reply, Request, json_request
from jevsim.text import clip

if TYPE_CHECKING:
    from openai import OpenAI

CHAT_COMPLETIONS = "/v1/chat/completions"
_TIMEOUT_S = 120.0
# After this many requests in a row that could not connect, the others are not tried.
_MOST_CONNECTION_FAILURES = 3


class _Message(msgspec.Struct):
    content: str | None = None


class _Choice(msgspec.Struct):
    message: _Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None


def read_completion(reply: Reply) -> str | None:
    """A reply's text, or None if a simulator sent it. Raises `ServiceError` if it has none."""
    if not reply.ok:
        raise ServiceError(reply.describe_error())
    try:
        completion = msgspec.json.decode(reply.content, type=_Completion)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise ServiceError(f"the reply is not a chat completion: {error}") from None
    if reply.simulated or completion.model == SIMULATED_MODEL:
        return None
    text = (completion.choices[0].message.content or "").strip() if completion.choices else ""
    if not text:
        raise ServiceError("the reply has no text")
    return text


def llm_name(model: Any) -> str:
    """The name under which a model's replies are recorded."""
    if isinstance(model, str) and model.strip():
        return model
    if isinstance(model, type) or not callable(getattr(model, "generate", None)):
        raise InputError(
            "`model` must be a model's name or an object with a generate(prompt) method, "
            f"not {clip(repr(model))}."
        )
    name = model.get_model_name() if hasattr(model, "get_model_name") else None
    return str(name or type(model).__name__)


class LLMService:
    """The SDK is imported, and a key is needed, only once a request has to go live."""

    def __init__(self, model: Any) -> None:
        self.name = llm_name(model)
        self._own = None if isinstance(model, str) else model
        self._client: OpenAI | None = None
        self._lock = threading.Lock()
        self._refusal: str | None = None
        self._connection_failures = 0

    def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    def request(self, prompt: str) -> Request:
        return json_request("POST", CHAT_COMPLETIONS, self._body(prompt))

    def send(self, prompt: str) -> Reply:
        reply = self._call_endpoint(prompt) if self._own is None else self._call_own(prompt)
        if reply.ok:
            # Recorded as a success, a reply without text would never be asked for again.
            read_completion(reply)
        return reply

    def _body(self, prompt: str) -> dict[str, Any]:
        return {"model": self.name, "messages": [{"role": "user", "content": prompt}]}

    def _call_endpoint(self, prompt: str) -> Reply:
        if self._refusal:
            raise ServiceError(self._refusal)
        if self._connection_failures >= _MOST_CONNECTION_FAILURES:
            raise ServiceError("the LLM could not be reached. Check OPENAI_BASE_URL.")
        if not (os.environ.get("OPENAI_API_KEY") or os.environ.get("OPENAI_BASE_URL")):
            raise ServiceError("an LLM needs OPENAI_API_KEY or OPENAI_BASE_URL. Set one.")
        import openai

        try:
            completions = self._connect().chat.completions
            # The SDK's response to an error has no `elapsed`, so the time is taken here.
            start = time.perf_counter()
            response = completions.with_raw_response.create(**self._body(prompt)).http_response
        except openai.APIStatusError as error:
            response = error.response
        except (openai.OpenAIError, ValueError) as error:
            self._connection_failures += isinstance(error, openai.APIConnectionError)
            raise ServiceError(f"the LLM could not be reached: {error}") from None
        self._connection_failures = 0
        if response.status_code in (401, 403):
            self._refusal = (
                f"the LLM refused access (HTTP {response.status_code}). Check OPENAI_API_KEY."
            )
            raise ServiceError(self._refusal)
        attempts = int(response.request.headers.get("x-stainless-retry-count", 0)) + 1
        headers = dict(response.headers)
        return Reply(response.status_code, headers, response.content, _ms_since(start), attempts)

    def _connect(self) -> "OpenAI":
        from openai import OpenAI

        with self._lock:
            # The SDK insists on a key, though local servers mostly take none.
            key = os.environ.get("OPENAI_API_KEY", "").strip() or "none"
            self._client = self._client or OpenAI(api_key=key, timeout=_TIMEOUT_S)
            return self._client

    def _call_own(self, prompt: str) -> Reply:
        """The object's text, in the shape of a chat completion so that it replays like one."""
        model: Any = self._own
        start = time.perf_counter()
        try:
            text = model.generate(prompt, **_schema_for(model))
            if isinstance(text, Coroutine):
                import asyncio

                # The seam calls from a thread of its own, in which no loop is running.
                text = asyncio.run(text)
        except Exception as error:
            raise ServiceError(f"{self.name} raised {type(error).__name__}: {error}") from None
        latency_ms = _ms_since(start)
        # deepeval's own models return the text and its cost.
        text = text[0] if isinstance(text, tuple) and text else text
        text = getattr(text, "reason", text)
        if not isinstance(text, str):
            raise ServiceError(f"{self.name} returned {type(text).__name__}, not text")
        message = {"role": "assistant", "content": text.encode(errors="replace").decode()}
        body = {"model": self.name, "choices": [{"index": 0, "message": message}]}
        headers = {"content-type": "application/json"}
        return Reply(200, headers, msgspec.json.encode(body), latency_ms)


def _schema_for(model: Any) -> dict[str, Any]:
    """A model that deepeval confines to JSON insists on a pydantic `schema` to fill in."""
    # A method written in C has no signature to look at.
    written = inspect.isfunction(getattr(model.generate, "__func__", model.generate))
    schema = inspect.signature(model.generate).parameters.get("schema") if written else None
    if schema is None or schema.default is not schema.empty:
        return {}
    from pydantic import create_model

    return {"schema": create_model("Reason", reason=(str, ...))}


def _ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 1)
