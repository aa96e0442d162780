"""What the gateways to Jev and other decision models have in common."""

from collections.abc import Collection

import msgspec

from jevsim.core.wire.questions import is_jev
from jevsim.record.providers.decisions.api import Asked, DecisionApi
from jevsim.record.providers.jev.keys import canonical_body
from jevsim.record.providers.jev.refusals import refusal_of
from jevsim.record.providers.provider import Json, Provider


class Gateway(Provider):
    """A service of which only the route for decisions is known here.

    Its variables serve its other routes too, so jevsim leaves them alone where it can.
    """

    has_keyless_servers = False
    # Our server would forward the gateway's chats, with its key, to OpenAI.
    is_redirected = False

    def is_wanted(self, recorded: Collection[str] | None) -> bool:
        return bool(recorded) and super().is_wanted(recorded)

    def canonical(self, body: Json) -> Json:
        return canonical_body(body)


class GatewayApi(DecisionApi):
    """A gateway's route for decisions. Where the model is Jev, Jev's rules hold."""

    is_gateway = True

    def answers_alone(self, model: str) -> bool:
        return is_jev(model)

    def request_problem(self, asked: Asked) -> str | None:
        if not is_jev(asked.model):
            return None
        body = msgspec.to_builtins(asked)
        refusal = refusal_of(body, len(msgspec.json.encode(body)), {})
        return refusal and f"Jev would refuse it: {msgspec.json.encode(refusal.detail).decode()}"
