import numpy as np
import pytest

import samebits as sb

x = sb.ones((2, 3), device="reference")

CASES = [
    ("x + sb.ones(4)", ValueError, r"\(2, 3\).*\(4,?\)"),
    ("sb.sum(x, axis=2)", ValueError, "axis 2"),
    ("sb.sum(x, axis=2**40)", ValueError, "out of range"),
    ("sb.sum(x, axis=1.0)", TypeError, "integer.*float"),
    ("sb.exp([1.0])", TypeError, "array or a number.*list"),
    ("x == [1, 2, 3]", TypeError, "asarray"),
    ("x & x", TypeError, "float32"),
    ("x[2]", IndexError, "2"),
    ("x[0.5]", TypeError, "float"),
    ("x[True]", TypeError, "bool"),
    ("sb.compile(lambda x: x[x > 0])(x)", RuntimeError, "mask.*where"),
    ("x.sum(True)", TypeError, "axis.*bool"),
    ("sb.reshape(sb.asarray(np.ones((2, 3))).T, 6, copy=False)", ValueError, "copy"),
    ("sb.meshgrid(x[0], indexing='yx')", ValueError, "'yx'"),
    ("sb.searchsorted(x[0], x, side='middle')", ValueError, "'middle'"),
    ("sb.tensordot(x, x, axes=([0],))", ValueError, "each array"),
    ("x.to_device('cpu', stream=1)", ValueError, "samebits.stream"),
    ("x.__array_namespace__(api_version='1.0')", ValueError, "'1.0'"),
    ("x[::0]", ValueError, "step"),
    ("x.__setitem__(0, None)", TypeError, "an array or a number"),
    ("x + 2**64", ValueError, "64 bits"),
    ("x.astype(sb.int8) + 300", ValueError, "300.*int8"),
    ("x.astype(sb.uint64) + x.astype(sb.int8)", TypeError, "uint64.*int8"),
    ("x.astype('complex64')", TypeError, "complex64"),
    ("x.astype('nonsense')", TypeError, "nonsense"),
    ("x + sb.ones(3, device='cpu')", RuntimeError, "reference.*cpu|cpu.*reference"),
    ("x.to_device('abacus')", RuntimeError, "abacus"),
    ("bool(x)", ValueError, r"\(2, 3\)"),
    ("len(x[0, 0])", TypeError, "0-d"),
    ("sb.asarray(np.ones(2, np.complex64))", TypeError, "complex64"),
    ("sb.asarray(np.array(['a']))", TypeError, "str"),
    ("sb.asarray([1, None])", TypeError, "object"),
    ("sb.asarray([[1], [1, 2]])", ValueError, "inhomogeneous"),
    ("sb.asarray([300], dtype=sb.int8)", ValueError, "300"),
    ("sb.asarray([1], copy=False)", ValueError, "copy"),
    ("sb.asarray(np.ones(1), dtype=sb.float32, copy=False)", ValueError, "copy"),
    ("sb.asarray(np.ones((1,) * 33))", ValueError, "32"),
    ("sb.zeros(-1)", ValueError, "-1"),
    ("sb.ones(2**58, device='cpu').copy()", MemoryError, "bytes"),
    ("sb.compile(lambda x: x if x.sum() > 0 else -x)(x)", RuntimeError, "traced"),
    ("sb.compile(lambda x: np.asarray(x))(x)", RuntimeError, "traced"),
    ("sb.compile(lambda x, options: x)(x, {1, 2})", TypeError, "hashable.*set"),
    (
        "sb.compile(lambda x, y: x)(x, y=[np.ones(1, complex)])",
        TypeError,
        "<lambda>: argument 'y': .*complex",
    ),
    ("sb.compile(lambda x, *more: x)(x, {1})", TypeError, "<lambda>: argument 1: "),
    ("sb.compile(lambda x: np.sin(x))(x)", RuntimeError, "<lambda>: .*NumPy.*samebits.sin"),
    ("sb.compile(lambda x: float(x[0, 0]))(x)", RuntimeError, "<lambda>: .*where.*plain number"),
    ("sb.concat([x, 'y'])", TypeError, "concat: argument 'arrays': .*str"),
    ("x.sum(axis='y')", TypeError, "sum: argument 'axis': .*str"),
    ("sb.compile(lambda x: x, donate='y')", ValueError, "'y'"),
    ("sb.compile(lambda x: x, donate=1)", ValueError, "1"),
    ("sb.compile(3)", TypeError, "int"),
    ("sb.compile(sb.exp).source('cobol', x)", ValueError, "cobol"),
    ("sb.compile(sb.exp).into(np.ones(2, np.float32), np.ones(3, np.float32))", ValueError, r"\(3,?\)"),
]


@pytest.mark.parametrize(("expression", "builtin", "message"), CASES, ids=[case[0] for case in CASES])
def test_an_error_names_its_cause_and_is_the_natural_builtin(expression, builtin, message):
    with pytest.raises(builtin, match=message) as caught:
        eval(expression, {"sb": sb, "np": np, "x": x})
    assert isinstance(caught.value, sb.Error)
    assert (x + 1).sum().item() == 12


def test_a_missing_device_gives_its_reason():
    for name, reason in sb.missing_devices().items():
        with pytest.raises(sb.DeviceError) as caught:
            sb.ones(1, device=name)
        assert str(caught.value) == reason


def test_an_index_out_of_range_is_raised_by_the_next_synchronisation(device):
    values, indices = sb.ones(4, device=device), sb.asarray([1, 4], dtype=sb.int32, device=device)
    with pytest.raises(IndexError):
        sb.synchronize(sb.take(values, indices))
    assert sb.take(values, indices - 1).tolist() == [1, 1]


def test_an_exception_in_the_function_passes_through_and_is_not_cached():
    failures = [KeyError("mine")]

    @sb.compile
    def f(x):
        if failures:
            raise failures.pop()
        return x + 1

    with pytest.raises(KeyError, match="mine"):
        f(x)
    assert f(x).sum().item() == 12


def test_a_traced_value_that_escapes_is_an_error():
    escaped = []
    sb.compile(lambda x: escaped.append(x) or x)(x)
    with pytest.raises(sb.TraceError):
        escaped[0] + 1


def test_a_list_that_holds_itself_is_a_recursion_error():
    loop = []
    loop.append(loop)
    with pytest.raises(RecursionError):
        sb.compile(lambda x, y: x)(x, loop)
    with pytest.raises(RecursionError):
        sb.compile(lambda x: loop)(x)
