"""Record, replay and simulate Jev and LLM judges, and benchmark them against labels.

The names here are the whole public Python API. They load on first use, so that `jevsim --help`
and a pytest run that never touches jevsim pay nothing for them.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jevsim.api.evaluation import AsyncConfig as AsyncConfig
    from jevsim.api.evaluation import DisplayConfig as DisplayConfig
    from jevsim.api.evaluation import ErrorConfig as ErrorConfig
    from jevsim.api.evaluation import assert_test as assert_test
    from jevsim.api.evaluation import evaluate as evaluate
    from jevsim.api.judging import run as run
    from jevsim.api.results import BenchmarkResult as BenchmarkResult
    from jevsim.api.results import CascadeResult as CascadeResult
    from jevsim.api.results import ComparisonResult as ComparisonResult
    from jevsim.api.runs import IncompleteRunError as IncompleteRunError
    from jevsim.api.runs import Run as Run
    from jevsim.doors.controls import Controls as Controls
    from jevsim.doors.functions import recorded as recorded
    from jevsim.doors.hosts import BlockedError as BlockedError
    from jevsim.doors.transport import Transport as Transport
    from jevsim.doors.use import use as use
    from jevsim.errors import InputError as InputError
    from jevsim.errors import JevsimError as JevsimError
    from jevsim.errors import MissError as MissError
    from jevsim.experiments.flakiness import flakiness as flakiness
    from jevsim.experiments.power import detection_power as detection_power
    from jevsim.experiments.sample_size import labels_needed as labels_needed
    from jevsim.experiments.transfer import threshold_transfer as threshold_transfer
    from jevsim.metrics.cases import ConversationalTestCase as ConversationalTestCase
    from jevsim.metrics.cases import LLMTestCase as LLMTestCase
    from jevsim.metrics.cases import MultiTurnParams as MultiTurnParams
    from jevsim.metrics.cases import SingleTurnParams as SingleTurnParams
    from jevsim.metrics.cases import ToolCall as ToolCall
    from jevsim.metrics.cases import Turn as Turn
    from jevsim.metrics.metric import ConversationalJevEval as ConversationalJevEval
    from jevsim.metrics.metric import JevEval as JevEval
    from jevsim.metrics.models import TypeSafeModel as TypeSafeModel
    from jevsim.metrics.questions import Choice as Choice
    from jevsim.metrics.questions import Noul as Noul
    from jevsim.metrics.questions import Score as Score
    from jevsim.metrics.state import MissingTestCaseParamsError as MissingTestCaseParamsError
    from jevsim.simulator.faults import Faults as Faults

__version__ = "0.1.0"

_HOMES = {
    "run": "api.judging",
    "Run": "api.runs",
    "IncompleteRunError": "api.runs",
    "BenchmarkResult": "api.results",
    "CascadeResult": "api.results",
    "ComparisonResult": "api.results",
    "InputError": "errors",
    "JevsimError": "errors",
    "MissError": "errors",
    "BlockedError": "doors.hosts",
    "Controls": "doors.controls",
    "Transport": "doors.transport",
    "Faults": "simulator.faults",
    "use": "doors.use",
    "recorded": "doors.functions",
    "detection_power": "experiments.power",
    "flakiness": "experiments.flakiness",
    "labels_needed": "experiments.sample_size",
    "threshold_transfer": "experiments.transfer",
    "AsyncConfig": "api.evaluation",
    "DisplayConfig": "api.evaluation",
    "ErrorConfig": "api.evaluation",
    "assert_test": "api.evaluation",
    "evaluate": "api.evaluation",
    "ConversationalTestCase": "metrics.cases",
    "LLMTestCase": "metrics.cases",
    "MultiTurnParams": "metrics.cases",
    "SingleTurnParams": "metrics.cases",
    "ToolCall": "metrics.cases",
    "Turn": "metrics.cases",
    "ConversationalJevEval": "metrics.metric",
    "JevEval": "metrics.metric",
    "TypeSafeModel": "metrics.models",
    "Choice": "metrics.questions",
    "Noul": "metrics.questions",
    "Score": "metrics.questions",
    "MissingTestCaseParamsError": "metrics.state",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jevsim' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"jevsim.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
