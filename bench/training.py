"""A step of examples/train.py, beside the same model and optimiser under jax.jit on the CPU."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import samebits as sb
import train
from train import BATCH, BETAS, DECAY, HALF, HEADS, RATE, WIDTH


def rms_norm(x: Any) -> Any:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-5)


def jax_loss(weights: Any, tokens: Any) -> Any:
    x = weights["tokens"][tokens[:, :-1]] + weights["positions"]
    for layer in weights["layers"]:
        qkv = (rms_norm(x) * layer["norms"][0]) @ layer["qkv"].T
        q, k, v = qkv.reshape(BATCH, -1, 3, HEADS, WIDTH // HEADS).transpose(2, 0, 1, 3, 4)
        x = x + jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"].T
        x = x + jax.nn.silu((rms_norm(x) * layer["norms"][1]) @ layer["up"].T) @ layer["down"].T
    logits = rms_norm(x[:, HALF - 1 :]) @ weights["head"].T
    return -jnp.mean(jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, HALF:, None], axis=-1))


def jax_step(state: Any, tokens: Any) -> tuple[Any, Any]:
    value, gradients = jax.value_and_grad(jax_loss)(state["weights"], tokens)
    powers = state["powers"] * jnp.asarray(BETAS)

    def update(weight: Any, mean: Any, square: Any) -> Any:
        change = mean / (1 - powers[0]) / (jnp.sqrt(square / (1 - powers[1])) + 1e-8)
        return weight - RATE * (change + DECAY * weight)

    means = jax.tree.map(lambda m, g: m + (1 - BETAS[0]) * (g - m), state["means"], gradients)
    squares = jax.tree.map(lambda s, g: s + (1 - BETAS[1]) * (g * g - s), state["squares"], gradients)
    weights = jax.tree.map(update, state["weights"], means, squares)
    return {"weights": weights, "means": means, "squares": squares, "powers": powers}, value


def main(rounds: int = 7, steps: int = 20) -> None:
    jax.config.update("jax_platforms", "cpu")
    ours, tokens = train.initial_state(sb.random.key(0)), train.examples(sb.random.key(1))
    theirs, their_tokens = sb.tree_map(lambda x: jnp.array(np.array(x)), (ours, tokens))
    jitted = jax.jit(jax_step, donate_argnums=0)

    def their_step() -> float:
        nonlocal theirs
        theirs, value = jitted(theirs, their_tokens)
        return float(value)

    runs: dict[str, Callable[[], float]] = {
        "samebits": lambda: float(train.step(ours, tokens)),
        "jax.jit": their_step,
    }
    times: dict[str, list[float]] = {name: [] for name in runs}
    for name, run in runs.items():
        start = time.perf_counter()
        print(f"{name:<9} first loss {run():.5f} after {time.perf_counter() - start:.1f} s, then {run():.5f}")
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(0.05)  # lets the other library's threads stop spinning
            start = time.perf_counter()
            for _ in range(steps):
                run()
            times[name].append((time.perf_counter() - start) / steps)
    for name, samples in times.items():
        print(f"{name:<9} {1e3 * statistics.median(samples):.2f} ms a step")


if __name__ == "__main__":
    main()
