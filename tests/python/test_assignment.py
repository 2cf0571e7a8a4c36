"""`x[index] = value` rebinds one Python object, eagerly and in a compiled function."""

import dataclasses
import sys
import threading

import numpy as np
import pytest

import samebits as sb

pytestmark = pytest.mark.filterwarnings("error::samebits.errors.TraceWarning")


def vector(*values):
    return sb.asarray(values or (1.0, 2.0, 3.0), device="reference")


def test_only_that_object_changes():
    memory = np.float32([1, 2, 3])
    x = sb.asarray(memory)
    same, view, twin, exported, pending = x, x[:2], sb.asarray(x), np.asarray(x), x.at[1]
    x[0] = 9
    x[1:] += 1
    assert same.tolist() == [9, 3, 4]
    assert (view.tolist(), pending.set(0).tolist()) == ([1, 2], [1, 0, 3])
    assert memory.tolist() == twin.tolist() == exported.tolist() == [1, 2, 3]
    x += 1
    assert same.tolist() == [9, 3, 4]


def test_numpys_view_outlives_the_elements_that_were_replaced():
    x = sb.full(1000, 7.0)
    view = np.asarray(x)
    x[:] = 0
    reusing = [sb.full(1000, 1.0) for _ in range(4)]
    assert (view == 7).all()
    assert not any(np.shares_memory(view, each) for each in reusing)


def test_a_value_may_be_a_list_or_on_the_host(device):
    x = sb.zeros((2, 2), dtype=sb.int32, device=device)
    x[0] = [1, 2]
    x[1] = np.float32([[3.5, 4]])
    assert (x.tolist(), x.dtype, x.device) == ([[1, 2], [3, 4]], sb.int32, device)


def test_a_failed_assignment_changes_nothing():
    x = vector()
    with pytest.raises(IndexError):
        x[[0, 3]] = 0
    with pytest.raises(sb.ShapeError):
        x[:2] = x
    with pytest.raises((TypeError, AttributeError)):
        del x[0]
    assert x.tolist() == [1, 2, 3]


@dataclasses.dataclass
class Record:
    value: object


def bump(x):
    x[0] += 1


def to_an_argument(x, y, inner):
    x[0] += y[1]


def and_returned(x, y, inner):
    before = x[...]
    x[1] = x[1] * 2
    return before, x, x, y + 0


def in_containers(x, y, inner):
    state = y if isinstance(y, dict) else {"a": y, "b": Record(x)}
    state["a"][0] += 1
    state["b"].value[2] -= state["a"][0]
    state["a"], state["b"].value = state["b"].value, state["a"]
    return state["a"] + 0


def through_another_function(x, y, inner):
    local = vector()
    inner(local, local)
    inner(x, y)
    return local + y


def under_a_mask(x, y, inner):
    x[y > 2] = y[0]
    y[x > 1] = -1


def to_a_constant_of_its_own(x, y, inner):
    table = vector()
    cycle = [table]
    cycle.append(cycle)
    table[0] = x[0]
    return table


def history(f, inner):
    x, y = vector(), vector(4.0, 5.0, 6.0)
    state = {"a": y, "b": Record(x)}
    pairs = [(x, x), (x, y), (y, x), (y, y), (x, y)]
    if f.__name__ == "in_containers":
        pairs += [(x, state), (y, state), (y, state)]
    for a, b in pairs:
        result = f(a, b, inner)
        results = result if isinstance(result, tuple) else (result,)
        arrays = [each for each in (x, y, state["a"], *results) if each is not None]
        yield [(each.tolist(), each is x, each is y) for each in arrays]


@pytest.mark.parametrize("shapeless", [False, True])
@pytest.mark.parametrize(
    "f",
    [
        to_an_argument,
        and_returned,
        in_containers,
        through_another_function,
        under_a_mask,
        to_a_constant_of_its_own,
    ],
)
def test_compiled_does_what_eager_does(f, shapeless):
    def inner(a, b, _=None):
        a[0] += 1
        b[1] += a[0]

    expected = list(history(f, inner))
    assert list(history(sb.compile(f, shapeless=shapeless), sb.compile(inner))) == expected


def test_one_object_twice_costs_a_trace_only_where_it_matters():
    x, y = vector(), vector()
    reads, writes = sb.compile(lambda a, b, _: a + b), sb.compile(to_an_argument)
    for f in (reads, writes):
        for pair in [(x, y), (x, x), (y, x), (y, y)]:
            f(*pair, None)
    assert (reads.stats().traces, writes.stats().traces) == (1, 2)


def test_questions_and_preparing_assign_nothing():
    x = sb.zeros(3)
    for ask in ("prepare", "explain", "kernel_count"):
        getattr(sb.compile(to_an_argument), ask)(x, x, None)
    assert sb.audit(bump, x).ok
    assert x.tolist() == [0, 0, 0]


def test_a_donated_argument_is_updated_in_place():
    f, x = sb.compile(bump, donate="x"), sb.zeros(1000).copy()
    address = np.asarray(x).ctypes.data
    for _ in range(3):
        f(x)
    assert (x[:2].tolist(), np.asarray(x).ctypes.data) == ([3, 0], address)


def test_into_gives_an_argument_memory_of_its_own():
    f = sb.compile(lambda x: bump(x) or x)
    x, out = sb.zeros(2), np.zeros(2, np.float32)
    f.into(out, x)
    f.into(out, sb.ones(2))
    assert (x.tolist(), out.tolist()) == ([1, 0], [2, 1])
    with pytest.warns(sb.errors.TraceWarning, match="no output .* argument 'x'"):
        sb.compile(lambda x: bump(x) or x * 2).into(out, x)
    assert x.tolist() == [1, 0]


@pytest.mark.parametrize("is_warm", [False, True])
def test_another_librarys_array_is_refused(is_warm):
    f, memory = sb.compile(bump), np.zeros(3, np.float32)
    if is_warm:
        f(sb.zeros(3))
    with pytest.raises(sb.errors.TypeError, match=r"bump: it assigns to .*ndarray\) in argument 'x'"):
        f(memory)
    assert not memory.any()


class Model:
    def __init__(self):
        self.weight = vector()

    @sb.compile
    def apply(self, x):
        return x * self.weight

    @sb.compile
    def train(self, x):
        self.weight[0] = x[0]


def test_a_captured_array_is_refused_and_left_as_it_was():
    model = Model()

    def fails(x):
        model.weight[0] = x[0]
        raise KeyError

    calls = [
        model.train,
        sb.compile(lambda x: bump(model.weight)),
        sb.compile(lambda x: sb.compile(bump)(model.weight)),
        lambda x: sb.compile(lambda m: bump(m.weight))(model),
    ]
    for call in calls:
        with pytest.raises(
            sb.TraceError, match=r"assigns to an array \(float32, shape \(3,\)\) that outlives"
        ):
            call(vector(7.0))
        assert model.weight.tolist() == [1, 2, 3]
    with pytest.raises(KeyError):
        sb.compile(fails)(vector(7.0))
    assert model.weight.tolist() == [1, 2, 3]


def test_an_object_whose_array_was_assigned_to_has_changed():
    model, x = Model(), vector()
    f = sb.compile(lambda model, x: x * model.weight)
    for value in (5, 6):
        model.weight[0] = value
        assert f(model, x).tolist() == f(model, x).tolist() == [value, 4, 9]
    assert f.stats().traces == 2
    model.apply(x)
    model.weight[0] = 0
    with pytest.warns(sb.errors.TraceWarning, match=r"self\.weight has changed"):
        model.apply(x)


def test_results_share_no_object():
    class Box:
        def __init__(self):
            self.parts = [(vector(),) * 2]

    weight = vector()
    f = sb.compile(lambda x: [x + 0, x + 0, weight, vector(), Box()])
    for _ in range(3):
        *arrays, box = f(vector())
        for array in [*arrays, box.parts[0][0]]:
            assert array.tolist() == [1, 2, 3]
            array[0] = 0


def test_threads_read_and_assign_at_once():
    x, done, failures = sb.zeros(64), threading.Event(), []

    def read():
        while not done.is_set():
            for seen in (-x, x + 1, x.T, x.copy(), x):
                if not np.isfinite(np.asarray(seen)).all() or not repr(x):
                    failures.append(seen)

    def write(first):
        for position in range(first, 64, 2):
            x[position] = 1

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    threads = [threading.Thread(target=read), *(threading.Thread(target=write, args=[i]) for i in (0, 1))]
    for thread in threads:
        thread.start()
    for thread in threads[1:]:
        thread.join()
    done.set()
    threads[0].join()
    sys.setswitchinterval(interval)
    assert (failures, x.tolist()) == ([], [1] * 64)
