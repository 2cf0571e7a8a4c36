"""The function that torch.compile calls with each graph."""

import contextlib
import functools
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from samebits import errors
from samebits.torch._attention import attention_kept_whole
from samebits.torch._invariant import DECOMPOSITIONS
from samebits.torch._nodes import Mode
from samebits.torch._overlap import guard_overlaps, written_inputs
from samebits.torch._partition import partition
from samebits.torch._report import Report

_log = logging.getLogger("samebits.torch")
_BREAK = "graph break", "PyTorch runs the code between graphs"
_OVERLAP = "an input that it writes overlaps another, in a way that it was not compiled for"


class GradientWarning(UserWarning):
    """A graph needs gradients, so PyTorch runs all of it."""


class Backend:
    """Fuses elementwise operations, reductions and the views between them, and leaves the rest to PyTorch.

    Args:
        exact: fuse only what gives the bits of eager PyTorch. Otherwise samebits' own `exp`, `sum` and the
            like are fused too.
        invariant: also take products, convolutions, attention, embeddings and batch norm, so that a row has
            the same bits in any batch. `report.batch_dependent` names what is left that can change them.
    """

    def __init__(self, *, exact: bool = False, invariant: bool = False) -> None:
        self.__name__ = "samebits"
        self.exact = exact
        self.invariant = invariant
        self.report = Report()
        """Of every graph that this backend has compiled."""

    def __call__(
        self,
        module: fx.GraphModule,
        example_inputs: Sequence[Any],
        *,
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Callable[..., Any]:
        chosen = self._mode(options or {}, mode)
        is_invariant = chosen is Mode.INVARIANT
        if _needs_gradients(module):
            return self._decline(module, chosen)

        written: set[int] = set()

        def fuse(graph: fx.GraphModule, _: Sequence[Any]) -> Any:
            written.update(written_inputs(len(example_inputs)))
            fused, report = partition(graph, chosen)
            if is_invariant and _ends_in_a_break(module):
                report.batch_dependent[_BREAK] += 1
            self._record(report)
            return make_boxed_func(fused.forward)

        # AOTAutograd hands over ATen operations with no mutation, which it applies itself after the graph.
        with attention_kept_whole() if is_invariant else contextlib.nullcontext():
            compiled: Callable[..., Any] = aot_autograd(
                inference_compiler=fuse,
                fw_compiler=lambda graph, _: make_boxed_func(self._decline(graph, chosen)),
                bw_compiler=lambda graph, _: make_boxed_func(graph.forward),
                decompositions=DECOMPOSITIONS if is_invariant else None,
            )(module, example_inputs)
        if not written:
            return compiled
        fallback = functools.cache(lambda: self._leave_to_pytorch(module, chosen, _OVERLAP))
        return guard_overlaps(compiled, fallback, written)

    def _mode(self, options: Mapping[str, Any], preset: str | None) -> Mode:
        settings = {"exact": self.exact, "invariant": self.invariant, **options}
        exact, invariant = settings.pop("exact"), settings.pop("invariant")
        if settings or preset is not None:
            raise errors.ValueError(
                f"the samebits backend takes 'exact' and 'invariant', but got {preset or settings!r}"
            )
        if exact and invariant:
            raise errors.ValueError("'exact' and 'invariant' conflict: eager's bits depend on the batch")
        return Mode.EXACT if exact else Mode.INVARIANT if invariant else Mode.DEFAULT

    def _decline(self, module: fx.GraphModule, mode: Mode) -> Callable[..., Any]:
        warnings.warn(
            "samebits compiles for inference only, so PyTorch runs this graph, which needs gradients. "
            "Call it under torch.no_grad() or torch.inference_mode().",
            GradientWarning,
            stacklevel=1,
        )
        return self._leave_to_pytorch(module, mode, "it needs gradients")

    def _leave_to_pytorch(self, module: fx.GraphModule, mode: Mode, reason: str) -> Callable[..., Any]:
        report = Report(graphs=1)
        report.fallbacks["whole graph", reason] += 1
        if mode is Mode.INVARIANT:
            report.invariant_graphs = 1
            report.batch_dependent["whole graph", "PyTorch runs it"] += 1
        self._record(report)
        forward: Callable[..., Any] = module.forward
        return forward

    def _record(self, report: Report) -> None:
        _log.info("%s", report)
        self.report.add(report)


def _needs_gradients(module: fx.GraphModule) -> bool:
    results = [node.meta.get("example_value") for node in module.graph.output_node().all_input_nodes]
    return any(isinstance(result, torch.Tensor) and result.grad_fn is not None for result in results)


def _ends_in_a_break(module: fx.GraphModule) -> bool:
    reason = getattr(module, "compile_subgraph_reason", None)
    return reason is not None and bool(reason.graph_break)


backend = Backend()
"""The one that the name "samebits" stands for."""
