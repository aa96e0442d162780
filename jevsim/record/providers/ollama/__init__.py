"""Ollama's own API. What it serves under /v1 is OpenAI's."""

import os
import re
from collections.abc import Collection, Mapping
from urllib.parse import urlsplit

from jevsim.core.wire.messages import HttpRequest
from jevsim.record.providers.ollama import simulated
from jevsim.record.providers.ollama.readers import CHAT
from jevsim.record.providers.provider import Json, Provider, Route, Signal, names_a_model

_PORT = 11434
_ITS_FIELDS = re.compile(rb'"(stream|options|keep_alive|think)"\s*:')


def _is_at_its_port(sent: HttpRequest) -> bool:
    ports = (str(_PORT), *re.findall(r":(\d+)", os.environ.get("OLLAMA_HOST", "")))
    return urlsplit(sent.url).netloc.rpartition(":")[2] in ports


def _is_for_it(sent: HttpRequest) -> bool:
    """Whether a chat is meant for Ollama.

    Many an application has an /api/chat of its own, and lets the caller name a model there.
    """
    is_gateway = sent.headers.get("user-agent", "").startswith("litellm")
    return _is_at_its_port(sent) or (
        names_a_model(sent) and (is_gateway or bool(_ITS_FIELDS.search(sent.body)))
    )


class Ollama(Provider):
    name = "ollama"
    title = "Ollama"
    hosts = r"ollama\.com"
    url_variables = ("OLLAMA_HOST", "OLLAMA_API_BASE")
    key_variable = "OLLAMA_API_KEY"
    public_url = f"http://127.0.0.1:{_PORT}"
    overloaded_status = 503
    readers = {"/api/chat": CHAT, "/api/generate": CHAT}
    routes = (
        Route("/api/chat", _is_for_it, simulated.CHAT),
        Route("/api/generate", _is_for_it, simulated.GENERATE),
        Route("/api/embed", simulate=simulated.EMBED),
        Route(
            "/api/embeddings",
            lambda sent: b'"prompt"' in sent.body and names_a_model(sent),
            simulated.EMBED_ONE,
            key_path="/v1/embeddings",
            json_only=True,
        ),
        Route(
            "/api/(blobs/.+|copy|create|delete|ps|pull|push|show|tags|version|web_fetch|web_search)",
            _is_at_its_port,
            resource=True,
        ),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return headers.get("user-agent", "").startswith("ollama")

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return super().is_wanted(recorded) or "/v1/embeddings" in (recorded or ())

    def placeholders(self) -> dict[str, str]:
        return {}

    def base_url(self, configured: str) -> str:
        """Add the scheme and the port, which `OLLAMA_HOST` may lack."""
        if "://" in configured:
            return configured
        host, colon, port = configured.partition(":")
        if not colon:
            port = str(_PORT)
        return f"http://{host or '127.0.0.1'}:{port}"

    def error_body(self, kind: str, message: str) -> Json:
        return {"error": message}

    def signal(self, name: str, event: Json) -> Signal | None:
        return "last" if event.get("done") else None
