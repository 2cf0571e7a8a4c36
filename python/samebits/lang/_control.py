"""Control flow on the device. Python's own runs while the kernel is recorded, and specialises it."""

from __future__ import annotations

import contextlib
import contextvars
import sys
from collections.abc import Callable, Iterator
from typing import NoReturn

import numpy as np

import samebits as sb
from samebits import errors
from samebits._core import _Handle
from samebits.lang._source import check_block
from samebits.lang._values import Term, Value, handle, wrap

# Stands for the innermost block that is being recorded.
_block: contextvars.ContextVar[object] = contextvars.ContextVar("block", default=None)


class _Block:
    """What a `with` statement records under an `if_` or a `while_`."""

    def _enter(self, *, is_loop: bool) -> None:
        check_block(sys._getframe(2), is_loop=is_loop)
        self._outer = _block.get()
        _block.set(self)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        _block.set(self._outer)
        if error is None:
            _Handle.end()

    def __bool__(self) -> NoReturn:
        raise errors.TypeError("if_, else_ and while_ are for a with statement, as in `with if_(i < n):`")


class Branch(_Block):
    """What `with if_(...) as branch` gives, for `else_`."""

    def __init__(self, condition: _Handle) -> None:
        self._condition = condition

    def __enter__(self) -> Branch:
        self._enter(is_loop=False)
        self._condition.begin_if()
        return self


def if_(condition: Value | bool, /) -> Branch:
    """`with if_(i < n):` runs the block on the threads for which the condition holds."""
    if not isinstance(condition, Value | bool | np.bool_):
        raise errors.TypeError(f"a condition is a bool, but this is {condition!r}; a Python bool needs `not`")
    return Branch(handle(condition, sb.bool))


def else_(branch: Branch, /) -> Branch:
    """After `with if_(c) as branch:`, `with else_(branch):` runs its block on the other threads."""
    if getattr(branch, "_outer", branch) is not _block.get():
        raise errors.KernelError("else_ must stand beside its if_; for a further test, put an if_ inside it")
    return if_(~wrap(branch._condition))


class _Range:
    def __init__(self, bounds: list[_Handle]) -> None:
        self._bounds = bounds

    def __iter__(self) -> Iterator[Value]:
        check_block(sys._getframe(1), is_loop=True)
        return self._record()

    def _record(self) -> Iterator[Value]:
        outer = _block.get()
        _block.set(object())
        yield wrap(_Handle.begin_for(*self._bounds))
        _Handle.end()
        _block.set(outer)


def range(first: Term, stop: Term | None = None, step: Term = 1, /) -> _Range:
    """For `for i in range(...)`, with a positive step. `i` is an int32, or an int64 if a bound is."""
    bounds = (0, first, step) if stop is None else (first, stop, step)
    dtypes = {bound.dtype for bound in bounds if isinstance(bound, Value)}
    if others := dtypes - {sb.int32, sb.int64}:
        raise errors.TypeError(f"a loop counts in int32 or int64, not {others.pop()}")
    dtype = sb.int64 if sb.int64 in dtypes else sb.int32
    return _Range([handle(each.astype(dtype) if isinstance(each, Value) else each, dtype) for each in bounds])


def break_if(condition: Value, /) -> None:
    """Leaves the innermost `range` or `while_`."""
    handle(condition, sb.bool).break_if()


class _While(_Block):
    def __init__(self, condition: Callable[[], Value]) -> None:
        self._condition = condition

    def __enter__(self) -> None:
        self._enter(is_loop=True)
        _Handle.begin_loop()
        break_if(~Value(self._condition(), sb.bool))


def while_(condition: Callable[[], Value], /) -> contextlib.AbstractContextManager[None]:
    """`with while_(lambda: i < n):` repeats the block while the condition holds."""
    if not callable(condition):
        raise errors.TypeError("while_ tests its condition anew each time, so it takes a function")
    return _While(condition)
