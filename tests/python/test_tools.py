"""The scripts and the build's searches, on small stand-ins for what they would install and build."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT, require_module, run, skip_for_lack_of


def write_script(path, body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


def copy_into(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def with_tools(folder, **variables):
    return os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"} | variables


def test_no_search_for_a_tool_is_cached():
    folders = [folder for folder in ROOT.iterdir() if (folder / "CMakeLists.txt").exists()]
    files = [ROOT / "CMakeLists.txt", *ROOT.glob("cmake/*.cmake")]
    files += [file for each in folders for name in ("CMakeLists.txt", "*.cmake") for file in each.rglob(name)]
    text = "".join(file.read_text() for file in files)
    searches = re.findall(r"\bfind_(?:program|library|path|file)\([^)]*\)", text)
    assert searches and [search for search in searches if "NO_CACHE" not in search] == []


def test_a_tool_that_is_installed_after_the_first_configuration_is_used(tmp_path):
    prefix, build, chosen = tmp_path / "prefix", tmp_path / "build", tmp_path / "chosen-lld"

    def configure(*options):
        run("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
        return "".join(file.read_text() for file in build.rglob("*.ninja"))

    write_script(prefix / "bin/clang-19", "echo 14.0.6")
    assert "SAMEBITS_CLANG-NOTFOUND" in configure("-DSAMEBITS_BUILD_TESTS=ON", f"-DSAMEBITS_LLD={chosen}")

    prefix = tmp_path / "later"
    installed = ["bin/clang-19", "bin/qemu-aarch64", "bin/ccache", "lib/libmpfr.so"]
    for name in [*installed, "bin/ld.lld-19", "include/cuda.h"]:
        write_script(prefix / name, "echo 19.1.7")
    write_script(
        prefix / "bin/llvm-config-19", 'case "$1" in --version) echo 19.1.7;; *) echo /later-llvm;; esac'
    )
    rules = configure()
    assert [name for name in [*installed, "include"] if str(prefix / name) not in rules] == []
    assert "/later-llvm" in rules
    assert str(chosen) in rules and str(prefix / "bin/ld.lld-19") not in rules


@pytest.fixture
def project(tmp_path):
    """The real `dev` and presets around a project that only writes down what it was configured with."""
    copy_into(tmp_path, "dev", "CMakePresets.json")
    write_script(tmp_path / "tools/setup.sh")
    (tmp_path / "CMakeLists.txt").write_text(
        """
        cmake_minimum_required(VERSION 3.22)
        project(stand_in NONE)
        find_package(Thing CONFIG PATHS ${PROJECT_SOURCE_DIR}/new ${PROJECT_SOURCE_DIR}/old)
        file(WRITE ${PROJECT_BINARY_DIR}/python/built.py "type = '${CMAKE_BUILD_TYPE}'; thing = '${THING}'")
        add_custom_target(samebits_python)
        """
    )
    return tmp_path


def test_a_package_that_is_installed_after_the_first_configuration_is_used(project):
    for version in ("old", "new"):
        (project / version).mkdir()
        (project / version / "ThingConfig.cmake").write_text(f"set(THING {version})")
        assert (
            run(project / "dev", "python", "-B", "-c", "import built; print(built.thing)") == f"{version}\n"
        )


def test_the_demo_runs_on_the_optimised_build(project):
    (project / "examples").mkdir()
    (project / "examples/demo.py").write_text("import built; print(built.type)")
    assert run(project / "dev", "demo").splitlines()[-1] == "Release"


def test_set_up_replaces_a_package_of_the_wrong_version(tmp_path):
    for tool in ("apt-get", "sudo"):
        write_script(tmp_path / "bin" / tool, "exit 1")
    write_script(tmp_path / "bin/dpkg-query", "echo install ok installed")
    write_script(tmp_path / "bin/pip", 'echo pip "$@"')
    for name in ("wgpu-0.1.0", "array_api_strict-2.6.1", "torch-2.0"):
        (tmp_path / f"lib/python3/site-packages/{name}.dist-info").mkdir(parents=True)
    environment = with_tools(tmp_path / "bin", SAMEBITS_VENV=str(tmp_path))
    installed = run(ROOT / "tools/setup.sh", "test", env=environment).splitlines()[-1]
    assert "wgpu==" in installed and "jax" in installed
    assert "array-api-strict" not in installed and "torch" not in installed


def test_set_up_on_a_mac_uses_homebrew(tmp_path):
    write_script(tmp_path / "bin/uname", "echo Darwin")
    write_script(tmp_path / "bin/brew", f'[ "$1" = --prefix ] && echo {tmp_path} || echo brew "$@"')
    write_script(tmp_path / "bin/pip", 'echo pip "$@"')
    (tmp_path / "opt/cmake").mkdir(parents=True)
    environment = with_tools(tmp_path / "bin", SAMEBITS_VENV=str(tmp_path))
    lines = run(ROOT / "tools/setup.sh", "build", "test", "package", "peer", env=environment).splitlines()
    brew, pip = (next(line.split() for line in lines if line.startswith(tool)) for tool in ("brew", "pip"))
    assert {"llvm@19", "tbb", "zstd"} <= set(brew) and not {"cmake", "mold"} & set(brew)
    assert {"delocate", "mlx", "wgpu==0.33.*"} <= set(pip) and "auditwheel" not in pip


@pytest.mark.parametrize("script", ["dev", "tools/setup.sh", "tools/wheel.sh"])
def test_the_scripts_use_nothing_that_bash_3_2_lacks(script):
    code = re.sub(r"(?m)^\s*#.*", "", (ROOT / script).read_text())
    newer = r"(declare|local) -[nA]|mapfile|readarray|coproc|wait -n|&>>|\|&|;;?&|\$\{\w+(,|\^|@|\[-)"
    assert re.search(newer, code) is None
    assert not (re.search(r"set -\w*u", code) and "[@]" in code), "an empty array would be unbound"


def test_a_bare_zstd_from_llvm_config_is_found_for_the_linker(tmp_path):
    library = tmp_path / "homebrew/lib/libzstd.a"
    write_script(library)
    answers = f"--version) echo 19.1.7;; *system-libs) echo -lm -lzstd;; --includedir) echo {tmp_path};;"
    write_script(tmp_path / "llvm-config", f'case "$*" in {answers} esac')
    options = [f"-DSAMEBITS_LLVM_CONFIG={tmp_path}/llvm-config", f"-DCMAKE_PREFIX_PATH={tmp_path}/homebrew"]
    run("cmake", "-S", ROOT, "-B", tmp_path / "build", "-G", "Ninja", *options)
    rules = (tmp_path / "build/build.ninja").read_text()
    assert str(library) in rules and "-lzstd" not in rules
    assert "CMAKE_OSX_DEPLOYMENT_TARGET:STRING=14.0" in (tmp_path / "build/CMakeCache.txt").read_text()


@pytest.mark.parametrize("failing", ["test", "sanitize", "cross"])
def test_ci_runs_the_commands_of_the_readme_in_order_and_reports_a_failure(tmp_path, failing):
    copy_into(tmp_path, ".ci/run", "README.md")
    for tool in ("dev", "tools/setup.sh", "bin/python3", "bin/pip", "bin/samebits"):
        write_script(tmp_path / tool, f'echo "${{0##*/}}" "$@" >>log; [ "$1" != {failing} ]')
    write_script(tmp_path / "env/bin/activate")
    result = subprocess.run(
        ["bash", tmp_path / ".ci/run"], env=with_tools(tmp_path / "bin"), capture_output=True
    )
    ran = (tmp_path / "log").read_text().splitlines()
    assert ran[:5] == ["dev demo", "dev test", "python3 -m venv env", "setup.sh", "pip install .[llm]"]
    others = ["cross", "lint", "models", "package", "rust", "sanitize", "test-backends"]
    assert ran[5] == "samebits devices"
    assert sorted(ran[6:]) == [f"dev {command}" for command in others]
    assert result.returncode == 1
    assert re.findall("(.*): FAILED", result.stdout.decode()) == [f"./dev {failing}"]


def test_only_what_is_listed_may_be_missing(monkeypatch):
    monkeypatch.delenv("SAMEBITS_TEST_MAY_LACK", raising=False)
    with pytest.raises(pytest.skip.Exception):
        skip_for_lack_of("webgpu", "no adapter")
    monkeypatch.setenv("SAMEBITS_TEST_MAY_LACK", "cuda,absent_too")
    with pytest.raises(pytest.skip.Exception):
        skip_for_lack_of("cuda", "no driver")
    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as outcome:
        require_module("absent")
    assert outcome.type is pytest.fail.Exception and "No module named 'absent'" in str(outcome.value)


def test_the_kernel_comparison_compiles_its_corpus_and_finds_a_change(tmp_path):
    tool, old, new = [sys.executable, ROOT / "tools/compare_kernels.py"], tmp_path / "old", tmp_path / "new"
    run(*tool, "dump", old)
    refused = [file.name for file in old.iterdir() if re.fullmatch(r"\w+Error\n", file.read_text())]
    assert [name for name in refused if not re.search(r"float64.*\.metal", name)] == []

    only = "--only", "bench-softmax"
    run(*tool, "dump", new, *only)
    run(*tool, "diff", old, new, *only)
    with min(new.glob("*.sm_90")).open("a") as file:
        file.write("one more line\n")
    min(new.glob("*.explain")).unlink()
    result = subprocess.run([*tool, "diff", old, new, *only], capture_output=True, text=True)
    assert result.returncode == 1 and "+one more line" in result.stdout
    assert re.findall(r"(?m)^(\w*) +1 of 4 (\w+) differ", result.stdout) == [
        ("sm_90", "sources"),
        ("", "explanations"),
    ]
