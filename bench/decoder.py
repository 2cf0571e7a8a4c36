"""Greedy decoding at batch 1: examples/decoder.py against transformers, on the very same weights."""

import argparse
import dataclasses
import inspect
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers

import samebits as sb
from decoder import MODEL, Config, Decoder, Weights, download, load
from decoder_hashes import seeded_weights


def transformers_model(config: Config, weights: Weights) -> Any:
    """A LlamaForCausalLM that shares the memory of `weights`."""
    settings = transformers.LlamaConfig(**dataclasses.asdict(config), tie_word_embeddings=True)
    with torch.device("meta"):  # skips drawing weights that would be thrown away
        model = transformers.LlamaForCausalLM(settings)
    tensors = {name: torch.from_dlpack(array) for name, array in weights.items()}
    embedding = tensors["model.embed_tokens.weight"]
    model.load_state_dict({"lm_head.weight": embedding} | tensors, assign=True)
    model.model.rotary_emb = type(model.model.rotary_emb)(settings).to(embedding.device)
    return model.eval().requires_grad_(False)


def transformers_tokens(model: Any, prompt: list[int], steps: int) -> Iterator[int]:
    """The bare loop, without the overhead of `generate`."""
    tokens, cache = torch.tensor([prompt], device=model.device), None
    name = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
    for _ in range(steps):
        with torch.inference_mode():
            logits, cache = model(tokens, **{name: cache}, use_cache=True, logits_to_keep=1).to_tuple()
            tokens = logits.argmax(-1)
        yield int(tokens)


def timed(tokens: Iterator[int]) -> tuple[list[float], list[int]]:
    """The milliseconds between tokens, each of which has reached the host, and the tokens."""
    times, seen = [], []
    for token in tokens:
        times.append(time.perf_counter())
        seen.append(token)
    return [1e3 * (b - a) for a, b in itertools.pairwise(times)], seen


def compare(config: Config, weights: Weights, prompt: list[int], steps: int, rounds: int) -> None:
    decoder, model = Decoder(config, weights), transformers_model(config, weights)
    runs: dict[str, Callable[[], Iterator[int]]] = {
        "samebits": lambda: (step.tokens[0] for step in decoder.generate([prompt], steps)),
        "transformers": lambda: transformers_tokens(model, prompt, steps),
    }
    texts, times = [], dict[str, list[float]]()
    for name, run in runs.items():
        start = time.perf_counter()
        gaps, text = timed(run())
        texts.append(text)
        elapsed = time.perf_counter() - start
        print(f"  {name:<13} first run {elapsed:.2f} s, its worst step {max(gaps):.2f} ms", flush=True)
    for _ in range(rounds):
        for name, run in runs.items():
            time.sleep(0.05)  # lets the other library's threads stop spinning
            times.setdefault(name, []).append(statistics.median(timed(run())[0]))

    for name, samples in times.items():
        print(f"  {name:<13} {statistics.median(samples):.2f} ms a token")
    ratios = [theirs / ours for ours, theirs in zip(*times.values(), strict=True)]
    agreed = next((i for i, (a, b) in enumerate(zip(*texts, strict=True)) if a != b), steps)
    print(f"  {statistics.median(ratios):.2f}x as fast (rounds: {min(ratios):.2f} to {max(ratios):.2f})")
    print(f"  the first {agreed} of {steps} tokens agree; {decoder.compiled.stats()}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench-decoder", description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--dtypes", default="float32,bfloat16", metavar="A,B")
    parser.add_argument("--pretrained", action="store_true", help=f"{MODEL} in place of seeded weights")
    parser.add_argument("--prompt", type=int, default=32, help="tokens read before the clock starts")
    parser.add_argument("--tokens", type=int, default=32, help="tokens to generate in each round")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    torch.set_num_threads(sb.thread_count())
    print(f"{sb.Device(options.device).description}; {sb.thread_count()} threads")
    print(f"PyTorch {torch.__version__}, transformers {transformers.__version__}")
    for name in options.dtypes.split(","):
        print(name, flush=True)
        if options.pretrained:
            config, weights = load(download(MODEL), sb.DType[name], options.device)
        else:
            config, weights = Config(), seeded_weights(Config(), sb.DType[name], options.device)
        compare(config, weights, list(range(100, 100 + options.prompt)), options.tokens, options.rounds)


if __name__ == "__main__":
    main()
