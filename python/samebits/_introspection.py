"""What the extension module adds to its functions for `inspect` and `pickle`."""

import inspect
import sys
import types
from typing import Any


def signature(function: Any) -> inspect.Signature:
    """From the first line of the docstring, where nanobind puts it. The annotations are strings."""
    line = function.__doc__.partition("\n")[0]
    scope: dict[str, Any] = {"samebits": sys.modules["samebits"]}
    exec(f"from __future__ import annotations\ndef twin{line[line.index('(') :]}: ...", scope)
    twin = scope["twin"]
    return inspect.signature(types.MethodType(twin, function) if hasattr(function, "__self__") else twin)


def pickle_by_name(function: Any) -> str:
    return str(function.__qualname__)
