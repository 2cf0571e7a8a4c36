"""Derivatives of functions of trees, with JAX's signatures."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from samebits import _core, errors
from samebits._core import Array, Device, Quantized
from samebits._dtypes import isdtype
from samebits._trees import Form, Returned, is_array, is_numeric, pair


def checked_function(caller: str, function: Any) -> None:
    if not callable(function):
        raise errors.TypeError(f"{caller} takes a function, but got {type(function).__name__}")


def _is_opaque(leaf: Any) -> bool:
    """Such an object may hold floats, and would come back as its own derivative."""
    is_setting = isinstance(leaf, str | bytes | enum.Enum | _core.DType | Device | Quantized | None)
    # A model can be called too, but only a function has a name of its own.
    is_function = callable(leaf) and hasattr(leaf, "__name__")
    return not (is_setting or is_function or is_numeric(leaf))


def _not_a_tree(path: str, leaf: Any) -> errors.TypeError:
    return errors.TypeError(
        f"{path} is a {type(leaf).__name__}, which is neither an array nor a container; "
        "make its class a dataclass, or see register_pytree_node"
    )


class _Flat:
    """A function of trees as one of lists of arrays, whose auxiliary results come last."""

    def __init__(self, caller: str, function: Callable[..., Any], primals: Any, has_aux: bool) -> None:
        self.caller, self.function, self.has_aux = caller, function, has_aux
        self.form = Form.of(primals, lambda leaf: is_numeric(leaf) and not isinstance(leaf, bool))
        self.primals = self.form.arrays(primals, f"{caller}: argument ")
        for path, _, leaf in self.form.match(primals, f"{caller}: args"):
            if _is_opaque(leaf):
                raise _not_a_tree(path, leaf)
        self.main, self.aux = Returned(), Returned()
        self.main_count = 0

    def __call__(self, arrays: Sequence[Array]) -> list[Array]:
        result, aux = self.function(self.form.build(arrays)), None
        if self.has_aux:
            result, aux = pair(result, f"{self.caller}: with has_aux, the function must give a pair")
        main = self.main.take(result)
        self.main_count = len(main)
        return main + self.aux.take(aux, is_array)

    def results(self, arrays: Iterable[Array]) -> tuple[Any, ...]:
        supply = iter(arrays)
        main, aux = self.main.form.build(supply), self.aux.form.build(supply)
        return (main, aux) if self.has_aux else (main,)


def value_and_grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., tuple[Any, Any]]:
    """A function that gives the result of `fun`, a float scalar, and its gradient.

    Args:
        argnums: The position of the argument, a tree of floats, whose form the gradient has. A sequence of
            them gives a tuple of gradients.
        has_aux: `fun` gives a pair, of which only the first is differentiated.

    Example:
        >>> value, gradient = sb.value_and_grad(lambda p: p["w"] * p["w"] + p["b"])({"w": 3.0, "b": 1.0})
        >>> float(value), sb.tree_map(float, gradient)
        (10.0, {'w': 6.0, 'b': 1.0})
    """
    checked_function("grad", fun)
    positions = list(argnums) if isinstance(argnums, tuple | list) else [argnums]

    @functools.wraps(fun, updated=())
    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        chosen = {
            i % len(args): args[i] for i in positions if isinstance(i, int) and -len(args) <= i < len(args)
        }
        if len(chosen) != len(positions):
            raise errors.TypeError(
                f"grad: argnums is {argnums!r}, but must name distinct ones of the {len(args)} "
                "positional arguments"
            )

        def of_chosen(traced: dict[int, Any]) -> Any:
            result = fun(*(traced.get(i, each) for i, each in enumerate(args)), **kwargs)
            value = (
                pair(result, "grad: with has_aux, the function must give a pair")[0] if has_aux else result
            )
            if not is_numeric(value):
                remedy = "; pass has_aux=True" if isinstance(value, tuple) and not has_aux else ""
                raise errors.TypeError(
                    f"grad: the function must give a float scalar, but gives a {type(value).__name__}{remedy}"
                )
            return result

        flat = _Flat("grad", of_chosen, chosen, has_aux)
        _check_floats(flat, chosen)
        results, gradients = _core._value_and_grad(flat, flat.primals)
        values, trees = flat.results(results), tuple(flat.form.build(gradients).values())
        return values if has_aux else values[0], trees if isinstance(argnums, tuple | list) else trees[0]

    return both


def _check_floats(flat: _Flat, chosen: dict[int, Any]) -> None:
    for path, primal in zip(flat.form.slots(chosen, "args"), flat.primals, strict=True):
        if not isdtype(primal.dtype, "real floating"):
            raise errors.TypeError(f"grad: {path} is {primal.dtype.name}, and only floats have gradients")
    # A setting may sit within an argument, but one that is the whole of it means a wrong `argnums`.
    for position, tree in chosen.items():
        if tree is not None and not is_numeric(tree) and _core._items_of(tree) is None:
            raise _not_a_tree(f"grad: args[{position}]", tree)


def grad(
    fun: Callable[..., Any], argnums: int | Sequence[int] = 0, has_aux: bool = False
) -> Callable[..., Any]:
    """As `value_and_grad`, for the gradient alone. With `has_aux`, the auxiliary result comes second.

    Example:
        >>> float(sb.grad(sb.grad(lambda x: x * x * x))(2.0))
        12.0
    """
    both = value_and_grad(fun, argnums, has_aux)

    @functools.wraps(fun, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, gradients = both(*args, **kwargs)
        return (gradients, value[1]) if has_aux else gradients

    return gradient


def vjp(fun: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`fun(*primals)`, and a function from a cotangent of that to a tuple with one for each primal.

    Args:
        has_aux: `fun` gives a pair, whose second is returned as a third result.

    Example:
        >>> _, pull_back = sb.vjp(lambda x: x[::-1] * 2, sb.ones(2))
        >>> pull_back(sb.asarray([1.0, 3.0]))[0].tolist()
        [6.0, 2.0]
    """
    checked_function("vjp", fun)
    flat = _Flat("vjp", lambda trees: fun(*trees), primals, has_aux)
    results, flat_pull_back = _core._vjp(flat, flat.primals)

    def pull_back(cotangent: Any) -> Any:
        given = flat.main.form.arrays_like(cotangent, "vjp: the cotangent", results[: flat.main_count])
        return flat.form.build(flat_pull_back(given))

    value, *aux = flat.results(results)
    return value, pull_back, *aux


def jvp(
    fun: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any], has_aux: bool = False
) -> tuple[Any, ...]:
    """`fun(*primals)`, and its derivative along `tangents`, which have the primals' form.

    Args:
        has_aux: `fun` gives a pair, whose second is returned as a third result.

    Example:
        >>> sb.tree_map(float, sb.jvp(lambda x, y: x * y, (2.0, 5.0), (1.0, 0.0)))
        (10.0, 5.0)
    """
    checked_function("jvp", fun)
    if not isinstance(primals, tuple | list):
        raise errors.TypeError(
            f"jvp: the primals must be a tuple or a list, but are a {type(primals).__name__}"
        )
    flat = _Flat("jvp", lambda trees: fun(*trees), primals, has_aux)
    given = flat.form.arrays_like(tangents, "jvp: tangents", flat.primals)
    results, changes = _core._jvp(flat, flat.primals, given)
    value, *aux = flat.results(results)
    return value, flat.main.form.build(changes), *aux


def stop_gradient(x: Any, /) -> Any:
    """The same tree, whose arrays every derivative takes for constants.

    Example:
        >>> float(sb.grad(lambda x: x * sb.stop_gradient({"w": x})["w"])(3.0))
        3.0
    """
    form = Form.of(x, is_array)
    return form.build(map(_core._stop_gradient, form.arrays(x, "stop_gradient: x")))
