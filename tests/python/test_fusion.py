"""What fusion stores and what it works out again, as `explain` tells it. The bits are always eager's."""

import numpy as np
import pytest
from support import assert_same_bits, normal

import samebits as sb

either_mode = pytest.mark.parametrize("shapeless", [False, True], ids=["static", "shapeless"])


def floats(*shape):
    return sb.asarray(normal(*shape))


def indices(count, extent):
    return sb.asarray(np.random.default_rng(0).integers(0, extent, count, np.int32))


def costly(x):
    """No one of these is costly enough to be stored for its own sake."""
    return sb.erf(sb.exp(sb.tanh(x)))


def kernels(function, *arguments):
    """What each kernel fuses."""
    return [line for line in function.explain(*arguments).splitlines() if "fuses:" in line]


REPEATED = {
    "row": (lambda a, x: costly(a) + x, (300,)),
    "column": (lambda a, x: costly(a) + x, (200, 1)),
    "one row of many": (lambda a, x: costly(a)[7] + x, (200, 300)),
    "tile": (lambda a, x: sb.tile(costly(a), (1, 10)) + x, (200, 30)),
    "repeat": (lambda a, x: sb.repeat(costly(a), 20, axis=0) + x, (10, 300)),
    "pad": (lambda a, x: sb.pad(costly(a), [(0, 190), (0, 0)]) + x, (10, 300)),
    "concat": (lambda a, x: sb.concat([costly(a), -costly(a * 2)], axis=1) + x, (200, 150)),
    "stencil": (lambda a, x: costly(a)[1:] - costly(a)[:-1] + x, (201, 300)),
    "reduced": (lambda a, x: sb.sum(costly(a) + x, axis=0), (200, 1)),
}


@either_mode
@pytest.mark.parametrize("name", REPEATED)
def test_a_costly_value_is_not_worked_out_again_and_again(name, shapeless):
    function, shape = REPEATED[name]
    compiled, arguments = sb.compile(function, shapeless=shapeless), (floats(*shape), floats(200, 300))
    *earlier, last = kernels(compiled, *arguments)
    assert "tanh" not in last
    assert any("tanh" in kernel for kernel in earlier)
    assert_same_bits(compiled(*arguments), function(*arguments))


def test_what_a_gather_would_read_across_rows_is_stored_once():
    def f(a, b, c, picks):
        return sb.take((a * b + c).mT, picks, axis=0)

    arguments = *(floats(8, 4096) for _ in range(3)), indices(4096, 4096)
    assert "multiply" not in kernels(sb.compile(f), *arguments)[-1]
    assert_same_bits(sb.compile(f)(*arguments), f(*arguments))


def test_a_reduction_does_not_swap_the_rows_that_it_loads():
    def f(a, b):
        return sb.max(a.mT, axis=0) + b

    arguments = floats(2, 300, 300), floats(2, 300, 300)
    assert "transposed tiles" in sb.compile(f).explain(*arguments)
    assert_same_bits(sb.compile(f)(*arguments), f(*arguments))


def test_only_the_row_that_is_broadcast_is_stored():
    text = sb.compile(REPEATED["one row of many"][0]).explain(floats(200, 300), floats(200, 300))
    assert "writes float32[1, 300] from slice" in text


def test_the_unequal_parts_of_a_costly_concat_go_straight_to_their_places():
    join = sb.compile(lambda a, x: sb.concat([costly(a), x]))
    assert join.explain(floats(10, 300), floats(200, 300)).count("it is part of a concat") == 2


@either_mode
def test_a_table_is_stored_only_if_it_is_smaller_than_its_lookups(shapeless):
    look_up = sb.compile(lambda table, at: costly(table)[at], shapeless=shapeless)
    for entries, lookups, count in [(100, 50_000, 2), (50_000, 100, 1), (100, 200, 1)]:
        table, at = floats(entries), indices(lookups, entries)
        assert look_up.kernel_count(table, at) == count
        assert_same_bits(look_up(table, at), costly(table)[at])


@either_mode
def test_what_is_cheap_or_belongs_to_a_row_stays_fused(shapeless):
    def count(function, *arguments):
        return sb.compile(function, shapeless=shapeless).kernel_count(*arguments)

    x = floats(200, 300)
    assert count(lambda a, x: (a + 1) * x, floats(300), x) == 1
    assert count(lambda x: x * costly(sb.mean(x, axis=1, keepdims=True)), x) == 1
    assert count(lambda a, x: sb.tanh(a) * x, floats(20, 1), floats(20, 4096)) == 1
    assert count(lambda x: sb.pad(sb.tanh(x), 1), x) == 1


def test_a_broadcast_of_unknown_size_adds_no_program():
    def prepared(function):
        compiled = sb.compile(function, shapeless=True)
        compiled.prepare(floats(64), sb.Varying(floats(2, 64), {0: sb.Bounds(2, 10_000)}))
        return compiled.stats().compiles

    # Each has one kernel for the row, if it stores that, and otherwise the same.
    assert prepared(lambda a, x: costly(a) + x) <= prepared(lambda a, x: a + x) + 1


@either_mode
@pytest.mark.parametrize("rows", [2, 3, 5, 16])
def test_a_product_of_few_rows_scales_its_weights_as_it_goes(rows, shapeless):
    def product(x, weights, scales):
        return x @ (weights * scales).mT

    arguments = floats(rows, 1152), (floats(128, 1152) * 9).astype(sb.int8), floats(128, 1).astype(sb.float16)
    compiled = sb.compile(product, shapeless=shapeless)
    assert compiled.kernel_count(*arguments) == 1
    assert_same_bits(compiled(*arguments), product(*arguments))


def awkward_values():
    """Zeros of both signs tie for the greatest, and one matrix has a NaN."""
    values = -np.abs(normal(3, 130, 100))
    values[:, 5, 70], values[:, 90, 3], values[1, 60, 60] = 0.0, -0.0, np.nan
    return values


VIEWS = {
    "transposed": lambda x: x.mT,
    "permuted": lambda x: sb.permute_dims(x, (2, 0, 1)),
    "sliced": lambda x: x[:, ::-1, 1:].mT,
}


@pytest.mark.parametrize("name", VIEWS)
def test_reductions_that_follow_memory_keep_their_bits(name, device):
    def reduced(x):
        whole = (x * 1000).astype(sb.int32)
        return (
            sb.max(x, axis=(1, 2)),
            sb.max(x[::2]),
            sb.argmax(x[::2]),
            sb.sum(whole, dtype=sb.int32),
            sb.sum(x[::2]),
        )

    view, x = VIEWS[name], sb.asarray(awkward_values(), device=device)
    expected = reduced(view(x.to_device("reference")))
    for results in (sb.compile(lambda x: reduced(view(x)))(x), sb.compile(reduced, shapeless=True)(view(x))):
        for result, wanted in zip(results, expected, strict=True):
            assert_same_bits(result.to_device("cpu"), wanted)


@pytest.mark.parametrize("reduce", [sb.max, sb.min, sb.any, sb.argmax, sb.count_nonzero])
def test_a_reduction_whose_order_is_free_reads_a_transposed_array_along_memory(reduce):
    def loads_lane_by_lane(function, x):
        first_kernel = function.source("llvm:x86_64-unknown-linux-gnu", x).split("define ")[1]
        return first_kernel.count("load float,") >= 8

    x = floats(300, 200)
    assert loads_lane_by_lane(sb.compile(sb.sum), x.T)  # whose order is fixed
    assert not loads_lane_by_lane(sb.compile(lambda x: reduce(x.T)), x)
    assert not loads_lane_by_lane(sb.compile(reduce, shapeless=True), x.T)


def wide():
    return floats(512, 320)


CUT_FOR_VECTORS = {
    "a longer chain of functions": (lambda x: sb.sin(costly(sb.sin(x))), wide),
    "run over the ends of its rows": (lambda x: sb.sum(x[:, :-1] * x[:1, 1:]), wide),
    "run across its rows": (lambda x: sb.roll(x, 3, axis=1).T + 1, wide),
    "could not transpose it in tiles": (lambda x: sb.roll(x.T, 3, axis=1) + 1, wide),
    "rows too short for it": (lambda x: sb.sin(x) + x[0], lambda: floats(30_000, 5)),
    "too short for the function": (lambda x: sb.tanh(x + x[0]), lambda: floats(30_000, 10)),
    "one row at a time": (lambda x: costly(sb.mean(x, axis=1)), lambda: floats(4000, 40)),
    "run the other way": (lambda x: sb.sum(x.T - sb.min(x, axis=0), axis=0), lambda: floats(400, 400)),
    "needed at several indices": (lambda x: (s := sb.sum(x, axis=1)) - s[::-1], wide),
    "choose a part for each lane": (lambda x: sb.roll(x[:, 0], 3)[:, None] * x, lambda: floats(140_000, 2)),
    "keep its loads from overlapping": (
        lambda x: sb.sin(sb.take_along_axis(x, (x * x).astype(sb.int32) % 9, axis=0)),
        lambda: floats(600, 500),
    ),
    "rows and columns as one": (lambda x: (x @ x[:6].mT).reshape(-1) + sb.arange(6 * x.shape[0]), wide),
}


def test_short_rows_are_cut_once_before_an_activation_and_never_inside_a_reduction():
    x, bias = floats(30_000, 10), floats(10)
    for activation, kernels in (sb.gelu, 2), (sb.silu, 2), (sb.softmax, 1), (sb.negative, 1):
        compiled = sb.compile(lambda x, bias, f=activation: f(x + bias))
        assert compiled.kernel_count(x, bias) == kernels
        assert_same_bits(compiled(x, bias), activation(x + bias))


@pytest.mark.parametrize("reason", CUT_FOR_VECTORS)
def test_a_large_fusion_is_cut_where_a_cpu_would_lose_its_vectors(reason):
    function, make = CUT_FOR_VECTORS[reason]
    compiled, x = sb.compile(function), make()
    assert reason in compiled.explain(x)
    assert reason not in compiled.explain(x[:20, :20] if x.shape[0] == x.shape[1] else x[:20])
    assert_same_bits(compiled(x), function(x))


def test_a_reduction_of_all_pairs_is_never_stored():
    total = sb.compile(lambda a: sb.sum(abs(a[:, None] - a)))
    assert "[999, 999]" not in total.explain(floats(999))


STORED_FIRST = {
    "a gathered concat": lambda x: sb.take_along_axis(
        sb.concat([sb.sin(x), sb.cos(x)], axis=1), (x * 0).astype(sb.int32), axis=1
    ),
    "a long chain on a tile": lambda x: sb.sum(sb.sin(costly(costly(sb.tile(x, (2, 1))))), axis=1),
    "a function of each row of a tile": lambda x: (
        x.reshape(16, 32, 300).T * sb.log1p(abs(x[0]))[:, None, None]
    ),
    "a rolled tile": lambda x: sb.roll(sb.tile(x[:, :256], (1, 2)), 3, axis=1) + 1,
    "a sum over a transposed array": lambda x: sb.sum(x.T + 1),
    "gathered rows of a transposed array": lambda x: x.T[(x[:300, 0] * 0).astype(sb.int32)] + 1,
    "a transposed tile": lambda x: sb.sum(sb.tile(x, (1, 2)).mT * x[:, 0], axis=1),
}


@pytest.mark.parametrize("name", STORED_FIRST)
def test_what_would_defeat_the_vectors_of_a_cpu_is_stored_first(name):
    function, x = STORED_FIRST[name], floats(512, 300)
    assert sb.compile(function).kernel_count(x) > 1
    assert_same_bits(sb.compile(function)(x), function(x))


def test_a_transposition_does_not_join_a_reduction_of_rows():
    def f(a, x):
        return a.mT + 1, sb.sum(x, axis=1) * 2

    assert "transposed tiles" in sb.compile(f).explain(floats(300, 200), floats(200, 300))
    compiled = sb.compile(lambda x: (sb.softmax(x) + 1, x.mT + 1))
    assert "transposed tiles" in compiled.explain(floats(300, 300))


FOLLOW_MEMORY = {
    "a bag of embeddings": (lambda x, at: sb.sum(x[at], axis=1), (64, 50), "strips of rows"),
    "a mean of chosen columns": (lambda x, at: sb.mean(x[:, at], axis=0), (200,), "strips of rows"),
    "reversed column sums": (lambda x, _: sb.sum(x, axis=0)[::-1] + 1, (1,), "strips of rows"),
    "running sums of columns": (lambda x, _: sb.cumulative_sum(x, axis=0), (1,), "columns at a time"),
    "a narrow transpose": (lambda x, _: x.reshape(-1, 10).T * sb.ones((2, 1, 1)), (1,), "transposed tiles"),
    "chosen transposes": (lambda x, at: x.reshape(320, 16, 32).mT[at] + 1, (300,), "transposed tiles"),
    "a transpose undone": (lambda x, at: x.T.T[at] + 1, (600,), "a map"),
}


@either_mode
@pytest.mark.parametrize("name", FOLLOW_MEMORY)
def test_one_kernel_follows_memory(name, shapeless):
    function, shape, schedule = FOLLOW_MEMORY[name]
    compiled, x, at = sb.compile(function, shapeless=shapeless), wide(), indices(shape, 320)
    assert len(kernels(compiled, x, at)) == 1
    assert schedule in compiled.explain(x, at)
    assert_same_bits(compiled(x, at), function(x, at))


def test_tiles_transpose_the_largest_array():
    def f(a, x, y):
        return sb.moveaxis(a - x, 0, -1) + y

    arguments = floats(64, 20, 1), floats(64, 20, 40), floats(20, 40, 64)
    assert "tiles of 32 x 64" in sb.compile(f).explain(*arguments)
    assert_same_bits(sb.compile(f)(*arguments), f(*arguments))


def test_a_short_product_does_not_repeat_a_costly_scalar():
    def f(a, x, w):
        return (costly(a) * x) @ w.mT

    arguments = floats(1, 1), floats(100_000, 2), floats(2, 2)
    assert "matmul" not in kernels(sb.compile(f), *arguments)[0]
    assert_same_bits(sb.compile(f)(*arguments), f(*arguments))


def test_only_a_buffer_that_is_large_by_itself_is_streamed():
    x = floats(2048, 1024)
    assert "streaming" in sb.compile(lambda x: sb.repeat(x, 2, axis=1)).explain(x)
    assert "streaming" not in sb.compile(lambda x: sb.repeat(x, 2, axis=1)).explain(x[:1000])
    assert "streaming" not in sb.compile(lambda x: (x + 1, x * 2)).explain(x)


def test_what_a_padded_row_shares_does_not_turn_its_lanes():
    """The maximum is loaded under the padding's mask, but is the same all along the row."""

    def total(x):
        x = x.astype(sb.float32)
        return sb.sum(sb.exp(x - sb.max(x, axis=1, keepdims=True)), axis=1)

    source = sb.compile(total).source("cuda:sm_80", sb.zeros((64, 40_000), dtype=sb.bfloat16))
    sweeps = [kernel for kernel in source.split("samebits_kernel") if "bf16* __restrict__ in0" in kernel]
    assert ["*(const u32x4*)&in0[" in kernel for kernel in sweeps] == [True, True]


def twice_summed(x):
    return sb.cumulative_sum(x, axis=1), sb.cumulative_sum(x * 2, axis=1)


OVERWRITING = {
    "a chain": lambda x: costly(costly(costly(x))),
    "a reader that runs backwards": lambda x: costly(costly((s := sb.cumulative_sum(x, axis=1)) + s[::-1])),
    "a later reader": lambda x: costly(costly(s := sb.cumulative_sum(x, axis=1))) + s,
    "a result": lambda x: (s := sb.cumulative_sum(x, axis=1), costly(costly(s))),
    "two at once": lambda x: [costly(costly(a + b)) * costly(costly(a - b)) for a, b in [twice_summed(x)]],
}


@either_mode
@pytest.mark.parametrize("name", OVERWRITING)
def test_a_temporary_is_overwritten_only_after_its_last_use(name, shapeless):
    function, x = OVERWRITING[name], floats(521, 523)
    results = sb.tree_leaves(sb.compile(function, shapeless=shapeless)(x))
    for result, wanted in zip(results, sb.tree_leaves(function(x)), strict=True):
        assert_same_bits(result, wanted)


def test_a_chain_on_the_cpu_works_in_place():
    source = sb.compile(OVERWRITING["a chain"]).source("llvm:x86_64-unknown-linux-gnu", floats(521, 523))
    buffers = [kernel.count("= load ptr, ") for kernel in source.split("define ")[1:]]
    assert buffers[0] == buffers[-1] == 2
    assert set(buffers[1:-1]) == {1}
