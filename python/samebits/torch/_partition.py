"""Rewrites a graph so that connected nodes which samebits can run become one call each.

A region stays open, and grows, until PyTorch needs one of its values. Open regions depend only on nodes that
are already placed, so any of them can merge without making a cycle. PyTorch's nodes keep their order.

A region returns no view. It writes the view's base with the strides that eager would give it, and PyTorch
takes the view of that, so later operations and the caller see eager's strides and aliases.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from samebits.torch._dependence import can_vary_in_pytorch, how_padding_moves
from samebits.torch._lowering import lower
from samebits.torch._nodes import Kind, Lowering, Mode, Unsupported, is_view, name_of, tensors_of, value_of
from samebits.torch._region import Region
from samebits.torch._report import Report

_SIZE_QUERIES = (torch.ops.aten.sym_size.int, torch.ops.aten.sym_stride.int, torch.ops.aten.sym_numel.default)


def partition(module: fx.GraphModule, mode: Mode) -> tuple[fx.GraphModule, Report]:
    partitioner = _Partitioner(mode)
    for node in module.graph.nodes:
        partitioner.visit(node)
    return fx.GraphModule(module, partitioner.graph), partitioner.report


class _Partitioner:
    def __init__(self, mode: Mode) -> None:
        self.mode = mode
        self.graph = fx.Graph()
        self.report = Report(graphs=1, invariant_graphs=int(mode is Mode.INVARIANT))
        self.placed: dict[fx.Node, fx.Node] = {}
        self.lowerings: dict[fx.Node, Lowering] = {}
        self.open: dict[fx.Node, list[fx.Node]] = {}  # from a node to all those of its region
        self.symbols: dict[Any, fx.Proxy] = {}
        self.tracer = fx.proxy.GraphAppendingTracer(self.graph)

    def visit(self, node: fx.Node) -> None:
        if node.op == "call_function" and tensors_of(node):
            try:
                return self.fuse(node)
            except Unsupported as reason:
                self.note_fallback(node, str(reason))
        if node.target in _SIZE_QUERIES and node.args[0] in self.open and self.can_compute(value_of(node)):
            self.placed[node] = self.size(value_of(node))  # so that the region can stay open
            return
        # Nothing may move past a side effect, such as a write or a change of stream.
        is_barrier = node.op == "call_function" and node.is_impure()
        self.close(list(self.open) if is_barrier else node.all_input_nodes)
        self.place(node)

    def note_fallback(self, node: fx.Node, reason: str) -> None:
        if not is_view(node):
            self.report.fallbacks[name_of(node), reason] += 1
        if self.mode is Mode.INVARIANT and can_vary_in_pytorch(node):
            self.report.batch_dependent[name_of(node), "PyTorch runs it"] += 1

    def fuse(self, node: fx.Node) -> None:
        if is_view(node) and node.args[0] not in self.open and not self.takes_view(node):
            raise Unsupported("its base is PyTorch's")
        lowering = lower(node, self.mode)
        sizes = [size for x in tensors_of(node) for size in (*x.shape, *x.stride())]
        if not all(map(self.can_compute, sizes)):
            raise Unsupported("its sizes do not follow from the graph's inputs")
        self.close(x for x in node.all_input_nodes if x in self.open and _device(x) != _device(node))
        self.lowerings[node] = lowering
        region = self.merge(node.all_input_nodes)
        region.append(node)
        self.open[node] = region

    def takes_view(self, node: fx.Node) -> bool:
        """A product is several times as fast if its trace shows that the weights are transposed."""
        return self.mode is Mode.INVARIANT and name_of(node) in ("t", "transpose", "permute")

    def merge(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        regions = {id(self.open[node]): self.open[node] for node in nodes if node in self.open}
        largest, *others = sorted(regions.values(), key=len, reverse=True) or [[]]
        for other in others:
            largest += other
            self.open.update(dict.fromkeys(other, largest))
        return largest

    def close(self, needed: Iterable[fx.Node]) -> None:
        """Places the regions of these nodes, as one call for each device."""
        by_device: dict[torch.device, list[fx.Node]] = {}
        for node in needed:
            if node in self.open:
                by_device.setdefault(_device(node), []).append(node)
        for nodes in by_device.values():
            region = sorted(self.merge(nodes))
            for node in region:
                del self.open[node]
            self.place_region(region)

    def place_region(self, nodes: list[fx.Node]) -> None:
        members = set(nodes)
        work = [node for node in nodes if self.lowerings[node].kind is not Kind.VIEW]
        is_lone = len(work) == 1 and self.lowerings[work[0]].kind is Kind.EXACT
        if is_lone and not (self.mode is Mode.INVARIANT and can_vary_in_pytorch(work[0])):
            self.note_fallback(work[0], "it has nothing to fuse with")
            for node in nodes:
                self.place(node)
            return

        needed = {
            node for node in nodes if any(x not in members and x not in self.placed for x in node.users)
        }
        for node in reversed(nodes):
            if node in needed and self.is_replayed(node):
                needed.add(node.args[0])
        outputs = [node for node in nodes if node in needed and not self.is_replayed(node)]
        if outputs:
            self.call_region(nodes, outputs)
            self.note_region(work)
        for node in nodes:
            if node in needed and node not in self.placed:
                self.place(node)

    def call_region(self, nodes: list[fx.Node], outputs: list[fx.Node]) -> None:
        members = set(nodes)
        inputs = list({x: None for node in nodes for x in node.all_input_nodes if x not in members})
        region = Region({node: self.lowerings[node] for node in nodes}, inputs, outputs)
        self.placed |= {node: self.allocate(value_of(node)) for node in outputs}
        self.graph.call_function(region.entry(), tuple(self.placed[node] for node in outputs + inputs))

    def note_region(self, work: list[fx.Node]) -> None:
        self.report.regions += 1
        self.report.fused.update(map(name_of, work))
        self.report.inexact.update(name_of(x) for x in work if self.lowerings[x].kind is Kind.INEXACT)
        if self.mode is Mode.INVARIANT:
            self.report.batch_dependent.update(
                (name_of(x), how) for x in work if (how := how_padding_moves(x))
            )

    def is_replayed(self, node: fx.Node) -> bool:
        """True for a view. One result of an operation that has several is a tensor of its own."""
        if self.lowerings[node].kind is not Kind.VIEW:
            return False
        return name_of(node) != "getitem" or self.lowerings[node.args[0]].kind is Kind.VIEW

    def place(self, node: fx.Node) -> None:
        self.placed[node] = self.graph.node_copy(node, self.placed.__getitem__)
        value = value_of(node)
        if isinstance(value, torch.SymInt) and value.node.expr.is_Symbol:
            self.symbols.setdefault(value.node.expr, fx.Proxy(self.placed[node], self.tracer))

    def allocate(self, like: Any) -> fx.Node:
        layout = [self.size(x) for x in like.shape], [self.size(x) for x in like.stride()]
        return self.graph.call_function(
            torch.empty_strided, layout, {"dtype": like.dtype, "device": like.device}
        )

    def can_compute(self, size: Any) -> bool:
        return isinstance(size, int) or size.node.expr.free_symbols <= self.symbols.keys()

    def size(self, size: Any) -> Any:
        if isinstance(size, int) or size.node.expr.is_number:
            return int(size)
        return sympy_interp(PythonReferenceAnalysis, self.symbols, size.node.expr).node


def _device(node: fx.Node) -> Any:
    return tensors_of(node)[0].device
