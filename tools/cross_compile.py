"""Compiles every C and C++ file of a configured build for macOS 14 on Apple silicon, with Zig's clang.

Nothing is linked, and Zig has none of Apple's frameworks, so `apple_driver.mm` is left out.

    python tools/cross_compile.py BUILD_FOLDER
"""

import itertools
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TARGET = "aarch64-macos.14.0"
# The libraries that lie among Linux's own headers, which must stay out of sight.
LIBRARIES = ["CLI", "gmock", "gtest", "nlohmann", "oneapi", "tbb", "xxhash.h", "mpfr.h", "*/gmp.h"]
# A distribution's pyconfig.h picks one of these by the target, and knows no Mac.
PYTHON_CONFIGURATION = "*/python{}/pyconfig.h"
KEPT = ("-D", "-I", "-std=", "-W", "-ffp-")


def gather_headers(folder: Path) -> None:
    system = Path("/usr/include")
    for path in (path for pattern in LIBRARIES for path in system.glob(pattern)):
        (folder / path.name).symlink_to(path)
    python = Path(sysconfig.get_path("include"))
    own = next(system.glob(PYTHON_CONFIGURATION.format(sysconfig.get_python_version())), None)
    headers = {path.name: path for path in python.iterdir()}
    if own and python.is_relative_to(system):
        headers["pyconfig.h"] = own
    for name, path in headers.items():
        (folder / name).symlink_to(path)


def compile_file(entry: dict[str, str], headers: Path) -> str:
    """The compiler's messages, if it fails."""
    words = shlex.split(entry["command"])
    python = sysconfig.get_path("include")
    flags = [word for word in words if word.startswith(KEPT) and word != f"-I{python}"]
    for word, folder in itertools.pairwise(words):
        if word in ("-isystem", "-idirafter") and folder not in ("/usr/include", python):
            flags += ["-idirafter", folder]
    language = "cc" if entry["file"].endswith(".c") else "c++"
    with tempfile.TemporaryDirectory() as scratch:
        command = [
            sys.executable,
            "-m",
            "ziglang",
            language,
            "-target",
            TARGET,
            "-O0",
            "-g0",
            "-fno-sanitize=all",
        ]
        command += [*flags, "-isystem", str(headers), "-c", entry["file"], "-o", f"{scratch}/object.o"]
        result = subprocess.run(command, capture_output=True, text=True, cwd=entry["directory"])
    return result.stderr if result.returncode else ""


def main(build: Path) -> int:
    entries = list(
        {each["file"]: each for each in json.loads((build / "compile_commands.json").read_text())}.values()
    )
    os.environ["ZIG_GLOBAL_CACHE_DIR"] = os.environ["ZIG_LOCAL_CACHE_DIR"] = str(build.resolve() / "zig")
    with tempfile.TemporaryDirectory() as headers, ThreadPoolExecutor(os.cpu_count()) as pool:
        gather_headers(Path(headers))
        failures = [log for log in pool.map(lambda each: compile_file(each, Path(headers)), entries) if log]
    print(*failures, f"{len(entries) - len(failures)} of {len(entries)} units compile for {TARGET}", sep="\n")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
