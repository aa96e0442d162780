"""A function's call as a request: its name, its version and its arguments."""

import inspect
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import suggest
from jevsim.core.wire.messages import Request
from jevsim.record.intercept.functions.settings import (
    UnkeyableSettingError,
    credentials_among,
    describe,
    settings_of,
)
from jevsim.record.intercept.functions.source import source_query
from jevsim.record.intercept.functions.values import UnrecordableError, encode
from jevsim.record.providers.tools import CALL, FUNCTION
from jevsim.record.providers.tools.marks import CLOSURE
from jevsim.record.providers.tools.secrets import secrecy, secrets_in_text, without_secrets
from jevsim.record.providers.wire import json_request

# A test server has a new one in every run.
_PICKED_PORT = re.compile(r"(?:(?<=//127\.0\.0\.1)|(?<=//localhost)):[3-6]\d{4}\b")


class KeyBuilder:
    """Turns each call of one function into the request that it is recorded under."""

    def __init__(
        self,
        function: Callable[..., Any],
        name: str | None,
        version: str | int | None,
        ignored: frozenset[str],
        closure: dict[str, object],
    ) -> None:
        self.closure = closure
        self.name = name or _name_of(function)
        self._function = function
        self._ignored = ignored
        self._owner = function.__self__ if inspect.ismethod(function) else None
        try:
            self._signature = inspect.signature(function)
        except ValueError:
            self._signature = inspect.signature(lambda *args, **kwargs: None)
        known = list(self._signature.parameters)
        known += getattr(getattr(inspect.unwrap(function), "__code__", None), "co_freevars", ())
        # An owner's settings and `**kwargs` may have any name.
        takes_any_name = (
            self._owner or "self" in known or "cls" in known or "**" in str(self._signature)
        )
        if not takes_any_name and not ignored.issubset(known):
            unknown = min(ignored.difference(known))
            raise InputError(
                f"{self.name} has no argument {unknown!r} to ignore. {suggest(unknown, known)}"
            )
        if version is None:
            query = source_query(function, self.name)
        else:
            query = f"version={quote(str(version))}"
        self._path = f"{FUNCTION}{quote(self.name, safe='<>')}?{query}"

    def request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        """Return the request for a call, without its credentials. A `Redactor` does the rest.

        Raises `TypeError`, as the function would, for arguments that it doesn't take.
        """
        bound = self._signature.bind(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        arguments: dict[str, Any] = {} if self._owner is None else {"self": self._owner}
        arguments |= bound.arguments
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                rest = arguments.pop(name)
                given.update(rest)
                if name not in self._ignored:
                    arguments = rest | arguments
        body = {}
        secrets: list[str] = []
        for name in self._ignored:
            secrets += credentials_among(name, bound.arguments.get(name, kwargs.get(name)))
        if closure := _describe_closure(self.closure, secrets):
            body[CLOSURE] = closure
        for name in arguments.keys() - self._ignored:
            try:
                if name in ("self", "cls"):
                    body[name] = self._describe_owner(arguments[name], secrets)
                else:
                    body[name] = encode(arguments[name])
            except UnrecordableError as error:
                if name in given:
                    raise InputError(
                        f"the argument {name!r} of {self.name} holds {error}, which can't be "
                        f"recorded. Pass plain data or, if the result doesn't depend on it, write "
                        f"@jevsim.recorded(ignore=[{name!r}])."
                    ) from None
        body = without_secrets(body, secrets)
        secrets += secrets_in_text(msgspec.json.encode(body).decode(), certain=True)
        return json_request(CALL, self._path, body, tuple(secrets))

    def _describe_owner(self, owner: Any, secrets: list[str]) -> dict[str, Any]:
        try:
            return settings_of(owner, self._function, self._ignored, secrets)
        except UnkeyableSettingError as error:
            name, kind = error.args
            raise InputError(
                f"{self.name} uses self.{name}, which holds {kind} and can't be compared. Keep "
                "what chooses the answer in attributes of its own, and write "
                f"@jevsim.recorded(ignore=[{name!r}])."
            ) from None


def _describe_closure(closure: dict[str, object], secrets: list[str]) -> dict[str, Any]:
    """Describe the values that a function was made with, and add the credentials to `secrets`."""
    described = {}
    for name, value in closure.items():
        if secrecy(name, value, in_link=True) == "credential":
            secrets += credentials_among(name, value)
            continue
        if isinstance(value, str):
            value = _PICKED_PORT.sub("", value)
        with suppress(UnrecordableError):
            described[name] = describe(value)
    return described


def _name_of(function: Callable[..., Any]) -> str:
    """Name a function with only its module's last name, which is the same however it is run."""
    module = getattr(function, "__module__", None) or ""
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(sys.modules.get(module), "__file__", None) or "__main__").stem
    name = getattr(function, "__qualname__", function.__name__).replace(".<locals>", "")
    return f"{module.rpartition('.')[2]}.{name}".lstrip(".")
