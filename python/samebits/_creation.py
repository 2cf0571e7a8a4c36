"""Arrays from Python values and from other libraries."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from samebits import _core, errors
from samebits._core import Array, Device, DType
from samebits._dtypes import isdtype
from samebits.typing import DeviceLike, DTypeLike, SupportsDLPack


def asarray(
    obj: Any, /, *, dtype: DTypeLike | None = None, device: DeviceLike | None = None, copy: bool | None = None
) -> Array:
    """An array from a number, nested lists, or an array of NumPy, PyTorch, JAX or any other DLPack library.

    Another library's memory is shared unless `copy` is true or the dtype or device changes. Python's numbers
    give bool, int64 or float32.

    Args:
        copy: If true, the result has memory of its own. If false, it is a ValueError when it must have.

    Example:
        >>> sb.asarray([1, 2.5]).dtype, sb.asarray([[1, 2]], dtype=sb.uint8).shape
        (samebits.float32, (1, 2))
    """
    wanted = None if dtype is None else _core._as_dtype(dtype)
    if not _core._is_array_like(obj):
        if copy is False:
            raise errors.ValueError(f"a {type(obj).__name__} cannot become an array without a copy")
        if isinstance(obj, int | float):
            return _core.full((), obj, dtype=wanted, device=device)
        if _core._is_tracing() and any(isinstance(leaf, Array) and leaf.is_traced for leaf in _leaves(obj)):
            return _from_traced(obj, wanted, device)
        return _from_nested(obj, wanted, device)

    array = _core._import(obj)
    moves = device is not None and Device(device) != array.device
    casts = wanted is not None and wanted != array.dtype
    if copy is False and (moves or casts or _is_copied_on_import(obj)):
        raise errors.ValueError("copy=False, but this array's dtype, device or layout calls for a copy")
    if device is not None:
        array = array.to_device(device)
    if wanted is not None:
        array = array.astype(wanted, copy=False)
    return array.copy() if copy and not (moves or casts) else array


def from_dlpack(x: SupportsDLPack, /, *, device: DeviceLike | None = None, copy: bool | None = None) -> Array:
    """An array that shares the memory of another library's."""
    if not hasattr(x, "__dlpack__"):
        raise errors.TypeError(f"a {type(x).__name__} does not support DLPack")
    return asarray(x, device=device, copy=copy)


def _is_copied_on_import(obj: Any) -> bool:
    return isinstance(obj, np.ndarray) and (
        not obj.dtype.isnative or any(stride % obj.itemsize for stride in obj.strides)
    )


def _holds_typed_floats(nested: Any) -> bool:
    while isinstance(nested, list | tuple) and nested:
        nested = nested[0]
    return hasattr(nested, "dtype")


def _from_nested(nested: Any, dtype: DType | None, device: DeviceLike | None) -> Array:
    try:
        values = np.array(nested)
        # NumPy would make floats of [1, 2**63], and a cast would wrap integers that do not fit.
        if dtype is not None and isdtype(dtype, "integral") and _holds_only_integers(nested, values):
            values = np.array(nested, dtype=dtype.dtype)
    except (ValueError, OverflowError) as error:
        raise errors.ValueError(str(error)) from None
    found = _core._as_dtype(values.dtype)
    if dtype is None:
        dtype = DType.float32 if found == DType.float64 and not _holds_typed_floats(nested) else found
    return _core._from_bytes(values.tobytes(), found, dtype, values.shape, device)


def _holds_only_integers(nested: Any, values: np.ndarray[Any, Any]) -> bool:
    return values.dtype.kind in "iu" or all(isinstance(x, int) for x in np.array(nested, dtype=object).flat)


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, list | tuple):
        for item in nested:
            yield from _leaves(item)
    else:
        yield nested


def _from_traced(nested: Any, dtype: DType | None, device: DeviceLike | None) -> Array:
    """As `_from_nested`, which takes the elements through NumPy's common dtype."""
    samples = [np.zeros((), leaf.dtype) if hasattr(leaf, "dtype") else leaf for leaf in _leaves(nested)]
    common = _core._as_dtype(np.array(samples).dtype)
    final = dtype or _from_nested(samples, None, None).dtype

    def stacked(item: Any) -> Array:
        if isinstance(item, list | tuple) and item:
            return _core.stack([stacked(part) for part in item])
        if not isinstance(item, Array):
            return _from_nested(item, final, None)
        # float64 holds these exactly, and not every device has it.
        is_exact = common == DType.float64 and item.dtype.itemsize <= 4
        return (item if is_exact else item.astype(common, copy=False)).astype(final, copy=False)

    return asarray(stacked(nested), device=device)
