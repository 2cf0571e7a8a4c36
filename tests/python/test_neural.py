"""The blocks of a neural network against float64 and PyTorch. docs/numerics.md runs their formulas."""

import ml_dtypes
import numpy as np
import pytest
from support import assert_same_bits, normal, require_module

import samebits as sb

NARROW = {"float16": np.float16, "bfloat16": ml_dtypes.bfloat16}


def ulps(actual, exact, dtype):
    """The greatest error, in units of the last place of `dtype`."""
    info = ml_dtypes.finfo(dtype)
    binade = 2.0 ** np.floor(np.log2(np.maximum(abs(exact), float(info.smallest_normal))))
    return np.max(abs(np.asarray(actual).astype(np.float64) - exact) / (binade * float(info.eps)))


def in_torch(function, dtype, *arrays):
    torch = require_module("torch")
    tensors = [torch.from_numpy(x.astype(np.float64)).to(getattr(torch, dtype)) for x in arrays]
    return function(torch, *tensors).double().numpy()


@pytest.mark.parametrize("dtype", NARROW)
def test_activations_are_accurate_for_every_input(dtype):
    x = np.arange(1 << 16, dtype=np.uint16).view(NARROW[dtype])
    x = x[np.isfinite(x.astype(np.float32))]
    slope = (8 / np.pi) ** 0.5
    for actual, exact in (
        (sb.silu(x), lambda torch, x: x * torch.sigmoid(x)),
        (sb.gelu(x), lambda torch, x: x * torch.erfc(-x / 2**0.5) / 2),
        (sb.gelu(x, approximate="tanh"), lambda torch, x: x * torch.sigmoid(slope * (x + 0.044715 * x**3))),
    ):
        assert ulps(actual, in_torch(exact, "float64", x), x.dtype) < 0.6


def torch_rope(torch, x):
    """As transformers has it, with float32 angles unless x is wider."""
    wide = torch.promote_types(x.dtype, torch.float32)
    frequencies = 1 / 10000 ** (torch.arange(0, x.shape[-1], 2, dtype=wide) / x.shape[-1])
    angles = (torch.arange(len(x), dtype=wide)[:, None] * frequencies).repeat(1, 2)
    a, b = x.chunk(2, -1)
    return x * angles.cos().to(x.dtype) + torch.cat([-b, a], -1) * angles.sin().to(x.dtype)


BLOCKS = {
    "rms_norm": (lambda x, w, b: sb.rms_norm(x, w), lambda t, x, w, b: t.rms_norm(x, w.shape, w, 1e-5)),
    "layer_norm": (sb.layer_norm, lambda t, x, w, b: t.layer_norm(x, w.shape, w, b)),
    "silu": (lambda x, w, b: sb.silu(x), lambda t, x, w, b: t.nn.functional.silu(x)),
    "gelu": (lambda x, w, b: sb.gelu(x), lambda t, x, w, b: t.nn.functional.gelu(x)),
    "tanh_gelu": (
        lambda x, w, b: sb.gelu(x, approximate="tanh"),
        lambda t, x, w, b: t.nn.functional.gelu(x, approximate="tanh"),
    ),
    "rope": (lambda x, w, b: sb.rope(x), lambda t, x, w, b: torch_rope(t, x)),
}


@pytest.mark.parametrize("dtype", NARROW)
@pytest.mark.parametrize("name", BLOCKS)
def test_as_accurate_as_pytorch(name, dtype):
    ours, theirs = BLOCKS[name]
    arrays = [
        normal(*shape, dtype=NARROW[dtype], seed=i) for i, shape in enumerate([(40, 256), [256], [256]])
    ]
    exact = in_torch(theirs, "float64", *arrays)
    actual = np.asarray(ours(*(sb.asarray(x, device="reference") for x in arrays)))
    assert actual.dtype == NARROW[dtype]
    error = np.linalg.norm(actual.astype(np.float64) - exact)
    assert error <= 1.001 * np.linalg.norm(in_torch(theirs, dtype, *arrays) - exact)


@pytest.mark.parametrize("dtype", [np.float32, ml_dtypes.bfloat16])
def test_neighbours_turn_as_halves_do(dtype):
    x = normal(3, 5, 14, dtype=dtype)
    x[0, :, 1], x[1, :, 4], x[2, :, 2:4] = np.nan, np.inf, -0.0  # each must reach its own pair alone
    order = [*range(0, 10, 2), *range(1, 10, 2), *range(10, 14)]
    neighbours = np.asarray(sb.rope(x, dims=10, interleaved=True))
    assert_same_bits(neighbours[..., order], sb.rope(x[..., order].copy(), dims=10))


def test_blocks_fuse_with_their_neighbours():
    x, w = sb.ones((16, 256), dtype=sb.bfloat16), sb.ones(256, dtype=sb.bfloat16)
    for function in (
        lambda x, w: (x + x, sb.rms_norm(x + x, w)),
        lambda x, w: sb.gelu(sb.layer_norm(x, w, w)),
        lambda x, w: sb.silu(x) * w,
    ):
        assert "1 kernel" in sb.compile(function).explain(x, w).splitlines()[0]


@pytest.mark.parametrize("interleaved", [False, True])
def test_heads_share_the_sines_of_rope(interleaved):
    rope = sb.compile(lambda x, f: sb.rope(x, 5, frequencies=f, interleaved=interleaved))
    plan = rope.explain(sb.ones((2, 32, 16, 128)), sb.ones(64))
    assert "2 kernels" in plan.splitlines()[0]
    first, second = plan.split("kernel 2")
    assert first.count("writes float32[16, 64]") == 2 and "sin, cos" in first and "sin" not in second


def test_one_trace_serves_every_size_and_offset():
    def block(x, weight, offset):
        halves = sb.rope(sb.rms_norm(x, weight), offset, base=1e6)
        return sb.gelu(sb.layer_norm(sb.rope(sb.silu(halves), offset, dims=8, interleaved=True)))

    compiled = sb.compile(block, shapeless=True)
    for shape, offset in (((3, 5, 16), 0), ((9, 2, 24), 70_000)):
        x, weight = (sb.asarray(normal(*each), device="reference") for each in (shape, shape[-1:]))
        assert_same_bits(
            compiled(x.to_device("cpu"), weight.to_device("cpu"), offset), block(x, weight, offset)
        )
    assert compiled.stats().traces == 1
