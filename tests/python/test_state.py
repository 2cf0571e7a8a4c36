"""Registered classes, declared state, donated memory, and the switch that turns compiling off."""

import numpy as np
import pytest
from support import assert_same_bits, normal, require, run_python

import samebits as sb


class Counter:
    def __init__(self, total, unit):
        self.total, self.unit = total, unit


sb.register_pytree_node(
    Counter, lambda c: ([c.total], c.unit), lambda unit, children: Counter(*children, unit)
)


def test_a_registered_class_is_a_container():
    @sb.compile
    def add(counter, x):
        counter.total = counter.total + x * len(counter.unit)
        return Counter(counter.total * 2, counter.unit.upper())

    counter = Counter(sb.zeros(()), "kg")
    doubles = [add(counter, sb.ones(())) for _ in range(3)]
    assert (float(counter.total), [float(each.total) for each in doubles], doubles[0].unit) == (
        6,
        [4, 8, 12],
        "KG",
    )
    assert add.stats().traces == 1
    assert float(add(Counter(sb.zeros(()), "m"), sb.ones(())).total) == 2
    assert sb.vmap(lambda c: Counter(-c.total, c.unit))(Counter(sb.arange(2), None)).total.tolist() == [0, -1]


def test_a_bad_registration_is_named():
    class Odd:
        pass

    with pytest.raises(ValueError, match="dict cannot be registered"):
        sb.register_pytree_node(dict, list, dict)
    sb.register_pytree_node(Odd, lambda odd: 3, lambda *_: Odd())
    with pytest.raises(TypeError, match="children, auxiliary data"):
        sb.compile(lambda odd: 1)(Odd())


def stateful_program(wrap):
    counts, history = sb.zeros(3), []
    state = {
        "key": sb.random.key(0),
        "calls": 0,
        "rate": 0.5,
        "pair": (counts, [sb.ones(())]),
        "c": Counter(counts, "m"),
    }
    inner = state["pair"][1]

    def step(x, same):
        state["key"], key = sb.random.split(state["key"])
        state["calls"] += 1
        counts[1] += x
        inner[0] = inner[0] * state["rate"]
        state["c"].total = state["c"].total + 1
        return sb.random.uniform(key) + counts.sum() + same[0]

    function = wrap(step, state)
    for number in range(5):
        history.append(float(function(number + 0.5, inner)))
        if number == 2:
            state["rate"], counts[0] = 3.0, 10
    assert state["pair"][0] is counts and state["pair"][1] is inner
    return function, (
        history,
        sb.tree_map(lambda leaf: np.asarray(leaf).tolist(), [*state["pair"], state["calls"]]),
    )


def test_declared_state_is_read_and_changed_as_in_an_eager_call():
    compiled, found = stateful_program(lambda step, state: sb.compile(step, inputs=state, outputs=state))
    assert found == stateful_program(lambda step, state: step)[1]
    assert compiled.stats().traces == 2  # after the first call, the counter has an array of its own


def test_state_survives_a_failed_trace_and_an_audit():
    state = [sb.ones(2)]

    def step(fails):
        state.append(state[0] * 2)
        assert not fails
        return state[0]

    compiled = sb.compile(step, outputs=state)
    with pytest.raises(AssertionError):
        compiled(True)
    assert sb.audit(compiled, False).ok
    assert [x.tolist() for x in state] == [[1, 1]]
    compiled(False)
    assert [x.tolist() for x in state] == [[1, 1], [2, 2]]


@pytest.mark.parametrize(
    "transform",
    [sb.grad, lambda f: lambda x: sb.scan(lambda c, _: (f(c), None), x, length=2)],
    ids=["grad", "scan"],
)
def test_a_transform_may_read_state_but_not_change_it(transform):
    total = sb.ones(())
    state = {"parts": [total], "calls": 0}

    def adds(x):
        state["parts"][0] = state["parts"][0] + x
        return x

    def counts(x):
        state["calls"] += 1
        return x

    for f in (adds, counts):
        for call in (transform(sb.compile(f, inputs=state)), sb.compile(transform(f), inputs=state)):
            with pytest.raises(sb.TraceError, match="changes declared state"):
                call(sb.ones(()))
            assert (state["parts"][0] is total, float(total), state["calls"]) == (True, 1, 0)
    reads = transform(lambda x: x * (state["parts"][0] + 2))
    sb.tree_map(assert_same_bits, sb.compile(reads, inputs=state)(sb.ones(())), reads(sb.ones(())))


def test_an_outer_function_must_declare_the_state_too():
    state = {"w": sb.ones(())}
    inner = sb.compile(lambda x: x * state["w"], inputs=state)
    with pytest.warns(sb.errors.TraceWarning, match="declare the state there too"):
        sb.compile(lambda x: inner(x))(1.0)
    outer = sb.compile(lambda x: inner(x), inputs=state)
    outer(1.0)
    state["w"] = sb.full((), 4.0)
    assert float(outer(2.0)) == 8
    with pytest.raises(TypeError, match=r"inputs must be .*vars\(model\)"):
        sb.compile(sb.sin, inputs=object())


@pytest.mark.parametrize("dtype", [sb.float32, sb.bfloat16, sb.int8], ids=str)
def test_elementwise_results_take_donated_memory(device, dtype):
    require(device, dtype)

    def update(p, m, g):
        m = m * 3 + g
        return p - m * g[0], m

    compiled = sb.compile(update, donate=("p", "m"), shapeless=True)
    for shape in [(67,), (4099,), (5, 37)]:
        given = [sb.asarray(normal(*shape, seed=seed), device="reference").astype(dtype) for seed in range(3)]
        p, m, g = (x.to_device(device).copy() for x in given)
        for actual, expected in zip(compiled(p, m, g), update(*given), strict=True):
            assert_same_bits(actual, expected)
        assert device.name == "reference" or all("<donated>" in repr(x) for x in (p, m))


@pytest.mark.parametrize(
    ("function", "is_reused"),
    [
        (lambda x: x + x[::-1], False),
        (lambda x: x + x.mT, False),
        (lambda x: x - x[0], False),
        (lambda x: (x + 1, x), False),
        (lambda x: sb.cumulative_sum(x, axis=1) * 2, True),
        (lambda x: (x + 1, x * 2), True),
    ],
)
def test_donated_memory_is_kept_while_it_is_needed(function, is_reused):
    values = normal(70, 70)
    x = sb.asarray(values, copy=True)
    sb.tree_map(assert_same_bits, sb.compile(function, donate=0)(x), function(sb.asarray(values)))
    assert ("<donated>" in repr(x)) == is_reused


def test_with_compiling_off_the_python_code_sees_elements():
    seen = []

    def step(total, x):
        seen.append(float(x))
        return total + x, total

    @sb.compile
    def f(xs, counts):
        counts[0] += 1
        return {"last": sb.scan(step, sb.zeros(()), xs)[0], "doubled": xs * 2}

    counts, out = sb.zeros(1), {"doubled": sb.zeros(2), "last": sb.zeros(())}
    sb.disable_compile()
    try:
        assert float(f(np.float32([1, 2]), counts)["last"]) == 3
        f.into(out, np.float32([3, 4]), counts)
        assert int(sb.while_loop(lambda n: int(n) < 3, lambda n: n + 1, sb.asarray(0))) == 3
    finally:
        sb.enable_compile()
    assert (seen, counts.tolist(), out["doubled"].tolist(), f.stats().traces) == (
        [1, 2, 3, 4],
        [2],
        [6, 8],
        0,
    )
    assert (
        run_python("sb.compile(lambda x: print(x.tolist()))(sb.ones(1))", SAMEBITS_DISABLE_COMPILE="1")
        == "[1.0]"
    )
