"""The `kernel` decorator."""

from __future__ import annotations

import functools
import inspect
import numbers
import typing
from collections.abc import Callable, Hashable, Sequence
from typing import Annotated, Any, NamedTuple, TypeAlias, overload

import numpy as np

import samebits as sb
from samebits import _core, errors
from samebits.lang._memory import In, InOut, Out, Zeroed
from samebits.lang._values import Value, wrap
from samebits.typing import DeviceLike, DTypeLike, Integers

Int: TypeAlias = Annotated[Value, sb.int32]
Long: TypeAlias = Annotated[Value, sb.int64]
Output: TypeAlias = "tuple[Integers, DTypeLike] | sb.Array"

_MOST_RECORDINGS = 256
_LAUNCH = {"outputs", "groups", "threads", "device"}


class _Parameter(NamedTuple):
    name: str
    kind: Any  # None for a constant
    dtype: sb.DType | None


def _describe(body: Callable[..., None], parameter: inspect.Parameter) -> _Parameter:
    name, annotation, dtype = parameter.name, parameter.annotation, None
    if typing.get_origin(annotation) is Annotated:
        annotation, dtype = typing.get_args(annotation)[:2]
    kind = annotation if annotation in (In, Out, Zeroed, InOut, Value) else None
    if name in _LAUNCH and kind not in (Out, Zeroed):
        raise errors.TypeError(
            f"{body.__name__}: a call's launch has the name {name!r}; rename the parameter"
        )
    if annotation is parameter.empty or parameter.kind not in (
        parameter.POSITIONAL_OR_KEYWORD,
        parameter.KEYWORD_ONLY,
    ):
        raise errors.TypeError(
            f"{body.__name__}: {name!r} must be an ordinary parameter, annotated as In, Out, Zeroed, InOut "
            "or Value, or with any other type if it is a constant"
        )
    return _Parameter(name, kind, sb.result_type(dtype) if kind and dtype is not None else None)


def _dtype_of_number(number: Any) -> sb.DType:
    if isinstance(number, np.generic):
        return sb.result_type(number.dtype)
    if isinstance(number, bool):
        return sb.bool
    return sb.int32 if isinstance(number, numbers.Integral) else sb.float32


def _can_be_constant(value: Any) -> bool:
    """An object that is known by its identity could change unseen, and its recording would be stale."""
    if isinstance(value, sb.Array) or not isinstance(value, Hashable):
        return False
    is_code = inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value)
    return is_code or value is None or type(value).__hash__ is not object.__hash__


class Kernel:
    """What `kernel` returns. Its body is recorded once for each set of dtypes and constants."""

    def __init__(self, body: Callable[..., None], group_size: int, checked: bool) -> None:
        functools.update_wrapper(self, body)
        signature = inspect.signature(body, eval_str=True)
        self._body, self._checked, self.group_size = body, checked, group_size
        self._parameters = [_describe(body, each) for each in signature.parameters.values()]
        results = {each.name for each in self._parameters if each.kind in (Out, Zeroed)}
        passed = [each for each in signature.parameters.values() if each.name not in results]
        self._signature, self._output_count = signature.replace(parameters=passed), len(results)
        self._recorded = functools.lru_cache(_MOST_RECORDINGS, typed=True)(self._record)

    def __call__(
        self,
        /,
        *args: Any,
        outputs: Sequence[Output] = (),
        groups: int | None = None,
        threads: int | None = None,
        device: DeviceLike | None = None,
        **kwargs: Any,
    ) -> tuple[sb.Array, ...]:
        """Runs the kernel now, or adds it to the function being compiled.

        Args:
            args: For the parameters other than `Out` and `Zeroed`.
            outputs: For each of those, `(shape, dtype)` or an array that has them.
            groups: How many groups run.
            threads: In place of `groups`, the fewest groups that hold this many threads.
            device: Needed only if no argument is an array.

        Returns:
            The `Out`, `Zeroed` and `InOut` arrays, in the order of their parameters.
        """
        if threads is not None and groups is None:
            groups = (threads + self.group_size - 1) // self.group_size
        elif threads is not None or groups is None:
            raise errors.TypeError(f"{self._body.__name__}: a call needs either groups or threads")
        recorded, operands, shapes = self._bind(args, kwargs, outputs)
        return recorded.run(operands, shapes, groups, device)

    def source(self, target: str, /, *args: Any, outputs: Sequence[Output] = (), **kwargs: Any) -> str:
        """The text for "llvm", "cuda", "hip", "metal" or "wgsl", on any machine."""
        return self._bind(args, kwargs, outputs)[0].source(target)

    def _bind(
        self, args: Any, kwargs: Any, outputs: Sequence[Output]
    ) -> tuple[_core._Kernel, list[Any], list[Any]]:
        name = self._body.__name__
        try:
            bound = self._signature.bind(*args, **kwargs)
        except TypeError as error:
            raise errors.TypeError(f"{name}: {error}") from None
        bound.apply_defaults()
        if not isinstance(outputs, list | tuple) or len(outputs) != self._output_count:
            raise errors.ValueError(f"{name}: outputs must be a list of {self._output_count}")

        key: list[Any] = []
        operands, shapes, remaining = [], [], iter(outputs)
        for parameter, kind, wanted in self._parameters:
            given: Any = next(remaining) if kind in (Out, Zeroed) else bound.arguments[parameter]
            if kind is None:
                if not _can_be_constant(given := _core._concrete(given)):
                    raise errors.TypeError(
                        f"{name}: the constant {parameter!r} cannot be a {type(given).__name__}"
                    )
                key.append(given)
                continue
            if kind is Value:
                operands.append(given.item() if isinstance(given, np.generic) else given)
                dtype = wanted or _dtype_of_number(given)
            elif kind in (In, InOut):
                operands.append(sb.asarray(given))
                dtype = operands[-1].dtype
            else:
                like = (given.shape, given.dtype) if hasattr(given, "shape") else given
                if not isinstance(like, tuple | list) or len(like) != 2:
                    raise errors.TypeError(
                        f"{name}: the output for {parameter!r} is no (shape, dtype) or array"
                    )
                shapes.append(like[0])
                dtype = sb.result_type(like[1])
            if wanted not in (None, dtype):
                raise errors.TypeError(f"{name}: {parameter!r} must be of {wanted}, not {dtype}")
            key.append(dtype)
        # The spellings tell 0.0 from -0.0, which are equal.
        return self._recorded(repr(key), *key), operands, shapes

    def _record(self, _spelling: str, *key: Any) -> _core._Kernel:
        def declare(kind: Any, known: Any) -> Any:
            if kind is Value:
                return wrap(_core._Handle.scalar_argument(known))
            return known if kind is None else kind(0, known)

        def run() -> None:
            pairs = zip(self._parameters, key, strict=True)
            body: Callable[..., object] = self._body
            if body(**{each.name: declare(each.kind, known) for each, known in pairs}) is not None:
                raise errors.TypeError(
                    f"{body.__name__}: a kernel returns nothing; it writes to its Out parameters"
                )

        return _core._Kernel(run, self.group_size, self._checked, self._body.__name__)


@overload
def kernel(body: Callable[..., None], /, *, group_size: int = ..., checked: bool = ...) -> Kernel: ...
@overload
def kernel(*, group_size: int = ..., checked: bool = ...) -> Callable[[Callable[..., None]], Kernel]: ...
def kernel(
    body: Callable[..., None] | None = None, /, *, group_size: int = 256, checked: bool = False
) -> Any:
    """Make a kernel of a function that every thread of a launch runs.

    Annotations say what each parameter is: `In`, `Out`, `Zeroed` or `InOut` for an array, and `Value`, `Int`
    or `Long` for a number. `Annotated[In, sb.float32]` fixes a dtype; otherwise the call gives it. A
    parameter of any other type is a constant.

    Args:
        group_size: Threads in a group. Every device runs 256.
        checked: Skip an access that is out of bounds, and report an IndexError. Otherwise it is undefined.

    Example:
        >>> from samebits import lang
        >>> @lang.kernel
        ... def squares(out: lang.Out) -> None:
        ...     i = lang.global_index()
        ...     with lang.if_(i < out.size):
        ...         out[i] = i * i
        >>> squares(outputs=[(4, sb.int32)], threads=4)[0].tolist()
        [0, 1, 4, 9]
    """
    if body is None:
        return functools.partial(kernel, group_size=group_size, checked=checked)
    if not inspect.isfunction(body):
        raise errors.TypeError(f"kernel takes a function, but got {type(body).__name__}")
    if not isinstance(group_size, int) or not 1 <= group_size <= 1024:
        raise errors.ValueError(f"a group has 1 to 1024 threads, not {group_size!r}")
    return Kernel(body, group_size, bool(checked))
