"""Every derivative against PyTorch's in float64, in both modes."""

import numpy as np
import pytest
from support import assert_same_bits, normal, require_module

import samebits as sb

torch = require_module("torch")
F = torch.nn.functional


def uniform(*shape, low=0.2, high=0.9, seed=0):
    return np.random.default_rng(seed).uniform(low, high, shape)


def signed(*shape, seed=0):
    return normal(*shape, dtype=np.float64, seed=seed)


def check(ours, theirs, *arguments, rtol=1e-10):
    """One compiled function gives both modes, so a case costs few kernels."""
    tensors = tuple(torch.tensor(x, requires_grad=True) for x in arguments)
    tangents = [signed(*x.shape, seed=7 + i) for i, x in enumerate(arguments)]
    result = theirs(*tensors)
    cotangent = signed(*result.shape, seed=5)
    expected = torch.autograd.grad(result, tensors, torch.tensor(cotangent), materialize_grads=True)
    _, tangent = torch.autograd.functional.jvp(theirs, tensors, tuple(map(torch.tensor, tangents)))

    def both_modes(arguments, tangents, cotangent):
        value, pull_back = sb.vjp(ours, *arguments)
        return value, sb.jvp(ours, arguments, tangents)[1], *pull_back(cotangent)

    given = sb.tree_map(lambda x: sb.asarray(x, device="reference"), (arguments, tangents, cotangent))
    found = both_modes(*given)
    for actual, wanted in zip(found, (result, tangent, *expected), strict=True):
        np.testing.assert_allclose(actual, wanted.detach().numpy(), rtol=rtol, atol=rtol)
    for compiled, eager in zip(sb.compile(both_modes)(arguments, tangents, cotangent), found, strict=True):
        assert_same_bits(compiled, eager)


UNARY = [
    "negative",
    "positive",
    "abs",
    "square",
    "sign",
    "floor",
    "ceil",
    "trunc",
    "round",
    "reciprocal",
    "sqrt",
    "rsqrt",
    "exp",
    "expm1",
    "log",
    "log1p",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "sinh",
    "cosh",
    "tanh",
    "asinh",
    "atanh",
    "erf",
    "erfinv",
    "sigmoid",
    "real",
    "conj",
]
BINARY = [
    "add",
    "subtract",
    "multiply",
    "divide",
    "remainder",
    "pow",
    "minimum",
    "maximum",
    "atan2",
    "hypot",
    "logaddexp",
    "copysign",
]


def test_the_functions_of_one_array():
    def all_of(xp):
        return lambda x: xp.stack(
            [*(getattr(xp, name)(x[i]) for i, name in enumerate(UNARY)), xp.acosh(1 + x[-1])]
        )

    x = uniform(len(UNARY) + 1, 4)
    x[:, 0] *= [1 if "sqrt" in name or name in ("log", "log2", "log10") else -1 for name in [*UNARY, "sqrt"]]
    check(all_of(sb), all_of(torch), x)


def test_the_functions_of_two_arrays():
    def all_of(xp):
        return lambda a, b: xp.stack([getattr(xp, name)(a[i], b[i]) for i, name in enumerate(BINARY)])

    check(all_of(sb), all_of(torch), uniform(len(BINARY), 3, 5) * 4, signed(len(BINARY), 5))


X, Y, W = signed(3, 4, 6), signed(3, 4, 6, seed=1), signed(6, seed=2)
ROWS, EACH = np.array([2, 0, 2, -1]), np.random.default_rng(0).integers(0, 4, (3, 5, 6))
DISTINCT = np.array([2, 0])


def reduced_by(kind):
    index = torch.tensor(ROWS % 3)[:, None, None].expand(4, 4, 6)
    return lambda x, v: x.scatter_reduce(0, index, v, kind)


def torch_rope(x):
    angles = (3 + torch.arange(4.0, dtype=x.dtype))[:, None] / 10000 ** (torch.arange(3.0, dtype=x.dtype) / 3)
    a, b = x.chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), b * angles.cos() + a * angles.sin()], -1)


CASES = {
    "fma": (sb.fma, lambda a, b, c: a * b + c, X, W, Y),
    "clip": (sb.clip, torch.clamp, X, -abs(Y), abs(W)),
    "where": (lambda a, b: sb.where(a > b, a * a, b), lambda a, b: torch.where(a > b, a * a, b), X, W),
    "nextafter": (lambda a: sb.nextafter(a, 9) + a // 2, lambda a: a * 1, uniform(4)),
    "pow at 0": (sb.pow, torch.pow, np.zeros(2), np.array([2.0, 1.0])),
    "sum": (lambda x: sb.sum(x, axis=(0, 2)), lambda x: x.sum((0, 2)), X),
    "prod": (lambda x: sb.prod(x, axis=-1), lambda x: x.prod(-1), X * (abs(X) > 0.4)),
    "max and min": (lambda x: x.max(axis=1) - x.min(), lambda x: x.amax(1) - x.amin(), X.round()),
    "mean, var and std": (
        lambda x: x.mean(axis=0) + sb.var(x, axis=0) * sb.std(x, axis=0, correction=1),
        lambda x: x.mean(0) + x.var(0, correction=0) * x.std(0),
        X,
    ),
    "cumulative_sum": (lambda x: sb.cumulative_sum(x, axis=1), lambda x: x.cumsum(1), X),
    "cumulative_prod": (lambda x: sb.cumulative_prod(x, axis=2), lambda x: x.cumprod(2), X * (abs(X) > 0.4)),
    "diff": (lambda x: sb.diff(x, n=2), lambda x: x.diff(2), X),
    "logsumexp": (lambda x: sb.logsumexp(x, axis=1), lambda x: x.logsumexp(1), X),
    "softmax": (lambda x: sb.softmax(x, axis=1), lambda x: x.softmax(1), X),
    "log_softmax": (lambda x: sb.log_softmax(x, axis=-1), lambda x: x.log_softmax(-1), X),
    "matmul": (sb.matmul, torch.matmul, X, signed(2, 1, 6, 5)),
    "matmul by a vector": (sb.matmul, torch.matmul, X, W),
    "vecdot": (sb.vecdot, torch.linalg.vecdot, X, Y[:, :1]),
    "tensordot": (sb.tensordot, torch.tensordot, X, signed(4, 6, 2)),
    "einsum": (
        lambda a, b: sb.einsum("iij,kj->ik", a, b),
        lambda a, b: torch.einsum("iij,kj->ik", a, b),
        X[:, :3],
        Y[0],
    ),
    "views": (
        lambda x: sb.flip(x.transpose(2, 0, 1)[1::2, None].reshape(3, 12), axis=1)[:, 2:9],
        lambda x: x.permute(2, 0, 1)[1::2, None].reshape(3, 12).flip(1)[:, 2:9],
        X,
    ),
    "roll, tile and repeat": (
        lambda x: sb.repeat(sb.tile(sb.roll(x, 2, axis=2), (2, 1, 1)), 2, axis=1),
        lambda x: x.roll(2, 2).tile(2, 1, 1).repeat_interleave(2, 1),
        X,
    ),
    "concat and pad": (
        lambda a, b: sb.pad(sb.concat([a, sb.tril(b), a], axis=1), [(0, 0), (0, 0), (1, 2)]),
        lambda a, b: F.pad(torch.cat([a, b.tril(), a], 1), (1, 2)),
        X,
        Y,
    ),
    "slice_update": (
        lambda x, w: sb.slice_update(x, (slice(None), slice(1, None, 2)), w),
        lambda x, w: x.slice_scatter(w.expand(3, 2, 6), 1, 1, None, 2),
        X,
        W,
    ),
    "take": (lambda x: sb.take(x, sb.asarray(ROWS.tolist()), axis=1), lambda x: x[:, ROWS], X),
    "several indices": (lambda x: x[ROWS, :, ROWS[::-1].copy()], lambda x: x[ROWS, :, ROWS[::-1].copy()], X),
    "take_along_axis": (
        lambda x: sb.take_along_axis(x, sb.asarray(EACH.tolist()), axis=1),
        lambda x: x.gather(1, torch.tensor(EACH)),
        X,
    ),
    "set": (
        lambda x, v: x.at[DISTINCT].set(v),
        lambda x, v: x.index_put((torch.tensor(DISTINCT),), v),
        X,
        Y[:2],
    ),
    "scatter add": (lambda x, v: x.at[ROWS].add(v), reduced_by("sum"), X, signed(4, 4, 6)),
    "scatter min": (
        lambda x, v: x.at[ROWS].min(v),
        reduced_by("amin"),
        X.round(),
        signed(4, 4, 6, seed=3).round(),
    ),
    "scatter max": (lambda x, v: x.at[ROWS].max(v), reduced_by("amax"), X, signed(4, 4, 6, seed=3)),
    "sort": (lambda x: sb.sort(x, axis=1, descending=True), lambda x: x.sort(1, True)[0], X),
    "top_k": (lambda x: sb.top_k(x, 2)[0], lambda x: x.topk(2)[0], X),
    "rms_norm": (sb.rms_norm, lambda x, w: F.rms_norm(x, (6,), w, 1e-5), X, W),
    "layer_norm": (sb.layer_norm, lambda x, w, b: F.layer_norm(x, (6,), w, b), X, W, Y[0, 0]),
    "activations": (
        lambda x: sb.stack([sb.silu(x), sb.gelu(x), sb.gelu(x, approximate="tanh")]),
        lambda x: torch.stack([F.silu(x), F.gelu(x), F.gelu(x, approximate="tanh")]),
        X,
    ),
    "rope": (lambda x: sb.rope(x, 3), torch_rope, X),
    "a gradient": (
        sb.grad(lambda x: sb.sum(sb.tanh(x @ x.mT)[ROWS % 3])),
        torch.func.grad(lambda x: (x @ x.mT).tanh()[ROWS % 3].sum()),
        X / 4,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_against_pytorch(name):
    check(*CASES[name])


@pytest.mark.parametrize(
    "options", [{}, {"causal": True, "window": 3}, {"softcap": 2.0, "scale": 0.5}], ids=str
)
def test_attention_against_pytorch(options):
    """It has no float64, so this is as close as float32 allows."""

    def ours(*arguments):
        q, k, v, mask = (x.astype(sb.float32) for x in arguments)
        return sb.attention(q, k, v, mask=mask, **options).astype(sb.float64)

    def theirs(q, k, v, mask):
        scores = q @ k.repeat_interleave(2, 1).mT * options.get("scale", 8**-0.5)
        if cap := options.get("softcap"):
            scores = (scores / cap).tanh() * cap
        distances = torch.arange(2, 7)[:, None] - torch.arange(7)
        hidden = ((distances < 0) | (distances >= 3)) & ("window" in options)
        return (scores + mask).masked_fill(hidden, -np.inf).softmax(-1) @ v.repeat_interleave(2, 1)

    shapes = [(2, 4, 5, 8), (2, 2, 7, 8), (2, 2, 7, 3), (5, 7)]
    check(ours, theirs, *(signed(*shape, seed=i) / 2 for i, shape in enumerate(shapes)), rtol=5e-5)


def test_scan_against_pytorchs_loop():
    def ours(h, xs, w):
        last, ys = sb.scan(lambda h, x: (sb.tanh(h @ w + x), h * x), h, xs, reverse=True)
        return ys + last

    def theirs(h, xs, w):
        ys = []
        for x in xs.flip(0):
            h, ys = (h @ w + x).tanh(), [h * x, *ys]
        return torch.stack(ys) + h

    check(ours, theirs, Y[0], X, signed(6, 6) / 4)


def test_a_quantised_product_has_the_derivative_of_the_plain_one():
    w, x = sb.quantize(normal(5, 64), "Q8_0"), sb.asarray(normal(3, 64, seed=1))
    plain = sb.dequantize(w)
    assert_same_bits(
        sb.grad(lambda x: sb.sum(sb.quantized_matmul(x, w) * sb.round(x[:, :5])))(x),
        sb.grad(lambda x: sb.sum(x @ plain.mT * sb.round(x[:, :5])))(x),
    )


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (sb.max, [3.0, 1.0, 3.0], [0.5, 0, 0.5]),
        (lambda x: sb.maximum(x, 2).sum(), [1.0, 2.0, 3.0], [0, 0.5, 1]),
        (lambda x: abs(x).sum(), [-1.0, 0.0], [-1, 0]),
        (lambda x: sb.sort(x)[0], [2.0, 1.0, 1.0], [0, 1, 0]),
        (lambda x: sb.zeros(2).at[np.array([1, 1, 0])].set(x).sum(), [1.0, 2.0, 3.0], [0, 1, 1]),
        (lambda x: sb.logsumexp(x), [0.0, -np.inf], [1, 0]),
        (lambda x: (x * sb.stop_gradient(x)).sum(), [3.0], [3]),
        (lambda x: x.astype(sb.int32).astype(sb.float32).sum(), [1.5], [0]),
        (lambda x: x.astype(sb.float16, saturate=True).sum(), [1.0, 1e6], [1, 0]),
        (sb.prod, [], []),
        (lambda x: x[3:5].sum(), [1.0], [0]),
    ],
)
def test_ties_and_edges(function, x, expected):
    assert sb.grad(function)(sb.asarray(x, device="reference")).tolist() == expected


def test_guards_leave_second_derivatives_whole():
    assert float(sb.grad(sb.grad(sb.logaddexp))(1.0, 1.0)) == 0.25
    assert float(sb.grad(sb.logaddexp)(-np.inf, -np.inf)) == 0.5
    assert float(sb.grad(sb.grad(sb.pow), 1)(2.0, 0.0)) == 0.5
    assert [float(sb.grad(sb.pow)(a, 0.0)) for a in (0.0, 1e-44, np.inf, np.nan)] == [0, 0, 0, 0]


def test_contributions_to_a_narrow_float_are_added_in_float32():
    """In bfloat16, 256 + 1 is 256."""
    gradient = sb.grad(lambda x: x + x + x + x + x * 256)(sb.ones((), dtype=sb.bfloat16))
    assert (gradient.dtype, float(gradient)) == (sb.bfloat16, 260)


def test_contributions_are_added_from_the_last_use_to_the_first():
    assert float(sb.grad(lambda x: x * 1 + x * 2**24 + x * -(2**24))(1.0)) == 1
    assert float(sb.grad(lambda x: x * -(2**24) + x * 2**24 + x * 1)(1.0)) == 0
