"""Masks, `nonzero`, `repeat` with counts and the `unique_` functions, against NumPy."""

import random

import numpy as np
import pytest
from support import DTYPES, assert_same_bits, normal

import samebits as sb


def on_reference(x):
    return sb.asarray(x, device="reference")


def random_index(rng, shape):
    """It has at least one mask."""
    items, axis = [], 0
    while axis < len(shape) and rng.random() < 0.85:
        kind = rng.choice(["mask", "mask", "slice", "integer", "array", "new", "rest"])
        count = 1
        if kind == "mask":
            count = rng.randint(0, len(shape) - axis)
            sizes = shape[axis : axis + count]
            items.append(np.array([rng.random() < 0.5 for _ in np.ndindex(sizes)]).reshape(sizes))
        elif kind == "new":
            count = 0
            items.append(None)
        elif kind == "rest":
            items += [..., np.arange(shape[-1]) % 2 == 0]
            break
        else:
            items.append({"slice": slice(None, 0, -1), "integer": -1, "array": np.array([1])}[kind])
        axis += count
    has_mask = any(getattr(item, "dtype", None) == np.bool_ for item in items)
    return tuple(items) if has_mask else (*items, np.array(True))


def test_masks_index_and_assign_as_in_numpy():
    rng, x = random.Random(0), normal(3, 4, 2, 3)
    for _ in range(400):
        index = random_index(rng, x.shape)
        try:
            expected = x[index]
        except IndexError:
            with pytest.raises(IndexError):
                on_reference(x)[index]
            continue
        assert_same_bits(on_reference(x)[index], expected, index)
        shape = [rng.choice([1, size]) for size in expected.shape][rng.randint(0, expected.ndim) :]
        value = normal(*shape, seed=1)
        ours, theirs, sums = on_reference(x), x.copy(), x.copy()
        np.add.at(sums, index, np.broadcast_to(value, expected.shape))
        assert_same_bits(ours.at[index].add(on_reference(value)), sums, index)
        ours[index], theirs[index] = value, np.broadcast_to(value, expected.shape)
        assert_same_bits(ours, theirs, index)


def test_on_each_device(device):
    host = np.int32([[3, 0, 3], [0, -7, 1]])
    x = sb.asarray(host, device=device)
    results = [x[x > 0], x[[False, True]], *sb.nonzero(x), sb.repeat(x, x[0], axis=1), *sb.unique_all(x)]
    x[x > 0] = sb.asarray([4, 5, 6], device=device)
    x[x < 0] = 9
    expected = [host[host > 0], host[1:], *np.nonzero(host), np.repeat(host, host[0], axis=1)]
    expected += [*np.unique(host, True, True, True), np.int32([[4, 0, 5], [0, 9, 6]])]
    for ours, theirs in zip([*results, x], expected, strict=True):
        assert ours.device == device
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("shapeless", [False, True])
def test_what_needs_no_shape_works_in_a_trace(shapeless):
    columns = np.array([True, False, True])

    def f(x):
        x = x.copy()
        x[x < 0] = 0
        x[x[:, 0] > 1] = x[0]
        x[1:, x[0] > 0] = x[1:, :1]
        return x[:, columns]

    compiled = sb.compile(f, shapeless=shapeless)
    for rows in (4, 7):
        assert_same_bits(compiled(on_reference(normal(rows, 3))), f(normal(rows, 3)))
    assert compiled.stats().traces == (1 if shapeless else 2)


@pytest.mark.parametrize(
    "call",
    [
        "x[x > 0]",
        "x.at[x > 0].set(x[:2])",
        "sb.nonzero(x)",
        "sb.repeat(x, x)",
        *(f"sb.unique_{name}(x)" for name in ("all", "counts", "inverse", "values")),
    ],
)
def test_a_shape_cannot_depend_on_a_traced_value(call):
    with pytest.raises(sb.TraceError, match=r"shape would depend on the elements of a traced value \("):
        sb.compile(eval(f"lambda x: {call}"))(sb.arange(3))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ("x[[True, False]]", IndexError, r"mask of shape \(2,\) does not fit \(3,\)"),
        ("x[sb.ones((3, 1), dtype=sb.bool)]", IndexError, "too many"),
        ("x.at[x > 0].set(x)", sb.ShapeError, r"\(3,\).*\(2,\)"),
        ("sb.nonzero(x[0])", ValueError, "at least one axis"),
        ("sb.repeat(x, x - 1)", ValueError, "-1 is negative"),
        ("sb.repeat(x, x[:2])", sb.ShapeError, "do not fit"),
        ("sb.repeat(x, x * 1.0)", TypeError, "integers"),
        ("sb.repeat(x, x + 2**62)", ValueError, "too many"),
    ],
)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        eval(call, {"sb": sb, "x": on_reference([0, 1, 2])})


def test_a_mask_that_was_overwritten_is_refused():
    mask = sb.ones(3, dtype=sb.bool).copy()
    sb.compile(lambda mask: mask.at[0].set(False), donate="mask")(mask)
    with pytest.raises(ValueError, match="donated"):
        sb.arange(3)[mask]


@pytest.mark.parametrize("shape", [(0,), (2, 0), (5,), (2, 3, 4)])
def test_nonzero_and_repeat(shape):
    x = normal(*shape).round()
    for ours, theirs in zip(sb.nonzero(on_reference(x).T), np.nonzero(x.T), strict=True):
        assert_same_bits(ours, theirs)
    for axis, size in [(None, x.size), (-1, shape[-1])]:
        for counts in (np.arange(size, dtype=np.uint8) % 3, np.array([2]), np.int8(2)):
            assert_same_bits(sb.repeat(on_reference(x), counts, axis=axis), np.repeat(x, counts, axis))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_unique(dtype):
    for shape in [(), (0, 2), (3, 5)]:
        host = np.random.default_rng(0).integers(0, 5, shape).astype(dtype.dtype)
        x = on_reference(np.asarray(host))
        found = sb.unique_all(x)
        for ours, theirs in zip(found, np.unique_all(host.astype(np.int32)), strict=True):
            assert ours.tolist() == theirs.tolist()
        assert (found.values.dtype, found.counts.dtype, found.indices.dtype) == (dtype, sb.int64, sb.int64)
        assert sb.unique_values(x).tolist() == found.values.tolist()
        assert sb.unique_counts(x).counts.tolist() == found.counts.tolist()
        assert sb.unique_inverse(x).inverse_indices.tolist() == found.inverse_indices.tolist()


def test_each_nan_is_distinct_and_the_zeros_are_not():
    found = sb.unique_all(on_reference([np.nan, -0.0, 1, 0.0, np.nan]))
    assert_same_bits(found.values, np.float32([-0.0, 1, np.nan, np.nan]))
    assert [each.tolist() for each in found[1:]] == [[1, 2, 0, 4], [2, 0, 1, 0, 3], [2, 1, 1, 1]]
