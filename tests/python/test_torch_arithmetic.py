"""Under the torch.compile backend, arithmetic gives the bits of eager PyTorch."""

import operator
import random

import pytest
from support import require_module

torch = require_module("torch")
from torch_support import agree, randn  # noqa: E402

F = torch.nn.functional
FLOATS = [torch.bfloat16, torch.float16, torch.float32]
OPERATORS = [operator.add, operator.sub, operator.mul, operator.truediv]


def values(dtype, device, seed=0):
    """Of every magnitude, unlike the samples that the backend calibrates on."""
    x = randn(20_003, seed=seed) * 10 ** randn(20_003, seed=seed + 100).round()
    x[seed::97], x[1 + seed :: 101], x[::1003], x[5::1009] = 0.0, -0.0, torch.inf, torch.nan
    return x.to(device, dtype)


def test_rope(place):
    def rope(x, c, s):
        a, b = x.chunk(2, -1)
        return torch.cat([a * c - b * s, b * c + a * s], -1)

    shapes = (64, 32, 128), (64, 1, 64), (64, 1, 64)
    report = agree(
        rope, *(randn(*s, dtype=torch.bfloat16, device=place, seed=i) for i, s in enumerate(shapes))
    )
    assert (report.regions, report.fused.total(), report.fallbacks) == (1, 7, {})


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_scalars_of_every_kind_on_either_side(dtype, place):
    def f(x, *tensors):
        x = -x
        return [
            op(*pair) for op in OPERATORS for s in (0.7071, 1e-6, 1001, *tensors) for pair in ((x, s), (s, x))
        ]

    on_host, on_device = torch.tensor(0.123, dtype=torch.float64), torch.tensor(-7.77, device=place)
    report = agree(f, values(dtype, place), on_host, on_device, torch.tensor([777], device=place))
    assert report.fallbacks == {}


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_compound_operations(dtype, place):
    def f(x, y):
        x = -x
        return [
            *(x.add(y, alpha=0.3), x.sub(y, alpha=3), torch.rsub(x, y, alpha=1.1), x.add(0.1, alpha=7)),
            *(x**2, x**3, x**-1, x**-2, x.addcmul(y, y, value=0.3), x.reciprocal(), x.sign(), x.round()),
            *(x.relu(), F.leaky_relu(x, 0.1), F.relu6(x), x.clamp(-0.3, 0.0), x.clamp(min=y), x.maximum(y)),
            *(x.minimum(y), x.masked_fill(y > 0.3, -1e4), torch.where(x <= 1.001, x, 0.1), x % 0.7, x // 0.7),
            *(x.round(decimals=1), x.sqrt(), x.rsqrt(), x.div(y, rounding_mode="trunc")),
        ]  # fmt: skip

    report = agree(f, values(dtype, place), values(dtype, place, 1), options={"exact": True})
    # In 16 bits on the CPU, eager's own result with an alpha depends on the strides, so that falls back.
    assert dtype != torch.float32 or report.fused["add"] + report.fused["sub"] + report.fused["rsub"] == 4
    assert {"pow", "relu", "masked_fill", "where"} <= report.fused.keys()


def test_promotion_and_casts(place):
    dtypes = [torch.bool, torch.uint8, torch.int8, torch.int64, torch.bfloat16, torch.float16, torch.float64]

    def f(*tensors):
        mixed = [(a * b, a < b) for i, a in enumerate(tensors) for b in tensors[i + 1 :]]
        numbers = [(x * 2.5, x + 100, x / 3, x == 1) for x in tensors]
        casts = [
            (x * 3).to(to) for x in tensors[3:] for to in (*dtypes[4:], torch.float8_e4m3fn, torch.int32)
        ]
        return mixed, numbers, casts

    report = agree(
        f, *((randn(3001, seed=i, dtype=torch.float64) * 70).to(place, d) for i, d in enumerate(dtypes))
    )
    assert report.fallbacks == {}


def random_chain(seed):
    choose = random.Random(seed)
    unary = [
        operator.neg,
        torch.abs,
        torch.square,
        torch.Tensor.float,
        torch.Tensor.bfloat16,
        torch.Tensor.bfloat16,
    ]
    steps = []
    for known in range(3, 23):
        a, b, number = known - 1, choose.randrange(known), choose.choice([0.1, 3, -1.7, 1 / 3, 0.044715])
        op, single = choose.choice(OPERATORS), choose.choice(unary)
        steps.append(
            choose.choice(
                [
                    lambda v, op=op, a=a, b=b: op(v[a], v[b]),
                    lambda v, op=op, a=a, b=b: op(v[b % 3], v[a]),
                    lambda v, op=op, a=a, number=number: op(v[a], number),
                    lambda v, op=op, a=a, number=number: op(number, v[a]),
                    lambda v, single=single, a=a: single(v[a]),
                ]
            )
        )

    def chain(*inputs):
        known = list(inputs)
        for step in steps:
            known.append(step(known))
        return known[6::4]

    return chain


@pytest.mark.parametrize("seed", range(12))
def test_random_chains(seed, place):
    shapes = (37, 65), (65,), (37, 1)
    inputs = [randn(*shape, dtype=torch.bfloat16, device=place, seed=i) for i, shape in enumerate(shapes)]
    report = agree(random_chain(seed), *inputs)
    assert (report.regions, report.fallbacks) == (1, {})
