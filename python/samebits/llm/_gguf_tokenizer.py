"""The vocabulary of a GGUF file, as a pipeline of the `tokenizers` library."""

from __future__ import annotations

import tokenizers
from gguf import TokenType
from tokenizers import decoders, models, normalizers, pre_tokenizers, processors

from samebits.llm._settings import Settings
from samebits.llm._tokenizer import Tokenizer

_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD, _SPACES = r"[^\r\n\p{L}\p{N}]?", r"\s*[\r\n]+|\s+(?!\S)|\s+"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SIGNS = r" ?[^\s\p{L}\p{N}]+"
_GPT2 = rf"'s|'t|'re|'ve|'m|'ll|'d| ?\p{{L}}+| ?\p{{N}}+|{_SIGNS}|\s+(?!\S)|\s+"
_LLAMA3 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}{{1,3}}|{_SIGNS}[\r\n]*|{_SPACES}"
_QWEN2 = rf"{_CONTRACTIONS}|{_LEAD}\p{{L}}+|\p{{N}}|{_SIGNS}[\r\n]*|{_SPACES}"
_TEKKEN = rf"{_LEAD}{_UPPER}*{_LOWER}+|{_LEAD}{_UPPER}+{_LOWER}*|\p{{N}}|{_SIGNS}[\r\n/]*|{_SPACES}"
# A file only names the patterns that cut text into words.
WORDS = {
    "gpt-2": [_GPT2],
    "smollm": [r"\p{N}", _GPT2],
    "llama-bpe": [_LLAMA3],
    "llama3": [_LLAMA3],
    "llama-v3": [_LLAMA3],
    "smaug-bpe": [_LLAMA3],
    "qwen2": [_QWEN2],
    "deepseek-r1-qwen": [_QWEN2],
    "tekken": [_TEKKEN],
}
# These take a word that is a token without merging up to it, and by default begin with the BOS token.
WHOLE_WORDS = ("llama-bpe", "llama3", "llama-v3", "tekken")
# A file has room for one EOS token, so llama.cpp also knows these by their text.
ENDINGS = ("<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>")


def stop_tokens(settings: Settings) -> tuple[int, ...]:
    names = [f"ggml.{kind}_token_id" for kind in ("eos", "eot", "eom")]
    pieces = settings.list_of("ggml.tokens", str, [])
    named = {settings.integer(name, least=0) for name in names if name in settings}
    return tuple(sorted(named | {pieces.index(text) for text in ENDINGS if text in pieces}))


def read(settings: Settings) -> Tokenizer:
    is_bytes = settings.one_of("ggml.model", ["gpt2", "llama"]) == "gpt2"
    pieces = settings.list_of("ggml.tokens", str)
    kinds = settings.list_of("ggml.token_type", int, [int(TokenType.NORMAL)] * len(pieces))
    if len(kinds) != len(pieces):
        settings.refuse("ggml.token_type", f"there are {len(pieces)} tokens")
    ids = {piece: token for token, piece in enumerate(pieces)}
    pipeline = _byte_pairs(settings, ids) if is_bytes else _sentence_pieces(settings, ids)
    pipeline.add_tokens(
        [
            tokenizers.AddedToken(piece, special=kind != TokenType.USER_DEFINED, normalized=False)
            for piece, kind in zip(pieces, kinds, strict=True)
            if kind in (TokenType.CONTROL, TokenType.UNKNOWN, TokenType.USER_DEFINED)
        ]
    )

    def marker(kind: str, is_usual: bool) -> list[tuple[str, int]]:
        if not settings.flag(f"ggml.add_{kind}_token", is_usual):
            return []
        return [(kind, settings.integer(f"ggml.{kind}_token_id", least=0))]

    first, last = marker("bos", not is_bytes or settings.get("ggml.pre") in WHOLE_WORDS), marker("eos", False)
    single = [name for name, _ in (*first, ("$A", 0), *last)]
    pipeline.post_processor = processors.TemplateProcessing(single=single, special_tokens=first + last)
    named = {
        f"{kind}_token": pieces[token]
        for kind, name in (("bos", "bos"), ("eos", "eos"), ("unk", "unknown"), ("pad", "padding"))
        if (token := settings.integer(f"ggml.{name}_token_id", len(pieces), least=0)) < len(pieces)
    }
    return Tokenizer(pipeline, settings.text("chat_template") if "chat_template" in settings else None, named)


def _byte_pairs(settings: Settings, ids: dict[str, int]) -> tokenizers.Tokenizer:
    name = settings.one_of("ggml.pre", WORDS)
    merges = [tuple(merge.split(" ")) for merge in settings.list_of("ggml.merges", str)]
    try:
        pipeline = tokenizers.Tokenizer(models.BPE(ids, merges, ignore_merges=name in WHOLE_WORDS))
    except Exception as error:  # the library has no class of its own
        settings.refuse("ggml.merges", f"they do not fit the tokens: {error}")
    if name == "qwen2":
        pipeline.normalizer = normalizers.NFC()
    splits = [pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated") for pattern in WORDS[name]]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
    pipeline.decoder = decoders.ByteLevel()
    return pipeline


def _sentence_pieces(settings: Settings, ids: dict[str, int]) -> tokenizers.Tokenizer:
    """SentencePiece joins the neighbours that make the piece with the highest score."""
    scores = settings.list_of("ggml.scores", float)
    if len(scores) <= max(ids.values(), default=0):
        settings.refuse("ggml.scores", "each token needs one")
    settings.one_of("ggml.remove_extra_whitespaces", [False], False)
    settings.one_of("ggml.precompiled_charsmap", [[]], [])
    merges = [
        (piece[:cut], piece[cut:])
        for piece in sorted(ids, key=lambda piece: -scores[ids[piece]])
        for cut in range(1, len(piece))
        if piece[:cut] in ids and piece[cut:] in ids
    ]
    unknown = "<unk>" if "<unk>" in ids else None
    pipeline = tokenizers.Tokenizer(models.BPE(ids, merges, unk_token=unknown, byte_fallback=True))
    prefix = int(settings.flag("ggml.add_space_prefix", True))
    pipeline.normalizer = normalizers.Sequence(
        [*[normalizers.Prepend("▁")] * prefix, normalizers.Replace(" ", "▁")]
    )
    pipeline.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", prefix)]
    )
    return pipeline
