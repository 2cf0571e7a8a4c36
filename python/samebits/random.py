"""Random numbers as pure functions of a key. They fuse, and have the same bits on every device.

Use a key once, and derive new ones with `split` or `fold_in`. Leading axes make a batch of keys.
"""

from samebits import _core
from samebits._core import Array, DType
from samebits.typing import ArrayLike, DeviceLike, DTypeLike, Integers

__all__ = ["bits", "categorical", "fold_in", "key", "normal", "split", "uniform"]


def key(seed: ArrayLike | int, /, *, device: DeviceLike | None = None) -> Array:
    """The key for an integer, or one key for each integer in an array."""
    return _core._random_key(seed, device)


def split(key: ArrayLike, /, count: int = 2) -> Array:
    """`count` new keys."""
    return _core._random_split(key, count)


def fold_in(key: ArrayLike, data: ArrayLike | int, /) -> Array:
    """A new key for each integer, such as a step or a request's number."""
    return _core._random_fold_in(key, data)


def bits(key: ArrayLike, /, shape: Integers = (), *, dtype: DTypeLike = DType.uint32) -> Array:
    """Uniform bits, as an unsigned integer dtype."""
    return _core._random_bits(key, shape, dtype)


def uniform(
    key: ArrayLike,
    /,
    shape: Integers = (),
    *,
    dtype: DTypeLike = DType.float32,
    low: float = 0,
    high: float = 1,
) -> Array:
    """Uniform in [low, high)."""
    return _core._random_uniform(key, shape, dtype, low, high)


def normal(key: ArrayLike, /, shape: Integers = (), *, dtype: DTypeLike = DType.float32) -> Array:
    """Normal with mean 0 and deviation 1."""
    return _core._random_normal(key, shape, dtype)


def categorical(key: ArrayLike, logits: ArrayLike, /) -> Array:
    """For each row, an index into the last axis, drawn with probability softmax(logits)."""
    return _core._random_categorical(key, logits)
