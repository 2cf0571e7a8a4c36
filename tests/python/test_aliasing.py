"""Which arrays share memory, and so what a donation or an output may change."""

import itertools

import numpy as np
import pytest
from support import assert_same_bits

import samebits as sb

VALUES = np.float32([1, 2, 3])
overwrite = sb.compile(lambda x: sb.slice_update(x, slice(None), 9), donate=0)


def values_on(device):
    return sb.asarray(VALUES.copy(), device=device)


@pytest.mark.parametrize("shapeless", [False, True])
@pytest.mark.parametrize(
    "equal_to",
    [
        lambda x: x.copy(),
        lambda x: sb.asarray(x, copy=True),
        lambda x: x.astype(x.dtype),
        lambda x: sb.sum(x[:, None], axis=1),
        lambda x: sb.where(sb.ones(3, dtype=sb.bool), x, 0),
    ],
)
def test_donating_a_result_leaves_the_argument_that_it_equals(device, equal_to, shapeless):
    x = values_on(device)
    overwrite(sb.compile(equal_to, shapeless=shapeless)(x))
    assert_same_bits(x, VALUES)


def test_donating_a_result_changes_no_later_call(device):
    captured = values_on(device)
    for function in (lambda: captured, captured.copy, lambda: values_on(device)):
        compiled = sb.compile(function)
        overwrite(compiled())
        assert_same_bits(compiled(), VALUES)
    assert_same_bits(captured, VALUES)


def test_equal_updates_of_a_donated_array_are_separate_results(device):
    twice = sb.compile(lambda x: [sb.slice_update(x, 1, 5) for _ in range(2)], donate=0)
    first, second = twice(values_on(device))
    overwrite(first)
    assert second.tolist() == [1, 5, 3]


def test_an_argument_that_is_returned_as_it_is_costs_nothing():
    assert sb.compile(lambda x: (x, x)).kernel_count(VALUES) == 0


def test_only_memory_that_overlaps_stops_a_donation_or_an_output():
    fill = sb.compile(lambda x, other: sb.slice_update(x, slice(None), 9), donate=0)
    pair = sb.compile(lambda a, b: (a + 1, b + 2))
    stretches = [slice(start, stop) for start in range(4) for stop in range(start, 4)]
    for a, b in itertools.product(stretches, repeat=2):
        memory = np.zeros(3, np.float32)
        overlaps = np.shares_memory(memory[a], memory[b])
        fill(memory[a], memory[b])
        assert (memory[a] == (0 if overlaps else 9)).all()
        if overlaps:
            with pytest.raises(ValueError, match="share memory"):
                pair.into((memory[a], memory[b]), VALUES[a], VALUES[b])
        else:
            pair.into((memory[a], memory[b]), VALUES[a], VALUES[b])
            assert_same_bits(memory[a], VALUES[a] + 1)
            assert_same_bits(memory[b], VALUES[b] + 2)


def test_an_overwritten_array_and_its_views_are_refused(device):
    x = values_on(device)
    view = x[1:]
    reads_it = sb.compile(lambda: x + 1)
    reads_it()
    first = overwrite(x)
    if device.name == "reference":  # which overwrites nothing
        assert_same_bits(x, VALUES)
        return
    for use in (lambda: overwrite(x), lambda: x + 1, view.sum, x[::-1].copy, reads_it):
        with pytest.raises(ValueError, match="was donated to a call that overwrote it"):
            use()
    for read in (x.tolist, view[0].item, lambda: x.to_device("reference")):
        with pytest.warns(sb.errors.TraceWarning, match="was donated"):
            read()
    assert "<donated>" in repr(x)
    assert overwrite(first).tolist() == [9, 9, 9]


def test_a_donation_spares_what_it_does_not_overwrite(device):
    table = sb.zeros((2, 2), device=device).copy()
    left, right = table[:, 0], table[:, 1]
    assert (overwrite(left).tolist(), right.tolist()) == ([9, 9], [0, 0])
    assert sb.compile(sb.sum, donate=0)(right).item() == sb.sum(right).item() == 0
