"""Google's Gemini API, and Vertex AI, which hosts it and other makers' models."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.core.wire.streams import decoded
from jevsim.record.providers.anthropic.readers import MESSAGE
from jevsim.record.providers.chat import dig
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.gemini import simulated
from jevsim.record.providers.gemini.files import FILES, upload
from jevsim.record.providers.gemini.interactions import INTERACT, INTERACTION, LAST_EVENTS
from jevsim.record.providers.gemini.readers import CONTENT
from jevsim.record.providers.openai.readers import COMPLETION
from jevsim.record.providers.provider import MODELS, Json, Provider, Route, Signal, always, never
from jevsim.record.providers.transcript import Reader

_VERSION = r"/v1(?:alpha|beta1?)?"
_MODEL = f"(?:{_VERSION})?/(?:models|tunedModels)/[^/:]+"
_FILES = f"(?<!/upload)(?<!/download){_VERSION}/files(/[^/:]+)?"
_PLACE = "projects/[^/]+/locations/([^/]+)/"
_PUBLISHED = f"(?:{_VERSION})?/(?:(?:{_PLACE})?publishers/[^/]+/models|{_PLACE}endpoints)/[^/:]+"
# What tells a path of Vertex from one of Gemini.
_OWN_VERSION = f"(/v1beta1|{_VERSION}(?=/projects/))"
_PROJECT = "jevsim-placeholder"
_TOKEN = {"access_token": PLACEHOLDER_KEY, "expires_in": 86400, "token_type": "Bearer"}
_ACCOUNT = {"email": "default", "scopes": []}
_ERRORS = {
    "rate_limit_error": (429, "RESOURCE_EXHAUSTED"),
    "not_found_error": (404, "NOT_FOUND"),
    "overloaded_error": (503, "UNAVAILABLE"),
}


def _is_upload(sent: HttpRequest) -> bool:
    return "x-goog-upload-command" in sent.headers


def _is_sign_in(sent: HttpRequest) -> bool:
    return "auth/" in sent.headers.get("x-goog-api-client", "") or (
        sent.host == "oauth2.googleapis.com"
    )


def _asks_metadata(sent: HttpRequest) -> bool:
    return "metadata-flavor" in sent.headers


def _default_credentials(*_: object, **__: object) -> tuple[Any, str]:
    """Stand in for `google.auth.default`, with a token that is never refreshed."""
    from importlib import import_module

    base = import_module("google.oauth2.credentials").Credentials
    unrefreshed = type("Placeholder", (base,), {"refresh": lambda self, request: None})
    return unrefreshed(PLACEHOLDER_KEY), _PROJECT


class Gemini(Provider):
    name = "gemini"
    title = "Gemini"
    hosts = r"generativelanguage\.googleapis\.com"
    url_variables: tuple[str, ...] = ("GOOGLE_GEMINI_BASE_URL", "GEMINI_API_BASE")
    key_variable = "GEMINI_API_KEY"
    public_url = "https://generativelanguage.googleapis.com"
    overloaded_status = 503
    key_headers = ("x-goog-upload-command", "x-goog-upload-offset")
    kept_headers = ("x-goog-upload-url", "x-goog-upload-status")
    readers = {
        ":generateContent": CONTENT,
        ":streamGenerateContent": CONTENT,
        "/interactions": INTERACTION,
    }
    routes: tuple[Route, ...] = (
        Route(f"{_MODEL}:generateContent", always, simulated.GENERATE),
        Route(f"{_MODEL}:streamGenerateContent", always, simulated.stream),
        Route(f"{_MODEL}:embedContent", always, simulated.EMBED),
        Route(f"{_MODEL}:batchEmbedContents", always, simulated.EMBED_BATCH),
        Route(f"{_MODEL}:countTokens", always, simulated.COUNT_TOKENS),
        Route(f"{_VERSION}/interactions", simulate=INTERACT),
        Route(f"{_VERSION}/(cachedContents|fileSearchStores).*", always, resource=True),
        Route(f"/upload{_VERSION}/files", _is_upload, upload, resource=True, keeps_state=True),
        Route(f"/upload{_VERSION}/fileSearchStores/.+", always, resource=True),
        Route(_FILES, None, FILES, resource=True, keeps_state=True),
        Route(MODELS, never, simulated.list_models, key_path=MODELS, json_only=True),
        Route("/v1(alpha|beta)/models", None, simulated.list_models, resource=True),
        Route(f"(/upload|/download)?{_VERSION}/.+", None, resource=True),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "genai-" in headers.get("x-goog-api-client", "")

    def placeholders(self) -> dict[str, str]:
        return {} if os.environ.get("GOOGLE_API_KEY") else super().placeholders()

    def own_headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def requested_model(self, endpoint: str, body: Json) -> str | None:
        return endpoint.rpartition("/")[2].partition(":")[0]

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        if parameters == {"alt": "sse"}:
            return f"{super().live_path(endpoint, {})}?alt=sse"
        return super().live_path(endpoint, parameters)

    def endpoint(self, path: str) -> str:
        return re.sub(_PLACE, "", path)

    def canonical(self, body: Json) -> Json:
        names = (name for name in ("model", "cachedContent") if isinstance(body.get(name), str))
        return super().canonical(body | {name: re.sub(_PLACE, "", body[name]) for name in names})

    def minted(self, request: Request, reply: Json) -> Iterator[Any]:
        if request.endpoint.endswith("auth_tokens"):
            yield str(reply.get("name", "")).rpartition("/")[2]

    def signal(self, name: str, event: Json) -> Signal | None:
        match event:
            case {"candidates": [*_, {"finishReason": _}]} | {"promptFeedback": {"blockReason": _}}:
                return "finished"
            case {"interaction": {"status": "failed"}} | {"status": "failed"}:
                return "failed"
        return "last" if event.get("event_type") in LAST_EVENTS else None

    def has_failed(self, request: Request, reply: Reply) -> bool:
        is_interaction = request.method == "POST" and request.endpoint.endswith("/interactions")
        return is_interaction and dig(decoded(reply.content), "status") == "failed"

    def error_body(self, kind: str, message: str) -> Json:
        code, status = _ERRORS.get(kind, (400, "INVALID_ARGUMENT"))
        return {"error": {"code": code, "message": message, "status": status}}


class Vertex(Gemini):
    name = "vertex"
    title = "Vertex AI"
    hosts = r"([\w-]+-)?aiplatform(\.\w+\.rep)?\.googleapis\.com"
    url_variables = ("GOOGLE_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_BASE_URL")
    public_url = "https://aiplatform.googleapis.com"
    cloud = "googleapis.com"
    offline_functions = {("google.auth", "default"): _default_credentials}
    routes = (
        Route(f"{_PUBLISHED}:generateContent", always, simulated.GENERATE),
        Route(f"{_PUBLISHED}:streamGenerateContent", always, simulated.stream),
        Route(f"{_PUBLISHED}:rawPredict", always, simulated.raw_predict),
        Route(f"{_PUBLISHED}:streamRawPredict", always, simulated.raw_predict, resource=True),
        Route(f"{_PUBLISHED}:predict", always, simulated.predict),
        Route(f"{_PUBLISHED}:embedContent", always, simulated.EMBED),
        Route(f"{_PUBLISHED}:countTokens", always, simulated.COUNT_TOKENS),
        Route(f"{_OWN_VERSION}/(?:{_PLACE})?interactions", simulate=INTERACT),
        Route(f"{_PUBLISHED}:\\w+", always, resource=True),
        Route(f"{_OWN_VERSION}/.+", None, resource=True),
        Route("/token", _is_sign_in, placeholder=_TOKEN),
        Route("/computeMetadata/v1/.+/token", _asks_metadata, placeholder=_TOKEN),
        Route("/computeMetadata/v1/instance(/.+)?", _asks_metadata, placeholder=_ACCOUNT),
        Route("/computeMetadata/v1/project/project-id", _asks_metadata, placeholder=_PROJECT),
        Route("(/computeMetadata/v1/.+|^)", _asks_metadata, placeholder=""),
    )

    def placeholders(self) -> dict[str, str]:
        return {}

    def server_variables(self, url: str, *, offline: bool) -> dict[str, str]:
        variables = dict(zip(self.url_variables, (url, f"{url}/v1"), strict=True))
        if offline:
            # With no file of credentials, Google's libraries ask a metadata server: ours.
            host = url.removeprefix("http://")
            variables |= {"GCE_METADATA_HOST": host, "GCE_METADATA_IP": host}
        return variables

    def base_url(self, configured: str) -> str:
        return configured.rstrip("/").removesuffix("/v1")

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        """Allow only Google's own models, which answer an API key without a project."""
        if "/publishers/google/" not in endpoint:
            return None
        return super().live_path(endpoint, parameters)

    def reader_for(self, endpoint: str, first: Json) -> Reader | None:
        if not endpoint.endswith((":rawPredict", ":streamRawPredict")):
            return super().reader_for(endpoint, first)
        # Another maker's model answers in that maker's format.
        if "choices" in first:
            return COMPLETION
        return MESSAGE if first.get("type") in ("message", "message_start", "error") else None

    def upstream(self, base: str, path: str) -> str:
        region = re.search(r"/locations/([a-z]+-[a-z]+\d+)/", path)
        if region and base == self.public_url:
            base = base.replace("//", f"//{region[1]}-")
        return base + path

    def signal(self, name: str, event: Json) -> Signal | None:
        return "last" if name == "message_stop" else super().signal(name, event)
