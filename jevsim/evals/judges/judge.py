"""What every judge does, and the seeded judge that replaces it wherever answers are simulated."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer
from jevsim.core.wire.messages import SIMULATED_MODEL, Reply
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question, Questionnaire
from jevsim.evals.judges.budget import Budget
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.usage import Pricing, RequestInfo, Usage
from jevsim.record.backends.backend import UNWRITTEN, Backend, Miss
from jevsim.record.backends.batch import Progress
from jevsim.record.backends.live import ServiceError
from jevsim.record.cassette.volatile import Volatile
from jevsim.record.providers.jev.keys import jev_request, split_body
from jevsim.simulator.shapes import Drawn

SIMULATED_INFO = RequestInfo(provider="jevsim", model=SIMULATED_MODEL, simulated=True)
# Between the names of the models that answered one case.
AND = ", "
REASKING = (
    "To ask the older one's questions again, run `jevsim cassette prune CASSETTE --answered-by "
    "MODEL`, and record."
)


class JudgeResult(msgspec.Struct, gc=False):
    """The answers to a `Query`. They may be shared between queries, so never change them."""

    answers: dict[str, Answer] = {}
    # Why each question that has no answer has none.
    problems: dict[str, str] = {}
    # Why the request as a whole failed.
    error: str | None = None
    miss: Miss | None = None
    info: RequestInfo | None = None
    recorded_at: str | None = None
    # What the simulator held to be true, if it answered.
    truth: Drawn | None = None
    # How many requests `info` is the sum of.
    requests: int = 1
    # By question, the model that answered it, if that was not the same for all.
    models: dict[str, str | None] | None = None


# Stands for the result of a query that the simulator is still to answer.
LEFT_TO_THE_SIMULATOR = JudgeResult()


@dataclass(frozen=True, kw_only=True)
class JudgeSettings:
    """The user's settings for a judge. None leaves a setting to the judge."""

    pricing: Pricing | None = None
    budget: Budget | None = None
    concurrency: int | None = None
    timeout_s: float = 30.0
    max_attempts: int = 3
    api_key: str | None = None
    base_url: str | None = None
    # Where a module is looked for, before the working directory and Python's own path.
    folder: Path | None = None


class Judge:
    """The base class of judges, which answer queries through a backend.

    Making one opens nothing, imports nothing and needs no key. `model` is what follows the colon in
    `--judge`, and one that is badly written raises `InputError`.
    """

    # What comes before the colon in `--judge`.
    name: str
    # How the whole of `--judge` is written, for messages.
    form: str
    # Whether it uses the model that a `Query` names, which a rubric may choose, or only its own.
    uses_query_model = False
    # Whether it has Jev's limit on a state's tokens, to which a conversation is then shortened.
    has_token_limit = False

    def __init__(self, model: str, settings: JudgeSettings) -> None:
        self.model = model
        self.settings = settings
        # By the model that was asked for, those that answered.
        self.answered_by: defaultdict[str, set[str]] = defaultdict(set)

    def answer(
        self,
        backend: Backend,
        queries: Sequence[Query],
        concurrency: int,
        progress: Progress | None,
    ) -> list[JudgeResult]:
        """Answer each query, in order.

        A query whose reply is `UNWRITTEN` gives `LEFT_TO_THE_SIMULATOR`. `progress` is told of as
        many requests as the forecast has.
        """
        raise NotImplementedError

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        """Count the requests and tokens that these queries would take, and send nothing."""
        raise NotImplementedError

    def refusal(self, query: Query) -> str | None:
        """Why the real judge would not answer, so that the simulated one doesn't either."""
        return None

    def maker(self, model: str) -> str:
        """The `provider.id` of a run in which this model answered."""
        return self.name

    def pricing(self, model: str) -> Pricing | None:
        """The price of this model's tokens, if it is known."""
        return self.settings.pricing

    def planning_price(self) -> Pricing | None:
        """The price to go by in estimates, and in a budget where `pricing` knows of none."""
        return self.pricing(self.model)

    def describe(self) -> dict[str, Any]:
        """What a finished run's settings say of this judge.

        An entry that has the name of a config's key must replay the run when it is put in a config.
        """
        return {"judge": f"{self.name}:{self.model}"}

    def mixed_models(self) -> dict[str, list[str]]:
        """The names that more than one model has answered to."""
        return {asked: sorted(got) for asked, got in self.answered_by.items() if len(got) > 1}

    def warnings(self) -> list[str]:
        """What the reader of this judge's answers so far should be warned of."""
        return [
            f"{clip(asked)} was answered by {clip(' and '.join(models), 200)}, so the figures "
            "describe no one judge, and pass no gate. See each with `jevsim benchmark --by model`, "
            f"or `--by request.model` if the cases have a `model` of their own. {REASKING}"
            for asked, models in self.mixed_models().items()
        ]

    def check_key(self) -> None:
        """Raise `AccessError` if it needs a key and has none. Nothing is sent."""

    def close(self) -> None:
        pass


def ask_judge(
    judge: Judge,
    backend: Backend,
    queries: Sequence[Query],
    concurrency: int,
    progress: Progress | None = None,
) -> list[JudgeResult]:
    """Answer the queries with the judge, and with the simulator where the backend simulates.

    A query that fails has an `error` in its result. Only what would fail every query raises:
    a refused key or model, a spent budget or a failing disk.
    """
    if backend.simulation is None:
        return judge.answer(backend, queries, concurrency, progress)
    if backend.cassette or backend.watch:
        results = judge.answer(backend, queries, concurrency, progress)
    else:
        # Nobody would see the requests, and building them takes longer than simulating.
        results = [LEFT_TO_THE_SIMULATOR] * len(queries)
    left = [index for index, result in enumerate(results) if result is LEFT_TO_THE_SIMULATOR]
    with backend.simulation.answering():
        masked = [_masked(queries[index], backend.redactor.volatile) for index in left]
        drawn = backend.simulation.judge.answer(masked)
    for index, truth in zip(left, drawn, strict=True):
        if refusal := judge.refusal(queries[index]):
            results[index] = JudgeResult(error=refusal)
        else:
            results[index] = JudgeResult(truth.answers, info=SIMULATED_INFO, truth=truth)
    return results


def _masked(query: Query, volatile: Volatile) -> Query:
    """The query with its volatile values masked, as the simulator would see it over HTTP.

    Ids and options keep their names.
    """
    if not volatile:
        return query
    request = volatile.mask(jev_request(query.model, query.state, query.questionnaire))
    if not request.volatile:
        return query
    parts = split_body(request.body)
    questionnaire = query.questionnaire
    if bytes(parts.questions) != questionnaire.canonical:
        masked = msgspec.json.decode(parts.questions, type=dict[str, Question])
        same = {
            key: question
            for key, question in masked.items()
            if question.options() == questionnaire.options.get(key)
        }
        questionnaire = Questionnaire(questionnaire.questions | same)
    return msgspec.structs.replace(query, state=bytes(parts.state), questionnaire=questionnaire)


def unanswered(outcome: Reply | Miss | ServiceError) -> JudgeResult:
    """The result of a request that got no good reply."""
    if isinstance(outcome, Miss):
        return JudgeResult(error="not in the cassette", miss=outcome)
    if isinstance(outcome, ServiceError):
        return JudgeResult(error=str(outcome))
    if outcome is UNWRITTEN:
        return LEFT_TO_THE_SIMULATOR
    return JudgeResult(error=outcome.describe_error(), recorded_at=outcome.recorded_at)


def joined(parts: Sequence[tuple[Iterable[str], JudgeResult]]) -> JudgeResult:
    """Join the results of a query's parts, each given with the ids of its questions."""
    whole = JudgeResult(info=combined([part.info for _, part in parts]), requests=0)
    models: dict[str, str | None] = {}
    for keys, part in parts:
        if part is LEFT_TO_THE_SIMULATOR or part.miss:
            return part
        whole.answers |= part.answers
        if part.error:
            whole.problems |= dict.fromkeys(keys, part.error)
        else:
            whole.problems |= part.problems
        whole.recorded_at = max(whole.recorded_at or "", part.recorded_at or "") or None
        if part.info:
            whole.requests += part.requests
            models |= dict.fromkeys(part.answers, part.info.model)
    if len(set(models.values())) > 1:
        whole.models = models
    return whole


def combined(given: Iterable[RequestInfo | None]) -> RequestInfo | None:
    """Add several requests up as one. A sum with an unmeasured term is unmeasured."""
    infos = [info for info in given if info]
    if len(infos) < 2:
        return infos[0] if infos else None
    if any(info.simulated for info in infos):
        return SIMULATED_INFO
    usages = [info.usage or Usage() for info in infos]
    latency = _total([info.latency_ms for info in infos])
    return RequestInfo(
        provider=infos[0].provider,
        model=names_of(info.model for info in infos),
        latency_ms=latency and round(latency, 1),
        usage=Usage(
            _total([usage.input_tokens for usage in usages]),
            _total([usage.output_tokens for usage in usages]),
        ),
        attempts=_total([info.attempts for info in infos]),
    )


def names_of(models: Iterable[str | None]) -> str:
    """List each model once, in one text. An entry may itself be such a list."""
    return AND.join(sorted({name for model in models if model for name in model.split(AND)}))


def _total(values: Sequence[Any]) -> Any:
    return None if None in values else sum(values)
