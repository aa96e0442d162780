"""TypeSafe's API for Jev."""

from collections.abc import Collection, Mapping
from typing import Any

import msgspec

from jevsim.core.wire.answers import decode_response, read_answers
from jevsim.core.wire.limits import MAX_NESTING
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply, Request
from jevsim.core.wire.questions import QUESTION_TYPES, Question, Questionnaire
from jevsim.record.providers.jev.keys import SYSTEM_ONE, canonical_body, guess_request
from jevsim.record.providers.jev.simulated import simulate
from jevsim.record.providers.provider import EPOCH, Json, Provider, Route, always, model_list
from jevsim.record.providers.transcript import Reader, Transcript, usage_in

_MODELS = [
    {"name": name, "description": f"Answers as {SIMULATED_MODEL}.", "release_date": EPOCH}
    for name in ("jev-latest", "jev-preview")
]


def _read(asked: Json, body: Json) -> Transcript:
    return Transcript(
        answers=body.get("answers") or {},
        model=body.get("model"),
        usage=usage_in(body.get("usage"), "input_tokens", "output_tokens"),
    )


class Jev(Provider):
    name = "typesafe"
    title = "Jev"
    url_variables = ("TYPESAFE_BASE_URL",)
    key_variable = "TYPESAFE_API_KEY"
    public_url = "https://api.typesafe.ai"
    has_keyless_servers = False
    id_header = "x-typesafe-request-id"
    overloaded = "system_overloaded"
    max_nesting = MAX_NESTING
    # A question's id or option may share a name with a field of the state.
    data_field = "state"
    readers = {SYSTEM_ONE: Reader(_read)}
    routes = (
        Route(
            SYSTEM_ONE, always, simulate, key_path=SYSTEM_ONE, json_only=True, guess=guess_request
        ),
        model_list({"models": _MODELS}),
    )

    def is_client(self, headers: Mapping[str, str]) -> bool:
        return "x-typesafe-sdk" in headers

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return True

    def canonical(self, body: Json) -> Json:
        return canonical_body(body)

    def has_no_credential_field(self, request: Request) -> bool:
        # Fields are sorted, and a credential's would stand before the model.
        return request.path == SYSTEM_ONE and request.body.startswith(b'{"model":')

    def has_failed(self, request: Request, reply: Reply) -> bool:
        return request.endpoint == SYSTEM_ONE and not _answers_every_question(request, reply)

    def error_body(self, kind: str, message: str) -> Json:
        return {"detail": {"error_type": kind, "message": message}}


class _Questions(msgspec.Struct):
    questions: dict[str, Question]


def _answers_every_question(request: Request, reply: Reply) -> bool:
    """Whether each question has a valid answer. One of a type we don't know need only be there."""
    try:
        questions: dict[str, Any] = msgspec.json.decode(request.body, type=_Questions).questions
        response = decode_response(reply.content)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        return False
    known = {
        key: question for key, question in questions.items() if question.type in QUESTION_TYPES
    }
    _, problems = read_answers(Questionnaire(known), response)
    return not problems and questions.keys() <= response.answers.keys()
