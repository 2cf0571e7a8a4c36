"""What programs depend on, as lists of lines. Run it to record a new release in tests/releases/."""

import ctypes
import hashlib
import importlib
import re
import sys

import header_interface
import python_interface
from support import ROOT, built_library, run

import samebits as sb

RECORDS = ROOT / "tests/releases"
INCLUDE = ROOT / "include"


def python_names():
    for module in (sb, sb.errors, sb.random, sb.typing):
        yield from python_interface.module_lines(module)
    results = {"finfo": [sb.float32], "iinfo": [sb.int8], "__array_namespace_info__": []}
    for name, arguments in results.items():
        lines = python_interface.class_lines(
            f"result of samebits.{name}", type(getattr(sb, name)(*arguments))
        )
        yield from (line for line in lines if not re.search(r"\.__\w+__\(", line))


def torch_names():
    return python_interface.module_lines(importlib.import_module("samebits.torch"))


def c_declarations():
    library = ctypes.CDLL(built_library())
    for each in header_interface.declarations(INCLUDE, "samebits/samebits.h"):
        if not isinstance(each, header_interface.Function) or hasattr(library, each.head):
            yield each


def cpp_declarations():
    for header in INCLUDE.rglob("*.h*"):
        if header.stem not in header_interface.PRIVATE_NAMESPACES:
            yield f"#include <{header.relative_to(INCLUDE)}>"
    yield from header_interface.declarations(INCLUDE, "samebits/samebits.hpp", "samebits/kernel.h")


def applied_operations():
    """Each name and number of arguments that samebits_apply takes."""
    library, too_many = ctypes.CDLL(built_library()), 99
    library.samebits_none.restype, library.samebits_last_error.restype = ctypes.c_void_p, ctypes.c_char_p
    none = ctypes.c_void_p(library.samebits_none())
    arguments = (ctypes.c_void_p * too_many)(*[none] * too_many)

    def error(name, count):
        result = ctypes.c_void_p()
        status = library.samebits_apply(
            name.encode(), arguments, ctypes.c_size_t(count), ctypes.byref(result)
        )
        library.samebits_release(result)
        return library.samebits_last_error().decode() if status != 0 else None

    # The library has no list of them, so every word that could be one is tried. The arguments are of the
    # wrong kind, but a count that is taken fails otherwise than one that is too great.
    files = [*INCLUDE.rglob("*.h"), *ROOT.glob("docs/*.md"), *ROOT.glob("src/interop/*.*")]
    files += RECORDS.glob("*/apply.txt")
    for name in {word for file in files for word in re.findall(r"\b[a-z][a-z0-9_]*", file.read_text())}:
        refusal = error(name, too_many)
        for count in range(16) if str(too_many) in refusal else ():
            if error(name, count) != refusal.replace(str(too_many), str(count)):
                yield f"{name} with {count}"
    library.samebits_release(none)


def command_line(*command):
    yield " ".join(["samebits", *command])
    usage = run(sys.executable, "-m", "samebits", *command, "--help")
    options, _, subcommands = re.sub("(?i)subcommands:", "\0", usage).partition("\0")
    for flag in re.findall(r"(?m)(?:^ +|, *)(--?[a-z][a-z-]*)", options):
        yield " ".join(["samebits", *command, flag])
    for subcommand in re.findall(r"(?m)^  ([a-z-]+)", subcommands):
        yield from command_line(*command, subcommand)


def environment_variables():
    return re.findall(r"SAMEBITS_[A-Z_]+", built_library().read_text("latin-1"))


def decoder_hashes():
    """As documented. test_decoder.py computes them."""
    rows = re.findall(r"\| `(\w+)` \| `([0-9a-f]{16})` \|", (ROOT / "docs/decoder.md").read_text())
    return map(" ".join, rows)


def missing_lines(released, current):
    return sorted(set(released) - set(current))


# For each file of a record: what the checkout has, and which released lines that does not keep.
PARTS = {
    "python": (python_names, python_interface.broken_lines),
    "torch": (torch_names, python_interface.broken_lines),
    "c": (c_declarations, header_interface.broken_lines),
    "cpp": (cpp_declarations, header_interface.broken_lines),
    "apply": (applied_operations, missing_lines),
    "command": (command_line, missing_lines),
    "environment": (environment_variables, missing_lines),
    "decoder": (decoder_hashes, missing_lines),
}


def released_lines(part):
    return [line for file in sorted(RECORDS.glob(f"*/{part}.txt")) for line in file.read_text().splitlines()]


def digest_of(record):
    contents = [(file.name, file.read_text()) for file in sorted(record.iterdir())]
    return hashlib.sha256(repr(contents).encode()).hexdigest()[:16]


def record_release():
    record = RECORDS / sb.__version__
    if record.exists():
        sys.exit(f"{sb.__version__} is already released, and its record never changes")
    parts = {part: sorted(set(map(str, current()))) for part, (current, _) in PARTS.items()}
    record.mkdir(parents=True)
    for part, lines in parts.items():
        (record / f"{part}.txt").write_text("".join(f"{line}\n" for line in lines))
    hashes = (ROOT / "tests/conformance/hashes.txt").read_text()
    (record / "hashes.txt").write_text(re.sub(r"(?m)^#(?! Columns).*\n", "", hashes))
    print(f'Add "{sb.__version__}": "{digest_of(record)}" to DIGESTS in test_releases.py')


if __name__ == "__main__":
    record_release()
