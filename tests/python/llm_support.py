"""Tiny seeded models, as files. Most have one shape, so that they share their kernels."""

import json

import numpy as np
from support import require_module

for _name in ("gguf", "safetensors", "tokenizers", "huggingface_hub", "jinja2"):
    require_module(_name)

from safetensors.numpy import save_file  # noqa: E402

from samebits import llm  # noqa: E402

CONFIG = {
    "model_type": "llama",
    "vocab_size": 320,
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 500.0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
TOKENS = [7 * i * i % 317 + 3 for i in range(40)]
TEMPLATE = (
    "{% for m in messages %}"
    "{{ '<|im_start|>' + m.role + '\n' + m.content | trim + eos_token + '\n' }}{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
MISSING = object()


def weights(config, seed=0):
    """From integer arithmetic alone, so that no release of NumPy changes them."""
    width, mlp, heads = config["hidden_size"], config["intermediate_size"], config["num_attention_heads"]
    size = config.get("head_dim", width // heads)
    keys = size * config.get("num_key_value_heads", heads)
    family = config["model_type"]
    shapes = {"model.embed_tokens.weight": (config["vocab_size"], width), "model.norm.weight": (width,)}
    if not config.get("tie_word_embeddings"):
        shapes["lm_head.weight"] = shapes["model.embed_tokens.weight"]
    for layer in range(config["num_hidden_layers"]):
        norms = {"input_layernorm": width, "post_attention_layernorm": width}
        norms |= {"self_attn.q_norm": size, "self_attn.k_norm": size} if family == "qwen3" else {}
        shapes |= {f"model.layers.{layer}.{name}.weight": (length,) for name, length in norms.items()}
        for name, shape, has_bias in [
            ("self_attn.q", (heads * size, width), family == "qwen2" or config.get("attention_bias")),
            ("self_attn.k", (keys, width), family == "qwen2" or config.get("attention_bias")),
            ("self_attn.v", (keys, width), family == "qwen2" or config.get("attention_bias")),
            ("self_attn.o", (width, heads * size), config.get("attention_bias")),
            ("mlp.gate", (mlp, width), config.get("mlp_bias")),
            ("mlp.up", (mlp, width), config.get("mlp_bias")),
            ("mlp.down", (width, mlp), config.get("mlp_bias")),
        ]:
            shapes[f"model.layers.{layer}.{name}_proj.weight"] = shape
            if has_bias:
                shapes[f"model.layers.{layer}.{name}_proj.bias"] = shape[:1]
    tensors = {}
    for number, (name, shape) in enumerate(shapes.items()):
        z = np.arange(np.prod(shape), dtype=np.uint64) + np.uint64((seed * 1000 + number) << 32)
        for _ in range(3):
            z = (z ^ z >> np.uint64(29)) * np.uint64(0x9E3779B97F4A7C15)
        uniform = (z >> np.uint64(48)).astype(np.float32).reshape(shape) / 2**17 - 0.25
        tensors[name] = uniform + 1 if "norm" in name else uniform
    return tensors


def write_config(folder, config):
    (folder / "config.json").write_text(json.dumps({k: v for k, v in config.items() if v is not MISSING}))


def save_model(folder, *, seed=0, edit=None, **settings):
    config = {name: value for name, value in (CONFIG | settings).items() if value is not MISSING}
    tensors = weights(config, seed)
    if edit:
        edit(tensors)
    folder.mkdir(exist_ok=True)
    write_config(folder, config)
    save_file(tensors, folder / "model.safetensors")
    return folder


def save_tokenizer(folder):
    """Byte pairs with SmolLM2's pipeline: 3 control tokens, the bytes, and a few merges."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers

    controls = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
    merges = [("Ġ", "t"), ("h", "e"), ("Ġt", "he"), ("i", "s"), ("Ġ", "is"), ("1", "2"), ("Ġ", "Ġ")]
    pieces = [*controls, *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    pipeline = Tokenizer(models.BPE({piece: i for i, piece in enumerate(pieces)}, merges))
    splits = [pre_tokenizers.Digits(individual_digits=True), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    pipeline.pre_tokenizer, pipeline.decoder = pre_tokenizers.Sequence(splits), decoders.ByteLevel()
    pipeline.add_special_tokens(controls)
    pipeline.save(str(folder / "tokenizer.json"))
    settings = {"chat_template": TEMPLATE, "eos_token": {"content": "<|im_end|>"}}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    return folder


def load(path, **options):
    return llm.load(path, **{"prepare": False, "cache_tokens": 512} | options)


def logits(path, **options):
    return np.asarray(load(path, **options).logits(TOKENS))
