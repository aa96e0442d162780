"""Reading a jevassert pack: its questions, cases and recorded predictions."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import yaml

from jevsim.core.documents import TOO_DEEP, fit
from jevsim.core.errors import InputError
from jevsim.core.files import decode_text, read_document
from jevsim.core.text import clip
from jevsim.core.wire.answers import TokenUsage
from jevsim.core.wire.questions import DEFAULT_MODEL, Question
from jevsim.evals.cases.records import read_records
from jevsim.evals.importers.ids import SeenIds

_NULLS = ("", "~", "null")


class PackQuestion(msgspec.Struct):
    type: Literal["noul", "choice", "score"]
    instructions: str
    criteria: dict[str, str] = {}
    options: dict[str, str] | list[str] = []
    levels: list[str] = []
    level_descriptions: dict[str, str] = {}

    def wire(self) -> Question:
        """Return the question as jevassert sends it to Jev."""
        criteria: Any = self.criteria or None
        if self.type == "score":
            criteria = [self.level_descriptions.get(level, level) for level in self.levels]
        elif self.type == "choice":
            described = self.options if isinstance(self.options, dict) else {}
            criteria = {
                option: None if described.get(option, "") in _NULLS else described[option]
                for option in self.options
            }
        return Question(self.type, self.instructions, criteria)


class _Definition(msgspec.Struct):
    questions: dict[str, PackQuestion]
    version: str | None = None
    tested: str | None = None


class PackCase(msgspec.Struct):
    id: str
    state: Any
    expect: dict[str, bool | int | str | None] = {}


class Prediction(msgspec.Struct):
    case_id: str
    model: str | None = None
    latency_ms: Annotated[float, msgspec.Meta(ge=0, le=1e12)] | None = None
    usage: TokenUsage | None = None
    answers: dict[str, Any] = {}
    error: Any = None


class PackExchange(NamedTuple):
    """The bodies of a call to Jev, decoded."""

    request: dict[str, Any]
    response: dict[str, Any]
    latency_ms: float | None


@dataclass
class Pack:
    """A jevassert pack: its questions and cases, and where its predictions are."""

    folder: Path
    version: str | None
    # The model that the pack is pinned to.
    tested: str | None
    questions: dict[str, PackQuestion]
    # By id, each with its line number.
    cases: dict[str, tuple[int, PackCase]]
    # The predictions that the user named, or else the pack's own.
    predictions: Path


def read_pack(source: Path) -> Pack:
    """Read a pack from its folder, or from a file in it. A `.jsonl` file names the predictions."""
    folder = source.parent if source.is_file() else source
    path = folder / "pack.yaml"
    if not path.exists():
        raise InputError("no pack.yaml here. Name the folder of a jevassert pack.", folder)
    definition = _read_definition(path)
    cases = {}
    ids = SeenIds(folder / "cases.jsonl")
    for line, case in read_records(folder / "cases.jsonl", PackCase):
        ids.claim(f"the id {case.id!r}", line)
        cases[case.id] = line, case
    named = source.suffix == ".jsonl" and source.name != "cases.jsonl"
    predictions = source if named else folder / "predictions.jsonl"
    tested = None if definition.tested in _NULLS else definition.tested
    return Pack(folder, definition.version, tested, definition.questions, cases, predictions)


def read_predictions(pack: Pack, path: Path) -> Iterator[Prediction]:
    ids = SeenIds(path)
    predictions = list(read_records(path, Prediction))
    if not predictions:
        raise InputError("holds no predictions. Name a file that jevassert recorded.", path)
    for line, prediction in predictions:
        ids.claim(f"the case {prediction.case_id!r}", line)
        if prediction.case_id not in pack.cases:
            raise InputError(
                f"the case {clip(prediction.case_id)!r} is not in cases.jsonl. "
                "Use the predictions of this pack.",
                path,
                line,
            )
        yield prediction


def pack_exchanges(source: Path, model: str | None = None) -> Iterator[PackExchange]:
    """Yield the calls that succeeded, once for each model that they may have asked for.

    A pack doesn't record that `model`. jevassert asks for the pack's `tested` one, if it has one.
    """
    pack = read_pack(source)
    questions = {key: msgspec.to_builtins(q.wire()) for key, q in pack.questions.items()}
    for prediction in read_predictions(pack, pack.predictions):
        if prediction.error or not prediction.answers:
            continue
        _, case = pack.cases[prediction.case_id]
        usage = msgspec.to_builtins(prediction.usage or TokenUsage())
        models = [model or DEFAULT_MODEL]
        # An answer from one version must never stand in for another's.
        if not model and pack.tested and prediction.model in (None, pack.tested):
            models.append(pack.tested)
        answerer = prediction.model or models[-1]
        for asked in dict.fromkeys(models):
            yield PackExchange(
                {"model": asked, "state": case.state, "questions": questions},
                {"model": answerer, "answers": prediction.answers, "usage": usage},
                prediction.latency_ms,
            )


def _read_definition(path: Path) -> _Definition:
    data = read_document(path)
    try:
        # This loader builds only text, lists and mappings, so an option `no` stays "no".
        value = yaml.load(decode_text(data, path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or clip(str(error))
        raise InputError(
            f"not valid YAML ({cause}). Correct that line.", path, mark and mark.line + 1
        ) from None
    except RecursionError:
        raise InputError(TOO_DEEP, path) from None
    definition = fit(value, _Definition, data, path)
    for key, question in definition.questions.items():
        if problem := question.wire().problem():
            raise InputError(f"question {clip(key)!r}: {problem}.", path)
    return definition
