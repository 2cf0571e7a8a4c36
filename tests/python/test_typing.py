import ast
import os
import sys
from pathlib import Path

from support import require_module, run

import samebits as sb

PACKAGE = Path(sb.__file__).parent

USER_CODE = """
import numpy as np
import samebits as sb

@sb.compile(shapeless=True)
def f(x: sb.Array) -> tuple[sb.Array, int]:
    return sb.where(x[..., None, ::2] >= 0.5, 1 - x.T, -sb.inf).astype(sb.bfloat16).sum(0), x.shape[0]

reveal_type(f(sb.asarray([1.0], device="cpu")))
reveal_type(sb.exp(np.ones(3)))
reveal_type(f.stats().traces)
reveal_type(sb.random.normal(sb.random.key(0), (2, 3), dtype=sb.float16).shape)
sb.random.normal(sb.random.key(0), 2, sb.float16)  # type: ignore[call-arg]
sb.sum(sb.ones(3), axes=0)  # type: ignore[call-arg]
sb.sum(x=sb.ones(3))  # type: ignore[call-arg]
sb.exp("text")  # type: ignore[arg-type]
"""


def declared(body):
    return {node.name: node for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)}


def test_the_stub_declares_what_the_module_has():
    stub = declared(ast.parse((PACKAGE / "_core.pyi").read_text()).body)
    assert set(stub) == {name for name in dir(sb._core) if not name.startswith("__")}
    assert {name for name in dir(sb.Array) if not name.startswith("_")} <= set(declared(stub["Array"].body))
    assert (PACKAGE / "py.typed").exists()


def test_the_stub_repeats_no_none():
    assert "None | None" not in (PACKAGE / "_core.pyi").read_text()


def test_mypy_understands_a_users_program(tmp_path):
    require_module("mypy")
    (tmp_path / "user.py").write_text(USER_CODE)
    environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
    output = run(sys.executable, "-m", "mypy", "--strict", "user.py", cwd=tmp_path, env=environment)
    revealed = [
        line.split('"')[1].replace("builtins.", "") for line in output.splitlines() if "Revealed" in line
    ]
    assert revealed == ["tuple[samebits._core.Array, int]", "samebits._core.Array", "int", "tuple[int, ...]"]
