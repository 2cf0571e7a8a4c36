"""The function that torch.compile calls with each graph."""

import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func

from samebits import errors
from samebits.torch._partition import partition
from samebits.torch._report import Report

_log = logging.getLogger("samebits.torch")


class GradientWarning(UserWarning):
    """A graph needs gradients, so PyTorch runs all of it."""


class Backend:
    """Fuses elementwise operations, reductions and the views between them, and leaves the rest to PyTorch.

    Args:
        exact: fuse only what gives the bits of eager PyTorch. Otherwise samebits' own `exp`, `sum` and the
            like are fused too.
    """

    def __init__(self, *, exact: bool = False) -> None:
        self.__name__ = "samebits"
        self.exact = exact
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
        settings = {"exact": self.exact, **(options or {})}
        exact = settings.pop("exact")
        if settings or mode is not None:
            raise errors.ValueError(
                f"the samebits backend has one option, 'exact', but got {mode or settings!r}"
            )
        if _needs_gradients(module):
            return self._decline(module)

        def fuse(graph: fx.GraphModule, _: Sequence[Any]) -> Any:
            fused, report = partition(graph, exact)
            self._record(report)
            return make_boxed_func(fused.forward)

        # AOTAutograd hands over ATen operations with no mutation, which it applies itself after the graph.
        compiled: Callable[..., Any] = aot_autograd(
            inference_compiler=fuse,
            fw_compiler=lambda graph, _: make_boxed_func(self._decline(graph)),
            bw_compiler=lambda graph, _: make_boxed_func(graph.forward),
        )(module, example_inputs)
        return compiled

    def _decline(self, module: fx.GraphModule) -> Callable[..., Any]:
        warnings.warn(
            "samebits compiles for inference only, so PyTorch runs this graph, which needs gradients. "
            "Call it under torch.no_grad() or torch.inference_mode().",
            GradientWarning,
            stacklevel=1,
        )
        report = Report(graphs=1)
        report.fallbacks["whole graph", "it needs gradients"] += 1
        self._record(report)
        forward: Callable[..., Any] = module.forward
        return forward

    def _record(self, report: Report) -> None:
        _log.info("%s", report)
        self.report.add(report)


def _needs_gradients(module: fx.GraphModule) -> bool:
    results = [node.meta.get("example_value") for node in module.graph.output_node().all_input_nodes]
    return any(isinstance(result, torch.Tensor) and result.grad_fn is not None for result in results)


backend = Backend()
"""The one that the name "samebits" stands for."""
