import json
import shutil
import sys

import pytest
from support import ROOT, built_library, run

import samebits as sb


def test_demo():
    rows = [line.split() for line in run(sys.executable, ROOT / "examples/demo.py").splitlines()]
    found = {row[0]: (row[1], row[-1]) for row in rows if row[-2:-1] == ["the"]}
    assert found == {"min_p": ("1", "same"), "to_bfloat16": ("1", "same")}


def test_rust(tmp_path):
    if shutil.which("rustc") is None:
        pytest.skip("rustc is not installed")
    library, program = built_library(), tmp_path / "min_p"
    linking = ["-L", library.parent, "-l", "samebits", "-C", f"link-arg=-Wl,-rpath,{library.parent}"]
    run("rustc", "--edition", "2021", "-D", "warnings", ROOT / "examples/min_p.rs", *linking, "-o", program)
    strict, lenient, error = run(program).splitlines()
    assert (strict, lenient) == ("0.3: [2.0, 1.0, -inf, -inf]", "0.1: [2.0, 1.0, 0.0, -inf]")
    assert error.startswith("status 2: ")


@pytest.mark.models
def test_min_p_keeps_the_tokens_that_pytorch_keeps():
    transformers = pytest.importorskip("transformers")
    try:
        transformers.AutoConfig.from_pretrained("distilbert/distilgpt2")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    assert run(sys.executable, ROOT / "examples/min_p_logits.py").count(": the same as PyTorch") == 3


def test_the_benchmark_checks_all_its_workloads_against_the_reference(tmp_path):
    options = ["--peers", "none", "--rows", "8", "--rounds", "1", "--out", tmp_path]
    run(sys.executable, "-m", "bench", *options, cwd=ROOT)
    results = json.loads((tmp_path / "cpu-throughput.json").read_text())
    assert [row["bits"] for row in results["rows"][:-1]] == ["same"] * 17
    assert results["versions"] == {"samebits": sb.__version__}
