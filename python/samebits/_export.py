"""Functions in a file. docs/export.md is the guide."""

from __future__ import annotations

import functools
import inspect
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, TypeAlias

from samebits import _core, _tracing, errors
from samebits._compile import _Call
from samebits.typing import DeviceLike

Path: TypeAlias = str | os.PathLike[str]


def _text(value: Any, what: str) -> str:
    if not isinstance(value, str):
        raise errors.TypeError(f"{what} must be a string, but is {type(value).__name__}")
    try:
        value.encode()
    except UnicodeEncodeError:
        raise errors.ValueError(f"{what} must be valid Unicode, but is {value!r}") from None
    return value


def _path(path: Any) -> Any:
    if not isinstance(path, str | bytes | os.PathLike):
        raise errors.TypeError(f"expected the path of a file, but got {type(path).__name__}")
    if b"\0" in os.fsencode(path):
        raise errors.ValueError(f"a path cannot hold NUL, as {path!r} does")
    return path


def _as_call(function: Callable[..., Any]) -> _Call[Any] | None:
    """A compiled function, with whatever `functools.partial` has bound to it."""
    if isinstance(function, _Call):
        return function
    if isinstance(function, functools.partial) and (inner := _as_call(function.func)):
        return _Call(inner.func, *inner.args, *function.args, **(inner.keywords | function.keywords))
    return None


def _name_parameters(
    function: Callable[..., Any], count: int, keywords: Iterable[str]
) -> tuple[list[str], int]:
    """The names of the given parameters in the function's order, and how many of them can go by position."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # some built-in functions have no signature
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = next((each.name for each in parameters if each.kind == each.VAR_POSITIONAL), "args")
    given = [names[i] if i < len(names) else f"{rest}[{i - len(names)}]" for i in range(count)]
    left = list(keywords)
    if twice := set(given) & set(left):
        raise errors.TypeError(f"the argument {twice.pop()!r} is given twice")
    while len(given) < len(names) and names[len(given)] in left:
        left.remove(names[len(given)])
        given.append(names[len(given)])
    return given + left, len(given)


class Exporter:
    """Collects functions for one file, in which they share the arrays that they capture.

    Example:
        >>> exporter = sb.Exporter(metadata={"licence": "MIT"})
        >>> exporter.add("double", lambda x: 2 * x, sb.ones(2))
        >>> exporter.add("halve", lambda x: x / 2, sb.ones(2))
        >>> exporter.write("both.samebits", targets=["cpu"])  # doctest: +SKIP
    """

    def __init__(self, *, metadata: Mapping[str, str] | None = None) -> None:
        self._exporter, self._lock = _core._Exporter(), threading.RLock()
        for key, value in dict(metadata or {}).items():
            self._exporter.set_metadata(
                _text(key, "a key of the metadata"), _text(value, f"metadata[{key!r}]")
            )

    def add(self, name: str, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> None:
        """Trace a function now, as `export` does. Adding a name again gives it another signature."""
        if not callable(function):
            raise errors.TypeError(f"only a function can be exported, but got {type(function).__name__}")
        _text(name, "a function's name")
        shapeless, donated = False, frozenset[int | str]()
        if call := _as_call(function):
            cache, (function, *bound) = call.func, call.args
            if cache.has_state:
                raise errors.TraceError(f"{name}: a file has no declared state; pass it in and return it")
            shapeless = cache.shapeless
            donated = frozenset(key - len(bound) if isinstance(key, int) else key for key in cache.donated)
            function = functools.partial(function, *bound, **call.keywords)

        names, positional = _name_parameters(function, len(args), kwargs)
        example = {each: args[i] if i < len(args) else kwargs[each] for i, each in enumerate(names)}

        held_before = _tracing.holds_traced_values(function)

        def body(traced: dict[str, Any]) -> Any:
            results = function(
                *(traced[each] for each in names[: len(args)]), **{each: traced[each] for each in kwargs}
            )
            if not held_before and _tracing.holds_traced_values(function):
                raise errors.TraceError(
                    "it keeps a result in its object or its closure, which a file cannot repeat; "
                    "pass the state in and return it"
                )
            return results

        offered = {
            each for i, each in enumerate(names) if each in donated or (i < positional and i in donated)
        }
        with self._lock:
            self._exporter.add(name, body, example, offered, shapeless, len(names) - positional)

    def write(self, path: Path, /, *, targets: Iterable[str] = ()) -> None:
        """Replace the file in one step, or raise and leave it as it was.

        Args:
            targets: Also carry compiled kernels for these: "cpu" for this machine's processor, or such as
                "cuda:sm_90" and "hip:gfx942", which need a compiler but no GPU.
        """
        names = [_text(each, "a target") for each in ([targets] if isinstance(targets, str) else targets)]
        with self._lock:
            self._exporter.write(_path(path), names)


def export(function: Callable[..., Any], path: Path, /, *args: Any, **kwargs: Any) -> None:
    """Write a function to a file, with the arrays that it captures, for calls like this one.

    A call may differ in the elements of arrays, and in ints and floats. A `Bounds` may stand for an int and a
    `Varying` for an array, and then every branch within them is exported. A compiled function keeps its
    `shapeless` and `donate`. For several functions, or compiled kernels, see `Exporter`.

    Example:
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     sb.export(lambda x, n: x * n, f"{folder}/f.samebits", sb.ones(2), 3)
        ...     sb.load(f"{folder}/f.samebits")(sb.ones(2), n=5).tolist()
        [5.0, 5.0]
    """
    named = function.args[0] if isinstance(function, _Call) else function
    exporter, name = Exporter(), getattr(named, "__name__", "")
    _path(path)
    exporter.add(name if name.isidentifier() else "main", function, *args, **kwargs)
    exporter.write(path)


class LoadedFunction:
    """A function of a `Bundle`. Its results nest in tuples, lists and dicts."""

    def __init__(self, function: _core._LoadedFunction) -> None:
        self._function = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)

    def __repr__(self) -> str:
        return f"<loaded function {self._function.name()}>"

    def prepare(self) -> None:
        """Compile and load now what any call within the exported bounds needs."""
        self._function.prepare()

    def stats(self) -> _core.Stats:
        """As for a compiled function. Kernels that came with the file count as `disk_hits`."""
        return self._function.stats()


class Bundle:
    """What `load` returns. `bundle[name]` is a `LoadedFunction`, and a bundle of one stands for that."""

    def __init__(self, bundle: _core._Bundle) -> None:
        self._bundle = bundle

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._bundle.function(None)(*args, **kwargs)

    def __getitem__(self, name: str) -> LoadedFunction:
        return LoadedFunction(self._bundle.function(_text(name, "a function's name")))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __repr__(self) -> str:
        return f"<bundle of {', '.join(self.names)} on {self.device.name}>"

    @property
    def names(self) -> list[str]:
        """Those of its functions, sorted."""
        return self._bundle.names()

    @property
    def metadata(self) -> dict[str, str]:
        """What the exporter was given."""
        return self._bundle.metadata()

    @property
    def device(self) -> _core.Device:
        """Where its functions run."""
        return self._bundle.device()

    def prepare(self) -> None:
        """`prepare` for each of its functions."""
        for name in self.names:
            self[name].prepare()


def load(path: Path, /, *, device: DeviceLike | None = None, run_native_code: bool = False) -> Bundle:
    """Read what `export` or an `Exporter` wrote. Its functions give the bits that the originals do.

    The file is verified, and its arrays are mapped, or copied to the GPU. A call that was not exported raises
    an error that names the argument or the guard.

    Args:
        device: Where the functions run; by default the CPU.
        run_native_code: Trust the file as one would a shared library. Its compiled kernels then run if they
            fit the device, and its hand-written ones get no added bounds checks.

    Example:
        >>> sb.load("model.samebits", device="cuda")["step"]  # doctest: +SKIP
        <loaded function step>
    """
    name = (
        device.name if isinstance(device, _core.Device) else _text("" if device is None else device, "device")
    )
    return Bundle(_core._Bundle.load(_path(path), name, bool(run_native_code)))
