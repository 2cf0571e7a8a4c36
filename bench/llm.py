"""Whole language models: speed and quality beside llama.cpp, peak memory, and the time to start.

The peer is llama-cpp-python, if it is installed, and runs on the CPU only.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import multiprocessing
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bench import model_files
from bench.report import Row, Table
from samebits import llm

# For each model, its cases as (sequences, tokens of a prompt, tokens to decode).
CASES = {
    "decode": (1, 1, 128),
    "decode at 4096": (1, 4096, 128),
    "batch of 8": (8, 128, 128),
    "batch of 32": (32, 128, 128),
    "prompt of 512": (1, 512, 0),
    "prompt of 4096": (1, 4096, 0),
}
ON_GPU = {"8B Q4_K_M": list(CASES), "8B Q8_0": ["decode"], "1B Q4_K_M": ["decode"]}
ON_CPU = {"1B Q4_K_M": ["decode", "prompt of 512"]}
# llama.cpp 0c1e57098 on an H100 80GB with flash attention, by llama-bench and llama-batched-bench.
RECORDED_ON_H100 = {
    "8B Q4_K_M": dict(zip(CASES, (261, 248, 959, 3189, 9387, 9723), strict=True)),
    "8B Q8_0": {"decode": 230},
    "1B Q4_K_M": {"decode": 886},
}
CACHE_TOKENS = 10240
COLUMNS = ("samebits", "llama.cpp", "x peer")
PRETRAINED = "HuggingFaceTB/SmolLM2-135M-Instruct"
PASSAGES, PASSAGE = ("execmodel", "objects", "naming", "comparisons"), 512
_rng = np.random.default_rng(0)


def speed(model: llm.Model, sequences: int, prompt: int, decoded: int) -> float:
    """Tokens a second, with sampling and hashing. Each prompt is new, so none is found in the cache."""
    prompts = _rng.integers(0, model.vocabulary, (sequences, prompt))
    # The first sequences start sooner, and must not end before the last has been timed.
    room = 1 + decoded + (sequences if decoded else 0)
    began = time.perf_counter()
    with contextlib.closing(model.stream(prompts, max_tokens=room, stop_tokens=[])) as stream:
        updates = (update for update in stream if update.index == sequences - 1)
        next(updates)
        read, count = time.perf_counter(), 0
        while count < decoded:
            count += len(next(updates).tokens)
        return sequences * (count / (time.perf_counter() - read) if decoded else prompt / (read - began))


class LlamaCpp:
    """Through its C interface, since the seeded models have no vocabulary."""

    CONTEXT = 1024

    def __init__(self, path: Path) -> None:
        import llama_cpp

        self._api = api = llama_cpp
        api._logger.set_verbose(False)
        api.llama_backend_init()
        self._model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        options = api.llama_context_default_params()
        options.n_ctx = self.CONTEXT
        options.n_threads = options.n_threads_batch = int(
            os.environ.get("SAMEBITS_NUM_THREADS", os.cpu_count() or 1)
        )
        self._context = api.llama_init_from_model(self._model, options)
        self._vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))

    def close(self) -> None:
        self._api.llama_free(self._context)
        self._api.llama_model_free(self._model)

    def _read(self, tokens: Sequence[int], start: int, scored: int = 1) -> NDArray[np.float32]:
        api = self._api
        if start == 0:
            api.llama_memory_clear(api.llama_get_memory(self._context), False)
        batch = api.llama_batch_init(len(tokens), 0, 1)
        batch.n_tokens = len(tokens)
        for i, token in enumerate(tokens):
            batch.token[i], batch.pos[i], batch.n_seq_id[i], batch.seq_id[i][0] = token, start + i, 1, 0
            batch.logits[i] = i >= len(tokens) - scored
        if api.llama_decode(self._context, batch) != 0:
            raise RuntimeError("llama_decode failed")
        api.llama_batch_free(batch)
        return np.ctypeslib.as_array(api.llama_get_logits(self._context), (scored, self._vocabulary))

    def logits(self, tokens: Sequence[int]) -> NDArray[np.float32]:
        return self._read(tokens, 0, len(tokens)).copy()

    def speed(self, prompt: int, decoded: int) -> float:
        tokens = _rng.integers(0, self._vocabulary, prompt + decoded).tolist()
        began = time.perf_counter()
        self._read(tokens[:prompt], 0)
        read = time.perf_counter()
        for position in range(prompt, len(tokens)):
            self._read(tokens[position : position + 1], position)
        return decoded / (time.perf_counter() - read) if decoded else prompt / (read - began)


def measure(model: llm.Model, peer: LlamaCpp | None, name: str, case: str, rounds: int) -> Row:
    jobs: dict[str, Callable[[], float]] = {"samebits": lambda: speed(model, *CASES[case])}
    if peer:
        jobs["llama.cpp"] = lambda: peer.speed(*CASES[case][1:])
    results = [{library: job() for library, job in jobs.items()} for _ in range(rounds)]
    row: Row = {
        "name": f"{name} {case}",
        **{each: statistics.median(r[each] for r in results) for each in jobs},
    }
    if model.device.name.startswith("cuda") and case in RECORDED_ON_H100.get(name, {}):
        row["llama.cpp"] = float(RECORDED_ON_H100[name][case])
    if "llama.cpp" in row:
        row["x peer"] = row["samebits"] / row["llama.cpp"]
    return row


def mean_kl(wanted: NDArray[Any], got: NDArray[Any]) -> float:
    def log_softmax(logits: NDArray[Any]) -> Any:
        shifted = logits - logits.max(axis=-1, keepdims=True)
        return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))

    p, q = log_softmax(wanted), log_softmax(got)
    return float((np.exp(p) * (p - q)).sum(axis=-1).mean())


def _pretrained_folder() -> Path:
    import huggingface_hub

    return Path(huggingface_hub.snapshot_download(PRETRAINED, allow_patterns=["*.json", "model.safetensors"]))


def quality(table: Table, device: str, scratch: Path) -> None:
    """Both engines read files that llama.cpp has quantised, and passages of Python's manual."""
    from pydoc_data.topics import topics

    import llama_cpp

    floats = model_files.write(scratch / "float32.gguf", *model_files.converted(_pretrained_folder()))
    limits: dict[str, Any] = {"device": device, "cache_tokens": PASSAGE, "prepare": False}
    exact = llm.load(floats, **limits)
    passages = [exact.encode(" ".join(topics[name].split()))[:PASSAGE] for name in PASSAGES]
    wanted = [np.asarray(exact.logits(passage)) for passage in passages]
    llama_cpp._logger.set_verbose(False)
    for mix in ("Q8_0", "Q4_0", "Q4_K_M"):
        path, options = scratch / f"{mix}.gguf", llama_cpp.llama_model_quantize_default_params()
        options.ftype = getattr(llama_cpp, f"LLAMA_FTYPE_MOSTLY_{mix}")
        if llama_cpp.llama_model_quantize(bytes(floats), bytes(path), options) != 0:
            raise RuntimeError(f"llama.cpp could not make {mix}")
        row: Row = {"name": mix}
        engines: dict[str, Any] = {"samebits": llm.load(path, **limits), "llama.cpp": LlamaCpp(path)}
        for library, engine in engines.items():
            got = (np.asarray(engine.logits(passage)) for passage in passages)
            row[library] = 1000 * statistics.mean(map(mean_kl, wanted, got))
        engines["llama.cpp"].close()
        table.add(row | {"x peer": row["samebits"] / row["llama.cpp"]})


def draw(rows: Sequence[Row], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 1.2 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([row["name"] for row in rows], [row["x peer"] for row in rows], 0.6, color="#0b62d6")
    axes.bar_label(
        bars, [f"{row['samebits']:,.0f} against {row['llama.cpp']:,.0f}" for row in rows], padding=4
    )
    axes.axvline(1, color="black", linewidth=0.8)
    axes.xaxis.set_major_formatter("{x:g}x")
    axes.set(title=title, xlabel="tokens a second over llama.cpp's (longer is better)")
    axes.margins(x=0.35)
    axes.invert_yaxis()
    figure.savefig(path, dpi=110)


def peak_megabytes(path: Path, device: str) -> float:
    """Of a process that loads a model and runs it: its resident memory, or what it holds on a GPU."""
    model = llm.load(path, device=device, cache_tokens=CACHE_TOKENS)
    speed(model, 4, 128, 4)
    if device == "cpu":
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
    query = ["nvidia-smi", "--query-compute-apps=pid,used_memory", "--format=csv,noheader,nounits"]
    used = dict(line.split(", ") for line in subprocess.check_output(query, text=True).splitlines())
    return int(used[str(os.getpid())]) * 2**20 / 1e6  # the pool keeps what is freed, so this is the peak


def first_token_seconds(*arguments: str) -> float:
    command = [sys.executable, "-m", "samebits", "generate", *arguments, "Why is the sky blue?", "-n", "2"]
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not (process.stdout and process.stdout.read(1)):
            raise RuntimeError(f"{shlex.join(command)} failed")
        seconds = time.perf_counter() - began
        process.communicate()
    return seconds


def _table(args: argparse.Namespace, title: str, columns: Sequence[str]) -> Table:
    return Table(title, columns, args.out / f"llm-{args.device}-{args.mode}.json", {"device": args.device})


def _models(args: argparse.Namespace, scratch: Path) -> Iterator[tuple[str, list[str], Path]]:
    """Each model's name, its cases and its file."""
    usual = ON_CPU if args.device == "cpu" else ON_GPU
    for name in args.model or usual:
        size, mix = name.split()
        path = model_files.seeded(scratch / "model.gguf", model_files.SHAPES[size], mix)
        yield name, args.case or usual.get(name, ON_CPU["1B Q4_K_M"]), path


def run_speed(args: argparse.Namespace, scratch: Path) -> None:
    recorded = " llama.cpp's are recorded, from an H100." if args.device.startswith("cuda") else ""
    table = _table(args, f"Tokens a second, median of {args.rounds}.{recorded}", COLUMNS)
    has_peer = args.device == "cpu" and importlib.util.find_spec("llama_cpp")
    for name, cases, path in _models(args, scratch):
        model = llm.load(path, device=args.device, cache_tokens=CACHE_TOKENS)
        peer = LlamaCpp(path) if has_peer else None
        for case in cases:
            can_run = CASES[case][0] == 1 and sum(CASES[case][1:]) <= LlamaCpp.CONTEXT
            table.add(measure(model, peer if can_run else None, name, case, args.rounds))
        if peer:
            peer.close()
        del model
    if compared := [row for row in table.rows if "x peer" in row]:
        draw(compared, f"samebits.llm on {args.device}", args.out / f"llm-{args.device}-speed.png")


def run_quality(args: argparse.Namespace, scratch: Path) -> None:
    title = f"{PRETRAINED}: mean KL divergence from float32, in thousandths of a nat."
    quality(_table(args, title, COLUMNS), args.device, scratch)


def run_memory(args: argparse.Namespace, scratch: Path) -> None:
    table = _table(args, f"Megabytes, with a cache of {CACHE_TOKENS} tokens.", ["file", "cache", "peak"])
    for name, _, path in _models(args, scratch):
        shape = model_files.SHAPES[name.split()[0]]
        cache = CACHE_TOKENS * shape.layers * 4 * shape.key_heads * shape.width // shape.heads
        with multiprocessing.get_context("spawn").Pool(1) as fresh:
            peak = fresh.apply(peak_megabytes, (path, args.device))
        table.add({"name": name, "file": path.stat().st_size / 1e6, "cache": cache / 1e6, "peak": peak})


def run_start(args: argparse.Namespace, scratch: Path) -> None:
    title = f"{PRETRAINED}: seconds from starting the command to its first token, with warm caches."
    table, folder = _table(args, title, ["seconds"]), str(_pretrained_folder())
    for name, model in [
        ("by name", [PRETRAINED]),
        ("folder", [folder]),
        ("folder, Q8_0", [folder, "--quantize=Q8_0"]),
    ]:
        times = [first_token_seconds("--device", args.device, *model) for _ in range(1 + args.rounds)]
        table.add({"name": name, "seconds": statistics.median(times[1:])})


MODES = {"speed": run_speed, "quality": run_quality, "memory": run_memory, "start": run_start}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-llm", description=__doc__)
    parser.add_argument("mode", nargs="?", choices=MODES, default="speed")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--model", action="append", help='such as "1B Q8_0"; the sizes are 1B, 8B and tiny')
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--out", type=Path, default=Path("build/bench"))
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        MODES[args.mode](args, Path(scratch))


if __name__ == "__main__":
    main()
