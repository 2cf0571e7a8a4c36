"""The kernel language from Python. tests/language holds the recorder and the devices to the same in C++."""

import random
import re
from typing import Annotated

import numpy as np
import pytest
from support import ROOT, assert_same_bits, normal

import samebits as sb
from samebits import lang


@pytest.fixture(scope="module")
def tutorial():
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / "docs/python-kernels.md").read_text(), re.DOTALL):
        exec(block, namespace)
    return namespace


def test_the_tutorial_has_the_same_bits_everywhere(tutorial, device):
    rng = np.random.default_rng(0)
    matrix = normal(37, 70)
    quantized = (
        rng.integers(0, 2**32, (11, 4 * 21), np.uint32),
        normal(11, 21).astype(np.float16),
        normal(32 * 21).astype(sb.bfloat16.dtype),
    )
    for name, arguments in {
        "vector_add": (matrix, matrix),
        "transpose": (matrix,),
        "histogram": (rng.integers(0, 256, 5001, np.uint8),),
        "quantized_matvec": quantized,
    }.items():
        function = tutorial[name]
        expected = function(*(sb.asarray(each, device="reference") for each in arguments))
        for run in (function, sb.compile(function, shapeless=True)):
            assert_same_bits(run(*(sb.asarray(each, device=device) for each in arguments)), expected)


@lang.kernel(group_size=32)
def accumulate(into: lang.InOut, terms: lang.In, old: lang.Out):
    i = lang.global_index()
    with lang.if_(i < into.size):
        old[i] = into[i]
        into[i] += terms[terms.size - 1 - i]


def accumulated(x, y):
    return accumulate(x, y, outputs=[x], threads=x.size)


IN_PLACE = {
    "alone": lambda x, y: accumulated(x, y),
    "twice": lambda x, y: accumulated(accumulated(x, y)[0], y),
    "of itself": lambda x, y: accumulated(x, x),
    "of its own view": lambda x, y: accumulated(x, x[::-1]),
    "needed before": lambda x, y: (x * y, accumulated(x, y)[0]),
    "needed after": lambda x, y: (accumulated(x, y)[0] * x, x),
    "only the other result": lambda x, y: accumulated(x, y)[1:],
    "a temporary": lambda x, y: (accumulated(x * 2, y)[0] + 1,),
    "between updates": lambda x, y: (accumulated(x.at[:3].set(7), y)[0].at[-2:].set(1),),
    "in a loop": lambda x, y: (sb.scan(lambda c, _: (accumulated(c, y)[0], None), x, length=3)[0],),
}


@pytest.mark.parametrize("name", IN_PLACE)
def test_an_update_changes_only_what_was_donated(name, device):
    function, values = IN_PLACE[name], normal(2, 70)
    expected = function(*sb.asarray(values, device="reference"))
    for run in (function, sb.compile(function), sb.compile(function, donate=0)):
        x, y = (sb.asarray(each, device=device, copy=True) for each in values)
        for got, wanted in zip(run(x, y), expected, strict=True):
            assert_same_bits(got, wanted)
        assert_same_bits(y, values[1])
    function(x := sb.asarray(values[0], device=device), y)
    assert_same_bits(x, values[0])


def test_a_donated_array_is_updated_where_it_lies():
    step, x = sb.compile(accumulated, donate=0), sb.arange(70.0).copy()
    address = np.asarray(x).ctypes.data
    assert step.kernel_count(x, x + 1) == 1
    updated, old = step(x, sb.ones(70))
    assert (np.asarray(updated).ctypes.data, updated[5].item(), old[5].item()) == (address, 6, 5)
    with pytest.raises(ValueError, match="donated"):
        x + 1
    strided = sb.arange(140.0).copy()[::2]
    assert step(strided, sb.ones(70))[0][5].item() == 11


@pytest.mark.parametrize("checked", [False, True])
def test_indices_reach_past_int32(checked):
    @lang.kernel(checked=checked)
    def mark_the_end(x: lang.InOut):
        for i in lang.range(x.long_size - 300 + lang.global_index().astype(sb.int64), x.long_size, 256):
            x[i] = (i >> 31).astype(x.dtype) + 1

    x = sb.asarray(np.zeros(2**31 + 100, np.uint8))  # of which only the last page is ever touched
    marked = sb.compile(lambda x: mark_the_end(x, groups=1)[0], donate=0)(x)
    assert marked[-301:].tolist() == [0] + [1] * 200 + [2] * 100
    with pytest.raises(ValueError, match="index it with int64"):
        accumulate(marked, marked, outputs=[(1, sb.uint8)], groups=1)


def test_a_long_index_is_checked_too():
    @lang.kernel(group_size=1, checked=True)
    def fetch(x: lang.In, i: lang.Long, out: lang.Out):
        out[0] = x[i]

    assert fetch(sb.arange(3), 2, outputs=[((), sb.int64)], groups=1)[0].item() == 2
    with pytest.raises(IndexError):
        fetch(sb.arange(3), 2**32, outputs=[((), sb.int64)], groups=1)


def test_constants_specialise_and_numbers_do_not():
    recorded = []

    @lang.kernel(group_size=1)
    def fill(out: lang.Out, number: lang.Value, *, constant: float = 1.0):
        recorded.append(constant)
        out[0] = number * constant

    def run(number, **constant):
        return fill(number, outputs=[((), sb.float32)], groups=1, **constant)[0]

    got = [run(2.0), run(np.float32(3)), run(2.0, constant=0.0), run(2.0, constant=-0.0)]
    assert_same_bits(sb.stack(got), np.float32([2, 3, 0, -0.0]))
    assert len(recorded) == 3
    compiled = sb.compile(lambda constant: run(2.0, constant=constant))
    assert [compiled(each).item() for each in (4.0, 5.0)] == [8, 10]


def leaves_early(out):
    for _ in lang.range(3):
        break


def carries_a_value_out(out):
    for i in lang.range(3):
        last = i + 1
    out[last] = 0


def returns_early(out):
    with lang.if_(lang.thread_index() >= 2):
        return
    out[0] = 1


def continues(out):
    for j in lang.range(4):
        with lang.if_(j == 1):
            continue
        out[j] = 7


def counts_in_a_value(out):
    count = lang.Value(0, sb.int32)
    for _ in lang.range(4):
        out[count] = 1
        count += 1


def counts_in_a_condition(out):
    count = lang.thread_index()
    with lang.while_(lambda: count < 4):
        count = out.size


def renames_under_a_branch(out):
    chosen = 0
    with lang.if_(lang.thread_index() < 2):
        chosen = 1
    out[0] = chosen


def chains_branches(out):
    small, large = lang.thread_index() < 1, lang.thread_index() > 1
    with lang.if_(small) as first:
        out[0] = 1
    with lang.else_(first), lang.if_(large) as second:
        out[0] = 2
    with lang.else_(second):
        out[0] = 3


MISUSES = [
    (returns_early, sb.KernelError, "would return here on every thread"),
    (continues, sb.KernelError, "would continue here on every thread"),
    (counts_in_a_value, sb.KernelError, "'count' would change once"),
    (counts_in_a_condition, sb.KernelError, "'count' would change once"),
    (renames_under_a_branch, sb.KernelError, "'chosen' would change once"),
    (chains_branches, sb.KernelError, "beside its if_"),
    (lambda out: lang.if_(out[0] < 0) or None, TypeError, "for a with statement"),
    (lambda out: lang.if_(-2), TypeError, "a condition is a bool"),
    (lambda out: out[-1], IndexError, "cannot count from the end"),
    (lambda out: out[0] + lang.thread_index(), TypeError, "never mixes types"),
    (lambda out: out.__setitem__(0, lang.thread_index()), TypeError, "never mixes types"),
    (lambda out: lang.thread_index() * 0.5, TypeError, "a real number cannot meet"),
    (lambda out: out[0] < 0 or None, TypeError, "cannot branch"),
    (lambda out: range(out.size), TypeError, "lang.range"),
    (lambda out: out.atomic_add(0, 1), TypeError, "atomics work on"),
    (lambda out: out.load(0, 3), TypeError, "2, 4, 8 or 16"),
    (lambda out: out.load(0, 2) + out.load(0, 4), TypeError, "differ in length"),
    (lambda out: out[0] + sb.ones(1), TypeError, "a value of the kernel"),
    (lambda out: out[out[0]], sb.KernelError, "an index is an int32"),
    (lambda out: lang.thread_index() / 2, sb.KernelError, "does not take int32"),
    (lambda out: out[0], TypeError, "returns nothing"),
    (leaves_early, sb.KernelError, "break_if"),
    (carries_a_value_out, sb.KernelError, "carry it out in a Var"),
]


@pytest.mark.parametrize(("body", "error", "words"), MISUSES)
def test_a_misuse_says_what_to_do(body, error, words):
    @lang.kernel
    def misused(out: lang.Out):
        return body(out)

    with pytest.raises(error, match=words):
        misused(outputs=[(8, sb.float32)], groups=1)


def test_a_range_can_be_used_again_and_so_can_a_name():
    @lang.kernel(group_size=1)
    def twice(out: lang.Zeroed, step: lang.Value):
        each = lang.range(lang.global_index(), out.long_size)
        for _ in range(2):
            for j in each:
                term = step * 2
                out[j] += term

    assert twice(np.float64(0.1), outputs=[(2, sb.float64)], groups=1)[0].tolist() == [0.4, 0.4]


def test_a_constant_that_could_change_unseen_is_refused():
    @lang.kernel
    def fill(out: lang.Out, settings: object):
        out[0] = 1

    with pytest.raises(TypeError, match="cannot be a object"):
        fill(object(), outputs=[(1, sb.int32)], groups=1)


def test_a_bad_call_names_the_parameter():
    @lang.kernel
    def copy(x: Annotated[lang.In, sb.float32], out: lang.Out):
        out[0] = x[0]

    x = sb.ones(1)
    for arguments, keywords, words in [
        ((sb.arange(1),), {"outputs": [x], "groups": 1}, "'x' must be of float32"),
        ((), {"outputs": [x], "groups": 1}, "missing .* 'x'"),
        ((x,), {"groups": 1}, "outputs must be a list of 1"),
        ((x,), {"outputs": [x]}, "either groups or threads"),
    ]:
        with pytest.raises(sb.Error, match=words):
            copy(*arguments, **keywords)
    assert "__global__" in copy.source("cuda", x, outputs=[x])
    with pytest.raises(TypeError, match="annotated"):
        lang.kernel(lambda x: None)


class RandomKernel:
    """Branches, loops and accesses on which threads part in every way, with no race among them."""

    def __init__(self, seed, table, out):
        self.rng, self.table, self.out = random.Random(seed), table, out
        self.own = lang.Local(4, sb.int32)
        self.own.store(0, lang.Value(1, sb.int32, lanes=4))
        self.variables = [lang.Var(each, sb.int32) for each in (0, lang.group_index(), lang.global_index())]
        self.values = [lang.global_index(), lang.lane_index(), lang.warp_index(), lang.group_index()]
        self.out.store(lang.global_index(), lang.Value(0, sb.int32, lanes=4))

    def term(self):
        return self.rng.choice(self.values + self.variables)

    def condition(self):
        return (self.term() + self.rng.randrange(4)) % self.rng.choice([2, 3, 32, 64]) < self.rng.choice(
            [1, 20]
        )

    def compute(self):
        rng, x = self.rng, self.term()
        number, lanes = rng.choice([1, 2, 3, 4, 8, 32, 64]), rng.choice([1, 2, 4])
        index = rng.choice(self.values[:4]) + rng.randrange(5)
        index = rng.choice([index, index * 2, index // 4, index >> 1, index % 64, x & 63])
        loaded = self.table.load(index, lanes)[rng.randrange(lanes)]
        value = rng.choice([x * number, x // number, x % number, x ^ self.term(), loaded, self.own[x & 3]])
        for _ in range(3):  # enough arithmetic that vectors pay
            value = value + (value >> 7) * 3
        return value

    def block(self, depth, is_in_loop=False):
        rng, known = self.rng, len(self.values)
        for _ in range(rng.randrange(2, 6)):
            kind = rng.randrange(9 if depth < 3 else 6)
            if kind < 2:
                self.values.append(self.compute())
            elif kind == 2:
                variable = rng.choice(self.variables)
                variable += self.compute() if rng.random() < 0.7 else 1
            elif kind == 3:
                self.own[rng.choice([1, self.term() & 3])] = self.compute()
            elif kind == 4:
                self.out[lang.global_index() * 4 + 3] += self.compute()
            elif kind == 5 and is_in_loop:
                lang.break_if(self.condition())
            elif kind == 6:
                with lang.if_(self.condition()) as branch:
                    self.block(depth + 1, is_in_loop and rng.random() < 0.3)
                with lang.else_(branch):
                    self.block(depth + 2)
            elif kind == 7:
                first, stop, step = rng.choice(
                    [(0, 3, 1), (self.term() & 3, 4, 1), (lang.lane_index(), 70, 32)]
                )
                for i in lang.range(first, stop, step):
                    self.values.insert(0, i)
                    self.block(depth + 1, is_in_loop=True)
                    self.values.pop(0)
            elif kind == 8:
                left = lang.Var(self.term() & 3)
                with lang.while_(lambda left=left: left > 0):
                    left -= 1
                    self.block(depth + 1, is_in_loop=True)
        del self.values[known:]

    def run(self):
        a, b, c = self.variables
        self.block(0)
        a += (
            lang.shuffle_xor(b, 5)
            + lang.shuffle(c, self.term())
            + lang.ballot(self.condition()).view(sb.int32)
        )
        lang.barrier()
        self.block(0)
        last = self.out[lang.global_index() * 4 + 3] + self.own[1]
        self.out.store(lang.global_index(), lang.Value([a, b, c, last]))


@pytest.mark.parametrize("seed", range(40))
def test_threads_as_lanes_do_what_threads_do(seed):
    @lang.kernel(group_size=64 if seed % 2 else 32, checked=seed % 5 == 0)
    def random_kernel(table: lang.In, out: lang.Out):
        RandomKernel(seed, table, out).run()

    table = sb.arange(2048, dtype=sb.int32) * 40503 >> 5
    got, expected = (
        random_kernel(table.to_device(device), outputs=[(128 * 4, sb.int32)], threads=128)[0]
        for device in ("cpu", "reference")
    )
    assert_same_bits(got, expected)


def test_a_warp_is_one_vector_on_the_cpu():
    assert "<32 x float>" in accumulate.source("llvm", sb.ones(1), sb.ones(1), outputs=[sb.ones(1)])


@pytest.mark.parametrize(
    ("dtype", "number", "wanted"),
    [
        (sb.int32, 7, 7),
        (sb.bool, True, True),
        (sb.int64, 2**53 + 1, 2**53 + 1),
        (sb.int64, -(2**63), -(2**63)),
        (sb.uint64, 2**63 + 1, 2**63 + 1),
        (sb.float32, 2**60 + 2**36 + 1, 2**60 + 2**37),  # a double would drop the 1, and leave a tie
    ],
)
def test_a_constant_argument_keeps_every_bit(dtype, number, wanted, device, tmp_path):
    @lang.kernel(group_size=1)
    def fill(out: lang.Out, value: Annotated[lang.Value, dtype]):
        out[0] = value

    def run():
        return fill(number, outputs=[((), dtype)], groups=1, device=device)[0]

    sb.export(run, path := tmp_path / "fill.samebits")
    for function in run, sb.compile(run), sb.load(path, device=device):
        assert function().item() == wanted
