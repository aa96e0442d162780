"""What a function uses of its own file. An edit there changes a judge's or a tool's key."""

import ast
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@lru_cache(8)
def parsed(file: str) -> ast.Module:
    """Parse the text of a file. The tree is shared, and must not be changed."""
    return ast.parse(file)


def names_in(statement: ast.AST) -> set[str]:
    """Every name that a statement mentions."""
    return {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}


def definitions_of(
    names: Iterable[str],
    statements: Iterable[ast.stmt],
    uses: Callable[[ast.AST], set[str]] = names_in,
) -> list[ast.stmt]:
    """The statements that define one of these names, or one that those `uses`, in their order."""
    wanted = set(names)
    defining = [(node, set(defined_by(node))) for node in statements]
    # By their first lines.
    found: dict[int, ast.stmt] = {}
    while True:
        new = {
            node.lineno: node
            for node, defined in defining
            if defined & wanted and node.lineno not in found
        }
        if not new:
            return [statement for _, statement in sorted(found.items())]
        found |= new
        for statement in new.values():
            wanted |= uses(statement)


def defined_by(node: ast.stmt) -> Iterator[str]:
    """The names that a top-level statement defines."""
    if isinstance(node, _DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        for target in getattr(node, "targets", None) or [getattr(node, "target", node)]:
            yield from (name.id for name in ast.walk(target) if isinstance(name, ast.Name))
