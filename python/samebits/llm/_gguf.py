"""A GGUF file, or the parts of one."""

from __future__ import annotations

import functools
import re
import struct
from pathlib import Path
from typing import Any

import gguf
import numpy as np

from samebits import errors
from samebits.llm import _gguf_tokenizer, _rope
from samebits.llm._checkpoint import FAMILIES, Checkpoint, Config, Inventory, Place, Tensor, read, widened
from samebits.llm._rope import Rope
from samebits.llm._settings import Settings

FLOATS = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
BLOCKS = ("Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q4_K", "Q5_K", "Q6_K", "MXFP4")
PART = re.compile(r"-00001-of-(\d{5})\.gguf$")
# Any other setting of the architecture is refused.
KNOWN = {
    *("block_count", "context_length", "embedding_length", "feed_forward_length", "vocab_size"),
    *(f"attention.{name}" for name in ("head_count", "head_count_kv", "key_length", "value_length")),
    *(f"attention.{name}" for name in ("layer_norm_rms_epsilon", "sliding_window")),
    *(f"rope.{name}" for name in ("dimension_count", "freq_base", "scale_linear")),
    *(f"rope.scaling.{name}" for name in ("type", "factor", "original_context_length", "attn_factor")),
    *(f"rope.scaling.{name}" for name in ("finetuned", "yarn_beta_fast", "yarn_beta_slow")),
}
NEUTRAL = {"attention.causal": True, "expert_count": 0, "expert_used_count": 0, "pooling_type": 0}


class _Reader(gguf.GGUFReader):
    """Reads a list in one go. The base class makes arrays of each item, and takes seconds on a vocabulary."""

    def _get_field_parts(self, orig_offs: int, raw_type: int) -> Any:
        if raw_type != gguf.GGUFValueType.ARRAY or self.byte_order != "I":
            return super()._get_field_parts(orig_offs, raw_type)
        data = memoryview(self.data)  # type: ignore[arg-type]
        kind, count = struct.unpack_from("<IQ", data, orig_offs)
        end = orig_offs + 12
        if kind == gguf.GGUFValueType.STRING:
            items, length_at = [], struct.Struct("<Q").unpack_from
            for _ in range(count):
                start = end + 8
                end = start + length_at(data, end)[0]
                items.append(str(data[start:end], "utf-8", "replace"))
        elif kind in self.gguf_scalar_to_np:
            numbers = np.frombuffer(data, self.gguf_scalar_to_np[kind], count, end)
            items, end = numbers.tolist(), end + numbers.nbytes
        else:
            return super()._get_field_parts(orig_offs, raw_type)
        # One part with no indices into it, which `contents` gives as it gives a number.
        whole = np.empty(1, object)
        whole[0] = items
        return end - orig_offs, [whole], [0], [gguf.GGUFValueType.UINT8]


def _read_header(path: Path) -> tuple[Settings, dict[str, Tensor]]:
    try:
        reader = _Reader(path)
        settings = Settings({name: field.contents() for name, field in reader.fields.items()}, path)
    except OSError as error:
        raise errors.ValueError(f"{path}: {error.strerror}") from None
    except (ValueError, LookupError, ArithmeticError, struct.error) as error:
        raise errors.ValueError(f"{path} is truncated, or is not a GGUF file: {error}") from None
    if reader.byte_order != "I":
        raise errors.ValueError(f"{path} has the other byte order, which is not supported")
    tensors = {}
    for each in reader.tensors:
        kind, shape = each.tensor_type.name, tuple(reversed(each.shape.tolist()))
        if kind not in (*FLOATS, *BLOCKS):
            raise errors.ValueError(
                f"{path}: the tensor {each.name} has type {kind}, but only {', '.join([*FLOATS, *BLOCKS])} "
                "are supported"
            )
        stored = shape if kind in FLOATS else each.data.shape
        place = Place(path, each.data_offset, stored, FLOATS.get(kind, "uint8"))
        tensors[each.name] = Tensor(shape, FLOATS.get(kind, kind), functools.partial(read, place))
    return settings, tensors


def open_file(path: Path) -> Checkpoint:
    metadata, stored = _read_header(path)
    files = [path]
    if (parts := metadata.integer("split.count", 1, least=0)) > 1:
        if not PART.search(path.name):
            metadata.refuse(
                "split.count", f"the name of the first part must end in -00001-of-{parts:05}.gguf"
            )
        for part in range(2, parts + 1):
            files.append(path.with_name(PART.sub(f"-{part:05}-of-{parts:05}.gguf", path.name)))
            stored |= _read_header(files[-1])[1]
    if (family := metadata.get("general.architecture")) not in ("llama", "qwen2", "qwen3"):
        metadata.refuse("general.architecture", f"only {FAMILIES} are supported")
    if "token_embd.weight" not in stored:
        raise errors.ValueError(f"{path}: the tensor token_embd.weight is missing")
    vocabulary = stored["token_embd.weight"].shape[0]
    inventory = Inventory(path, stored)
    config = _config(metadata.under(f"{family}."), family, vocabulary, inventory)
    vocabulary_settings = metadata.under("tokenizer.")
    return Checkpoint(
        config,
        _take_tensors(inventory, config, family),
        _gguf_tokenizer.stop_tokens(vocabulary_settings),
        functools.partial(_gguf_tokenizer.read, vocabulary_settings),
        files,
    )


def _config(settings: Settings, family: str, vocabulary: int, inventory: Inventory) -> Config:
    for name in sorted(settings.values.keys() - KNOWN):
        if name not in NEUTRAL:
            settings.refuse(name, "that setting is not supported")
        settings.one_of(name, [NEUTRAL[name]])
    width, heads = settings.integer("embedding_length"), settings.integer("attention.head_count")
    key_heads = settings.integer("attention.head_count_kv", heads)
    head_size = settings.integer("attention.key_length", width // heads)
    if heads % key_heads:
        settings.refuse("attention.head_count_kv", f"it must divide the {heads} heads")
    if head_size % 2 or head_size > 256:
        settings.refuse("attention.key_length", f"it must be even and at most 256, and is {head_size}")
    for name in ("attention.value_length", "rope.dimension_count"):
        settings.one_of(name, [head_size], head_size)
    context = settings.integer("context_length")
    window = settings.integer("attention.sliding_window", 0, least=0) or None
    if family != "llama" and window is not None and window < context:
        settings.refuse("attention.sliding_window", "the file does not say which layers have it")
    rope, context = _scaled_rope(settings.under("rope."), head_size, context)
    if "rope_freqs.weight" in inventory:  # Llama 3's scaling, as a divisor for each pair
        (divisors,) = inventory.take("rope_freqs.weight", (head_size // 2,)).read()
        rope = Rope(rope.frequencies / widened(divisors), rope.amplitude)
    return Config(
        vocabulary=settings.integer("vocab_size", vocabulary),
        width=width,
        mlp_width=settings.integer("feed_forward_length"),
        heads=heads,
        key_heads=key_heads,
        head_size=head_size,
        context=context,
        eps=settings.positive("attention.layer_norm_rms_epsilon"),
        rope=rope,
        windows=(window,) * settings.integer("block_count"),
        norms_heads=family == "qwen3",
    )


def _scaled_rope(settings: Settings, head_size: int, context: int) -> tuple[Rope, int]:
    """The rotation, and the context that it reaches."""
    if (base := settings.positive("freq_base", 10000)) <= 1:
        settings.refuse("freq_base", "it must be more than 1")
    kind = settings.one_of("scaling.type", ["none", "linear", "yarn"], "linear")
    name = "scaling.factor" if "scaling.factor" in settings else "scale_linear"
    factor = settings.positive(name) if settings.get(name) and kind != "none" else 1.0
    amplitude = settings.positive("scaling.attn_factor", 1)
    if kind != "yarn":
        return Rope(_rope.plain(base, head_size) / factor, amplitude), context
    original = settings.integer("scaling.original_context_length", context)
    betas = settings.positive("scaling.yarn_beta_fast", 32), settings.positive("scaling.yarn_beta_slow", 1)
    frequencies = _rope.yarn(base, head_size, original, factor, betas)
    return Rope(frequencies, amplitude * _rope.yarn_amplitude(factor)), max(context, int(original * factor))


def _in_halves(tensor: Tensor, head_size: int) -> Tensor:
    """Undoes the order in which GGUF keeps a Llama's heads, where RoPE's pairs are neighbours."""
    rows = np.arange(tensor.shape[0]).reshape(-1, head_size // 2, 2).swapaxes(1, 2).ravel()
    return tensor._replace(read=lambda: [part[rows] for part in tensor.read()])


def _take_tensors(inventory: Inventory, config: Config, family: str) -> dict[str, Tensor]:
    table = config.vocabulary, config.width
    shapes: dict[str, tuple[int, ...]] = {"token_embd.weight": table, "output_norm.weight": (config.width,)}
    if "output.weight" in inventory:
        shapes["output.weight"] = table
    for layer in range(len(config.windows)):
        for role, shape in config.shapes().items():
            shapes[f"blk.{layer}.{role}.weight"] = shape
            needs_bias = family == "qwen2" and role in ("attn_q", "attn_k", "attn_v")
            if needs_bias or (len(shape) == 2 and f"blk.{layer}.{role}.bias" in inventory):
                shapes[f"blk.{layer}.{role}.bias"] = shape[:1]
    tensors = {name: inventory.take(name, shape) for name, shape in shapes.items()}
    inventory.finish()
    for name, tensor in tensors.items():
        if family == "llama" and name.split(".")[-2] in ("attn_q", "attn_k"):
            tensors[name] = _in_halves(tensor, config.head_size)
    return tensors
