"""A function's code as part of its key, with the constants and helpers of its file that it uses."""

import ast
import inspect
import linecache
from collections.abc import Callable, Iterator
from hashlib import sha256
from typing import Any

from jevsim.core.definitions import defined_by, definitions_of, parsed
from jevsim.core.errors import InputError
from jevsim.record.providers.tools.marks import USES

_NOT_CODE = ("ctx", "kind", "type_comment", "decorator_list", "annotation", "returns")
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def source_query(function: Callable[..., Any], name: str) -> str:
    """Hash a function's code and what it uses, but no name, docstring, decorator or annotation."""
    if inspect.isbuiltin(function):
        return "source=builtin"
    tree = tree_of(function)
    if tree is None:
        raise InputError(
            f"the source of {name} can't be read, so an edit to it would go unnoticed. Write "
            "@jevsim.recorded(version=1), and raise that number when it changes."
        )
    query = f"source={_digest(_code_of(tree))}"
    if used := _used_by(inspect.unwrap(function), tree):
        query += f"&{USES}{_digest(list(map(_code_of, used)))}"
    return query


def tree_of(function: Callable[..., Any]) -> ast.stmt | None:
    """Parse a function's source, or return None if it can't be read."""
    try:
        source = inspect.getsource(function)
        # A method is indented, and the lines of its strings may not be.
        is_indented = source[0].isspace()
        tree: Any = ast.parse(f"if 1:\n{source}" if is_indented else source).body[0]
    except (OSError, TypeError, SyntaxError):
        return None
    statement: ast.stmt = tree.body[0] if is_indented else tree
    return statement


def _used_by(function: Any, tree: ast.stmt) -> list[ast.stmt]:
    """Find the methods of its class and the statements of its file that a function depends on."""
    code = getattr(function, "__code__", None)
    if code is None:
        return []
    try:
        module = parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    except SyntaxError:
        return []

    def holds_it(node: ast.stmt) -> bool:
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
        return bool(first <= code.co_firstlineno <= (node.end_lineno or first))

    classes = [n for n in ast.walk(module) if isinstance(n, ast.ClassDef) and holds_it(n)]
    siblings = [n for c in classes for n in c.body if isinstance(n, _FUNCTIONS) and not holds_it(n)]
    methods = definitions_of(_attributes_of_self(tree), siblings, _attributes_of_self)
    names = set().union(*map(_globals_in, (tree, *methods))) - set(code.co_freevars)
    counters = {n for node in ast.walk(tree) if isinstance(node, ast.Global) for n in node.names}
    others = [
        node
        for node in module.body
        if not (holds_it(node) or _sets_nothing(node) or counters.intersection(defined_by(node)))
    ]
    return methods + definitions_of(names, others, _globals_in)


def _sets_nothing(statement: ast.stmt) -> bool:
    """Whether a statement only makes an empty collection, a logger or a class of bare fields."""
    match statement:
        case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
            text = ast.unparse(value)
            return text in ("[]", "{}", "set()") or text.startswith("logging.getLogger(")
        case ast.ClassDef(body=body):
            return all(
                isinstance(node, ast.Expr | ast.Pass)
                or (isinstance(node, ast.AnnAssign) and node.value is None)
                for node in body
            )
    return False


def _globals_in(tree: ast.AST) -> set[str]:
    """The names that a statement's code reads from its file."""
    if isinstance(tree, _FUNCTIONS):
        inside = [node for statement in tree.body for node in _walk(statement)]
        local = {node.arg for node in _walk(tree.args) if isinstance(node, ast.arg)}
        names = [node for node in inside if isinstance(node, ast.Name)]
        local |= {node.id for node in names if isinstance(node.ctx, ast.Store)}
        return ({node.id for node in names} - local) | _globals_in(tree.args)
    return {node.id for node in _walk(tree) if isinstance(node, ast.Name)}


def _attributes_of_self(tree: ast.AST) -> set[str]:
    attributes = (node for node in ast.walk(tree) if isinstance(node, ast.Attribute))
    return {node.attr for node in attributes if getattr(node.value, "id", "") in ("self", "cls")}


def _walk(node: ast.AST) -> Iterator[ast.AST]:
    """Yield a node and those below it, apart from decorators and annotations."""
    yield node
    for name, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if name not in _NOT_CODE and isinstance(child, ast.AST):
                yield from _walk(child)


def _code_of(statement: ast.stmt) -> Any:
    if not isinstance(statement, _FUNCTIONS):
        return statement
    has_docstring = ast.get_docstring(statement) is not None
    return [statement.args, statement.body[1:] if has_docstring else statement.body]


def _digest(code: Any) -> str:
    return sha256(ascii(_shape(code)).encode()).hexdigest()[:12]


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
