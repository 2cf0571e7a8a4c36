"""Reading the nodes of an ATen graph, and the tensors that flow through it."""

import functools
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import torch
from torch import fx

import samebits as sb

DTYPES = {getattr(torch, dtype.name): dtype for dtype in sb.DType}
SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


class Unsupported(Exception):
    """Why PyTorch has to run a node, in words that follow "since"."""


class Kind(Enum):
    VIEW = auto()
    EXACT = auto()
    """It gives the bits of eager PyTorch."""
    INEXACT = auto()
    """It gives the bits of the samebits contract, where PyTorch's depend on the device and version."""


class Mode(Enum):
    DEFAULT = auto()
    EXACT = auto()
    """Takes only what gives the bits of eager PyTorch."""
    INVARIANT = auto()
    """Takes all that it can, so that a row's bits do not depend on its batch."""


@dataclass(frozen=True)
class Lowering:
    kind: Kind
    function: Callable[[dict[str, Any]], Any]
    """Takes what `arguments_of` gives, with an array or a number in place of each node."""


def value_of(node: Any) -> Any:
    """What tracing knows of a result: a tensor with no elements, a symbol, or a sequence of such."""
    return node.meta.get("val") if isinstance(node, fx.Node) else node


def tensors_of(node: fx.Node) -> list[Any]:
    value = value_of(node)
    return [x for x in (value if isinstance(value, list | tuple) else [value]) if isinstance(x, torch.Tensor)]


def name_of(node: fx.Node) -> str:
    target = getattr(node.target, "overloadpacket", node.target)
    return str(getattr(target, "__name__", target))


def is_view(node: fx.Node) -> bool:
    return node.target in (operator.getitem, torch.ops.aten._unsafe_view.default) or getattr(
        node.target, "is_view", False
    )


def arguments_of(node: fx.Node) -> dict[str, Any]:
    """Every argument by the name in the operation's schema, with the defaults filled in."""
    if node.target is operator.getitem:
        return dict(zip(("self", "index"), node.args, strict=True))
    schema = node.target._schema.arguments
    given = dict(zip((parameter.name for parameter in schema), node.args, strict=False))
    return {parameter.name: parameter.default_value for parameter in schema} | given | dict(node.kwargs)


@functools.cache
def device_for(device: torch.device) -> sb.Device:
    if device.type not in ("cpu", "cuda"):
        raise Unsupported(f"it runs on {device.type}")
    try:
        return sb.Device(
            "cpu" if device.type == "cpu" else f"{'hip' if torch.version.hip else 'cuda'}:{device.index}"
        )
    except sb.DeviceError as error:
        raise Unsupported(str(error)) from None


def opmath(dtype: sb.DType) -> sb.DType:
    """The type in which PyTorch computes on `dtype`."""
    return sb.float32 if dtype in (sb.bfloat16, sb.float16) else dtype


def convert(x: Any, dtype: sb.DType) -> sb.Array:
    """An array or a number as `dtype`. PyTorch reaches a 16-bit float by way of float32."""
    if not isinstance(x, sb.Array):
        is_real = sb.isdtype(dtype, "real floating")
        x = sb.full((), x, dtype=opmath(dtype) if is_real else None)
    array: sb.Array = x
    return array if array.dtype == dtype else array.astype(opmath(dtype)).astype(dtype)
