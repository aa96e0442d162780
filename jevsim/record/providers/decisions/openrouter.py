"""OpenRouter's route for decisions, with the shapes that @openrouter/sdk has in version 1.3."""

from jevsim.core.wire.questions import NOUL_OPTIONS, Question
from jevsim.record.providers.decisions.api import Asked, instructions_of
from jevsim.record.providers.decisions.gateway import Gateway, GatewayApi
from jevsim.record.providers.provider import Json

# These only group requests in OpenRouter's logs, and are mostly new each time.
_FOR_THE_LOGS = ("session_id", "trace")
_STATUSES = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class OpenRouter(Gateway):
    name = "openrouter"
    title = "OpenRouter"
    url_variables = ("OPENROUTER_BASE_URL",)
    key_variable = "OPENROUTER_API_KEY"
    public_url = "https://openrouter.ai"

    def base_url(self, configured: str) -> str:
        # The variable usually names the base of the chat routes.
        return configured.rstrip("/").removesuffix("/v1").removesuffix("/api")

    def canonical(self, body: Json) -> Json:
        return super().canonical({k: v for k, v in body.items() if k not in _FOR_THE_LOGS})

    def error_body(self, kind: str, message: str) -> Json:
        return {"error": {"code": _STATUSES.get(kind, 500), "message": message}}


class OpenRouterDecisions(GatewayApi):
    """Jev's own format, except that instructions and both of a noul's criteria are required."""

    name = "openrouter-decisions"
    default_model = "~typesafe/jev-latest"
    provider = OpenRouter()
    endpoint = pattern = "/api/alpha/decisions"

    def write_request(self, asked: Asked) -> Json:
        questions = {key: _completed(question) for key, question in asked.questions.items()}
        return super().write_request(Asked(asked.model, asked.state, questions))


def _completed(question: Question) -> Question:
    criteria = question.criteria
    if question.type == "noul" and criteria:
        criteria = criteria | {side: "" for side in NOUL_OPTIONS if not criteria.get(side)}
    instructions = question.instructions or instructions_of(question)
    return Question(question.type, instructions, criteria or None)
