"""OpenAI's API, and the many servers that imitate it, some of which leave out the /v1."""

import os
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import quote, urlencode

from jevsim.core.wire.messages import SIMULATED_MODEL, Reply, Request
from jevsim.core.wire.streams import decoded
from jevsim.record.providers.openai.files import FILES
from jevsim.record.providers.openai.imitators import chat, completions, embeddings
from jevsim.record.providers.openai.readers import COMPLETION, RESPONSE
from jevsim.record.providers.openai.responses import INPUT_TOKENS, RESPONSES
from jevsim.record.providers.provider import (
    Json,
    Provider,
    Route,
    Signal,
    always,
    model_list,
    never,
)

CHAT_COMPLETIONS = "/v1/chat/completions"

_MODEL = {"id": SIMULATED_MODEL, "object": "model", "created": 0, "owned_by": "jevsim"}
_MODELS = {"object": "list", "data": [_MODEL]}
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_RESOURCES = (
    "assistants|audio|batches|chat/completions|containers|conversations|evals|fine_tuning"
    "|images|models/.+|realtime|responses|threads|uploads|vector_stores|videos"
)
_ENDINGS: dict[str, Signal] = {
    "response.completed": "last",
    "response.incomplete": "last",
    "response.failed": "failed",
}


class OpenAI(Provider):
    name = "openai"
    sdk_error = "openai", "OpenAIError"
    title = "the LLM"
    hosts = r"(.+\.)?api\.openai\.com"
    url_variables: tuple[str, ...] = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key_variable = "OPENAI_API_KEY"
    public_url = "https://api.openai.com/v1"
    prefix = "/v1"
    kept_headers = ("openai-poll-after-ms",)
    readers = {"/completions": COMPLETION, "/responses": RESPONSE}
    routes = (
        Route("/chat/completions", always, chat, key_path=CHAT_COMPLETIONS, json_only=True),
        Route("/responses", simulate=RESPONSES, key_path="/v1/responses", json_only=True),
        Route("/embeddings", simulate=embeddings, key_path="/v1/embeddings", json_only=True),
        Route("/v1/completions", simulate=completions, key_path="/v1/completions", json_only=True),
        Route("/v1/moderations", key_path="/v1/moderations", json_only=True),
        model_list(_MODELS, "openai"),
        Route("/completions", simulate=completions),
        Route("/responses/input_tokens", simulate=INPUT_TOKENS),
        Route("/responses/compact"),
        Route("/(responses/resp_|conversations/conv_|vector_stores/vs_).+", always, resource=True),
        Route("/(audio|images)/[a-z]+", resource=True),
        Route("/v1/(?!.*/v1/).+", None, resource=True),
        Route(f"/({_RESOURCES})(/.+)?", never, resource=True),
        # After the others, whose paths may end like these.
        Route("/files(/.+)?", never, FILES, resource=True, keeps_state=True),
        Route("/models", never, lambda draft: draft.json(_MODELS), resource=True),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "openai" in headers.get("user-agent", "").lower()

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return True

    def own_headers(self, key: str) -> dict[str, str]:
        account = {name: os.environ.get(variable) for name, variable in _ACCOUNT_HEADERS.items()}
        return super().own_headers(key) | {name: value for name, value in account.items() if value}

    def minted(self, request: Request, reply: Json) -> Iterator[Any]:
        if request.endpoint.endswith(("client_secrets", "api_keys")):
            yield reply.get("value")

    def signal(self, name: str, event: Json) -> Signal | None:
        choices = _choices(event)
        if any(map(_has_error, choices)):
            return "failed"
        # Some gateways send no [DONE].
        if any(choice.get("finish_reason") for choice in choices):
            return "finished"
        return _ENDINGS.get(name)

    def has_failed(self, request: Request, reply: Reply) -> bool:
        body = decoded(reply.content)
        return isinstance(body, dict) and (
            body.get("status") == "failed" or any(map(_has_error, _choices(body)))
        )


class Azure(OpenAI):
    """Azure's OpenAI, which has the same API and cassette keys at each account's own address."""

    name = "azure"
    api = "openai"
    hosts = r".+\.openai\.azure\.com"
    url_variables = ("AZURE_OPENAI_ENDPOINT",)
    key_variable = "AZURE_OPENAI_API_KEY"
    public_url = ""

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "azure" in headers.get("user-agent", "").lower() and super().is_client(headers)

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return not recorded or any("api-version=" in path for path in recorded)

    def placeholders(self) -> dict[str, str]:
        return {} if os.environ.get("AZURE_OPENAI_AD_TOKEN") else super().placeholders()

    def server_variables(self, url: str, *, offline: bool) -> dict[str, str]:
        [name] = self.url_variables
        return {name: url} if offline or name in os.environ else {}

    def base_url(self, configured: str) -> str:
        return configured.rstrip("/").removesuffix("/openai") + "/openai"

    def own_headers(self, key: str) -> dict[str, str]:
        return {"api-key": key}

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        version = parameters.get("api-version", "")
        # A version that is no date goes with a /v1 in the path, which the key does not show.
        if not version[:4].isdigit() or parameters.keys() - {"api-version", "deployment"}:
            return None
        path = quote(endpoint.removeprefix(self.prefix))
        if deployment := parameters.get("deployment"):
            path = f"/deployments/{quote(deployment, safe='')}{path}"
        return f"{path}?{urlencode({'api-version': version})}"


def _choices(body: Json) -> list[Json]:
    choices = body.get("choices")
    return [c for c in choices if isinstance(c, dict)] if isinstance(choices, list) else []


def _has_error(choice: Json) -> bool:
    return bool(choice.get("error")) or choice.get("finish_reason") == "error"
