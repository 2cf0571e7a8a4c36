"""The questions about Python objects that the extension module asks when it traces a function."""

from __future__ import annotations

import enum
import gc
import inspect
import os
import sys
import types
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

import samebits
from samebits import errors

Path = tuple[Any, ...]

# Code with one of these names can reach an attribute without naming it.
_REFLECTION = {
    "getattr",
    "hasattr",
    "vars",
    "dir",
    "__dict__",
    "__getattribute__",
    "attrgetter",
    "__reduce_ex__",
}
_NUMPY = os.path.dirname(np.__file__) + os.sep
# These use reflection on arrays and dtypes, and not on a user's objects.
_LIBRARIES = (os.path.dirname(__file__) + os.sep, _NUMPY, enum.__file__, "<frozen ")
_MOST_OBJECTS_SEARCHED = 100_000


def _strings(constants: Iterable[Any]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield from constant.split(".")
        elif isinstance(constant, tuple | frozenset):
            yield from _strings(constant)


def attributes_read_by(codes: Iterable[types.CodeType]) -> set[str] | None:
    """Every name under which this code may read an attribute, or None if it may be any."""
    names: set[str] = set()
    for code in codes:
        if _REFLECTION.intersection(code.co_names) and not code.co_filename.startswith(_LIBRARIES):
            return None
        names.update(code.co_names, _strings(code.co_consts))
    return names


def holds_traced_values(root: object) -> bool:
    """Whether one can be reached from it, short of going through a class, a module or their variables."""
    seen, waiting = {id(root)}, [root]
    while waiting and len(seen) < _MOST_OBJECTS_SEARCHED:
        each = waiting.pop()
        if samebits._core._is_traced(each):
            return True
        if isinstance(each, type | types.ModuleType | types.FrameType | samebits._core._FunctionCache):
            continue
        parts = gc.get_referents(each)
        if isinstance(each, types.FunctionType):
            parts = [each.__closure__, each.__defaults__, each.__kwdefaults__]
        elif isinstance(each, np.ndarray) and each.dtype == object:
            parts = list(each.flat)
        waiting += [part for part in parts if id(part) not in seen]
        seen.update(map(id, parts))
    return False


def is_plain_data(value: object) -> bool:
    """Whether its `repr` says all of it, and is the same in another process."""
    if type(value) in (tuple, list):
        return all(map(is_plain_data, value))  # type: ignore[call-overload]
    return value is None or type(value) in (bool, int, float, str, bytes)


def number_as_array(number: float, *args: Any, **kwargs: Any) -> np.ndarray[Any, Any]:
    """NumPy lets a Python number take an array's dtype, but some functions know one only by its `type`."""
    asker = sys._getframe(1).f_code
    if asker.co_filename.startswith(_NUMPY) and {"type", "float"} <= set(asker.co_names):
        message = f"numpy.{asker.co_name} takes a traced number for an array; give it float(n) or int(n)"
        warnings.warn(message, errors.TraceWarning, stacklevel=3)
    return np.asarray(np.array(number, *args, **kwargs))


def name_of_argument(function: Callable[..., Any], key: int | str) -> str:
    if isinstance(key, int):
        try:
            parameters = inspect.signature(function).parameters.values()
        except ValueError:  # some built-in functions have no signature
            return f"argument {key}"
        names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        return f"argument {names[key] if key < len(names) else key!r}"
    return f"argument {key!r}"


def match_outputs(outputs: list[Path], results: list[Path]) -> list[int]:
    """For each output of `into`, the number of its result. A path is the keys that lead to an array.

    Equal paths are paired first. Where one side has keys and the other has none, the order decides.
    """
    if len(outputs) != len(results):
        raise errors.ValueError(f"there are {len(results)} results, but {len(outputs)} outputs were given")
    free: dict[Path, list[int]] = {}
    for number, path in reversed(list(enumerate(results))):
        free.setdefault(path, []).append(number)
    exact = [free[path].pop() if free.get(path) else None for path in outputs]
    left = sorted(number for numbers in free.values() for number in numbers)

    def first_left(path: Path) -> int:
        for number in left:
            if all(a == b for a, b in zip(path, results[number], strict=False)):
                left.remove(number)
                return number
        spelled = ["".join(f"[{key!r}]" for key in each) for each in (path, results[left[0]])]
        raise errors.ValueError("the outputs have {}, but the results have {}".format(*spelled))

    return [
        first_left(path) if number is None else number for path, number in zip(outputs, exact, strict=True)
    ]
