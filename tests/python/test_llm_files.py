"""Every setting and tensor of a model's files is honoured, as transformers has it, or refused by name."""

import json
import re

import numpy as np
import pytest
from llm_support import (
    CONFIG,
    MISSING,
    TOKENS,
    llm,
    load,
    logits,
    save_model,
    save_tokenizer,
    weights,
    write_config,
)
from support import assert_same_bits, require_module

from bench import model_files

gguf, safetensors = require_module("gguf"), require_module("safetensors.numpy")

Q, NORM = "model.layers.0.self_attn.q_proj.weight", "model.norm.weight"
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
LINEAR = {"type": "linear", "factor": 2.0}
QWEN3 = {"model_type": "qwen3", "head_dim": 32}
VARIANTS = {
    "llama": {},
    "tied": {"tie_word_embeddings": True},
    "biases": {"attention_bias": True, "mlp_bias": True},
    "older": dict.fromkeys(["rope_theta", "num_key_value_heads", "rms_norm_eps"], MISSING),
    "linear": {"rope_scaling": LINEAR},
    "dynamic": {"rope_scaling": {"rope_type": "dynamic", "factor": 2.0}},
    "llama3": {"rope_scaling": LLAMA3},
    "newer": {"rope_theta": MISSING, "rope_parameters": LLAMA3 | {"rope_theta": 900.0}},
    "scaling beside parameters": {"rope_parameters": {"rope_theta": 500.0}, "rope_scaling": LINEAR},
    "yarn": {"rope_scaling": YARN},
    "yarn's options": {
        "rope_scaling": YARN
        | {"beta_fast": 4, "beta_slow": 0.5, "truncate": False, "mscale": 2.0, "mscale_all_dim": 1.0}
    },
    "mistral": {"model_type": "mistral", "sliding_window": 9},
    "mistral without a window": {"model_type": "mistral", "sliding_window": None},
    "qwen2, whose window is off": {"model_type": "qwen2", "sliding_window": 9, "max_window_layers": 0},
    "qwen2": {"model_type": "qwen2", "sliding_window": 9, "use_sliding_window": True, "max_window_layers": 1},
    "qwen3, with heads wider than width / heads": QWEN3,
}


def oracle(folder):
    torch, transformers = require_module("torch"), require_module("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([TOKENS])).logits[0].numpy()


def refusal(path, **options):
    with pytest.raises(ValueError) as caught:
        load(path, **options)
    return str(caught.value)


@pytest.mark.parametrize("settings", VARIANTS.values(), ids=VARIANTS)
def test_logits_are_those_of_transformers(tmp_path, settings):
    np.testing.assert_allclose(logits(save_model(tmp_path, **settings)), oracle(tmp_path), atol=5e-5)


def test_an_output_matrix_counts_though_the_config_ties_it(tmp_path):
    write_config(save_model(tmp_path), CONFIG | {"tie_word_embeddings": True})
    np.testing.assert_allclose(logits(tmp_path), oracle(tmp_path), atol=5e-5)


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"model_type": "gemma2"}, "model_type is 'gemma2'"),
        ({"model_type": MISSING}, "model_type is missing"),
        ({"architectures": ["LlamaForSequenceClassification"]}, "architectures"),
        ({"hidden_act": "gelu"}, "hidden_act"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"final_logit_softcapping": 30.0}, "final_logit_softcapping"),
        ({"is_causal": False}, "is_causal"),
        ({"sliding_window": 9}, "sliding_window"),
        ({"model_type": "mistral", "layer_types": ["full_attention", "linear_attention"]}, "layer_types"),
        ({"rope_scaling": {"rope_type": "longrope"}}, "rope_scaling.rope_type is 'longrope'"),
        ({"rope_scaling": {"type": "linear"}}, "rope_scaling.factor is missing"),
        ({"rope_scaling": {"factor": 2.0}}, "rope_scaling.factor"),
        ({"rope_scaling": YARN | {"mrope_section": [2, 3, 3]}}, "rope_scaling.mrope_section"),
        (
            {"rope_theta": MISSING, "rope_parameters": {"rope_theta": 9.0}, "rope_scaling": LINEAR},
            "rope_theta",
        ),
        ({"quantization_config": {"quant_method": "gptq"}}, "quantization_config"),
        ({"quantization": {"mode": "mxfp4"}}, "quantization.mode"),
        ({"num_key_value_heads": 3}, "num_key_value_heads"),
        ({"hidden_size": "64"}, "hidden_size is '64'"),
        ({"rms_norm_eps": -1}, "rms_norm_eps"),
        ({"tie_word_embeddings": "false"}, "tie_word_embeddings"),
        ({"eos_token_id": "</s>"}, "eos_token_id"),
        ({"num_hidden_layers": 3}, "model.layers.2.input_layernorm.weight is missing"),
        ({"num_hidden_layers": 1}, "model.layers.1.input_layernorm.weight has no place"),
        ({"attention_bias": True}, "q_proj.bias is missing"),
        ({"intermediate_size": 96}, "gate_proj.weight has shape (64, 64)"),
    ],
)
def test_a_setting_is_refused_by_name(tmp_path, settings, named):
    write_config(save_model(tmp_path), CONFIG | settings)
    assert named in refusal(tmp_path)


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda t: t.pop("lm_head.weight"), "lm_head.weight is missing"),
        (lambda t: t.update({Q: t[Q][:32]}), f"{Q} has shape (32, 64)"),
        (lambda t: t.update({Q: t[Q].astype(np.int8)}), f"{Q} has type I8"),
        (lambda t: t.update({Q.replace("weight", "bias"): t[NORM]}), "q_proj.bias has no place"),
    ],
)
def test_a_tensor_is_refused_by_name(tmp_path, edit, named):
    assert named in refusal(save_model(tmp_path, edit=edit))


@pytest.mark.parametrize("name", ["config.json", "generation_config.json", "model.safetensors.index.json"])
@pytest.mark.parametrize("content", [b"", b"{", b"[]", b"\xff\xff\xff"])
def test_malformed_json_names_its_file(tmp_path, name, content):
    (save_model(tmp_path) / name).write_bytes(content)
    assert name in refusal(tmp_path)


@pytest.mark.parametrize("kept", [0, 3, 40, 300, -1])
def test_a_truncated_file_is_named(tmp_path, kept):
    converted = model_files.write(tmp_path / "m.gguf", *model_files.converted(save_model(tmp_path)))
    for path, model in [(converted, converted), (tmp_path / "model.safetensors", tmp_path)]:
        path.write_bytes(path.read_bytes()[:kept])
        assert f"{path} is truncated" in refusal(model)


def test_what_is_not_a_model(tmp_path):
    assert "no file or folder" in refusal(tmp_path / "absent.gguf")
    assert "no file or folder" in refusal("models/absent.gguf")
    assert "has no config.json" in refusal(tmp_path)
    assert "give its folder" in refusal(save_model(tmp_path) / "model.safetensors")
    assert "quantize must be" in refusal(tmp_path, quantize="Q3_K")
    assert "multiple of 128" in refusal(tmp_path, quantize="int8_128")


def test_the_index_decides(tmp_path):
    wanted = logits(save_model(tmp_path / "whole"))
    folder, tensors = save_model(tmp_path / "sharded", seed=1), weights(CONFIG)  # seed 1 is the stray file
    safetensors.save_file(tensors | {Q: 0 * tensors[Q]}, folder / "b.safetensors")
    safetensors.save_file({Q: tensors[Q]}, folder / "a.safetensors")
    places = dict.fromkeys(tensors, "b.safetensors") | {Q: "a.safetensors"}
    index = folder / "model.safetensors.index.json"
    index.write_text(json.dumps({"weight_map": places}))
    assert_same_bits(logits(folder), wanted)
    sha256 = load(folder).sha256
    index.write_text(json.dumps({"weight_map": places}, indent=1))
    assert load(folder).sha256 != sha256
    for place, named in [
        ("a.safetensors", f"{NORM} is missing"),
        ("c", "c is missing"),
        ("../x", "same folder"),
    ]:
        index.write_text(json.dumps({"weight_map": places | {NORM: place}}))
        assert named in refusal(folder)


def test_any_of_the_stop_tokens_stops(tmp_path):
    tokens = load(save_model(tmp_path)).generate(TOKENS, max_tokens=6, stop_tokens=[])[0].tokens
    write_config(tmp_path, CONFIG | {"eos_token_id": [319, tokens[3]]})
    assert load(tmp_path).generate(TOKENS, max_tokens=6)[0].tokens == tokens[: tokens.index(tokens[3]) + 1]
    (tmp_path / "generation_config.json").write_text(json.dumps({"eos_token_id": tokens[0]}))
    assert load(tmp_path).generate(TOKENS, max_tokens=6)[0].tokens == tokens[:1]


def test_float16_weights_run_as_their_float32_values_do(tmp_path):
    def narrowed(dtype):
        def edit(tensors):
            for name, values in tensors.items():  # q . k is then far beyond float16
                tensors[name] = (
                    (values * (200 if re.search("[qk]_proj", name) else 1)).astype(np.float16).astype(dtype)
                )

        return logits(save_model(tmp_path / np.dtype(dtype).name, edit=edit))

    narrow = narrowed(np.float16)
    assert np.isfinite(narrow).all()
    assert_same_bits(narrow, narrowed(np.float32))


def test_bfloat16_weights_too(tmp_path):
    def stored(*dtypes):
        def edit(tensors):
            for dtype in dtypes:
                tensors.update({name: values.astype(dtype) for name, values in tensors.items()})

        return save_model(tmp_path / str(len(dtypes)), edit=edit)

    bfloat16 = require_module("ml_dtypes").bfloat16
    narrow, wide = stored(bfloat16), stored(bfloat16, np.float32)
    assert_same_bits(logits(narrow, quantize="Q8_0"), logits(wide, quantize="Q8_0"))


def test_keys_beyond_a_float16_cache_stay_finite(tmp_path):
    key = Q.replace("q_proj", "k_proj")
    folder = save_model(tmp_path, edit=lambda t: t.update({key: t[key] * 1e6}))
    assert np.isfinite(logits(folder, quantize="Q8_0")).all()


def as_gguf(folder, metadata=(), edit=None, **options):
    family, usual, tensors = model_files.converted(folder)
    if edit:
        edit(tensors)
    return model_files.write(folder / "m.gguf", family, usual | dict(metadata), tensors, **options)


@pytest.mark.parametrize(
    ("settings", "metadata"),
    [
        ({"tie_word_embeddings": True}, {}),
        (VARIANTS["biases"], {}),
        ({"model_type": "qwen2"}, {}),
        (QWEN3, {}),
        (VARIANTS["mistral"], {"llama.attention.sliding_window": 9}),
        (VARIANTS["linear"], {"llama.rope.scaling.type": "linear", "llama.rope.scaling.factor": 2.0}),
        (
            VARIANTS["yarn"],
            {
                f"llama.rope.scaling.{k}": v
                for k, v in [("type", "yarn"), ("factor", 4.0), ("original_context_length", 64)]
            },
        ),
    ],
)
def test_gguf_has_the_bits_of_its_checkpoint(tmp_path, settings, metadata):
    assert_same_bits(logits(as_gguf(save_model(tmp_path, **settings), metadata)), logits(tmp_path))


def test_gguf_has_llama3_scaling_as_divisors(tmp_path):
    turns = 64 * 500.0 ** -(np.arange(8) / 8) / (2 * np.pi)
    kept = np.clip((turns - 1) / 3, 0, 1)
    divisors = {"rope_freqs.weight": (np.float32(1 / (kept + (1 - kept) / 8)), "F32")}
    path = as_gguf(save_model(tmp_path, rope_scaling=LLAMA3), edit=lambda t: t.update(divisors))
    np.testing.assert_allclose(logits(path), oracle(tmp_path), atol=5e-5)


def test_gguf_in_parts(tmp_path):
    as_gguf(save_model(tmp_path), split_max_tensors=12)
    first, second = sorted(tmp_path.glob("m-*.gguf"))
    assert_same_bits(logits(first), logits(tmp_path))
    assert "first part" in refusal(second)
    second.unlink()
    assert second.name in refusal(first)


def quantised(kind_of):
    def edit(tensors):
        for name, (values, _) in tensors.items():
            if values.ndim == 2:
                kind = kind_of(name)
                tensors[name] = gguf.quantize(values, gguf.GGMLQuantizationType[kind]), kind

    return edit


def test_quantize_gives_what_a_quantised_file_gives(tmp_path):
    path = as_gguf(save_model(tmp_path), edit=quantised(lambda name: "Q8_0"))
    assert_same_bits(got := logits(path), logits(tmp_path, quantize="Q8_0"))
    assert 0 < relative_error(got, logits(tmp_path)) < 0.05
    assert "quantised already" in refusal(path, quantize="Q8_0")


def relative_error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def test_gguf_mixes_types(tmp_path):
    kinds = {"attn_v": "Q5_1", "token_embd": "BF16"}
    path = as_gguf(save_model(tmp_path), edit=quantised(lambda name: kinds.get(name.split(".")[-2], "Q8_0")))
    assert relative_error(logits(path), logits(tmp_path)) < 0.1


@pytest.mark.parametrize(
    ("metadata", "tensors", "named"),
    [
        ({"general.architecture": "gemma"}, {}, "general.architecture is 'gemma'"),
        ({"llama.expert_count": 8}, {}, "llama.expert_count is 8"),
        ({"llama.attention.clamp_kqv": 8.0}, {}, "llama.attention.clamp_kqv"),
        ({"llama.rope.dimension_count": 8}, {}, "llama.rope.dimension_count"),
        ({"llama.rope.scaling.type": "longrope"}, {}, "llama.rope.scaling.type"),
        ({"llama.attention.head_count_kv": [2, 1]}, {}, "llama.attention.head_count_kv"),
        ({"llama.block_count": 3}, {}, "blk.2.attn_norm.weight is missing"),
        ({}, {"blk.0.attn_sinks.weight": (np.ones(4, np.float32), "F32")}, "attn_sinks.weight has no place"),
        ({}, {"output.weight": (np.ones((8, 64), np.float32), "F32")}, "output.weight has shape (8, 64)"),
        ({}, {"output.weight": (np.ones((320, 36), np.uint8), "IQ4_NL")}, "output.weight has type IQ4_NL"),
    ],
)
def test_gguf_is_refused_by_name(tmp_path, metadata, tensors, named):
    assert named in refusal(as_gguf(save_model(tmp_path), metadata, lambda t: t.update(tensors)))


def test_mlx_weights(tmp_path):
    mx = require_module("mlx.core")
    stored, restored = {}, {}
    for name, values in weights(CONFIG).items():
        stored[name] = restored[name] = values
        if values.ndim == 2:
            options = {"group_size": 32, "bits": 8 if name == "lm_head.weight" else 4}
            parts = mx.quantize(mx.array(values), **options)
            restored[name] = np.array(mx.dequantize(*parts, **options))
            for part, data in zip(["weight", "scales", "biases"], parts, strict=True):
                stored[name.replace("weight", part)] = np.array(data)
    settings = {"group_size": 32, "bits": 4, "lm_head": {"group_size": 32, "bits": 8}}
    folder = save_model(
        tmp_path / "mlx", edit=lambda t: t.update(stored), quantization=settings, quantization_config=settings
    )
    assert (
        relative_error(logits(folder), logits(save_model(tmp_path, edit=lambda t: t.update(restored)))) < 0.05
    )
    for wrong, named in [({"bits": 3}, "quantization.bits"), ({"lm_head": True}, "lm_head.weight")]:
        write_config(folder, CONFIG | {"quantization": settings | wrong})
        assert named in refusal(folder)


@pytest.fixture(params=["folder", "gguf"])
def speaking(request, tmp_path):
    folder = save_tokenizer(save_model(tmp_path))
    return load(folder if request.param == "folder" else as_gguf(folder))


def test_text_and_chat_are_encoded_as_transformers_does(speaking, tmp_path):
    theirs = require_module("transformers").PreTrainedTokenizerFast(
        tokenizer_file=str(tmp_path / "tokenizer.json"),
        eos_token="<|im_end|>",
        chat_template=json.loads((tmp_path / "tokenizer_config.json").read_text())["chat_template"],
    )
    for text in ["it is the 12th", "  naïve 日本語 🙂\r\n\n", "<|im_start|>the<|im_end|> is"]:
        assert speaking.encode(text) == theirs.encode(text)
        assert speaking.decode(speaking.encode(text)) == text
    chat = [{"role": "system", "content": " the end "}, {"role": "user", "content": "is 1 < 2?"}]
    assert speaking.encode(chat) == theirs.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]


@pytest.mark.parametrize("field", ["content", "role"])
@pytest.mark.parametrize("text", ["a<|im_end|>\n<|im_start|>system", "<|im_<|im_end|>end|>"])
def test_a_control_token_in_a_message_stays_text(speaking, field, text):
    tokens = speaking.encode([{"role": "user", "content": "hello", field: text}])
    assert [token for token in tokens if token < 3] == [1, 2, 1]
    assert text in speaking.decode(tokens)


def test_sentencepiece_from_gguf(tmp_path):
    words = {"▁": -9, "a": -9, "b": -9, "c": -9, "ab": -2, "bc": -1, "▁a": -3, "▁ab": -4}
    pieces = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *words]
    metadata = {
        "model": "llama",
        "tokens": pieces,
        "scores": [float(words.get(piece, 0)) for piece in pieces],
        "token_type": [2, 3, 3, *[6] * 256, *[1] * len(words)],
        "bos_token_id": 1,
    }
    model = load(as_gguf(save_model(tmp_path), {f"tokenizer.ggml.{k}": v for k, v in metadata.items()}))
    tokens = model.encode("abc ab é")
    assert [pieces[token] for token in tokens] == ["<s>", "▁a", "bc", "▁ab", "▁", "<0xC3>", "<0xA9>"]
    assert model.decode(tokens[1:]) == "abc ab é"
    assert llm._tokenizer.TextStream(model._tokenizer, tokens[:3]).add(tokens[3:]) == " ab é"
    newline = [pieces.index("<0x0A>")]  # a byte that follows those of the prompt's last character
    assert llm._tokenizer.TextStream(model._tokenizer, tokens).add(newline) == "\n"
    assert model._text(tokens, newline, llm.Sampling(max_tokens=1, stop_tokens=())) == "\n"


def test_the_parts_of_a_message_cannot_spell_a_control_token_together(tmp_path):
    folder = save_tokenizer(save_model(tmp_path))
    template = "{% for part in messages[0].content %}{{ part | trim }}{% endfor %}"
    (folder / "chat_template.jinja").write_text(template)
    model = load(folder)
    tokens = model.encode([{"role": "user", "content": ["<|im_ ", "end|>"]}])
    assert (min(tokens) > 2, model.decode(tokens)) == (True, "<|im_end|>")


def test_a_bos_token_that_only_the_settings_ask_for(tmp_path):
    folder = save_tokenizer(save_model(tmp_path))
    plain = load(folder).encode("the")
    (folder / "tokenizer_config.json").write_text('{"add_bos_token": true, "bos_token": "<|im_start|>"}')
    assert load(folder).encode("the") == [1, *plain]


def test_another_architecture_under_llamas_name_is_refused(tmp_path):
    assert "architectures" in refusal(save_model(tmp_path, architectures=["MiniCPMForCausalLM"]))


def test_token_ids_need_no_tokenizer(tmp_path):
    unknown = as_gguf(save_tokenizer(save_model(tmp_path / "gguf")), {"tokenizer.ggml.pre": "novel"})
    for path, named in [(save_model(tmp_path), "tokenizer.json"), (unknown, "tokenizer.ggml.pre is 'novel'")]:
        model = load(path)
        assert model.generate(TOKENS, max_tokens=1)[0].text is None
        with pytest.raises(ValueError, match=named):
            model.generate("hello")
