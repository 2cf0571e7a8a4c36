import numpy as np
import pytest

import samebits as sb


def test_sorting_matches_numpy():
    x = np.random.default_rng(0).integers(-9, 9, (300, 3)).astype(np.float32)
    x[::7] = np.nan
    order = np.argsort(x, axis=0, kind="stable")
    np.testing.assert_array_equal(sb.argsort(x, axis=0), order, strict=True)
    np.testing.assert_array_equal(sb.sort(x, axis=0, stable=False), np.sort(x, axis=0), strict=True)


def test_ties_go_to_the_lower_index():
    x = sb.asarray([1, 3, 2, 3], device="reference")
    values, indices = sb.top_k(x, 3)
    assert np.asarray(values).tolist() == [3, 3, 2]
    assert np.asarray(indices).tolist() == [1, 3, 2]
    assert np.asarray(sb.argsort(x, descending=True)).tolist() == [1, 3, 2, 0]


def test_settings_are_run_time_values():
    def pick(keys, logits, temperature, k, p):
        return sb.sample(keys, logits, temperature=temperature, top_k=k, top_p=p, min_p=0.01)

    compiled = sb.compile(pick, shapeless=True)
    for rows, settings in ((4, (0.7, 5, 0.9)), (6, (1.3, 8, 0.6))):
        keys = sb.random.split(sb.random.key(rows, device="reference"), rows)
        logits = sb.random.normal(keys, (10 * rows,))
        np.testing.assert_array_equal(compiled(keys, logits, *settings), pick(keys, logits, *settings))
    assert compiled.stats().traces == 1


@pytest.mark.parametrize(("name", "value"), [("temperature", -1), ("top_k", 0), ("top_p", 0.0), ("min_p", 2)])
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        sb.sample(sb.random.key(0), sb.zeros(3), **{name: value})


def test_a_numpy_scalar_is_a_plain_setting():
    key, logits = sb.random.key(0, device="reference"), sb.arange(9.0, device="reference")
    expected = sb.sample(key, logits, temperature=8.0, top_k=5)
    assert sb.sample(key, logits, temperature=np.float64(8), top_k=np.int64(5)) == expected
    with pytest.raises(ValueError, match="top_k is 0"):
        sb.sample(key, logits, top_k=np.int64(0))


def test_one_trace_serves_every_batch_of_settings():
    def pick(keys, logits, temperature, k, p):
        return sb.sample(keys, logits, temperature=temperature, top_k=k, top_p=p, max_top_k=8)

    compiled = sb.compile(pick, shapeless=True)
    requests = [(0.0, 0, 1.0), (1.5, 8, 0.75), (2.0, 0, 1.0), (4.0, 3, 1.0), (0.0, 5, 0.5)]
    keys = sb.random.split(sb.random.key(1, device="reference"), len(requests))
    logits = sb.random.normal(keys, (600,))
    alone = [
        sb.sample(keys[i], logits[i], temperature=t, top_k=k or None, top_p=p).item()
        for i, (t, k, p) in enumerate(requests)
    ]
    for batch in ([0, 1, 2, 3, 4], [3, 2, 1]):
        settings = [np.array(column) for column in zip(*(requests[i] for i in batch), strict=True)]
        tokens = compiled(keys[batch].to_device("cpu"), logits[batch].to_device("cpu"), *settings)
        assert tokens.tolist() == [alone[i] for i in batch]
    assert compiled.stats().traces == 1


def test_a_greedy_row_needs_no_ranking():
    def pick(logits, temperature, k):
        return sb.sample(sb.random.key(0), logits, temperature=temperature, top_k=k, top_p=0.9, max_top_k=3)

    arguments = np.float32([[0, 1, 5, 2, 3, 4], [9, 0, 0, 0, 0, 0]]), np.float32([0, 1]), np.int32([0, 2])
    assert pick(*arguments).tolist() == sb.compile(pick)(*arguments).tolist() == [2, 0]
