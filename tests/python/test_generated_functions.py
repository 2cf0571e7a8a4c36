"""Random Python functions over containers, numbers and objects, compiled against eager over many calls."""

import collections
import dataclasses
import itertools
import random

import numpy as np
import pytest

import samebits as sb

Pair = collections.namedtuple("Pair", "first second")


@dataclasses.dataclass
class Record:
    value: object
    extra: object = None


class Model:
    def __init__(self):
        self.weight, self.parts, self.unread = array(2), [1, 0.5], 0


def array(value, dtype=sb.float32):
    return sb.asarray([value, value + 1], dtype=dtype, device="reference")


def add_or_widen(x, n):
    try:
        return x + n
    except ValueError:
        return x.astype(sb.int64) + n


PLACES = ["d['a']", "d['b'][0]", "d['b'][-1]", "items[0]", "items[-1]", "record.value", "x"]
NUMBERS = ["n", "rate", "d['count']", "model.parts[0]", "model.parts[-1]", "len(items)", "x.shape[0]", "3"]
ARRAYS = [
    "{place}",
    "{place} + {place}",
    "{place} * {number}",
    "{place} - model.weight",
    "pair.first + pair.second",
    "({place} if {number} > 2 else -{place})",
    "{place}.at[0].set({number})",
    "add_or_widen(small, n).astype(sb.float32)",
    "inner(items, {number})",
]
STATEMENTS = [
    "{place} = {array}",
    "{place}, {place} = {place}, {place}",
    "d['count'] += {number}",
    "n = n * 2 - 1",
    "items.append({array})",
    "if len(items) > 1: items.pop(0)",
    "items.reverse()",
    "d['b'] = items",
    "d['b'] = [{array}, *d['b'][:1]]",
    "d['a'] = d.pop('a')",
    "d['maybe'] = {number}",
    "d.pop('maybe', None)",
    "record.extra = ({array}, {number}, d['b'])",
    "if record.extra: record.extra = None",
]
RESULTS = [
    "{array}",
    "{number} + {number}",
    "None",
    "items",
    "d",
    "record",
    "model",
    "({result}, {result})",
    "[{result}]",
    "dict(z={result}, y={result})",
    "Record({result}, {result})",
    "Pair({result}, 'text')",
]


class Grammar(dict):
    def __init__(self, rng):
        self.rng = rng

    def __missing__(self, name):
        choices = {
            "place": PLACES,
            "number": NUMBERS,
            "array": ARRAYS,
            "statement": STATEMENTS,
            "result": RESULTS,
        }
        return self.rng.choice(choices[name]).format_map(self)


def inner(items, scale):
    items[0] = items[0] * 0.5
    return items[-1] * scale


def define(source, wrap):
    scope = {"sb": sb, "Pair": Pair, "Record": Record, "add_or_widen": add_or_widen, "inner": wrap(inner)}
    exec(source, scope)
    return wrap(scope["f"])


def describe(value, identities):
    """Types, bits and which containers are one object."""
    if isinstance(value, sb.Array):
        return value.dtype, np.asarray(value).tobytes()
    if not isinstance(value, tuple | list | dict | Record | Model):
        return type(value), repr(value)
    if not isinstance(value, tuple):
        if id(value) in identities:
            return identities[id(value)]
        identities[id(value)] = len(identities)
    parts = enumerate(value) if isinstance(value, tuple | list) else getattr(value, "__dict__", value).items()
    return type(value), [(key, describe(part, identities)) for key, part in parts]


def history(f, seed):
    """What a caller sees over some calls, between which it changes the arguments."""
    rng = random.Random(seed)
    d, items = {"a": array(1), "b": [array(2), array(3)], "count": 0}, [array(4)]
    record, model, results = Record(array(5)), Model(), []
    for call in range(8):
        pair, small = Pair(array(call), rng.random()), array(200, sb.uint8)
        n, rate = rng.choice([1, 5, 100, 300, -2]), rng.choice([0.5, 4.0, -0.0])
        results.append(f(array(call), d, items, record, pair, small, n, rate=rate, model=model))
        yield describe((results, d, items, record), {})
        change = rng.randrange(8)
        if change == 0:
            model.weight = array(call)
        elif change == 1:
            model.parts.append(rng.choice([1, 1.0, 7]))
        elif change == 2:
            items = d["b"]
        elif change == 3:
            items = list(items)
        elif change == 4 and isinstance(results[-1], list):
            results[-1].append(array(9))
        model.unread += 1


@pytest.mark.filterwarnings("error::samebits.errors.TraceWarning")
@pytest.mark.parametrize("shapeless", [False, True])
def test_compiled_does_what_eager_does(shapeless):
    for seed in range(shapeless, 400, 2):
        grammar = Grammar(random.Random(seed))
        lines = [grammar["statement"] for _ in range(seed % 7)] + ["return " + grammar["result"]]
        source = "\n    ".join(["def f(x, d, items, record, pair, small, n, *, rate, model):", *lines])
        eager = history(define(source, lambda f: f), seed)
        compiled = history(define(source, lambda f: sb.compile(f, shapeless=shapeless)), seed)
        for call, (ours, theirs) in enumerate(itertools.zip_longest(compiled, eager)):
            assert ours == theirs, f"seed {seed}, call {call}:\n{source}"
