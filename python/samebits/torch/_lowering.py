"""Decides whether samebits runs a node, and how."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols, statically_known_true

import samebits as sb
from samebits.torch._arithmetic import ARITHMETIC
from samebits.torch._attention import check_attention
from samebits.torch._calibration import Question, calibrate
from samebits.torch._invariant import DECOMPOSITIONS, LOOKUPS, SUMS
from samebits.torch._nodes import (
    DTYPES,
    SYMBOLS,
    Kind,
    Lowering,
    Mode,
    Unsupported,
    arguments_of,
    convert,
    device_for,
    name_of,
    tensors_of,
    value_of,
)
from samebits.torch._operations import EXACT, INEXACT, REDUCTIONS, VIEWS
from samebits.torch._samples import Operand

_NUMBER_TYPES = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}
_OPERATIONS = EXACT | REDUCTIONS | INEXACT
_INVARIANT_OPERATIONS = _OPERATIONS | LOOKUPS | SUMS


def lower(node: fx.Node, mode: Mode) -> Lowering:
    """Raises Unsupported if PyTorch has to run the node."""
    operations = _INVARIANT_OPERATIONS if mode is Mode.INVARIANT else _OPERATIONS
    is_aten = getattr(node.target, "namespace", None) in ("aten", "samebits")
    overload = node.target.__name__ if is_aten or name_of(node) == "getitem" else ""
    is_arithmetic = is_aten and (name_of(node) in ARITHMETIC or name_of(node) == "_to_copy")
    if not is_arithmetic and overload not in VIEWS and overload not in operations:
        raise Unsupported("it is not an operation that the backend fuses")
    _check_values(node)
    if overload in VIEWS:
        _check_axes(node)
        return Lowering(Kind.VIEW, lambda arguments: VIEWS[overload](**arguments))
    if is_arithmetic:
        # The formulas of `pow` read only the base, so for `1 ** x` they would fit and still lose the shape.
        if overload != "pow.Scalar" and (function := _calibrated(node, mode)):
            is_decomposed = mode is Mode.INVARIANT and node.meta.get("original_aten") in DECOMPOSITIONS
            return Lowering(Kind.INEXACT if is_decomposed else Kind.EXACT, function)
        if overload not in INEXACT:
            raise Unsupported("no formula gives eager's bits for these operands")

    _check_axes(node)
    _check_variant(node)
    tensors = _tensors_around(node)
    if any(x.device != tensors[0].device for x in tensors):
        raise Unsupported("its tensors are on different devices")
    if any(x.dtype.is_floating_point and x.dtype.itemsize == 1 for x in tensors):
        raise Unsupported("it computes in float8")
    is_real = tensors[0].dtype.is_floating_point
    if (overload in INEXACT and not is_real) or (name_of(node) == "sum" and tensors[0].dtype == torch.bool):
        raise Unsupported(f"its result is {tensors[0].dtype}")
    is_exact = overload in EXACT or overload in LOOKUPS or not is_real
    if mode is Mode.EXACT and not is_exact:
        raise Unsupported("its bits would differ from eager's")
    operation = operations[overload]
    dtypes = [DTYPES[x.dtype] for x in tensors_of(node)]
    return Lowering(Kind.EXACT if is_exact else Kind.INEXACT, functools.partial(_apply, operation, dtypes))


def _apply(operation: Callable[..., Any], dtypes: list[sb.DType], arguments: dict[str, Any]) -> Any:
    results = operation(dtypes[0], **arguments)
    return tuple(map(convert, results, dtypes)) if isinstance(results, tuple) else convert(results, dtypes[0])


def _tensors_around(node: fx.Node) -> list[Any]:
    """Its results, and then its inputs."""
    return [x for each in (node, *node.all_input_nodes) for x in tensors_of(each)]


def _check_values(node: fx.Node) -> None:
    values = [value_of(each) for each in (node, *node.all_input_nodes)]
    if not tensors_of(node) or not all(
        isinstance(x, (torch.Tensor, list, tuple, int, float, *SYMBOLS)) for x in values
    ):
        raise Unsupported("tracing does not know its operands")
    if any(isinstance(x, complex) for x in arguments_of(node).values()) or node.kwargs.get("pin_memory"):
        raise Unsupported("it takes a complex number or pins memory")
    for x in _tensors_around(node):
        device_for(x.device)
        if x.dtype not in DTYPES:
            raise Unsupported(f"samebits has no {x.dtype}")
        if x.layout != torch.strided or x.is_nested or x.is_neg() or x.ndim > 16:
            raise Unsupported("a tensor is sparse, nested, lazily negated or of more than 16 axes")
        if free_unbacked_symbols(x):
            raise Unsupported("a size depends on data")
        if statically_known_true(x.numel() == 0):
            raise Unsupported("a tensor is empty")


def _check_axes(node: fx.Node) -> None:
    arguments = arguments_of(node)
    names_an_axis = any(arguments.get(name) is not None for name in ("dim", "dim0", "dims"))
    source = value_of(arguments.get("self"))
    if (
        names_an_axis
        and isinstance(source, torch.Tensor)
        and source.ndim == 0
        and name_of(node) != "unsqueeze"
    ):
        raise Unsupported("it names an axis of a tensor that has none")


def _check_variant(node: fx.Node) -> None:
    arguments = arguments_of(node)
    if name_of(node) == "attention":
        check_attention(value_of(arguments["query"]), value_of(arguments["value"]))
    if name_of(node) == "convolution" and arguments["transposed"]:
        raise Unsupported("it is transposed")


def _operand(value: Any, result: Any, mode: Mode) -> Operand:
    if not isinstance(value, torch.Tensor):
        return Operand(_NUMBER_TYPES.get(type(value), type(value)))
    if mode is Mode.INVARIANT and value.device == result.device and (value.ndim > 0 or result.ndim == 0):
        # PyTorch may round a single element in another way, but a batch of one must get the formula of many.
        return Operand(value.dtype, value.device, is_single=False, has_axes=True)
    return Operand(value.dtype, value.device, statically_known_true(value.numel() == 1), value.ndim > 0)


def _calibrated(node: fx.Node, mode: Mode) -> Callable[[dict[str, Any]], Any] | None:
    arguments, result = arguments_of(node), value_of(node)
    if name_of(node) == "_to_copy":
        if value_of(arguments["self"]).device != result.device:
            raise Unsupported("it copies between devices")
        arguments["memory_format"] = None  # which may not suit the rank of a sample
    operands = {
        name: _operand(value_of(x), result, mode) for name, x in arguments.items() if isinstance(x, fx.Node)
    }
    literals = tuple((name, x) for name, x in arguments.items() if name not in operands)
    if not any(operand.device == result.device for operand in operands.values()):
        return None
    return calibrate(
        Question(
            node.target,
            tuple(operands.items()),
            literals,
            repr(literals),
            result.device,
            DTYPES[result.dtype],
        )
    )
