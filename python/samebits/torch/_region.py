"""Runs fused nodes on PyTorch's memory and stream."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

import samebits as sb
from samebits.torch._nodes import Lowering, arguments_of, device_for, tensors_of, value_of


class _Borrowed:
    """Lends a tensor to work on its own stream.

    `Tensor.__dlpack__` is slow, since it orders streams, and it refuses parameters.
    """

    __slots__ = ("place", "tensor")

    def __init__(self, tensor: torch.Tensor, place: tuple[int, int]) -> None:
        self.tensor = tensor
        self.place = place

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.place

    def __dlpack__(self, **_: Any) -> Any:
        return torch._C._to_dlpack_versioned(self.tensor)


class Region:
    """One compiled function, traced on its first call."""

    def __init__(self, steps: dict[fx.Node, Lowering], inputs: list[fx.Node], outputs: list[fx.Node]) -> None:
        self.steps, self.inputs, self.outputs = steps, inputs, outputs
        self.torch_device = tensors_of(next(iter(steps)))[0].device
        self.device = device_for(self.torch_device)
        values = [value_of(node) for node in inputs]
        # For each input, its sizes with None for those that vary; or None if it is passed as a number.
        self.shapes = [self._shape(value) for value in values]
        is_dynamic = any(isinstance(x, torch.SymInt) for x in values) or any(
            None in s for s in self.shapes if s
        )
        self.compiled = sb.compile(self._trace, shapeless=is_dynamic)

    def _shape(self, value: Any) -> list[int | None] | None:
        if not isinstance(value, torch.Tensor) or value.device != self.torch_device:
            return None
        return [
            int(size) if isinstance(size, int) or size.node.expr.is_number else None for size in value.shape
        ]

    def _trace(self, *arguments: Any) -> list[sb.Array]:
        values = dict(zip(self.inputs, map(_with_fixed_sizes, arguments, self.shapes), strict=True))
        for node, lowering in self.steps.items():
            values[node] = lowering.function(dict(fx.map_arg(arguments_of(node), values.__getitem__)))
        return [values[node] for node in self.outputs]

    def entry(self) -> Callable[..., None]:
        """A function of the output tensors and then the inputs."""
        into, count, device, index = (
            self.compiled.into,
            len(self.outputs),
            self.device,
            self.torch_device.index,
        )
        place = sb.zeros((), device=device).__dlpack_device__()
        has_streams = self.torch_device.type == "cuda"
        is_array = [True] * count + [shape is not None for shape in self.shapes]

        def samebits_region(*arguments: Any) -> None:
            operands = [
                _Borrowed(x, place) if array else x.item() if isinstance(x, torch.Tensor) else x
                for x, array in zip(arguments, is_array, strict=True)
            ]
            if not has_streams:
                into(operands[:count], *operands[count:])
                return
            with sb.stream(device, torch._C._cuda_getCurrentRawStream(index)):
                into(operands[:count], *operands[count:])

        return samebits_region


def _with_fixed_sizes(x: Any, shape: Sequence[int | None] | None) -> Any:
    """A shapeless trace makes every size a symbol, but kernels gain from knowing those that are fixed."""
    if shape is None:
        return x
    own = x.shape
    return sb.reshape(x, tuple(own[axis] if size is None else size for axis, size in enumerate(shape)))
