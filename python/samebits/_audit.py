"""`audit`: the library checks a trace's kernels, and this checks that the trace stands for the function."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from samebits import _core, errors
from samebits._compile import _Call, compile
from samebits._core import Array


def audit(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> _core.AuditReport:
    """Run a call compiled, eagerly and on the reference interpreter, and report where they first differ.

    The Python function runs too, on copies of the arguments, so a global that has changed since the trace
    shows as well.

    Example:
        >>> sb.audit(lambda x: sb.tanh(x).sum(), sb.arange(5.0)).ok
        True
    """
    compiled = function if isinstance(function, _Call) else compile(function)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", errors.TraceWarning)  # the report says the same
        report = _core._audit(compiled.func, *compiled.args, *args, **kwargs)
        behavior = compiled.func.known_difference
        # An object cannot be copied in general, so a function that changes one is not run again.
        if not (behavior or report.difference or compiled.func.changes_objects):
            behavior = _departure(compiled, args, kwargs)
    if behavior:
        report._fail(behavior)
    return report


def _departure(compiled: _Call[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
    def run(function: Callable[..., Any]) -> tuple[Any, Any]:
        """The result, and the arguments afterwards. The arrays as given may be overwritten, so are named."""
        given: list[Array] = []

        def copy(leaf: Any) -> Any:
            if not _core._is_array_like(leaf) or isinstance(leaf, np.generic):
                return leaf
            given.append(_core._import(leaf).copy())
            return given[-1]

        own_args, own_kwargs = _core._map_leaves((args, kwargs), copy)
        result = function(*own_args, **own_kwargs)
        names = {id(array): _Given(number) for number, array in enumerate(given)}
        after = {**dict(enumerate(own_args)), **own_kwargs}
        return result, _core._map_leaves(after, lambda leaf: names.get(id(leaf), leaf))

    result, after = run(compiled)
    body, *bound = compiled.args
    try:
        eager_result, eager_after = run(lambda *args, **kwargs: body(*bound, *args, **kwargs))
    except errors.DeviceError:  # only in a trace does a table from the host follow the arguments' device
        return ""
    except Exception as error:
        return f"the compiled call returns, but the eager one raises {error!r}"
    for name, a, b in (("result", result, eager_result), ("argument", after, eager_after)):
        for path in _differences(a, b, set()):
            return f"{name}{path} differs between the compiled call and the eager one"
    return ""


@dataclasses.dataclass(frozen=True)
class _Given:
    number: int


def _parts(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", None)


def _same_bits(a: Any, b: Any) -> bool:
    """A NaN's payload is not part of the contract."""
    x, y = np.asarray(a), np.asarray(b)
    if (x.dtype, x.shape) != (y.dtype, y.shape):
        return False
    with np.errstate(invalid="ignore"):
        kept = (x == x) | (y == y)
    return bool(x[kept].tobytes() == y[kept].tobytes())


def _differences(a: Any, b: Any, seen: set[int]) -> Iterator[str]:
    if a is b or id(a) in seen:
        return
    if isinstance(a, Array | np.ndarray | np.generic | float):
        if not _same_bits(a, b):
            yield ""
    elif type(a) is not type(b):
        yield ""
    elif (ours := _parts(a)) is not None and (theirs := _parts(b)) is not None:
        if list(ours) != list(theirs):
            yield ""
        for key, part in ours.items():
            yield from (f"[{key!r}]{path}" for path in _differences(part, theirs[key], seen | {id(a)}))
    elif isinstance(a, int | complex | str | bytes | set | frozenset) and a != b:
        yield ""
