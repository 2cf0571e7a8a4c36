import dataclasses
import sys

import numpy as np
import pytest
from releases import released_lines
from support import ROOT, assert_same_bits, pretrained, require_module, run

import samebits as sb
from decoder import MODEL, Config, Decoder, chat, download, load
from decoder_hashes import every_way, logits_hash, seeded_weights

# Large enough for its products to be shared among threads.
SMALL = Config(
    vocab_size=4099,
    hidden_size=96,
    intermediate_size=200,
    num_hidden_layers=2,
    num_attention_heads=6,
    num_key_value_heads=2,
)
PROMPT = [5, 4000, 17, 3, 99]


@pytest.fixture(scope="module")
def decoder():
    return Decoder(SMALL, seeded_weights(SMALL, sb.float32, "cpu"))


def logits_of(steps):
    return np.stack([np.asarray(step.logits) for step in steps], axis=1)


@pytest.fixture(scope="module", params=[sb.float32, sb.bfloat16], ids=str)
def expected(request):
    weights = seeded_weights(SMALL, request.param, "reference")
    return request.param, logits_hash(Decoder(SMALL, weights, compiled=False))


def test_every_way_gives_the_logits_of_the_reference(device, expected):
    dtype, digest = expected
    hashes = dict(every_way(SMALL, seeded_weights(SMALL, dtype, device)))
    assert len(hashes) >= 3 and hashes == dict.fromkeys(hashes, digest)


@pytest.mark.parametrize("dtype", [sb.float32, sb.bfloat16], ids=str)
def test_the_full_model_has_the_documented_and_released_hash(dtype):
    digest = logits_hash(Decoder(Config(), seeded_weights(Config(), dtype, "cpu")))
    assert f"| `{dtype.name}` | `{digest}` |" in (ROOT / "docs/decoder.md").read_text()
    assert {line for line in released_lines("decoder") if line.startswith(dtype.name)} == {
        f"{dtype.name} {digest}"
    }


def test_one_trace_serves_every_batch_length_and_position(decoder):
    list(decoder.generate([PROMPT], 40))
    list(decoder.generate([PROMPT[:1], PROMPT], 3))
    list(decoder.generate([PROMPT * 3] * 5, 2))
    assert decoder.compiled.stats().traces == 1


def test_no_token_after_the_first_waits_for_the_compiler():
    config = dataclasses.replace(SMALL, hidden_size=48, num_hidden_layers=1)  # no other test has its kernels
    fresh = Decoder(config, seeded_weights(config, sb.float32, "cpu"))
    assert len({repr(fresh.compiled.stats()) for _ in fresh.generate([PROMPT[:2]], 18)}) == 1


def test_reading_a_prompt_at_once_gives_the_logits_of_reading_it_token_by_token(decoder):
    steps = list(decoder.generate([PROMPT], 36))
    text = PROMPT + [step.tokens[0] for step in steps[:-1]]
    assert_same_bits(next(decoder.generate([text], 1)).logits, steps[-1].logits)


@pytest.mark.filterwarnings("ignore:this array was donated")
def test_the_cache_is_updated_in_place(decoder):
    caches = decoder.new_caches(1, 8)
    *_, updated = decoder.step(sb.asarray([[1, 2]]), caches, 3, 0.0, 0)
    for before, after in zip(sum(caches, ()), sum(updated, ()), strict=True):
        assert np.shares_memory(np.asarray(before), np.asarray(after))
        assert np.asarray(after).any(axis=(0, 1, 3)).nonzero()[0].tolist() == [3, 4]


def test_a_draw_depends_on_the_seed_and_not_on_the_batch(decoder):
    def drawn(prompts, seed):
        return [step.tokens[0] for step in decoder.generate(prompts, 8, 1.0, seed)]

    assert drawn([PROMPT], 1) == drawn([PROMPT, [7] * 9], 1) != drawn([PROMPT], 2)


def test_bad_prompts_are_refused(decoder):
    with pytest.raises(ValueError, match="at least one token"):
        next(decoder.generate([PROMPT, []], 1))
    with pytest.raises(IndexError, match="4099"):
        next(decoder.generate([[4099]], 1))


def test_a_saved_model_gives_the_logits_of_transformers(tmp_path):
    torch, transformers = require_module("torch"), require_module("transformers")
    torch.manual_seed(0)
    settings = transformers.LlamaConfig(**dataclasses.asdict(SMALL), initializer_range=0.1)
    model = transformers.LlamaForCausalLM(settings)
    model.save_pretrained(tmp_path)

    steps = list(Decoder(*load(download(str(tmp_path)), sb.float32, "cpu")).generate([PROMPT], 6))
    with torch.no_grad():
        theirs = model(torch.tensor([PROMPT + [step.tokens[0] for step in steps[:-1]]])).logits
    np.testing.assert_allclose(logits_of(steps), theirs[:, len(PROMPT) - 1 :], atol=1e-4)

    settings.mlp_bias = True
    settings.save_pretrained(tmp_path)
    with pytest.raises(ValueError, match="mlp_bias must be False"):
        load(tmp_path, sb.float32, "cpu")


def test_the_benchmark_decodes_the_same_tokens_on_both_sides(decoder, capsys):
    require_module("transformers")
    from bench.decoder import compare

    compare(SMALL, decoder.weights, PROMPT, 5, 1)
    assert "the first 5 of 5 tokens agree" in capsys.readouterr().out


@pytest.mark.models
def test_the_greedy_text_is_that_of_transformers():
    torch, transformers = require_module("torch"), require_module("transformers")
    model = pretrained(transformers.AutoModelForCausalLM, MODEL, dtype=torch.float32)
    tokenizer = pretrained(transformers.AutoTokenizer, MODEL)
    for question in ("Why is the sky blue?", "Write a Python function that reverses a list."):
        inputs = tokenizer(chat(question), return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=64, do_sample=False)[0, inputs.input_ids.shape[1] :]
        printed = run(sys.executable, ROOT / "examples/decoder.py", question)
        assert printed.rpartition("\n\nSHA-256")[0] == tokenizer.decode(tokens, skip_special_tokens=True)


@pytest.mark.models
def test_the_pretrained_model_has_one_hash():
    transformers = require_module("transformers")
    pretrained(transformers.AutoConfig, MODEL)
    assert len({digest for _, digest in every_way(*load(download(MODEL), sb.float32, "cpu"))}) == 1
