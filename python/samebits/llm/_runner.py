"""Runs pieces of sequences through a model on its device."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import samebits as sb
from samebits.llm import _sampling
from samebits.llm._cache import PAGE, Pages, Sequence, pages_for
from samebits.llm._checkpoint import Config
from samebits.llm._ranks import Ranks
from samebits.llm._transformer import Batch, Store, Transformer
from samebits.llm._weights import Layer, Progress, Weights

MOST_STEPS = 32  # in one `run`


class Limits(NamedTuple):
    cache_tokens: int
    max_batch: int
    chunk: int


class Span(NamedTuple):
    """Tokens to run, which follow the first `start` of a sequence."""

    sequence: Sequence
    start: int
    tokens: list[int]
    scored: int = 0  # how many of the last ones need logits
    seed: int = 0


class Choice(NamedTuple):
    token: int
    hash: int


@sb.compile(shapeless=True)
def _advance(lengths: sb.Array, table: sb.Array) -> tuple[sb.Array, sb.Array, sb.Array]:
    """The page and the slot of each sequence's next token, and its length with that token."""
    return sb.take_along_axis(table, lengths[:, None] // PAGE)[:, 0], lengths % PAGE, lengths + 1


class Runner:
    def __init__(
        self, config: Config, weights: Weights, device: sb.Device, ranks: Ranks, limits: Limits
    ) -> None:
        self.config, self.device, self.limits = config, device, limits
        self.weights, self.ranks = weights, ranks
        self.transformer = Transformer(config, device, ranks)
        count = pages_for(limits.cache_tokens)
        self.pages = Pages(count)
        shape = count, PAGE, 2 * self.transformer.key_heads, config.head_size
        dtype = sb.float16 if weights.is_quantized else sb.float32
        self.stores = [Store(sb.zeros(shape, dtype=dtype, device=device).copy()) for _ in weights.layers]
        self._widths = _table_widths(min(count, pages_for(config.context)))
        self._lock, self._is_prepared = threading.RLock(), False
        is_gpu = device.name not in ("cpu", "reference")
        # The steps of decoding that are queued before the host reads their tokens.
        self.steps_ahead = 16 if is_gpu else 1
        # Calls of one layer compile soonest, but decoding would wait for the launch of each one's graph.
        self._layers_in_decoding = 4 if device.name.startswith("cuda") else 1

    @contextlib.contextmanager
    def step(self) -> Iterator[None]:
        """Guards the cache. A page is shared from when its step is planned, so a failed step spoils that."""
        with self._lock:
            try:
                yield
            except BaseException:
                self.pages.forget()
                raise

    def release(self, sequence: Sequence) -> None:
        with self._lock:
            self.pages.release(sequence)

    def logits(self, spans: list[Span]) -> sb.Array:
        """One row for each scored token."""
        return self._head(self._layers(self._tokens(spans), self._batch(spans)), self._picks(spans))

    def run(self, spans: list[Span], options: dict[str, Any], steps: int = 1) -> list[list[Choice]]:
        """For each span, what follows each scored token. With more `steps`, each span is one scored token,
        and its choice is the next step's token without a visit to the host."""
        tokens, batch = self._tokens(spans), self._batch(spans)
        seeds = [span.seed for span in spans for _ in range(span.scored)]
        if not seeds:
            self._layers(tokens, batch)
            return [[] for _ in spans]
        ends = [(span.start + len(span.tokens), span.scored) for span in spans]
        positions = self._upload([end - i for end, scored in ends for i in reversed(range(scored))])
        picks, keys = self._picks(spans), self._upload(seeds, np.uint64)
        record = self._upload(np.zeros((len(seeds), MOST_STEPS, 2)), np.uint64)
        for step in range(steps):
            if step:
                pages, slots, lengths = _advance(batch.lengths, batch.table)
                batch = Batch(batch.lengths, pages, slots, batch.table, lengths, None)
            logits = self._head(self._layers(tokens, batch), picks)
            tokens, record = _sampling.choose(logits, keys, positions, record, step, options)
        rows = iter(np.asarray(record)[:, :steps].tolist())
        return [[Choice(*each) for _ in range(span.scored) for each in next(rows)] for span in spans]

    def _upload(self, values: Any, dtype: Any = np.int32) -> sb.Array:
        return sb.asarray(np.asarray(values, dtype), device=self.device, copy=True)

    def _tokens(self, spans: list[Span]) -> sb.Array:
        return self._upload([token for span in spans for token in span.tokens])

    def _picks(self, spans: list[Span]) -> sb.Array:
        ends = np.cumsum([len(span.tokens) for span in spans]).tolist()
        return self._upload(
            [i for span, end in zip(spans, ends, strict=True) for i in range(end - span.scored, end)]
        )

    def _batch(self, spans: list[Span]) -> Batch:
        counts = [len(span.tokens) for span in spans]
        most = max(len(span.sequence.pages) for span in spans)
        table = np.zeros((len(spans), next(width for width in self._widths if width >= most)), np.int32)
        for row, span in zip(table, spans, strict=True):
            row[: len(span.sequence.pages)] = span.sequence.pages
        positions = np.array([span.start + i for span in spans for i in range(len(span.tokens))])
        return Batch(
            positions=self._upload(positions),
            pages=self._upload(table[np.repeat(np.arange(len(spans)), counts), positions // PAGE]),
            slots=self._upload(positions % PAGE),
            table=self._upload(table),
            lengths=self._upload([span.start + len(span.tokens) for span in spans]),
            counts=self._upload(counts) if max(counts) > 1 else None,
        )

    def _calls(self, is_decoding: bool) -> Iterator[tuple[slice, list[Layer]]]:
        length = self._layers_in_decoding if is_decoding else 1
        for first in range(0, len(self.stores), length):
            yield slice(first, first + length), self.weights.layers[first : first + length]

    def _layers(self, tokens: sb.Array, batch: Batch) -> sb.Array:
        transformer = self.transformer
        run = transformer.fused_layers if self.ranks.count == 1 else transformer.layers
        x = transformer.embed(tokens, self.weights.embedding)
        for part, layers in self._calls(batch.counts is None):
            x = run(x, layers, self.stores[part], batch)
        return x

    def _head(self, x: sb.Array, picks: sb.Array) -> sb.Array:
        own = self.transformer.head(x, picks, self.weights.norm, self.weights.output)
        return self.ranks.gather(own, self.config.vocabulary)

    def _varying(self, count: sb.Bounds, *row: int, dtype: Any = np.int32) -> sb.Varying:
        return sb.Varying(self._upload(np.zeros((1, *row)), dtype), {0: count})

    def prepare(self, progress: Progress) -> None:
        """Compiles every call that the limits allow."""
        self._is_prepared = True
        transformer, weights, varying = self.transformer, self.weights, self._varying
        sequences = sb.Bounds(1, self.limits.max_batch)
        tokens, scored = sb.Bounds(1, self.limits.chunk), sb.Bounds(1, self.limits.chunk)

        def hidden(count: sb.Bounds) -> sb.Varying:
            return varying(count, self.config.width, dtype=np.float32)

        cases = [(width, is_decoding) for width in self._widths for is_decoding in (True, False)]
        for number, (width, is_decoding) in enumerate(cases):
            progress("compiling", number + 1, len(cases))
            count = sequences if is_decoding else tokens
            counts = None if is_decoding else varying(sequences)
            arrays: list[Any] = [
                *(varying(count) for _ in range(3)),
                varying(sequences, width),
                varying(sequences),
                counts,
            ]
            kinds = {_kind(layers): (part, layers) for part, layers in self._calls(is_decoding)}
            for part, layers in kinds.values():
                transformer.fused_layers.prepare(hidden(count), layers, self.stores[part], Batch(*arrays))
        transformer.embed.prepare(varying(tokens), weights.embedding)
        transformer.head.prepare(hidden(tokens), varying(scored), weights.norm, weights.output)
        for width in self._widths:
            _advance.prepare(varying(sequences), varying(sequences, width))
        self.prepare_sampling(_sampling.options(_sampling.Sampling(0), self.config.vocabulary))

    def prepare_sampling(self, options: dict[str, Any]) -> None:
        if not self._is_prepared:
            return
        rows = sb.Bounds(1, self.limits.chunk)
        logits = self._varying(rows, self.config.vocabulary, dtype=np.float32)
        seeds = self._varying(rows, dtype=np.uint64)
        record = self._varying(rows, MOST_STEPS, 2, dtype=np.uint64)
        _sampling.choose.prepare(
            logits, seeds, self._varying(rows), record, sb.Bounds(0, MOST_STEPS - 1), options
        )


def _table_widths(most: int) -> list[int]:
    """A table is padded to one of a few widths, since each has kernels of its own."""
    widths = [512]
    while widths[-1] < most:
        widths.append(8 * widths[-1])
    return widths


def _kind(tree: Any) -> Any:
    """What tells apart layers that need different kernels."""
    if isinstance(tree, list | tuple):
        return tuple(map(_kind, tree))
    if isinstance(tree, sb.Quantized):
        return tree.format, tree.dtype, tree.shape
    return (tree.dtype, tree.shape) if isinstance(tree, sb.Array) else tree
