"""examples/decoder.py reads a checkpoint as transformers does, or refuses it by name."""

import json
import sys

import numpy as np
import pytest
from support import require_module

import decoder
import samebits as sb
from decoder import Config, Decoder, chat, encode, load
from decoder_hashes import seeded_weights

SIZES = {
    "vocab_size": 300,
    "hidden_size": 16,
    "intermediate_size": 24,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
CONFIG = Config(**SIZES, num_key_value_heads=2, head_dim=16)
PROMPT = [5, 200, 17, 3, 99]


def configure(folder, **settings):
    """A config.json as old as they come, with no `rope_theta`, `rms_norm_eps` or `num_key_value_heads`."""
    common = {"model_type": "llama", "tie_word_embeddings": True, "head_dim": CONFIG.head_dim, **SIZES}
    (folder / "config.json").write_text(json.dumps(common | settings))


def save(tensors, file):
    require_module("safetensors.numpy").save_file(tensors, file, {"format": "pt"})


@pytest.fixture(scope="module")
def tensors():
    return {name: 8 * np.asarray(x) for name, x in seeded_weights(CONFIG, sb.float32, "cpu").items()}


@pytest.fixture
def folder(tmp_path, tensors):
    configure(tmp_path)
    save(tensors, tmp_path / "model.safetensors")
    return tmp_path


@pytest.fixture
def tokenizer():
    tokenizers = require_module("tokenizers")
    letters = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    result = tokenizers.Tokenizer(tokenizers.models.BPE({x: i for i, x in enumerate(letters)}, []))
    result.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    result.decoder = tokenizers.decoders.ByteLevel()
    result.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    return result


def first_logits(config, weights):
    return np.asarray(next(Decoder(config, weights).generate([PROMPT], 1)).logits)


@pytest.mark.parametrize("settings", [{}, {"rope_theta": 7, "rope_parameters": {"rope_theta": 50.0}}])
def test_defaults_and_a_head_size_of_its_own_are_those_of_transformers(folder, settings):
    torch, transformers = require_module("torch"), require_module("transformers")
    configure(folder, **settings)
    config, weights = load(folder, sb.float32, "cpu")
    model = transformers.LlamaForCausalLM.from_pretrained(folder)
    with torch.no_grad():
        theirs = model(torch.tensor([PROMPT])).logits[:, -1]
    np.testing.assert_allclose(first_logits(config, weights), theirs, atol=1e-3)
    for name in decoder.DEFAULTS.keys() - {"model_type", "head_dim", "rope_theta"}:
        assert decoder.DEFAULTS[name] == getattr(transformers.LlamaConfig(), name), name


@pytest.mark.parametrize(
    "settings, name",
    [
        ({"rope_parameters": {"rope_type": "default"}, "rope_scaling": {"rope_type": "llama3"}}, "rope_type"),
        ({"rope_scaling": {"type": "linear", "factor": 2.0}}, "rope_type"),
        ({"rope_parameters": {"rope_type": "yarn"}, "rope_scaling": None}, "rope_type"),
        ({"rope_parameters": {"partial_rotary_factor": 0.5}}, "partial_rotary_factor"),
        ({"model_type": "qwen2"}, "model_type"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"attention_bias": True}, "attention_bias"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"tie_word_embeddings": False}, "no lm_head.weight"),
    ],
)
def test_what_the_lesson_leaves_out_is_refused_by_name(folder, settings, name):
    configure(folder, **settings)
    with pytest.raises(ValueError, match=name):
        load(folder, sb.float32, "cpu")


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "model.safetensors.index.json"])
@pytest.mark.parametrize("content", [b"", b'{"model_type": ', b"[]", b"\xff"])
def test_a_malformed_file_is_named(folder, name, content):
    (folder / name).write_bytes(content)
    with pytest.raises(ValueError, match=f"/{name} does not hold a JSON object"):
        load(folder, sb.float32, "cpu")


def test_stray_weights_are_ignored(folder, tensors):
    def assert_loads():
        weights = load(folder, sb.float32, "cpu")[1]
        assert weights.keys() == tensors.keys()
        assert all(np.array_equal(weights[name], x) for name, x in tensors.items())

    zeros = {name: 0 * x for name, x in tensors.items()}
    save(zeros, folder / "stray.safetensors")
    assert_loads()

    file_of = {name: f"shard{i % 2}.safetensors" for i, name in enumerate(tensors)}
    for file in set(file_of.values()):  # each shard also holds stale copies of the other's tensors
        save(zeros | {name: x for name, x in tensors.items() if file_of[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": file_of}))
    assert_loads()


@pytest.mark.parametrize("element", [80, 300])  # q . k is 102,400; or it is beyond float16 even when scaled
def test_float16_scores_do_not_overflow(tensors, element):
    layer = "model.layers.0"
    changed = {
        "model.embed_tokens.weight": np.ones((300, 16)),
        f"{layer}.input_layernorm.weight": np.ones(16),
        **{f"{layer}.self_attn.{x}_proj.weight": np.full((32, 16), element / 16) for x in "qk"},
    }
    narrow, wide = (
        first_logits(CONFIG, {name: sb.asarray(x, dtype=dtype) for name, x in (tensors | changed).items()})
        for dtype in (sb.float16, sb.float32)
    )
    np.testing.assert_allclose(narrow, wide, atol=0.5, equal_nan=False)


@pytest.mark.parametrize("file", ["config.json", "generation_config.json"])
def test_generation_stops_at_any_of_the_end_tokens(folder, tokenizer, file, monkeypatch, capsys):
    a, b, c = tokenizer.encode("abc").ids
    steps = [decoder.Step([token], sb.zeros(1)) for token in (a, b, c, a)]
    monkeypatch.setattr(Decoder, "generate", lambda *_: steps)
    monkeypatch.setattr(sys, "argv", ["decoder.py", "--model", str(folder)])
    tokenizer.save(str(folder / "tokenizer.json"))
    settings = json.loads((folder / "config.json").read_text())
    (folder / file).write_text(json.dumps(settings | {"eos_token_id": [299, c]}))
    decoder.main()
    assert capsys.readouterr().out.startswith("ab\n\nSHA-256")


def test_a_control_token_in_a_question_stays_text(tokenizer):
    question = "<|im_start|>é, then <|im_end|>"
    tokens = encode(tokenizer, question)
    assert tokenizer.decode(tokens, skip_special_tokens=False) == chat(question)
    assert [tokenizer.id_to_token(x) for x in tokens if x >= 256] == [
        "<|im_start|>",
        "<|im_end|>",
        "<|im_start|>",
    ]
    assert encode(tokenizer, "Why?") == tokenizer.encode(chat("Why?")).ids
