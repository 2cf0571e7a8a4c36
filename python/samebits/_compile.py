"""The `compile` decorator."""

from __future__ import annotations

import functools
import inspect
import types
import weakref
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, overload

from samebits import _core, errors

Result = TypeVar("Result")
Donated: TypeAlias = int | str | Iterable[int | str]


class _Call(functools.partial[Result], Generic[Result]):
    """A cache bound to a Python function. As a `partial`, it is called without running any Python code."""

    if TYPE_CHECKING:

        @property
        def func(self) -> Any: ...

    def into(self, out: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Write the results into the arrays of `out` in place of allocating, and return `out`.

        They are paired by key where both have keys, and otherwise in order.
        """
        self.func.into(out, *self.args, *args, **kwargs)
        return out

    def prepare(self, /, *args: Any, **kwargs: Any) -> None:
        """Trace, compile and load now all that calls like this one need, and keep it. Nothing runs.

        A `Bounds` may stand for an int, and in a shapeless function a `Varying` for an array. Values for
        which the function raises a ValueError, an IndexError or an AssertionError are left out, unless that
        leaves none.

        Example:
            >>> double = sb.compile(lambda x: 2 * x, shapeless=True)
            >>> double.prepare(sb.Varying(sb.asarray([1.0]), {0: sb.Bounds(1, 1000)}))
            >>> compiles = double.stats().compiles
            >>> double(sb.asarray([1.0] * 777)).shape, double.stats().compiles - compiles
            ((777,), 0)
        """
        self.func.prepare(*self.args, *args, **kwargs)

    def explain(self, /, *args: Any, **kwargs: Any) -> str:
        """The kernels that this call would run, what each fuses, and why each boundary is there."""
        return str(self.func.explain(*self.args, *args, **kwargs))

    def kernel_count(self, /, *args: Any, **kwargs: Any) -> int:
        """The number of kernels that this call would launch."""
        return int(self.func.kernel_count(*self.args, *args, **kwargs))

    def source(self, target: str, /, *args: Any, **kwargs: Any) -> str:
        """The text of this call's kernels for "llvm", "cuda", "hip", "metal" or "wgsl", on any machine."""
        return str(self.func.source(target, *self.args, *args, **kwargs))

    def stats(self) -> _core.Stats:
        """How often the function was traced, and how many kernels were compiled or loaded from disk."""
        stats: _core.Stats = self.func.stats()
        return stats


class Compiled(_Call[Result]):
    """What `compile` returns. It is called like the function, and gives the same bits."""

    __name__: str
    __wrapped__: Callable[..., Result]
    _new_cache: Callable[[], _core._FunctionCache]
    _instance_caches: dict[int, tuple[weakref.ref[Any], _core._FunctionCache]]

    def __get__(self, instance: Any, owner: type | None = None) -> _Call[Result]:
        """As a method, it has a cache for each instance, which goes when the instance does."""
        if instance is None:
            return self
        caches, key = self._instance_caches, id(instance)
        if key not in caches:
            try:
                watcher = weakref.ref(instance, lambda _: caches.pop(key, None))
            except TypeError:
                return _Call(self.func, self.__wrapped__, instance)  # a static argument like any other
            caches[key] = watcher, self._new_cache()
        return _Call(caches[key][1], types.MethodType(self.__wrapped__, instance))

    def __repr__(self) -> str:
        return f"<compiled {self.__wrapped__!r}>"

    def __reduce__(self) -> Any:
        return self.__qualname__  # type: ignore[attr-defined]  # pickled by name, like a function


def _donated_parameters(function: Callable[..., Any], donate: Donated) -> set[int | str]:
    """Each donated parameter by position and by name, since a caller may pass it either way."""
    chosen = {donate} if isinstance(donate, int | str) else set(donate)
    if not chosen:
        return chosen
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # some built-in functions have no signature
        return chosen
    known: set[int | str] = set()
    donated = set(chosen)
    for position, parameter in enumerate(parameters):
        spellings: set[int | str] = set()
        if parameter.kind == parameter.VAR_POSITIONAL:
            known |= {key for key in chosen if isinstance(key, int) and key >= position}
        elif parameter.kind == parameter.VAR_KEYWORD:
            known |= {key for key in chosen if isinstance(key, str)}
        else:
            spellings = (
                {parameter.name} if parameter.kind == parameter.KEYWORD_ONLY else {parameter.name, position}
            )
        known |= spellings
        if spellings & chosen:
            donated |= spellings
    if unknown := chosen - known:
        raise errors.ValueError(f"cannot donate {unknown.pop()!r}: the function has no such parameter")
    return donated


def _declared_state(**trees: Any) -> tuple[Any, ...]:
    for name, tree in trees.items():
        if tree is not None and not isinstance(tree, _core.Array) and not _core._is_container(tree):
            raise errors.TypeError(
                f"compile: {name} must be an array or a container, such as a list or vars(model), "
                f"but is a {type(tree).__name__}"
            )
    return tuple(tree for tree in trees.values() if tree is not None)


def disable_compile() -> None:
    """For debugging, have compiled functions and loops run their Python code on arrays that have elements.

    No bit of a result changes. `SAMEBITS_DISABLE_COMPILE=1` in the environment does the same.
    """
    _core._set_compile_enabled(False)


def enable_compile() -> None:
    """Undo `disable_compile`."""
    _core._set_compile_enabled(True)


@overload
def compile(
    function: Callable[..., Result],
    /,
    *,
    shapeless: bool = ...,
    donate: Donated = ...,
    tune: bool = ...,
    inputs: Any = ...,
    outputs: Any = ...,
) -> Compiled[Result]: ...
@overload
def compile(
    *, shapeless: bool = ..., donate: Donated = ..., tune: bool = ..., inputs: Any = ..., outputs: Any = ...
) -> Callable[[Callable[..., Result]], Compiled[Result]]: ...
def compile(
    function: Callable[..., Any] | None = None,
    /,
    *,
    shapeless: bool = False,
    donate: Donated = (),
    tune: bool = False,
    inputs: Any = None,
    outputs: Any = None,
) -> Any:
    """Fuse a function of arrays into kernels. Use it as `compile(f)`, `@compile` or `@compile(options)`.

    Arguments and results may be nested in tuples, lists, dicts, dataclasses and registered classes, and a
    change that the function makes to these is made on every call. Arrays, ints and floats may change from
    call to call; any other argument must be hashable, and each value of it is traced on its own. Whatever
    else the function reads, such as a global or an attribute of `self`, is fixed when it is traced. An array
    among these is held and not copied, so do not write to memory that it shares.

    Args:
        shapeless: One trace serves every size of a rank.
        donate: Positions or names of parameters whose arrays a call may overwrite. Computing with one
            that was overwritten is a ValueError.
        tune: Time other schedules for each kernel, for a few seconds, and keep the fastest in the disk
            cache. No bit of a result changes.
        inputs: State that the function reaches without an argument: an array, or a list, dict or other
            container. Each call reads what it holds then, and makes the function's changes to it.
        outputs: More such state. The two differ only in what they tell the reader.

    Example:
        >>> @sb.compile
        ... def swiglu(gate, up):
        ...     return gate * sb.sigmoid(gate) * up
        >>> swiglu.kernel_count(sb.ones(8), sb.ones(8))
        1
    """
    if function is None:
        return functools.partial(
            compile, shapeless=shapeless, donate=donate, tune=tune, inputs=inputs, outputs=outputs
        )
    if not callable(function):
        raise errors.TypeError(f"compile takes a function, but got {type(function).__name__}")
    name = str(getattr(function, "__name__", type(function).__name__)).encode(errors="replace").decode()
    donated = _donated_parameters(function, donate)
    donated_of_method = {key - 1 if isinstance(key, int) else key for key in donated}
    state = _declared_state(inputs=inputs, outputs=outputs)

    cache = _core._FunctionCache(name, shapeless, tune, donated, state)
    compiled: Compiled[Any] = Compiled(cache, function)
    functools.update_wrapper(compiled, function, updated=["__dict__"] if inspect.isfunction(function) else [])
    compiled._new_cache = functools.partial(
        _core._FunctionCache, name, shapeless, tune, donated_of_method, state
    )
    compiled._instance_caches = {}
    return compiled
