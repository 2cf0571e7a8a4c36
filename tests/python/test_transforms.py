import dataclasses
import itertools

import numpy as np
import pytest
from support import assert_same_bits, normal

import samebits as sb


def assert_same_trees(actual, expected):
    sb.tree_map(assert_same_bits, expected, actual)


@dataclasses.dataclass
class Layer:
    weight: sb.Array
    bias: sb.Array | None
    name: str = "layer"


def test_a_gradient_has_the_form_of_its_arguments():
    def f(scale, layers, x, *, offset):
        return sum(sb.sum(each.weight * x) for each in layers) * scale + offset, {"x": x, "note": "kept"}

    layers = [Layer(sb.ones(2), None), Layer(sb.ones(2), sb.ones(()))]
    both = sb.value_and_grad(f, argnums=(1, 0), has_aux=True)
    for function in (both, sb.compile(both)):
        (value, aux), (of_layers, of_scale) = function(2.0, layers, np.float32([1, 3]), offset=1)
        assert (float(value), float(of_scale), aux["note"]) == (17, 8, "kept")
        assert [each.weight.tolist() for each in of_layers] == [[2, 6], [2, 6]]
        assert (of_layers[0].bias, float(of_layers[1].bias), of_layers[1].name) == (None, 0, "layer")


def test_the_transforms_nest_in_any_order():
    def f(x):
        return sb.sum(sb.sin(x) * x[::-1])

    def forward(g):
        return lambda x: sb.jvp(g, (x,), (x,))[1]

    x = sb.asarray(normal(3, 5))
    expected = sb.stack([forward(sb.grad(f))(row) for row in x])
    for compiled_at in range(4):
        g = f
        for number, transform in enumerate([sb.grad, forward, sb.vmap, lambda g: g]):
            g = transform(sb.compile(g) if number == compiled_at else g)
        assert_same_bits(g(x), expected)
    assert_same_bits(sb.grad(lambda x: sb.vmap(f)(x).sum())(x), sb.vmap(sb.grad(f))(x))


def test_an_inner_derivative_takes_an_outer_value_for_a_constant():
    assert float(sb.grad(lambda x: x * sb.grad(lambda y: x + y)(1.0))(1.0)) == 1
    assert float(sb.grad(lambda x: x * sb.grad(lambda y: x * y)(2.0))(3.0)) == 6


def test_a_shapeless_gradient_has_one_trace_and_the_eager_bits():
    def f(w, x, picks, scale):
        hidden = sb.softmax(x[1:] @ w, axis=-1) * scale
        return sb.mean(sb.concat([hidden, x])[picks] ** 2)

    compiled, w = sb.compile(sb.grad(f, (0, 1)), shapeless=True), sb.asarray(normal(4, 4))
    for rows in (5, 9, 33):
        arguments = w, sb.asarray(normal(rows, 4)), sb.arange(rows + 1) % 3, 1 / rows
        assert_same_trees(compiled(*arguments), sb.grad(f, (0, 1))(*arguments))
    assert compiled.stats().traces == 1


def test_an_eager_gradient_may_branch_and_assign():
    def f(x):
        y = sb.asarray([0.0, 0.0])
        y[0] = x * x if x > 0 else -x
        return y.sum()

    assert [float(sb.grad(f)(x)) for x in (3.0, -3.0)] == [6, -1]
    with pytest.raises(sb.TraceError):
        sb.grad(lambda x: x * float(x))(1.0)


def test_vmap_has_the_bits_of_a_loop(device):
    def f(x, table, index):
        scores = sb.attention(*[x.reshape(1, 1, 4, 8)] * 3, causal=True).reshape(4, 8)
        return {"a": sb.sort(scores @ table.mT), "b": table.at[index].add(x[:2])[index], "c": table.sum()}

    x, table = (sb.asarray(normal(*shape), device=device) for shape in [(4, 3, 8), (5, 8)])
    index = sb.asarray([[0, 0], [4, 1], [2, 3]], dtype=sb.int32, device=device)
    each = [sb.compile(f)(*(y.to_device("reference") for y in (x[:, i], table, index[i]))) for i in range(3)]
    mapped = sb.compile(sb.vmap(f, (1, None, 0), {"c": None, "a": -1, "b": 0}))(x, table, index)
    assert_same_bits(mapped["a"], sb.stack([one["a"] for one in each], axis=-1))
    assert_same_bits(mapped["b"], sb.stack([one["b"] for one in each]))
    assert_same_bits(mapped["c"], each[0]["c"])


def test_vmap_takes_keywords_sizes_and_random_keys():
    assert sb.vmap(lambda x, *, y: x + y)(sb.arange(2), y=np.array([5, 7])).tolist() == [5, 8]
    assert sb.vmap(lambda: 1.5, axis_size=2)().tolist() == [1.5, 1.5]
    assert sb.vmap(sb.sum)(sb.zeros((0, 3))).shape == (0,)

    def draw(key):
        return sb.sample(key, sb.random.normal(key, (3000,)), top_k=5)

    keys = sb.random.split(sb.random.key(1, device="reference"), 3)
    assert sb.vmap(draw)(keys).tolist() == [int(draw(key)) for key in keys]


def test_scan_has_the_bits_of_the_python_loop_and_one_trace_for_any_length(device):

    def step(carry, x):
        h, swapped = carry["h"], carry["pair"][::-1]
        return {"pair": swapped, "h": sb.tanh(h * swapped[0] + x), "n": carry["n"] + 1}, (h.sum(), None)

    def looped(start, xs):
        return sb.scan(step, {"h": start, "pair": (start, start * 2), "n": sb.zeros((), dtype=sb.int32)}, xs)

    compiled, start = sb.compile(looped, shapeless=True), sb.asarray(normal(19), device="reference")
    for length in (3, 4, 40):
        xs, sums = sb.asarray(normal(length, 19), device="reference"), []
        carry = {"h": start, "pair": (start, start * 2), "n": sb.zeros((), dtype=sb.int32)}
        for x in xs:
            carry, (total, _) = step(carry, x)
            sums.append(total)
        given = start.to_device(device)
        assert_same_trees(compiled(given, xs.to_device(device)), (carry, (sb.stack(sums), None)))
        assert_same_bits(given, start)
    assert compiled.stats().traces == 1


def test_a_number_that_is_carried_adapts_as_in_the_python_loop():
    xs = sb.asarray(normal(5, 2, dtype=np.float16))
    last, outputs = sb.scan(lambda total, x: (total + x, None), 0.1, xs)
    assert outputs is None
    assert_same_bits(last, sum(xs, 0.1))
    last, counts = sb.scan(lambda n, _: (n + 1, n), 0, length=0)
    assert (int(last), counts.shape) == (0, (0,))


def test_while_loop_alone_mapped_and_differentiated(device):
    def halvings(x):
        count = sb.zeros((), dtype=sb.int32)
        return sb.while_loop(lambda v: v[0] > 1, lambda v: (v[0] / 2, v[1] + 1), (x, count))

    x = sb.asarray([0.5, 3.0, 40.0], device=device)
    assert sb.tree_map(float, halvings(x[2])) == (0.625, 6)
    assert [y.tolist() for y in sb.compile(sb.vmap(halvings))(x)] == [[0.5, 0.75, 0.625], [0, 2, 6]]
    assert float(sb.jvp(lambda x: halvings(x)[0], (x[1],), (1.0,))[1]) == 0.25


def test_loops_nest_and_update_what_they_carry():
    def table(n):
        def row(rows, i):
            _, products = sb.scan(lambda total, _: (total + i, total), 0, length=n)
            return rows.at[i].set(products), None

        return sb.scan(row, sb.zeros((n, n), dtype=sb.int64), sb.arange(n))[0]

    compiled = sb.compile(table)
    assert compiled(4).tolist() == [[i * j for j in range(4)] for i in range(4)]
    assert "a loop of" in compiled.explain(4)
    assert sb.audit(compiled, 4).ok


def test_custom_rules_serve_under_every_transform():
    @sb.custom_vjp
    def scaled(x, parts, factor=2):
        return x * parts["w"] * factor

    scaled.defvjp(
        lambda x, p, factor: (scaled(x, p, factor), (x, factor)),
        lambda r, g: (None, {"w": g * r[0] ** r[1]}, None),
    )

    @sb.custom_jvp
    def softplus(x):
        return sb.log1p(sb.exp(x))

    softplus.defjvp(lambda primals, tangents: (softplus(*primals), tangents[0] * sb.sigmoid(*primals)))

    x = sb.asarray([3.0, 200.0])
    for wrap, mapped in itertools.product([lambda f: f, sb.compile], [False, True]):
        first = sb.vmap(scaled, (0, None)) if mapped else scaled
        of_x, of_parts = wrap(sb.grad(lambda x, p, f=first: f(x, p).sum(), (0, 1)))(
            x, {"w": sb.ones(() if mapped else 2)}
        )
        assert (of_x.tolist(), float(of_parts["w"].sum())) == ([0, 0], 40009)
        assert_same_bits(wrap(sb.vmap(sb.grad(softplus)))(x), sb.sigmoid(x))
    assert float(sb.grad(sb.grad(softplus))(0.0)) == 0.25
    assert float(sb.jvp(softplus, (200.0,), (2.0,))[1]) == 2
    assert float(sb.grad(lambda x: sb.scan(lambda c, _: (softplus(c), None), x, length=1)[0])(200.0)) == 1

    applied = sb.custom_vjp(lambda f, x: f(x), nondiff_argnums=(0,))
    applied.defvjp(lambda f, x: (f(x), None), lambda f, _, g: (f(g),))
    assert float(sb.grad(lambda x: applied(lambda y: y + 4, x))(0.0)) == 5


@dataclasses.dataclass(frozen=True)
class Progress:
    steps: int
    rate: float


def test_a_frozen_dataclass_of_numbers_is_a_container():
    def step(p):
        return Progress(p.steps + 1, p.rate / 2)

    last = sb.while_loop(lambda p: p.steps < 3, step, Progress(0, 1.0))
    assert sb.tree_map(float, last) == Progress(3, 0.125)
    assert float(sb.scan(lambda p, _: (step(p), None), Progress(0, 1.0), length=2, unroll=2)[0].rate) == 0.25
    assert float(sb.grad(lambda p: p.rate * p.steps)(Progress(4.0, 1.0)).rate) == 4


def test_trees_may_stop_early_and_hold_settings():
    assert sb.tree_map(sum, {"a": [1, 2]}, is_leaf=lambda x: isinstance(x, list)) == {"a": 3}
    settings = {"act": sb.tanh, "twice": sb.compile(lambda x: x * 2), "dtype": sb.float32, "bias": True}
    gradient = sb.grad(lambda p: p["twice"](p["act"](p["w"])))({"w": 0.0, **settings})
    assert (float(gradient.pop("w")), gradient) == (2, settings)
    assert sb.stop_gradient([1.5, None]) == [1.5, None]


def test_an_eager_gradient_may_index_by_a_mask():
    x = sb.asarray([[1.0, -2.0], [-3.0, 4.0]])
    assert sb.grad(lambda x: (x[x > 0] ** 2).sum())(x).tolist() == [[2, 0], [0, 8]]
    assert sb.grad(lambda x: x[sb.nonzero(x < 0)].sum())(x).tolist() == [[0, 1], [1, 0]]
    with pytest.raises(sb.TraceError, match="transformed function"):
        sb.vmap(lambda row: row[row > 0])(x)


def with_tangent(rule):
    f = sb.custom_jvp(lambda x: x)
    f.defjvp(lambda primals, tangents: (primals[0], rule(tangents[0])))
    return f


def assigns_outside(x):
    outer = x * 1

    def step(carry, _):
        outer[0] = carry
        return carry, None

    return sb.scan(step, x[0], length=2)


def paged(q):
    pool, one = sb.ones((1, 4, 1, 8)), sb.ones(1, dtype=sb.int32)
    return sb.paged_attention(q, pool, pool, one[None] * 0, one).sum()


ONES = np.ones(2, np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: sb.grad(3), TypeError, "grad takes a function"),
        (lambda: sb.grad(sb.sin)(ONES), TypeError, "float scalar.*shape .2"),
        (lambda: sb.grad(lambda x: (x, x))(1.0), TypeError, "has_aux=True"),
        (lambda: sb.grad(sb.sin, has_aux=True)(1.0), TypeError, "must give a pair"),
        (lambda: sb.grad(sb.sin, 1)(1.0), TypeError, "argnums is 1"),
        (lambda: sb.grad(lambda p: p["w"])({"w": 1.0, "n": 2}), TypeError, r"args\[0\]\['n'\] is int64"),
        (lambda: sb.grad(lambda model: 1.0)(object()), TypeError, "register_pytree_node"),
        (lambda: sb.grad(lambda f, x: f(x))(sb.sin, 1.0), TypeError, r"args\[0\] is a .* neither an array"),
        (lambda: sb.grad(lambda text: 1.0)("a"), TypeError, r"args\[0\] is a str"),
        (lambda: sb.vjp(lambda _: 1.0, [1.0, object()]), TypeError, r"args\[0\]\[1\] is a object"),
        (lambda: sb.grad(with_tangent(lambda t: sb.clip(t, -1, 1)))(1.0), TypeError, "must be linear"),
        (lambda: sb.grad(with_tangent(lambda t: t * t))(1.0), TypeError, "must be linear.*multiply"),
        (lambda: sb.grad(paged)(sb.ones((1, 1, 8))), TypeError, "paged_attention has no derivative"),
        (
            lambda: sb.grad(lambda x: sb.while_loop(lambda v: v < 9, sb.exp, x))(1.0),
            TypeError,
            "while_loop has no",
        ),
        (lambda: sb.jvp(sb.sin, (ONES,), (ONES[:1],)), sb.ShapeError, "jvp.*shape"),
        (lambda: sb.jvp(sb.sin, (ONES,), ()), TypeError, "jvp: tangents must be a tuple"),
        (lambda: sb.custom_jvp(sb.sin)(ONES), TypeError, "call defjvp"),
        (lambda: sb.vmap(sb.add)(ONES, ONES[:1]), sb.ShapeError, "sizes 2 and 1"),
        (lambda: sb.vmap(sb.add, (0,))(ONES, ONES), TypeError, "in_axes must be a tuple"),
        (lambda: sb.vmap(sb.sin, 1)(ONES), IndexError, "vmap"),
        (lambda: sb.vmap(sb.sin, "a")(ONES), TypeError, "must be an axis"),
        (lambda: sb.vmap(sb.sin, None)(ONES), ValueError, "needs an array"),
        (lambda: sb.vmap(sb.sin, 0, None)(ONES), ValueError, "depends on the batch"),
        (lambda: sb.vmap(lambda x, s: x)(ONES, "text"), TypeError, r"args\[1\] must be an array"),
        (lambda: sb.scan(lambda c, x: c, ONES, ONES), TypeError, "must give a pair"),
        (lambda: sb.scan(lambda c, x: (x, x), ONES, ONES), TypeError, r"shape \(2,\), but a step makes it"),
        (lambda: sb.scan(lambda c, x: ({"b": x}, x), {"a": ONES}, ONES), TypeError, r"keys \['a'\]"),
        (lambda: sb.scan(lambda c, x: (c, x), ONES, ONES, length=3), sb.ShapeError, "sizes 3 and 2"),
        (lambda: sb.scan(lambda c, x: ([x], x), [None], ONES), TypeError, r"carry\[0\] changes from None"),
        (lambda: sb.scan(lambda c, x: (c + "a", x), "", ONES), TypeError, "changes from '' to 'a'"),
        (lambda: sb.scan(lambda c, x: (0.5, x), sb.asarray(1), ONES), TypeError, "give it one dtype"),
        (lambda: sb.scan(lambda c, x: (x, c), 0.5, sb.arange(2)), TypeError, "give it one dtype"),
        (lambda: sb.while_loop(lambda v: v > 0, sb.sin, ONES), TypeError, "bool scalar"),
        (lambda: assigns_outside(sb.ones(2)), sb.TraceError, "from outside it"),
        (lambda: sb.compile(assigns_outside)(ONES), sb.TraceError, "from outside it"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert not sb._core._is_tracing()


NOTHING_AT_ZERO = {
    "roll": lambda x, k: sb.roll(x, k, axis=0),
    "roll all the way": lambda x, k: sb.roll(x, k + 6, axis=0),
    "pad": lambda x, k: sb.pad(x, [(k, k), (0, 0)]),
    "repeat": lambda x, k: sb.repeat(x, k + 1, axis=0),
    "slice": lambda x, k: x[k:],
}


@pytest.mark.parametrize("name", NOTHING_AT_ZERO)
def test_an_operation_that_happens_to_do_nothing_keeps_the_order_of_contributions(name):
    def gradient(x, k):
        def f(x):
            y = NOTHING_AT_ZERO[name](x, k)
            return sb.sum(sb.sin(x)) + sb.sum(sb.exp(x)) + sb.sum(sb.tanh(y)) + sb.sum(sb.cos(y))

        return sb.grad(f)(x)

    x = sb.asarray(normal(6, 200))
    assert_same_bits(sb.compile(gradient)(x, 0), gradient(x, 0))  # k is symbolic only when compiled
