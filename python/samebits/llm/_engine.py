"""Continuous batching: which tokens of which requests run together. No choice made here changes a bit."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from dataclasses import dataclass, field

from samebits import errors
from samebits.llm import _sampling
from samebits.llm._cache import Sequence
from samebits.llm._drafts import Drafter
from samebits.llm._runner import Choice, Runner, Span
from samebits.llm._sampling import Sampling


@dataclass
class Request:
    index: int
    tokens: list[int]  # the prompt, and what has been generated
    length: int  # what they may reach
    sampling: Sampling
    hashes: list[int] = field(default_factory=list)  # one for each generated token
    reused: int = 0
    accepted: int = 0

    @property
    def has_stopped(self) -> bool:
        return bool(self.hashes) and self.tokens[-1] in self.sampling.stop_tokens

    @property
    def is_finished(self) -> bool:
        return self.has_stopped or len(self.tokens) == self.length


def _no_room() -> errors.ValueError:
    return errors.ValueError("unfinished streams hold the cache; close them, or raise cache_tokens")


class Engine:
    """A request gets pages for its whole length when it starts, so none is ever put out again."""

    def __init__(self, runner: Runner, requests: list[Request], drafter: Drafter | None, guesses: int) -> None:
        self._runner, self._drafter, self._guesses = runner, drafter, guesses
        self._options = _sampling.options(requests[0].sampling, runner.config.vocabulary)
        self._waiting = collections.deque(requests)
        self._running: list[tuple[Request, Sequence]] = []
        runner.prepare_sampling(self._options)

    def run(self) -> Iterator[Request]:
        """Each request, whenever it has grown."""
        try:
            while self._waiting or self._running:
                for step in (self._read_prompts, self._decode):
                    with self._runner.step():
                        grown = step()
                    self._retire([each for each in self._running if each[0].is_finished])
                    yield from grown
        finally:
            self._retire(self._running.copy())

    def _retire(self, finished: list[tuple[Request, Sequence]]) -> None:
        gone = {request.index for request, _ in finished}
        self._running = [each for each in self._running if each[0].index not in gone]
        for request, sequence in finished:
            self._runner.release(sequence)
            if self._drafter:
                self._drafter.release(request)

    def _unread(self) -> Iterator[tuple[Request, Sequence]]:
        """The requests in their prompts. It starts a waiting one only when asked for one more."""
        yield from [each for each in self._running if not each[0].hashes]
        while self._waiting and len(self._running) < self._runner.limits.max_batch:
            request = self._waiting[0]
            sequence = self._runner.pages.reserve(request.tokens, request.length, len(request.tokens) - 1)
            if sequence is None and not self._running:
                raise _no_room()
            if sequence is None:
                return
            request.reused = sequence.stored
            self._running.append((self._waiting.popleft(), sequence))
            yield request, sequence

    def _read_prompts(self) -> list[Request]:
        requests, spans, room = [], [], self._runner.limits.chunk
        for request, sequence in self._unread():
            start = sequence.stored
            end = min(start + room, len(request.tokens))
            scored = int(end == len(request.tokens))
            requests.append(request)
            spans.append(Span(sequence, start, request.tokens[start:end], scored, request.sampling.seed))
            # A layer stores all of a call's keys before it attends, so the next request can share these.
            self._runner.pages.mark_stored(sequence, end)
            if (room := room - (end - start)) == 0:
                break
        for request, choices in zip(requests, self._runner.run(spans, self._options) if spans else [], strict=True):
            _extend(request, choices)
        return [request for request in requests if request.hashes]

    def _decode(self) -> list[Request]:
        runner = self._runner
        running = [each for each in self._running if each[0].hashes]
        requests = [request for request, _ in running]
        if not running:
            return []
        count = min(self._guesses, runner.limits.chunk // len(running) - 1)
        drafts = self._drafter.guess(requests, count) if self._drafter and count else [[] for _ in running]
        spans = []
        for (request, sequence), draft in zip(running, drafts, strict=True):
            usable = draft[: request.length - len(request.tokens) - 1]
            tokens = request.tokens[-1:] + [min(token, runner.config.vocabulary - 1) for token in usable]
            spans.append(Span(sequence, sequence.stored, tokens, len(tokens), request.sampling.seed))
        may_start = self._waiting and len(self._running) < runner.limits.max_batch
        steps = 1
        if not (self._drafter or may_start or len(running) < len(self._running)):
            steps = min(runner.steps_ahead, *(request.length - len(request.tokens) for request in requests))
        for request, span, choices in zip(requests, spans, runner.run(spans, self._options, steps), strict=True):
            guessed = span.tokens[1:]
            right = next((i for i, token in enumerate(guessed) if token != choices[i].token), len(guessed))
            request.accepted += right
            _extend(request, choices[: right + 1] if guessed else choices)
            runner.pages.mark_stored(span.sequence, len(request.tokens) - 1)
        return requests


def _extend(request: Request, choices: list[Choice]) -> None:
    for token, row_hash in choices:
        if not request.is_finished:
            request.tokens.append(token)
            request.hashes.append(row_hash)


def chunks(runner: Runner, tokens: list[int], first_scored: int, seed: int = 0) -> Iterator[Span]:
    """One pass over known tokens, which shares no pages. The caller runs each span before it takes the next."""
    with runner.step():
        sequence = runner.pages.reserve(tokens, len(tokens), 0)
    if sequence is None:
        raise _no_room()
    try:
        for start in range(0, len(tokens), runner.limits.chunk):
            piece = tokens[start : start + runner.limits.chunk]
            yield Span(sequence, start, piece, min(max(start + len(piece) - first_scored, 0), len(piece)), seed)
    finally:
        runner.release(sequence)
