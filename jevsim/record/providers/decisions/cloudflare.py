"""Cloudflare's route for other makers' models, with the shapes that its users' programs show."""

import os
from urllib.parse import quote

import msgspec

from jevsim.core.errors import AccessError
from jevsim.core.wire.messages import HttpRequest, Reply, Request
from jevsim.core.wire.streams import decoded
from jevsim.record.providers.decisions.api import Asked
from jevsim.record.providers.decisions.gateway import Gateway, GatewayApi
from jevsim.record.providers.provider import Json

_RUN = "/ai/run"
_ACCOUNT = "CLOUDFLARE_ACCOUNT_ID"


class Cloudflare(Gateway):
    name = "cloudflare"
    title = "Cloudflare"
    url_variables = ("CLOUDFLARE_BASE_URL",)
    key_variable = "CLOUDFLARE_API_TOKEN"
    public_url = "https://api.cloudflare.com/client/v4"

    def placeholders(self) -> dict[str, str]:
        return super().placeholders() | {_ACCOUNT: "jevsim-placeholder"}

    def endpoint(self, path: str) -> str:
        # Without the account, so that anyone can replay a recording.
        return _RUN

    def canonical(self, body: Json) -> Json:
        if isinstance(body.get("input"), dict):
            body = body | {"input": super().canonical(body["input"])}
        return super().canonical(body)

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        if not (account := os.environ.get(_ACCOUNT, "").strip()):
            raise AccessError(f"calling Cloudflare needs an account. Set {_ACCOUNT}.")
        return super().live_path(f"/accounts/{quote(account, safe='')}{endpoint}", parameters)

    def has_failed(self, request: Request, reply: Reply) -> bool:
        body = decoded(reply.content)
        return isinstance(body, dict) and _unwrapped(body)[1] is not None

    def error_body(self, kind: str, message: str) -> Json:
        return {"success": False, "result": None, "errors": [{"code": 1000, "message": message}]}


class CloudflareDecisions(GatewayApi):
    """Jev's request is the `input`, and its reply is the result of a job."""

    name = "cloudflare-decisions"
    default_model = "typesafe/jev"
    provider = Cloudflare()
    endpoint = _RUN
    pattern = f"(?:/accounts/[^/]+)?{_RUN}"
    envelope = "input"

    def is_asked(self, sent: HttpRequest) -> bool:
        # An application may well have an /ai/run of its own.
        return all(
            name in sent.body for name in (b'"model"', b'"input"', b'"state"', b'"questions"')
        )

    def write_request(self, asked: Asked) -> Json:
        return {"model": asked.model, "input": {"state": asked.state, "questions": asked.questions}}

    def read_request(self, body: Json, model: str) -> Asked:
        return super().read_request(body["input"], model)

    def write_reply(self, reply: Json, body: Json) -> Json:
        job = {"state": "Completed", "result": reply}
        return {"success": True, "errors": [], "messages": [], "result": job}

    def read_reply(self, body: Json) -> Json:
        reply, problem = _unwrapped(body)
        return {"problem": problem} if problem else super().read_reply(reply)


def _unwrapped(body: Json) -> tuple[Json, str | None]:
    """Take the model's reply out of whichever envelopes it has, or say why there is none."""
    while True:
        if body.get("success") is False:
            return {}, f"Cloudflare failed: {msgspec.json.encode(body.get('errors')).decode()}"
        if body.get("state", "Completed") != "Completed":
            return {}, f"Cloudflare's job is {body['state']}, not Completed"
        if not isinstance(body.get("result"), dict):
            return body, None
        body = body["result"]
