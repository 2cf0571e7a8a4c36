import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest

import samebits as sb

ROOT = Path(__file__).resolve().parents[2]
DTYPES = list(sb.DType)
FLOATS = [dtype for dtype in DTYPES if sb.isdtype(dtype, "real floating")]


def assert_same_bits(actual, expected, what=""):
    """Equal shape, dtype and bits, where any NaN equals any other."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    bits = f"u{actual.itemsize}"
    with np.errstate(invalid="ignore"):
        differs = (actual.view(bits) != expected.view(bits)) & ~((actual != actual) & (expected != expected))
    assert not differs.any(), (
        f"{what} at {np.argwhere(differs)[:5].tolist()}: {actual[differs][:5]} != {expected[differs][:5]}"
    )


def skip_for_lack_of(name, reason):
    """A test may go without any device or tool, unless SAMEBITS_TEST_MAY_LACK lists those that it may."""
    names = os.environ.get("SAMEBITS_TEST_MAY_LACK")
    if names is not None and name not in names.split(","):
        pytest.fail(f"{name} is missing, and is not in SAMEBITS_TEST_MAY_LACK: {reason}", pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def require_module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        skip_for_lack_of(name, str(error))


def require_device(name):
    if name in sb.missing_devices():
        skip_for_lack_of(name, sb.missing_devices()[name])


def require(device, *dtypes):
    for dtype in dtypes:
        if device.support(dtype).buffer == sb.Support.absent:
            pytest.skip(f"{device} has no {dtype}")


def require_cuda():
    require_device("cuda")


def normal(*shape, dtype=np.float32, seed=0):
    return (2 * np.random.default_rng(seed).standard_normal(shape)).astype(dtype)


def start_python(source, **environment):
    prelude = "import numpy as np\nimport samebits as sb\n"
    command = [sys.executable, "-c", prelude + textwrap.dedent(source)]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, env=os.environ | environment, stdout=pipe, stderr=pipe, text=True)


def finish(process):
    """The output of a process that must succeed. The time limit only turns a deadlock into a failure."""
    try:
        output, errors = process.communicate(timeout=600)
    finally:
        process.kill()
    assert process.returncode == 0, output + errors
    return output.strip()


def run_python(source, **environment):
    return finish(start_python(source, **environment))


def run(*command, **options):
    pipe = subprocess.PIPE
    result = subprocess.run([str(part) for part in command], stdout=pipe, stderr=pipe, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def built_library():
    """The libsamebits that the module under test has loaded."""
    maps = Path("/proc/self/maps")
    if not maps.exists():
        pytest.skip("finding the loaded library needs Linux")
    return next(
        Path(line.split(maxsplit=5)[5]) for line in maps.read_text().splitlines() if "/libsamebits.so" in line
    )


def pretrained(kind, name, **options):
    """A model, tokenizer or configuration of transformers."""
    try:
        return kind.from_pretrained(name, **options)
    except OSError as error:
        skip_for_lack_of("models", f"{name} cannot be downloaded: {error}")


def rust_example(name):
    """The program, built against this build's library."""
    target = ROOT / "build/rust"
    settings = {"PKG_CONFIG_PATH": str(built_library().parents[1]), "CARGO_TARGET_DIR": str(target)}
    run("cargo", "build", "--quiet", "--example", name, cwd=ROOT / "rust", env=os.environ | settings)
    return target / "debug/examples" / name
