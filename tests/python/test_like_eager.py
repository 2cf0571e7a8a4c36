"""Whatever a function does with its arguments and results, its compiled form does too, or says why not."""

import collections
import cProfile
import dataclasses
import gc
import sys
import types
import weakref

import numpy as np
import pytest
from support import assert_same_bits, require_module

import samebits as sb
from samebits.errors import TraceWarning

pytestmark = pytest.mark.filterwarnings("error::samebits.errors.TraceWarning")

ONE = sb.asarray(1.0)


@dataclasses.dataclass
class State:
    total: object
    steps: int = 0


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    value: object


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Slotted:
    __slots__ = ("a",)

    def __init__(self, a):
        self.a = a


# Outputs


def keyed(x):
    return {"k": x + 1, "v": [x + 2, State(x + 3, x + 4)]}


def test_outputs_are_matched_by_key():
    k, v, total, steps = (np.zeros((), np.float32) for _ in range(4))
    compiled = sb.compile(keyed)
    compiled.into({"v": [v, {"steps": steps, "total": total}], "k": k}, ONE)
    assert (k, v, total, steps) == (2, 3, 4, 5)
    compiled.into([steps, total, v, k], ONE)
    assert (k, v, total, steps) == (5, 4, 3, 2)


def test_an_output_with_an_unknown_key_is_an_error():
    a, b = np.zeros((), np.float32), np.zeros((), np.float32)
    with pytest.raises(ValueError, match=r"outputs have \['q'\], but the results have \['k'\]"):
        sb.compile(lambda x: {"k": x + 1, "v": x + 2}).into({"v": a, "q": b}, ONE)
    assert a == b == 0


def test_into_repeats_a_change_only_if_it_has_an_output_for_it():
    def bump(state, returns_it):
        state[0] = state[0] + 1
        return state if returns_it else state[0] * 2

    state, out = [ONE], np.zeros((), np.float32)
    sb.compile(bump).into([out], state, True)
    assert state[0].item() == out == 2
    with pytest.warns(TraceWarning, match="into has no output .* argument 'state'"):
        sb.compile(bump).into(out, [ONE], False)


# Changed arguments


def test_a_change_to_an_argument_is_made_by_every_call(device):
    @sb.compile
    def accumulate(state, x):
        state["sum"] = state["sum"] + x
        state["calls"] += 1
        state["rate"] *= 0.5

    state = {"sum": sb.zeros((), device=device), "calls": 0, "rate": 1.0}
    for call in (1, 2, 3):
        assert accumulate(state, ONE.to_device(device)) is None
        assert (state["sum"].item(), state["calls"], state["rate"]) == (call, call, 0.5**call)
    assert accumulate.stats().traces == 1
    assert sb.audit(accumulate, state, ONE.to_device(device)).ok
    assert state["calls"] == 3


@pytest.mark.parametrize("kind", [State, types.SimpleNamespace])
def test_a_dataclass_is_changed_in_place_and_comes_back_as_itself(kind):
    @sb.compile
    def step(state):
        state.total, state.steps = state.total * 2, state.steps + 1
        return state

    state = kind(total=ONE, steps=0)
    assert step(step(state)) is state
    assert (state.total.item(), state.steps, step.stats().traces) == (4, 2, 1)


def test_what_a_function_leaves_alone_stays_the_callers_own():
    kept, inner = np.ones(2, np.float32), []
    items = [kept, inner, ONE]
    sb.compile(lambda items: items.reverse())(items)
    assert [id(item) for item in items] == [id(ONE), id(inner), id(kept)]


def test_one_list_passed_twice_is_one_list():
    @sb.compile
    def f(a, b):
        a[0] = a[0] + 1
        return b[0]

    same = [ONE]
    assert (f([ONE], [ONE]).item(), f(same, same).item()) == (1, 2)


def test_a_nested_call_changes_the_outer_functions_list():
    push = sb.compile(lambda stack, x: stack.append(x * 2))

    @sb.compile
    def outer(x, n):
        stack = []
        push(stack, x)
        push(stack, n)
        return stack

    assert [(a.item(), b) for a, b in (outer(ONE, 3), outer(ONE + 1, 4))] == [(2, 6), (4, 8)]
    assert outer.stats().traces == 1


def test_a_donated_array_that_an_argument_still_holds_is_kept():
    @sb.compile(donate=0)
    def step(state):
        state["old"], state["new"] = state["new"], state["new"].at[0].add(1)

    state = {"old": None, "new": sb.zeros(1).copy()}
    step(state)
    step(state)
    assert (state["old"].item(), state["new"].item()) == (1, 2)


# Results


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (State, lambda result: result.total),
        (Frozen, lambda result: result.value),
        (Slotted, lambda result: result.a),
        (lambda y: Box(inner=[Box(a=y)]), lambda result: result.inner[0].a),
        (lambda y: types.SimpleNamespace(a=y), lambda result: result.a),
    ],
)
def test_an_object_in_a_result_holds_each_calls_values(wrap, unwrap):
    compiled = sb.compile(lambda x, n: (wrap(x + 1), wrap(n + 1)))
    results = [compiled(ONE * k, k) for k in (1, 2)]
    assert [(unwrap(a).item(), unwrap(b)) for a, b in results] == [(2, 2), (3, 3)]


@pytest.mark.parametrize(
    "wrap",
    [lambda y: lambda: y, lambda y: collections.deque([y]), lambda y: collections.defaultdict(int, a=y)],
)
def test_a_result_that_cannot_be_made_again_is_an_error_of_that_call(wrap):
    with pytest.raises(sb.TraceError, match=r"<lambda>: it returns a \S+ that holds traced values"):
        sb.compile(lambda x: wrap(x + 1))(ONE)


def test_a_result_that_a_caller_changes_does_not_reach_the_next_call():
    shared = {1}
    compiled = sb.compile(lambda: ({1}, np.zeros(1), Box(a=1), shared))
    made, zeros, box, _ = compiled()
    made.add(2)
    zeros[0] = box.a = 2
    made, zeros, box, given = compiled()
    assert (made, zeros[0], box.a) == ({1}, 0, 1)
    assert given is shared


# Objects as arguments


@pytest.mark.parametrize("make", [lambda a: Box(a=a), Slotted])
def test_an_objects_new_array_gives_a_new_result_and_frees_the_old(make):
    compiled = sb.compile(lambda x, holder: x + holder.a)
    memory = np.ones((), np.float32)
    holder, gone = make(sb.asarray(memory)), weakref.ref(memory)
    del memory
    assert compiled(ONE, holder).item() == compiled(ONE, holder).item() == 2
    holder.a = ONE * 5
    assert (compiled(ONE, holder).item(), compiled.stats().traces) == (6, 2)
    assert gone() is None


def test_a_change_deep_in_an_object_is_seen():
    model = Box(layers=[Box(scale={"by": 2.0}, activation=sb.abs)])
    model.layers[0].model = model

    def forward(x, model):
        for layer in model.layers:
            x = layer.activation(x * layer.scale["by"])
        return x

    compiled = sb.compile(forward)
    for change in (
        lambda: model.layers[0].scale.update(by=3.0),
        lambda: setattr(model.layers[0], "activation", lambda x: -x),
        lambda: model.layers.append(model.layers[0]),
    ):
        compiled(ONE, model)
        change()
        assert_same_bits(compiled(ONE, model), forward(ONE, model))


def test_an_attribute_that_is_not_read_may_change_for_free():
    by_name, by_reflection = (
        sb.compile(lambda x, o: x + o.a),
        sb.compile(lambda x, o: x + sum(vars(o).values())),
    )
    holder = Box(a=1, counter=0)
    for holder.counter in range(3):
        assert (by_name(ONE, holder).item(), by_reflection(ONE, holder).item()) == (2, 2 + holder.counter)
    assert by_name.stats().traces == 1


def test_values_that_are_equal_but_not_the_same_are_told_apart():
    compiled = sb.compile(lambda config: sb.full((), config.value))
    for value in (0.0, -0.0, 0, False, 0.0):
        assert_same_bits(compiled(Frozen(value)), sb.full((), value))


def test_a_function_that_changes_an_object_is_traced_for_each_call_and_says_so():
    @sb.compile
    def count(x, counter):
        counter.calls += 1
        return x * counter.calls

    counter = Box(calls=0)
    with pytest.warns(TraceWarning, match=r"count: argument 'counter' keeps changing at \.calls"):
        assert [count(ONE, counter).item() for _ in range(20)] == list(range(1, 21))


def test_a_traced_value_stored_in_an_object_is_a_warning_and_fails_an_audit():
    @sb.compile
    def remember(x, model):
        model.last = x + 1
        return x

    model = Box()
    with pytest.warns(TraceWarning, match=r"traced value at \.last of argument 'model'"):
        remember(ONE, model)
    assert "argument 'model'" in sb.audit(remember, ONE, model).behavior


def test_an_object_too_large_to_watch_is_a_warning():
    with pytest.warns(TraceWarning, match="argument 'o' is too large"):
        sb.compile(lambda x, o: x + o.table[3])(ONE, Box(table=list(range(100_000))))


class Layer:
    def __init__(self):
        self.weight, self.child = ONE, Box(parent=self, callback=self.chain)

    def chain(self):
        return self

    @sb.compile
    def forward(self, x):
        return x * self.child.parent.weight, self.child.callback()


def test_a_method_warns_when_what_it_fixed_of_self_has_changed():
    layer = Layer()
    layer.forward(ONE)
    layer.weight = ONE * 2
    with pytest.warns(TraceWarning, match=r"forward: self\.weight has changed"):
        layer.forward(ONE)
    assert not sb.audit(layer.forward, ONE).ok


def test_a_method_that_returns_self_lets_it_go():
    layer = Layer()
    assert layer.forward(ONE)[1] is layer.forward(ONE)[1] is layer
    gone = weakref.ref(layer)
    del layer
    gc.collect()
    assert gone() is None


def test_the_traces_of_a_static_value_go_with_it():
    compiled, boxes = sb.compile(lambda x, box, *_: (x, box.inner)), weakref.WeakSet()
    first = Box(inner=Box())
    boxes.add(first.inner)
    compiled(ONE, first)
    del first
    compiled(ONE, Box(inner=None), *(Box() for _ in range(256)))
    compiled(ONE, Box(inner=None))
    assert not boxes


def test_tracing_leaves_a_profiler_in_place():
    def profiler(*_):
        pass

    sys.setprofile(profiler)
    try:
        sb.compile(lambda x, o: x + o.a)(ONE, Box(a=1))
        assert sys.getprofile() is profiler
    finally:
        sys.setprofile(None)
    assert cProfile.Profile().runcall(sb.compile(lambda x, o: x + o.a), ONE, Box(a=1)).item() == 2


def test_audit_sees_a_global_that_has_changed():
    scale = [2]
    compiled = sb.compile(lambda x: {"y": x * scale[0]})
    assert sb.audit(compiled, ONE).ok
    scale[0] = 3
    report = sb.audit(compiled, ONE)
    assert not report.ok
    assert "result['y'] differs" in repr(report)


# Errors inside a trace


@pytest.mark.parametrize("values", [(300, 100, -1), (100, 300, 255, 256), (-1, 0)])
def test_a_caught_error_is_a_guard(values, device):
    def f(x, n):
        try:
            return x + n
        except ValueError:
            return x.astype(sb.int32) + n

    compiled, x = sb.compile(f), sb.asarray([200], dtype=sb.uint8, device=device)
    for n in values:
        assert_same_bits(compiled(x, n), f(x, n))


def test_catching_what_only_a_trace_raises_is_a_warning():
    def f(x):
        try:
            return x * float(x)
        except RuntimeError:
            return x

    with pytest.warns(TraceWarning, match="catches an error that an eager call would not raise"):
        sb.compile(f)(ONE)


# Numbers and NumPy


@pytest.mark.parametrize(
    "through_numpy",
    [
        lambda s: np.where(np.array([True, False]), np.float32(1), s),
        lambda s: np.clip(np.float32([0, 2]), s, a_max=s + 1),
        lambda s: np.full(2, s),
        lambda s: np.float32([1, 2]).astype(np.result_type(np.float32, s)),
        lambda s: np.linspace(np.float32(0), s, 2),
        lambda s: np.maximum(np.float16([0, 2]), s),
    ],
)
def test_a_number_is_a_plain_one_to_numpy(through_numpy):
    def f(x, s):
        return through_numpy(s) * x

    compiled = sb.compile(f)
    for s in (0.1, 0.3):
        assert_same_bits(compiled(ONE, s), f(ONE, s))


def test_a_numpy_function_that_asks_for_the_exact_type_is_a_warning():
    with pytest.warns(TraceWarning, match=r"numpy.select .* float\(n\)"):
        sb.compile(lambda s: np.select([np.array([False])], [np.float32(1)], s))(0.1)


def test_a_numpy_scalar_serves_where_a_value_is_needed():
    def f(key, logits, temperature, count):
        kept = logits[:count]
        return sb.argmax(kept) if temperature == 0 else sb.sample(key, kept, temperature=temperature)

    compiled, key, logits = sb.compile(f), sb.random.key(1), sb.sin(sb.arange(9.0))
    for arguments in (
        (np.float32(0.7), np.int64(5)),
        (np.float32(0), np.int64(2)),
        (np.float32(0), np.int64(9)),
    ):
        assert_same_bits(compiled(key, logits, *arguments), f(key, logits, *arguments))


@pytest.mark.parametrize("dtype", [None, sb.float16, sb.int32])
@pytest.mark.parametrize(
    "nest",
    [
        lambda v: [v[0], v[1]],
        lambda v: [[v[0], 2.5], (3, v[1])],
        lambda v: [1.5, v[0]],
        lambda v: [v, [1, 2]],
        lambda v: [v[0].astype(sb.int8), v[1].astype(sb.uint8), True],
    ],
)
def test_asarray_takes_lists_of_traced_values(nest, dtype):
    def f(v):
        return sb.asarray(nest(v), dtype=dtype)

    v = sb.asarray([0.1, 7.7])
    assert_same_bits(sb.compile(f)(v), f(v))


def test_memory_that_does_not_hold_the_values_is_refused():
    torch = require_module("torch")
    t = torch.tensor([1.0, 2.0, 3.0])
    negated = torch.complex(0 * t, t).conj().imag
    with pytest.raises(ValueError, match="resolve_neg"):
        sb.asarray(negated)
    assert sb.asarray(negated.resolve_neg()).tolist() == [-1, -2, -3]
    with pytest.raises(ValueError, match="filled"):
        sb.sum(np.ma.masked_equal(np.float32([1, 2]), 2))
