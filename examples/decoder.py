"""A Llama-style language model in samebits alone, with the same logits on every device and in every batch.

python examples/decoder.py "Why is the sky blue?" --device cuda
"""

from __future__ import annotations

import argparse
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import ml_dtypes  # noqa: F401 (teaches NumPy the bfloat16 in which the weights are stored)
import numpy as np

import samebits as sb

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# What a Llama's config.json means by leaving a setting out.
DEFAULTS: dict[str, Any] = {
    "model_type": None,
    "vocab_size": 32000,
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "rms_norm_eps": 1e-6,
    "rope_theta": 10000.0,
    "eos_token_id": 2,
    "head_dim": None,
}
# Any other value of these settings needs code that this lesson leaves out.
SUPPORTED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "attention_bias": False,
    "mlp_bias": False,
    "rope_type": "default",
    "partial_rotary_factor": 1,
    "quantization_config": None,
}

Weights = dict[str, sb.Array]
# A layer's keys and values, each [batch, key heads, capacity, head size].
Cache = tuple[sb.Array, sb.Array]


@dataclass(frozen=True)
class Config:
    """The fields of config.json that the model needs. The defaults are those of SmolLM2-135M."""

    vocab_size: int = 49152
    hidden_size: int = 576
    intermediate_size: int = 1536
    num_hidden_layers: int = 30
    num_attention_heads: int = 9
    num_key_value_heads: int = 3
    rms_norm_eps: float = 1e-5
    rope_theta: float = 100000.0
    eos_token_id: int | list[int] | None = 2
    head_dim: int | None = None

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def stops_at(self, token: int) -> bool:
        return token in (self.eos_token_id if isinstance(self.eos_token_id, list) else [self.eos_token_id])


class Step(NamedTuple):
    tokens: list[int]
    logits: sb.Array


def rotate(x: sb.Array, cos: sb.Array, sin: sb.Array) -> sb.Array:
    a, b = sb.split(x, 2, axis=-1)
    return sb.concat([a * cos - b * sin, b * cos + a * sin], axis=-1)


def sample(logits: sb.Array, position: int, temperature: float, seed: int) -> sb.Array:
    """Min-p sampling. Every row has the key of the seed and position, so its batch cannot change its draw."""
    if temperature == 0:
        return sb.argmax(logits, axis=-1)
    logits = logits.astype(sb.float32) / temperature
    p = sb.softmax(logits)
    likely = sb.where(p >= 0.1 * sb.max(p, axis=-1, keepdims=True), logits, -sb.inf)
    key = sb.random.fold_in(sb.random.key(seed), position)
    return sb.random.categorical(sb.broadcast_to(key, (logits.shape[0], 2)), likely)


class Decoder:
    def __init__(self, config: Config, weights: Weights, *, compiled: bool = True) -> None:
        self.config = config
        self.weights = weights
        self.embedding = weights["model.embed_tokens.weight"]
        # The trace captures the weights. Sizes and the position are symbols, so it serves every call.
        self.compiled = sb.compile(self.forward, shapeless=True, donate="caches")
        self.step = self.compiled if compiled else self.forward

    def linear(self, name: str, x: sb.Array) -> sb.Array:
        return x @ self.weights[f"{name}.weight"].mT

    def norm(self, name: str, x: sb.Array) -> sb.Array:
        wide = x.astype(sb.float32)
        scale = 1 / sb.sqrt(sb.mean(wide * wide, axis=-1, keepdims=True) + self.config.rms_norm_eps)
        return (wide * scale).astype(x.dtype) * self.weights[f"{name}.weight"]

    def attention(
        self, name: str, x: sb.Array, cache: Cache, start: int, rope: Sequence[sb.Array]
    ) -> tuple[sb.Array, Cache]:
        batch, count, _ = x.shape
        groups, size, end = self.config.num_key_value_heads, self.config.head_size, start + count

        def heads(projection: str) -> sb.Array:
            """[batch, key heads, heads that share a key, count, head size]"""
            projected = self.linear(f"{name}.{projection}", x)
            by_head = sb.reshape(
                projected, (batch, count, groups, projected.shape[-1] // groups // size, size)
            )
            return sb.moveaxis(by_head, 1, 3)

        queries = rotate(heads("q_proj"), *rope)
        keys = sb.slice_update(cache[0], np.s_[:, :, None, start:end], rotate(heads("k_proj"), *rope))
        values = sb.slice_update(cache[1], np.s_[:, :, None, start:end], heads("v_proj"))

        dots = sb.matmul(queries, keys[:, :, None, :end].mT, dtype=sb.float32)
        scores = dots.astype(x.dtype) * size**-0.5
        scores = sb.where(sb.isinf(scores), dots * size**-0.5, scores)  # where float16 overflows
        is_visible = sb.arange(end) <= start + sb.arange(count)[:, None]
        mixed = sb.softmax(sb.where(is_visible, scores, -sb.inf)).astype(x.dtype) @ values[:, :, None, :end]
        joined = sb.reshape(sb.moveaxis(mixed, 3, 1), (batch, count, self.config.num_attention_heads * size))
        return self.linear(f"{name}.o_proj", joined), (keys, values)

    def mlp(self, name: str, x: sb.Array) -> sb.Array:
        gate, up = self.linear(f"{name}.gate_proj", x), self.linear(f"{name}.up_proj", x)
        return self.linear(f"{name}.down_proj", gate / (1 + sb.exp(-gate)) * up)

    def forward(
        self, tokens: sb.Array, caches: list[Cache], start: int, temperature: float, seed: int
    ) -> tuple[sb.Array, sb.Array, list[Cache]]:
        """Reads tokens[batch, count] at positions from `start`. Gives the next tokens and their logits."""
        count, size = tokens.shape[1], self.config.head_size
        frequencies = 1 / self.config.rope_theta ** (sb.arange(0, size, 2) / size)
        angles = (start + sb.arange(count))[:, None] * frequencies
        x = self.embedding[tokens]
        rope = sb.cos(angles).astype(x.dtype), sb.sin(angles).astype(x.dtype)
        updated = []
        for number, cache in enumerate(caches):
            layer = f"model.layers.{number}"
            normed = self.norm(f"{layer}.input_layernorm", x)
            attended, cache = self.attention(f"{layer}.self_attn", normed, cache, start, rope)
            x = x + attended
            x = x + self.mlp(f"{layer}.mlp", self.norm(f"{layer}.post_attention_layernorm", x))
            updated.append(cache)
        logits = self.norm("model.norm", x[:, -1]) @ self.weights.get("lm_head.weight", self.embedding).mT
        return sample(logits, start + count, temperature, seed), logits, updated

    def new_caches(self, batch: int, capacity: int) -> list[Cache]:
        shape = (batch, self.config.num_key_value_heads, capacity, self.config.head_size)
        zeros = sb.zeros(shape, dtype=self.embedding.dtype, device=self.embedding.device)
        return [(zeros.copy(), zeros.copy()) for _ in range(self.config.num_hidden_layers)]

    def generate(
        self, prompts: Sequence[Sequence[int]], steps: int, temperature: float = 0.0, seed: int = 0
    ) -> Iterator[Step]:
        """Extends the shortest prompt by `steps` tokens. The others keep pace, so no row is ever padded."""
        known = min(map(len, prompts))
        if known == 0:
            raise ValueError("a prompt needs at least one token")
        caches = self.new_caches(len(prompts), known + steps)
        if self.step is self.compiled and steps > 1:  # so that no later token waits for the compiler
            one_each = sb.asarray([[0]] * len(prompts), device=self.embedding.device)
            self.compiled.prepare(one_each, caches, sb.Bounds(known, known + steps - 2), temperature, seed)
        unread, start = [list(prompt[:known]) for prompt in prompts], 0
        for end in range(known, known + steps):
            tokens = sb.asarray(unread, device=self.embedding.device)
            drawn, logits, caches = self.step(tokens, caches, start, temperature, seed)
            chosen = [p[end] if end < len(p) else t for p, t in zip(prompts, drawn.tolist(), strict=True)]
            yield Step(chosen, logits)
            unread, start = [[token] for token in chosen], end


def download(model: str) -> Path:
    """The folder of a model on the Hugging Face hub, or `model` itself if it is one."""
    if Path(model).is_dir():
        return Path(model)
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(model, allow_patterns=["*.json", "*.safetensors"]))


def read_json(file: Path) -> dict[str, Any]:
    try:
        return {**json.loads(file.read_bytes())}
    except (ValueError, TypeError) as error:
        raise ValueError(f"{file} does not hold a JSON object: {error}") from None


def read_settings(folder: Path) -> dict[str, Any]:
    """config.json as transformers reads it. Refuses what the decoder would compute wrongly."""
    settings = DEFAULTS | read_json(folder / "config.json")
    rope = settings.get("rope_scaling") or settings.get("rope_parameters") or {}
    settings |= {"rope_type": rope.get("type", "default"), **rope}
    for name, value in SUPPORTED.items():
        if settings.get(name, value) != value:
            raise ValueError(f"{folder / 'config.json'}: {name} must be {value!r}, not {settings[name]!r}")
    settings["num_key_value_heads"] = settings.get("num_key_value_heads") or settings["num_attention_heads"]
    if (file := folder / "generation_config.json").exists():
        settings["eos_token_id"] = read_json(file).get("eos_token_id", settings["eos_token_id"])
    return settings


def load(folder: Path, dtype: sb.DType, device: str) -> tuple[Config, Weights]:
    from safetensors.numpy import load_file

    settings, index = read_settings(folder), folder / "model.safetensors.index.json"
    file_of = read_json(index)["weight_map"] if index.exists() else {}
    weights = {
        name: sb.asarray(tensor, dtype=dtype, device=device)
        for file in set(file_of.values()) or ["model.safetensors"]
        for name, tensor in load_file(folder / file).items()
        if not file_of or file_of.get(name) == file
    }
    if "lm_head.weight" not in weights and not settings.get("tie_word_embeddings"):
        raise ValueError(f"{folder} has no lm_head.weight, and does not set tie_word_embeddings")
    return Config(**{field.name: settings[field.name] for field in fields(Config)}), weights


def chat(question: str) -> str:
    return f"<|im_start|>user\n{question}<|im_end|>\n<|im_start|>assistant\n"


def encode(tokenizer: Any, question: str) -> list[int]:
    """The tokens of `chat(question)`. A control token that the question spells out stays text."""
    text, first = chat(question), chat("\0").index("\0")
    whole, controls = tokenizer.encode(text), tokenizer.get_added_tokens_decoder()
    tokens: list[int] = []
    tokenizer.encode_special_tokens = True  # from here on, they are read as text
    for token, (start, end) in zip(whole.ids, whole.offsets, strict=True):
        is_spelled = token in controls and first < end and start < first + len(question)
        tokens += tokenizer.encode(text[start:end], add_special_tokens=False).ids if is_spelled else [token]
    tokenizer.encode_special_tokens = False
    return tokens


def main() -> None:
    from tokenizers import Tokenizer
    from tokenizers.decoders import DecodeStream

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question", nargs="?", default="Why is the sky blue?")
    parser.add_argument("--model", default=MODEL, help="a name on the Hugging Face hub, or a folder")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--dtype", choices=["float32", "bfloat16", "float16"], default="float32")
    parser.add_argument("--tokens", type=int, default=64, help="the most to generate")
    parser.add_argument("--temperature", type=float, default=0.0, help="0 is greedy")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--eager", action="store_true", help="do not compile")
    options = parser.parse_args()

    folder = download(options.model)
    decoder = Decoder(*load(folder, sb.DType[options.dtype], options.device), compiled=not options.eager)
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = encode(tokenizer, options.question)
    text, digest = DecodeStream(skip_special_tokens=True), hashlib.sha256()
    for (token,), logits in decoder.generate([prompt], options.tokens, options.temperature, options.seed):
        digest.update(np.asarray(logits).tobytes())
        if decoder.config.stops_at(token):
            break
        print(text.step(tokenizer, token) or "", end="", flush=True)
    print(f"\n\nSHA-256 of the logits: {digest.hexdigest()[:16]}")


if __name__ == "__main__":
    main()
