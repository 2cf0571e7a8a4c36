"""Builds and uses each kind of package, as a user would. FetchContent takes the last commit."""

import os
import re
import sys
import zipfile

import pytest
from support import ROOT, built_library, run

import samebits as sb

pytestmark = pytest.mark.packaging

CLEAN = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "LD_LIBRARY_PATH")}
KEPT = "[ 2.0,  1.0, -inf, -inf]"

USE = """
import numpy as np, samebits as sb
x = np.arange(1 << 20, dtype=np.float32)
y = sb.compile(lambda x: x * 2 + 1)(x)
assert y.device == "cpu" and np.array_equal(y, x * 2 + 1)
"""

OTHER_COMPILERS = """
import jax, numba, numpy as np
try:
    import triton._C.libtriton
except ImportError:
    pass
assert jax.jit(lambda x: x * 2)(3) == numba.njit(lambda x: x * 2)(3) == 6
"""


def build_consumer(folder, *options):
    run("cmake", "-S", ROOT / "tests/python/consumer", "-B", folder, "-G", "Ninja", *options)
    run("cmake", "--build", folder, "--parallel", os.cpu_count())
    return run(folder / "min_p", env=CLEAN)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, moved after it was made."""
    folder, build = tmp_path_factory.mktemp("cmake"), built_library().parents[1]
    run("cmake", "--build", build, "--target", "samebits_command")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_find_package(prefix, tmp_path):
    assert KEPT in build_consumer(tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")


def test_pkg_config(prefix, tmp_path):
    folder = next(prefix.rglob("samebits.pc")).parent
    environment = CLEAN | {"PKG_CONFIG_PATH": str(folder), "LD_LIBRARY_PATH": str(folder.parent)}
    assert run("pkg-config", "--modversion", "samebits", env=environment).strip() == sb.__version__
    flags = run("pkg-config", "--cflags", "--libs", "samebits", env=environment).split()
    run("c++", "-std=c++20", ROOT / "examples/min_p.cpp", *flags, "-o", tmp_path / "min_p")
    assert KEPT in run(tmp_path / "min_p", env=environment)


def test_the_installed_command(prefix):
    assert "cpu" in run(prefix / "bin/samebits", "devices", env=CLEAN)


def test_fetch_content_and_a_build_without_llvm(tmp_path):
    commit = run("git", "-C", ROOT, "rev-parse", "HEAD").strip()
    output = build_consumer(
        tmp_path, f"-DREPOSITORY={ROOT}", f"-DCOMMIT={commit}", "-DSAMEBITS_WITH_LLVM=OFF"
    )
    assert KEPT in output
    assert "reference" in output


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built by pip from this folder, so that ccache can reuse the objects of the release build."""
    folder = tmp_path_factory.mktemp("wheel")
    run(ROOT / "tools/wheel.sh", folder, env=CLEAN)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def unpacked(wheel):
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(wheel.parent / "unpacked")
    return wheel.parent / "unpacked"


def test_the_wheel_runs_in_a_clean_environment(wheel, tmp_path):
    run(sys.executable, "-m", "venv", tmp_path)
    run(tmp_path / "bin/pip", "install", wheel, env=CLEAN)
    bare = {"env": {"PATH": "", "SAMEBITS_CACHE_DIR": str(tmp_path / "cache")}, "cwd": tmp_path}
    loaded = run(tmp_path / "bin/python", "-c", USE + "print(open('/proc/self/maps').read())", **bare)
    assert "libLLVM" not in loaded
    assert {
        path.startswith(str(tmp_path)) for path in re.findall(r"/\S*/lib(?:tbb|samebits)[-.]\S*", loaded)
    } == {True}
    assert "cpu" in run(tmp_path / "bin/samebits", "devices", **bare)
    assert list(tmp_path.glob("lib/*/site-packages/samebits/_core.pyi"))


def test_the_library_exports_only_its_own_symbols(unpacked):
    listing = run("nm", "--dynamic", "--defined-only", "--demangle", unpacked / "samebits/libsamebits.so")
    names = [line.split(maxsplit=2)[2] for line in listing.splitlines()]
    assert "samebits_compile" in names
    assert [
        name for name in names if not re.match(r"((typeinfo|typeinfo name|vtable) for )?samebits(_|::)", name)
    ] == []


@pytest.mark.parametrize(
    "order", [(USE, OTHER_COMPILERS), (OTHER_COMPILERS, USE)], ids=["ours first", "theirs first"]
)
def test_our_llvm_does_not_clash_with_those_of_jax_numba_and_triton(unpacked, order, tmp_path):
    # With RTLD_GLOBAL, any LLVM symbol that leaked would be bound by the other side.
    prelude = "import os, sys\nsys.setdlopenflags(os.RTLD_GLOBAL | os.RTLD_NOW)\nimport samebits\n"
    restore = "sys.setdlopenflags(os.RTLD_LOCAL | os.RTLD_NOW)\n"
    again = "print(sb.compile(sb.tanh)(sb.zeros(1)).item())"
    environment = CLEAN | {"PYTHONPATH": str(unpacked), "SAMEBITS_CACHE_DIR": str(tmp_path)}
    assert run(sys.executable, "-c", prelude + restore + "".join(order) + again, env=environment) == "0.0\n"
