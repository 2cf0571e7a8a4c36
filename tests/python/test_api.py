import copy
import pickle

import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, assert_same_bits, normal, require

import samebits as sb


def test_python_values_get_the_default_dtypes():
    found = [sb.asarray(value).dtype for value in (True, 1, 1.0, [True], [1], [1, 2.5], [], [[1], [2]])]
    assert found == [sb.bool, sb.int64, sb.float32, sb.bool, sb.int64, sb.float32, sb.float32, sb.int64]
    assert sb.asarray([np.float64(1)]).dtype == sb.asarray(np.float64(1)).dtype == sb.float64


def test_a_list_of_floats_is_rounded_once():
    just_above_a_tie = 1 + 2**-8 + 2**-40
    assert sb.asarray([just_above_a_tie], dtype=sb.bfloat16).tolist() == [1 + 2**-7]
    assert sb.asarray(just_above_a_tie, dtype=sb.bfloat16).item() == 1 + 2**-7


def test_large_integers_stay_exact():
    values = [1, 2**63 + 1, 2**64 - 1]
    x = sb.asarray(values, dtype=sb.uint64)
    assert x.tolist() == values
    assert x[2].item() == int(x[2]) == 2**64 - 1
    assert (x - (2**63 + 1))[1].item() == 0


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_every_dtype_goes_to_a_device_and_back(device, dtype):
    require(device, dtype)
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    x = sb.asarray(values, device=device)
    assert (x.dtype, x.shape, x.ndim, x.size, x.device) == (dtype, (2, 3, 4), 3, 24, device)
    assert_same_bits(x, values)
    assert_same_bits(x.T[::-1], values.T[::-1])
    assert_same_bits(x[:0], values[:0])
    assert_same_bits(x.to_device("reference"), values)
    assert_same_bits(pickle.loads(pickle.dumps(x)), values)
    assert x.tolist() == values.tolist()


@pytest.mark.parametrize(
    "spelling", [sb.bfloat16, "bfloat16", ml_dtypes.bfloat16, np.dtype(ml_dtypes.bfloat16)]
)
def test_spellings_of_a_dtype(spelling):
    assert sb.ones(1).astype(spelling).dtype is sb.bfloat16


def test_questions_about_dtypes():
    assert (sb.finfo(sb.bfloat16).eps, sb.finfo(sb.float8_e4m3fn).max, sb.finfo(sb.ones(1)).bits) == (
        2**-7,
        448,
        32,
    )
    assert (sb.iinfo(sb.int8).min, sb.iinfo(sb.uint64).max) == (-128, 2**64 - 1)
    assert sb.isdtype(sb.uint8, "integral")
    assert sb.isdtype(sb.float16, ("bool", "real floating"))
    assert sb.isdtype(sb.float32, np.float32)
    assert not sb.isdtype(sb.bool, "numeric")
    assert sb.result_type(sb.float16, sb.bfloat16) == sb.float32
    assert sb.can_cast(sb.uint8, sb.int16)
    assert not sb.can_cast(sb.uint64, sb.int64)
    assert (str(sb.float32), repr(sb.float32), np.dtype(sb.float32)) == (
        "float32",
        "samebits.float32",
        np.float32,
    )


@pytest.mark.parametrize("number", [True, 1, 1.0, np.float64(1)], ids=repr)
@pytest.mark.parametrize("dtype", [sb.bool, sb.int8, sb.uint32, sb.bfloat16, sb.float64], ids=str)
def test_result_type_is_that_of_the_operations(dtype, number):
    x = sb.ones(1, dtype=dtype, device="reference")
    assert sb.result_type(x, number) == sb.where(True, x, number).dtype


EXPRESSIONS = """
    x + y; 2 - x; x * 0.5; 1 / y; x // y; x % y; -x; +x; abs(x); x < y; 1 <= x; x == x; x != y; x > 0; x >= y
    i & 6; 6 | i; i ^ i; i << 1; 64 >> i; ~i; i ** 2; 2 ** i; i @ i.T; i.mT; i.reshape(4, 3); i.reshape((-1,))
    x[1]; x[-1, 2]; x[:, ::-2]; x[None, ..., 1]; x[1:100]; x[[2, 0]]; x[[]]; x[np.int64(1)]; x[:, i[0]]; x[()]
    i.sum(); i.sum(0); xp.sum(i, axis=(0, 1), keepdims=True); xp.prod(i, axis=1); x.max(axis=-1); xp.min(x)
    xp.argmax(x, axis=1); x.argmin(); xp.any(i, axis=0); xp.all(i); xp.count_nonzero(i, axis=0)
    xp.cumulative_sum(i, axis=1, include_initial=True); xp.vecdot(i, i); xp.matmul(i.T, i)
    xp.where(x < y, x, 0); xp.clip(x, -1, 1); xp.clip(x, max=0); xp.maximum(x, y); xp.astype(x, xp.int8)
    xp.concat([x, y], axis=1); xp.concat((x, y), axis=None); xp.stack([x, y], axis=-1); xp.unstack(x)[1]
    xp.split(x, 2, axis=1)[1]; xp.split(x, [1, 2])[2]; xp.expand_dims(x, axis=1); xp.squeeze(x[:1], axis=0)
    xp.permute_dims(x, (1, 0)); xp.moveaxis(x, 0, 1); xp.flip(x, axis=0); xp.roll(x, 5)
    xp.roll(x, 1, axis=(0, 1)); xp.broadcast_to(x, (2, 3, 4)); xp.broadcast_arrays(x[0], y)[0]
    xp.tile(x, (2, 1)); xp.repeat(x, 2, axis=0); xp.pad(x, 1); xp.pad(x, (1, 2))
    xp.pad(x, ((0, 1), (2, 0)), constant_values=7); xp.tril(x); xp.triu(x, k=1); xp.take(x, i[0], axis=1)
    xp.take_along_axis(x, i % 4, axis=1); xp.zeros_like(x); xp.full_like(i, 3)
    x + xp.ones(4, dtype=xp.float32); i + xp.arange(4); i[0, :3] * xp.arange(1, 7, 2)
    x * xp.eye(3, 4, k=1, dtype=xp.float32); x * np.float32(3); np.float32(3) * x
    x + xp.linspace(0, 3, 4, dtype=xp.float32); i * xp.full((3, 1), 2)
    xp.sort(x); xp.sort(x, axis=0); xp.argsort(i % 3, stable=True)
    xp.diff(x); xp.diff(i, axis=0, n=2, prepend=i[1:], append=i[:1]); xp.meshgrid(x[0], y[1, :2], x[2, 1:])[1]
    xp.meshgrid(x[0], y[1, :2], indexing="ij")[0]; xp.tensordot(i, i); xp.tensordot(i, i, axes=([0], [-2]))
    xp.searchsorted(xp.sort(x[0]), y); xp.searchsorted(i[1], 5, side="right"); xp.isin(i, i.T * 3)
    xp.searchsorted(x[0], y, sorter=xp.argsort(x[0])); xp.isin(i, 3, invert=True); xp.isin(4, i)
"""


@pytest.mark.parametrize(
    "line", EXPRESSIONS.strip().splitlines(), ids=lambda line: line.split(";")[0].strip()
)
def test_spellings_mean_what_they_do_in_numpy(device, line):
    require(device, sb.int64)
    values = {"x": normal(3, 4), "y": normal(3, 4, seed=1), "i": np.arange(12).reshape(3, 4)}
    arrays = {name: sb.asarray(value, device=device) for name, value in values.items()}
    expressions = [expression.strip() for expression in line.split(";")]

    def evaluate(xp, **names):
        return {text: eval(text, {"xp": xp, "np": np, **names}) for text in expressions}

    for results in (evaluate(sb, **arrays), sb.compile(evaluate)(sb, **arrays)):
        for text, expected in evaluate(np, **values).items():
            np.testing.assert_array_equal(np.asarray(results[text]), expected, text, strict=True)


def test_numpy_arrays_on_either_side():
    a = normal(5)
    x = sb.asarray(a)
    for result, expected in [(a - x, a - a), (x * a, a * a), (a < x, a < a), (sb.negative(a), -a)]:
        assert isinstance(result, sb.Array)
        assert_same_bits(result, expected)


def test_an_array_as_a_python_value(device):
    x = sb.asarray([[1.5, 0], [3, 4]], device=device)
    assert (len(x), float(x[0, 0]), int(x[0, 0]), bool(x[0, 1]), f"{x[0, 0]:.2f}") == (
        2,
        1.5,
        1,
        False,
        "1.50",
    )
    assert [row.tolist() for row in x] == [[1.5, 0], [3, 4]]
    assert "abc"[sb.asarray(1, dtype=sb.int32, device=device)] == "b"
    assert all(part in repr(x) for part in ("1.5", "float32", device.name))
    assert x.__array_namespace__() is sb
    assert (x == None) is False  # noqa: E711
    assert_same_bits(copy.deepcopy(x), x)


def test_repr_reads_only_the_elements_that_it_shows(device):
    row = sb.arange(7, dtype=sb.int16, device=device)[::-1]
    text = repr(sb.broadcast_to(row, (2**40, 7)))
    assert text.count("[6, 5, 4, ..., 2, 1, 0]") == 6


def test_augmented_assignment_leaves_the_old_array_alone():
    x = old = sb.asarray([1, 2])
    x += 1
    assert (x.tolist(), old.tolist()) == ([2, 3], [1, 2])


def test_slice_update(device):
    x = sb.zeros((2, 3), device=device)
    assert sb.slice_update(x, np.s_[1, ::2], 5).tolist() == [[0, 0, 0], [5, 0, 5]]
    assert not x.any()


def test_a_built_in_function_takes_a_donation():
    memory = np.zeros(3, np.float32)
    sb.compile(sb.slice_update, donate=0)(memory, 1, 5.0)
    assert memory.tolist() == [0, 5, 0]


def test_a_device_describes_itself(device):
    assert sb.Device(str(device)) == device == device.name
    assert {device: 1}[device.name] == 1
    assert device in sb.devices()
    assert device.description
    assert device.support(sb.float32).arithmetic == sb.Support.native
    assert pickle.loads(pickle.dumps(device)) == device
    sb.synchronize(device)
    sb.synchronize()


def test_random_numbers_depend_on_the_key_alone(device):
    require(device, sb.int64)

    def draw(seed, device):
        first, second = sb.random.split(sb.random.key(seed, device=device))
        logits = sb.random.normal(first, (3, 50)) + sb.random.uniform(second, 50, low=-1)
        return logits, sb.random.categorical(sb.random.fold_in(second, 7), logits), sb.random.bits(first)

    compiled = sb.compile(draw)
    for seed in (1, 2):
        for result, expected in zip(compiled(seed, device), draw(seed, "reference"), strict=True):
            assert_same_bits(result, expected)
    assert compiled(1, device)[2].item() != compiled(2, device)[2].item()
    assert compiled.stats().traces == 1


def test_top_k_and_sampling(device):
    require(device, sb.int64)
    logits, key = sb.asarray([[0.0, 3.0, 1.0, 2.0]], device=device), sb.random.key(0)
    assert [part.tolist() for part in sb.top_k(logits, 2)] == [[[3, 2]], [[1, 3]]]
    for only_the_best in ({"temperature": 0}, {"top_k": 1}, {"top_p": 0.1}, {"min_p": 0.9}):
        assert sb.sample(key, sb.broadcast_to(logits, (20, 4)), **only_the_best).tolist() == [1] * 20


def test_release_memory_keeps_live_arrays(device):
    kept = -sb.arange(100_000, device=device)
    sb.release_memory(device=device)
    sb.release_memory()
    assert int(kept[-1]) == -99_999
    with pytest.raises(sb.errors.DeviceError, match="abacus"):
        sb.release_memory("abacus")
