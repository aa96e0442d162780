"""A function's call as a request: its name, its version and its arguments."""

import ast
import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from enum import Enum
from hashlib import sha256
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from jevsim.core.errors import InputError
from jevsim.core.text import suggest
from jevsim.core.wire.messages import Request
from jevsim.record.intercept.functions.values import UnrecordableError, encode
from jevsim.record.providers.tools import CALL, FUNCTION
from jevsim.record.providers.tools.secrets import is_secret, secrets_in_text, without_secrets
from jevsim.record.providers.wire import json_request

_NOT_CODE = ("ctx", "kind", "type_comment", "decorator_list", "annotation", "returns")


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
        self._ignored = ignored
        self._owner = function.__self__ if inspect.ismethod(function) else None
        try:
            self._signature = inspect.signature(function)
        except ValueError:
            self._signature = inspect.signature(lambda *args, **kwargs: None)
        known = list(self._signature.parameters)
        known += getattr(getattr(inspect.unwrap(function), "__code__", None), "co_freevars", ())
        # An owner's settings and `**kwargs` may have any name.
        takes_any_name = self._owner or "self" in known or "**" in str(self._signature)
        if not takes_any_name and not ignored.issubset(known):
            unknown = min(ignored.difference(known))
            raise InputError(
                f"{self.name} has no argument {unknown!r} to ignore. {suggest(unknown, known)}"
            )
        if version is None:
            query = f"source={_source_digest(function, self.name)}"
        else:
            query = f"version={quote(str(version))}"
        self._path = f"{FUNCTION}{quote(self.name, safe='<>')}?{query}"

    def request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        """Return the request for a call, with no secret in it.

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
        for name in arguments.keys() - self._ignored:
            try:
                if name in ("self", "cls"):
                    body[name] = self._settings(arguments[name])
                else:
                    body[name] = encode(arguments[name])
            except UnrecordableError as error:
                if name in given:
                    raise InputError(
                        f"the argument {name!r} of {self.name} holds {error}, which can't be "
                        f"recorded. Pass plain data or, if the result doesn't depend on it, write "
                        f"@jevsim.recorded(ignore=[{name!r}])."
                    ) from None
        secrets: list[str] = []
        body = without_secrets(body, secrets)
        secrets += secrets_in_text(msgspec.json.encode(body).decode())
        return json_request(CALL, self._path, body, tuple(secrets))

    def _settings(self, owner: Any) -> dict[str, Any]:
        """Describe a method's owner by the plain values it was built with, not by its state."""
        kind = owner if inspect.isclass(owner) else type(owner)
        settings: dict[str, Any] = {"$class": kind.__qualname__}
        if owner is kind:
            return settings
        names = set(getattr(kind, "model_fields", ()))
        for base in kind.__mro__:
            if inspect.isfunction(initialiser := vars(base).get("__init__")):
                names.update(inspect.signature(initialiser).parameters)
        for name in sorted(names - self._ignored):
            private = inspect.getattr_static(owner, f"_{name}", None)
            value = inspect.getattr_static(owner, name, private)
            if inspect.ismemberdescriptor(value) or isinstance(value, property):
                value = getattr(owner, f"_{name}", None) or getattr(owner, name, None)
            if is_secret(name, value, in_link=True):
                continue
            if isinstance(value, str | int | float | Enum | tuple | frozenset):
                with suppress(UnrecordableError):
                    settings[name] = encode(value)
        return settings


def _name_of(function: Callable[..., Any]) -> str:
    """Name a function with only its module's last name, which is the same however it is run."""
    module = getattr(function, "__module__", None) or ""
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(sys.modules.get(module), "__file__", None) or "__main__").stem
    name = getattr(function, "__qualname__", function.__name__).replace(".<locals>", "")
    return f"{module.rpartition('.')[2]}.{name}".lstrip(".")


def _source_digest(function: Callable[..., Any], name: str) -> str:
    """Hash a function's code, leaving out its name, docstring, decorators and annotations."""
    if inspect.isbuiltin(function):
        return "builtin"
    try:
        source = inspect.getsource(function)
        # A method is indented, and the lines of its strings may not be.
        is_indented = source[0].isspace()
        tree: Any = ast.parse(f"if 1:\n{source}" if is_indented else source).body[0]
    except (OSError, TypeError, SyntaxError):
        raise InputError(
            f"the source of {name} can't be read, so an edit to it would go unnoticed. Write "
            "@jevsim.recorded(version=1), and raise that number when it changes."
        ) from None
    if is_indented:
        tree = tree.body[0]
    if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef):
        body = tree.body if ast.get_docstring(tree) is None else tree.body[1:]
        tree = [tree.args, body]
    return sha256(ascii(_shape(tree)).encode()).hexdigest()[:12]


def _shape(node: Any) -> Any:
    """Reduce a syntax tree to plain data, which is part of keys and so must never change.

    Layout, comments and the empty fields that a new Python adds are left out.
    """
    if isinstance(node, list):
        return [_shape(item) for item in node]
    if not isinstance(node, ast.AST):
        return node
    fields = sorted(ast.iter_fields(node), key=lambda field: field[0])
    kept = {n: _shape(v) for n, v in fields if n not in _NOT_CODE and v is not None and v != []}
    if isinstance(node, ast.JoinedStr):
        # Some releases of Python 3.12 put empty strings between an f-string's parts.
        kept["values"] = [_shape(v) for v in node.values if getattr(v, "value", None) != ""]
    return type(node).__name__, kept
