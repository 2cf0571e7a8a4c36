"""`samebits generate` and `samebits verify`. Results go to standard output, and notes to standard error."""

from __future__ import annotations

import argparse
import os
import sys
import time
from pathlib import Path

from samebits import errors

COMMANDS = ("generate", "verify")
DIFFERS, FAILED = 1, 2
# Room in the cache for what a chat template adds to a prompt.
TEMPLATE_TOKENS = 1024


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="samebits")
    commands = parser.add_subparsers(dest="command", required=True)
    generate = commands.add_parser(
        "generate", description="Run a language model, with the same bits on any device."
    )
    add = generate.add_argument
    add("model", help="a GGUF file, a folder of safetensors, or a name on the hub")
    add("prompt", help="the user's message; - reads it from standard input")
    add("-d", "--device", default="cpu", help="such as cuda or webgpu (default: cpu)")
    add("--receipt", type=Path, metavar="FILE", help="write what `samebits verify` checks")
    add("--quantize", metavar="FORMAT", help="round float weights to Q8_0, Q4_0, int8_128 or int8_256")
    form = generate.add_mutually_exclusive_group().add_argument
    form("--system", metavar="TEXT", help="a system message")
    form("--raw", action="store_true", help="continue the text as it stands, without the chat template")
    add("-n", "--max-tokens", type=int, default=256, metavar="N", help="the most to generate (default: 256)")
    add("--temperature", type=float, default=0.0, metavar="T", help="default: 0, the likeliest token")
    add("--top-k", type=int, metavar="K", help="keep this many of the likeliest tokens")
    add("--top-p", type=float, default=1.0, metavar="P", help="keep the likeliest that hold this share")
    add("--min-p", type=float, default=0.0, metavar="P", help="keep those this likely, beside the likeliest")
    add("--seed", type=int, default=0, metavar="N", help="default: 0")
    add("--draft", metavar="MODEL", help="a smaller model, or `lookup`, to guess ahead; it changes no token")

    verify = commands.add_parser(
        "verify",
        description="Check a receipt bit for bit, in one pass over its tokens.",
        epilog="Exits with 1 if the receipt differs from what the model gives, and 2 on an error.",
    )
    verify.add_argument("receipt", type=Path)
    verify.add_argument("-d", "--device", default="cpu", help="such as cuda or webgpu (default: cpu)")
    verify.add_argument("--model", help="where the model is, if not where the receipt says or beside it")
    return parser


def _progress(what: str = "", step: int = 0, steps: int = 0) -> None:
    """A line that the next replaces, on a terminal only."""
    if sys.stderr.isatty():
        print(
            f"\r\033[K{what}",
            f" {step} of {steps}" if steps else "",
            sep="",
            end="",
            file=sys.stderr,
            flush=True,
        )


def _report(line: str) -> None:
    _progress()
    print(line, file=sys.stderr)


def _read_prompt(argument: str) -> str:
    if argument != "-":
        return argument
    sys.stdin.reconfigure(encoding="utf-8-sig", errors="strict", newline=None)  # type: ignore[union-attr]
    try:
        return sys.stdin.read()
    except UnicodeDecodeError as error:
        raise errors.ValueError(f"the prompt on standard input must be UTF-8: {error}") from None


def _generate(args: argparse.Namespace) -> int:
    from samebits import llm

    began, text = time.perf_counter(), _read_prompt(args.prompt)
    settings = {
        name: getattr(args, name) for name in ("max_tokens", "temperature", "top_k", "top_p", "min_p", "seed")
    }
    llm.Sampling(**settings)  # a mistake shows before the model is read
    if args.receipt and (args.receipt.is_dir() or not os.access(args.receipt.parent, os.W_OK)):
        raise errors.ValueError(f"the receipt cannot be written to {args.receipt}")
    # No token is shorter than a byte.
    room = len(os.fsencode(text + (args.system or ""))) + TEMPLATE_TOKENS + args.max_tokens

    def load(name: str, quantize: str | None) -> llm.Model:
        return llm.load(
            name, device=args.device, quantize=quantize, cache_tokens=room, max_batch=1, progress=_progress
        )

    model = load(args.model, args.quantize)
    draft = args.draft if args.draft in (None, "lookup") else load(args.draft, None)
    messages = [{"role": "system", "content": args.system}] * (args.system is not None)
    is_chat = messages or (model.has_chat_template and not args.raw)
    prompt = model.encode([*messages, {"role": "user", "content": text}] if is_chat else text)

    _progress(f"reading {len(prompt)} tokens")
    loaded, first = time.perf_counter(), None
    for update in model.stream([prompt], draft=draft, **settings):
        if first is None:
            first = time.perf_counter()
            _progress()
        print(update.text, end="", flush=True)
    ended, completion = time.perf_counter(), update.completion
    assert first is not None and completion is not None
    print(flush=True)

    count = len(completion.tokens)
    notes = [f"loaded in {loaded - began:.1f} s", f"read {len(prompt)} tokens in {first - loaded:.2f} s"]
    notes.append(
        f"wrote {count}" + (f" at {(count - 1) / (ended - first):.1f} a second" if count > 1 else "")
    )
    _report(f"{model.device.name}: {', '.join(notes)}")
    _report(f"digest {completion.digest}")
    if args.receipt:
        _progress("hashing the model")
        model.receipt(completion).save(args.receipt)
        _progress()
    return 0


def _verify(args: argparse.Namespace) -> int:
    from samebits import llm

    receipt = llm.Receipt.load(args.receipt)
    claimed, name = receipt.completion, args.model or receipt.model
    beside = args.receipt.parent / Path(name).name
    if not args.model and not os.path.exists(name) and beside.exists():
        name = beside
    room = max(len(claimed.prompt) + len(claimed.tokens), 1)
    try:
        model = llm.load(
            name,
            device=args.device,
            quantize=receipt.quantize,
            cache_tokens=room,
            max_batch=1,
            prepare=False,
            progress=_progress,
        )
    except errors.ValueError as error:
        if args.model:
            raise
        raise errors.ValueError(f"{error}\nIf the model is elsewhere, say where with --model.") from None
    _progress(f"checking {len(claimed.tokens)} tokens")
    difference = model.verify(receipt)
    _progress()
    if difference:
        print(f"differs on {model.device.name}: {difference.reason}")
        return DIFFERS
    print(f"verified on {model.device.name}: {len(claimed.tokens)} tokens, digest {claimed.digest}")
    return 0


def run(arguments: list[str]) -> int:
    args = _parser().parse_args(arguments)
    try:
        return _generate(args) if args.command == "generate" else _verify(args)
    except BrokenPipeError:  # as after `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (errors.Error, OSError, ModuleNotFoundError, UnicodeError) as error:
        _report(f"samebits: {error}")
    return FAILED
