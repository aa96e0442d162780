"""OpenAI's API, and the many servers that imitate it, some of which leave out the /v1."""

import os
import re
from collections.abc import Mapping

from jevsim.protocol.messages import SIMULATED_MODEL
from jevsim.providers.openai.chat import CHAT
from jevsim.providers.openai.responses import RESPONSES
from jevsim.providers.provider import Provider, Route, Signal, always, model_list

CHAT_COMPLETIONS = "/v1/chat/completions"

_MODEL = {"id": SIMULATED_MODEL, "object": "model", "created": 0, "owned_by": "jevsim"}
_ACCOUNT_HEADERS = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_LAST = re.compile(rb'data: ?(?:\[DONE\]|\{[^\r\n]*?"type": ?"response\.(?:in)?completed?")')
_FAILED = re.compile(rb'event: ?(?:error|response\.failed)\s|data: ?\{\s*"error": ?[{"]')
# The end of a chat stream from a gateway that sends no [DONE].
_FINISHED = re.compile(rb'"finish_reason": ?"')


class OpenAI(Provider):
    name = "openai"
    title = "the LLM"
    url_variables = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
    key_variable = "OPENAI_API_KEY"
    public_url = "https://api.openai.com/v1"
    prefix = "/v1"
    routes = (
        Route("/chat/completions", CHAT_COMPLETIONS, always, CHAT),
        Route("/responses", "/v1/responses", simulate=RESPONSES),
        Route("/embeddings", "/v1/embeddings"),
        Route("/v1/completions", "/v1/completions"),
        Route("/v1/moderations", "/v1/moderations"),
        model_list({"object": "list", "data": [_MODEL]}),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "openai" in headers.get("user-agent", "").lower()

    def own_headers(self, key: str) -> dict[str, str]:
        account = {name: os.environ.get(variable) for name, variable in _ACCOUNT_HEADERS.items()}
        return super().own_headers(key) | {name: value for name, value in account.items() if value}

    def signal(self, line: bytes) -> Signal | None:
        if _FAILED.match(line):
            return "failed"
        return "last" if _LAST.match(line) else "finished" if _FINISHED.search(line) else None
