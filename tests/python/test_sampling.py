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
