"""A Python function as the judge. Its answers are recorded in Jev's format, under its own name."""

import re
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import clip
from jevsim.core.wire.answers import Answer, InvalidAnswerError, make_answer, to_wire, validate
from jevsim.core.wire.messages import Reply
from jevsim.core.wire.queries import Query
from jevsim.core.wire.questions import Question
from jevsim.evals.judges.costs import Forecast
from jevsim.evals.judges.importing import describe_error, import_function, names_of_function
from jevsim.evals.judges.judge import JudgeResult, JudgeSettings
from jevsim.evals.judges.source import Version, version_of, version_on_disk
from jevsim.evals.judges.system_one import SystemOneJudge
from jevsim.evals.judges.usage import Pricing
from jevsim.record.backends.backend import Backend
from jevsim.record.backends.batch import Progress
from jevsim.record.backends.live import ServiceError
from jevsim.record.backends.recorder import ms_since
from jevsim.record.cassette.store import Cassette

Function = Callable[[Any, dict[str, Any]], Any]

_NAMED = re.compile(r"(\w+(?:\.\w+)*):([\w.<>]+)(?:@(.+))?")


class FunctionJudge(SystemOneJudge):
    """Calls the user's function with a state and its questions.

    Offline, a function that is given by name is never imported, since the name may come from a
    stranger's file.
    """

    name = "python"
    form = "python:MODULE:FUNCTION"
    sees_ids = True

    def __init__(self, model: str | Function, settings: JudgeSettings) -> None:
        self._function = None if isinstance(model, str) else model
        self._is_named = isinstance(model, str)
        self._version: str | None = None
        if not isinstance(model, str):
            self._module, self._path = names_of_function(model)
        elif (parts := _NAMED.fullmatch(model)) and not parts[1].endswith(".py"):
            self._module, self._path, self._version = parts.groups()
        else:
            raise InputError(
                f"the judge 'python:{clip(model)}' is not {self.form}. For `judge` in "
                "evals/mine.py, write python:evals.mine:judge."
            )
        super().__init__(f"{self._module}:{self._path}", settings)
        self._folders = [settings.folder, Path()] if settings.folder else [Path()]
        self._notes: list[str] = []
        # Few functions that load a model can be called from two threads.
        self._call_lock = nullcontext() if settings.concurrency else threading.Lock()

    def answer(
        self,
        backend: Backend,
        queries: Sequence[Query],
        concurrency: int,
        progress: Progress | None,
    ) -> list[JudgeResult]:
        return super().answer(
            backend, list(self._with_version(backend, queries)), concurrency, progress
        )

    def forecast(self, backend: Backend, queries: Iterable[Query]) -> Forecast:
        result = super().forecast(backend, self._with_version(backend, queries))
        result.input_tokens = 0
        return result

    def pricing(self, model: str) -> Pricing | None:
        return None

    def describe(self) -> dict[str, Any]:
        return {"judge": self._full_name()} | super().describe()

    def warnings(self) -> list[str]:
        return self._notes + super().warnings()

    def send(self, query: Query) -> Reply:
        assert self._function
        questions = query.questionnaire.questions
        arguments = msgspec.json.decode(query.state), msgspec.json.decode(_encode(questions))
        with self._call_lock:
            start = time.perf_counter()
            try:
                given = self._function(*arguments)
                if isinstance(given, Coroutine):
                    import asyncio

                    # A batch calls from a thread of its own, in which no loop is running.
                    given = asyncio.run(given)
            except (Exception, SystemExit) as error:
                raise ServiceError(f"{self.model} raised {describe_error(error)}") from None
            latency_ms = ms_since(start)
        if not isinstance(given, Mapping):
            raise ServiceError(
                f"{self.model} returned {type(given).__name__}, not a dict by question id."
            )
        answers = {key: _wire_answer(q, given[key]) for key, q in questions.items() if key in given}
        body = _encode({"model": query.model, "answers": answers})
        return Reply(200, {"content-type": "application/json"}, body, latency_ms, 1)

    def _full_name(self) -> str:
        return f"{self.name}:{self.model}" + (f"@{self._version}" if self._version else "")

    def _with_version(self, backend: Backend, queries: Iterable[Query]) -> Iterable[Query]:
        """The queries with the function's name and version as their model.

        The first call settles the version, and imports the function if the backend is online.
        """
        if not (self._function or backend.offline):
            self._function = import_function(self._module, self._path, self._folders, "judge")
            self._refuse_other_version(self._function)
        if self._version is None and self._function:
            self._version, unseen = self._version_of(self._function)
            if unseen and backend.cassette:
                self._notes.append(
                    f"jevsim can't see into the {unseen[0]} that {self.model} holds, so changing "
                    "that would replay the old answers. Give the judge a `version` attribute, "
                    "and change that too."
                )
        elif self._version is None and backend.cassette:
            self._version = self._recorded_version(backend.cassette)
        model = self._full_name()
        return (Query(model, query.state, query.questionnaire, query.repeat) for query in queries)

    def _version_of(self, function: Function) -> Version:
        """The version to record under.

        A replay by name reads only the file. Where that shows another version, as it may under a
        decorator, the file's comes first, so that the replay can tell whether it was edited.
        """
        version = version_of(function)
        if self._is_named:
            on_disk = version_on_disk(self._module, self._path, self._folders)
            if on_disk and on_disk != version.text:
                return version._replace(text=f"{on_disk}+{version.text}")
        return version

    def _refuse_other_version(self, function: Function) -> None:
        current = self._version_of(function).text
        if self._version and self._version not in (current, version_of(function).text):
            raise InputError(
                f"the judge names version {clip(self._version)} of {self.model}, which is now at "
                f"{clip(current)}. Leave out the @ and what follows, or replay."
            )

    def _recorded_version(self, cassette: Cassette) -> str | None:
        """The version to replay: that of the source if it is at hand, or else the last."""
        start = b'{"model":' + _encode(f"{self.name}:{self.model}@")[:-1]
        versions = [
            str(msgspec.json.decode(b'"' + body[len(start) : body.index(b',"questions":')]))
            for _, exchange in cassette.exchanges()
            if (body := bytes(exchange.request.body)).startswith(start)
        ]
        current = version_on_disk(self._module, self._path, self._folders)
        if not versions or current in versions:
            return current
        if current:
            versions_of_file = [each for each in versions if each.startswith(f"{current}+")]
            if not versions_of_file:
                self._notes.append(
                    f"{self.model} has changed since it was recorded. Run this with --mode record, "
                    f"or end --judge with @{clip(versions[-1])} for its old answers."
                )
                return current
            versions = versions_of_file
        if len(set(versions)) > 1:
            self._notes.append(
                f"the cassette holds several versions of {self.model}, and this is the last. To "
                f"choose one, end --judge with it, as in @{clip(versions[0])}."
            )
        return versions[-1]


def _wire_answer(question: Question, given: Any) -> dict[str, Any]:
    """An answer as Jev would send it. An invalid one is kept, for its reader to refuse."""
    kind = question.type
    options = question.options()
    if kind == "noul":
        return {"type": kind, "noul": _number(given)}
    if not isinstance(given, Mapping):
        return {"type": kind, "probabilities": _number(given)}
    shares = {str(option): _number(share) for option, share in given.items()}
    try:
        answer = validate(kind, options, Answer(type=kind, probabilities=shares))
    except (InvalidAnswerError, TypeError):
        return {"type": kind, "probabilities": shares}
    return to_wire(question, make_answer(kind, options, list(answer.probabilities.values())))


def _number(value: Any) -> Any:
    """Make a float of any number, numpy's and torch's too, and a short text of anything else."""
    try:
        return float(value) if hasattr(value, "__float__") else ascii(value)[:80]
    except (TypeError, ValueError, RuntimeError, OverflowError):
        return ascii(value)[:80]


_encode = msgspec.json.encode
