"""The torch.compile backend: graphs, views, mutation, shapes and models."""

import importlib.metadata
import warnings

import pytest
from support import ROOT, pretrained, require_cuda, require_module

import samebits as sb

torch = require_module("torch")
from torch_support import agree, assert_identical, compiled, randn  # noqa: E402

from samebits.torch import Backend, GradientWarning, backend  # noqa: E402

F = torch.nn.functional


def test_the_entry_point_names_the_backend():
    assert 'samebits = "samebits.torch:backend"' in (ROOT / "pyproject.toml").read_text()
    if not importlib.metadata.entry_points(group="torch_dynamo_backends", name="samebits"):
        torch._dynamo.register_backend(backend, name="samebits")  # a checkout is not installed
    before = backend.report.fused["mul"]
    assert torch.compile(lambda x: x * 3 + 1, backend="samebits")(torch.ones(2)).tolist() == [4, 4]
    assert backend.report.fused["mul"] == before + 1


def test_an_unknown_option_is_refused():
    with pytest.raises(Exception, match=r"'exact' and 'invariant', but got.*fast"):
        torch.compile(lambda x: x + 1, backend=Backend(), options={"fast": True})(torch.ones(2))


def test_the_report_says_what_fell_back_and_why():
    def f(x, w):
        return (torch.tanh(x @ w) * 2).cumsum(-1) + 1

    function, report = compiled(f)
    torch.testing.assert_close(function(randn(4, 8), randn(8, 8)), f(randn(4, 8), randn(8, 8)))
    assert str(report).splitlines() == [
        "fused 2 of 5 operations (graphs: 1, regions: 1)",
        "  with eager's bits: 1 x mul",
        "  with samebits' bits: 1 x tanh",
        "  left to PyTorch, since it is not an operation that the backend fuses: 1 x mm, 1 x cumsum",
        "  left to PyTorch, since it has nothing to fuse with: 1 x add",
    ]


def test_exact_leaves_functions_and_float_sums_to_pytorch(place):
    def f(x):
        y = torch.exp(x * 0.3 + 1)
        return (y / y.sum(-1, keepdim=True) - 1).to(torch.bfloat16)

    report = agree(f, randn(33, 1001, device=place), options={"exact": True})
    assert (report.fused.total(), {name for name, _ in report.fallbacks}) == (5, {"exp", "sum"})


VIEWS = {
    "a transposed result keeps its strides": lambda x: x.transpose(0, 2) * 2 + 1,
    "a view that only those strides allow": lambda x: (x.permute(2, 0, 1) * 2 + 1).permute(1, 2, 0).view(-1),
    "as_strided": lambda x: (x * 2 + 1)[1:].as_strided((3, 3), (7, 2), 5).sin(),
    "an expanded result": lambda x: (x[:, :1] * 2 + 1).expand(-1, 5, -1),
    "contiguous": lambda x: (x * 2).mT.contiguous() + 1,
    "channels last": lambda x: (x[None] * 2).contiguous(memory_format=torch.channels_last) + 1,
    "slices": lambda x: (x * 2)[-3:, ::2, 1:100][1] - (x + 1)[0, 1::2, :-1],
    "chunks": lambda x: [(a * b, a) for a, b in [(x * 2).chunk(2, -1)]],
    "uneven splits": lambda x: torch.cat((x * 2).split(3, 2)[::-1] + (x + 1).split([1, 7], -1), 2),
    "unbind and stack": lambda x: torch.stack((x - 1).unbind(1)[1:4], -1).flip(0, 2),
    "squeezes": lambda x: (x * 2)[None, :, :1].squeeze(0, 1).squeeze(1).t().unsqueeze(-1).squeeze() + 1,
    "a view of the input": lambda x: (x[1], x[1] * 2 + 1),
    "a view of another dtype": lambda x: (x * 2 + 1).view(torch.int32) >> 1 & 255,
    "filled tensors": lambda x: (
        torch.where(x > 0, torch.full((8,), 0.1, device=x.device), 0) + torch.ones_like(x)
    ),
    "an axis of a scalar": lambda x: (x[0, 0, 0] * 2 + 1).squeeze(0).sum(0),
    "empty tensors": lambda x: torch.cat([x[:0] * 2, x * 2 + 1]),
    "integer reductions": lambda x: (
        (x * 9).int().sum((0, 2)),
        (x > 3).any(1),
        (x * x).argmax(-1),
        (x > 0).sum(),
    ),
}


@pytest.mark.parametrize("name", VIEWS)
def test_results_have_the_bits_and_strides_of_eager(name, place):
    assert agree(VIEWS[name], randn(4, 6, 8, device=place), options={"exact": True}).regions > 0


def test_results_alias_as_in_eager():
    def f(x):
        y = x * 2 + 1
        return y, y[1], x[0], y.clone(), x * 1 * 1

    x = randn(3, 4)
    y, row, first, copy, same = compiled(f)[0](x)
    y.zero_()
    first.fill_(7)
    assert not row.any() and copy.all() and (x[0] == 7).all() and not (same == 7).any()


def test_mutation_of_inputs_and_intermediates(place):
    def f(x, cache):
        before = cache * 2 + x
        y = x * 3
        y[1:].add_(1).mul_(x[1:])
        cache[:2].mul_(0.5).sub_(y[:2])
        return before, y + cache

    assert agree(f, randn(4, 8, device=place), randn(4, 8, seed=1, device=place)).regions > 0


def test_an_input_that_overlaps_a_mutated_one():
    def f(a, b):
        a.mul_(2).add_(1)
        return a * b + 1

    ours, theirs = randn(9), randn(9)
    assert_identical((compiled(f)[0](ours[1:], ours[:-1]), ours), (f(theirs[1:], theirs[:-1]), theirs))


@pytest.mark.parametrize("first", ["apart", "overlapping", "through numpy"])
def test_inputs_may_overlap_differently_on_each_call(first):
    def f(a, b):
        a += 10
        return a * b + 1

    def inputs(kind):
        w = torch.arange(8.0)
        return {
            "apart": (w[:3].clone(), w[1:4].clone()),
            "overlapping": (w[:3], w[1:4]),
            "further on": (w[2:5], w[:3]),
            "through numpy": (torch.from_numpy(w.numpy()[:3]), torch.from_numpy(w.numpy()[1:4])),
        }[kind]

    function, report = compiled(f)
    for kind in (first, "overlapping", "further on", "through numpy", "apart"):
        ours, theirs = inputs(kind), inputs(kind)
        assert_identical((function(*ours), ours), (f(*theirs), theirs))
    assert function(*inputs("overlapping")).tolist() == [111, 133, 37]
    assert "an input that it writes overlaps another" in str(report)


def test_inputs_that_are_only_read_may_overlap():
    function, report = compiled(lambda out, a, b: out.add_(a * b))
    w = torch.arange(8.0)
    function(torch.zeros(3), w[:3].clone(), w[1:4].clone())
    assert function(w[5:], w[:3], w[1:4]).tolist() == [5, 8, 13]
    assert not report.fallbacks


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
def test_a_spread_has_eagers_range():
    def f(x):
        return x.std(-1), x.var(-1), x.var(-1, correction=3), x.std(-1, correction=4.5, keepdim=True)

    scales = torch.tensor([1, 4e18, 1e20, 5e37, 1e-25, 1e-44, 0, float("inf")])[:, None]
    x = torch.cat([torch.tensor([1.0, 2, 4]) * scales, torch.full((1, 3), -3e38)])
    function, report = compiled(f)
    results = function(x)
    torch.testing.assert_close(results, f(x), rtol=1e-6, atol=0, equal_nan=True)
    assert not report.fallbacks
    assert results[0][0].item() == sb.std(sb.asarray(x[0]), correction=1).item()


def test_one_to_a_power_keeps_the_shape():
    agree(lambda x: 1**x, randn(5))


def test_one_graph_serves_dynamic_shapes(place):
    def f(x, scale):
        a, b = (x * scale).reshape(x.shape[0], -1, 4).transpose(0, 1).chunk(2, -1)
        y = torch.cat([a - b, b / x.shape[1]], 0)
        return y + 1, y[1:].flatten()

    function, report = compiled(f, dynamic=True)
    for rows, columns, scale in ((3, 20, 7), (5, 24, 3), (9, 400, -11)):
        x = randn(rows, columns, dtype=torch.bfloat16, device=place)
        assert_identical(function(x, scale), f(x, scale))
    assert (report.graphs, report.fallbacks) == (1, {})


def test_a_float_argument_may_change(place):
    def f(x, scale):
        return x * scale + scale - x / scale

    function, report = compiled(f)
    x = randn(999, dtype=torch.bfloat16, device=place)
    for scale in (0.1, 0.7, 1.3, 0.0):
        assert_identical(function(x, scale), f(x, scale))
    assert report.regions > 0


def test_sizes_that_depend_on_data_fall_back():
    with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
        report = agree(lambda x: x[x * 2 > 1] * 3 + 1, randn(50))
    assert report.fallbacks["mul", "a size depends on data"] == 1 and report.regions == 1


def test_pytorch_keeps_what_samebits_lacks():
    report = agree(lambda z: (z * 2 + 1, z.real * 2j + 1), torch.complex(randn(5), randn(5, seed=1)))
    assert report.regions == 0 and ("add", "samebits has no torch.complex64") in report.fallbacks
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        compiled(lambda a, b: (a + 1) // b * 2)[0](torch.arange(4), torch.arange(4))


def test_random_numbers_are_drawn_in_order():
    def f(x):
        return torch.rand_like(x) * 2 + 1, torch.randn_like(x) * x - 1

    x, results = randn(20), []
    for function in (compiled(f)[0], f):
        torch.manual_seed(1)
        results.append(function(x))
    assert_identical(*results)


def test_gradients_fall_back_with_a_warning():
    x = randn(5).requires_grad_()
    function, report = compiled(lambda x: (x * x + 1).sum())
    with pytest.warns(GradientWarning, match="no_grad"):
        function(x).backward()
    assert torch.equal(x.grad, 2 * x) and report.regions == 0 and "needs gradients" in str(report)


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_parameters_do_not_fall_back_without_gradients(mode):
    weight = torch.nn.Parameter(randn(5))
    function, report = compiled(lambda x: x * weight + 1)
    with mode(), warnings.catch_warnings():
        warnings.simplefilter("error", GradientWarning)
        for _ in range(2):
            assert_identical(function(randn(5)), randn(5) * weight + 1)
            weight.mul_(2)
    assert (report.graphs, report.regions) == (1, 1)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_functions_and_reductions_are_close_to_eager(dtype, place):
    def f(x, w):
        p = x.abs() + 0.5
        return [
            *(x.exp(), x.tanh(), x.erf(), x.sigmoid(), x.cos(), F.silu(x), F.gelu(x), F.softplus(x)),
            *(p.log(), p.rsqrt(), p.sqrt(), p**1.7, p**w, 2**x, F.gelu(x, approximate="tanh")),
            *(x.softmax(0), x.log_softmax(-1), x.logsumexp(1), x.sum(0), x.mean(), x.amax(1, keepdim=True)),
            *(x.var(1), x.std(0, correction=0), x.sum(dtype=torch.float64), (x > 0).int().exp()),
            *torch.native_layer_norm(x, [40], w, w, 1e-5),
        ]  # fmt: skip

    function, report = compiled(f)
    arguments = randn(7, 40, dtype=dtype, device=place), randn(40, dtype=dtype, device=place)
    tolerance = {"rtol": 2e-2, "atol": 2e-2} if dtype == torch.bfloat16 else {"rtol": 1e-5, "atol": 1e-5}
    torch.testing.assert_close(function(*arguments), f(*arguments), check_stride=True, **tolerance)
    assert {reason for _, reason in report.fallbacks} <= {"it has nothing to fuse with"}


def test_a_fused_function_has_the_bits_of_samebits():
    x = randn(5, 3000)
    assert torch.equal(compiled(lambda x: x.softmax(-1))[0](x), torch.from_dlpack(sb.softmax(x)))


def test_the_current_stream_is_used_and_can_be_captured():
    require_cuda()

    def f(x):
        return ((x @ x) * 2 + 1) @ x

    function, x, stream = compiled(f)[0], randn(256, 256, device="cuda"), torch.cuda.Stream()
    function(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        torch.cuda._sleep(50_000_000)  # a kernel on another stream would overtake this
        result = function(x + 1)
    stream.synchronize()
    assert_identical(result, f(x + 1))

    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        result = function(x)
    x += 2
    graph.replay()
    assert_identical(result, f(x))


def small_model(name):
    transformers = require_module("transformers")
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    if name == "vit":
        config = transformers.ViTConfig(**sizes, intermediate_size=48, image_size=32)
        return transformers.ViTForImageClassification(config), randn(2, 3, 32, 32)
    config = transformers.AutoConfig.for_model(
        name, **sizes, intermediate_size=48, vocab_size=99, use_cache=False
    )
    return transformers.AutoModelForCausalLM.from_config(config), torch.randint(99, (2, 9))


@pytest.mark.parametrize(
    "name, dtype, exact",
    [("gpt2", torch.float32, False), ("vit", torch.float32, False), ("llama", torch.bfloat16, True)],
)
def test_small_models(name, dtype, exact, place):
    model, inputs = small_model(name)
    function, report = compiled(model.eval().to(place, dtype), options={"exact": exact})
    with torch.no_grad():
        ours, theirs = function(inputs.to(place)).logits, model(inputs.to(place)).logits
    assert_identical(ours, theirs) if exact else torch.testing.assert_close(ours, theirs)
    assert report.regions >= 3


@pytest.mark.models
def test_distilgpt2_gives_the_tokens_of_eager():
    transformers = require_module("transformers")
    model = pretrained(transformers.AutoModelForCausalLM, "distilbert/distilgpt2")
    inputs = pretrained(transformers.AutoTokenizer, "distilbert/distilgpt2")(
        "A compiler is a program that", return_tensors="pt"
    )
    expected = model.generate(**inputs, max_new_tokens=32, do_sample=False)
    model.forward, report = compiled(model.forward)
    assert torch.equal(model.generate(**inputs, max_new_tokens=32, do_sample=False), expected)
    assert report.inexact["tanh"] == 6 * report.graphs


@pytest.mark.models
def test_vit_gives_the_labels_of_eager():
    transformers = require_module("transformers")
    model = pretrained(transformers.AutoModelForImageClassification, "google/vit-base-patch16-224")
    images = torch.cat(
        [F.interpolate(randn(1, 3, n, n), 224, mode="bicubic").tanh() for n in (2, 5, 20, 100)]
    )
    function, report = compiled(model)
    with torch.no_grad():
        ours, theirs = function(images).logits, model(images).logits
    assert torch.equal(ours.topk(5).indices, theirs.topk(5).indices)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert (report.fused["gelu"], report.fused["native_layer_norm"]) == (12, 25)
