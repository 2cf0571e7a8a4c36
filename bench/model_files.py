"""Writes the GGUF files that the benchmark and the tests read: seeded ones, and converted checkpoints."""

from __future__ import annotations

import functools
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import gguf
import ml_dtypes  # noqa: F401  (gives NumPy the bfloat16 that safetensors asks it for)
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Tensors = dict[str, tuple[NDArray[Any], str]]  # each with its GGUF type


class Shape(NamedTuple):
    layers: int
    width: int
    mlp_width: int
    heads: int
    key_heads: int
    is_tied: bool
    vocabulary: int = 128256


SHAPES = {
    "1B": Shape(16, 2048, 8192, 32, 8, is_tied=True),
    "8B": Shape(32, 4096, 14336, 32, 8, is_tied=False),
    "tiny": Shape(2, 256, 512, 4, 2, is_tied=True, vocabulary=512),
}
# Where a block keeps its float16 scales, and values for them that make random codes weights of about 0.02.
SCALES = {"Q8_0": {0: 3e-4}, "Q4_K": {0: 7e-5, 2: 5.25e-4}, "Q6_K": {208: 1.5e-5}}


def write(path: Path, architecture: str, metadata: dict[str, Any], tensors: Tensors, **options: Any) -> Path:
    writer = gguf.GGUFWriter(path, architecture, **options)
    for name, value in metadata.items():
        is_size = type(value) is int
        writer.add_key_value(
            name, value, gguf.GGUFValueType.UINT32 if is_size else gguf.GGUFValueType.get_type(value)
        )
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=gguf.GGMLQuantizationType[kind])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def seeded(path: Path, shape: Shape, mix: str) -> Path:
    """A Llama in Q8_0, or in Q4_K_M: Q4_K, with Q6_K for the output and every second attn_v and ffn_down."""
    usual, finer = ("Q4_K", "Q6_K") if mix == "Q4_K_M" else (mix, mix)
    rng = np.random.default_rng(0)

    @functools.cache  # layers repeat in the file, and are still apart in memory
    def matrix(rows: int, columns: int, kind: str, role: str) -> tuple[NDArray[Any], str]:
        length, size = gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[kind]]
        count = rows * columns // length
        blocks = (
            rng.bit_generator.random_raw(-(-count * size // 8))
            .view(np.uint8)[: count * size]
            .reshape(count, size)
        )
        for offset, scale in SCALES[kind].items():
            blocks[:, offset : offset + 2] = np.array([scale], np.float16).view(np.uint8)
        return blocks.reshape(rows, -1), kind

    width, keys = shape.width, shape.width // shape.heads * shape.key_heads
    ones = np.ones(width, np.float32), "F32"
    tensors = {
        "token_embd.weight": matrix(shape.vocabulary, width, finer if shape.is_tied else usual, "token_embd"),
        "output_norm.weight": ones,
    }
    if not shape.is_tied:
        tensors["output.weight"] = matrix(shape.vocabulary, width, finer, "output")
    for layer in range(shape.layers):
        varied = usual if layer % 2 else finer
        tensors |= {f"blk.{layer}.{role}.weight": ones for role in ("attn_norm", "ffn_norm")}
        for role, rows, columns, kind in [
            ("attn_q", width, width, usual),
            ("attn_k", keys, width, usual),
            ("attn_v", keys, width, varied),
            ("attn_output", width, width, usual),
            ("ffn_gate", shape.mlp_width, width, usual),
            ("ffn_up", shape.mlp_width, width, usual),
            ("ffn_down", width, shape.mlp_width, varied),
        ]:
            tensors[f"blk.{layer}.{role}.weight"] = matrix(rows, columns, kind, role)
    metadata = {
        "llama.block_count": shape.layers,
        "llama.context_length": 8192,
        "llama.embedding_length": width,
        "llama.feed_forward_length": shape.mlp_width,
        "llama.attention.head_count": shape.heads,
        "llama.attention.head_count_kv": shape.key_heads,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "llama.rope.freq_base": 500000.0,
        "llama.vocab_size": shape.vocabulary,
        "tokenizer.ggml.model": "none",
    }
    return write(path, "llama", metadata, tensors)


def converted(folder: Path, pre_tokenizer: str = "smollm") -> tuple[str, dict[str, Any], Tensors]:
    """The arguments of `write` for a checkpoint of transformers whose RoPE is not scaled, in float32."""
    config = json.loads((folder / "config.json").read_text())
    family = config["model_type"].replace("mistral", "llama")
    layers, heads = config["num_hidden_layers"], config["num_attention_heads"]
    size = config.get("head_dim") or config["hidden_size"] // heads
    settings = {
        "block_count": layers,
        "context_length": config["max_position_embeddings"],
        "embedding_length": config["hidden_size"],
        "feed_forward_length": config["intermediate_size"],
        "attention.head_count": heads,
        "attention.head_count_kv": config["num_key_value_heads"],
        "attention.key_length": size,
        "attention.value_length": size,
        "attention.layer_norm_rms_epsilon": config["rms_norm_eps"],
        "rope.freq_base": float(config.get("rope_parameters", config)["rope_theta"]),
    }
    metadata = {f"{family}.{name}": value for name, value in settings.items()}
    if (folder / "tokenizer.json").exists():
        metadata |= _byte_pair_vocabulary(folder, config, pre_tokenizer)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[family.upper()], layers)
    tensors = {}
    for name, data in load_file(folder / "model.safetensors").items():
        if family == "llama" and re.search(r"\.[qk]_proj\.", name):  # GGUF has RoPE's pairs side by side
            data = data.reshape(-1, 2, size // 2, *data.shape[1:]).swapaxes(1, 2).reshape(data.shape)
        tensors[str(names.get_name(name, (".weight", ".bias")))] = data.astype(np.float32), "F32"
    return family, metadata, tensors


def _byte_pair_vocabulary(folder: Path, config: dict[str, Any], pre_tokenizer: str) -> dict[str, Any]:
    pipeline = json.loads((folder / "tokenizer.json").read_text())
    added = {each["content"]: each for each in pipeline["added_tokens"]}
    ids = pipeline["model"]["vocab"] | {text: each["id"] for text, each in added.items()}
    pieces = sorted(ids, key=ids.__getitem__)
    kinds = [
        "NORMAL" if text not in added else "CONTROL" if added[text]["special"] else "USER_DEFINED"
        for text in pieces
    ]
    merges = pipeline["model"]["merges"]
    return {
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": pre_tokenizer,
        "tokenizer.ggml.tokens": pieces,
        "tokenizer.ggml.token_type": [int(gguf.TokenType[kind]) for kind in kinds],
        "tokenizer.ggml.merges": [merge if isinstance(merge, str) else " ".join(merge) for merge in merges],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.chat_template": json.loads((folder / "tokenizer_config.json").read_text())[
            "chat_template"
        ],
    }
