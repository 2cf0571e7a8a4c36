import numpy as np
import pytest
from support import assert_same_bits

import samebits as sb


def cost(function):
    stats = function.stats()
    return stats.traces, stats.compiles, stats.disk_hits


def rows(count, device="cpu"):
    return sb.asarray(np.arange(4 * count, dtype=np.float32).reshape(count, 4), device=device)


def test_markers_may_be_nested_shared_and_passed_by_name(device):
    @sb.compile(shapeless=True)
    def mix(mode, pair, *, window):
        return (pair["a"] + pair["b"])[: window[0]] * (2 if mode == "double" else 1)

    pair = sb.Varying({"a": rows(1, device), "b": rows(1, device)}, {0: sb.Bounds(2, 5)})
    mix.prepare("double", pair, window=[sb.Bounds(1, 7)])
    before = cost(mix)
    for count in range(2, 6):
        x = rows(count, device)
        for end in range(1, 8):
            result = mix("double", {"a": x, "b": x}, window=[end])
            assert_same_bits(result, 4 * np.asarray(rows(count))[:end])
    assert cost(mix) == before


def test_a_size_may_be_tied_to_an_integer_and_a_method_prepared():
    class Model:
        @sb.compile(shapeless=True)
        def scale(self, x, n):
            seen.append(bool(x.shape[0] == n))
            return x * n

    seen, model, size = [], Model(), sb.Bounds(2, 9)
    model.scale.prepare(sb.Varying(rows(1), {-2: size}), size)
    assert_same_bits(model.scale(rows(7), 7), 7 * np.asarray(rows(7)))
    assert seen == [True]


def test_preparing_takes_no_memory_for_the_arrays():
    double = sb.compile(lambda x: x + x, shapeless=True)
    double.prepare(sb.Varying(rows(1), {0: sb.Bounds(2**40, 2**41)}))
    assert double.stats().traces == 1


def test_refused_values_are_left_out_but_other_errors_are_not():
    class Unsupported(ValueError):
        pass

    @sb.compile
    def picky(x, n):
        assert n != 3
        if n > 5:
            raise Unsupported("too large") if n < 100 else KeyError("a bug")
        return x + n

    picky.prepare(rows(1), sb.Bounds(0, 99))
    before = cost(picky)
    assert picky(rows(1), 4).tolist() == [[4, 5, 6, 7]] and cost(picky) == before
    with pytest.raises(Unsupported, match="too large"):
        picky.prepare(rows(1), sb.Bounds(6, 99))
    with pytest.raises(KeyError, match="a bug"):
        picky.prepare(rows(1), sb.Bounds(0, 100))


@pytest.mark.parametrize(
    ("make", "error", "text"),
    [
        (lambda: sb.Bounds(2, 1), ValueError, "hold no value"),
        (lambda: sb.Bounds(0, 1.5), TypeError, "must be an int"),
        (lambda: sb.Bounds(0, 2**63), ValueError, "does not fit"),
        (lambda: sb.Varying(rows(1), {0: (1, 2)}), TypeError, "to its Bounds"),
        (lambda: sb.Varying(3, {0: sb.Bounds(1, 2)}), TypeError, "arrays as the example"),
        (lambda: sb.Varying(rows(1), {2: sb.Bounds(1, 2)}), sb.ShapeError, "axis 2 of an array"),
    ],
)
def test_bad_markers_are_named(make, error, text):
    with pytest.raises(error, match=text):
        sb.compile(sb.negative, shapeless=True).prepare(make())


def test_a_function_is_not_prepared_inside_a_trace():
    with pytest.raises(sb.TraceError, match="cannot be prepared"):
        sb.compile(lambda x: sb.compile(sb.negative).prepare(x))(rows(1))
