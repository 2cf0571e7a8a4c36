"""A model as a file that generates without Python. examples/generate.cpp and its Rust twin run one."""

from __future__ import annotations

import dataclasses
import json
from typing import Any

import numpy as np

import samebits as sb
from samebits import errors
from samebits.llm import _sampling
from samebits.llm._cache import PAGE, pages_for
from samebits.llm._runner import Runner
from samebits.llm._transformer import Batch, Store

State = dict[str, Any]


def exporter_for(runner: Runner, sampling: _sampling.Sampling) -> sb.Exporter:
    """`sampling.max_tokens` counts the prompt too."""
    if runner.ranks.count > 1:
        raise errors.ValueError(
            "a model that is split among ranks cannot be exported; load it in one process"
        )
    device, weights, transformer = runner.device, runner.weights, runner.transformer
    pages = pages_for(sampling.max_tokens)
    pool = runner.stores[0].pool
    options = _sampling.options(sampling, runner.config.vocabulary)

    def start() -> State:
        pools = [sb.zeros((pages, *pool.shape[1:]), dtype=pool.dtype, device=device) for _ in weights.layers]
        return {"pools": pools, "length": sb.zeros(1, dtype=sb.int32, device=device)}

    def step(state: State, tokens: sb.Array, seed: sb.Array) -> dict[str, Any]:
        count = tokens.shape[0]
        positions, length = state["length"] + sb.arange(count, dtype=sb.int32), state["length"] + count
        batch = Batch(positions, positions // PAGE, positions % PAGE, table, length, None)
        stores = [Store(each) for each in state["pools"]]
        x = transformer.layers(transformer.embed(tokens, weights.embedding), weights.layers, stores, batch)
        logits = transformer.head(x, sb.full(1, count - 1, dtype=sb.int32), weights.norm, weights.output)
        token, pairs = _sampling.pick(logits, seed, length, options)
        state = {"pools": [store.pool for store in stores], "length": length}
        return {"state": state, "token": token, "choice": pairs[0]}

    settings = dataclasses.asdict(sampling)
    exporter = sb.Exporter(
        metadata={
            "max_length": str(sampling.max_tokens),
            "chunk": str(chunk := min(runner.limits.chunk, sampling.max_tokens)),
            "stop_tokens": " ".join(map(str, sampling.stop_tokens)),
            "sampling": json.dumps(
                {name: settings[name] for name in ("temperature", "top_k", "top_p", "min_p")}
            ),
        }
    )
    table = sb.asarray(np.arange(pages, dtype=np.int32)[None], device=device)
    tokens = sb.Varying(sb.zeros(1, dtype=sb.int32, device=device), {0: sb.Bounds(1, chunk)})
    exporter.add("start", start)
    exporter.add(
        "step", sb.compile(step, donate="state"), start(), tokens, sb.zeros(1, dtype=sb.uint64, device=device)
    )
    return exporter
