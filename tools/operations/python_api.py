"""Writes the Python bindings. python/bindings/convert.h converts values, and names their types."""

from __future__ import annotations

import inspect
import textwrap

from .cpp import literal, preamble
from .description import Group, Operation, PythonFunction, Section
from .signatures import DType, is_nullable

DOCSTRING_WIDTH = 76  # `help` indents by 4


def submodules(sections: list[Section]) -> list[str]:
    """A namespace within `samebits` is a module within the package."""
    return sorted(
        {each.namespace for section in sections for each in section.operations if each.python} - {""}
    )


def write(sections: list[Section]) -> str:
    lines = [
        *preamble("operations.h", sections),
        "void samebits::python::define_operations(nb::module_& module, std::string_view submodule) {",
    ]
    for namespace in ["", *submodules(sections)]:
        lines.append(f'  if (submodule == "{namespace}") {{')
        if namespace:
            lines.append(f"    using namespace samebits::{namespace};")
        lines += [
            _definition(operation, function, group)
            for section in sections
            for group in section.groups
            for operation in group.operations
            if operation.namespace == namespace
            for function in operation.python
        ]
        lines.append("  }")
    return "\n".join([*lines, "}", ""])


def _definition(operation: Operation, function: PythonFunction, group: Group) -> str:
    arguments = [
        f"{'array_class()' if function.is_method else 'module'}, {literal(function.name)}",
        f"adapters::{function.name}" if function.is_adapted else _callee(operation, function),
        literal(_signature(function)),
        literal(_docstring(operation, function, group)),
        *_annotations(function),
    ]
    return "    define(" + ",\n           ".join(arguments) + ");"


def _callee(operation: Operation, function: PythonFunction) -> str:
    """A plain function pointer, so that operations of one type share one instance of nanobind's templates."""
    parameters, values = [], []
    for position, ours in enumerate(function.signature.parameters.values()):
        theirs = operation.inputs[position]
        type_name, value = theirs.type, theirs.name
        if ours.kind == ours.VAR_POSITIONAL:
            type_name, value = f"Variadic<{type_name}>", f"{value}.items"
        elif ours.default is None and not is_nullable(theirs):
            type_name, value = (
                f"std::optional<{type_name}>",
                f"{value} ? *{value} : {type_name}({theirs.default})",
            )
        parameters.append(f"const {type_name}& {theirs.name}")
        values.append(value)
    return f"+[]({', '.join(parameters)}) {{ return {operation.call(values)}; }}"


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _signature(function: PythonFunction) -> str:
    """The `def` line, in which `{0}` stands for the result's type and `{1}` for the first parameter's."""
    parameters = []
    for number, parameter in enumerate(function.signature.parameters.values(), start=1):
        annotation = f"{{{number}}}{' | None' if parameter.name in function.takes_none else ''}"
        is_self = function.is_method and number == 1
        parameters.append(parameter if is_self else parameter.replace(annotation=_Verbatim(annotation)))
    return f"def {function.name}{inspect.Signature(parameters)} -> {{0}}"


def _annotations(function: PythonFunction) -> list[str]:
    """To nanobind, a parameter without a name is positional-only."""
    annotations = []
    is_past_star = False
    for parameter in list(function.signature.parameters.values())[function.is_method :]:
        if parameter.kind == parameter.KEYWORD_ONLY and not is_past_star:
            annotations.append("nb::kw_only()")
        is_past_star = parameter.kind in (parameter.VAR_POSITIONAL, parameter.KEYWORD_ONLY)
        text = "nb::arg()" if parameter.kind == parameter.POSITIONAL_ONLY else f'nb::arg("{parameter.name}")'
        if parameter.name in function.takes_none:
            text += ".none()"
        annotations.append(
            text if parameter.default is parameter.empty else f"{text} = {_value(parameter.default)}"
        )
    return annotations


def _value(value: object) -> str:
    if isinstance(value, DType):
        return f'dtype_named("{value.name}")'
    if isinstance(value, str):
        return literal(value)
    return {"None": "nb::none()", "()": "nb::tuple()"}.get(repr(value), repr(value).lower())


def _docstring(operation: Operation, function: PythonFunction, group: Group) -> str:
    def fill(text: str, first: str = "", rest: str = "") -> str:
        return textwrap.fill(
            text, DOCSTRING_WIDTH, initial_indent=first, subsequent_indent=rest, break_on_hyphens=False
        )

    text, parameters = operation.explain(function)
    parameters.pop("self", None)
    parts = [fill(paragraph) for paragraph in f"{text}\n\n{group.comment.text}".strip().split("\n\n")]
    if parameters:
        entries = [fill(f"{name}: {about}", " " * 4, " " * 8) for name, about in parameters.items()]
        parts.append("\n".join(["Args:", *entries]))
    if operation.comment.example:
        parts.append("Example:\n" + textwrap.indent(operation.comment.example, " " * 4))
    return "\n\n".join(parts)
