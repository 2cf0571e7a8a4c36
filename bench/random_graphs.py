"""Seeded random programs whose largest arrays have about a million elements."""

import functools
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

import samebits as sb

Shape = tuple[int, ...]

SHAPES = [
    (1024, 1024),
    (1000, 1000),
    (250, 4100),
    (16384, 64),
    (100_000, 10),
    (8, 131_072),
    (16, 256, 256),
    (64, 100, 160),
    (512, 32, 64),
]
MOST_ELEMENTS = 2_200_000


def costly(x: sb.Array) -> sb.Array:
    for _ in range(5):
        x = sb.sin(sb.exp(sb.tanh(x)))
    return x


CHEAP = ["{} * 0.75 + 1", "abs({})", "sb.maximum({}, 0)", "{}.astype(sb.bfloat16).astype(sb.float32)"]
DEAR = ["sb.tanh({})", "sb.sin({})", "sb.erf({})", "sb.log1p(abs({}))", "sb.sqrt(abs({}))", "costly({})"]
BINARY = ["{} + {}", "{} - {}", "{} * {}", "sb.minimum({}, {})", "sb.where({0} < {1}, {0}, 0.5)"]


@dataclass(frozen=True)
class Graph:
    source: str
    function: Callable[..., tuple[sb.Array, ...]]
    """It drops each array after its last use, so that eager execution needs the least memory that it can."""
    inputs: list[sb.Array]


@functools.cache
def _normal(device: str) -> sb.Array:
    return sb.asarray(np.random.default_rng(0).standard_normal(4 * MOST_ELEMENTS, np.float32), device=device)


class _Generator:
    """Writes a function line by line, and runs each line to learn its shape."""

    def __init__(self, seed: int, device: str) -> None:
        self.random, self.device = random.Random(seed), device
        self.full = self.random.choice(SHAPES)
        self.scope: dict[str, Any] = {"sb": sb, "costly": costly}
        self.inputs: list[str] = []
        self.floats: list[str] = []
        self.lines: list[tuple[str, str, tuple[str, ...]]] = []  # result, expression, operands

    def shape(self, name: str) -> Shape:
        return tuple(self.scope[name].shape)

    def add_input(self, array: sb.Array) -> str:
        name = f"x{len(self.inputs)}"
        self.scope[name] = array
        self.inputs.append(name)
        return name

    def new_floats(self, shape: Shape) -> str:
        start = self.random.randrange(MOST_ELEMENTS)
        return self.add_input(_normal(self.device)[start : start + math.prod(shape)].reshape(shape).copy())

    def new_indices(self, shape: Shape, extent: int) -> str:
        values = np.random.default_rng(self.random.getrandbits(32)).integers(0, extent, shape, np.int32)
        return self.add_input(sb.asarray(values, device=self.device).copy())

    def add(self, template: str, *operands: str) -> str:
        name, expression = f"v{len(self.lines)}", template.format(*operands)
        self.scope[name] = eval(expression, self.scope)
        self.lines.append((name, expression, operands))
        self.floats.append(name)
        return name

    def shrunk(self, shape: Shape) -> Shape:
        return tuple(self.random.choice([size, size, 1]) for size in shape)

    def room(self, x: str) -> int:
        """How many times as large as `x` a result may be."""
        return MOST_ELEMENTS // math.prod(self.shape(x))

    def axis(self, x: str) -> int:
        return self.random.randrange(len(self.shape(x)))

    def unary(self, x: str) -> None:
        self.add(self.random.choice(CHEAP + DEAR), x)

    def binary(self, x: str) -> None:
        def fits(y: str) -> bool:
            try:
                shape = np.broadcast_shapes(self.shape(x), self.shape(y))
            except ValueError:
                return False
            return y != x and math.prod(shape) <= MOST_ELEMENTS

        others = [y for y in self.floats if fits(y)]
        if not others or self.random.random() < 0.3:
            others = [self.add(self.random.choice(CHEAP + DEAR), self.new_floats(self.shrunk(self.shape(x))))]
        self.add(self.random.choice(BINARY), x, self.random.choice(others))

    def broadcast(self, x: str) -> None:
        shape, times = list(self.shape(x)), max(self.room(x) // 2, 2)
        if self.room(x) < 2:
            return
        if 1 in shape:
            shape[shape.index(1)] = times
        elif len(shape) < 4:
            shape.insert(0, times)
        self.add(self.random.choice(BINARY), x, self.new_floats(tuple(shape)))

    def gather(self, x: str) -> None:
        shape, axis = self.shape(x), self.axis(x)
        count = max(shape[axis] * self.room(x) // self.random.choice([2, 2, 16]), 1)
        if self.random.random() < 0.7:
            self.add(f"sb.take({{}}, {{}}, axis={axis})", x, self.new_indices((count,), shape[axis]))
        else:
            at = self.new_indices((*shape[:axis], count, *shape[axis + 1 :]), shape[axis])
            self.add(f"sb.take_along_axis({{}}, {{}}, axis={axis})", x, at)

    def reduce(self, x: str) -> None:
        axis = self.random.choice([self.axis(x), self.axis(x), None])
        name = self.random.choice(["sum", "mean", "max", "min", "argmax"])
        self.add(f"sb.{name}({{}}, axis={axis}, keepdims=True).astype(sb.float32)", x)

    def along_axis(self, x: str) -> None:
        self.add(f"sb.{self.random.choice(['softmax', 'cumulative_sum'])}({{}}, axis={self.axis(x)})", x)

    def matmul(self, x: str) -> None:
        length, rows = self.shape(x)[-1], self.random.choice([2, 16])
        if rows <= length * self.room(x) and rows * length <= MOST_ELEMENTS:
            self.add("{} @ {}.mT", x, self.new_floats((rows, length)))

    def view(self, x: str) -> None:
        shape, axis = self.shape(x), self.axis(x)
        part = self.random.choice([":1", "::2", "::-1", f"{shape[axis] // 2}:"])
        merged = (math.prod(shape[:-1]), shape[-1]) if len(shape) > 2 else (1, math.prod(shape))
        moved = f"sb.moveaxis({{}}, {axis}, -1)"
        self.add(
            self.random.choice(["{}.mT", moved, f"{{}}[{':, ' * axis}{part}]", f"{{}}.reshape({merged})"]), x
        )

    def join(self, x: str) -> None:
        shape, axis = self.shape(x), self.axis(x)
        templates = [f"sb.roll({{}}, 3, axis={axis})"]
        if self.room(x) >= 2:
            times = max(self.room(x) // 2, 2)
            repeats = tuple(times if i == axis else 1 for i in range(len(shape)))
            widths = [(0, (times - 1) * size if i == axis else 0) for i, size in enumerate(shape)]
            templates += [
                f"sb.tile({{}}, {repeats})",
                f"sb.repeat({{}}, {times}, axis={axis})",
                f"sb.pad({{}}, {widths})",
                f"sb.concat([sb.sin({{0}}), sb.cos({{0}})], axis={axis})",
            ]
        self.add(self.random.choice(templates), x)

    def grow(self) -> None:
        steps = [self.unary, self.binary, self.broadcast, self.gather, self.reduce]
        steps += [self.along_axis, self.matmul, self.view, self.join]
        self.floats.append(self.new_floats(self.random.choice([self.full, self.shrunk(self.full)])))
        count = self.random.randint(4, 10)
        while len(self.lines) < count:
            x = self.floats[-1] if self.random.random() < 0.8 else self.random.choice(self.floats)
            self.random.choices(steps, [5, 5, 4, 2, 2, 1, 1, 3, 2])[0](x)
        if all(self.room(x) > 8 for x in self.floats):
            self.broadcast(self.floats[-1])

    def finish(self) -> Graph:
        last_use = {operand: name for name, _, operands in self.lines for operand in operands}
        body, results = [], []
        for name, expression, operands in self.lines:
            # An eager view costs nothing, where a compiled function returns arrays of their own.
            is_view = expression.endswith(("]", "mT")) and "@" not in expression
            is_view |= "reshape" in expression or "moveaxis" in expression
            body.append(f"{name} = {expression}{'.copy()' if is_view and name not in last_use else ''}")
            if dead := sorted({x for x in operands if last_use[x] == name and x not in self.inputs}):
                body[-1] += f"; del {', '.join(dead)}"
            if name not in last_use:
                results.append(name)
        shapes = ", ".join(f"{name} {self.shape(name)}" for name in self.inputs)
        header = f"def graph({', '.join(self.inputs)}):  # {shapes}"
        source = "\n    ".join([header, *body, f"return ({', '.join(results)},)"])
        scope: dict[str, Any] = {"sb": sb, "costly": costly}
        exec(source, scope)
        return Graph(source, scope["graph"], [self.scope[name] for name in self.inputs])


def random_graph(seed: int, device: str = "cpu") -> Graph:
    generator = _Generator(seed, device)
    generator.grow()
    return generator.finish()
