"""Amazon Bedrock's run-time API, and its agents and knowledge bases."""

import os
import re
import sys
from collections.abc import Mapping

from jevsim.core.wire.messages import HttpRequest
from jevsim.record.providers.anthropic.readers import MESSAGE
from jevsim.record.providers.bedrock import simulated
from jevsim.record.providers.bedrock.readers import CONVERSE, TEXT
from jevsim.record.providers.chat import each
from jevsim.record.providers.credentials import PLACEHOLDER_KEY
from jevsim.record.providers.openai.readers import COMPLETION
from jevsim.record.providers.provider import Json, Provider, Route, Signal, always
from jevsim.record.providers.transcript import Reader

_MODEL = "/model/.+"
# A model's id has its maker before a dot, or is an ARN.
_MODEL_ID = re.compile(r"/model/([\w-]+\.|arn(:|%3A))")
_OWNER = re.compile(r"(arn:[\w-]+:\w+:)[\w-]*:\d*:")
_SIGNED = re.compile(r"/bedrock[\w-]*/aws4_request")
_OTHERS = (
    "agents|agenticRetrieveStream|async-invoke|flows|foundation-models|generateQuery|guardrail"
    "|guardrail-checks|inference-profiles|knowledgebases|optimize-prompt|rerank"
    "|retrieveAndGenerate|retrieveAndGenerateStream|sessions"
)
_ERRORS = {"rate_limit_error": "Throttling", "overloaded_error": "ServiceUnavailable"}


def _names_its_model(sent: HttpRequest) -> bool:
    return bool(_MODEL_ID.search(sent.url))


def _no_delay(*_: object, **__: object) -> float:
    return 0


class Bedrock(Provider):
    name = "bedrock"
    title = "Bedrock"
    hosts = r"bedrock-(agent-)?runtime(-fips)?\..+\.(amazonaws\.com|api\.aws)"
    url_variables = ("AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "ANTHROPIC_BEDROCK_BASE_URL")
    key_variable = "AWS_BEARER_TOKEN_BEDROCK"
    public_url = "https://bedrock-runtime.REGION.amazonaws.com"
    cloud = "amazonaws.com"
    # boto3 waits between attempts whatever a reply's headers say.
    offline_functions = {
        ("botocore.retryhandler", "delay_exponential"): _no_delay,
        ("botocore.retries.standard", "ExponentialBackoff.delay_amount"): _no_delay,
    }
    overloaded_status = 503
    id_header = "x-amzn-requestid"
    key_headers = (
        "x-amzn-bedrock-guardrailidentifier",
        "x-amzn-bedrock-guardrailversion",
        "x-amzn-bedrock-trace",
    )
    kept_headers = ("x-amzn-errortype", "x-amzn-bedrock-", "x-amz-bedrock-")
    readers = {"/converse": CONVERSE, "/converse-stream": CONVERSE}
    routes = (
        Route(f"{_MODEL}/converse", always, simulated.CONVERSE),
        Route(f"{_MODEL}/converse-stream", always, simulated.CONVERSE_STREAM),
        Route(f"{_MODEL}/invoke", _names_its_model, simulated.invoke),
        # Each maker's events are its own, so only the stream's end shows that it is whole.
        Route(f"{_MODEL}/invoke-with-response-stream", always, simulated.invoke, resource=True),
        Route(f"{_MODEL}/count-tokens", _names_its_model, simulated.COUNT_TOKENS),
        Route(f"/({_OTHERS})(/.+)?", None, resource=True),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return bool(_SIGNED.search(headers.get("authorization", "")))

    def placeholders(self) -> dict[str, str]:
        keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), PLACEHOLDER_KEY)
        return keys | {"AWS_DEFAULT_REGION": _region()}

    def forget_placeholders(self) -> None:
        """Clear the placeholder from boto3's default session, which keeps its first key."""
        default = getattr(sys.modules.get("boto3"), "DEFAULT_SESSION", None)
        session = getattr(default, "_session", None)
        if not (session and session._credentials):
            return
        # Reading the attribute itself could refresh real credentials.
        if vars(session._credentials).get("access_key") == PLACEHOLDER_KEY:
            session._credentials = None

    def server_variables(self, url: str, *, offline: bool) -> dict[str, str]:
        return dict.fromkeys(self.url_variables, url)

    def upstream(self, base: str, path: str) -> str:
        return base.replace("REGION", _region()) + path

    def live_url(self) -> str:
        return self.upstream(super().live_url(), "")

    def live_path(self, endpoint: str, parameters: dict[str, str]) -> str | None:
        """Refuse a model that is named by an ARN, whose region and account the key leaves out."""
        return None if "arn:" in endpoint else super().live_path(endpoint, parameters)

    def reader_for(self, endpoint: str, first: Json) -> Reader | None:
        if not endpoint.endswith(("/invoke", "/invoke-with-response-stream")):
            return super().reader_for(endpoint, first)
        # Invoke answers in the format of the model's maker.
        if first.get("type") in ("message", "message_start"):
            return MESSAGE
        if "choices" in first:
            return COMPLETION
        if "stopReason" in first or "messageStart" in first:
            return CONVERSE
        is_text = first.keys() & {"generation", "outputs", "outputText"}
        return TEXT if is_text or each(first, "results", "outputText") else None

    def requested_model(self, endpoint: str, body: Json) -> str | None:
        return endpoint.removeprefix("/model/").rpartition("/")[0]

    def endpoint(self, path: str) -> str:
        return _OWNER.sub(r"\1::", path)

    def signal(self, name: str, event: Json) -> Signal | None:
        return "finished" if name == "messageStop" else None

    def error_body(self, kind: str, message: str) -> Json:
        return {"message": message}

    def error_headers(self, kind: str) -> dict[str, str]:
        return {"x-amzn-errortype": f"{_ERRORS.get(kind, 'Validation')}Exception"}


def _region() -> str:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
