"""Continuous batching: which tokens of which requests run together. No choice made here changes a bit."""

from __future__ import annotations

import collections
from collections.abc import Generator, Iterator

from samebits import errors
from samebits.llm import _sampling
from samebits.llm._cache import Sequence
from samebits.llm._drafts import Drafter, matching
from samebits.llm._request import Request
from samebits.llm._runner import Runner, Span


def _no_room() -> errors.ValueError:
    return errors.ValueError(
        "unfinished streams, or calls in other threads, hold the cache; close them, or raise cache_tokens"
    )


class Engine:
    """A request gets pages for its whole length when it starts, so none is ever put out again."""

    def __init__(
        self, runner: Runner, requests: list[Request], drafter: Drafter | None, guesses: int
    ) -> None:
        self._runner, self._drafter, self._guesses = runner, drafter, guesses
        self._options = _sampling.options(requests[0].sampling, runner.config.vocabulary)
        self._waiting = collections.deque(requests)
        self._running: list[tuple[Request, Sequence]] = []
        runner.prepare_sampling(self._options)

    def run(self) -> Generator[Request, None, None]:
        """Each request, whenever it has grown."""
        try:
            while self._waiting or self._running:
                for step in (self._read_prompts, self._decode):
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
        runner = self._runner
        requests, spans, room = [], [], runner.limits.chunk
        with runner.step():
            for request, sequence in self._unread():
                start = sequence.stored
                end = min(start + room, len(request.tokens))
                scored = int(end == len(request.tokens))
                requests.append(request)
                spans.append(Span(sequence, start, request.tokens[start:end], scored, request.sampling.seed))
                # A layer stores all of a call's keys before it attends, so the next request can share these.
                runner.pages.mark_stored(sequence, end)
                if (room := room - (end - start)) == 0:
                    break
            results = runner.run(spans, self._options) if spans else []
        for request, choices in zip(requests, results, strict=True):
            request.extend(choices)
        return [request for request in requests if request.hashes]

    def _decode(self) -> list[Request]:
        runner = self._runner
        running = [each for each in self._running if each[0].hashes]
        if not (requests := [request for request, _ in running]):
            return []
        spans = [
            Span(
                sequence, sequence.stored, request.tokens[-1:] + draft, 1 + len(draft), request.sampling.seed
            )
            for (request, sequence), draft in zip(running, self._drafts(requests), strict=True)
        ]
        with runner.step():
            results = runner.run(spans, self._options, self._steps_ahead(requests))
            for request, span, choices in zip(requests, spans, results, strict=True):
                draft = span.tokens[1:]
                right = matching(draft, [choice.token for choice in choices])
                request.accepted += right
                request.extend(choices[: right + 1] if draft else choices)
                runner.pages.mark_stored(span.sequence, len(request.tokens) - 1)
        return requests

    def _drafts(self, requests: list[Request]) -> list[list[int]]:
        count = min(self._guesses, self._runner.limits.chunk // len(requests) - 1)
        if not (self._drafter and count):
            return [[] for _ in requests]
        last = self._runner.config.vocabulary - 1
        return [
            [min(token, last) for token in draft[: request.left - 1]]
            for request, draft in zip(requests, self._drafter.guess(requests, count), strict=True)
        ]

    def _steps_ahead(self, decoding: list[Request]) -> int:
        """Steps run on without the host unless it has drafts to make or prompts to read."""
        may_start = self._waiting and len(self._running) < self._runner.limits.max_batch
        if self._drafter or may_start or len(decoding) < len(self._running):
            return 1
        return min(self._runner.steps_ahead, *(request.left for request in decoding))


def chunks(
    runner: Runner, tokens: list[int], first_scored: int, seed: int = 0
) -> Generator[Span, None, None]:
    """One pass over known tokens, which shares no pages. Each span must run before the next is taken."""
    with runner.step():
        sequence = runner.pages.reserve(tokens, len(tokens), 0)
    if sequence is None:
        raise _no_room()
    try:
        for start in range(0, len(tokens), runner.limits.chunk):
            piece = tokens[start : start + runner.limits.chunk]
            yield Span(
                sequence, start, piece, min(max(start + len(piece) - first_scored, 0), len(piece)), seed
            )
    finally:
        runner.release(sequence)
