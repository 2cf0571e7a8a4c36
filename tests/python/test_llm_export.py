"""A model that runs without Python."""

import subprocess

import pytest
from llm_support import TOKENS, load, save_model
from support import ROOT, built_library, run, rust_example

import samebits as sb

SETTINGS = {"greedy": {}, "sampled": {"temperature": 0.8, "top_k": 40, "top_p": 0.95}}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return load(save_model(tmp_path_factory.mktemp("tiny")), quantize="Q8_0", chunk=16)


@pytest.fixture(scope="module", params=["c++", pytest.param("rust", marks=pytest.mark.rust)])
def program(request, tmp_path_factory):
    if request.param == "rust":
        return rust_example("generate")
    library, program = built_library(), tmp_path_factory.mktemp("generate") / "generate"
    source, rpath = ROOT / "examples/generate.cpp", f"-Wl,-rpath,{library.parent}"
    run("c++", "-std=c++20", f"-I{ROOT / 'include'}", source, library, rpath, "-o", program)
    return program


@pytest.mark.parametrize(("name", "targets"), [("greedy", []), ("sampled", ["cpu"])])
def test_the_examples_give_the_digest_that_python_does(model, program, tmp_path, name, targets):
    model.export(path := tmp_path / "model.samebits", max_length=80, targets=targets, **SETTINGS[name])
    expected = model.generate(TOKENS, max_tokens=20, seed=5, **SETTINGS[name])[0]
    # The PATH that it gets has sha256sum, and no Python.
    (tmp_path / "sha256sum").symlink_to(run("which", "sha256sum").strip())
    environment = {"PATH": str(tmp_path), "SAMEBITS_CACHE_MB": "0"}
    arguments = [program, path, "cpu", "20", "5", *map(str, TOKENS)]
    done = subprocess.run(arguments, env=environment, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [*map(str, expected.tokens), expected.digest, "-"]
    assert ("; 0 kernels compiled" in done.stderr) == bool(targets)

    arguments[3] = "70"
    assert "at most 80 tokens" in subprocess.run(arguments, capture_output=True, text=True).stderr


def test_a_step_past_the_cache_is_an_error(model, tmp_path):
    model.export(path := tmp_path / "model.samebits", max_length=16)
    bundle, seed = sb.load(path), sb.zeros(1, dtype=sb.uint64)
    result = bundle["step"](bundle["start"](), sb.asarray(TOKENS[:16], dtype=sb.int32), seed)
    with pytest.raises(IndexError):
        bundle["step"](result["state"], result["token"], seed)


@pytest.mark.parametrize("path", ["examples/generate.cpp", "rust/examples/generate.rs"])
def test_the_examples_are_short(path):
    assert len((ROOT / path).read_text().splitlines()) < 100
