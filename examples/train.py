"""Trains a small transformer to reverse a sequence, and prints a hash of its weights.

The hash is the same on every device, for any number of threads, and with SAMEBITS_DISABLE_COMPILE=1.
"""

import argparse
import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np

import samebits as sb

VOCABULARY, HALF, WIDTH, HEADS, LAYERS, BATCH = 32, 16, 64, 4, 2, 32
RATE, BETAS, DECAY = 3e-3, (0.9, 0.99), 0.01


def initial_weights(key: sb.Array) -> dict[str, Any]:
    keys = iter(sb.random.split(key, 3 + 4 * LAYERS))

    def matrix(rows: int, columns: int) -> sb.Array:
        return sb.random.normal(next(keys), (rows, columns)) * 0.08

    def layer() -> dict[str, sb.Array]:
        return {
            "norms": sb.ones((2, WIDTH), device=key.device),
            "qkv": matrix(3 * WIDTH, WIDTH),
            "out": matrix(WIDTH, WIDTH),
            "up": matrix(4 * WIDTH, WIDTH),
            "down": matrix(WIDTH, 4 * WIDTH),
        }

    return {
        "tokens": matrix(VOCABULARY, WIDTH),
        "positions": matrix(2 * HALF - 1, WIDTH),
        "layers": [layer() for _ in range(LAYERS)],
        "head": matrix(VOCABULARY, WIDTH),
    }


def examples(key: sb.Array) -> sb.Array:
    half = sb.random.randint(key, (BATCH, HALF), 0, VOCABULARY, dtype=sb.int32)
    return sb.concat([half, sb.flip(half, axis=1)], axis=1)


def loss(weights: dict[str, Any], tokens: sb.Array) -> sb.Array:
    x = weights["tokens"][tokens[:, :-1]] + weights["positions"]
    for layer in weights["layers"]:
        qkv = sb.rms_norm(x, layer["norms"][0]) @ layer["qkv"].mT
        q, k, v = qkv.reshape(BATCH, -1, 3, HEADS, WIDTH // HEADS).transpose(2, 0, 3, 1, 4)
        heads = sb.attention(q, k, v, causal=True)
        x = x + heads.transpose(0, 2, 1, 3).reshape(x.shape) @ layer["out"].mT
        x = x + sb.silu(sb.rms_norm(x, layer["norms"][1]) @ layer["up"].mT) @ layer["down"].mT
    logits = sb.rms_norm(x[:, HALF - 1 :]) @ weights["head"].mT
    return -sb.mean(sb.take_along_axis(sb.log_softmax(logits, axis=-1), tokens[:, HALF:, None], axis=-1))


def initial_state(key: sb.Array) -> dict[str, Any]:
    weights = initial_weights(key)
    means, squares = (sb.tree_map(sb.zeros_like, weights) for _ in range(2))
    return {"weights": weights, "means": means, "squares": squares, "powers": sb.ones(2, device=key.device)}


@sb.compile(donate="state")
def step(state: dict[str, Any], tokens: sb.Array) -> sb.Array:
    """One step of AdamW, which changes `state`."""
    value, gradients = sb.value_and_grad(loss)(state["weights"], tokens)
    powers: sb.Array = state["powers"] * sb.stack([sb.full((), beta) for beta in BETAS])
    state["powers"] = powers

    def update(weight: sb.Array, mean: sb.Array, square: sb.Array) -> sb.Array:
        change = mean / (1 - powers[0]) / (sb.sqrt(square / (1 - powers[1])) + 1e-8)
        return weight - RATE * (change + DECAY * weight)

    state["means"] = sb.tree_map(lambda m, g: m + (1 - BETAS[0]) * (g - m), state["means"], gradients)
    state["squares"] = sb.tree_map(lambda s, g: s + (1 - BETAS[1]) * (g * g - s), state["squares"], gradients)
    state["weights"] = sb.tree_map(update, state["weights"], state["means"], state["squares"])
    return sb.asarray(value)


def train(steps: int, device: str) -> Iterator[tuple[float, dict[str, Any]]]:
    for_weights, for_data = sb.random.split(sb.random.key(0, device=device))
    state = initial_state(for_weights)
    for number in range(steps):
        value = step(state, examples(sb.random.fold_in(for_data, number)))
        yield float(value), state["weights"]


def digest(weights: dict[str, Any]) -> str:
    return hashlib.sha256(
        b"".join(np.asarray(leaf).tobytes() for leaf in sb.tree_leaves(weights))
    ).hexdigest()[:16]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    for number, (value, weights) in enumerate(train(options.steps, options.device), 1):
        if number in (1, 2, options.steps) or number % 50 == 0:
            print(f"step {number:3}: loss {value:.4f}, weights {digest(weights)}")
