"""The metrics `JevEval` and `ConversationalJevEval`, as users construct and call them."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar

from jevsim.core.errors import InputError, JevsimError
from jevsim.core.text import message
from jevsim.evals.metrics.evaluator import Evaluator, warn_of_missing_reasons
from jevsim.evals.metrics.llm import llm_name
from jevsim.evals.metrics.models import TypeSafeModel, choose_model
from jevsim.evals.metrics.questions import MetricQuestion, adopt_question
from jevsim.evals.metrics.reasons import DEFAULT_LLM
from jevsim.evals.metrics.results import MetricData
from jevsim.evals.metrics.scoring import Breakdown, Scorer, format_score, settle_threshold
from jevsim.evals.metrics.state import StateBuilder

_RESULTS = (
    "score",
    "success",
    "reason",
    "reason_error",
    "score_breakdown",
    "error",
    "simulated",
    "evaluation_model",
    "evaluation_cost",
    "input_tokens",
    "output_tokens",
)


def _result(default: Any = None) -> Any:
    return field(default=default, init=False, repr=False)


@dataclass(eq=False)
class Metric:
    """The base of both metrics: their arguments, and the result of the latest `measure`.

    `MetricData` describes the attributes that hold the result.
    """

    conversational: ClassVar[bool]
    _suffix: ClassVar[str]

    name: str
    evaluation_params: Sequence[Any] | None = None
    questions: Sequence[MetricQuestion] = ()
    system_one_model: str | TypeSafeModel | None = None
    _: KW_ONLY
    threshold: float | None = 0.5
    strict_mode: bool = False
    async_mode: bool = True
    verbose_mode: bool = False
    flaky: bool = False
    include_reason: bool = True
    model: Any = None
    judge: str | Callable[..., Any] | None = None
    price: tuple[float, float] | None = None

    score: float | None = _result()
    success: bool | None = _result()
    reason: str | None = _result()
    reason_error: str | None = _result()
    score_breakdown: Breakdown | None = field(default=None, init=False, repr=False)
    error: str | None = _result()
    simulated: bool = _result(False)
    evaluation_model: str | None = _result()
    evaluation_cost: float | None = _result()
    input_tokens: int | None = _result()
    output_tokens: int | None = _result()

    def __post_init__(self) -> None:
        self.threshold = self.evaluator().blank.threshold

    @property
    def __name__(self) -> str:
        return f"{self.name} [{self._suffix}]"

    def measure(self, test_case: Any, _show_indicator: bool = True) -> float:
        """Ask the judge, in the mode of the enclosing `jevsim.use` or else live, for the score.

        `_show_indicator` is deepeval's. There is no indicator to show or hide.
        """
        evaluator = self.evaluator()
        self._store_result(evaluator.blank)
        return self._finish(evaluator.measure([evaluator.prepare(test_case)])[0])

    async def a_measure(self, test_case: Any, _show_indicator: bool = True) -> float:
        """Do what `measure` does, without blocking the event loop."""
        evaluator = self.evaluator()
        self._store_result(evaluator.blank)
        return self._finish(await evaluator.a_measure(evaluator.prepare(test_case)))

    def is_successful(self) -> bool | None:
        """Return whether the latest score reached the threshold, or None if there is none."""
        return self.success

    def evaluator(self) -> Evaluator:
        """Check the settings as they are now, and return an evaluator that uses them.

        The settings are plain attributes, which users change between measurements.
        """
        if not isinstance(self.name, str) or not self.name.strip():
            raise InputError("a metric needs some text as its `name`.")
        if not isinstance(self.questions, list | tuple | None):
            raise InputError("`questions` must be a list of Noul, Score and Choice questions.")
        strict = bool(self.strict_mode)
        llm = None
        if self.include_reason:
            llm = DEFAULT_LLM if self.model is None else self.model
            llm_name(llm)  # Refuses what is not a model.
        return Evaluator(
            blank=MetricData(
                name=self.__name__,
                threshold=settle_threshold(self.threshold, strict=strict),
                strict_mode=strict,
                flaky=self.flaky,
            ),
            conversational=self.conversational,
            states=StateBuilder(self.evaluation_params, conversational=self.conversational),
            scorer=Scorer(list(map(adopt_question, self.questions or ())), strict=strict),
            model=choose_model(self.judge, self.price, self.system_one_model),
            llm=llm,
            concurrent=self.async_mode,
        )

    def _store_result(self, data: MetricData) -> None:
        for name in _RESULTS:
            setattr(self, name, getattr(data, name))

    def _finish(self, data: MetricData) -> float:
        self._store_result(data)
        if data.score is None:
            raise JevsimError(f"{data.name} got no score: {data.error}")
        if self.verbose_mode:
            print(describe(data))
        warn_of_missing_reasons([data])
        return data.score


class JevEval(Metric):
    """Scores an `LLMTestCase` by the weighted mean of Jev's answers to your questions."""

    conversational = False
    _suffix = "JevEval"


class ConversationalJevEval(Metric):
    """Scores a `ConversationalTestCase` by the weighted mean of Jev's answers to your questions."""

    conversational = True
    _suffix = "Conversational JevEval"


def describe(data: MetricData) -> str:
    """Describe a score with each question's probabilities and value, in text safe to print."""
    if data.score is None:
        return message(f"{data.name}: error: {data.error}")
    heading = f"{data.name}: score {format_score(data.score, data.threshold)}"
    if data.threshold is not None:
        heading += f", threshold {data.threshold:g}"
    if data.strict_mode:
        heading += " (strict)"
    if data.simulated:
        heading += " (simulated)"
    lines = [heading]
    for number, entry in enumerate(data.score_breakdown or (), 1):
        value = f"value {entry['value']:.3f}" if entry["applicable"] else "does not apply"
        short = ", not the best answer" if entry.get("passed") is False else ""
        shares = ", ".join(f"{name} {p:.2f}" for name, p in entry["probabilities"].items())
        lines.append(f"  {number}. {entry['question']}")
        lines.append(f"     {value}, weight {entry['weight']:g}{short}: {shares}")
    if data.reason:
        lines.append(f"  Reason: {data.reason}")
    return "\n".join(map(message, lines))
