"""What a thread holds. The library checks the types, by the same rules as in C++."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

import samebits as sb
from samebits import errors
from samebits._core import _Handle
from samebits.typing import DTypeLike

Term: TypeAlias = "Value | float"


def _unwrap(term: Any) -> Any:
    if isinstance(term, Value):
        return term._read()
    return term.item() if isinstance(term, np.generic) else term


def handle(term: Term, dtype: sb.DType, lanes: int = 1) -> _Handle:
    return _Handle.of(_unwrap(term), dtype, lanes)


def in_common(*terms: Term, lanes: int = 1) -> list[_Handle]:
    return _Handle.in_common([_unwrap(term) for term in terms], lanes)


def wrap(recorded: _Handle) -> Value:
    value = object.__new__(Value)
    value._hold(recorded)
    return value


def apply(operation: str, *terms: Term) -> Value:
    return wrap(_Handle.apply(operation, in_common(*terms)))


def _operators(name: str) -> tuple[Callable[[Value, Term], Value], Callable[[Value, Term], Value]]:
    return lambda self, other: apply(name, self, other), lambda self, other: apply(name, other, self)


class Value:
    """An element, or a vector of 2, 4, 8 or 16. It is fixed once computed; see `Var`.

    `Value(0, sb.float32)` is a constant, `Value(x, lanes=4)` repeats a scalar, and `Value([x, y])` joins
    lanes. As an annotation, it marks a number that the caller passes.
    """

    __array_ufunc__ = None  # so that a NumPy scalar on the left leaves the operation to us

    def __init__(self, x: Term | Sequence[Term], dtype: DTypeLike | None = None, *, lanes: int = 1) -> None:
        terms = list(x) if isinstance(x, Sequence) else [x]
        if dtype is None:
            parts = in_common(*terms)
        else:
            parts = [handle(term, sb.result_type(dtype), getattr(term, "lanes", 1)) for term in terms]
        whole = _Handle.concat(parts)
        self._hold(_Handle.of(whole, whole.dtype(), whole.lanes() if lanes == 1 else lanes))

    def _hold(self, recorded: _Handle) -> None:
        self._handle = recorded
        self.dtype: sb.DType = recorded.dtype()
        self.lanes: int = recorded.lanes()

    def _read(self) -> _Handle:
        return self._handle

    def astype(self, dtype: DTypeLike, /, *, saturate: bool = False) -> Value:
        """Converts as an array's `astype` does."""
        name = "saturating_astype" if saturate else "astype"
        return wrap(_Handle.convert(name, self._read(), sb.result_type(dtype)))

    def view(self, dtype: DTypeLike, /) -> Value:
        """The same bits, in another dtype of the same width."""
        return wrap(_Handle.convert("bitcast", self._read(), sb.result_type(dtype)))

    def __getitem__(self, lane: int) -> Value:
        if not -self.lanes <= operator.index(lane) < self.lanes:
            raise errors.IndexError(f"a value of {self.lanes} lanes has no lane {lane}")
        return wrap(self._read().extract(lane % self.lanes))

    def __bool__(self) -> NoReturn:
        raise errors.TypeError(
            "Python cannot branch on a kernel's value: use if_, while_ or where, and & | ~ for and, or, not"
        )

    def __index__(self) -> NoReturn:
        raise errors.TypeError(
            "a kernel's value is not known while it is recorded: loop with lang.range, and index a Local"
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.dtype}{f' x {self.lanes}' if self.lanes > 1 else ''}>"

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __abs__(self) -> Value:
        return apply("abs", self)

    def __invert__(self) -> Value:
        return apply("bitwise_invert", self)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("subtract")
    __mul__, __rmul__ = _operators("multiply")
    __truediv__, __rtruediv__ = _operators("divide")
    __floordiv__, __rfloordiv__ = _operators("floor_divide")
    __mod__, __rmod__ = _operators("remainder")
    __pow__, __rpow__ = _operators("pow")
    __and__, __rand__ = _operators("bitwise_and")
    __or__, __ror__ = _operators("bitwise_or")
    __xor__, __rxor__ = _operators("bitwise_xor")
    __lshift__, __rlshift__ = _operators("bitwise_left_shift")
    __rshift__, __rrshift__ = _operators("bitwise_right_shift")
    __lt__, __gt__ = _operators("less")
    __le__, __ge__ = _operators("less_equal")
    __eq__ = _operators("equal")[0]  # type: ignore[assignment]
    __ne__ = _operators("not_equal")[0]  # type: ignore[assignment]


def _update(name: str) -> Callable[[Var, Term], Var]:
    def update(self: Var, other: Term) -> Var:
        self.set(apply(name, self, other))
        return self

    return update


class Var(Value):
    """A mutable local, which keeps what is put in it inside `if_` and loops.

    Change it with `set` or with `+=` and its kin. A plain `=` only gives the name to another value.
    """

    def _hold(self, recorded: _Handle) -> None:
        super()._hold(recorded)
        self._handle = recorded.variable()

    def _read(self) -> _Handle:
        return self._handle.read()

    def get(self) -> Value:
        """What it holds now, which later changes do not reach."""
        return wrap(self._read())

    def set(self, x: Term, /) -> None:
        """Replaces what it holds."""
        self._handle.write(handle(x, self.dtype, self.lanes))

    __iadd__ = _update("add")
    __isub__ = _update("subtract")
    __imul__ = _update("multiply")
    __itruediv__ = _update("divide")
    __ifloordiv__ = _update("floor_divide")
    __imod__ = _update("remainder")
    __ipow__ = _update("pow")
    __iand__ = _update("bitwise_and")
    __ior__ = _update("bitwise_or")
    __ixor__ = _update("bitwise_xor")
    __ilshift__ = _update("bitwise_left_shift")
    __irshift__ = _update("bitwise_right_shift")
