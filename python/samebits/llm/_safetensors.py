"""A folder as `transformers` or MLX saves it: config.json, safetensors and tokenizer.json."""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

import safetensors

from samebits import errors
from samebits.llm import _rope
from samebits.llm._checkpoint import FAMILIES, Checkpoint, Config, Inventory, Place, Tensor, read
from samebits.llm._rope import Rope
from samebits.llm._settings import Settings
from samebits.llm._tokenizer import Tokenizer

# What transformers assumes where a config.json is silent.
_QWEN = {
    "vocab_size": 151936,
    "intermediate_size": 22016,
    "num_key_value_heads": 32,
    "max_position_embeddings": 32768,
    "sliding_window": 4096,
}
DEFAULTS: dict[str, dict[str, Any]] = {
    "llama": {
        "vocab_size": 32000,
        "intermediate_size": 11008,
        "max_position_embeddings": 2048,
        "eos_token_id": 2,
    },
    "mistral": {
        "vocab_size": 32000,
        "intermediate_size": 14336,
        "num_key_value_heads": 8,
        "max_position_embeddings": 131072,
        "sliding_window": 4096,
        "eos_token_id": 2,
    },
    "qwen2": _QWEN,
    "qwen3": _QWEN | {"head_dim": 128},
}
# Settings of related architectures, with the value that changes nothing.
NEUTRAL = {
    "attention_chunk_size": None,
    "attention_multiplier": None,
    "attn_logit_softcapping": None,
    "clip_qkv": None,
    "dual_chunk_attention_config": None,
    "embedding_multiplier": 1,
    "final_logit_softcapping": None,
    "is_causal": True,
    "logit_scale": 1,
    "logits_scaling": 1,
    "no_rope_layers": None,
    "num_experts": 0,
    "num_local_experts": 0,
    "partial_rotary_factor": 1,
    "per_layer_config": None,
    "residual_multiplier": 1,
    "rope_interleaved": False,
    "rope_traditional": False,
    "use_bidirectional_attention": False,
}
ROPE_SETTINGS = {
    "default": [],
    "dynamic": ["factor"],
    "linear": ["factor"],
    "llama3": ["factor", "low_freq_factor", "high_freq_factor"],
    "yarn": ["factor", "attention_factor", "beta_fast", "beta_slow", "mscale", "mscale_all_dim", "truncate"],
}
ANY_ROPE = ["rope_type", "type", "rope_theta", "original_max_position_embeddings", "partial_rotary_factor"]
MODULES = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_q_norm": "self_attn.q_norm",
    "attn_k_norm": "self_attn.k_norm",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
DTYPES = {"F32": "float32", "F16": "float16", "BF16": "bfloat16", "U32": "uint32"}
INDEX = "model.safetensors.index.json"


def open_folder(folder: Path) -> Checkpoint:
    written = Settings.read(folder / "config.json")
    if (family := written.get("model_type")) not in list(DEFAULTS):
        written.refuse("model_type", f"only {FAMILIES} are supported")
    if (folder / "adapter_config.json").exists():
        raise errors.ValueError(f"{folder / 'adapter_config.json'}: merge the adapter into the weights first")
    settings = Settings(DEFAULTS[family] | dict(written.values), written.source)
    config = _config(settings, family)
    shards = _shards(folder)
    inventory = Inventory(folder, _join_quantized(_list_tensors(shards), settings))
    return Checkpoint(
        config,
        _take_tensors(inventory, config, settings, family),
        _stop_tokens(settings, Settings.read(folder / "generation_config.json", optional=True)),
        functools.partial(Tokenizer.from_folder, folder),
        [settings.source, *folder.glob(INDEX), *shards],
    )


def _config(settings: Settings, family: str) -> Config:
    known = {f"{each}forcausallm" for each in DEFAULTS}
    if not all(name.lower() in known for name in settings.list_of("architectures", str, [])):
        settings.refuse("architectures", f"only the causal language models of {FAMILIES} are supported")
    settings.one_of("hidden_act", ["silu", "swish"], "silu")
    for name, neutral in NEUTRAL.items():
        settings.one_of(name, [neutral], neutral)
    width, heads = settings.integer("hidden_size", 4096), settings.integer("num_attention_heads", 32)
    key_heads = settings.integer("num_key_value_heads", heads)
    head_size = settings.integer("head_dim", width // heads)
    if heads % key_heads:
        settings.refuse("num_key_value_heads", f"it must divide the {heads} heads")
    if head_size % 2 or head_size > 256:
        settings.refuse("head_dim", f"a head's size must be even and at most 256, and is {head_size}")
    rope, context = _scaled_rope(settings, head_size)
    return Config(
        vocabulary=settings.integer("vocab_size"),
        width=width,
        mlp_width=settings.integer("intermediate_size"),
        heads=heads,
        key_heads=key_heads,
        head_size=head_size,
        context=context,
        eps=settings.positive("rms_norm_eps", 1e-6),
        rope=rope,
        windows=_windows(settings, family),
        norms_heads=family == "qwen3",
    )


def _scaled_rope(settings: Settings, head_size: int) -> tuple[Rope, int]:
    """The rotation, and the context that it reaches."""
    newer = settings.section("rope_parameters")
    scaling = settings.section("rope_scaling") if settings.get("rope_scaling") else newer
    base = scaling.positive("rope_theta", settings.positive("rope_theta", 10000))
    if newer.positive("rope_theta", base) != base:  # transformers would drop it in silence
        newer.refuse("rope_theta", f"rope_scaling replaces it with {base:g}; put the right one in both")
    if base <= 1:
        (scaling if "rope_theta" in scaling else settings).refuse("rope_theta", "it must be more than 1")
    kind = scaling.one_of("rope_type" if "rope_type" in scaling else "type", ROPE_SETTINGS, "default")
    scaling.one_of("partial_rotary_factor", [1], 1)
    for name in sorted(scaling.values.keys() - {*ANY_ROPE, *ROPE_SETTINGS[kind], "finetuned"}):
        if name in scaling:
            scaling.refuse(name, f"RoPE of type {kind!r} has no such setting")

    context = settings.integer("max_position_embeddings")
    name = "original_max_position_embeddings"
    original = settings.integer(name, scaling.integer(name, context))
    if kind == "linear":
        return Rope(_rope.plain(base, head_size) / scaling.positive("factor")), context
    if kind == "llama3":
        return _rope.llama3(base, head_size, original, scaling), context
    if kind == "yarn":
        factor = scaling.positive("factor", context / original)
        amplitude = _rope.yarn_amplitude(factor)
        if scaling.get("mscale") and scaling.get("mscale_all_dim"):
            amplitude = _rope.yarn_amplitude(factor, scaling.positive("mscale"))
            amplitude /= _rope.yarn_amplitude(factor, scaling.positive("mscale_all_dim"))
        betas = scaling.positive("beta_fast", 32), scaling.positive("beta_slow", 1)
        frequencies = _rope.yarn(base, head_size, original, factor, betas, scaling.flag("truncate", True))
        amplitude = scaling.positive("attention_factor", amplitude)
        return Rope(frequencies, amplitude), max(context, int(original * factor))
    return Rope(_rope.plain(base, head_size)), context  # "dynamic" scales only beyond this context


def _windows(settings: Settings, family: str) -> tuple[int | None, ...]:
    layers = settings.integer("num_hidden_layers", 32)
    is_qwen = family.startswith("qwen")
    if family == "llama":
        settings.one_of("sliding_window", [None])
    slides = "sliding_window" in settings and (not is_qwen or settings.flag("use_sliding_window"))
    first = settings.integer("max_window_layers", 28, least=0) if is_qwen else 0
    usual = ["sliding_attention" if slides and i >= first else "full_attention" for i in range(layers)]
    kinds = settings.list_of("layer_types", str, usual)
    windows = {"full_attention": None} | (
        {"sliding_attention": settings.integer("sliding_window")} if slides else {}
    )
    if len(kinds) != layers or not set(kinds) <= set(windows):
        settings.refuse("layer_types", f"each of the {layers} layers must be {' or '.join(windows)}")
    return tuple(windows[kind] for kind in kinds)


def _stop_tokens(*files: Settings) -> tuple[int, ...]:
    tokens = set()
    for settings in files:
        value = settings.get("eos_token_id", [])
        tokens |= {value} if type(value) is int else set(settings.list_of("eos_token_id", int, []))
    return tuple(sorted(tokens))


def _shards(folder: Path) -> dict[Path, set[str] | None]:
    """The files of weights in the order of their names, with the tensors that an index takes from each."""
    if not (folder / INDEX).exists():
        return {folder / "model.safetensors": None}
    places = Settings.read(folder / INDEX).section("weight_map")
    shards: dict[str, set[str]] = {}
    for name in places.values:
        if Path(file := places.text(name)).name != file:
            places.refuse(name, "it must name a file in the same folder")
        shards.setdefault(file, set()).add(name)
    return {folder / file: shards[file] for file in sorted(shards)}


def _read_header(path: Path) -> dict[str, Place]:
    try:
        safetensors.safe_open(path, framework="numpy")  # checks it against the file, but keeps the offsets
    except FileNotFoundError:
        raise errors.ValueError(f"{path} is missing") from None
    except (OSError, safetensors.SafetensorError) as error:
        raise errors.ValueError(f"{path} is truncated, or is not a safetensors file: {error}") from None
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()
    return {
        name: Place(
            path,
            start + each["data_offsets"][0],
            tuple(each["shape"]),
            DTYPES.get(each["dtype"], each["dtype"]),
        )
        for name, each in header.items()
        if name != "__metadata__"
    }


def _list_tensors(shards: dict[Path, set[str] | None]) -> dict[str, Place]:
    tensors = {}
    for path, wanted in shards.items():
        present = _read_header(path)
        for name in sorted(wanted or present):
            if name not in present:
                raise errors.ValueError(f"{path}: the tensor {name} is missing, though {INDEX} puts it there")
            if not name.endswith("rotary_emb.inv_freq"):  # older files repeat what the settings say
                tensors[name] = present[name]
    return tensors


def _join_quantized(stored: dict[str, Place], settings: Settings) -> dict[str, Tensor]:
    """Makes one tensor of the words, scales and biases of each of MLX's matrices."""
    if "quantization_config" in settings and "quantization" not in settings:
        settings.refuse("quantization_config", "of quantised safetensors only MLX's are supported")
    quantization = settings.section("quantization")
    quantization.one_of("mode", ["affine"], "affine")
    tensors = {}
    for module in [name.removesuffix(".scales") for name in stored if name.endswith(".scales")]:
        own = quantization.section(module) if isinstance(quantization.get(module), dict) else quantization
        own.one_of("mode", ["affine"], "affine")
        group, bits = int(own.one_of("group_size", [32, 64, 128])), int(own.one_of("bits", [4, 8]))
        names = [f"{module}.{part}" for part in ("weight", "scales", "biases")]
        path, _, shape, dtype = stored[names[1]]
        rows, groups = shape[:-1], shape[-1] if shape else 0
        expected = [((*rows, groups * group * bits // 32), "uint32"), (shape, dtype), (shape, dtype)]
        for name, layout in zip(names, expected, strict=True):
            if name not in stored or (stored[name].shape, stored[name].dtype) != layout:
                raise errors.ValueError(f"{path}: {bits} bits in groups of {group} need {name} as {layout}")
        if "float" not in dtype:
            raise errors.ValueError(f"{path}: the tensor {names[1]} must hold floats")
        parts = functools.partial(read, *map(stored.pop, names))
        tensors[names[0]] = Tensor((*rows, groups * group), (group, bits, dtype), parts)
    for name, place in stored.items():
        if "float" not in place.dtype:
            raise errors.ValueError(
                f"{place.path}: the tensor {name} has type {place.dtype}, which is not supported"
            )
        tensors[name] = Tensor(place.shape, place.dtype, functools.partial(read, place))
    return tensors


def _take_tensors(inventory: Inventory, config: Config, settings: Settings, family: str) -> dict[str, Tensor]:
    biased = ["attn_q", "attn_k", "attn_v"] if family == "qwen2" else []
    if settings.flag("attention_bias") and family != "qwen2":
        biased += ["attn_q", "attn_k", "attn_v", "attn_output"]
    if settings.flag("mlp_bias"):
        biased += ["ffn_gate", "ffn_up", "ffn_down"]
    table = config.vocabulary, config.width
    tensors = {
        "token_embd.weight": inventory.take("model.embed_tokens.weight", table),
        "output_norm.weight": inventory.take("model.norm.weight", (config.width,)),
    }
    if not settings.flag("tie_word_embeddings") or "lm_head.weight" in inventory:
        tensors["output.weight"] = inventory.take("lm_head.weight", table)
    for layer in range(len(config.windows)):
        for role, shape in config.shapes().items():
            module = f"model.layers.{layer}.{MODULES[role]}"
            tensors[f"blk.{layer}.{role}.weight"] = inventory.take(f"{module}.weight", shape)
            if role in biased:
                tensors[f"blk.{layer}.{role}.bias"] = inventory.take(f"{module}.bias", shape[:1])
    inventory.finish()
    return tensors
