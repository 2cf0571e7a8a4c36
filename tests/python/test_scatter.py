"""`x.at[index]` and indexing with several arrays, against NumPy."""

import hypothesis.extra.numpy as hnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, normal

import samebits as sb

UFUNCS = {"add": np.add, "min": np.minimum, "max": np.maximum}


def updated(a, index, how, values):
    a = a.copy()
    if how == "set":
        # NumPy does not promise which of repeated indices wins.
        positions = np.arange(a.size).reshape(a.shape)[index]
        for position, value in np.broadcast(positions, values):
            a.flat[position] = value
    else:
        UFUNCS[how].at(a, index, values)
    return a


@st.composite
def indices(draw, shape):
    """Arrays that broadcast, among integers, slices, new axes and perhaps an ellipsis."""
    shapes = draw(
        hnp.mutually_broadcastable_shapes(num_shapes=len(shape), min_side=0, max_side=4, max_dims=2)
    )
    items = []
    for size, array_shape in zip(shape, shapes.input_shapes, strict=True):
        position = st.integers(-size, size - 1)
        array = hnp.arrays(
            st.sampled_from(["int8", "int32"]), array_shape, elements=position, fill=st.nothing()
        )
        items.append(draw(st.one_of(array, array.map(np.copy), st.slices(size), position)))
    if draw(st.booleans()):
        first = draw(st.integers(0, len(items)))
        items[first : first + draw(st.integers(0, 1))] = [...]
    if draw(st.booleans()):
        items.insert(draw(st.integers(0, len(items))), None)
    return tuple(items)


@given(data=st.data(), shape=hnp.array_shapes(max_dims=4, max_side=4), how=st.sampled_from(["set", *UFUNCS]))
def test_any_index(device, data, shape, how):
    a, index = normal(*shape), data.draw(indices(shape))
    values = normal(*a[index].shape[data.draw(st.integers(0, 1)) :], seed=1)

    def both(x, values):
        return x[index], getattr(x.at[index], how)(values)

    run = both if device.name == "reference" else sb.compile(both)
    picked, result = run(sb.asarray(a, device=device), sb.asarray(values, device=device))
    assert_same_bits(picked, a[index])
    assert_same_bits(result, updated(a, index, how, values))


def test_repeated_indices(device):
    x, values = sb.zeros(3, device=device), sb.asarray([5, 6, 7, 8], device=device)
    assert x.at[[2, 0, 2, 2]].set(values).tolist() == [6, 0, 8]
    assert x.at[[2, 0, 2, 2]].add(values).tolist() == [6, 0, 20]


def test_a_write_past_the_end_is_an_error_where_a_slice_is_clamped(device):
    x, row = sb.zeros((2, 2), device=device), sb.ones((1, 2), device=device)
    assert sb.slice_update(x, np.s_[2:3], row).tolist() == [[0, 0], [0, 0]]
    with pytest.raises(IndexError, match="index 2 is out of range for an axis of size 2"):
        x.at[sb.arange(2, 3, dtype=sb.int32)].set(row).tolist()
    with pytest.raises(IndexError, match="index 2 is out of range"):
        x.at[2].set(1)


def test_all_updates_may_have_one_index(device):
    """More of them than lavapipe lets one loop visit."""
    values = normal(70_000)
    runs = np.split(np.concatenate([np.float32([3]), values]), range(1025, len(values), 1024))
    expected = np.cumsum([np.cumsum(run)[-1] for run in runs])[-1]
    x = sb.full(2, 3.0, device=device)
    result = x.at[np.ones(len(values), np.int32)].add(sb.asarray(values, device=device))
    assert_same_bits(result, np.float32([3, expected]))


def test_many_donated_pools_are_written_in_place_and_then_read():
    @sb.compile(shapeless=True, donate="pools")
    def step(pools, table, positions, x):
        pages, slots = table[sb.arange(table.shape[0]), positions // 4], positions % 4
        written = []
        for pool in pools:
            written.append(pool.at[pages, slots].set(x))
            x = x + sb.sum(written[-1][table], axis=(1, 2), dtype=sb.int32)
        return written, x

    expected = [np.zeros((8, 4, 16), np.int32) for _ in range(24)]
    pools = [sb.asarray(pool).copy() for pool in expected]
    addresses = [np.asarray(pool).ctypes.data for pool in pools]
    table = np.int32([[5, 2], [0, 7], [3, 1]])
    for position in range(3):
        positions, x = np.int32([0, 2, 5]) + position, np.arange(48, dtype=np.int32).reshape(3, 16)
        pools, result = step(pools, table, positions, x)
        for pool in expected:
            pool[table[np.arange(3), positions // 4], positions % 4] = x
            x = x + pool[table].sum(axis=(1, 2), dtype=np.int32)
        assert_same_bits(result, x)
    assert [np.asarray(pool).ctypes.data for pool in pools] == addresses
    assert_same_bits(np.stack(pools), np.stack(expected))
    assert step.stats().traces == 1


def test_moving_rows_within_a_donated_pool_copies_only_those():
    move = sb.compile(lambda pool, a, b: pool.at[a, b].set(pool[b, a]), donate=0)
    at = sb.arange(3, dtype=sb.int32)
    writes = [line for line in move.explain(sb.zeros((50, 50, 8)), at, at[::-1]).splitlines() if "50" in line]
    assert writes == ["  writes float32[50, 50, 8] from scatter: it is updated in place"]


def test_a_cpu_sorts_only_for_a_float_sum():
    x, at = sb.zeros(10), sb.zeros(5000, dtype=sb.int32)
    assert "sort" not in sb.compile(lambda x, at: x.at[at].set(1).at[at].max(2)).explain(x, at)
    assert "sort" in sb.compile(lambda x, at: x.at[at].add(1)).explain(x, at)


def test_at_is_not_iterable():
    with pytest.raises(TypeError, match="takes an index"):
        list(sb.zeros(3).at)
