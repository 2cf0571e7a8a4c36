"""A kernel's arrays, which it sees flat, in row-major order."""

from __future__ import annotations

import operator
from typing import ClassVar, NoReturn

import samebits as sb
from samebits import errors
from samebits._core import _Handle, _Role
from samebits.lang._values import Term, Value, handle, wrap
from samebits.typing import DTypeLike


def _index(index: Term) -> _Handle:
    if not isinstance(index, Value) and index < 0:
        raise errors.IndexError(f"a kernel's index cannot count from the end, as {index} would; add the size")
    return index._read() if isinstance(index, Value) else handle(index, sb.int32)


class Memory:
    role: ClassVar[_Role]

    def __init__(self, size: int, dtype: DTypeLike) -> None:
        self.dtype = sb.result_type(dtype)
        self._handle = _Handle.declare(self.role, self.dtype, operator.index(size))

    @property
    def size(self) -> Value:
        """The number of elements, as an int32."""
        return wrap(self._handle.size())

    @property
    def long_size(self) -> Value:
        """The same as an int64, for arrays of 2^31 elements or more."""
        return wrap(self._handle.long_size())

    def __getitem__(self, index: Term) -> Value:
        return self.load(index, 1)

    def load(self, index: Term, lanes: int) -> Value:
        """The vector number `index`, in one access: the elements from `index * lanes` on."""
        handle(0, self.dtype, lanes)  # checks the number of lanes
        return wrap(self._handle.load(_index(index), lanes))

    def __iter__(self) -> NoReturn:
        raise errors.TypeError("Python cannot loop over a kernel's array: use lang.range(array.size)")


class Writable(Memory):
    def __setitem__(self, index: Term, x: Term) -> None:
        self._handle.store(_index(index), handle(x, self.dtype))

    def store(self, index: Term, vector: Value) -> None:
        """Writes the vector number `index`, in one access."""
        self._handle.store(_index(index), handle(vector, self.dtype, getattr(vector, "lanes", 1)))

    def _atomic(self, operation: str, index: Term, x: Term) -> Value:
        if self.dtype not in (sb.int32, sb.uint32):
            raise errors.TypeError(
                f"atomics work on int32 and uint32, not {self.dtype}: "
                "a float sum would depend on the order of the threads"
            )
        return wrap(_Handle.atomic(operation, self._handle, _index(index), handle(x, self.dtype)))

    def atomic_add(self, index: Term, x: Term) -> Value:
        """Adds `x` to the element in one step, and gives what it was before."""
        return self._atomic("add", index, x)

    def atomic_min(self, index: Term, x: Term) -> Value:
        """Lowers the element to at most `x` in one step, and gives what it was before."""
        return self._atomic("minimum", index, x)

    def atomic_max(self, index: Term, x: Term) -> Value:
        """Raises the element to at least `x` in one step, and gives what it was before."""
        return self._atomic("maximum", index, x)

    def atomic_and(self, index: Term, x: Term) -> Value:
        """ANDs `x` into the element in one step, and gives what it was before."""
        return self._atomic("bitwise_and", index, x)

    def atomic_or(self, index: Term, x: Term) -> Value:
        """ORs `x` into the element in one step, and gives what it was before."""
        return self._atomic("bitwise_or", index, x)

    def atomic_xor(self, index: Term, x: Term) -> Value:
        """XORs `x` into the element in one step, and gives what it was before."""
        return self._atomic("bitwise_xor", index, x)


class In(Memory):
    """A parameter: an array that the caller passes."""

    role = _Role.Input

    def __setitem__(self, index: Term, x: Term) -> NoReturn:
        raise errors.TypeError("a kernel cannot write to an In; make the parameter an InOut")


class Out(Writable):
    """A parameter: an array that the call returns. The kernel must write every element."""

    role = _Role.Output


class Zeroed(Writable):
    """An `Out` that starts as zeros."""

    role = _Role.ZeroedOutput


class InOut(Writable):
    """A parameter: an array that the caller passes, and that the call returns as the kernel leaves it.

    It is updated in place if a compiled function made it or was donated it, and needs it no more.
    """

    role = _Role.Updated


class Shared(Writable):
    """An array that the threads of a group share. It starts with unspecified contents."""

    role = _Role.Shared


class Local(Writable):
    """An array of each thread's own, for indices that are known only when the kernel runs."""

    role = _Role.Local
