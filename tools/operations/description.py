"""What the public headers say about the operations, as data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from inspect import Signature


class DescriptionError(Exception):
    """A declaration or a comment that does not have the expected form."""


@dataclass
class Comment:
    """A `///` comment, taken apart."""

    text: str = ""
    parameters: dict[str, str] = field(default_factory=dict)
    python_parameters: dict[str, str] = field(default_factory=dict)
    python_lines: list[str] = field(default_factory=list)
    in_c: bool = True
    example: str = ""


@dataclass(frozen=True)
class Parameter:
    type: str
    """Without `const` and `&`."""
    name: str
    default: str | None = None
    about: str = ""
    fields: tuple[Parameter, ...] = ()
    """Those of a struct of options, which other languages pass one by one."""

    @property
    def is_optional(self) -> bool:
        return self.type.startswith("std::optional<")


@dataclass(frozen=True)
class PythonFunction:
    name: str
    signature: Signature
    """A method's begins with `self`. Its parameters match the operation's inputs by position."""
    takes_none: frozenset[str]
    is_method: bool = False
    is_adapted: bool = False
    """Whether it calls the adapter of its name, and not the C++ function."""


@dataclass
class Operation:
    """One declaration. Each overload is an operation."""

    namespace: str
    """The one within `samebits`, if any."""
    name: str
    declaration: str
    parameters: list[Parameter]
    comment: Comment
    python: list[PythonFunction] = field(default_factory=list)

    @property
    def inputs(self) -> list[Parameter]:
        """The parameters, with a struct of options replaced by its fields."""
        return [each for parameter in self.parameters for each in parameter.fields or [parameter]]

    @property
    def required(self) -> int:
        return sum(parameter.default is None for parameter in self.inputs)

    @property
    def c_name(self) -> str:
        return f"{self.namespace}_{self.name}" if self.namespace else self.name

    @property
    def scope(self) -> str:
        return f"samebits::{self.namespace}" if self.namespace else "samebits"

    def call(self, inputs: Iterable[str]) -> str:
        """The C++ call, given an expression for each input."""
        values = iter(inputs)
        arguments = [
            "{" + ", ".join(next(values) for _ in parameter.fields) + "}"
            if parameter.fields
            else next(values)
            for parameter in self.parameters
        ]
        return f"{self.scope}::{self.name}({', '.join(arguments)})"

    def explain(self, function: PythonFunction | None = None) -> tuple[str, dict[str, str]]:
        """The text, and the words on each parameter, with the parameters' names in `function` or in C++."""
        about = {parameter.name: parameter.about for parameter in self.inputs if parameter.about}
        if function is None:
            return self.comment.text, about
        names = list(function.signature.parameters)
        renamed = {parameter.name: names[i] for i, parameter in enumerate(self.inputs[: len(names)])}

        def rename(text: str) -> str:
            def in_code(code: re.Match[str]) -> str:
                return re.sub(r"\b\w+\b(?!\()", lambda word: renamed.get(word[0], word[0]), code[0])

            return re.sub(r"`[^`]*`", in_code, text)

        about = {renamed.get(name, name): rename(text) for name, text in about.items()}
        about |= self.comment.python_parameters
        return rename(self.comment.text), {name: about[name] for name in names if name in about}


@dataclass
class Group:
    """The operations under one `##` heading, or before the first. Its text holds for each of them."""

    title: str
    comment: Comment
    operations: list[Operation] = field(default_factory=list)


@dataclass
class Section:
    """One header."""

    header: str
    """As it is included."""
    title: str
    comment: Comment
    groups: list[Group]

    @property
    def operations(self) -> Iterator[Operation]:
        return (operation for group in self.groups for operation in group.operations)
