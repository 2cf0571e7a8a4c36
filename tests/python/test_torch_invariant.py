"""The torch.compile backend's option `invariant`: a row has the same bits in any batch."""

import functools

import pytest
from support import pretrained, require_module

import samebits as sb
from decoder import MODEL, chat

torch = require_module("torch")
from torch_support import assert_identical, compiled, randn  # noqa: E402

F, nn = torch.nn.functional, torch.nn
sdpa = F.scaled_dot_product_attention


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    # The oracle is PyTorch, whose convolutions on a GPU would otherwise be in TF32.
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield


def invariant(function, **options):
    return compiled(function, options={"invariant": True}, **options)


def assert_same_rows(ours, theirs):
    assert_identical(*([x.clone(memory_format=torch.contiguous_format) for x in xs] for xs in (ours, theirs)))


def check(function, x, tolerance=1e-4):
    """`function` gives a list of batches. They must be close to eager's, and alike for the last row alone."""
    ours, report = invariant(function, dynamic=False)
    together = ours(x)
    torch.testing.assert_close(together, function(x), atol=tolerance, rtol=tolerance, check_stride=True)
    assert_same_rows(ours(x[-1:]), [y[-1:] for y in together])
    assert not report.batch_dependent, report
    return report


def test_products(place):
    w, b = randn(24, 70, device=place), randn(24, device=place)

    def f(x):
        nan = torch.full_like(b, torch.nan)
        return [
            *(F.linear(x, w, b), x @ x.mT, x[:, 0] @ w[0], torch.einsum("bik,jk->bji", x, w)),
            torch.baddbmm(x[..., :3], x, x.mT, beta=0.5, alpha=-2),
            torch.addmm(nan, x[:, 0], w.T, beta=0),
            torch.addmv(b[0], x[:, 1], w[1]),
        ]

    report = check(f, randn(5, 3, 70, device=place))
    assert report.inexact.keys() >= {"addmm", "bmm", "mv", "baddbmm", "addmv"}


def test_a_product_has_the_bits_of_samebits():
    x, w, counts = randn(5, 1100), randn(1100, 9), torch.arange(12).reshape(3, 4)
    ours = invariant(lambda: (x @ w, counts @ counts.T, x[0] @ x[1]))[0]()
    theirs = torch.from_dlpack(sb.matmul(x, w)), counts @ counts.T, torch.from_dlpack(sb.vecdot(x[0], x[1]))
    assert_identical(ours, theirs)


def test_a_transposed_input_is_still_a_view():
    x = randn(4, 4)
    function, _ = invariant(lambda x: (x.T, x.mT.tril(), x.t() @ x))
    view, lower, _ = function(x)
    assert_identical((view, lower), (x.T, x.T.tril()))
    assert view.data_ptr() == x.data_ptr()


def test_what_pytorch_does_in_another_way_for_one_row(place):
    w, b = (randn(*shape, dtype=torch.bfloat16, device=place) for shape in [(64, 16), (64,)])
    x = randn(9, 3, 16, dtype=torch.bfloat16, device=place)
    # Alone, the slice is contiguous, and the operand of rsqrt is a single element.
    function, _ = invariant(lambda x: [F.linear(x[:, 1:], w, b), x[:, 0, 0].abs().rsqrt()], dynamic=False)
    together = function(x)
    for row in range(len(x)):
        assert_same_rows(function(x[row : row + 1]), [y[row : row + 1] for y in together])


def test_convolutions_and_norms(place):
    norm = nn.BatchNorm2d(6).eval()
    for statistic in (norm.running_mean, norm.running_var, norm.weight, norm.bias):
        statistic.uniform_(0.5, 2)
    layers = nn.ModuleList(
        [
            nn.Sequential(nn.Conv2d(4, 6, (3, 2), (2, 1), (1, 0), (1, 2), groups=2), norm, nn.MaxPool2d(2)),
            nn.Sequential(nn.Flatten(2), nn.Conv1d(4, 5, 3, padding=2, bias=False)),
            nn.GroupNorm(2, 4),
            nn.RMSNorm(8),
        ]
    ).to(place)
    report = check(lambda x: [layer(x) for layer in layers], randn(3, 4, 7, 8, device=place))
    assert report.inexact["convolution"] == 4 and "batch_norm" not in str(report)


def test_functions_that_the_default_leaves(place):
    def f(x):
        activations = F.elu, F.celu, F.glu, F.hardsigmoid, F.hardswish, F.logsigmoid, F.mish, F.normalize
        others = x.cumsum(1), x.lerp(x * x, 0.3), x.addcdiv(x, x * x + 1)
        return [torch.cat([*(activation(x) for activation in activations), *others], 1)]

    check(f, randn(3, 10, device=place))


def test_an_embedding_refuses_what_pytorch_does():
    table = randn(7, 5)
    function, report = invariant(lambda i: F.embedding(i, table) * 2)
    assert_identical(function(torch.tensor([[6, 0]])), table[None, [6, 0]] * 2)
    assert report.fused["embedding"] == 1 and not report.inexact
    for index in (7, -1):
        with pytest.raises(IndexError):
            function(torch.tensor([[0, index]]))


def test_the_forms_of_attention(place):
    bias = randn(5, 5, device=place)

    def f(x):
        return [
            sdpa(x, x[:, :2], x[:, 2:], enable_gqa=True, is_causal=True, scale=0.2),
            sdpa(x[:, :, :3], x, x, is_causal=True),
            sdpa(x[:, 0], x[:, 1], x[:, 2, :, :4], attn_mask=bias),
            sdpa(x[:, None, :1], x[:, None], x[:, None, :1], attn_mask=bias[:, :1] > 0),
        ]

    assert check(f, randn(3, 4, 5, 8, device=place)).inexact == {"attention": 8}


def test_attention_inside_a_function_of_pytorch(place):
    layer = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True).eval().to(place)
    torch.backends.mha.set_fastpath_enabled(False)
    try:
        assert check(lambda x: [layer(x)], randn(3, 5, 16, device=place)).inexact["attention"] == 2
    finally:
        torch.backends.mha.set_fastpath_enabled(True)


def test_no_kind_of_mask_or_padding_moves_a_bit(place):
    length, total, pads = (
        150,
        200,
        [0, 37, 50],
    )  # the first is padded on the right, and the second on both sides
    x = randn(1, 2, length, 8, device=place)
    batch = torch.cat([F.pad(x, (0, 0, pad, total - length - pad), value=3.0) for pad in pads])
    at = torch.arange(total, device=place)
    position = at - torch.tensor(pads, device=place)[:, None, None, None]
    is_real, back = (position >= 0) & (position < length), at[:, None] - at
    seen = is_real & (back >= 0)

    function, _ = invariant(lambda x, **options: sdpa(x, x, x, **options), dynamic=False)
    causal = function(x, is_causal=True)
    windowed = function(x, attn_mask=((back >= 0) & (back < 70))[:length, :length])
    for mask, alone in [
        *((mask, causal) for mask in (seen, seen | (back == 0), seen | ~seen.any(-1, keepdim=True))),
        *((torch.where(seen, 0, low), causal) for low in (-torch.inf, torch.finfo(torch.float32).min, -1e4)),
        (seen & (back < 70), windowed),
    ]:
        together = function(batch, attn_mask=mask)
        assert_same_rows(
            [y[:, pad : pad + length] for y, pad in zip(together, pads, strict=True)], [alone[0]] * 3
        )


def test_the_report_names_what_can_depend_on_the_batch():
    def f(x, image):
        written_out = (x @ x.mT).softmax(-1) @ x
        wide = sdpa(x.double(), x.double(), x.double())
        mixed = F.batch_norm(x, None, None, training=True)
        moved = x[:, torch.arange(3).cumsum(0)].tril()
        return written_out, wide, mixed, moved, F.conv_transpose1d(x, image), torch.randint(5, (2,))

    function, report = invariant(f)
    arguments = randn(2, 4, 6), randn(4, 2, 3)
    torch.testing.assert_close(function(*arguments)[:-1], f(*arguments)[:-1])
    assert str(report).splitlines()[-2:] == [
        "  can depend on the batch, since PyTorch runs it: "
        "1 x attention, 1 x _native_batch_norm_legit, 1 x convolution, 1 x randint",
        "  can depend on the batch, since attention is written out, and padding moves its terms: "
        "1 x _softmax",
    ]


def test_the_report_names_varying_sums_breaks_and_gradients():
    def f(x):
        y = x.sum(1) + 1
        torch._dynamo.graph_break()
        return y.sum(1)

    function, report = invariant(f)
    x = randn(2, 5, 3)
    torch._dynamo.mark_dynamic(x, 1)
    function(x)
    assert report.batch_dependent == {
        ("sum", "it sums over an axis whose length varies"): 1,
        ("graph break", "PyTorch runs the code between graphs"): 1,
    }

    function, report = invariant(lambda x: x @ x)
    with torch.enable_grad(), pytest.warns(UserWarning, match="no_grad"):
        function(randn(3, 3).requires_grad_())
    assert report.batch_dependent == {("whole graph", "PyTorch runs it"): 1}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_default_is_untouched_afterwards(mode):
    def f(x):
        return sdpa(x, x, x)

    x = randn(1, 2, 3, 8)
    with mode():
        function, report = invariant(f)
        function(x)
        assert report.fused == {"attention": 1} and "nothing was found" in str(report)
        function, report = compiled(f)
        assert_identical(function(x), f(x))
    assert not report.fused and "batch" not in str(report)


def test_exact_and_invariant_conflict():
    with pytest.raises(Exception, match="'exact' and 'invariant' conflict"):
        compiled(lambda x: x + 1, options={"exact": True, "invariant": True})[0](torch.ones(2))


def greedy_logits(model, prompts, steps):
    """Of shape (prompts, steps, vocabulary), from one batch that is padded on the left."""
    rows = [torch.tensor(prompt, device=model.device) for prompt in prompts]
    tokens, mask = (
        nn.utils.rnn.pad_sequence(x, batch_first=True, padding_side="left")
        for x in (rows, [torch.ones_like(row) for row in rows])
    )
    settings = {"max_new_tokens": steps, "do_sample": False, "eos_token_id": None, "pad_token_id": 0}
    result = model.generate(
        tokens, attention_mask=mask, output_logits=True, return_dict_in_generate=True, **settings
    )
    return torch.stack(result.logits, 1)


def test_a_small_llama_generates_alike_in_a_padded_batch(place):
    transformers = require_module("transformers")
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=1, vocab_size=99, initializer_range=0.2)
    model = transformers.LlamaForCausalLM(config).eval().to(place)
    prompts = [torch.randint(99, (length,)).tolist() for length in (40, 7, 35)]
    eager = greedy_logits(model, prompts, 2)
    model.forward, report = invariant(model.forward, fullgraph=True, dynamic=False)
    together = greedy_logits(model, prompts, 2)
    torch.testing.assert_close(together, eager, atol=1e-4, rtol=1e-4)
    assert_same_rows(greedy_logits(model, prompts[2:], 2), together[2:])
    assert not report.batch_dependent, report


class CacheOfLayer:
    def __init__(self, layer):
        self.layer = layer

    def update(self, keys, values, *_, **__):
        return self.layer.update(keys, values)


def compile_by_layer(model):
    """The layers share their graphs, since PyTorch takes minutes to trace them all. Returns the report."""
    forward, report = invariant(lambda module, *a, **k: type(module).forward(module, *a, **k), fullgraph=True)

    def run_layer(layer, number, x, **rest):
        name = "cache" if "cache" in rest else "past_key_values"  # by the version of transformers
        return forward(layer, x, **rest | {name: CacheOfLayer(rest[name].layers[number])})

    for module in (model.model.rotary_emb, model.model.norm, model.lm_head):
        module.forward = functools.partial(forward, module)
    for number, layer in enumerate(model.model.layers):
        layer.self_attn.layer_idx = 0
        layer.forward = functools.partial(run_layer, layer, number)
    return report


@pytest.mark.models
def test_smollm2_has_the_same_logits_in_a_padded_batch_as_alone():
    transformers = require_module("transformers")
    model = pretrained(transformers.AutoModelForCausalLM, MODEL, dtype=torch.bfloat16)
    tokenizer = pretrained(transformers.AutoTokenizer, MODEL)
    questions = [
        "Why is the sky blue?",
        "Write a Python function that reverses a list.",
        "Hi!",
        "Tell me a short story about a fox who learns to sail.",
        "What is 17 times 23?",
        "Name three rivers in Europe, and say which seas they flow into.",
    ]
    prompts = [tokenizer(chat(question)).input_ids for question in questions]
    eager = greedy_logits(model, prompts[:1], 1)[0, 0]
    report = compile_by_layer(model)
    with torch._dynamo.config.patch(recompile_limit=32):
        together = greedy_logits(model, prompts, 12)
        assert_same_rows([greedy_logits(model, [prompt], 12)[0] for prompt in prompts], together)
    assert torch.cosine_similarity(together[0, 0], eager, 0) > 0.999
    assert not report.batch_dependent, report
