"""Control flow that runs on the device. Python's own runs while the kernel is recorded, and specialises it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager

import samebits as sb
from samebits import errors
from samebits._core import _Handle
from samebits.lang._values import Term, Value, handle, wrap


class Branch:
    """What `with if_(...) as branch` gives, for `else_`."""

    def __init__(self, condition: _Handle) -> None:
        self.condition = condition


@contextlib.contextmanager
def if_(condition: Value | bool, /) -> Iterator[Branch]:
    """`with if_(i < n):` runs the block on the threads for which the condition holds."""
    branch = Branch(handle(condition, sb.bool))
    branch.condition.begin_if()
    yield branch
    _Handle.end()


def else_(branch: Branch, /) -> AbstractContextManager[Branch]:
    """After `with if_(c) as branch:`, `with else_(branch):` runs its block on the other threads."""
    return if_(~wrap(branch.condition))


def range(first: Term, stop: Term | None = None, step: Term = 1, /) -> Iterator[Value]:
    """For `for i in range(...)`, with a positive step. `i` is an int32, or an int64 if a bound is."""
    bounds = (0, first, step) if stop is None else (first, stop, step)
    dtype = next((bound.dtype for bound in bounds if isinstance(bound, Value)), sb.int32)
    if dtype not in (sb.int32, sb.int64):
        raise errors.TypeError(f"a loop counts in int32 or int64, not {dtype}")
    yield wrap(_Handle.begin_for(*(handle(bound, dtype) for bound in bounds)))
    _Handle.end()


def break_if(condition: Value, /) -> None:
    """Leaves the innermost `range` or `while_`."""
    handle(condition, sb.bool).break_if()


@contextlib.contextmanager
def while_(condition: Callable[[], Value], /) -> Iterator[None]:
    """`with while_(lambda: i < n):` repeats the block while the condition holds."""
    if not callable(condition):
        raise errors.TypeError("while_ tests its condition anew each time, so it takes a function")
    _Handle.begin_loop()
    break_if(~Value(condition(), sb.bool))
    yield
    _Handle.end()
