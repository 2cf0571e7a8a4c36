"""Each library behind one interface: its primitives, its compiler, and how to wait for it."""

import abc
import functools
import importlib
import os
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import samebits as sb

Graph = Callable[..., Any]


def numpy_style(module: Any, *, softmax: Any, concat: Any) -> SimpleNamespace:
    return SimpleNamespace(
        **{name: getattr(module, name) for name in ("where", "exp", "log", "tanh", "sqrt")},
        cast=lambda x, dtype: x.astype(getattr(module, dtype)),
        row_max=lambda x: module.max(x, axis=-1, keepdims=True),
        row_sum=lambda x: module.sum(x, axis=-1, keepdims=True),
        row_mean=lambda x: module.mean(x, axis=-1, keepdims=True),
        column_sum=lambda x: module.sum(x, axis=0),
        softmax=lambda x: softmax(x, axis=-1),
        concat=lambda parts: concat(parts, axis=-1),
    )


SAMEBITS_PRIMITIVES = numpy_style(sb, softmax=sb.softmax, concat=sb.concat)


class Library(abc.ABC):
    name: str
    version: str

    @abc.abstractmethod
    def adopt(self, array: sb.Array) -> Any:
        """The same elements as this library's array, in the same memory where it can."""

    @abc.abstractmethod
    def compile(self, graph: Graph) -> Any: ...

    @abc.abstractmethod
    def wait(self, result: Any) -> None: ...


class Samebits(Library):
    def __init__(self, device: str, *, shapeless: bool = False) -> None:
        self.name = "shapeless" if shapeless else "samebits"
        self.version = sb.__version__
        self._device = sb.Device(device)
        self._shapeless = shapeless

    def adopt(self, array: sb.Array) -> Any:
        return array

    def compile(self, graph: Graph) -> sb.Compiled[Any]:
        return sb.compile(functools.partial(graph, SAMEBITS_PRIMITIVES), shapeless=self._shapeless)

    def wait(self, result: Any) -> None:
        self._device.synchronize()


class Torch(Library):
    name = "torch"

    def __init__(self, device: str) -> None:
        import torch

        class Primitives:
            where, exp, log, tanh, sqrt = torch.where, torch.exp, torch.log, torch.tanh, torch.sqrt
            cast = staticmethod(lambda x, dtype: x.to(getattr(torch, dtype)))
            row_max = staticmethod(lambda x: x.amax(-1, keepdim=True))
            row_sum = staticmethod(lambda x: x.sum(-1, keepdim=True))
            row_mean = staticmethod(lambda x: x.mean(-1, keepdim=True))
            column_sum = staticmethod(lambda x: x.sum(0))
            softmax = staticmethod(lambda x: torch.softmax(x, -1))
            concat = staticmethod(lambda parts: torch.cat(parts, -1))

        self.version = str(torch.__version__)
        self._torch, self._primitives, self._is_gpu = torch, Primitives, device != "cpu"

    def adopt(self, array: sb.Array) -> Any:
        return self._torch.from_dlpack(array)

    def compile(self, graph: Graph) -> Any:
        # Without this, Dynamo would reach its limit of recompiles for the one lambda and run it eagerly.
        self._torch.compiler.reset()
        primitives = self._primitives
        return self._torch.compile(lambda *inputs: graph(primitives, *inputs), fullgraph=True, dynamic=False)

    def wait(self, result: Any) -> None:
        if self._is_gpu:
            self._torch.cuda.synchronize()


class Jax(Library):
    name = "jax"

    def __init__(self, device: str) -> None:
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the others need memory too
        if device == "cpu":
            os.environ["JAX_PLATFORMS"] = "cpu"
        import jax

        jax.devices("cpu" if device == "cpu" else "gpu")
        self.version = jax.__version__
        self._jax = jax
        self._primitives = numpy_style(jax.numpy, softmax=jax.nn.softmax, concat=jax.numpy.concatenate)

    def adopt(self, array: sb.Array) -> Any:
        return self._jax.numpy.from_dlpack(array)

    def compile(self, graph: Graph) -> Any:
        return self._jax.jit(functools.partial(graph, self._primitives))

    def wait(self, result: Any) -> None:
        self._jax.block_until_ready(result)


class Mlx(Library):
    name = "mlx"

    def __init__(self, device: str) -> None:
        if device != "cpu":
            raise RuntimeError("it is only timed on the CPU")
        self._mx = mx = importlib.import_module("mlx.core")
        mx.set_default_device(mx.cpu)
        self.version = mx.__version__
        self._primitives = numpy_style(mx, softmax=mx.softmax, concat=mx.concatenate)

    def adopt(self, array: sb.Array) -> Any:
        bits = np.asarray(array).view(f"u{array.dtype.itemsize}")
        adopted = self._mx.array(bits).view(getattr(self._mx, array.dtype.name))
        self._mx.eval(adopted)
        return adopted

    def compile(self, graph: Graph) -> Any:
        compiled = self._mx.compile(lambda *inputs: graph(self._primitives, *inputs))

        def run(*inputs: Any) -> Any:
            result = compiled(*inputs)
            self._mx.eval(result)  # MLX is lazy, and would skip a result that nobody reads
            return result

        return run

    def wait(self, result: Any) -> None:
        pass


PEERS: dict[str, Callable[[str], Library]] = {"torch": Torch, "jax": Jax, "mlx": Mlx}
