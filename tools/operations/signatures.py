"""An operation's Python signatures: from its `@python` lines, or else from its C++ parameters."""

from __future__ import annotations

import ast
import inspect
import re
from dataclasses import dataclass

from .description import DescriptionError, Operation, Parameter, PythonFunction

LINE = re.compile(r"(?P<method>Array\.)?(?P<name>\w+)\((?P<parameters>.*)\)(?P<adapted> adapted)?")
STANDARD_NAMES = {"a": "x1", "b": "x2", "c": "x3", "axes": "axis"}


@dataclass(frozen=True)
class DType:
    """A dtype as a default value."""

    name: str

    def __repr__(self) -> str:
        return f"samebits.{self.name}"


def python_functions(operation: Operation) -> list[PythonFunction]:
    lines = operation.comment.python_lines
    if lines == ["none"]:
        return []
    if all(line.startswith("Array.") for line in lines):
        lines = [_usual_line(operation), *lines]
    functions = [_function(line, operation) for line in lines]
    names = {name for function in functions for name in function.signature.parameters}
    if unknown := set(operation.comment.python_parameters) - names:
        raise DescriptionError(f"`@pyparam {min(unknown)}`: `{operation.name}` has no such parameter")
    return functions


def is_nullable(parameter: Parameter) -> bool:
    """Whether the C++ type has a value for None."""
    return parameter.is_optional or parameter.type == "Axes"


def _usual_line(operation: Operation) -> str:
    """As in the array API standard: what is required goes by position, and the rest by keyword."""
    required, optional = [], []
    for parameter in operation.inputs:
        name = STANDARD_NAMES.get(parameter.name, parameter.name)
        if parameter.default is None:
            required.append(name)
        elif (default := _python_default(parameter)) is not None:
            optional.append(f"{name}={default}")
        else:
            raise DescriptionError(f"Python cannot spell `{parameter.default}`; add a `@python` line")
    parts = ([*required, "/"] if required else []) + (["*", *optional] if optional else [])
    return f"{operation.name}({', '.join(parts)})"


def _python_default(parameter: Parameter) -> str | None:
    """The C++ default as Python writes it, if there is a rule for that."""
    default = parameter.default or ""
    if default == "{}" and is_nullable(parameter):
        return "None"
    if default == "{}" and (parameter.type == "Shape" or parameter.type.startswith("std::vector<")):
        return "()"
    if default in ("true", "false"):
        return default.title()
    if dtype := re.fullmatch(r"DType::([A-Za-z]+\d*)", default):
        return repr(DType(dtype[1].lower()))
    return default if re.fullmatch(r'-?\d+(\.\d+)?(e-?\d+)?|"\w*"', default) else None


def _value(node: ast.expr) -> object:
    if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "samebits":
        return DType(node.attr)
    try:
        value = ast.literal_eval(node)
    except ValueError:
        value = node
    if value in (None, ()) or isinstance(value, (int, float, str)):
        return value
    raise DescriptionError(
        f"a default is None, (), a number, a string or a dtype, but not `{ast.unparse(node)}`"
    )


def _function(line: str, operation: Operation) -> PythonFunction:
    match = LINE.fullmatch(line)
    if match is None:
        raise DescriptionError(f"expected `name(...)` or `Array.name(...)`, but got `{line}`")
    source = f"def {match['name']}({'self, ' if match['method'] else ''}{match['parameters']}): ..."
    try:
        parameters, takes_none = _parameters(ast.parse(source).body[0])
        signature = inspect.Signature(parameters)
    except (SyntaxError, ValueError) as error:
        raise DescriptionError(f"`{line}` is not a Python signature: {error.args[0]}") from None
    if not match["adapted"]:
        _check_against_cpp(parameters, operation)
        takes_none |= {parameters[i].name for i, each in enumerate(operation.inputs) if each.is_optional}
    return PythonFunction(
        match["name"], signature, frozenset(takes_none), bool(match["method"]), bool(match["adapted"])
    )


def _parameters(definition: ast.stmt) -> tuple[list[inspect.Parameter], set[str]]:
    """The parameters, and the names of those that have the default None or the annotation `... | None`."""
    assert isinstance(definition, ast.FunctionDef)
    node = definition.args
    if node.kwarg is not None:
        raise DescriptionError("an operation cannot take `**` keywords")
    by_position = node.posonlyargs + node.args
    defaults = {by_position[-1 - i]: default for i, default in enumerate(reversed(node.defaults))}
    defaults |= {node.kwonlyargs[i]: default for i, default in enumerate(node.kw_defaults) if default}

    parameters, takes_none = [], set()
    for kind, arguments in (
        (inspect.Parameter.POSITIONAL_ONLY, node.posonlyargs),
        (inspect.Parameter.POSITIONAL_OR_KEYWORD, node.args),
        (inspect.Parameter.VAR_POSITIONAL, [node.vararg] if node.vararg else []),
        (inspect.Parameter.KEYWORD_ONLY, node.kwonlyargs),
    ):
        for argument in arguments:
            if argument.annotation and ast.unparse(argument.annotation) != "... | None":
                raise DescriptionError("types follow from C++, so the only annotation is `... | None`")
            default = _value(defaults[argument]) if argument in defaults else inspect.Parameter.empty
            parameters.append(inspect.Parameter(argument.arg, kind, default=default))
            if default is None or argument.annotation:
                takes_none.add(argument.arg)
    return parameters, takes_none


def _check_against_cpp(parameters: list[inspect.Parameter], operation: Operation) -> None:
    inputs = operation.inputs
    if len(parameters) != len(inputs):
        raise DescriptionError(
            f"`{operation.name}` has {len(inputs)} parameters in C++ but {len(parameters)} in Python; "
            "end the `@python` line with `adapted` if an adapter stands between them"
        )
    for position, ours in enumerate(parameters):
        theirs = inputs[position]
        if ours.name != theirs.name and ours.name in {each.name for each in inputs}:
            raise DescriptionError(f"`{ours.name}` has another position in Python than in C++")
        expected = _python_default(theirs)
        if ours.default is None:  # it stands for C++'s default
            agrees = theirs.default is not None
        elif expected is None:
            agrees = (ours.default is ours.empty) == (theirs.default is None)
        else:
            agrees = ours.default == _value(ast.parse(expected, mode="eval").body)
        if not agrees:
            raise DescriptionError(f"`{ours.name}` has another default in Python than in C++")
