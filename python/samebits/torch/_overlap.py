"""Keeps a graph that writes to an input right when that input overlaps another.

AOTAutograd computes such an input anew and copies it back at the end, so the graph reads the others as they
were. It allows for the overlaps of the call that it traces, but nothing checks that later calls have those.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch._guards import TracingContext


class _Overlap(NamedTuple):
    inputs: tuple[int, int]
    offsets: tuple[int, int]
    shares_storage: bool
    """If not, PyTorch cannot see it. Two tensors from one NumPy array are such a pair."""


def written_inputs(count: int) -> set[int]:
    """Which of its `count` inputs the graph that AOTAutograd is compiling may write to."""
    inputs = TracingContext.get().fw_metadata.input_info
    written = {i for i, each in enumerate(inputs) if each.mutates_data}
    # Inputs that overlap already have been merged, which renumbers them.
    return set(range(count)) if written and len(inputs) != count else written


def guard_overlaps(
    compiled: Callable[..., Any], fallback: Callable[[], Callable[..., Any]], written: Collection[int]
) -> Callable[..., Any]:
    """Runs what `fallback` gives on any call whose overlaps are not those of the first, which was traced."""
    traced: set[_Overlap] | None = None

    def call(*inputs: Any) -> Any:
        nonlocal traced
        overlaps = set(_overlaps(inputs, written))
        if traced is None:
            traced = {overlap for overlap in overlaps if overlap.shares_storage}
        return compiled(*inputs) if overlaps == traced else fallback()(*inputs)

    return call


def _overlaps(inputs: Sequence[Any], written: Collection[int]) -> Iterator[_Overlap]:
    spans = sorted((*span, i) for i, x in enumerate(inputs) if (span := _span(x)))
    reaching: list[tuple[int, int]] = []  # the ends and numbers of the spans that are still open
    for start, end, j in spans:
        reaching = [span for span in reaching if span[0] > start]
        for _, i in reaching:
            a, b = inputs[i], inputs[j]
            if (i in written or j in written) and a.device == b.device:
                offsets = a.storage_offset(), b.storage_offset()
                yield _Overlap((i, j), offsets, a.untyped_storage() is b.untyped_storage())
        reaching.append((end, j))


def _span(x: Any) -> tuple[int, int] | None:
    """The addresses of its first byte and past its last."""
    if not isinstance(x, torch.Tensor) or x.layout is not torch.strided or x.is_nested:
        return None
    start, size = x.data_ptr(), x.nbytes
    if not start or not size:
        return None
    if not x.is_contiguous():
        size = (1 + sum((n - 1) * stride for n, stride in zip(x.shape, x.stride(), strict=True))) * x.itemsize
    return start, start + size
