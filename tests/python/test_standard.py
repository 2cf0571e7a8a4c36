"""The package against the Python array API standard, as array-api-strict implements it."""

import inspect

import numpy as np
import pytest
from support import ROOT, require_module

import samebits as sb
from tools.operations.headers import read_headers

strict = require_module("array_api_strict")

ABSENT = {"imag"}  # there are no complex dtypes
STANDARD = {
    name
    for name in strict.__all__
    if inspect.isfunction(getattr(strict, name)) and "array_api_strict" not in name
}
MORE_PARAMETERS = {
    "astype": {"saturate"},
    "matmul": {"dtype", "experts"},
    "tensordot": {"dtype"},
    "vecdot": {"dtype"},
}
MORE_DEFAULTS = {"expand_dims": {"axis"}, "squeeze": {"axis"}}
# Optional operands, which go by position too, as they do in every other library.
OPTIONAL_OPERANDS = {"layer_norm": {"weight", "bias"}, "rms_norm": {"weight"}, "rope": {"positions"}}
# NumPy's own spellings take their axes as NumPy does.
OPTIONAL_OPERANDS |= {
    "concatenate": {"axis"},
    "cumsum": {"axis"},
    "flatten": {"start_axis", "end_axis"},
    "transpose": {"axes"},
}

OPERATIONS = {
    function.name
    for section in read_headers(ROOT / "include")
    for operation in section.operations
    for function in operation.python
    if not operation.namespace and not function.is_method
}

# A release promises these too, so nothing but a declared operation gets here by accident.
EXTENSIONS = """
    Array AuditError AuditReport Bounds Varying
    Compiled DType Device DeviceError Difference Error KernelError
    OutOfMemoryError Quantized ShapeError Stats Support TraceError TypeSupport audit bfloat16 compile
    devices
    errors float16 float8_e4m3fn float8_e5m2 missing_devices random set_thread_count stream
    release_memory synchronize thread_count typing
    custom_jvp custom_vjp disable_compile enable_compile grad jvp register_pytree_node scan tree_leaves
    stop_gradient tree_map value_and_grad vjp vmap while_loop
    Bundle Exporter FileError LoadedFunction export lang load
"""


def parameters_of(name):
    return inspect.signature(getattr(sb, name)).parameters


def test_the_public_names_are_the_standards_and_the_listed_ones():
    assert {name for name in STANDARD if not hasattr(sb, name)} == ABSENT
    public = {name for name in dir(sb) if not name.startswith("_")} - {"llm", "torch"}  # there once imported
    assert public - OPERATIONS - (set(strict.__all__) - {"Device"}) == set(EXTENSIONS.split())


@pytest.mark.parametrize("name", sorted(STANDARD - ABSENT))
def test_a_signature_is_the_standards(name):
    ours, theirs = parameters_of(name), inspect.signature(getattr(strict, name)).parameters

    def by_position(parameters):
        return [key for key, parameter in parameters.items() if parameter.kind != parameter.KEYWORD_ONLY]

    assert by_position(ours) == by_position(theirs)
    assert set(ours) == set(theirs) | MORE_PARAMETERS.get(name, set())
    for key, expected in theirs.items():
        assert ours[key].kind == expected.kind, key
        if key not in MORE_DEFAULTS.get(name, ()):
            is_placeholder = type(expected.default).__module__.startswith("array_api_strict")
            assert ours[key].default == (None if is_placeholder else expected.default), key


@pytest.mark.parametrize("name", sorted(OPERATIONS - STANDARD))
def test_an_extension_follows_the_standards_conventions(name):
    for key, parameter in parameters_of(name).items():
        if key in ("x", "x1", "x2"):
            assert parameter.kind == parameter.POSITIONAL_ONLY
        if parameter.default is not parameter.empty:
            is_operand = key in OPTIONAL_OPERANDS.get(name, ())
            assert parameter.kind == (
                parameter.POSITIONAL_OR_KEYWORD if is_operand else parameter.KEYWORD_ONLY
            )


@pytest.mark.parametrize("call", ["sb.sort(x, 0)", "sb.sum(x, 0)", "sb.exp(x=x)", "sb.reshape(x=x, shape=2)"])
def test_a_call_is_held_to_the_signature(call):
    with pytest.raises(TypeError, match=r", /"):
        eval(call, {"sb": sb, "x": sb.ones(2)})


def test_astype_copies_unless_told_not_to():
    memory = np.ones(3, np.float32)
    assert not np.shares_memory(sb.astype(memory, sb.float32), memory)
    assert np.shares_memory(sb.astype(memory, sb.float32, copy=False), memory)


def test_a_trace_keeps_no_copy_of_a_weight_that_it_casts():
    memory = np.ones(3, np.float32)
    weight, casts = sb.asarray(memory), []
    sb.compile(lambda x: casts.append(weight.astype(x.dtype)) or x)(sb.ones(3))
    assert np.shares_memory(casts[0], memory)


@pytest.mark.parametrize(("index", "shape"), [(..., (4, 6)), (np.s_[:, :2], (6, 2, 1)), (np.s_[:0], (0,))])
def test_reshape_without_a_copy_gives_a_view(index, shape):
    memory = np.ones((6, 4), np.float32)[index]
    assert np.shares_memory(sb.reshape(memory, shape, copy=False), memory) == (memory.size > 0)
    assert not np.shares_memory(sb.reshape(memory, shape, copy=True), memory)


def test_the_library_describes_itself(device):
    assert sb.ones(1).__array_namespace__(api_version=sb.__array_api_version__) is sb
    info = sb.__array_namespace_info__()
    assert set(info.capabilities()) == set(strict.__array_namespace_info__().capabilities())
    rank = info.capabilities()["max dimensions"]
    assert sb.zeros((1,) * rank).ndim == rank
    with pytest.raises(sb.ShapeError):
        sb.zeros((1,) * (rank + 1))
    assert info.default_device() == sb.ones(1).device
    assert device in info.devices()
    assert info.default_dtypes()["real floating"] == sb.asarray(1.0).dtype
    assert info.dtypes(kind="real floating") == {"float32": sb.float32, "float64": sb.float64}
