"""Runs every Python, C++ and C block of the README and the docs.

The Python blocks of a page share a namespace. A C++ block is a program if it has `int main()`, declarations
if it defines a function or a type, and otherwise statements that continue the page's earlier ones. A block
after `<!-- needs DEVICE -->` is only compiled where that device is missing. One after `<!-- needs models -->`
downloads a model, and runs with the other tests that do.
"""

import os
import re
from typing import NamedTuple

import pytest
from support import ROOT, built_library, pretrained, require_module, run

import samebits as sb

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"(?:<!-- needs (\w+) -->\n)?^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(
    r"^(struct|class|template|(?!for|if|while)[\w:<>&* ]+ \w+\([^=;]*?\) \{$)", re.MULTILINE
)
INCLUDE = re.compile(r"^#include .*$", re.MULTILINE)


class Block(NamedTuple):
    code: str
    line: int
    can_run: bool
    needs: str | None


def blocks(page, language):
    text = page.read_text()
    return [
        Block(match[3], text.count("\n", 0, match.start(3)), match[1] not in sb.missing_devices(), match[1])
        for match in BLOCK.finditer(text)
        if match[2] == language
    ]


def python_pages():
    for page in PAGES:
        if found := blocks(page, "python"):
            yield pytest.param(page, False, id=page.name)
        if any(block.needs == "models" for block in found):
            yield pytest.param(page, True, id=f"{page.name} with models", marks=pytest.mark.models)


@pytest.mark.parametrize(("page", "downloads"), list(python_pages()))
def test_python_blocks(page, downloads, tmp_path, monkeypatch):
    if downloads:
        pretrained(require_module("transformers").AutoConfig, "HuggingFaceTB/SmolLM2-135M-Instruct")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        code = compile("\n" * block.line + block.code, str(page), "exec")
        if block.can_run and (downloads or block.needs != "models"):
            exec(code, namespace)


def build_and_run(compiler, source, *flags):
    library, program = built_library(), source.with_suffix("")
    run(
        compiler,
        *flags,
        f"-I{ROOT / 'include'}",
        source,
        library,
        f"-Wl,-rpath,{library.parent}",
        "-o",
        program,
    )
    return run(program, cwd=source.parent)


def as_cpp(page, name):
    """The page's blocks as a namespace with a function `run`."""
    declarations, statements, depth = [], [], 0
    for number, block in enumerate(blocks(page, "cpp")):
        code = f'\n#line {block.line + 1} "{page}"\n{INCLUDE.sub("", block.code)}'
        if "int main()" in code:
            declarations.append(
                f"namespace program_{number} {{ {code.rstrip().removesuffix('}')} return 0; }} }}"
            )
            call = f"if (program_{number}::main() != 0) std::exit(1);"
            statements.append(call if block.can_run else "")
        elif DEFINITION.search(code):
            declarations.append(code)
        elif block.can_run:
            statements.append("{" + code)
            depth += 1
        else:
            statements.append(f"if (false) {{ {code} }}")
    return (
        f"namespace {name} {{ {''.join(declarations)} void run() {{ {''.join(statements)} {'}' * depth} }} }}"
    )


def test_cpp_blocks(tmp_path):
    """One program for all pages, since each compile costs seconds."""
    includes = {
        line for page in PAGES for block in blocks(page, "cpp") for line in INCLUDE.findall(block.code)
    }
    names = [f"page_{number}" for number in range(len(PAGES))]
    lines = ["#include <cstdio>", "#include <cstdlib>", "#include <samebits/samebits.hpp>", *sorted(includes)]
    lines += ["namespace sb = samebits;", *map(as_cpp, PAGES, names)]
    lines += ["int main() {", *(f"{name}::run();" for name in names), 'std::puts("all ran"); }']
    (tmp_path / "blocks.cpp").write_text("\n".join(lines))
    assert build_and_run(os.environ.get("CXX", "c++"), tmp_path / "blocks.cpp", "-std=c++20").endswith(
        "all ran\n"
    )


@pytest.mark.parametrize(
    "block", [block for page in PAGES for block in blocks(page, "c")], ids=lambda b: b.line
)
def test_c_programs(block, tmp_path):
    (tmp_path / "block.c").write_text(block.code)
    assert build_and_run(os.environ.get("CC", "cc"), tmp_path / "block.c", "-std=c99", "-Wall", "-Werror")
