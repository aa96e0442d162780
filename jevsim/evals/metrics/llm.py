"""The LLM that writes reasons: an OpenAI-compatible endpoint, or the user's own object."""

import inspect
import time
from collections.abc import Coroutine
from functools import partial
from typing import Any

import msgspec

from jevsim.core.errors import AccessError, InputError
from jevsim.core.text import clip
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply, Request
from jevsim.evals.judges.budget import Budget, charge_for
from jevsim.evals.judges.costs import chat_tokens
from jevsim.evals.judges.openai import ChatUsage, Message
from jevsim.evals.judges.usage import Pricing, Usage
from jevsim.record.backends.live import LiveClient, ServiceError
from jevsim.record.backends.recorder import ms_since
from jevsim.record.providers.openai import CHAT_COMPLETIONS, OpenAI
from jevsim.record.providers.wire import json_request


class _Choice(msgspec.Struct):
    message: Message


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    model: str | None = None
    usage: ChatUsage | None = None


def read_completion(reply: Reply) -> str | None:
    """Return a reply's text, or None if a simulator sent it.

    Raises `ServiceError` if the reply is an error or has no text.
    """
    if not reply.ok:
        raise ServiceError(reply.describe_error())
    try:
        completion = msgspec.json.decode(reply.content, type=_Completion)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError) as error:
        raise ServiceError(f"the reply is not a chat completion: {error}") from None
    if reply.simulated or completion.model == SIMULATED_MODEL:
        return None
    text = completion.choices[0].message.text().strip() if completion.choices else ""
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


class ReasonWriter:
    """Sends prompts to the LLM, which is given by its name or as an object with `generate`."""

    def __init__(self, model: Any, budget: Budget | None = None) -> None:
        self._budget = budget
        self.name = llm_name(model)
        self._own = None if isinstance(model, str) else model
        self._client = LiveClient(OpenAI(), timeout_s=120, patience=3)

    def close(self) -> None:
        self._client.close()

    def request(self, prompt: str) -> Request:
        """Return the request under which the reply to a prompt is recorded."""
        return json_request("POST", CHAT_COMPLETIONS, self._body(prompt))

    def send(self, prompt: str) -> Reply:
        """Ask the LLM live. Raises `ServiceError` if no text comes back."""
        send = partial(self._call_endpoint if self._own is None else self._call_own, prompt)
        if budget := self._budget:
            reply = budget.pay(send, partial(_cost, prompt, budget.reason_pricing(self.name)))
        else:
            reply = send()
        if reply.ok:
            # Recorded as a success, a reply without text would never be asked for again.
            read_completion(reply)
        return reply

    def _body(self, prompt: str) -> dict[str, Any]:
        return {"model": self.name, "messages": [{"role": "user", "content": prompt}]}

    def _call_endpoint(self, prompt: str) -> Reply:
        try:
            return self._client.post(CHAT_COMPLETIONS, msgspec.json.encode(self._body(prompt)))
        except AccessError as error:
            # The scores stand without their reasons.
            raise ServiceError(str(error)) from None

    def _call_own(self, prompt: str) -> Reply:
        """Call the user's object, and wrap its text as a chat completion, to replay like one."""
        model: Any = self._own
        start = time.perf_counter()
        try:
            text = model.generate(prompt, **_schema_for(model))
            if isinstance(text, Coroutine):
                import asyncio

                # A batch calls from a thread of its own, in which no loop is running.
                text = asyncio.run(text)
        except Exception as error:
            raise ServiceError(f"{self.name} raised {type(error).__name__}: {error}") from None
        latency_ms = ms_since(start)
        # deepeval's own models return the text and its cost.
        if isinstance(text, tuple) and text:
            text = text[0]
        text = getattr(text, "reason", text)
        if not isinstance(text, str):
            raise ServiceError(f"{self.name} returned {type(text).__name__}, not text")
        message = {"role": "assistant", "content": text.encode(errors="replace").decode()}
        body = {"model": self.name, "choices": [{"index": 0, "message": message}]}
        headers = {"content-type": "application/json"}
        return Reply(200, headers, msgspec.json.encode(body), latency_ms)


def usage_of(reply: Reply) -> Usage | None:
    """Return the tokens that a reply says it used."""
    try:
        usage = msgspec.json.decode(reply.content, type=_Completion).usage
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return None
    return usage.billed() if usage else None


def _cost(prompt: str, pricing: Pricing, reply: Reply) -> float:
    estimated = Usage(chat_tokens(prompt.encode()), chat_tokens(reply.content))
    return charge_for(usage_of(reply), estimated, pricing)


def _schema_for(model: Any) -> dict[str, Any]:
    """Return the `schema` argument for a model whose `generate` requires one, or else nothing.

    A model that deepeval confines to JSON insists on a pydantic class to fill in.
    """
    # A method written in C has no signature to look at.
    if not inspect.isfunction(getattr(model.generate, "__func__", model.generate)):
        return {}
    schema = inspect.signature(model.generate).parameters.get("schema")
    if schema is None or schema.default is not schema.empty:
        return {}
    from pydantic import create_model

    return {"schema": create_model("Reason", reason=(str, ...))}
