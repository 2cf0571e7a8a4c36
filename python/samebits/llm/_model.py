"""The public face of a loaded model."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import samebits as sb
from samebits import errors
from samebits.llm import _engine, _export, _sampling
from samebits.llm._checkpoint import Checkpoint
from samebits.llm._drafts import Drafter, DraftModel, Lookup
from samebits.llm._engine import Engine
from samebits.llm._ranks import Ranks
from samebits.llm._receipt import Completion, Difference, Receipt
from samebits.llm._request import Request
from samebits.llm._runner import MOST_STEPS, Limits, Runner
from samebits.llm._sampling import Sampling, checked_integer
from samebits.llm._sources import open_checkpoint
from samebits.llm._tokenizer import TextStream, Tokenizer
from samebits.llm._verify import first_difference
from samebits.llm._weights import check_quantize, load_weights
from samebits.typing import DeviceLike

Prompt = str | Sequence[Mapping[str, Any]] | Sequence[int]


@dataclass(frozen=True)
class Update:
    """What `Model.stream` has added to one prompt's completion.

    Attributes:
        index: The prompt's place among the prompts.
        tokens: The new tokens.
        text: The new text, in whole characters. It is empty if the model has no usable tokenizer.
        completion: The whole, in the prompt's last update; None before.
    """

    index: int
    tokens: list[int]
    text: str
    completion: Completion | None


def load(
    model: str | os.PathLike[str],
    /,
    *,
    device: DeviceLike = "cpu",
    quantize: str | None = None,
    cache_tokens: int = 8192,
    max_batch: int = 32,
    chunk: int = 512,
    prepare: bool = True,
    group: Any = None,
    progress: Callable[[str, int, int], None] | None = None,
) -> Model:
    """Read a Llama, Mistral, Qwen2 or Qwen3 model, and compile it.

    Only `model` and `quantize` affect its bits. A setting or a tensor that cannot be honoured is a
    ValueError that names it.

    Args:
        model: A GGUF file, a folder of safetensors, or on the hub "owner/name" or "owner/name/file.gguf".
        quantize: Rounds float weights to "Q8_0", "Q4_0", "int8_128" or "int8_256".
        cache_tokens: The room for the keys and values of all the running sequences.
        max_batch: The most sequences that run together.
        chunk: The most tokens in one step.
        prepare: Compiles now for every size of step. If false, a step compiles what it first needs.
        group: A process group of `torch.distributed`, among whose ranks the weights are split. Each rank
            must then make the same calls.
        progress: Is called with what is being done, the number of the step, and how many there are.

    Example:
        >>> from samebits import llm
        >>> model = llm.load("HuggingFaceTB/SmolLM2-135M-Instruct", quantize="Q8_0")  # doctest: +SKIP
    """
    chunk = checked_integer("chunk", chunk, 1)
    max_batch = min(checked_integer("max_batch", max_batch, 1), chunk)
    cache_tokens = checked_integer("cache_tokens", cache_tokens, 1)
    place, ranks, report = sb.Device(device), Ranks(group), progress or (lambda *_: None)
    checkpoint = open_checkpoint(model)
    check_quantize(checkpoint, quantize)
    limits = Limits(min(cache_tokens, (max_batch + 1) * checkpoint.config.context), max_batch, chunk)
    weights = load_weights(checkpoint, place, quantize, ranks, report)
    runner = Runner(checkpoint.config, weights, place, ranks, limits)
    if prepare and ranks.count == 1:
        runner.prepare(report)
    return Model(os.fspath(model), quantize, checkpoint, runner)


class Model:
    """A language model on a device, as `load` gives it. Any thread may use it."""

    def __init__(self, name: str, quantize: str | None, checkpoint: Checkpoint, runner: Runner) -> None:
        self._name, self._quantize, self._checkpoint, self._runner = name, quantize, checkpoint, runner
        self._sha256: str | None = None

    def __repr__(self) -> str:
        return f"Model({self._name!r}, device={self.device.name!r}, quantize={self._quantize!r})"

    @property
    def device(self) -> sb.Device:
        """Where it runs."""
        return self._runner.device

    @property
    def context(self) -> int:
        """The most tokens that its files allow in a sequence."""
        return self._checkpoint.config.context

    @property
    def vocabulary(self) -> int:
        """The number of logits at a position."""
        return self._checkpoint.config.vocabulary

    @property
    def stop_tokens(self) -> tuple[int, ...]:
        """The tokens that its files say end a text."""
        return self._checkpoint.stop_tokens

    @property
    def has_chat_template(self) -> bool:
        """Whether it takes chat messages."""
        return isinstance(self._tokenizer, Tokenizer) and self._tokenizer.has_template

    @property
    def sha256(self) -> str:
        """The hash of the GGUF file, or of config.json and then the weights. The first use reads them."""
        self._sha256 = self._sha256 or self._checkpoint.sha256()
        return self._sha256

    @functools.cached_property
    def _tokenizer(self) -> Tokenizer | str:
        """The tokenizer, or why there is none."""
        try:
            return self._checkpoint.read_tokenizer()
        except errors.ValueError as error:
            return str(error)

    def _required_tokenizer(self) -> Tokenizer:
        if isinstance(self._tokenizer, str):
            raise errors.ValueError(
                f"the model takes only token ids, for want of a tokenizer. {self._tokenizer}"
            )
        return self._tokenizer

    def encode(self, prompt: Prompt, /) -> list[int]:
        """The tokens of a prompt: text, chat messages, or token ids, which are only checked.

        Text is taken as it stands, so it can spell control tokens. The content of a message cannot.
        """
        if isinstance(prompt, str):
            return self._checked(self._required_tokenizer().encode(prompt))
        items = _as_list(prompt, "a prompt must be text, a list of chat messages or a list of token ids")
        if items and isinstance(items[0], Mapping):
            items = self._required_tokenizer().encode_chat(items)
        return self._checked(items)

    def decode(self, tokens: Sequence[int], /) -> str:
        """The text of some tokens, control tokens included."""
        ids = self._checked(_as_list(tokens, "tokens must be a list of integers"))
        return self._required_tokenizer().decode(ids, controls=True)

    def _checked(self, tokens: list[Any]) -> list[int]:
        if set(map(type, tokens)) == {int} and min(tokens) >= 0 and max(tokens) < self.vocabulary:
            return tokens
        return [checked_integer("a token", token, 0, self.vocabulary - 1) for token in tokens]

    def _check_room(self, prompt: list[int], more: int, what: str) -> None:
        if not prompt:
            raise errors.ValueError(f"{what} has no tokens")
        needs = f"{what} has {len(prompt)} tokens" + (f" and may get {more} more" if more else "")
        if len(prompt) + more > self.context:
            raise errors.ValueError(f"{needs}, but the model's context is {self.context}")
        if len(prompt) + more > (room := self._runner.limits.cache_tokens):
            raise errors.ValueError(f"{needs}, but the cache holds {room}; raise cache_tokens")

    def logits(self, tokens: Prompt, /) -> sb.Array:
        """For each position of one sequence, the logits of the next token: float32, (length, vocabulary)."""
        ids, runner = self.encode(tokens), self._runner
        self._check_room(ids, 0, "the sequence")
        with runner.step(), contextlib.closing(_engine.chunks(runner, ids, 0)) as spans:
            return sb.concat([runner.logits([span]) for span in spans])

    def generate(
        self,
        prompts: Prompt | Iterable[Prompt],
        /,
        *,
        max_tokens: int = 256,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | Sequence[int] = 0,
        stop_tokens: Iterable[int] | None = None,
        draft: Model | Literal["lookup"] | None = None,
        draft_tokens: int = 4,
    ) -> list[Completion]:
        """A completion for each prompt. The other prompts, the draft and the device cannot change it.

        Args:
            prompts: A list of what `encode` takes, or just one.
            max_tokens: The most tokens to generate for each.
            temperature: 0 takes the likeliest token. This and the next three are as in `sb.sample`.
            seed: One for all the prompts, or one for each. With one, equal prompts get equal completions.
            stop_tokens: Those that end a completion; by default the model's.
            draft: What guesses ahead, to save steps: a smaller model with the same tokenizer, or "lookup",
                which repeats the text's own earlier passages.
            draft_tokens: How many tokens it guesses at a time.

        Example:
            >>> model.generate(["One, two,"], max_tokens=2)[0].text  # doctest: +SKIP
            ' three,'
        """
        updates = self.stream(
            prompts,
            max_tokens=max_tokens,
            temperature=temperature,
            top_k=top_k,
            top_p=top_p,
            min_p=min_p,
            seed=seed,
            stop_tokens=stop_tokens,
            draft=draft,
            draft_tokens=draft_tokens,
        )
        with contextlib.closing(updates):
            done = {update.index: update.completion for update in updates if update.completion}
        return [done[index] for index in range(len(done))]

    def stream(
        self,
        prompts: Prompt | Iterable[Prompt],
        /,
        *,
        max_tokens: int = 256,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        min_p: float = 0.0,
        seed: int | Sequence[int] = 0,
        stop_tokens: Iterable[int] | None = None,
        draft: Model | Literal["lookup"] | None = None,
        draft_tokens: int = 4,
    ) -> Generator[Update, None, None]:
        """As `generate`, but gives the tokens as they come. It holds part of the cache until it is closed.

        Example:
            >>> for update in model.stream("One, two,", max_tokens=2):  # doctest: +SKIP
            ...     print(update.text, end="")
             three,
        """
        encoded = [self.encode(prompt) for prompt in _each_prompt(prompts)]
        stops = (
            self.stop_tokens if stop_tokens is None else _as_list(stop_tokens, "stop_tokens must be a list")
        )
        sampling = Sampling(max_tokens, temperature, top_k, top_p, min_p, 0, tuple(stops))
        seeds = seed.tolist() if hasattr(seed, "tolist") else seed
        seeds = list(seeds) if isinstance(seeds, Iterable) else [seeds] * len(encoded)
        if len(seeds) != len(encoded):
            raise errors.ValueError(f"there are {len(seeds)} seeds for {len(encoded)} prompts")
        requests = []
        for index, tokens in enumerate(encoded):
            self._check_room(
                tokens, sampling.max_tokens, f"prompt {index}" if len(encoded) > 1 else "the prompt"
            )
            own = dataclasses.replace(sampling, seed=seeds[index])
            requests.append(Request(index, tokens, own))
        guesses = checked_integer("draft_tokens", draft_tokens, 1, MOST_STEPS)
        return self._updates(requests, _drafter(draft, sampling, guesses), guesses)

    def _updates(
        self, requests: list[Request], drafter: Drafter | None, guesses: int
    ) -> Generator[Update, None, None]:
        tokenizer = self._tokenizer if isinstance(self._tokenizer, Tokenizer) else None
        read = [len(request.tokens) for request in requests]
        texts = [tokenizer and TextStream(tokenizer, request.tokens) for request in requests]
        has_work = requests and requests[0].sampling.max_tokens
        grown = Engine(self._runner, requests, drafter, guesses).run() if has_work else (r for r in requests)
        with contextlib.closing(grown):
            for request in grown:
                new, read[request.index] = request.tokens[read[request.index] :], len(request.tokens)
                completion = self._completion(request) if request.is_finished else None
                text = ""
                if stream := texts[request.index]:
                    text = stream.finish(completion.text or "") if completion else stream.add(new)
                yield Update(request.index, new, text, completion)

    def _completion(self, request: Request) -> Completion:
        split = len(request.tokens) - len(request.hashes)
        prompt, tokens = request.tokens[:split], request.tokens[split:]
        text = (
            self._text(prompt, tokens, request.sampling) if isinstance(self._tokenizer, Tokenizer) else None
        )
        digest = _sampling.digest(tokens, request.hashes)
        return Completion(
            text, tokens, digest, request.hashes, prompt, request.sampling, request.reused, request.accepted
        )

    def _text(self, prompt: list[int], tokens: list[int], sampling: Sampling) -> str:
        shown = [token for token in tokens if token not in sampling.stop_tokens]
        return self._required_tokenizer().decode_after(prompt, shown)

    def export(
        self,
        path: str | os.PathLike[str],
        /,
        *,
        max_length: int | None = None,
        temperature: float = 0.0,
        top_k: int | None = None,
        top_p: float = 1.0,
        min_p: float = 0.0,
        targets: Iterable[str] = (),
    ) -> None:
        """Write a file from which C, C++ or Rust generates what `generate` does with these settings.

        Args:
            max_length: The most tokens of a prompt and its completion; by default all that the model takes.
            targets: As for `sb.Exporter.write`.

        Example:
            >>> model.export("model.samebits", temperature=0.7, targets=["cuda:sm_90"])  # doctest: +SKIP
        """
        most = min(self.context, self._runner.limits.cache_tokens)
        length = most if max_length is None else checked_integer("max_length", max_length, 1, self.context)
        sampling = Sampling(length, temperature, top_k, top_p, min_p, 0, self.stop_tokens)
        _export.exporter_for(self._runner, sampling).write(path, targets=targets)

    def receipt(self, completion: Completion, /) -> Receipt:
        """A record of one of its completions, which `verify` can check on any device."""
        prompt_text = None if completion.text is None else self.decode(completion.prompt)
        return Receipt(self._name, self.sha256, self._quantize, prompt_text, completion)

    def verify(self, receipt: Receipt, /) -> Difference | None:
        """The first thing in a receipt that this model would not have given, or None if all of it holds.

        It takes one pass over the tokens, as a prompt does. A receipt for another model is a ValueError.

        Example:
            >>> model.verify(llm.Receipt.load("receipt.json")) is None  # doctest: +SKIP
            True
        """
        if receipt.model_sha256 != self.sha256:
            raise errors.ValueError(
                f"the receipt is for a model with SHA-256 {receipt.model_sha256}, "
                f"but {self._name} has {self.sha256}"
            )
        if receipt.quantize != self._quantize:
            raise errors.ValueError(f"the receipt needs the model loaded with quantize={receipt.quantize!r}")
        claimed = receipt.completion
        self._check_room(self._checked(claimed.prompt), len(claimed.tokens), "the receipt's prompt")
        if difference := first_difference(self._runner, claimed):
            return difference
        if receipt.prompt_text is not None and receipt.prompt_text != self.decode(claimed.prompt):
            return Difference(None, "the prompt's text is not what its tokens spell")
        if claimed.text is not None and claimed.text != self._text(
            claimed.prompt, claimed.tokens, claimed.sampling
        ):
            return Difference(None, "the text is not what the tokens spell")
        return None


def _as_list(items: Any, rule: str) -> list[Any]:
    items = items.tolist() if hasattr(items, "tolist") else items
    if not isinstance(items, Iterable) or isinstance(items, str | bytes | Mapping):
        raise errors.TypeError(f"{rule}, but got {type(items).__name__}")
    return list(items)


def _each_prompt(prompts: Any) -> list[Any]:
    if isinstance(prompts, str):
        return [prompts]
    items = _as_list(prompts, "prompts must be a prompt or a list of them")
    is_one = items and (isinstance(items[0], Mapping) or not isinstance(items[0], Iterable))
    return [items] if is_one else items


def _drafter(draft: Any, sampling: Sampling, guesses: int) -> Drafter | None:
    if isinstance(draft, Model):
        return DraftModel(draft._runner, sampling, guesses)
    if draft not in (None, "lookup"):
        raise errors.ValueError(f'draft must be a Model, "lookup" or None, but is {draft!r}')
    return Lookup() if draft else None
