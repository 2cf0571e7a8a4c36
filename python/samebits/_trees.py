"""Trees of arrays, as `compile` and the transforms take them."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from samebits import _core, errors
from samebits._core import Array
from samebits._creation import asarray

Class = TypeVar("Class")


def is_array(leaf: Any) -> bool:
    return _core._is_array_like(leaf)


def is_number(leaf: Any) -> bool:
    return isinstance(leaf, int | float) and not is_array(leaf)


def is_numeric(leaf: Any) -> bool:
    return is_array(leaf) or is_number(leaf)


def is_present(leaf: Any) -> bool:
    return leaf is not None


@dataclasses.dataclass(frozen=True, eq=False)
class Form:
    """How a tree nests. It has slots for some of the leaves, and keeps the others."""

    container: type | None = None
    branches: tuple[tuple[Any, Form], ...] = ()
    is_slot: bool = False
    kept: Any = None

    @staticmethod
    def of(tree: Any, takes: Callable[[Any], bool], is_leaf: Callable[[Any], bool] | None = None) -> Form:
        if is_leaf is not None and is_leaf(tree):
            return Form(is_slot=True)
        items = _core._items_of(tree)
        if items is not None:
            return Form(type(tree), tuple((key, Form.of(value, takes, is_leaf)) for key, value in items))
        return Form(is_slot=True) if takes(tree) else Form(kept=tree)

    def build(self, leaves: Iterable[Any], kept: Callable[[Any], Any] = lambda leaf: leaf) -> Any:
        """The tree with these in its slots."""
        supply = iter(leaves)
        if self.container is None:
            return next(supply) if self.is_slot else kept(self.kept)
        items = [(key, branch.build(supply, kept)) for key, branch in self.branches]
        return _core._make_container(self.container, items)

    def slots(self, tree: Any, name: str, spreads: Callable[[Any], bool] | None = None) -> dict[str, Any]:
        """What another tree has in each slot, by its path from `name`.

        A leaf of it for which `spreads` holds stands for all the leaves of a container.
        """
        return {path: value for path, leaf, value in self.match(tree, name, spreads) if leaf.is_slot}

    def match(
        self, tree: Any, path: str, spreads: Callable[[Any], bool] | None = None
    ) -> Iterator[tuple[str, Form, Any]]:
        """For each leaf, slot or kept: its path, its form, and what another tree has there."""
        if self.container is None:
            yield path, self, tree
            return
        keys = [key for key, _ in self.branches]
        items = _core._items_of(tree)
        if items is None and spreads is not None and spreads(tree):
            values = [tree] * len(keys)
        elif items is not None and [key for key, _ in items] == keys:
            values = [value for _, value in items]
        elif items is not None and len(items) == len(keys) and all(key in keys for key, _ in items):
            values = list(map(dict(items).__getitem__, keys))
        else:
            found = "" if items is None else f" with the keys {[key for key, _ in items]}"
            raise errors.TypeError(
                f"{path} must be a {self.container.__name__} with the keys {keys}, "
                f"but is a {type(tree).__name__}{found}"
            )
        for (key, branch), value in zip(self.branches, values, strict=True):
            yield from branch.match(value, f"{path}[{key!r}]", spreads)

    def arrays(self, tree: Any, name: str) -> list[Array]:
        return [as_array(leaf, path) for path, leaf in self.slots(tree, name).items()]

    def arrays_like(self, tree: Any, name: str, models: Iterable[Array]) -> list[Array]:
        """A number takes the dtype and shape of its model."""
        pairs = zip(self.slots(tree, name).items(), models, strict=True)
        return [
            _core.full_like(model, leaf) if is_number(leaf) else as_array(leaf, path)
            for (path, leaf), model in pairs
        ]


def as_array(leaf: Any, path: str) -> Array:
    if not is_numeric(leaf):
        raise errors.TypeError(f"{path} must be an array or a number, but is a {type(leaf).__name__}")
    return asarray(leaf)


class Returned:
    """The form of what a traced function gave, which is known once that has run."""

    form: Form

    def take(self, tree: Any, takes: Callable[[Any], bool] = is_numeric) -> list[Array]:
        self.form = Form.of(tree, takes)
        return self.form.arrays(tree, "the result")


def pair(value: Any, description: str) -> tuple[Any, Any]:
    if not isinstance(value, tuple | list) or len(value) != 2:
        length = f" of {len(value)}" if isinstance(value, tuple | list) else ""
        raise errors.TypeError(f"{description}, but gives a {type(value).__name__}{length}")
    return value[0], value[1]


def tree_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves of nested containers, in their own order. None is not a leaf."""
    return list(Form.of(tree, is_present, is_leaf).slots(tree, "").values())


def tree_map(
    function: Callable[..., Any], tree: Any, *rest: Any, is_leaf: Callable[[Any], bool] | None = None
) -> Any:
    """The same containers around `function` of each leaf, and of what the other trees have in its place.

    Args:
        is_leaf: Tells the containers that are not to be opened.

    Example:
        >>> sb.tree_map(lambda w, g: w - g, {"a": 3, "b": [2, None]}, {"b": [1, None], "a": 1})
        {'a': 2, 'b': [1, None]}
    """
    form = Form.of(tree, is_present, is_leaf)
    columns = [form.slots(each, f"tree_map: tree {i}").values() for i, each in enumerate((tree, *rest))]
    return form.build([function(*leaves) for leaves in zip(*columns, strict=True)])


def register_pytree_node(
    cls: type[Class],
    flatten: Callable[[Class], tuple[Iterable[Any], Any]],
    unflatten: Callable[[Any, tuple[Any, ...]], Class],
) -> None:
    """Make the instances of a class containers, for `compile` and the transforms.

    Args:
        flatten: Gives an instance's children, and hashable auxiliary data. Each value of that has a trace.
        unflatten: Makes an instance from the auxiliary data and children, which may be traced values.

    Example:
        >>> class Scaled:
        ...     def __init__(self, weight, unit):
        ...         self.weight, self.unit = weight, unit
        >>> sb.register_pytree_node(Scaled, lambda s: ([s.weight], s.unit), lambda unit, c: Scaled(*c, unit))
        >>> float(sb.grad(lambda s: s.weight**2)(Scaled(3.0, "m")).weight)
        6.0
    """
    if not isinstance(cls, type) or not callable(flatten) or not callable(unflatten):
        raise errors.TypeError("register_pytree_node takes a class and two functions")
    if cls in (tuple, list, dict, str, int, float, bool, type(None)) or issubclass(
        cls, Array | _core.Quantized
    ):
        raise errors.ValueError(f"register_pytree_node: {cls.__name__} cannot be registered")
    _core._register_class(cls, flatten, unflatten)
