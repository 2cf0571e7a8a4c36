"""No batch, chunk, shared prefix, draft, device, or count of threads or ranks changes a digest."""

import dataclasses
import hashlib
import json
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from llm_support import TOKENS, llm, load, save_model, save_tokenizer
from support import (
    ROOT,
    assert_same_bits,
    finish,
    pretrained,
    require_device,
    require_module,
    run,
    start_python,
)

import samebits as sb
from bench import model_files
from samebits import _llm_command

PROMPTS = [TOKENS, [*TOKENS[:35], 9, 9], [5], TOKENS[:16], [4, 5, 6] * 6]
SAMPLED = {"max_tokens": 20, "temperature": 0.8, "top_k": 40, "top_p": 0.95, "seed": 1, "stop_tokens": []}
GREEDY = {"max_tokens": 20, "stop_tokens": []}
RECEIPTS = ROOT / "tests" / "python" / "receipts"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tokenizer(save_model(tmp_path_factory.mktemp("tiny")))


@pytest.fixture(scope="module", params=[GREEDY, SAMPLED], ids=["greedy", "sampled"])
def plain(request, folder):
    """Some settings, and what each prompt gives with them alone on a fresh model."""
    return request.param, [load(folder).generate(prompt, **request.param)[0] for prompt in PROMPTS]


@pytest.fixture(scope="module")
def receipt(folder):
    model = load(folder)
    return model.receipt(model.generate([{"role": "user", "content": "is it?"}], **SAMPLED)[0])


def row_hash(row):
    total = 0
    for index, bits in enumerate(row.view(np.uint32).tolist()):
        z = index << 32 | bits
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        total += z ^ z >> 31
    return total % 2**64


def test_a_completion_is_what_the_manual_defines(folder, receipt):
    got, start = receipt.completion, len(receipt.completion.prompt)
    rows = np.asarray(load(folder).logits(got.prompt + got.tokens[:-1]))[start - 1 :]
    keys = sb.random.fold_in(sb.random.key(1), sb.arange(start, start + 20))
    assert sb.sample(keys, rows, temperature=0.8, top_k=40, top_p=0.95).tolist() == got.tokens
    assert [row_hash(row) for row in rows] == got.hashes
    pairs = b"".join(struct.pack("<QI", *pair) for pair in zip(got.hashes, got.tokens, strict=True))
    assert hashlib.sha256(pairs).hexdigest() == got.digest
    files = (folder / "config.json").read_bytes() + (folder / "model.safetensors").read_bytes()
    assert hashlib.sha256(files).hexdigest() == receipt.model_sha256


@pytest.mark.parametrize(
    "limits", [{}, {"max_batch": 2}, {"chunk": 7}, {"chunk": 1}, {"cache_tokens": 64}], ids=str
)
def test_batches_and_chunks_change_nothing(folder, plain, limits):
    settings, wanted = plain
    assert load(folder, **limits).generate(PROMPTS, **settings) == wanted


def test_steps_queued_ahead_change_nothing(folder, plain):
    settings, wanted = plain
    model, stop = load(folder), wanted[0].tokens[4]
    stopped = model.generate(PROMPTS, **settings | {"stop_tokens": [stop]})
    model._runner.steps_ahead, model._runner._layers_in_decoding = 16, 4  # as on CUDA
    assert model.generate(PROMPTS, **settings) == wanted
    assert model.generate(PROMPTS, **settings | {"stop_tokens": [stop]}) == stopped
    assert stopped[0].tokens == wanted[0].tokens[: wanted[0].tokens.index(stop) + 1]


def test_prefixes_are_shared_and_change_nothing(folder, plain):
    settings, wanted = plain
    model = load(folder)
    first, second = model.generate(PROMPTS, **settings), model.generate(PROMPTS, **settings)
    assert first == second == wanted
    assert [[c.reused_tokens for c in each] for each in (first, second)] == [
        [0, 32, 0, 0, 0],
        [32, 32, 0, 0, 16],
    ]
    (later,) = model.generate(TOKENS + wanted[0].tokens, **settings)
    assert later.reused_tokens == 48
    assert [later] == load(folder).generate(TOKENS + wanted[0].tokens, **settings)


def test_drafts_change_nothing(folder, plain, tmp_path):
    settings, wanted = plain
    model = load(folder)
    drafts = {
        "lookup": "lookup",
        "itself": model,
        "near": load(folder, quantize="Q8_0", chunk=7),
        "unrelated": load(save_model(tmp_path, seed=1, vocab_size=336)),
        "cramped": load(folder, cache_tokens=32),
    }
    accepted = {}
    for name, draft in drafts.items():
        got = model.generate(PROMPTS, **settings, draft=draft, draft_tokens=3)
        assert got == wanted, name
        accepted[name] = sum(each.accepted_tokens for each in got)
    assert accepted["itself"] == 5 * 14 > accepted["unrelated"]  # 4 steps of 3 guesses, and one of 2
    assert accepted["near"] > 35


def test_lookup_guesses_a_repetition(folder):
    model = load(folder)
    (wanted,) = model.generate([5], max_tokens=200, stop_tokens=[], temperature=0.0)
    (got,) = model.generate([5], max_tokens=200, stop_tokens=[], draft="lookup")
    assert got == wanted
    assert got.accepted_tokens > 0


def test_random_work_through_a_small_cache(folder):
    rng, model, roomy = np.random.default_rng(0), load(folder, cache_tokens=112, chunk=24), load(folder)
    for _ in range(12):
        prompts = [
            TOKENS[: rng.integers(1, 41)] + [int(rng.integers(3))] * rng.integers(20) for _ in range(4)
        ]
        settings = SAMPLED | {"max_tokens": int(rng.integers(1, 20)), "seed": rng.integers(3, size=4)}
        draft = [None, "lookup", model][rng.integers(3)]
        got = model.generate(prompts, **settings, draft=draft)
        assert [roomy.verify(roomy.receipt(each)) for each in got] == [None] * 4
    assert len(model.logits([1] * 112)) == 112  # every page came back


def test_threads_share_a_model(folder, plain):
    settings, wanted = plain
    model = load(folder)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(lambda prompt: model.generate(prompt, **settings)[0], PROMPTS)) == wanted


def test_a_stream_adds_up_to_its_completion(folder, plain):
    settings, wanted = plain
    updates = list(load(folder).stream(PROMPTS, **settings))
    for index, completion in enumerate(wanted):
        own = [update for update in updates if update.index == index]
        assert [update.completion for update in own] == [None] * (len(own) - 1) + [completion]
        assert len(own) > 1
        assert [token for update in own for token in update.tokens] == completion.tokens
        assert "".join(update.text for update in own) == completion.text


def test_a_stream_holds_the_cache_until_it_is_closed(folder):
    model = load(folder, cache_tokens=64)
    next(stream := model.stream(TOKENS, **GREEDY))
    with pytest.raises(ValueError, match=r"unfinished streams.* hold the cache"):
        model.generate(TOKENS[::-1], **GREEDY)
    stream.close()
    assert len(model.generate(TOKENS[::-1], **GREEDY)[0].tokens) == 20


def test_an_interrupted_step_leaves_no_page_to_share(folder, plain, monkeypatch):
    settings, wanted = plain
    model = load(folder)

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(model._runner, "run", interrupt)
        model.generate(PROMPTS, **settings)
    assert model.generate(PROMPTS, **settings) == wanted


def test_a_loaded_model_compiles_nothing(folder):
    model = load(folder, prepare=True, max_batch=2, chunk=6)
    transformer = model._runner.transformer
    functions = [
        transformer.embed,
        transformer.fused_layers,
        transformer.head,
        llm._sampling.choose,
        llm._runner._advance,
    ]

    def counts():
        return [(each.stats().traces, each.stats().compiles) for each in functions]

    before = counts()
    for draft in (None, model):
        model.generate(PROMPTS, **GREEDY, draft=draft)
    assert counts() == before


@pytest.mark.parametrize(
    ("prompts", "settings", "error", "words"),
    [
        ([1] * 250, {}, ValueError, "250 tokens and may get 20 more, but the model's context is 256"),
        ([[1], [1] * 120], {}, ValueError, "prompt 1 has 120 tokens .* the cache holds 128"),
        ([[]], {}, ValueError, "has no tokens"),
        ("", {}, ValueError, "has no tokens"),
        ([320], {}, ValueError, "from 0 to 319, but is 320"),
        ([-1], {}, ValueError, "from 0 to 319, but is -1"),
        ([1.0], {}, TypeError, "must be an integer"),
        (b"text", {}, TypeError, "got bytes"),
        ("\ud800", {}, ValueError, "not valid Unicode"),
        ([{"content": "hello"}], {}, ValueError, "needs a role"),
        ([1], {"temperature": -1}, ValueError, "temperature"),
        ([1], {"temperature": float("nan")}, ValueError, "temperature"),
        ([1], {"top_p": 0}, ValueError, "top_p"),
        ([1], {"top_k": 0}, ValueError, "top_k"),
        ([1], {"max_tokens": -1}, ValueError, "max_tokens"),
        ([1], {"seed": [1, 2]}, ValueError, "2 seeds for 1 prompts"),
        ([1], {"seed": None}, TypeError, "seed"),
        ([1], {"draft": "small"}, ValueError, "draft must be"),
    ],
)
def test_bad_requests(folder, prompts, settings, error, words):
    with pytest.raises(error, match=words):
        load(folder, cache_tokens=128).stream(prompts, **GREEDY | settings)


def test_nothing_to_do(folder):
    model = load(folder)
    assert model.generate([]) == []
    (empty,) = model.generate(np.array([TOKENS]), max_tokens=0)
    assert (empty.tokens, empty.text, model.verify(model.receipt(empty))) == ([], "", None)


# A software WebGPU device compiles too slowly for every run.
@pytest.mark.parametrize(
    "place", ["cpu", "cuda", "hip", "metal", pytest.param("webgpu", marks=pytest.mark.models)]
)
@pytest.mark.parametrize("name", ["tiny-float32", "tiny-Q8_0"])
def test_stored_receipts_hold_on_every_device(folder, place, name):
    """An H100 made these files. They stand for those of users, so they are never rewritten."""
    require_device(place)
    stored = llm.Receipt.load(RECEIPTS / f"{name}.json")
    model = load(folder, device=place, quantize=stored.quantize)
    # The model's file is written anew, and another release of safetensors may lay it out differently.
    assert model.verify(dataclasses.replace(stored, model_sha256=model.sha256)) is None
    if place != "webgpu":
        settings = dataclasses.asdict(stored.completion.sampling)
        assert model.generate(stored.completion.prompt, **settings) == [stored.completion]


def changed(receipt, tmp_path, edit):
    receipt.save(path := tmp_path / "receipt.json")
    fields = json.loads(path.read_text("utf-8"))
    edit(fields)
    path.write_text(json.dumps(fields))
    return path


def shorten(fields):
    fields["tokens"].pop(), fields["hashes"].pop()


@pytest.mark.parametrize(
    ("edit", "position", "words"),
    [
        (lambda f: f["tokens"].__setitem__(7, f["tokens"][7] ^ 1), 7, "the model chooses"),
        (lambda f: f["tokens"].__setitem__(3, 10**30), 3, "the model chooses"),
        (lambda f: f["tokens"].__setitem__(19, f["tokens"][19] ^ 1), 19, "the model chooses"),
        (lambda f: f["hashes"].__setitem__(5, "0" * 16), 5, "logits hash to 0000000000000000"),
        (lambda f: f["prompt"].__setitem__(2, 77), 0, "at position 0"),
        (lambda f: f["settings"].update(seed=2), 0, "the model chooses"),
        (lambda f: f["settings"].update(max_tokens=12), 12, "would have ended"),
        (lambda f: f["settings"].update(stop_tokens=f["tokens"][:1]), 1, "would have ended"),
        (shorten, 19, "would go on"),
        (lambda f: f.update(digest="0" * 64), None, "digest"),
        (lambda f: f.update(text="yes"), None, "the text"),
        (lambda f: f.update(prompt_text="is it not?"), None, "the prompt's text"),
    ],
)
def test_a_changed_receipt_does_not_verify(folder, receipt, tmp_path, edit, position, words):
    difference = load(folder, chunk=16).verify(llm.Receipt.load(changed(receipt, tmp_path, edit)))
    assert difference.position == position
    assert words in difference.reason


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda f: f.update(version=2), "version is 2"),
        (lambda f: f.update(verdict="genuine"), "verdict"),
        (lambda f: f.pop("text"), "text is missing"),
        (lambda f: f.pop("format"), "format is missing"),
        (lambda f: f["hashes"].pop(), "each of the 20 tokens needs one"),
        (lambda f: f["settings"].update(penalty=1.1), "settings.penalty"),
        (lambda f: f["settings"].update(temperature="hot"), "temperature"),
        (lambda f: f["model"].update(sha256="0" * 64), "SHA-256 0000"),
        (lambda f: f["model"].update(quantize="Q8_0"), "quantize='Q8_0'"),
    ],
)
def test_a_receipt_that_cannot_be_checked(folder, receipt, tmp_path, edit, words):
    with pytest.raises(ValueError, match=words):
        load(folder).verify(llm.Receipt.load(changed(receipt, tmp_path, edit)))


def test_a_receipt_may_not_say_two_things(receipt, tmp_path):
    receipt.save(path := tmp_path / "receipt.json")
    path.write_text(path.read_text("utf-8").replace("{", '{"text": "forged",', 1), "utf-8")
    with pytest.raises(ValueError, match="text twice"):
        llm.Receipt.load(path)


def test_a_change_of_folder_after_loading_loses_nothing(folder, receipt, tmp_path, monkeypatch):
    monkeypatch.chdir(folder.parent)
    model = load(folder.name)
    monkeypatch.chdir(tmp_path)
    assert model.verify(receipt) is None


def test_a_model_that_changed_on_disk_gets_no_receipt(tmp_path, receipt):
    model = load(save_tokenizer(save_model(tmp_path)))
    os.utime(save_model(tmp_path, seed=1) / "model.safetensors", (0, 0))
    with pytest.raises(ValueError, match="has changed since"):
        model.receipt(receipt.completion)


def test_the_commands(folder, receipt, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(llm._runner.Runner, "prepare", lambda *_: None)  # saves compiling every size

    def command(*arguments):
        return _llm_command.run([str(each) for each in arguments]), *capsys.readouterr()

    path, flags = tmp_path / "r.json", ["-n", 20, "--temperature", 0.8, "--top-k", 40, "--top-p", 0.95]
    status, text, notes = command("generate", folder, "is it?", *flags, "--seed", 1, "--receipt", path)
    got = llm.Receipt.load(path).completion
    assert (status, text, got.hashes) == (0, got.text + "\n", receipt.completion.hashes[: len(got.hashes)])
    assert got.digest in notes
    assert command("verify", path)[:2] == (
        0,
        f"verified on cpu: {len(got.tokens)} tokens, digest {got.digest}\n",
    )
    status, text, _ = command("verify", changed(receipt, tmp_path, lambda f: f["tokens"].reverse()))
    assert (status, "at position 0" in text) == (1, True)
    moved = changed(receipt, tmp_path, lambda f: f["model"].update(name="/gone"))
    assert command("verify", moved, "--model", folder)[0] == 0
    for arguments, words in [
        (["verify", moved], "--model"),
        (["verify", tmp_path / "absent.json"], "absent.json"),
        (["generate", folder, "a", "--device", "abacus"], "abacus"),
        (["generate", folder, "a", "--receipt", tmp_path / "absent" / "r.json"], "cannot be written"),
        (["generate", folder, "a"], "context is 256"),
    ]:
        status, text, notes = command(*arguments)
        assert (status, text, words in notes) == (2, "", True), notes


@pytest.mark.models  # three processes that import PyTorch take too long for every run
@pytest.mark.parametrize("ranks", [2, 3])
def test_ranks_give_the_digest_of_one_process(tmp_path, ranks):
    """Of 3 ranks, two have a smaller share of the rows; and none can have a key head of its own."""
    require_module("torch")
    folder = save_model(tmp_path / "model", tie_word_embeddings=True, attention_bias=True)
    source = f"""
        import os, pytest, weakref, torch.distributed as dist
        from samebits import llm
        rank = int(os.environ["RANK"])
        dist.init_process_group("gloo", "file://{tmp_path}/meeting", rank=rank, world_size={ranks})
        model = llm.load("{folder}", quantize="Q8_0", cache_tokens=512, group=dist.group.WORLD)
        rows = model._runner.weights.layers[0].up.weight.shape[0]
        print(rows, model.generate({TOKENS}, **{SAMPLED})[0].digest)
        group = weakref.ref(dist.group.WORLD)
        dist.destroy_process_group()
        assert group() is None
        with pytest.raises(ValueError, match="has been destroyed"):
            model.logits([1])
    """
    others = [
        start_python(source, RANK=str(rank), GLOO_SOCKET_IFNAME="lo", SAMEBITS_NUM_THREADS="1")
        for rank in range(ranks)
    ]
    (wanted,) = load(folder, quantize="Q8_0").generate(TOKENS, **SAMPLED)
    shares = {2: [32, 32], 3: [21, 21, 22]}[ranks]
    assert [finish(each) for each in others] == [f"{rows} {wanted.digest}" for rows in shares]


@pytest.mark.models
def test_a_pretrained_model_against_transformers(tmp_path):
    torch, transformers = require_module("torch"), require_module("transformers")
    theirs = pretrained(transformers.AutoModelForCausalLM, SMOL, dtype=torch.float32)
    tokenizer, model = pretrained(transformers.AutoTokenizer, SMOL), load(SMOL)
    chat = [{"role": "user", "content": "What is the capital of France?"}]
    prompt = model.encode(chat)
    assert prompt == tokenizer.apply_chat_template(chat, add_generation_prompt=True)["input_ids"]
    (got,) = model.generate(chat, max_tokens=8)
    assert got.text.startswith("The capital of France is Paris")
    with torch.no_grad():
        np.testing.assert_allclose(model.logits(prompt), theirs(torch.tensor([prompt])).logits[0], atol=1e-3)

    folder = model._checkpoint.files[0].parent
    converted = load(model_files.write(tmp_path / "model.gguf", *model_files.converted(folder)))
    text = (ROOT / "README.md").read_text("utf-8")
    assert converted.encode(text) == model.encode(text)
    assert converted.encode(chat) == prompt
    assert_same_bits(converted.logits(prompt), model.logits(prompt))


@pytest.mark.models
def test_the_sample_receipt_verifies_with_one_thread():
    pretrained(require_module("transformers").AutoConfig, SMOL)
    command = sys.executable, "-m", "samebits", "verify", ROOT / "examples" / "receipt.json"
    assert run(*command, env=os.environ | {"SAMEBITS_NUM_THREADS": "1"}).startswith("verified on cpu")
