import array
import ctypes
import weakref

import numpy as np
import pytest
from support import (
    DTYPES,
    assert_same_bits,
    normal,
    require_cuda,
    require_device,
    require_module,
    skip_for_lack_of,
)

import samebits as sb


@sb.compile
def fused(x):
    return x * 3 + sb.sum(x, axis=-1, keepdims=True)


def unaligned(values):
    memory = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    memory[...] = values
    return memory


def field_of_a_record(values):
    records = np.zeros(values.shape, [("tag", "u1"), ("value", values.dtype)])
    records["value"] = values
    return records["value"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "zero strides": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "reversed": lambda a: a[::-1, ::-1],
    "every other": lambda a: a[::2, 1::2],
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "odd strides": field_of_a_record,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_gives_the_bits_of_a_clean_copy(device, layout):
    awkward = LAYOUTS[layout](normal(5, 70))
    expected = fused(np.array(awkward, np.float32, order="C"))
    assert_same_bits(fused(awkward), expected)
    assert_same_bits(fused.__wrapped__(sb.asarray(awkward, device=device)), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_only_what_cannot_be_shared_is_copied(layout):
    awkward = LAYOUTS[layout](normal(5, 70))
    if layout in ("byte-swapped", "odd strides"):
        with pytest.raises(ValueError, match="copy"):
            sb.asarray(awkward, copy=False)
    else:
        assert np.shares_memory(np.asarray(sb.asarray(awkward, copy=False)), awkward)
    assert not np.shares_memory(np.asarray(sb.asarray(awkward, copy=True)), awkward)


def test_numpy_gets_a_read_only_view_unless_it_asks_for_a_copy():
    x = sb.asarray([1.0, 2.0])
    assert not np.asarray(x).flags.writeable
    np.array(x)[0] = 5
    assert np.asarray(x, np.int8).tolist() == [1, 2]


def test_shared_memory_lives_exactly_as_long_as_it_is_used():
    source = normal(4)
    gone = weakref.ref(source)
    users = [
        np.asarray(sb.asarray(source)[1:]),
        np.from_dlpack(sb.asarray(source)),
        sb.asarray(source).__dlpack__(),
    ]
    del source
    while users:
        assert gone() is not None
        users.pop()
    assert gone() is None


def test_buffers():
    assert_same_bits(sb.asarray(array.array("h", [1, -2])), np.int16([1, -2]))
    assert_same_bits(sb.asarray(memoryview(b"abc")[::2]), np.uint8([97, 99]))
    memory = bytearray(2)
    shared = sb.asarray(memory)
    memory[1] = 7
    assert shared.tolist() == [0, 7]
    with pytest.raises(BufferError):
        memory.extend(b"would move the memory")


class Producer:
    """Hides everything about an array but DLPack."""

    def __init__(self, array):
        self.__dlpack_device__ = array.__dlpack_device__
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class LegacyProducer(Producer):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


def test_dlpack_carries_the_read_only_flag_both_ways():
    values = normal(3)
    assert np.from_dlpack(sb.from_dlpack(Producer(values))).flags.writeable
    assert not np.from_dlpack(sb.from_dlpack(LegacyProducer(values))).flags.writeable
    values.flags.writeable = False
    frozen = sb.from_dlpack(Producer(values))
    assert not np.from_dlpack(frozen).flags.writeable
    assert np.shares_memory(np.from_dlpack(frozen), values)
    assert not np.shares_memory(np.from_dlpack(LegacyProducer(frozen)), values)
    with pytest.raises(BufferError):
        frozen.__dlpack__(copy=False)


def dlpack_flags(capsule):
    pointer = ctypes.pythonapi.PyCapsule_GetPointer
    pointer.restype, pointer.argtypes = ctypes.c_void_p, [ctypes.py_object, ctypes.c_char_p]
    return ctypes.c_uint64.from_address(pointer(capsule, b"dltensor_versioned") + 24).value


def test_dlpack_says_whether_it_copied(device):
    copied, x = 2, sb.asarray(normal(3))
    assert dlpack_flags(x.__dlpack__(max_version=(1, 1))) == 0
    assert dlpack_flags(x.__dlpack__(max_version=(1, 1), copy=True)) == copied
    assert dlpack_flags(x[::-1].__dlpack__(max_version=(1, 1))) == copied
    there = x.to_device(device)
    moved = there.__dlpack__(max_version=(1, 1), dl_device=(1, 0))
    assert dlpack_flags(moved) == (0 if there.__dlpack_device__() == (1, 0) else copied)


def test_an_impossible_dlpack_export_is_a_buffer_error():
    with pytest.raises(BufferError, match="device type 4"):
        sb.ones(3).__dlpack__(dl_device=(4, 0))
    require_device("webgpu")
    with pytest.raises(BufferError) as raised:
        sb.ones(3, device="webgpu").__dlpack__()
    assert isinstance(raised.value, sb.DeviceError)


def test_mlx_arrays_on_a_mac_arrive_on_the_host():
    class OnMetal(Producer):
        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0), "anything else is an MTLBuffer"
            return self.array.__dlpack__(**options)

    theirs = OnMetal(normal(3))
    theirs.__dlpack_device__ = lambda: (8, 0)
    assert_same_bits(sb.from_dlpack(theirs), normal(3))
    assert_same_bits(sb.from_dlpack(theirs, device="cpu", copy=True), normal(3))


def test_managed_memory_is_not_sent_the_reserved_stream():
    require_cuda()

    class Managed(Producer):
        def __dlpack__(self, *, stream, **options):
            assert stream == 1
            return self.array.__dlpack__(stream=stream, **options)

    theirs = Managed(sb.asarray(normal(3), device="cuda"))
    theirs.__dlpack_device__ = lambda: (13, 0)
    assert_same_bits(sb.from_dlpack(theirs), normal(3))


def test_dlpack_can_bring_an_array_to_the_host(device):
    assert_same_bits(np.from_dlpack(sb.asarray(normal(3), device=device), device="cpu"), normal(3))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_torch_both_ways_without_a_copy(dtype):
    torch = require_module("torch")
    tensor = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype.name)).T
    x = sb.asarray(tensor)
    assert_same_bits(x, np.arange(6).reshape(2, 3).astype(dtype).T)
    back = torch.from_dlpack(x)
    assert (back.data_ptr(), back.dtype, back.stride()) == (tensor.data_ptr(), tensor.dtype, tensor.stride())
    assert x.astype(tensor.dtype).dtype == dtype


def test_torch_tensors_as_arguments_and_outputs():
    torch = require_module("torch")
    tensor = torch.from_numpy(normal(2, 9))
    assert_same_bits(fused.into(torch.empty(2, 9), tensor).numpy(), fused(normal(2, 9)))
    assert torch.equal(torch.from_dlpack(sb.asarray(tensor)[::-1]), tensor.flip(0))
    with pytest.raises(BufferError, match="detach"):
        fused(tensor.clone().requires_grad_())
    with pytest.raises(TypeError, match="dtype"):
        fused(tensor.to(torch.complex64))


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype.itemsize < 8], ids=str)
def test_jax_both_ways(dtype):
    jax = require_module("jax")
    values = np.arange(6).astype(dtype)
    theirs = jax.numpy.asarray(values)
    ours = sb.asarray(theirs)
    assert sb._core._layout(ours)[0] == theirs.unsafe_buffer_pointer()
    assert_same_bits(jax.numpy.from_dlpack(sb.compile(sb.flip)(theirs)), values[::-1])


def test_a_donated_jax_array_is_not_overwritten():
    theirs = require_module("jax").numpy.zeros(2)
    assert sb.compile(lambda x: sb.slice_update(x, 0, 1), donate=0)(theirs).tolist() == [1, 0]
    assert theirs.tolist() == [0, 0]


def test_a_device_without_streams_says_so():
    with pytest.raises(sb.DeviceError, match="stream"), sb.stream("cpu", 1234):
        pass


@pytest.fixture
def torch_cuda():
    require_cuda()
    torch = require_module("torch")
    if not torch.cuda.is_available():
        skip_for_lack_of("cuda", "this PyTorch has no CUDA")
    return torch


def test_cuda_streams_are_handed_over_in_both_directions(torch_cuda):
    torch = torch_cuda
    ours, theirs = torch.cuda.Stream(), torch.cuda.Stream()
    double = sb.compile(lambda x: x * 2)
    x = torch.zeros(1 << 20, device="cuda")
    double(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(theirs), sb.stream("cuda", ours):
        torch.cuda._sleep(100_000_000)  # without a hand-over, the other stream would run ahead
        x.fill_(1)
        y = double(x)
        with torch.cuda.stream(ours):
            torch.cuda._sleep(100_000_000)
        assert bool((torch.from_dlpack(double(y)) == 4).all())


@pytest.mark.parametrize("shape", [(64, 1000), (4, 151936)])
def test_a_warm_call_can_be_captured_in_a_cuda_graph(torch_cuda, shape):
    torch = torch_cuda
    compiled = sb.compile(lambda x, scale: sb.softmax(x * scale))
    x, out = torch.zeros(shape, device="cuda"), torch.empty(shape, device="cuda")
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    with sb.stream("cuda", stream):
        compiled.into(out, x, 0.5)
        sb.synchronize("cuda")
        # The capture fails on any allocation or synchronisation.
        with torch.cuda.graph(graph, stream=stream):
            compiled.into(out, x, 0.5)
    for seed in (1, 2):
        values = normal(*shape, seed=seed)
        x.copy_(torch.from_numpy(values))
        graph.replay()
        assert_same_bits(out.cpu().numpy(), compiled(sb.asarray(values, device="reference"), 0.5))
