"""Record, replay and simulate Jev and LLM judges, and benchmark them against labels.

The names here are the whole public Python API. They load on first use, so that `jevsim --help`
and a pytest run that never touches jevsim pay nothing for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jevsim.core.errors import InputError as InputError
    from jevsim.core.errors import JevsimError as JevsimError
    from jevsim.core.errors import MissError as MissError
    from jevsim.evals.api.evaluate import AsyncConfig as AsyncConfig
    from jevsim.evals.api.evaluate import DisplayConfig as DisplayConfig
    from jevsim.evals.api.evaluate import ErrorConfig as ErrorConfig
    from jevsim.evals.api.evaluate import assert_test as assert_test
    from jevsim.evals.api.evaluate import evaluate as evaluate
    from jevsim.evals.api.judging import run as run
    from jevsim.evals.api.results import BenchmarkResult as BenchmarkResult
    from jevsim.evals.api.results import CascadeResult as CascadeResult
    from jevsim.evals.api.results import ComparisonResult as ComparisonResult
    from jevsim.evals.api.results import VersionsResult as VersionsResult
    from jevsim.evals.api.runs import IncompleteRunError as IncompleteRunError
    from jevsim.evals.api.runs import Run as Run
    from jevsim.evals.experiments.flakiness import flakiness as flakiness
    from jevsim.evals.experiments.power import detection_power as detection_power
    from jevsim.evals.experiments.regression import regression_power as regression_power
    from jevsim.evals.experiments.sample_size import labels_needed as labels_needed
    from jevsim.evals.experiments.transfer import threshold_transfer as threshold_transfer
    from jevsim.evals.metrics.cases import ConversationalTestCase as ConversationalTestCase
    from jevsim.evals.metrics.cases import LLMTestCase as LLMTestCase
    from jevsim.evals.metrics.cases import MultiTurnParams as MultiTurnParams
    from jevsim.evals.metrics.cases import SingleTurnParams as SingleTurnParams
    from jevsim.evals.metrics.cases import ToolCall as ToolCall
    from jevsim.evals.metrics.cases import Turn as Turn
    from jevsim.evals.metrics.metric import ConversationalJevEval as ConversationalJevEval
    from jevsim.evals.metrics.metric import JevEval as JevEval
    from jevsim.evals.metrics.models import TypeSafeModel as TypeSafeModel
    from jevsim.evals.metrics.questions import Choice as Choice
    from jevsim.evals.metrics.questions import Noul as Noul
    from jevsim.evals.metrics.questions import Score as Score
    from jevsim.evals.metrics.state import MissingTestCaseParamsError as MissingTestCaseParamsError
    from jevsim.record.intercept.controls import Controls as Controls
    from jevsim.record.intercept.functions import recorded as recorded
    from jevsim.record.intercept.hosts import BlockedError as BlockedError
    from jevsim.record.intercept.transport import Transport as Transport
    from jevsim.record.intercept.use import use as use
    from jevsim.simulator.faults import Faults as Faults

__version__ = "0.1.0"

_HOMES = {
    "run": "evals.api.judging",
    "Run": "evals.api.runs",
    "IncompleteRunError": "evals.api.runs",
    "BenchmarkResult": "evals.api.results",
    "CascadeResult": "evals.api.results",
    "ComparisonResult": "evals.api.results",
    "VersionsResult": "evals.api.results",
    "InputError": "core.errors",
    "JevsimError": "core.errors",
    "MissError": "core.errors",
    "BlockedError": "record.intercept.hosts",
    "Controls": "record.intercept.controls",
    "Transport": "record.intercept.transport",
    "Faults": "simulator.faults",
    "use": "record.intercept.use",
    "recorded": "record.intercept.functions",
    "detection_power": "evals.experiments.power",
    "flakiness": "evals.experiments.flakiness",
    "labels_needed": "evals.experiments.sample_size",
    "regression_power": "evals.experiments.regression",
    "threshold_transfer": "evals.experiments.transfer",
    "AsyncConfig": "evals.api.evaluate",
    "DisplayConfig": "evals.api.evaluate",
    "ErrorConfig": "evals.api.evaluate",
    "assert_test": "evals.api.evaluate",
    "evaluate": "evals.api.evaluate",
    "ConversationalTestCase": "evals.metrics.cases",
    "LLMTestCase": "evals.metrics.cases",
    "MultiTurnParams": "evals.metrics.cases",
    "SingleTurnParams": "evals.metrics.cases",
    "ToolCall": "evals.metrics.cases",
    "Turn": "evals.metrics.cases",
    "ConversationalJevEval": "evals.metrics.metric",
    "JevEval": "evals.metrics.metric",
    "TypeSafeModel": "evals.metrics.models",
    "Choice": "evals.metrics.questions",
    "Noul": "evals.metrics.questions",
    "Score": "evals.metrics.questions",
    "MissingTestCaseParamsError": "evals.metrics.state",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jevsim' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"jevsim.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
