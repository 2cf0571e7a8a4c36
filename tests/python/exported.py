"""The functions of tests/bundle/export-1.samebits, which use every kind of node."""

import numpy as np

import samebits as sb
from samebits import lang


def ramp(*shape, dtype=sb.float32, device="cpu"):
    """Values that depend on no generator of random numbers."""
    steps = sb.arange(int(np.prod(shape)), dtype=sb.int32, device=device)
    return ((steps * 37 % 101 - 50).astype(sb.float32) / 32).astype(dtype).reshape(shape)


@lang.kernel(group_size=64)
def tally(x: lang.InOut, counts: lang.Zeroed, scale: lang.Value):
    tile, own, i = lang.Shared(64, x.dtype), lang.Local(2, x.dtype), lang.thread_index()
    total = lang.Var(0, x.dtype)
    for j in lang.range(i, x.size, 64):
        total += x[j]
    own.store(0, lang.Value([total, lang.warp_sum(total)]))
    tile[i] = own[i & 1]
    lang.barrier()
    with lang.if_(i < x.size):
        x[i] = tile[63 - i] * scale
        counts.atomic_add(lang.popcount(i.view(sb.uint32)), 1)


def functions(device="cpu"):
    """Each with the example to export, and the arguments of another call."""

    def array(*shape, dtype=sb.float32):
        return ramp(*shape, dtype=dtype, device=device)

    def integers(*values):
        return sb.asarray(values, dtype=sb.int32, device=device)

    w, experts = array(8, 32), sb.quantize(array(2, 16, 32), "Q4_0")

    def dense(x, n, *, scale, mode):
        y = sb.tanh(x @ w.mT) * (scale / 2) if n > 2 and scale > 0 else sb.softmax(x[:, :8] + w[0, :8])
        padded = sb.concat([y, sb.arange(y.shape[0], dtype=sb.float32)[:, None]], axis=1)
        return {
            "y": sb.cumulative_sum(padded, axis=1),
            "rest": [sb.argsort(y)[:, ::-2], n // 2 + 1, mode, None],
        }

    def sparse(state, rows, picks):
        table = state["table"].at[rows].add(sb.quantized_matmul(array(300, 32), experts, experts=picks))
        return sb.slice_update(table, np.s_[1:3], table[rows[:2]] * state["flag"]), table.astype(sb.bfloat16)

    def attend(q, pool, lengths):
        paged = sb.paged_attention(q, pool, pool, integers(1, 0)[None], lengths, causal=True, softcap=5.0)
        k = pool.reshape(1, 1, 8, 16)
        return paged, sb.attention(q[None], k, k, mask=sb.arange(8) > 0, window=6, start=3)

    def loops(xs):
        last, ys = sb.scan(lambda c, x: (c * 0.5 + x, sb.sum(c)), xs[0], xs)
        return ys, sb.while_loop(lambda c: c[0] < 3, lambda c: (c[0] + 1, sb.sin(c[1])), (0, last))[1]

    def hand_written(x, weights):
        key = sb.random.key(7)
        y = sb.quantized_matmul(x, weights)
        return *tally(x, 0.5, outputs=[(7, sb.int32)], groups=1), sb.sample(
            key, y, temperature=0.8, top_k=5, top_p=0.9
        )

    rows, picks = (sb.arange(300, dtype=sb.int32, device=device) % n for n in (5, 2))
    weights, options = sb.quantize(array(40, 32), "Q8_0"), {"scale": 0.3, "mode": "fast"}
    return {
        "dense": (
            dense,
            (sb.Varying(array(1, 32), {0: sb.Bounds(1, 6)}), sb.Bounds(0, 5)),
            (array(5, 32), 4),
            options,
        ),
        "sparse": (
            sb.compile(sparse, donate="state"),
            ({"table": array(5, 16), "flag": True}, rows, picks),
            ({"table": array(5, 16) + 1, "flag": True}, 4 - rows, picks),
            {},
        ),
        "attend": (attend, *[(array(2, 2, 16), array(2, 4, 1, 16), integers(n)) for n in (5, 7)], {}),
        "loops": (sb.compile(loops, shapeless=True), (array(4, 6),), (array(9, 5),), {}),
        "hand_written": (hand_written, (array(2, 32), weights), (array(2, 32) * 3, weights), {}),
    }


def write(path, device="cpu", **options):
    exporter = sb.Exporter(metadata={"purpose": "a sample ✓"})
    for name, (function, example, _, keywords) in functions(device).items():
        exporter.add(name, function, *example, **keywords)
    exporter.write(path, **options)
    return path
