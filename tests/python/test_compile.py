import collections
import dataclasses
import enum
import gc
import inspect
import pickle
import weakref

import numpy as np
import pytest
from support import assert_same_bits, normal

import samebits as sb

Pair = collections.namedtuple("Pair", "first second")


@sb.compile
def min_p(logits, share=0.3):
    """Drops unlikely tokens."""
    p = sb.softmax(logits, axis=-1)
    return sb.where(p >= sb.max(p, axis=-1, keepdims=True) * share, logits, -sb.inf)


def test_compiled_is_one_kernel_with_the_bits_of_eager_and_reference(device):
    x = sb.asarray(normal(3, 1500), device=device)
    assert_same_bits(min_p(x), min_p.__wrapped__(x))
    assert_same_bits(min_p(x), min_p.__wrapped__(x.to_device("reference")))
    assert min_p(x).device == device
    assert min_p.kernel_count(x) == 1
    assert min_p.explain(x, share=0.1).startswith(f"min_p on {device}: 1 kernel")


@pytest.mark.parametrize(
    ("target", "mark"),
    [("llvm", "define"), ("cuda", "__global__"), ("metal", "kernel"), ("wgsl", "@compute")],
)
def test_source_needs_no_device(target, mark):
    assert mark in min_p.source(target, normal(4, 100))


def test_it_looks_like_the_function():
    assert (min_p.__name__, min_p.__doc__, min_p.__module__) == ("min_p", "Drops unlikely tokens.", __name__)
    assert str(inspect.signature(min_p)) == "(logits, share=0.3)"
    assert pickle.loads(pickle.dumps(min_p)) is min_p


def test_trees_go_in_and_come_out(device):
    def f(pair, *, options):
        total = pair.first + pair.second[0] * options["scale"]
        return {
            "sum": [total, None],
            7: Pair(-total, ("text", True)),
            "more": collections.OrderedDict(a=pair.first),
        }

    compiled = sb.compile(f)
    for scale in (2, 3):
        x = sb.asarray([scale], dtype=sb.int32, device=device)
        result = compiled(Pair(x, [x + 1]), options={"scale": scale, "unused": None})
        total = scale + (scale + 1) * scale
        assert list(result) == ["sum", 7, "more"]
        assert (result["sum"][0].item(), result["sum"][1]) == (total, None)
        assert (result[7].first.item(), result[7].second) == (-total, ("text", True))
        assert (type(result["more"]), result["more"]["a"].item()) == (collections.OrderedDict, scale)
        result["sum"].clear()  # must not reach the next call
    assert compiled.stats().traces == 1


def test_trees_that_differ_only_in_form_do_not_share_a_trace():
    compiled = sb.compile(lambda *args, **kwargs: repr((args, kwargs)))
    forms = [
        (1, 1),
        [1, 1],
        Pair(1, 1),
        ((1,), 1),
        (1, (1,)),
        {"a": 1},
        {"b": 1},
        {1: 1},
        {True: 1},
        "1",
        b"1",
    ]
    for form in [*forms, 1, 1.0, True, None, 2**70, "é", (), [], {}]:
        assert compiled(form) == repr(((form,), {}))
        assert compiled(a=form) == repr(((), {"a": form}))
    assert compiled(a=1, b=2) != compiled(b=1, a=2)


def test_numbers_change_without_a_recompile(device):
    compiled = sb.compile(lambda x, scale, shift: x * scale + shift)
    x = sb.asarray([1.0, 2.0], device=device)
    assert compiled(x, 0.5, 1).tolist() == [1.5, 2]
    compiles = compiled.stats().compiles
    assert compiled(x, -2.0, 7).tolist() == [5, 3]
    assert (compiled.stats().traces, compiled.stats().compiles) == (1, compiles)


def test_numpy_scalars_are_arrays_that_go_to_any_device(device):
    compiled = sb.compile(lambda x, k: x * k)
    x = sb.ones(2, dtype=sb.float16, device=device)
    for k in (np.float32(2), np.float32(3)):
        assert_same_bits(compiled(x, k), np.full(2, k))
    assert compiled.stats().traces == 1


class Mode(enum.IntEnum):
    DOUBLE = 2
    TRIPLE = 3


@dataclasses.dataclass(frozen=True)
class Config:
    scale: int


def test_static_arguments_are_told_apart_by_equality():
    compiled = sb.compile(lambda x, config: x * config.scale)
    x = sb.ones(1, device="reference")
    assert [compiled(x, Config(scale)).item() for scale in (2, 3, 2, 3)] == [2, 3, 2, 3]
    assert compiled.stats().traces == 2
    by_mode = sb.compile(lambda x, mode: x * (2 if mode is Mode.DOUBLE else 3))
    assert [by_mode(x, mode).item() for mode in Mode] == [2, 3]


def test_static_arguments_are_never_found_by_a_reused_address_nor_kept_for_ever():
    class Box:
        def __init__(self, k):
            self.k = k

    compiled = sb.compile(lambda x, box: x + box.k)
    x, boxes = sb.zeros(1, device="reference"), weakref.WeakSet()
    for k in range(1000):
        box = Box(k)
        boxes.add(box)
        assert compiled(x, box).item() == k
    assert len(boxes) <= 256


def test_shapeless_is_traced_once_and_never_stale(device):
    table = sb.asarray([1.0, 2.0, 4.0, 8.0], device=device)
    compiled = sb.compile(shapeless=True)(
        lambda x: sb.take(table, sb.arange(x.shape[0], dtype=sb.int32)).sum()
    )
    assert [compiled(sb.zeros(n, device=device)).item() for n in (2, 3, 4)] == [3, 7, 15]
    assert compiled.stats().traces == 1
    assert compiled(sb.zeros(1, device=device)).item() == 1


def test_one_compiled_function_calls_another(device):
    inner = sb.compile(lambda x, k: {"y": x * k, "name": "inner"})
    outer = sb.compile(lambda x, k: inner(x + 1, k + 1)["y"] + inner(x, 2)["y"])
    x = sb.asarray([1.0], device=device)
    assert [outer(x, k).item() for k in (1, 2)] == [6, 8]
    assert (outer.kernel_count(x, 1), outer.stats().traces) == (1, 1)


def test_a_function_that_calls_itself():
    @sb.compile
    def power(x, n):
        return x if n == 1 else x * power(x, n - 1)

    assert [power(sb.asarray(2.0), n).item() for n in (3, 5)] == [8, 32]


class Layer:
    def __init__(self, weight):
        self.weight = sb.asarray(weight)

    def __eq__(self, other):  # makes it unhashable, as a dataclass is
        return True

    @sb.compile
    def forward(self, x):
        return x * self.weight

    @sb.compile(donate=1)
    def store(self, cache):
        return sb.slice_update(cache, 0, self.weight)

    @staticmethod
    @sb.compile
    def negate(x):
        return -x


def test_methods_keep_instances_apart_and_let_them_go():
    x = sb.asarray(1.0)
    assert [Layer(float(k)).forward(x).item() for k in range(5)] == [0, 1, 2, 3, 4]
    layer = Layer(2.0)
    assert (layer.forward(x).item(), layer.forward(x + 1).item(), layer.negate(x).item()) == (2, 4, -1)
    assert (layer.forward.stats().traces, layer.forward.kernel_count(x)) == (1, 1)
    cache = np.zeros(2, np.float32)
    assert np.shares_memory(np.asarray(layer.store(cache)), cache)
    gone = weakref.ref(layer)
    del layer
    assert gone() is None
    assert not Layer.forward._instance_caches


def test_a_method_of_a_named_tuple():
    class Affine(Pair):
        __slots__ = ()

        @sb.compile
        def apply(self, x):
            return x * self.first + self.second

    assert [Affine(k, 1).apply(sb.asarray(2)).item() for k in (1, 2)] == [3, 5]


@pytest.mark.parametrize("donate", [0, "cache", ("cache",)])
@pytest.mark.parametrize("by_name", [False, True])
def test_donation_updates_in_place(donate, by_name):
    @sb.compile(donate=donate)
    def append(cache, row, position):
        return sb.slice_update(cache["keys"], position, row)

    keys = np.zeros((3, 2), np.float32)
    for position in range(3):
        row = sb.full(2, position + 1.0)
        result = (
            append(cache={"keys": keys}, row=row, position=position)
            if by_name
            else append({"keys": keys}, row, position)
        )
        assert np.shares_memory(np.asarray(result), keys)
    assert keys.tolist() == [[1, 1], [2, 2], [3, 3]]
    assert append.stats().traces == 1


def test_a_read_only_argument_is_not_overwritten_even_if_donated():
    frozen = np.zeros(2, np.float32)
    frozen.flags.writeable = False
    assert sb.compile(lambda x: sb.slice_update(x, 0, 1), donate=0)(frozen).tolist() == [1, 0]
    assert frozen.tolist() == [0, 0]


def test_results_go_into_the_callers_arrays(device):
    compiled = sb.compile(lambda x, k: (x + k, {"sum": x.sum()}))
    out = sb.empty(3, device=device).copy(), sb.empty((), device=device).copy()
    assert compiled.into(out, sb.asarray([1.0, 2.0, 3.0], device=device), k=1) is out
    assert (out[0].tolist(), out[1].item()) == ([2, 3, 4], 6)


def test_results_go_into_numpy_arrays_unless_they_cannot_be_written():
    compiled, x = sb.compile(lambda x: x + 1), normal(4)
    assert_same_bits(compiled.into(np.empty_like(x), x), x + 1)
    for unwritable in (np.broadcast_to(np.float32(0), 4), np.empty(4, ">f4")):
        with pytest.raises(ValueError, match="read-only"):
            compiled.into(unwritable, x)


def test_cycles_through_a_compiled_function_are_collected():
    class Holder:
        pass

    def make():
        closed, static, returned = Holder(), Holder(), Holder()
        compiled = sb.compile(lambda x, static: (x + 1, closed is static, returned))
        closed.f = static.f = returned.f = compiled
        assert compiled(sb.ones(1), static)[2] is returned
        return weakref.ref(compiled)

    gone = make()
    gc.collect()
    assert gone() is None


def test_arguments_are_let_go_after_the_call_and_captures_with_the_function():
    argument, captured = normal(4), normal(4)
    argument_gone, captured_gone = weakref.ref(argument), weakref.ref(captured)
    compiled = sb.compile(lambda x, captured=captured: x * captured)
    result = compiled(argument)
    del argument, captured
    assert argument_gone() is None
    del compiled
    assert captured_gone() is None
    assert_same_bits(result, normal(4) ** 2)


def test_a_functions_name_never_reaches_the_source():
    def f(x):
        return x + 1

    f.__name__ = '*/ "../../oops\n\ud800'
    compiled = sb.compile(f)
    assert compiled(sb.ones(1)).item() == 2
    assert "oops" not in compiled.source("cuda", sb.ones(1))


def test_audit_takes_compiled_and_plain_functions(device):
    x = sb.asarray(normal(2, 9), device=device)
    for report in (sb.audit(min_p, x, share=0.2), sb.audit(lambda tree: sb.exp(tree["x"]) + 1, {"x": x})):
        assert report.ok, report
        assert (report.device, report.operations > 1) == (device.name, True)
