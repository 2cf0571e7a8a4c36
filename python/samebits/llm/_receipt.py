"""What a generation gave, in memory and as a file."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from samebits import errors
from samebits.llm._sampling import Sampling
from samebits.llm._settings import Settings

FORMAT, VERSION = "samebits-receipt", 1
FIELDS = [
    "format",
    "version",
    "model",
    "settings",
    "prompt_text",
    "prompt",
    "text",
    "tokens",
    "hashes",
    "digest",
]


@dataclass(frozen=True)
class Completion:
    """What a model generated for one prompt.

    Attributes:
        text: Without control tokens or the stop token. None if the model has no usable tokenizer.
        tokens: With the stop token, if one ended it.
        digest: The SHA-256 of the tokens and their hashes, in hexadecimal.
        hashes: For each token, 64 bits that stand for all the logits that it was chosen from.
        prompt: The prompt's tokens.
        sampling: The settings.
        reused_tokens: How many of the prompt's tokens were in the cache already. Equality ignores it.
        accepted_tokens: How many of a draft's guesses were right. Equality ignores it.
    """

    text: str | None
    tokens: list[int]
    digest: str
    hashes: list[int] = field(repr=False)
    prompt: list[int] = field(repr=False)
    sampling: Sampling = field(repr=False)
    reused_tokens: int = field(default=0, compare=False, repr=False)
    accepted_tokens: int = field(default=0, compare=False, repr=False)


@dataclass(frozen=True)
class Difference:
    """Where a receipt first departs from what the model gives.

    Attributes:
        position: Among the generated tokens, from 0. None for what concerns no single token.
        reason: A sentence that says what differs, and where.
    """

    position: int | None
    reason: str


@dataclass(frozen=True)
class Receipt:
    """A completion with what it takes to check it. `Model.receipt` makes one, and `Model.verify` checks it.

    Attributes:
        model: The path or the name that the model was loaded by. It only helps to find the model again.
        model_sha256: The model's `sha256`.
        quantize: The argument of `load`.
        prompt_text: What the prompt's tokens spell, control tokens included.
        completion: What was generated.
    """

    model: str
    model_sha256: str
    quantize: str | None
    prompt_text: str | None
    completion: Completion

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as JSON."""
        completion = self.completion
        fields = {
            "format": FORMAT,
            "version": VERSION,
            "model": {"name": self.model, "sha256": self.model_sha256, "quantize": self.quantize},
            "settings": dataclasses.asdict(completion.sampling),
            "prompt_text": self.prompt_text,
            "prompt": completion.prompt,
            "text": completion.text,
            "tokens": completion.tokens,
            "hashes": [f"{each:016x}" for each in completion.hashes],
            "digest": completion.digest,
        }
        lines = (f'  "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in fields.items())
        Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8", "backslashreplace")

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Receipt:
        """Read what `save` wrote, in this release or an earlier one. Anything else is a ValueError."""
        file = Settings.read(Path(path), unique=True)
        file.one_of("format", [FORMAT])
        if file.integer("version") != VERSION:
            file.refuse("version", f"this release of samebits reads version {VERSION}")
        model, settings = file.section("model"), file.section("settings")
        _require_exactly(file, FIELDS)
        _require_exactly(model, ["name", "sha256", "quantize"])
        _require_exactly(settings, [each.name for each in dataclasses.fields(Sampling)])
        stop_tokens = settings.list_of("stop_tokens", int)
        try:
            sampling = Sampling(**{**settings.values, "stop_tokens": stop_tokens})
        except errors.Error as error:
            raise errors.ValueError(f"{path}: {error}") from None
        tokens, hashes = file.list_of("tokens", int), file.list_of("hashes", str)
        if len(hashes) != len(tokens) or not all(re.fullmatch("[0-9a-fA-F]{16}", each) for each in hashes):
            file.refuse("hashes", f"each of the {len(tokens)} tokens needs one, of 16 hexadecimal digits")
        completion = Completion(
            text=_optional_text(file, "text"),
            tokens=tokens,
            digest=file.text("digest").lower(),
            hashes=[int(each, 16) for each in hashes],
            prompt=file.list_of("prompt", int),
            sampling=sampling,
        )
        name, sha256, quantize = (
            model.text("name"),
            model.text("sha256").lower(),
            _optional_text(model, "quantize"),
        )
        return Receipt(name, sha256, quantize, _optional_text(file, "prompt_text"), completion)


def _require_exactly(settings: Settings, names: list[str]) -> None:
    """A field that is not checked must not seem to be."""
    for name in sorted(settings.values.keys() ^ set(names)):
        settings.refuse(name, f"the fields must be {', '.join(names)}")


def _optional_text(settings: Settings, name: str) -> str | None:
    return settings.text(name) if name in settings else None
