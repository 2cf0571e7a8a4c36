"""Top-k and top-p sampling over a language model's vocabulary, beside the usual PyTorch code."""

import functools
import statistics
from typing import TYPE_CHECKING, Any

import numpy as np

import samebits as sb
from bench.libraries import Samebits
from bench.machine import Job
from bench.measure import alternate
from bench.report import Row

if TYPE_CHECKING:
    from bench.modes import Run

VOCABULARY = 151_936
BATCH = 32
TEMPERATURE = 0.8
TOP_K = 50
TOP_P = 0.9


@sb.compile
def _sample(keys: sb.Array, logits: sb.Array, temperature: float) -> sb.Array:
    return sb.sample(keys, logits, temperature=temperature, top_k=TOP_K, top_p=TOP_P)


def _sample_with_torch(logits: Any, temperature: float) -> Any:
    values, tokens = logits.topk(TOP_K)
    p = (values / temperature).softmax(-1)
    p = p.masked_fill(p.cumsum(-1) - p >= TOP_P, 0)
    return tokens.gather(-1, p.multinomial(1))


def _inputs(device: str, rows: slice) -> tuple[sb.Array, sb.Array]:
    keys = sb.random.split(sb.random.key(0, device=device), BATCH)
    logits = 2 * np.random.default_rng(0).standard_normal((BATCH, VOCABULARY), np.float32)
    return keys[rows].copy(), sb.asarray(logits[rows]).to_device(device).copy()


def _latency(job: Job, calls: int = 200) -> float:
    """As in decoding, each call is done before the next starts."""
    return statistics.median(job.wall_microseconds() for _ in range(calls))


def _time(run: "Run", batch: int, dtype: sb.DType) -> Row:
    keys, logits = _inputs(run.device, slice(batch))
    logits = logits.astype(dtype)
    jobs = {"samebits": Job(lambda: _sample(keys, logits, TEMPERATURE), Samebits(run.device).wait)}
    for peer in run.peers:
        if peer.name == "torch":
            jobs["torch"] = Job(
                functools.partial(_sample_with_torch, peer.adopt(logits), TEMPERATURE), peer.wait
            )
    for job in jobs.values():
        job.run(3)

    row: Row = {"name": f"batch {batch}, {dtype.name}", **alternate(run.machine, jobs, run.rounds)}
    row["kernels"] = _sample.kernel_count(keys, logits, TEMPERATURE)
    if run.device != "cpu":
        row["wall"] = _latency(jobs["samebits"])
    if "torch" in row:
        row["x faster"] = row["torch"] / row["samebits"]
        if "wall" in row:
            row["torch wall"] = _latency(jobs["torch"])
            row["x wall"] = row["torch wall"] / row["wall"]
    return row


def _tokens_agree(device: str) -> bool:
    print(f"\nThe tokens of {BATCH} rows, each with its own key.")
    available = {each.name for each in sb.devices()}
    if "cpu" not in available:
        print("This build has no cpu device: compare with what `--device cpu` prints elsewhere.")
    picks = []
    for name in sorted({device} | {"cpu"} & available):
        keys, logits = _inputs(name, slice(None))
        alone = [_sample(keys[i : i + 1].copy(), logits[i : i + 1].copy(), TEMPERATURE) for i in range(BATCH)]
        for label, tokens in (("at batch 1", alone), ("in one batch", [_sample(keys, logits, TEMPERATURE)])):
            picks.append([int(token) for part in tokens for token in np.asarray(part.to_device("reference"))])
            print(f"{f'{name}, {label}':<20}", *picks[-1])
    agree = all(pick == picks[0] for pick in picks)
    print("They agree." if agree else "They DIFFER.")
    return agree


def sampling(run: "Run") -> None:
    """Top-k 50 with top-p 0.9 against eager PyTorch, and whether batch or device changes a token."""
    title = f"Microseconds to sample from {VOCABULARY} tokens: {run.machine.method}, median of {run.rounds}."
    columns = ["samebits", "torch", "x faster", "kernels"]
    if run.device != "cpu":
        title += " Wall times include the launches and the wait, median of 200."
        columns += ["wall", "torch wall", "x wall"]
    table = run.table("sampling", title, columns)
    for batch, dtype in ((1, sb.float32), (1, sb.bfloat16), (BATCH, sb.float32)):
        run.add(table, f"batch {batch}", functools.partial(_time, run, batch, dtype))
    run.has_failed |= not _tokens_agree(run.device)
