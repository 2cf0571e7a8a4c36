"""Finds the nodes whose result for one row can depend on the rest of the batch, or on its padding."""

from typing import Any

import torch
from torch import fx
from torch.fx.experimental.symbolic_shapes import free_symbols

from samebits.torch._nodes import arguments_of, is_view, name_of, tensors_of, value_of

# These make, copy, cast, compare or select floats, which every kernel does alike.
_ORDERLESS = (
    "_to_copy _unsafe_index abs alias_copy all any arange argmax argmin as_strided_scatter cat clone "
    "constant_pad_nd convert_element_type copy copy_ diagonal_scatter embedding empty empty_like "
    "empty_strided eq fill flip full full_like gather ge gt index index_select isinf isnan le "
    "lift_fresh_copy lt masked_fill masked_select max_pool2d_with_indices max_pool3d_with_indices ne neg "
    "new_empty new_full new_ones new_zeros nonzero ones ones_like reflection_pad1d reflection_pad2d repeat "
    "replication_pad1d replication_pad2d roll scalar_tensor select_scatter slice_scatter stack tril triu "
    "where zeros zeros_like"
)
_FIRST_FACTORS = {"addmm": "mat1", "baddbmm": "batch1", "addmv": "mat"} | dict.fromkeys(
    ("mm", "bmm", "mv", "dot"), "self"
)
_SUMS = frozenset(
    ("sum", "mean", "var", "std", "var_mean", "logsumexp", "cumsum", "_softmax", "_log_softmax")
)


def can_vary_in_pytorch(node: fx.Node) -> bool:
    """True unless it is known not to. PyTorch picks kernels, and splits their loops, by a tensor's sizes."""
    if torch.Tag.nondeterministic_seeded in getattr(node.target, "tags", ()):
        return True
    if getattr(node.target, "namespace", None) not in ("aten", "prims"):
        return not is_view(node)
    if is_view(node) or name_of(node) in _ORDERLESS.split():
        return False
    return any(_is_inexact(x) for each in (node, *node.all_input_nodes) for x in tensors_of(each))


def how_padding_moves(node: fx.Node) -> str | None:
    """Of a fused node. A sum's order goes by position, so padding on the left changes its last bits."""
    name = name_of(node)
    if not _is_inexact(tensors_of(node)[0]):
        return None
    if name == "_softmax" and _weighs_values(node):
        return "attention is written out, and padding moves its terms"
    if free_symbols(_summed_sizes(node)):
        return "it sums over an axis whose length varies"
    return None


def _is_inexact(x: Any) -> bool:
    return bool(x.dtype.is_floating_point or x.dtype.is_complex)


def _weighs_values(node: fx.Node) -> bool:
    return any(
        name_of(user) in ("bmm", "baddbmm")
        or ((is_view(user) or name_of(user) in ("_to_copy", "clone", "where")) and _weighs_values(user))
        for user in node.users
    )


def _summed_sizes(node: fx.Node) -> list[Any]:
    name = name_of(node)
    if name in _FIRST_FACTORS:
        return [value_of(arguments_of(node)[_FIRST_FACTORS[name]]).shape[-1]]
    if name not in _SUMS:
        return []
    arguments = arguments_of(node)
    shape, dim = value_of(arguments["self"]).shape, arguments.get("dim")
    return [shape[dim]] if isinstance(dim, int) else [shape[axis] for axis in dim or range(len(shape))]
