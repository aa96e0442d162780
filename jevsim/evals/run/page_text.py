"""The text that a page may show of a run: found nearby, without secrets or redacted fields."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from jevsim.core.project import find_project_files
from jevsim.core.secrets import PASSWORD_IN_ADDRESS, SCRUBBED, Scrubber, without_key_like
from jevsim.evals.cases.cases import Case
from jevsim.evals.rubrics.format import Rubric
from jevsim.evals.rubrics.state import build_state
from jevsim.evals.run.format import StoredRun
from jevsim.evals.run.sources import RunSources

REDACTED = "[redacted]"

# A case's ids, roles and statuses give it its shape, and say nothing of anyone.
_STRUCTURAL = {"id", "role", "status", "tool_event_id"}
# What the judges' requests call the response.
_RESPONSE_NAMES = {"output", "actual_output", "assistant_response", "turns", "conversation"}
# A shorter value is hidden in its field alone, since it also occurs in other words.
_SHORTEST_QUOTED = 4


class PageRedactor:
    """Keeps secrets, and the values of the fields that a project redacts, out of a page."""

    def __init__(self, fields: Iterable[str] = (), secrets: Iterable[str] | None = ()) -> None:
        """The environment's keys are added to the `secrets`, unless those are None."""
        self.fields = set(fields)
        # The variables that should hold a secret and are empty, so that it can't be looked for.
        self.unset: list[str] = []
        self._secrets = [] if secrets is None else Scrubber(secrets).secrets
        # The latest response, its hidden values and how it is shown, since it has many pieces.
        self._response: tuple[str, Sequence[str], str] = "", (), ""

    @property
    def hides_responses(self) -> bool:
        """Whether the sentences and reasons that a run quotes come from a redacted field."""
        return bool(self.fields & _RESPONSE_NAMES)

    def text(self, text: str, quoted: Sequence[str] = ()) -> str:
        """Return a text without secrets, and without the `quoted` values of redacted fields."""
        for secret in self._secrets:
            text = text.replace(secret, SCRUBBED)
        for value in quoted:
            text = text.replace(value, REDACTED)
        if "://" in text:
            text = PASSWORD_IN_ADDRESS.sub(lambda found: found[0].replace(found[1], SCRUBBED), text)
        return without_key_like(text)

    def piece(self, piece: str, response: str, quoted: Sequence[str]) -> str:
        """Return a sentence or a value of a response, unless it is a piece of something hidden."""
        if self.hides_responses:
            return REDACTED
        shown = self.text(piece, quoted)
        if self._response[:2] != (response, quoted):
            self._response = response, quoted, self.text(response, quoted)
        # It may begin or end inside a hidden value, which is then not found in it.
        if piece in response and shown not in self._response[2]:
            return REDACTED
        return shown

    def case(self, case: Case) -> tuple[Case, list[str]]:
        """Return a case with its redacted fields hidden, and their values, the longest first.

        Other texts may quote those values, so give them to `text`.
        """
        values: set[str] = set()
        if self.fields:
            # A project names the fields of requests, where some have other names than in a case.
            self._hidden(build_state(case) | {"actual_output": case.output}, values)
        hidden = self._hidden(case, values)
        long_enough = (value for value in values if len(value) >= _SHORTEST_QUOTED)
        return hidden, sorted(long_enough, key=lambda value: (-len(value), value))

    def _hidden(self, value: Any, values: set[str]) -> Any:
        """Copy a value with what lies under a redacted name hidden, and add that to `values`."""
        if isinstance(value, list):
            return [self._hidden(item, values) for item in value]
        if isinstance(value, dict):
            return {name: self._field(name, item, values) for name, item in value.items()}
        if isinstance(value, msgspec.Struct):
            return msgspec.structs.replace(value, **dict(self._changes(value, values)))
        if isinstance(value, str) and value.startswith(("{", "[")):
            # Tools often give their arguments and results as JSON in a string.
            with suppress(msgspec.DecodeError, RecursionError):
                decoded = msgspec.json.decode(value)
                if (hidden := self._hidden(decoded, values)) != decoded:
                    return msgspec.json.encode(hidden).decode()
        return value

    def _field(self, name: str, value: Any, values: set[str]) -> Any:
        # Only a page needs this, which loads every provider.
        from jevsim.record.providers.tools.secrets import is_secret

        if value is None or not (name in self.fields or is_secret(name, value)):
            return self._hidden(value, values)
        values.update(_texts_in(value))
        return REDACTED

    def _changes(self, part: msgspec.Struct, values: set[str]) -> Iterator[tuple[str, Any]]:
        """Yield the new value of each field of a case, or of a message, source or event in it."""
        for name, spelt in zip(part.__struct_fields__, part.__struct_encode_fields__, strict=True):
            value = getattr(part, name)
            if value is None or name in _STRUCTURAL:
                continue
            hidden = self._field(spelt if spelt in self.fields else name, value, values)
            # A list of messages can't be replaced by a word.
            yield name, None if hidden is REDACTED and isinstance(value, list | dict) else hidden


def _texts_in(value: Any) -> Iterator[str]:
    """Yield the texts and whole numbers in a value, at any depth."""
    items: Collection[Any] = ()
    if isinstance(value, msgspec.Struct):
        items = [getattr(value, n) for n in value.__struct_fields__ if n not in _STRUCTURAL]
    elif isinstance(value, dict):
        items = value.values()
    elif isinstance(value, list):
        items = value
    elif type(value) in (str, int):
        yield str(value)
    for item in items:
        yield from _texts_in(item)


class PageText(NamedTuple):
    """A run's cases and rubrics by their ids, which are empty if they were not found."""

    cases: dict[str, Case]
    rubrics: dict[str, Rubric]
    redactor: PageRedactor


def find_page_text(runs: Sequence[StoredRun], sources: RunSources) -> PageText:
    """Find the first run's cases and rubrics as `jevsim sample` does, and what to keep out."""
    run = runs[0]
    wanted = [(case.case_id, check.rubric_id) for case in run.cases for check in case.checks]
    return PageText(*sources.find(run, wanted), project_redactor(runs, sources))


def project_redactor(runs: Sequence[StoredRun], sources: RunSources) -> PageRedactor:
    """Follow the `[redact]` that the runs had, and that of each project file near their files."""
    fields: list[str] = []
    variables: list[str] = []
    for project in find_project_files(sources.folders(runs[0] if runs else None)):
        fields += project.settings.get("redact", ())
        variables += project.settings.get("secret_variables", ())
    for run in runs:
        match run.settings.get("redacted"):
            case {"fields": list(named), "secretVariables": list(secret)}:
                fields += map(str, named)
                variables += map(str, secret)
    secrets = {name: os.environ.get(name, "").strip() for name in variables}
    redactor = PageRedactor(fields, secrets.values())
    redactor.unset = [name for name, secret in secrets.items() if not secret]
    return redactor
