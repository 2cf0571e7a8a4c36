"""Python runs the body of `if_` or of a loop once, whatever the device will do. So a jump out of it, or a
name that it gives to another value, would silently change the kernel. Only the source shows those."""

from __future__ import annotations

import ast
import functools
import linecache
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import NamedTuple

from samebits import errors
from samebits.lang._values import Var

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_Block = ast.With | ast.For


class _Use(NamedTuple):
    name: str
    node: ast.Name
    is_read: bool
    is_update: bool = False  # as by +=


def _uses(nodes: Iterable[ast.AST]) -> Iterator[_Use]:
    """Those of a scope's own names, in the order in which they run."""
    for node in nodes:
        if isinstance(node, ast.Name):
            yield _Use(node.id, node, isinstance(node.ctx, ast.Load))
        elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            yield _Use(node.target.id, node.target, True)
            yield from _uses([node.value])
            yield _Use(node.target.id, node.target, False, True)
        elif isinstance(node, ast.Assign):
            yield from _uses([node.value, *node.targets])
        elif isinstance(node, ast.AnnAssign | ast.NamedExpr):
            yield from _uses([node.value, node.target] if node.value else [])
        elif isinstance(node, ast.For):
            yield from _uses([node.iter, node.target, *node.body, *node.orelse])
        elif isinstance(node, _COMPREHENSIONS):
            own = {use.name for use in _uses(each.target for each in node.generators)}
            yield from (use for use in _uses(ast.iter_child_nodes(node)) if use.name not in own)
        elif not isinstance(node, _FUNCTIONS):
            yield from _uses(ast.iter_child_nodes(node))


def _jumps(nodes: Iterable[ast.AST], is_in_loop: bool) -> Iterator[ast.stmt]:
    for node in nodes:
        if isinstance(node, ast.Return) or (isinstance(node, ast.Break | ast.Continue) and not is_in_loop):
            yield node
        elif not isinstance(node, _FUNCTIONS):
            yield from _jumps(ast.iter_child_nodes(node), is_in_loop or isinstance(node, ast.For | ast.While))


@functools.lru_cache(16)
def _blocks(source: str) -> dict[int, tuple[_Block, ast.AST]]:
    """Each `with` and `for`, and the function that it is in, by the lines of its heading."""
    found: dict[int, tuple[_Block, ast.AST]] = {}

    def visit(node: ast.AST, scope: ast.AST) -> None:
        if isinstance(node, _Block):
            lines = range(node.lineno, max(node.body[0].lineno, node.lineno + 1))
            found.update(dict.fromkeys(lines, (node, scope)))
        for child in ast.iter_child_nodes(node):
            visit(child, node if isinstance(node, _FUNCTIONS) else scope)

    try:
        tree = ast.parse(source)
    except SyntaxError:  # such as a notebook's cell with a magic command
        return {}
    visit(tree, tree)
    return found


def _is_read_first(name: str, uses: Iterable[_Use]) -> bool:
    return next((use.is_read for use in uses if use.name == name), False)


def check_block(frame: FrameType, *, is_loop: bool) -> None:
    """Checks the statement that this frame is entering, if its source can be found."""
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    if (found := _blocks(source).get(frame.f_lineno)) is None:
        return
    block, scope = found
    if jump := next(_jumps(block.body, isinstance(block, ast.For)), None):
        raise errors.KernelError(
            f"line {jump.lineno}: Python would {type(jump).__name__.lower()} here on every thread; "
            "put what follows under an if_ of its own, or leave a loop with break_if"
        )

    inside = list(_uses([block.target, *block.body] if isinstance(block, ast.For) else block.body))
    if is_loop and isinstance(block, ast.With):  # the condition runs again after the body
        tested = (each for item in block.items for each in ast.walk(item) if isinstance(each, ast.Name))
        inside = [_Use(each.id, each, True) for each in tested] + inside
    later = [use for use in _uses(ast.iter_child_nodes(scope)) if use.node.lineno > (block.end_lineno or 0)]
    known = frame.f_locals
    for name, node, is_read, is_update in inside:
        if is_read or name not in known or (is_update and isinstance(known[name], Var)):
            continue
        if _is_read_first(name, later) or (is_loop and _is_read_first(name, inside)):
            raise errors.KernelError(
                f"line {node.lineno}: {name!r} would change once, on every thread, and not as the device "
                "runs; make it a Var, and change that with set or +="
            )
