"""Where a thread is, and how threads work together.

All threads of a group must reach each barrier and each warp operation together.
"""

from __future__ import annotations

import operator
from collections.abc import Callable

import samebits as sb
from samebits._core import _Handle
from samebits.lang._math import maximum, minimum, where
from samebits.lang._values import Term, Value, handle, in_common, wrap

WARP_SIZE = 32  # on every device, so that results are the same too
_DISTANCES = 1, 2, 4, 8, 16


def thread_index() -> Value:
    """Within the group."""
    return wrap(_Handle.thread_index())


def group_index() -> Value:
    """Within the launch."""
    return wrap(_Handle.group_index())


def group_count() -> Value:
    """The groups of the launch."""
    return wrap(_Handle.group_count())


def group_size() -> int:
    """The threads of a group."""
    return _Handle.group_size()


def global_index() -> Value:
    """Among all threads of the launch."""
    return group_index() * group_size() + thread_index()


def global_count() -> Value:
    """The threads of the launch."""
    return group_count() * group_size()


def lane_index() -> Value:
    """Within the warp."""
    return thread_index() % WARP_SIZE


def warp_index() -> Value:
    """Within the group."""
    return thread_index() // WARP_SIZE


def barrier() -> None:
    """Waits for the group, after which each of its threads sees what the others wrote."""
    _Handle.barrier()


def shuffle(x: Value, lane: Term, /) -> Value:
    """The `x` of the thread in this lane of the warp, modulo 32."""
    return wrap(in_common(x)[0].shuffle(handle(lane, sb.int32)))


def shuffle_xor(x: Value, bits: int, /) -> Value:
    """The `x` of the thread whose lane differs from this one's in these bits."""
    return wrap(in_common(x)[0].shuffle_xor(operator.index(bits)))


def ballot(condition: Value, /) -> Value:
    """A uint32 whose bit i is the condition of lane i."""
    return wrap(handle(condition, sb.bool).ballot())


def matrix_dot(a: Value, b: Value, c: Term, /) -> Value:
    """A warp's product of int8 matrices, which docs/custom-kernels.md lays out."""
    return wrap(_Handle.matrix_dot(handle(a, sb.uint32, 4), handle(b, sb.uint32, 2), handle(c, sb.int32, 4)))


def warp_reduce(x: Value, combine: Callable[[Value, Value], Value], /) -> Value:
    """Gives every thread the warp's values combined: lane i with lane i + 16, then i + 8 and so on.

    `combine` must be commutative.
    """
    for distance in reversed(_DISTANCES):
        x = combine(x, shuffle_xor(x, distance))
    return x


def warp_sum(x: Value, /) -> Value:
    """`warp_reduce` with `+`."""
    return warp_reduce(x, operator.add)


def warp_min(x: Value, /) -> Value:
    """`warp_reduce` with `minimum`."""
    return warp_reduce(x, minimum)


def warp_max(x: Value, /) -> Value:
    """`warp_reduce` with `maximum`."""
    return warp_reduce(x, maximum)


def warp_scan(x: Value, combine: Callable[[Value, Value], Value], /) -> Value:
    """Gives a thread the values of lanes 0 to its own, as `combine(earlier, later)` at rising distances."""
    for distance in _DISTANCES:
        x = where(lane_index() >= distance, combine(shuffle(x, lane_index() - distance), x), x)
    return x


def warp_cumulative_sum(x: Value, /) -> Value:
    """`warp_scan` with `+`."""
    return warp_scan(x, operator.add)
