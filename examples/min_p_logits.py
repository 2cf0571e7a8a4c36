"""Filters a language model's logits with a compiled min-p, and compares the kept tokens with PyTorch's."""

import sys

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, MinPLogitsWarper

import samebits as sb

MODEL = "distilbert/distilgpt2"
PROMPT = "The quick brown fox jumps over the lazy dog, and the capital of France is"


@sb.compile
def min_p(logits: sb.Array, share: float) -> sb.Array:
    p = sb.softmax(logits, axis=-1)
    return sb.where(p >= sb.max(p, axis=-1, keepdims=True) * share, logits, -sb.inf)


def main() -> int:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL)
    tokens = tokenizer(PROMPT, return_tensors="pt").input_ids
    with torch.no_grad():
        logits = model(tokens).logits[0]  # a row for each position

    all_same = True
    for share in (0.3, 0.1, 0.01):
        ours = torch.from_dlpack(min_p(logits, share))  # no copy in either direction
        same = torch.equal(ours, MinPLogitsWarper(share)(tokens, logits))
        all_same &= same
        kept = ours[-1].isfinite().nonzero().flatten()
        words = [tokenizer.decode(token) for token in kept[:6]]
        print(f"min_p {share}: {'the same as' if same else 'UNLIKE'} PyTorch; {len(kept)} next: {words}")
    print(min_p.stats())
    return 0 if all_same else 1


if __name__ == "__main__":
    sys.exit(main())
