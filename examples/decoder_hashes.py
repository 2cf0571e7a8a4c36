"""Runs the decoder in every way that this machine offers, and prints a hash of the logits for each.

The weights come from a seed, so nothing is downloaded and any two machines can be compared.
"""

from __future__ import annotations

import argparse
import hashlib
import sys
from collections.abc import Iterator, Sequence

import numpy as np

import samebits as sb
from decoder import Config, Decoder, Weights

PROMPT = [1, 17, 5]
NEIGHBOURS = [[9, 8, 7, 6, 5], [3, 1, 4]]
STEPS = 4


def weight_shapes(config: Config) -> dict[str, tuple[int, ...]]:
    hidden, inner = config.hidden_size, config.intermediate_size
    heads, shared = (n * config.head_size for n in (config.num_attention_heads, config.num_key_value_heads))
    of_layer = {
        "input_layernorm": (hidden,),
        "self_attn.q_proj": (heads, hidden),
        "self_attn.k_proj": (shared, hidden),
        "self_attn.v_proj": (shared, hidden),
        "self_attn.o_proj": (hidden, heads),
        "post_attention_layernorm": (hidden,),
        "mlp.gate_proj": (inner, hidden),
        "mlp.up_proj": (inner, hidden),
        "mlp.down_proj": (hidden, inner),
    }
    shapes = {"embed_tokens": (config.vocab_size, hidden), "norm": (hidden,)}
    for number in range(config.num_hidden_layers):
        shapes |= {f"layers.{number}.{name}": shape for name, shape in of_layer.items()}
    return shapes


def seeded_weights(config: Config, dtype: sb.DType, device: sb.Device | str) -> Weights:
    @sb.compile(shapeless=True)
    def draw(key: sb.Array, number: int, size: int, centre: float, spread: float) -> sb.Array:
        return (
            centre + spread * (2 * sb.random.uniform(sb.random.fold_in(key, number), (size,)) - 1)
        ).astype(dtype)

    key, weights = sb.random.key(0, device=device), {}
    for number, (name, shape) in enumerate(weight_shapes(config).items()):
        centre, spread = (1.0, 0.25) if len(shape) == 1 else (0.0, 0.0625)
        weights[f"model.{name}.weight"] = draw(key, number, int(np.prod(shape)), centre, spread).reshape(
            shape
        )
    return weights


def logits_hash(decoder: Decoder, prompts: Sequence[Sequence[int]] = (PROMPT,), row: int = 0) -> str:
    digest = hashlib.sha256()
    for step in decoder.generate(prompts, STEPS, temperature=0.8):
        digest.update(np.asarray(step.logits)[row].tobytes())
    return digest.hexdigest()[:16]


def every_way(config: Config, weights: Weights) -> Iterator[tuple[str, str]]:
    decoder = Decoder(config, weights)
    yield "compiled", logits_hash(decoder)
    yield "in a batch of 3", logits_hash(decoder, [NEIGHBOURS[0], PROMPT, NEIGHBOURS[1]], row=1)
    if decoder.embedding.device.name == "cpu":
        before = sb.thread_count()
        for threads in (1, 2):
            sb.set_thread_count(threads)
            yield f"threads: {threads}", logits_hash(decoder)
        sb.set_thread_count(before)
    yield "eager", logits_hash(Decoder(config, weights, compiled=False))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("devices", nargs="*", default=["cpu"])
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32")
    parser.add_argument("--layers", type=int, default=Config.num_hidden_layers)
    options = parser.parse_args()

    config, hashes = Config(num_hidden_layers=options.layers), set()
    for device in options.devices:
        for way, digest in every_way(config, seeded_weights(config, sb.DType[options.dtype], device)):
            print(f"{device:<8}{way:<18}{digest}", flush=True)
            hashes.add(digest)
    print("All the same." if len(hashes) == 1 else "They DIFFER.")
    return int(len(hashes) != 1)


if __name__ == "__main__":
    sys.exit(main())
