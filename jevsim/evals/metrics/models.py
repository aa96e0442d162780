"""Which judge a metric asks, with which key and at what price."""

import math
import os
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import lru_cache
from numbers import Real
from typing import Any

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.limits import USD_PER_MILLION_INPUT_TOKENS
from jevsim.core.wire.questions import DEFAULT_MODEL, is_jev
from jevsim.evals.judges.catalogue import open_judge, read_name
from jevsim.evals.judges.costs import usd_of
from jevsim.evals.judges.jev import JevJudge
from jevsim.evals.judges.judge import Judge, JudgeSettings
from jevsim.evals.judges.source import stated_version
from jevsim.evals.judges.usage import Pricing, RequestInfo, read_price
from jevsim.record.backends import context
from jevsim.record.providers import PROVIDERS

_JUDGES_VARIABLES = [
    name
    for provider in PROVIDERS.values()
    for name in (provider.key_variable, provider.url_variables[0])
]


@dataclass(frozen=True)
class TypeSafeModel:
    """A Jev model, with the key, address and price at which to ask it.

    What is left out comes from the environment. Only a live request needs a key.
    """

    model: str | None = None
    api_key: str | None = field(default=None, repr=False)
    cost_per_input_token: float | None = None
    _: KW_ONLY
    base_url: str | None = None
    timeout: float = 30.0

    def __post_init__(self) -> None:
        price = self.cost_per_input_token
        if price is not None and not (isinstance(price, Real) and 0 <= price < math.inf):
            raise InputError(f"cost_per_input_token is {price!r}. Use US dollars, 0 or more.")
        if not (isinstance(self.timeout, Real) and 0 < self.timeout < math.inf):
            raise InputError(f"timeout is {self.timeout!r}. Use a number of seconds above 0.")

    @property
    def name(self) -> str:
        # The first variable is deepeval's and the second the SDK's.
        named = os.environ.get("TYPESAFE_MODEL_NAME") or os.environ.get("TYPESAFE_DEFAULT_MODEL")
        return self.model or (named or "").strip() or DEFAULT_MODEL

    def judge(self) -> JevJudge:
        """Return the judge for this model.

        It is shared between measurements, because a new client and connection cost more than all
        else.
        """
        environment = os.environ.get("TYPESAFE_API_KEY"), os.environ.get("TYPESAFE_BASE_URL")
        return _shared_judge(self, environment, os.getpid())

    def applied_to(self, settings: JudgeSettings) -> JudgeSettings:
        """Return a run's settings with this model's key, address and price."""
        pricing = settings.pricing
        if pricing is None and self.cost_per_input_token is not None:
            pricing = Pricing(self.cost_per_input_token * 1e6)
        timeout = max(self.timeout, settings.timeout_s)
        return replace(
            settings,
            api_key=self.api_key,
            base_url=self.base_url,
            timeout_s=timeout,
            pricing=pricing,
        )

    def cost_of(self, info: RequestInfo) -> float | None:
        """Return a request's cost in US dollars, at the given price or, if Jev answered, Jev's."""
        price = self.cost_per_input_token
        if price is None and is_jev(info.model or ""):
            price = USD_PER_MILLION_INPUT_TOKENS / 1e6
        if price is None or info.usage is None or info.usage.input_tokens is None:
            return None
        return info.usage.input_tokens * price


@dataclass(frozen=True)
class OtherModel:
    """Another decision model, an LLM or a function, as `judge=` gives it."""

    # Not every function can be hashed, so it is known by its id.
    given: Any = field(compare=False)
    identity: object
    pricing: Pricing | None

    @property
    def name(self) -> str:
        return self.judge().model

    def judge(self) -> Judge:
        """Return the judge for the current block.

        Each block gets its own, because what a judge learns of a cassette holds only there.
        """
        environment = [os.environ.get(name) for name in _JUDGES_VARIABLES]
        return _shared_other(self, context.current(), os.getpid(), *environment)

    def cost_of(self, info: RequestInfo) -> float | None:
        return usd_of(info.usage, self.pricing or self.judge().pricing(info.model or ""))


@lru_cache(maxsize=8)
def _shared_other(model: OtherModel, *_valid_while: object) -> Judge:
    return open_judge(model.given, JudgeSettings(pricing=model.pricing))


@lru_cache(maxsize=8)
def _shared_judge(model: TypeSafeModel, *_valid_while: object) -> JevJudge:
    given = JudgeSettings(api_key=model.api_key, base_url=model.base_url, timeout_s=model.timeout)
    return JevJudge(model.name, given)


def forget_judges() -> None:
    """Drop the shared judges, since a client that gave up on an address never retries it."""
    _shared_judge.cache_clear()
    _shared_other.cache_clear()


def choose_model(judge: Any, price: Any, system_one_model: Any) -> TypeSafeModel | OtherModel:
    """Return the model that a metric's `judge`, `price` and `system_one_model` describe."""
    pricing = read_price(price, "price")
    name = rest = ""
    if not callable(judge):
        name, rest = read_name("jev" if judge is None else judge)
    if system_one_model is not None and (rest or name != "jev"):
        raise InputError("`judge` and `system_one_model` both say who judges. Leave one out.")
    if name == "jev":
        model = adopt_model(rest or system_one_model)
        if pricing:
            return replace(model, cost_per_input_token=pricing.input_per_million_tokens_usd / 1e6)
        return model
    if not name:
        return OtherModel(judge, (id(judge), stated_version(judge)), pricing)
    # This refuses a bad name now. Making a judge opens no connection.
    open_judge(judge, JudgeSettings())
    return OtherModel(judge, judge, pricing)


def adopt_model(model: Any) -> TypeSafeModel:
    """Return our `TypeSafeModel` for a name, None, or a `TypeSafeModel` of ours or deepeval's."""
    if isinstance(model, TypeSafeModel):
        return model
    if model is None or isinstance(model, str):
        return TypeSafeModel(model)
    if not all(hasattr(model, name) for name in ("name", "api_key", "model_data", "kwargs")):
        raise InputError(
            f"`system_one_model` must be a name or a TypeSafeModel, not {clip(repr(model))}."
        )
    # Ignoring a transport would send the request somewhere that the user did not mean.
    if unsupported := sorted(model.kwargs.keys() - {"base_url", "timeout"}):
        raise InputError(
            f"a TypeSafeModel's `{unsupported[0]}` is not supported. Give it `base_url`, or "
            "measure inside jevsim.use(...)."
        )
    key = model.api_key.get_secret_value() if model.api_key else None
    return TypeSafeModel(model.name, key, model.model_data.input_price, **model.kwargs)
