"""`vmap`, and loops that are not unrolled, with JAX's signatures."""

from __future__ import annotations

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from samebits import _core, errors
from samebits._core import Array
from samebits._creation import asarray
from samebits._derivatives import checked_function
from samebits._dtypes import isdtype
from samebits._trees import Form, Returned, as_array, is_array, is_number, is_numeric, is_present, pair


def _axes(form: Form, axes: Any, name: str) -> list[int | None]:
    """For each slot. An axis may stand for a whole container."""
    found = form.slots(axes, name, spreads=lambda _: True)
    for path, axis in found.items():
        if axis is not None and not (hasattr(axis, "__index__") and abs(axis) < 1 << 31):
            raise errors.TypeError(f"{path} must be an axis or None, but is {axis!r}")
    return [None if axis is None else operator.index(axis) for axis in found.values()]


def vmap(
    fun: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0, *, axis_size: int | None = None
) -> Callable[..., Any]:
    """`fun` over a batch, with the bits of a loop over it.

    Args:
        in_axes: The axis to map over, or None for what is the same for all: one for all positional arguments,
            or a tuple with one for each, or a tree of them. Keyword arguments are mapped over axis 0.
        out_axes: Likewise, where the batch goes in the results.
        axis_size: Needed only if no argument is mapped.

    Example:
        >>> sb.vmap(sb.vecdot, in_axes=(1, None))(sb.asarray([[1, 2], [3, 4]]), sb.asarray([1, 10])).tolist()
        [31, 42]
    """
    checked_function("vmap", fun)

    @functools.wraps(fun, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        form, named = Form.of(args, is_present), Form.of(kwargs, is_present)
        leaves = form.slots(args, "vmap: args") | named.slots(kwargs, "vmap: kwargs")
        axes = _axes(form, in_axes, "vmap: in_axes") + _axes(named, 0, "")
        batched = {path: axis for path, axis in zip(leaves, axes, strict=True) if axis is not None}
        returned = Returned()

        def member(arrays: Sequence[Array]) -> tuple[list[Array], list[int | None]]:
            supply = iter((leaves | dict(zip(batched, arrays, strict=True))).values())
            results = returned.take(fun(*form.build(supply), **named.build(supply)))
            return results, _axes(returned.form, out_axes, "vmap: out_axes")

        arrays = [as_array(leaves[path], path) for path in batched]
        results = _core._vmap(member, arrays, list(batched.values()), axis_size)
        return returned.form.build(results)

    return mapped


def _check_fits(leaf: Any, dtype: _core.DType, path: str) -> None:
    kind = "real floating" if isinstance(leaf, float) else "numeric"
    if is_number(leaf) and not isinstance(leaf, bool) and not isdtype(dtype, kind):
        raise errors.TypeError(
            f"{path} is {dtype.name} at one step and a number of another kind at another; give it one dtype"
        )


def _next_carries(form: Form, carry: Any, name: str, before: Sequence[Array]) -> list[Array]:
    """The body is traced once, so only what is in an array can change from step to step."""
    dtypes = (array.dtype for array in before)
    for path, leaf, new in form.match(carry, name):
        if leaf.is_slot:
            _check_fits(new, next(dtypes), path)
        elif new is not leaf.kept and (is_numeric(new) or new != leaf.kept):
            raise errors.TypeError(
                f"{path} changes from {leaf.kept!r} to {new!r}, "
                "but only arrays and numbers can change in a loop"
            )
    return form.arrays_like(carry, name, before)


class _Probed(Exception):
    """Ends a trace that has served its purpose."""


def _first_carries(
    form: Form, init: Any, step: Callable[[Any, Sequence[Array]], Any], xs: list[Array]
) -> list[Array]:
    """A number becomes what one step makes of it, as in a Python loop, where it adapts to the arrays."""
    slots = form.slots(init, "the carry")
    paths, leaves = list(slots), list(slots.values())
    carries = [asarray(leaf) for leaf in leaves]
    if not any(map(is_number, leaves)):
        return carries

    def probe(traced: Sequence[Array], slices: Sequence[Array]) -> None:
        given = [leaf if is_number(leaf) else array for leaf, array in zip(leaves, traced, strict=True)]
        for i, after in enumerate(form.slots(step(form.build(given), slices), "the next carry").values()):
            if is_number(leaves[i]) and is_array(after):
                types[i] = asarray(after).shape, asarray(after).dtype
            elif is_number(leaves[i]) and isinstance(after, float):
                types[i] = (), _core.DType.float32
        raise _Probed

    types: dict[int, tuple[tuple[int, ...], _core.DType]] = {}
    with contextlib.suppress(_Probed):
        _core._scan(probe, carries, xs, None if xs else 1, False)
    for i, (shape, dtype) in types.items():
        _check_fits(leaves[i], dtype, paths[i])
        carries[i] = _core.full(shape, leaves[i], dtype=dtype)
    return carries


def scan(
    f: Callable[[Any, Any], tuple[Any, Any]],
    init: Any,
    xs: Any = None,
    length: int | None = None,
    reverse: bool = False,
    unroll: int | bool = 1,
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`. Gives the last carry, and the
    `y` stacked. `f` is traced for one step and not unrolled, and the bits are those of the Python loop.

    Args:
        init: The first carry. Each of its arrays keeps its dtype and shape, and a number becomes an array.
        length: Needed only if `xs` has no array.
        reverse: Run from the last `x` to the first. Each `y` stays at the position of its `x`.
        unroll: JAX's hint for speed, which has no effect here.

    Example:
        >>> total, sums = sb.scan(lambda total, x: (total + x, total), 0, sb.asarray([1, 2, 3]))
        >>> int(total), sums.tolist()
        (6, [0, 1, 3])
    """
    checked_function("scan", f)
    form, slices_form, outputs = Form.of(init, is_numeric), Form.of(xs, is_present), Returned()
    sequences = slices_form.arrays(xs, "scan: xs")

    def run(carry: Any, slices: Sequence[Array]) -> tuple[Any, Any]:
        return pair(
            f(carry, slices_form.build(slices)), "scan: the function must give a pair (carry, output)"
        )

    def step(carries: Sequence[Array], slices: Sequence[Array]) -> tuple[list[Array], list[Array]]:
        carry, output = run(form.build(carries), slices)
        return _next_carries(form, carry, "scan: the next carry", carries), outputs.take(output)

    first = _first_carries(form, init, lambda carry, slices: run(carry, slices)[0], sequences)
    last, stacks = _core._scan(step, first, sequences, length, reverse)
    return form.build(last), outputs.form.build(stacks)


def while_loop(cond_fun: Callable[[Any], Any], body_fun: Callable[[Any], Any], init_val: Any) -> Any:
    """Run `value = body_fun(value)` while `cond_fun(value)` holds, without unrolling. Gives the last value.

    Example:
        >>> int(sb.while_loop(lambda n: n < 100, lambda n: 3 * n, sb.asarray(1)))
        243
    """
    checked_function("while_loop", cond_fun)
    checked_function("while_loop", body_fun)
    form = Form.of(init_val, is_numeric)
    last = _core._while_loop(
        lambda values: as_array(cond_fun(form.build(values)), "while_loop: the condition"),
        lambda values: _next_carries(
            form, body_fun(form.build(values)), "while_loop: the next value", values
        ),
        _first_carries(form, init_val, lambda value, _: body_fun(value), []),
    )
    return form.build(last)
