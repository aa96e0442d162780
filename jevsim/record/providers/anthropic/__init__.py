"""Anthropic's API."""

from collections.abc import Collection, Mapping

from jevsim.core.wire.messages import SIMULATED_MODEL, HttpRequest
from jevsim.record.providers.anthropic.files import FILES
from jevsim.record.providers.anthropic.readers import MESSAGE
from jevsim.record.providers.anthropic.simulated import COUNT_TOKENS, MESSAGES
from jevsim.record.providers.provider import (
    EPOCH,
    Json,
    Provider,
    Route,
    Signal,
    always,
    model_list,
)

_COUNT = "/v1/messages/count_tokens"
_MODEL = {
    "id": SIMULATED_MODEL,
    "type": "model",
    "created_at": EPOCH,
    "display_name": "jevsim",
    "lifecycle": "active",
}
_MODELS = {"data": [_MODEL], "has_more": False, "first_id": None, "last_id": None}


def _is_beta(sent: HttpRequest) -> bool:
    return "beta=true" in sent.url


class Anthropic(Provider):
    name = "anthropic"
    sdk_error = "anthropic", "AnthropicError"
    title = "Anthropic"
    url_variables = ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE")
    key_variable = "ANTHROPIC_API_KEY"
    public_url = "https://api.anthropic.com"
    id_header = "request-id"
    hosts = r"api\.anthropic\.com"
    readers = {"/v1/messages": MESSAGE}
    routes = (
        Route("/v1/messages", simulate=MESSAGES, key_path="/v1/messages", json_only=True),
        # Vercel's AI SDK expects the /v1 in the base URL, where Anthropic's own SDK does not.
        Route("^/messages", None, MESSAGES, key_path="/v1/messages", json_only=True),
        Route(_COUNT, simulate=COUNT_TOKENS, key_path=_COUNT, json_only=True),
        model_list(_MODELS, "anthropic"),
        Route("/v1/messages/batches(/.+)?", always, resource=True),
        Route("/v1/files(/.+)?", _is_beta, FILES, resource=True, keeps_state=True),
        Route("/v1/skills(/.+)?", _is_beta, resource=True),
        Route("/v1/(?!.*/v1/).+", None, resource=True),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return True

    def upstream(self, base: str, path: str) -> str:
        if path == "/messages":
            return f"{base.removesuffix('/v1')}/v1/messages"
        return super().upstream(base, path)

    def own_headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def signal(self, name: str, event: Json) -> Signal | None:
        return "last" if name == "message_stop" else None
