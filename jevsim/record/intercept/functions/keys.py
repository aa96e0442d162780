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


class Keying:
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
        is_open = self._owner or "self" in known or "**" in str(self._signature)
        for unknown in () if is_open else sorted(ignored.difference(known)):
            raise InputError(
                f"{self.name} has no argument {unknown!r} to ignore. {suggest(unknown, known)}"
            )
        label, value = ("version", version)
        if version is None:
            label, value = "source", _source_digest(function, self.name)
        self._path = f"{FUNCTION}{quote(self.name, safe='<>')}?{label}={quote(str(value))}"

    def request(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Request:
        """Raises `TypeError`, as the function would, for arguments that it doesn't take."""
        bound = self._signature.bind(*args, **kwargs)
        given = set(bound.arguments)
        bound.apply_defaults()
        arguments: dict[str, Any] = {} if self._owner is None else {"self": self._owner}
        arguments |= bound.arguments
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                rest = arguments.pop(name)
                given.update(rest)
                arguments = rest | arguments if name not in self._ignored else arguments
        body = {}
        for name in arguments.keys() - self._ignored:
            try:
                is_owner = name in ("self", "cls")
                body[name] = (self._settings if is_owner else encode)(arguments[name])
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
        """An object is known by the plain values that it was built with, and not by its state."""
        kind = owner if inspect.isclass(owner) else type(owner)
        settings: dict[str, Any] = {"$class": kind.__qualname__}
        held = inspect.getattr_static
        names = set(getattr(kind, "model_fields", ()))
        for base in kind.__mro__:
            if inspect.isfunction(initialiser := vars(base).get("__init__")):
                names.update(inspect.signature(initialiser).parameters)
        for name in sorted(names - self._ignored) if owner is not kind else ():
            value = held(owner, name, held(owner, f"_{name}", None))
            if inspect.ismemberdescriptor(value) or isinstance(value, property):
                value = getattr(owner, f"_{name}", None) or getattr(owner, name, None)
            if is_secret(name, value, in_link=True):
                continue
            if isinstance(value, str | int | float | Enum | tuple | frozenset):
                with suppress(UnrecordableError):
                    settings[name] = encode(value)
        return settings


def _name_of(function: Callable[..., Any]) -> str:
    """With the module's last name alone, which is the same however it is imported or run."""
    module = getattr(function, "__module__", None) or ""
    if module in ("__main__", "__mp_main__"):
        module = Path(getattr(sys.modules.get(module), "__file__", None) or "__main__").stem
    name = getattr(function, "__qualname__", function.__name__).replace(".<locals>", "")
    return f"{module.rpartition('.')[2]}.{name}".lstrip(".")


def _source_digest(function: Callable[..., Any], name: str) -> str:
    if inspect.isbuiltin(function):
        return "builtin"
    try:
        source = inspect.getsource(function)
        # A method is indented, and the lines of its strings may not be.
        tree: Any = ast.parse(f"if 1:\n{source}" if source[0].isspace() else source).body[0]
    except (OSError, TypeError, SyntaxError):
        raise InputError(
            f"the source of {name} can't be read, so an edit to it would go unnoticed. Write "
            "@jevsim.recorded(version=1), and raise that number when it changes."
        ) from None
    tree = tree.body[0] if source[0].isspace() else tree
    if isinstance(tree, ast.FunctionDef | ast.AsyncFunctionDef):
        tree = [tree.args, tree.body[ast.get_docstring(tree) is not None :]]
    return sha256(ascii(_shape(tree)).encode()).hexdigest()[:12]


def _shape(node: Any) -> Any:
    """Without layout, comments or the empty fields that a new Python adds. It is part of keys."""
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
