"""What users of NumPy, SciPy and scikit-learn expect of an array."""

import pickle

import ml_dtypes
import numpy as np
import pytest
from support import DTYPES, assert_same_bits, normal, require_module, run_python

import samebits as sb


def on_reference(x):
    return sb.asarray(x, device="reference")


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max", "any", "all"])
def test_numpys_reductions_give_our_bits(name):
    x, theirs, ours = on_reference(normal(3, 50)), getattr(np, name), getattr(sb, name)
    for options in ({}, {"axis": 1}, {"axis": (0, 1), "keepdims": True}):
        assert_same_bits(theirs(x, **options), ours(x, **options))
    assert_same_bits(sb.compile(lambda x: theirs(x, 0))(x), ours(x, axis=0))
    with pytest.raises(TypeError, match="'out': expected None"):
        theirs(x, out=np.zeros(()))


def test_numpys_keywords():
    x = on_reference(normal(50))
    assert_same_bits(np.std(x, ddof=1), sb.std(x, correction=1))
    assert_same_bits(np.var(x, correction=1), sb.var(x, correction=1))
    assert_same_bits(np.mean(x, dtype=np.float64), sb.mean(x.astype(sb.float64)))
    assert_same_bits(np.sum(x, dtype=np.float64), sb.sum(x, dtype=sb.float64))
    with pytest.raises(ValueError, match="only one"):
        x.var(ddof=1, correction=1)
    with pytest.raises(TypeError, match="not int32"):
        np.mean(x, dtype=np.int32)
    host = np.asarray(x)
    for name in ("argmax", "argmin", "cumsum", "sort", "ravel", "nonzero", "ptp", "median", "transpose"):
        assert_same_bits(getattr(np, name)(x), getattr(np, name)(host), name)


def test_a_dtype_equals_numpys():
    for ours in DTYPES:
        for other in DTYPES:
            for theirs in (other, other.dtype, other.dtype.type):
                assert (ours == theirs, theirs == ours, ours != theirs) == (ours is other,) * 2 + (
                    ours is not other,
                )
        assert pickle.loads(pickle.dumps(ours)) is ours
    assert all(sb.float32 != other for other in (None, 11, float, "float32", np.floating, np.dtype(">f4")))
    assert {np.dtype("float32"): 1}[sb.float32] == {sb.int8: 1}[np.dtype("int8")] == 1
    assert len(set(DTYPES)) == len(DTYPES)


def test_a_value_may_have_more_axes_of_size_one():
    x, value = on_reference(np.zeros((2, 2), np.float32)), on_reference([[[1.0, 2.0]]])
    assert sb.slice_update(x, 1, value).tolist() == x.at[[1]].add(value).tolist() == [[0, 0], [1, 2]]
    with pytest.raises(sb.ShapeError):
        sb.slice_update(x, 1, x)


@pytest.mark.parametrize(
    "call", ["x.sum(2)", "sb.concat([x], axis=-3)", "sb.sort(x, axis=2)", "x.flatten(2)"]
)
def test_a_bad_axis_is_an_index_error_too(call):
    f = eval(f"lambda x: {call}")
    for each in (f, sb.compile(f)):
        with pytest.raises(IndexError, match="out of range") as caught:
            each(sb.ones((2, 2)))
        assert isinstance(caught.value, sb.ShapeError)


def test_numpys_spellings():
    host = np.arange(24).reshape(2, 3, 4)
    x = on_reference(host)
    for call in [
        "xp.concatenate([x, x])",
        "xp.concatenate((x, x), 2)",
        "xp.concatenate([x, x[0]], None)",
        "xp.transpose(x)",
        "xp.transpose(x, (0, -1, 1))",
        "x.transpose()",
        "x.transpose(1, 0, 2)",
        "x.transpose([2, 0, 1])",
        "x.flatten()",
        "xp.cumsum(x)",
        "x.cumsum(1)",
    ]:
        assert_same_bits(eval(call, {"xp": sb, "x": x}), eval(call, {"xp": np, "x": host}), call)
    assert [sb.flatten(*each).shape for each in [(x, 0, 1), (x, 1, 1), (x[0, 0, 0],)]] == [
        (6, 4),
        x.shape,
        (1,),
    ]
    for bad in (lambda: x.flatten(2, 1), lambda: x.transpose(0, 1)):
        with pytest.raises(sb.ShapeError):
            bad()


def test_allclose():
    values = np.float32([0, 1e-9, 1, 1.000005, 1.1, np.inf, -np.inf, np.nan])
    for options in ({}, {"rtol": 0.095, "atol": 0}, {"equal_nan": True}):
        for a in values:
            ours = [bool(sb.allclose(on_reference([a, 1]), on_reference([b, 1]), **options)) for b in values]
            assert ours == [np.allclose(a, b, **options) for b in values]
    large = on_reference([2**62, -(2**63)])
    assert sb.allclose(large, large + 1, rtol=0, atol=1)
    assert not sb.allclose(large + 1, large, rtol=0)
    assert not sb.allclose(large, large - 1, rtol=0, atol=1)
    assert [
        bool(sb.allclose(on_reference([True]), b, atol=atol)) for b, atol in [(False, 0), (False, 1)]
    ] == [0, 1]


def running_products(x):
    result = x.copy()
    if len(x) > 1:
        result[1::2] = running_products(x[:-1:2] * x[1::2])
        result[2::2] *= result[1:-1:2]
    return result


def test_a_running_product_depends_only_on_the_elements_up_to_it():
    x = 1 + normal(1100, 2) / 16
    expected = running_products(x)
    for length in (0, 1, 2, 3, 8, 9, 1100):
        assert_same_bits(sb.cumulative_prod(on_reference(x[:length]), axis=0), expected[:length])
    narrow = x[:40, 0].astype(ml_dtypes.bfloat16)
    expected = running_products(narrow.astype(np.float32)).astype(narrow.dtype)
    assert_same_bits(sb.cumulative_prod(on_reference(narrow)), expected)
    small = np.int8([[100, -3, 0, 5]])
    for options in ({"include_initial": True}, {"dtype": np.int8}):
        ours = sb.cumulative_prod(on_reference(small), axis=1, **options)
        assert_same_bits(ours, np.cumulative_prod(small, axis=1, **options))


def test_one_trace_serves_running_products_up_to_a_power_of_two():
    f, x = sb.compile(sb.cumulative_prod, shapeless=True), 1 + normal(15) / 16
    for length in (9, 12, 15):
        assert_same_bits(f(x[:length]), running_products(x[:length]))
    assert f.stats().traces == 1


SIZES = {"i": 2, "j": 3, "k": 4, "l": 5, "B": 2, "z": 0}


@pytest.mark.parametrize(
    "subscripts",
    [
        "ij",
        "ji",
        "ij->",
        "ij->j",
        "ii",
        "ii->i",
        "iji->ji",
        "iii",
        "i,i",
        "i,j",
        ",i->",
        "ij,jk",
        "kj,jB",
        "ij,ij->i",
        "Bij,Bkj->kBi",
        "ijk,kjl",
        "ij,kl->li",
        "ij,jk,kl",
        "ik,kj,k->ij",
        "ij,kl,jk",
        "Bi,ij,Bj->B",
        "...j,jk",
        "i...,...",
        "...ij,...jk->k...i",
        "iz,zk",
        "zi,ik",
        "iij,jkk",
    ],
)
def test_einsum_means_what_numpys_does(subscripts):
    rng, batches = np.random.default_rng(0), iter([(3, 1), (2,)])
    operands = []
    for term in subscripts.partition("->")[0].split(","):
        before, dots, after = term.partition("...")
        shape = (*map(SIZES.get, before), *(next(batches) if dots else ()), *map(SIZES.get, after))
        operands.append(np.asarray(rng.integers(-9, 9, shape, np.int32)))
    assert_same_bits(sb.einsum(subscripts, *map(on_reference, operands)), np.einsum(subscripts, *operands))


def test_einsum_has_the_documented_order():
    a, b, c = (on_reference(normal(*shape, seed=i)) for i, shape in enumerate([(3, 70), (70, 40), (40, 2)]))
    assert_same_bits(sb.einsum("ij,jk,kl", a, b, c), (a @ b) @ c)
    assert_same_bits(sb.einsum("ij,kl,jk", a, c, b), (a @ b) @ c)
    assert_same_bits(sb.einsum("ik,kj,k->ij", a, b, a[0]), (a * a[0]) @ b)
    assert_same_bits(sb.einsum("ij,jk->i", a, b), a @ b.sum(1))
    assert_same_bits(sb.einsum("ij,ji", b, b.T), sb.vecdot(b.flatten(), b.flatten()))
    assert_same_bits(sb.einsum("ij,j", a, a[0, :1]), a @ sb.broadcast_to(a[0, 0], 70))
    x, y = a.astype(sb.bfloat16), b.astype(sb.bfloat16)
    assert_same_bits(sb.einsum("ij,jk", x, y), x @ y)
    assert_same_bits(sb.einsum("ij,jk", x, y, dtype=sb.float32), sb.matmul(x, y, dtype=sb.float32))


def test_einsum_is_the_kernel_of_matmul():
    q, k = sb.ones((2, 3, 64, 32)), sb.ones((2, 3, 48, 32))
    f = sb.compile(lambda q, k: sb.einsum("bhqd,bhkd->bhqk", q, k))
    assert f.source("llvm", q, k) == sb.compile(lambda q, k: q @ k.mT).source("llvm", q, k)


@pytest.mark.parametrize(
    ("subscripts", "message"),
    [
        ("ij,jk", "names 2 operands, but there are 1"),
        ("i", r"'i' does not fit the shape \(2, 3\)"),
        ("i.j", "only letters"),
        ("ij->i->i", "only letters"),
        ("ij->k", "no operand .* has 'k'"),
        ("ij->ii", "repeats 'i'"),
        ("...j->j", "needs '...'"),
        ("ii", "unequal axes"),
    ],
)
def test_bad_subscripts(subscripts, message):
    with pytest.raises(sb.errors.ValueError, match=message):
        sb.einsum(subscripts, sb.ones((2, 3)))


def test_einsum_refuses_sizes_and_dtypes_that_do_not_fit():
    x = sb.ones((2, 3))
    with pytest.raises(sb.ShapeError, match="'j' has the sizes 3 and 2"):
        sb.einsum("ij,jk", x, x)
    with pytest.raises(TypeError, match="bools"):
        sb.einsum("ij->i", x > 0)
    with pytest.raises(TypeError, match="floats in int32"):
        sb.einsum("ij->i", x, dtype=sb.int32)


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (0, 1, "int64"),
        (-128, 128, "int8"),
        (7, 2**32, "uint32"),
        (-(2**63), 2**63 - 1, "int64"),
        (5, 3 << 61, "uint64"),
    ],
)
def test_randint_follows_its_definition(low, high, dtype):
    keys = sb.random.split(sb.random.key(1, device="reference"), 2)
    halves = np.asarray(sb.random.bits(keys, (3, 20, 2), dtype=sb.uint64)).astype(object)
    expected = low + ((halves[..., 0] << 64 | halves[..., 1]) * (high - low) >> 128)
    assert_same_bits(sb.random.randint(keys, (3, 20), low, high, dtype=dtype), expected.astype(dtype))


def test_randint_takes_symbolic_bounds_and_refuses_bad_ones():
    key = sb.random.key(1, device="reference")
    f = sb.compile(lambda key, n: sb.random.randint(key, (n,), -n, n, dtype=sb.int16), shapeless=True)
    for n in (5, 300):
        assert_same_bits(f(key, n), sb.random.randint(key, (n,), -n, n).astype(sb.int16))
    assert f.stats().traces == 1
    for low, high, dtype in [(3, 3, "int8"), (0, 129, "int8"), (-129, 0, "int8"), (-1, 1, "uint64")]:
        with pytest.raises(ValueError, match="the range from"):
            sb.random.randint(key, (), low, high, dtype=dtype)
    with pytest.raises(TypeError, match="integers"):
        sb.random.randint(key, (), 0, 1, dtype=sb.float32)


def test_permutation_follows_its_definition():
    keys, x = sb.random.split(sb.random.key(1, device="reference"), 2), normal(3, 30)
    orders = np.argsort(np.asarray(sb.random.bits(keys, (30,), dtype=sb.uint64)), stable=True)
    assert_same_bits(sb.random.permutation(keys, 30), orders)
    assert_same_bits(sb.random.permutation(keys[0], np.int32(30)), orders[0])
    assert_same_bits(sb.random.permutation(keys, on_reference(x), axis=1), [x[:, order] for order in orders])
    assert sb.random.permutation(keys[0], 0).shape == (0,)


def test_scipy_and_scikit_learn_in_array_api_mode():
    """In a process of its own, since SciPy reads its variable when it is imported."""
    require_module("sklearn")
    run_python(
        """
        import scipy.special, scipy.stats, sklearn, sklearn.metrics, sklearn.preprocessing

        sklearn.set_config(array_api_dispatch=True)
        host = np.random.default_rng(0).standard_normal((20, 4), np.float32)
        host[:, 2] = 3
        for f in [
            scipy.special.logsumexp,
            lambda x: scipy.special.logsumexp(x, axis=1, b=abs(x)),
            lambda x: scipy.stats.zscore(x, axis=1, ddof=1),
            sklearn.preprocessing.StandardScaler().fit_transform,
        ]:
            x = sb.asarray(host, device="reference")
            ours = f(x)
            assert isinstance(ours, sb.Array) and ours.dtype == sb.float32, ours
            np.testing.assert_allclose(np.asarray(ours), f(host), rtol=1e-5, atol=1e-6)
            assert np.array_equal(x, host)
        labels = [sb.asarray(each, device="reference") for each in ([0, 2, 1, 1], [0, 2, 2, 1])]
        assert sklearn.metrics.accuracy_score(*labels) == 0.75
        """,
        SCIPY_ARRAY_API="1",
    )
