"""Checks a completion against a model, in one pass over its tokens."""

from __future__ import annotations

import contextlib

from samebits.llm import _engine, _sampling
from samebits.llm._receipt import Completion, Difference
from samebits.llm._runner import Runner


def first_difference(runner: Runner, claimed: Completion) -> Difference | None:
    if difference := _wrong_choice(runner, claimed) or _wrong_ending(claimed):
        return difference
    if claimed.digest != _sampling.digest(claimed.tokens, claimed.hashes):
        return Difference(None, "the digest is not that of the tokens and their hashes")
    return None


def _at(position: int, reason: str) -> Difference:
    return Difference(position, f"at position {position}, {reason}")


def _wrong_choice(runner: Runner, claimed: Completion) -> Difference | None:
    if not claimed.tokens:
        return None
    vocabulary = runner.config.vocabulary
    options = _sampling.options(claimed.sampling, vocabulary)
    # A token beyond the vocabulary differs from the model's choice, so what follows it is never compared.
    read = claimed.prompt + [token % vocabulary for token in claimed.tokens[:-1]]
    chunks = _engine.chunks(runner, read, len(claimed.prompt) - 1, claimed.sampling.seed)
    with runner.step(), contextlib.closing(chunks) as spans:
        choices = (choice for span in spans for choice in runner.run([span], options)[0])
        for i, (ours, token, row_hash) in enumerate(
            zip(choices, claimed.tokens, claimed.hashes, strict=True)
        ):
            if ours.token != token:
                return _at(i, f"the receipt has token {token}, but the model chooses {ours.token}")
            if ours.hash != row_hash:
                return _at(
                    i, f"the receipt's logits hash to {row_hash:016x}, the model's to {ours.hash:016x}"
                )
    return None


def _wrong_ending(claimed: Completion) -> Difference | None:
    stops = (i + 1 for i, token in enumerate(claimed.tokens) if token in claimed.sampling.stop_tokens)
    end = min([claimed.sampling.max_tokens, *stops])
    if end < len(claimed.tokens):
        return _at(end, "the settings say that the text would have ended")
    if end > len(claimed.tokens):
        return _at(len(claimed.tokens), "the settings say that the text would go on")
    return None
