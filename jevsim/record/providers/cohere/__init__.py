"""Cohere's API, in both its versions."""

import os
from collections.abc import Mapping

from jevsim.core.wire.messages import Reply, Request
from jevsim.core.wire.streams import decoded
from jevsim.record.providers.cohere import simulated
from jevsim.record.providers.cohere.readers import CHAT_V1, CHAT_V2
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.provider import MODELS, Json, Provider, Route, Signal, never

_FAILURES = ("ERROR", "ERROR_LIMIT", "ERROR_TOXIC", "TIMEOUT")


class Cohere(Provider):
    name = "cohere"
    title = "Cohere"
    hosts = r"api\.cohere\.(com|ai)"
    url_variables = ("CO_API_URL",)
    key_variable = "CO_API_KEY"
    public_url = "https://api.cohere.com"
    overloaded_status = 503
    readers = {"/v2/chat": CHAT_V2, "/v1/chat": CHAT_V1}
    routes = (
        Route("/v2/chat", simulate=simulated.CHAT_V2),
        # An application's own /v1/chat is likelier than this one from a client that we don't know.
        Route("/v1/chat", never, simulated.CHAT_V1),
        Route("/v2/embed", simulate=simulated.EMBED_V2),
        Route("/v1/embed", simulate=simulated.EMBED_V1),
        Route("/v[12]/(rerank|tokenize|detokenize)"),
        Route(MODELS, never, key_path=MODELS, json_only=True),
        Route("/v[12]/.+", None, resource=True),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return headers.get("x-fern-sdk-name", "").startswith("cohere")

    def placeholders(self) -> dict[str, str]:
        names = (self.key_variable, "COHERE_API_KEY")
        return {} if any(map(os.environ.get, names)) else dict.fromkeys(names, PLACEHOLDER_KEY)

    def signal(self, name: str, event: Json) -> Signal | None:
        match event:
            case {"type": "message-end", "delta": dict(ending)}:
                return "failed" if _is_failure(ending) else "last"
            case {"type": "message-end"} | {"event_type": "stream-end"}:
                return "failed" if _is_failure(event) else "last"
        return None

    def has_failed(self, request: Request, reply: Reply) -> bool:
        body = decoded(reply.content)
        return isinstance(body, dict) and _is_failure(body)

    def error_body(self, kind: str, message: str) -> Json:
        return {"message": message}


def _is_failure(ending: Json) -> bool:
    return ending.get("finish_reason") in _FAILURES or bool(ending.get("error"))
