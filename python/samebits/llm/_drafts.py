"""Guesses at the next tokens. A guess is kept only where it equals the model's own choice."""

from __future__ import annotations

from typing import Protocol

from samebits.llm import _sampling
from samebits.llm._cache import Sequence
from samebits.llm._request import Request
from samebits.llm._runner import Runner, Span
from samebits.llm._sampling import Sampling


def matching(guesses: list[int], tokens: list[int]) -> int:
    """How many of the first guesses are right."""
    pairs = list(zip(guesses, tokens, strict=False))
    return next((i for i, (guess, token) in enumerate(pairs) if guess != token), len(pairs))


class Drafter(Protocol):
    def guess(self, requests: list[Request], count: int) -> list[list[int]]:
        """Up to `count` tokens for each request."""

    def release(self, request: Request) -> None: ...


class Lookup:
    """Finds the text's last few tokens earlier in it, and guesses what followed them there."""

    SIZES = (4, 3, 2)

    def __init__(self) -> None:
        # For each request, how far it has been read, and where each run of tokens last ended.
        self._seen: dict[int, tuple[int, dict[tuple[int, ...], int]]] = {}

    def guess(self, requests: list[Request], count: int) -> list[list[int]]:
        return [self._guess(request, count) for request in requests]

    def _guess(self, request: Request, count: int) -> list[int]:
        tokens = request.tokens
        read, ends = self._seen.get(request.index, (0, {}))
        for end in range(read, len(tokens)):
            ends.update((tuple(tokens[end - size : end]), end) for size in self.SIZES if size <= end)
        self._seen[request.index] = len(tokens), ends
        for size in self.SIZES:
            if (found := ends.get(tuple(tokens[-size:]))) is not None:
                return [tokens[found + i % (len(tokens) - found)] for i in range(count)]
        return []

    def release(self, request: Request) -> None:
        self._seen.pop(request.index, None)


class DraftModel:
    """A smaller model samples with the same keys, so it often makes the same choice at any temperature."""

    def __init__(self, runner: Runner, sampling: Sampling, most: int) -> None:
        self._runner, self._most = runner, most
        self._options = _sampling.options(sampling, runner.config.vocabulary)
        self._sequences: dict[int, Sequence] = {}
        self._guessed: dict[int, list[int]] = {}  # what is in the pages after the sequence's tokens
        runner.prepare_sampling(self._options)

    def guess(self, requests: list[Request], count: int) -> list[list[int]]:
        runner, guesses = self._runner, dict[int, list[int]]()
        with runner.step():
            able = [(request, sequence) for request in requests if (sequence := self._caught_up(request))]
            for first in range(0, len(able), runner.limits.max_batch):
                some = able[first : first + runner.limits.max_batch]
                spans = [Span(each, each.stored, each.tokens[-1:], 1, r.sampling.seed) for r, each in some]
                for (request, sequence), choices in zip(
                    some, runner.run(spans, self._options, count), strict=True
                ):
                    runner.pages.mark_stored(sequence, len(sequence.tokens))
                    guesses[request.index] = [choice.token for choice in choices]
                    self._guessed[request.index] = guesses[request.index][:-1]
        return [guesses.get(request.index, []) for request in requests]

    def _caught_up(self, request: Request) -> Sequence | None:
        """The request's sequence, with all but its last token stored. None if there is no room for it."""
        runner = self._runner
        sequence = self._sequences.get(request.index)
        known, last = len(sequence.tokens) if sequence else 0, runner.config.vocabulary - 1
        new = [min(token, last) for token in request.tokens[known:]]  # vocabularies may be padded differently
        if sequence:
            sequence.tokens += new
            right = matching(self._guessed.pop(request.index), new[:-1])
            runner.pages.mark_stored(sequence, sequence.stored + right)
        else:
            if (length := request.length + self._most) <= runner.config.context:
                sequence = runner.pages.reserve(new, length, len(new) - 1)
            if sequence is None:
                return None
            self._sequences[request.index] = sequence
        while (start := sequence.stored) < len(sequence.tokens) - 1:
            end = min(start + runner.limits.chunk, len(sequence.tokens) - 1)
            runner.run([Span(sequence, start, sequence.tokens[start:end])], self._options)
            runner.pages.mark_stored(sequence, end)
        return sequence

    def release(self, request: Request) -> None:
        self._guessed.pop(request.index, None)
        if sequence := self._sequences.pop(request.index, None):
            self._runner.release(sequence)
