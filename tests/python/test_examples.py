import json
import sys

import numpy as np
import pytest
from support import ROOT, pretrained, require_module, run, rust_example

import demo
import samebits as sb
from bench import workloads
from bench.libraries import Samebits
from bench.machine import Cpu


def test_demo():
    rows = [line.split() for line in run(sys.executable, ROOT / "examples/demo.py").splitlines()]
    found = {row[0]: (row[1], row[-1]) for row in rows if row[-2:-1] == ["the"]}
    assert found == {"min_p": ("1", "same"), "to_bfloat16": ("1", "same")}


@pytest.mark.parametrize(
    ("function", "workload"), [(demo.min_p, workloads.min_p), (demo.to_bfloat16, workloads.cast)]
)
def test_the_demo_runs_the_kernels_that_the_benchmark_measures(function, workload):
    x = demo.logits(sb.Device())
    assert x.device == "cpu"
    measured = next(each for each in workloads.all_workloads(4096) if each.name == "min_p_32")
    (aligned,) = Cpu().inputs(measured)
    for target in ("llvm", "cuda"):
        assert sb.compile(function).source(target, x) == Samebits("cpu").compile(workload).source(
            target, aligned
        )


@pytest.mark.rust
def test_rust():
    assert run(rust_example("min_p")).splitlines() == [
        "0.3: [2.0, 1.0, -inf, -inf]",
        "0.1: [2.0, 1.0, 0.0, -inf]",
    ]


@pytest.mark.models
def test_min_p_keeps_the_tokens_that_pytorch_keeps():
    transformers = require_module("transformers")
    pretrained(transformers.AutoConfig, "distilbert/distilgpt2")
    assert run(sys.executable, ROOT / "examples/min_p_logits.py").count(": the same as PyTorch") == 3


def test_the_benchmark_checks_all_its_workloads_against_the_reference(tmp_path):
    options = ["--peers", "none", "--rows", "8", "--rounds", "1", "--out", tmp_path]
    run(sys.executable, "-m", "bench", *options, cwd=ROOT)
    results = json.loads((tmp_path / "cpu-throughput.json").read_text())
    assert [row["bits"] for row in results["rows"][:-1]] == ["same"] * 17
    assert results["versions"] == {"samebits": sb.__version__}


def test_the_adamw_workload_is_a_step_of_pytorchs_optimiser():
    torch = require_module("torch")
    workload = next(each for each in workloads.all_workloads(8) if each.name == "adamw")
    inputs = Cpu().inputs(workload)
    p, g, m, v = (torch.tensor(np.asarray(each), dtype=torch.float64) for each in inputs)
    assert v.min() >= 0
    p.grad = g
    optimiser = torch.optim.AdamW([p])
    optimiser.state[p] = {"step": torch.tensor(9.0), "exp_avg": m, "exp_avg_sq": v}
    optimiser.step()
    results = Samebits("cpu").compile(workload.graph)(*(each.astype(sb.float64) for each in inputs))
    for ours, theirs in zip(results, (p, m, v), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-13)
