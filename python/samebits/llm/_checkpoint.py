"""What a model's files say, whatever their format."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits import errors
from samebits.llm._rope import Rope
from samebits.llm._tokenizer import Tokenizer

FLOATS = ("float32", "float16", "bfloat16")
FAMILIES = "Llama, Mistral, Qwen2 and Qwen3"


@dataclass(frozen=True)
class Config:
    vocabulary: int
    width: int
    mlp_width: int
    heads: int
    key_heads: int
    head_size: int
    context: int
    eps: float
    rope: Rope
    windows: tuple[int | None, ...]  # one for each layer
    norms_heads: bool

    def shapes(self) -> dict[str, tuple[int, ...]]:
        """A layer's weights by their roles, which are GGUF's names."""
        queries, keys = self.heads * self.head_size, self.key_heads * self.head_size
        head_norms = dict.fromkeys(["attn_q_norm", "attn_k_norm"] * self.norms_heads, (self.head_size,))
        return {
            "attn_norm": (self.width,),
            "attn_q": (queries, self.width),
            "attn_k": (keys, self.width),
            "attn_v": (keys, self.width),
            "attn_output": (self.width, queries),
            "ffn_norm": (self.width,),
            "ffn_gate": (self.mlp_width, self.width),
            "ffn_up": (self.mlp_width, self.width),
            "ffn_down": (self.width, self.mlp_width),
            **head_norms,
        }


class Tensor(NamedTuple):
    """A tensor that has not been read yet."""

    shape: tuple[int, ...]
    # One of FLOATS, a type of GGUF, or MLX's (group size, bits, dtype of the scales).
    format: Any
    # The floats, GGUF's blocks, or MLX's words, scales and biases. Each has the tensor's first axis.
    read: Callable[[], list[NDArray[Any]]]


class Place(NamedTuple):
    """Where an array lies in a file."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str


def read(*places: Place) -> list[NDArray[Any]]:
    """bfloat16 comes as uint16, since importing ml_dtypes can take longer than loading a small model."""
    # Not through a map, whose pages would add up in the process.
    return [
        np.fromfile(path, dtype.replace("bfloat", "uint"), math.prod(shape), offset=offset).reshape(shape)
        for path, offset, shape, dtype in places
    ]


def widened(floats: NDArray[Any]) -> NDArray[np.float32]:
    is_bfloat16 = floats.dtype == np.uint16
    return (floats.astype(np.uint32) << 16).view(np.float32) if is_bfloat16 else floats.astype(np.float32)


class Inventory:
    """Hands out a file's tensors, and sees that each has its shape and that none is left over."""

    def __init__(self, source: Path, tensors: dict[str, Tensor]) -> None:
        self._source, self._left = source, tensors

    def __contains__(self, name: str) -> bool:
        return name in self._left

    def take(self, name: str, shape: tuple[int, ...]) -> Tensor:
        if name not in self._left:
            raise errors.ValueError(f"{self._source}: the tensor {name} is missing")
        tensor = self._left.pop(name)
        if tensor.shape != shape:
            raise errors.ValueError(
                f"{self._source}: the tensor {name} has shape {tensor.shape}, "
                f"but the settings call for {shape}"
            )
        if len(shape) == 1 and tensor.format not in FLOATS:
            raise errors.ValueError(f"{self._source}: the tensor {name} must hold floats")
        return tensor

    def finish(self) -> None:
        if self._left:
            raise errors.ValueError(
                f"{self._source}: the tensor {min(self._left)} has no place in the model "
                "that the settings describe"
            )


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@dataclass
class Checkpoint:
    config: Config
    # By GGUF's names, such as "blk.0.attn_q.weight". RoPE pairs the two halves of a head.
    tensors: dict[str, Tensor]
    stop_tokens: tuple[int, ...]
    # Raises a ValueError if there is none that can be used.
    read_tokenizer: Callable[[], Tokenizer]
    # Those that decide the logits.
    files: list[Path]
    _stamps: list[tuple[int, int]] = field(init=False)

    def __post_init__(self) -> None:
        self._stamps = [_stamp(path) for path in self.files]

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for path, stamp in zip(self.files, self._stamps, strict=True):
            with path.open("rb") as file:
                while piece := file.read(1 << 20):
                    digest.update(piece)
            if _stamp(path) != stamp:
                raise errors.ValueError(f"{path} has changed since the model was loaded")
        return digest.hexdigest()
