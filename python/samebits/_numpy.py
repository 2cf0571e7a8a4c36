"""The slow paths between NumPy and samebits, which the extension module calls."""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits
from samebits import errors

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from samebits._core import Array

_DLPACK_CPU = 1


def numpy_dtype(name: str) -> np.dtype[Any]:
    # ml_dtypes takes longer to import than all the rest, so it waits until it is needed.
    if not hasattr(np, name):
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


@functools.lru_cache(64)
def native_dtype_code(dtype: np.dtype[Any]) -> int | None:
    """The value of our counterpart, if there is one and the bytes are in this machine's order."""
    ours = samebits.DType.__members__.get(dtype.name)
    return ours.value if ours is not None and dtype.isnative else None


def dtype_hash(name: str) -> int:
    """That of NumPy's counterpart, unless finding it would take ml_dtypes."""
    return hash(np.dtype(name) if hasattr(np, name) else name)


def equals_numpy_dtype(dtype: samebits.DType, other: object) -> Any:
    """`dtype == other`, where that is a dtype or a scalar type of NumPy's."""
    if isinstance(other, np.dtype):
        return native_dtype_code(other) == dtype.value
    if isinstance(other, type) and issubclass(other, np.generic):
        try:
            return native_dtype_code(np.dtype(other)) == dtype.value
        except TypeError:  # an abstract type, such as np.floating
            return False
    return NotImplemented


def dtype_name(dtype: Any) -> str:
    """The name of a dtype of NumPy, JAX or PyTorch, of a Python type, or of a name."""
    if dtype is float:
        return "float32"
    if isinstance(dtype, str) and dtype in samebits.DType.__members__:
        return dtype
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    try:
        return str(np.dtype(dtype).name)
    except TypeError:
        raise errors.TypeError(f"expected a dtype, but got {dtype!r}") from None


def plain_copy(array: NDArray[Any]) -> NDArray[Any]:
    """A read-only copy in this machine's byte order, with strides of whole elements."""
    copy = np.array(array, dtype=samebits._core._as_dtype(array.dtype).dtype, order="C")
    copy.flags.writeable = False
    return copy


def refuse_masked(array: NDArray[Any]) -> None:
    if np.ma.is_masked(array):
        raise errors.ValueError("samebits has no masked elements; pass array.filled(value)")


def view_buffer(buffer: Any) -> NDArray[Any]:
    return np.asarray(memoryview(buffer))


class _HostMemory:
    """Shows NumPy an array's memory as unsigned integers, and keeps it alive."""

    def __init__(self, array: Array) -> None:
        address, strides = samebits._core._layout(array)
        size = array.dtype.itemsize
        self.array = array
        self.__array_interface__ = {
            "version": 3,
            "data": (address, True),
            "typestr": np.dtype(f"u{size}").str,
            "shape": array.shape,
            "strides": tuple(stride * size for stride in strides),
        }


def to_numpy(array: Array, dtype: Any, copy: bool | None) -> NDArray[Any]:
    """A read-only view of host memory, or a copy of a device's."""
    if array.__dlpack_device__()[0] == _DLPACK_CPU and array.size != 0:
        return np.array(np.asarray(_HostMemory(array)).view(array.dtype.dtype), dtype=dtype, copy=copy)
    if copy is False and array.size != 0:
        raise errors.ValueError(f"an array on {array.device} cannot reach NumPy without a copy")
    result = np.empty(array.shape, array.dtype.dtype)
    samebits._core._copy_to(array, result)
    return np.asarray(result, dtype=dtype)


def pickle_recipe(array: Array) -> tuple[Any, ...]:
    return unpickle, (np.asarray(array).tobytes(), array.dtype.name, array.shape, array.device.name)


def unpickle(elements: bytes, dtype: str, shape: tuple[int, ...], device: str) -> Array:
    return samebits._core._from_bytes(elements, samebits.DType[dtype], samebits.DType[dtype], shape, device)
