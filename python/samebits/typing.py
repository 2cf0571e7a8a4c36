"""The kinds of argument that samebits takes and of result that it gives, for annotations."""

from collections.abc import Sequence
from types import EllipsisType
from typing import Any, NamedTuple, Protocol, SupportsIndex, TypeAlias

import numpy as np

from samebits._core import Array, Device, DType


class SupportsDLPack(Protocol):
    """An array of any library that shares its memory through DLPack."""

    def __dlpack__(self) -> Any: ...
    def __dlpack_device__(self) -> Any: ...


class UniqueCounts(NamedTuple):
    """What `unique_counts` gives."""

    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    """What `unique_inverse` gives."""

    values: Array
    inverse_indices: Array


class UniqueAll(NamedTuple):
    """What `unique_all` gives."""

    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


ArrayLike: TypeAlias = Array | np.generic | SupportsDLPack | memoryview | bytearray
Operand: TypeAlias = ArrayLike | float
DTypeLike: TypeAlias = DType | str | type | np.dtype[Any]
DeviceLike: TypeAlias = Device | str
Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
IndexItem: TypeAlias = Integers | slice | EllipsisType | ArrayLike | None
Index: TypeAlias = IndexItem | tuple[IndexItem, ...]
PadWidth: TypeAlias = Integers | Sequence[Integers]

_Bool = bool  # for the stub of DType, which has a member of that name
