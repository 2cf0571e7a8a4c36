"""Exporting and loading. tests/bundle fuzzes the loader."""

import collections
import concurrent.futures
import dataclasses
import errno
import functools
import hashlib
import http
import json
import os
import struct
import sys

import exported
import numpy as np
import pytest
from support import ROOT, assert_same_bits, normal, require_module, run, skip_for_lack_of

import samebits as sb
from samebits import lang

SAMPLE = ROOT / "tests/bundle/export-1.samebits"


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return exported.write(tmp_path_factory.mktemp("export") / "all.samebits")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "f.samebits"


def assert_same_trees(got, expected):
    assert sb.tree_map(lambda _: 0, got) == sb.tree_map(lambda _: 0, expected)
    for a, b in zip(sb.tree_leaves(got), sb.tree_leaves(expected), strict=True):
        assert_same_bits(a, b) if isinstance(b, sb.Array) else np.testing.assert_equal(a, b)


def python(source, **environment):
    return run(sys.executable, "-c", source, env=os.environ | environment, cwd=ROOT / "tests/python")


@pytest.mark.parametrize("name", list(exported.functions()))
def test_a_loaded_function_has_the_bits_of_the_original(everything, device, name):
    function, _, arguments, keywords = exported.functions()[name]
    elsewhere = exported.functions(device)[name][2]
    assert_same_trees(
        sb.load(everything, device=device)[name](*elsewhere, **keywords), function(*arguments, **keywords)
    )


@pytest.mark.parametrize("run_native_code", [False, True])
def test_the_file_of_version_1_loads_and_keeps_its_bits(run_native_code):
    """The file stands for those of users, so neither it nor this hash ever changes."""
    bundle, digest = sb.load(SAMPLE, run_native_code=run_native_code), hashlib.sha256()
    for name, (_, _, arguments, keywords) in exported.functions().items():
        for leaf in sb.tree_leaves(bundle[name](*arguments, **keywords)):
            digest.update(np.asarray(leaf).tobytes() if isinstance(leaf, sb.Array) else repr(leaf).encode())
    assert (bundle.metadata, digest.hexdigest()[:16]) == ({"purpose": "a sample ✓"}, "82baa6b66a3566a6")


def test_every_branch_within_the_bounds_is_there(everything):
    dense, loaded = exported.functions()["dense"][0], sb.load(everything)["dense"]
    loaded.prepare()
    compiles = loaded.stats().compiles
    for rows, n in [(1, 0), (6, 2), (1, 5), (3, 3)]:
        x = exported.ramp(rows, 32)
        assert_same_trees(loaded(mode="fast", n=n, x=x, scale=0.7), dense(x, n, scale=0.7, mode="fast"))
    assert loaded.stats().compiles == compiles


X = np.ones((2, 32), np.float32)
OUTSIDE = [
    ((X, 4), {"scale": -1.0}, ValueError, r"exported for .*0 < scale, but scale is -1"),
    ((X, 6), {}, ValueError, "n was exported from 0 to 5, but is 6"),
    ((np.ones((7, 32), np.float32), 1), {}, ValueError, r"x.shape\[0\] was exported from 1 to 6, but is 7"),
    ((X[:, :16], 1), {}, sb.ShapeError, r"x.shape\[1\] must be 32, but is 16"),
    ((X[0], 1), {}, sb.ShapeError, "x must have 2 axes"),
    ((X.astype(np.float64), 1), {}, TypeError, "x must be of float32, but is of float64"),
    ((X, 1.0), {}, TypeError, "n must be an integer"),
    ((X, True), {}, TypeError, "n must be an integer"),
    ((X, 1), {"scale": 1}, TypeError, "scale must be a real number"),
    ((X, 1), {"mode": "slow"}, ValueError, "mode was exported as 'fast', but is 'slow'"),
    ((X, 1), {"n": 1}, TypeError, "'n' is given twice"),
    ((X, 1), {"other": 1}, TypeError, "'other' .* not among the parameters"),
    ((X,), {}, TypeError, "'n' is missing"),
    ((X, 1, 0.5), {}, TypeError, "takes 2 arguments by position"),
    (([X], 1), {}, TypeError, "x must be an array, but is a list"),
    ((object(), 1), {}, TypeError, "what a file can hold"),
]


@pytest.mark.parametrize(("arguments", "keywords", "error", "words"), OUTSIDE)
def test_a_call_that_was_not_exported_says_why(everything, arguments, keywords, error, words):
    dense = sb.load(everything)["dense"]
    dense(X, 4, scale=1.0, mode="fast")  # so that there is a result to go stale
    with pytest.raises(error, match=f"^dense: .*{words}"):
        dense(*arguments, **{"scale": 1.0, "mode": "fast"} | keywords)


def test_a_value_that_the_function_read_is_a_guard(path):
    sb.export(lambda x, n: sum(x for _ in range(n)), path, X, 3)
    assert sb.load(path)(X, 3)[0, 0].item() == 3
    with pytest.raises(ValueError, match="exported for n == 3, but n is 4"):
        sb.load(path)(X, 4)


def test_tied_sizes_and_values_that_the_function_refuses(path):
    def head(x, y, n):
        assert n <= x.shape[0]
        return (x + y)[:n]

    rows = sb.Varying(sb.ones(1), {0: sb.Bounds(1, 9)})
    sb.export(head, path, rows, rows, sb.Bounds(1, 9))
    loaded = sb.load(path)
    assert loaded(sb.ones(4), sb.ones(4), 2).tolist() == [2, 2]
    with pytest.raises(ValueError, match=r"y.shape\[0\] must equal x.shape\[0\]"):
        loaded(sb.ones(4), sb.ones(1), 2)
    with pytest.raises(ValueError, match=r"x.shape\[0\] is 4 and n is 5"):
        loaded(sb.ones(4), sb.ones(4), 5)


def test_containers_become_tuples_lists_and_dicts(path):
    @dataclasses.dataclass(frozen=True)
    class Layer:
        w: sb.Array
        bias: float

    pair = collections.namedtuple("pair", "a b")

    def f(layer, both, unused=1, *rest, **named):
        return Layer(layer.w * both.a + named["z"], layer.bias + 1), pair(both.b, rest)

    sb.export(f, path, Layer(sb.ones(2), 0.5), pair(2, "b"), z=3)
    for layer in (Layer(sb.arange(2.0), 1.5), {"w": sb.arange(2.0), "bias": 1.5}, [sb.arange(2.0), 1.5]):
        assert_same_trees(
            sb.load(path)(layer, (4, "b"), z=1), ({"w": sb.asarray([1.0, 5.0]), "bias": 2.5}, ("b", ()))
        )
    with pytest.raises(TypeError, match="layer must have its keys in the order w, bias"):
        sb.load(path)({"bias": 1.5, "w": sb.ones(2)}, (4, "b"), z=1)
    with pytest.raises(TypeError, match="both must have its keys in the order a, b"):
        sb.load(path)(layer, collections.namedtuple("swapped", "b a")(4, "b"), z=1)
    with pytest.raises(TypeError, match="layer lacks the key 'bias'"):
        sb.load(path)({"w": sb.ones(2), "b": 1.0}, (4, "b"), z=1)
    with pytest.raises(TypeError, match="takes 2 arguments by position"):  # a third would be `unused`
        sb.load(path)(layer, (4, "b"), 1)


def test_a_guard_on_a_float_includes_its_bound(path):
    sb.export(lambda x, p: x * p if 0 <= p <= 1 else x, path, sb.ones(1), 0.9)
    assert [sb.load(path)(sb.ones(1), p).item() for p in (0.0, 1.0)] == [0, 1]
    with pytest.raises(ValueError, match="p <= 1"):
        sb.load(path)(sb.ones(1), 1.5)


def test_a_batch_of_sorts_may_be_empty(path):
    sb.export(sb.vmap(sb.argsort), path, sb.Varying(sb.ones((2, 4)), {0: sb.Bounds(0, 8)}))
    assert sb.load(path)(sb.ones((0, 4))).shape == (0, 4)


def test_nothing_stale_is_written(path):
    changing, steady, exporter = np.ones(4, np.float32), sb.ones(4), sb.Exporter()
    exporter.add("a", lambda x: x + changing, steady)
    exporter.add("b", lambda x: x + steady, steady)
    with pytest.raises(ValueError, match="has been added for the same calls"):
        exporter.add("b", lambda x: x - steady, steady)
    changing[:] = 7
    with pytest.raises(ValueError, match="has changed since it was added"):
        exporter.write(path)
    assert not path.exists()


def test_a_kernel_from_a_file_shows_no_old_memory(path):
    @lang.kernel(group_size=1)
    def careless(out: lang.Out):
        shared, own = lang.Shared(64, sb.int32), lang.Local(64, sb.int32)
        for i in lang.range(32):
            out[i] = shared[i] | own[i]

    sb.export(lambda: careless(outputs=[(64, sb.int32)], groups=1)[0], path)
    loaded = sb.load(path)
    for _ in range(2):
        sb.full(64, 777, dtype=sb.int32).copy()
        assert loaded().tolist() == [0] * 64


def test_a_name_may_have_several_signatures(path):
    exporter = sb.Exporter()
    for bias in (None, sb.ones(2)):
        exporter.add("f", lambda x, bias: x if bias is None else x + bias, sb.ones(2), bias)
    exporter.write(path)
    f = sb.load(path)
    assert [f(sb.ones(2), bias).tolist() for bias in (None, sb.arange(2.0))] == [[1, 1], [1, 2]]
    with pytest.raises(ValueError, match=r"(?s)none of its 2 signatures.*must be none.*must be an array"):
        f(sb.ones(2), 1.0)


def test_a_partial_keeps_its_compiled_functions_options(path):
    compiled = sb.compile(lambda gain, x, bias: x * gain + bias, shapeless=True, donate=1)
    exporter = sb.Exporter()
    exporter.add("f", functools.partial(functools.partial(compiled, 2), bias=1), sb.ones(4))
    exporter.write(path)
    assert sb.load(path)(sb.arange(3.0)).tolist() == [1, 3, 5]
    assert "x: donated float32[?]" in run(sys.executable, "-m", "samebits", "inspect", path)


def test_donation_is_kept_and_weights_are_never_written(path):
    w = sb.arange(4.0)
    sb.export(
        sb.compile(lambda cache, i: (cache.at[i].set(9), w), donate=0), path, sb.zeros(4), sb.Bounds(0, 3)
    )
    step, cache = sb.load(path), sb.zeros(4).copy()
    address = np.asarray(cache).ctypes.data
    updated, weights = step(cache, 2)
    assert (np.asarray(updated).ctypes.data, updated.tolist()) == (address, [0, 0, 9, 0])
    assert step(weights, 1)[1].tolist() == step(updated, 1)[1].tolist() == [0, 1, 2, 3]


def test_functions_share_their_weights_as_they_lie_in_memory(path):
    w, exporter = normal(512, 512), sb.Exporter()
    transposed, repeated = sb.asarray(w).mT, sb.broadcast_to(sb.asarray(w), (64, 512, 512))
    cases = {
        "a": lambda x: x @ w,
        "b": lambda x: x @ transposed,
        "c": lambda x: x @ w.copy(),
        "d": lambda x: x @ repeated,
    }
    for name, function in cases.items():
        exporter.add(name, function, sb.ones(512))
    exporter.write(path)
    assert path.stat().st_size < 2.1 * w.nbytes  # the broadcast has another rank
    for name, function in cases.items():
        assert_same_bits(sb.load(path)[name](w[0]), function(sb.asarray(w[0])))
    with pytest.raises(ValueError, match="several functions, so name one: a, b, c, d"):
        sb.load(path)(w[0])


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_arrays_are_mapped_and_outlive_the_file(path):
    def own_kilobytes():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("RssAnon"))

    table = sb.arange(1 << 24, dtype=sb.int32)
    sb.export(lambda i: table[i], path, sb.asarray(0))
    before, loaded = own_kilobytes(), sb.load(path)
    assert own_kilobytes() - before < table.size * 4 / 1024 / 10
    sb.export(lambda i: i, path, sb.asarray(0))
    assert loaded(sb.asarray(-1)).item() == (1 << 24) - 1


def test_it_joins_a_compiled_function_but_no_transform(everything):
    dense = sb.load(everything)["dense"]

    def outer(x, n):
        result = dense(x * 2, n, scale=0.5, mode="fast")
        return result["y"] + result["rest"][1]

    compiled = sb.compile(outer, shapeless=True)
    for rows, n in [(2, 4), (3, 4), (3, 1)]:
        assert_same_bits(compiled(exported.ramp(rows, 32), n), outer(exported.ramp(rows, 32), n))
    with pytest.raises(ValueError, match="from 1 to 6"):
        compiled(exported.ramp(7, 32), 4)
    with pytest.raises(sb.TraceError, match="export the transformed function"):
        sb.grad(lambda x: outer(x, 4).sum())(sb.asarray(X))


def test_threads_call_at_once(everything):
    loops = sb.load(everything)["loops"]
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        for each in (results := list(pool.map(loops, [exported.ramp(9, 5)] * 8))):
            assert_same_trees(each, results[0])


class Accumulator:
    total = 0

    def step(self, x):
        self.total = self.total + x
        return self.total


def assigns(x):
    x[0][0] = 1
    return x[0]


@pytest.mark.parametrize(
    ("function", "argument", "error", "words"),
    [
        (assigns, [sb.ones(2)], sb.TraceError, "changes one of its arguments"),
        (Accumulator().step, sb.ones(2), sb.TraceError, "keeps a result in its object"),
        (lambda x: x, http.HTTPStatus.OK, TypeError, "a plain str or int"),
        (lambda x: x.pop(), [sb.ones(2)], sb.TraceError, "changes one of its arguments"),
        (sb.compile(lambda x: x, inputs=[sb.ones(1)]), 1, sb.TraceError, "no declared state"),
        (lambda x: x, sb.float32, TypeError, "argument 'x': .*what a file can hold"),
        (lambda x: x, {1: sb.ones(2)}, TypeError, "keys are strings"),
        (lambda x: print, 1, TypeError, "what a file can hold"),
        (lambda x: int("a"), sb.Bounds(0, 3), ValueError, "invalid literal"),
    ],
)
def test_what_a_file_cannot_repeat_is_refused(path, function, argument, error, words):
    path.write_text("before")
    with pytest.raises(error, match=words):
        sb.export(function, path, argument)
    assert path.read_text() == "before"


def test_a_failed_write_leaves_the_old_file_alone(path):
    path.write_text("before")
    python(f"""
import errno, resource, signal, pytest, samebits as sb
w = sb.arange(1e6)
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))
with pytest.raises(OSError, match="cannot write .*f.samebits: File too large") as raised:
    sb.export(lambda x: x * w, {str(path)!r}, 1.0)
assert raised.value.errno == errno.EFBIG
""")
    assert (path.read_text(), list(path.parent.iterdir())) == ("before", [path])
    with pytest.raises(sb.FileError, match="No such file"):
        sb.export(sb.sin, path.parent / "absent" / "f", X)


@pytest.mark.parametrize("exists", [False, True])
def test_a_write_goes_through_links(tmp_path, exists):
    (tmp_path / "models").mkdir()
    if exists:
        (tmp_path / "models/first").write_text("before")
    (tmp_path / "models/latest").symlink_to("first")
    (tmp_path / "link").symlink_to("models/latest")
    sb.export(sb.sin, tmp_path / "link", X)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "models/latest").is_symlink()
    assert_same_bits(sb.load(tmp_path / "models/first")(X), sb.sin(X))


def test_an_error_has_the_reason_that_the_system_gave(path):
    with pytest.raises(FileNotFoundError, match=r"^cannot load .*: No such file") as raised:
        sb.load(path)
    assert raised.value.errno == errno.ENOENT
    path.symlink_to(path)
    for action in sb.load, lambda path: sb.export(sb.sin, path, X):
        with pytest.raises(sb.FileError, match="symbolic links") as raised:
            action(path)
        assert raised.value.errno == errno.ELOOP


def with_header(text):
    return struct.pack("<Q", len(text)) + text


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


BROKEN = {
    "empty": (lambda data: b"", "truncated"),
    "cut in the header": (lambda data: data[:100], "truncated"),
    "cut at the end": (lambda data: data[:-1], "truncated"),
    "longer": (lambda data: data + b"\n", "damaged: 1 bytes follow"),
    "a bit of the program": (lambda data: flipped(data, len(data) - 9), "damaged: tensor 'program'"),
    "a bit of an array": (
        lambda data: flipped(data, 9 + struct.unpack_from("<Q", data)[0]),
        "damaged: tensor 'array",
    ),
    "newer": (lambda data: data.replace(b'"version":"1"', b'"version":"2"'), "version 2.*needs a newer"),
    "text": (lambda data: b"just some words", "not a file that samebits exported"),
    "a pointer": (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    "other weights": (lambda data: with_header(b"{}"), "a safetensors file, but not"),
    "a huge header": (lambda data: struct.pack("<Q", 1 << 60) + data[8:], "past a limit"),
    "a deep header": (lambda data: with_header(b'{"a":' + b"[" * 10**7), "past a limit.*deep"),
    "a wide header": (lambda data: with_header(b'{"a":[' + b"{}," * 5 * 10**6), "past a limit.*values"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_file_says_how(everything, path, name):
    edit, words = BROKEN[name]
    path.write_bytes(edit(everything.read_bytes()))
    with pytest.raises(sb.FileError, match=f"cannot load .*f.samebits: .*{words}"):
        sb.load(path)


def test_what_is_no_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, words in {
        "absent": "No such file",
        "pipe": "not a regular file",
        ".": "not a regular file",
    }.items():
        with pytest.raises(OSError, match=words):
            sb.load(tmp_path / name)


def test_the_container_is_safetensors(everything):
    with require_module("safetensors").safe_open(everything, "numpy") as file:
        program = json.loads(file.get_tensor("program").tobytes())
        assert file.metadata()["version"] == "1"
        assert_same_bits(
            file.get_tensor(program["functions"][0]["branches"][0]["arrays"][0]), exported.ramp(8, 32)
        )


def test_a_kernel_from_a_file_checks_its_indices(path):
    @lang.kernel(group_size=1)
    def fetch(x: lang.In, i: lang.Int, out: lang.Out):
        out[0] = x[i]

    sb.export(lambda x, i: fetch(x, i, outputs=[((), x.dtype)], groups=1)[0], path, X, 0)
    assert sb.load(path)(X, 63).item() == 1
    with pytest.raises(IndexError):
        sb.load(path)(X, 1 << 30)


def test_carried_kernels_run_only_if_asked_for_and_if_they_fit(path, tmp_path):
    exported.write(path, targets=["cpu"])
    source = f"""
import exported, samebits as sb
bundle = sb.load({str(path)!r}, run_native_code=TRUSTED)
for name, (_, example, arguments, keywords) in exported.functions().items():
    arguments = example if name == "loops" else arguments  # whose sizes have no bounds
    print(sb.tree_leaves(bundle[name](*arguments, **keywords))[0].tolist())
print(sum(bundle[name].stats().compiles for name in bundle) > 0)
"""

    def results(trusted, **environment):
        return python(
            source.replace("TRUSTED", trusted), SAMEBITS_CACHE_DIR=str(tmp_path / "cache"), **environment
        ).splitlines()

    *values, has_compiled = results("True")
    assert has_compiled == "False"
    assert results("False") == [*values, "True"]  # though it shares the disk cache
    if os.uname().machine == "x86_64":
        assert results("True", SAMEBITS_CPU_FEATURES="sse4.2") == [*values, "True"]


def test_kernels_for_a_gpu_need_none(path):
    exporter = sb.Exporter()
    exporter.add("f", sb.exp, X)
    with pytest.raises(ValueError, match="not for 'metal'"):
        exporter.write(path, targets=["metal"])
    try:
        exporter.write(path, targets=["cuda:sm_80"])
    except sb.DeviceError as error:
        skip_for_lack_of("gpu-compilers", str(error))
    assert "target cuda:sm_80 (nvrtc" in run(sys.executable, "-m", "samebits", "inspect", path)
    assert_same_bits(sb.load(path, run_native_code=True)(X), sb.exp(X))


def test_inspect_prints_signatures_sizes_and_targets(everything):
    text = run(sys.executable, "-m", "samebits", "inspect", everything)
    for words in [
        f"version 1, {everything.stat().st_size} bytes",
        "function dense(x: float32[?, 32], n: int, *, scale: float, mode: 'fast')",
        "  1 <= x.shape[0] <= 6",
        "gives {y: float32[x.shape[0], 9], ",
        "state: {table: donated float32[5, 16], flag: true}",
        "no compiled kernels",
        "metadata purpose: a sample ✓",
    ]:
        assert words in text


def test_a_kernel_with_a_constant_integer_such_as_top_k_of_a_vocabulary(path):
    def choose(logits, key):
        return sb.top_k(logits, 40), sb.sample(key, logits, temperature=0.7, top_k=40, top_p=0.9)

    arguments = sb.asarray(normal(2, 50_000)), sb.random.key(1)
    sb.export(choose, path, *arguments)
    assert_same_trees(sb.load(path)(*arguments), choose(*arguments))
