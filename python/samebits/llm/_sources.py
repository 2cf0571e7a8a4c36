"""Finds a model's files, on the disk or on the hub."""

from __future__ import annotations

import os
import re
from pathlib import Path

from samebits import errors
from samebits.llm._checkpoint import Checkpoint

HUB_NAME = re.compile(r"(\w[\w.-]*/[\w.-]+(?<!\.gguf))(?:/(.+\.gguf))?")


def open_checkpoint(name: str | os.PathLike[str]) -> Checkpoint:
    # Each reader is imported when it is needed, which spares the other's libraries.
    path = _locate(name)
    if path.is_dir() or path.suffix in (".safetensors", ".json"):
        from samebits.llm._safetensors import open_folder

        if not path.is_dir():
            raise errors.ValueError(f"{path} is only a part of a model; give its folder")
        if not (path / "config.json").exists():
            raise errors.ValueError(f"{path} has no config.json; for a GGUF model, name the file itself")
        return open_folder(path)
    from samebits.llm._gguf import open_file

    return open_file(path)


def _locate(name: str | os.PathLike[str]) -> Path:
    path = Path(os.path.expanduser(name))
    if path.exists():
        return path.absolute()  # the tokenizer and the hash are read later
    if not isinstance(name, str) or not (match := HUB_NAME.fullmatch(name)):
        raise errors.ValueError(f"there is no file or folder {path}, and it is not a name on the hub")
    import huggingface_hub

    repository, file = match.groups()
    if file is None:
        patterns = ["*.json", "*.jinja", "model*.safetensors"]
    else:
        patterns = [re.sub(r"-\d{5}(-of-\d{5}\.gguf)$", r"-*\1", file)]
    try:
        folder = huggingface_hub.snapshot_download(repository, allow_patterns=patterns)
    except (OSError, ValueError) as error:
        raise errors.ValueError(f"there is no file or folder {name}, and the hub says: {error}") from error
    return Path(folder, file or "")
