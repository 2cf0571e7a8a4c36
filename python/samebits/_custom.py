"""Functions with derivatives of their own, with JAX's signatures."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

from samebits import _core, errors
from samebits._core import Array
from samebits._derivatives import checked_function
from samebits._trees import Form, Returned, is_array, is_number, pair

Arrays = Sequence[Array]


class _WithRule:
    _is_forward: bool

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        checked_function(type(self).__name__, fun)
        functools.update_wrapper(self, fun, updated=())
        self._function, self._fixed = fun, sorted(nondiff_argnums)
        self._rules: tuple[Callable[..., Any], ...] = ()

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        kind = type(self).__name__
        if not self._rules:
            raise errors.TypeError(f"{kind}: call def{kind[-3:]} before the function")
        if kwargs or inspect.isfunction(self._function):
            bound = inspect.signature(self._function).bind(*args, **kwargs)
            bound.apply_defaults()
            if bound.kwargs:
                raise errors.TypeError(
                    f"{kind}: the rules take arguments by position, but not {[*bound.kwargs]}"
                )
            args = bound.args
        form, returned = Form.of(args, is_array), Returned()
        results = _core._with_rule(
            lambda arrays: returned.take(self._function(*form.build(arrays))),
            functools.partial(self._apply_rule, form, returned),
            self._is_forward,
            form.arrays(args, "argument "),
        )
        return returned.form.build(results)

    def _split(self, args: Sequence[Any]) -> tuple[list[Any], tuple[Any, ...]]:
        """Those that are not differentiated, and the others."""
        return [args[i] for i in self._fixed], tuple(x for i, x in enumerate(args) if i not in self._fixed)

    def _apply_rule(
        self, form: Form, returned: Returned, primals: Arrays, results: Arrays, changes: Arrays
    ) -> Arrays:
        raise NotImplementedError


class custom_jvp(_WithRule):
    """A function whose derivative is the rule given to `defjvp`, in both modes.

    Args:
        nondiff_argnums: The positions of arguments that are not differentiated. The rule gets them first.

    Example:
        >>> rounded = sb.custom_jvp(sb.round)
        >>> _ = rounded.defjvp(lambda primals, tangents: (rounded(*primals), tangents[0]))
        >>> float(sb.grad(lambda x: 3 * rounded(x))(0.4))
        3.0
    """

    _is_forward = True

    def defjvp(self, jvp: Callable[..., Any]) -> Callable[..., Any]:
        """`jvp(primals, tangents)` gives the result and its tangent, which is linear in the tangents."""
        checked_function("defjvp", jvp)
        self._rules = (jvp,)
        return jvp

    def _apply_rule(
        self, form: Form, returned: Returned, primals: Arrays, results: Arrays, changes: Arrays
    ) -> Arrays:
        fixed, free = self._split(form.build(primals))
        _, tangents = self._split(form.build(changes, lambda leaf: 0.0 if is_number(leaf) else leaf))
        _, tangent = pair(
            self._rules[0](*fixed, free, tangents), "a custom jvp must give a pair (result, tangent)"
        )
        return returned.form.arrays_like(tangent, "a custom jvp's tangent", results)


class custom_vjp(_WithRule):
    """A function whose derivative in reverse mode is the rule given to `defvjp`. It has none in forward mode.

    Args:
        nondiff_argnums: The positions of arguments that are not differentiated. `bwd` gets them first.

    Example:
        >>> clipped = sb.custom_vjp(lambda x: x)
        >>> clipped.defvjp(lambda x: (x, None), lambda _, g: (sb.clip(g, -1, 1),))
        >>> float(sb.grad(lambda x: 5 * clipped(x))(2.0))
        1.0
    """

    _is_forward = False

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives the result and residuals. `bwd(residuals, cotangent)` gives a tuple with a
        cotangent for each argument, where None stands for zeros.
        """
        checked_function("defvjp", fwd)
        checked_function("defvjp", bwd)
        self._rules = fwd, bwd

    def _apply_rule(
        self, form: Form, returned: Returned, primals: Arrays, results: Arrays, changes: Arrays
    ) -> Arrays:
        forward, backward = self._rules
        args = form.build(primals)
        fixed, free = self._split(args)
        _, residuals = pair(forward(*args), "a custom vjp's fwd must give a pair (result, residuals)")
        found = backward(*fixed, residuals, returned.form.build(changes))
        if not isinstance(found, tuple | list) or len(found) != len(free):
            raise errors.TypeError(f"a custom vjp's bwd must give a tuple of {len(free)} cotangents")
        supply, name = iter(found), "a custom vjp's cotangent "
        whole = [None if i in self._fixed else next(supply) for i in range(len(args))]
        leaves = form.slots(whole, name, spreads=lambda leaf: leaf is None).values()
        return form.arrays_like(form.build(0 if leaf is None else leaf for leaf in leaves), name, primals)
