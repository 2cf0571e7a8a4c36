"""Writes the crate's typed functions, which call `samebits_apply`. rust/src/parameters.rs has their types."""

from __future__ import annotations

import re

from .description import DescriptionError, Group, Operation, Parameter, Section

# What a parameter converts from, or else its exact type.
_CONVERTED = {"Operand": "Operand", "Scalar": "Number", "Dim": "Number", "Axes": "Axes", "Shape": "Shape"}
_CONVERTED["std::vector<Dim>"] = "Shape"
_EXACT = {
    "Array": "&Array",
    "Quantized": "&Weights",
    "bool": "bool",
    "int": "i32",
    "DType": "DType",
    "Device": "&Device",
    "std::string": "&str",
    "std::vector<Array>": "&[Array]",
    "std::vector<Index>": "&[Index]",
    "std::vector<int>": "&[i32]",
    "std::vector<Shape>": "&[Shape]",
    "std::vector<Padding>": "&[(i64, i64)]",
}
_RESULTS = {
    "Array": "Array",
    "Quantized": "Weights",
    "Shape": "Shape",
    "std::vector<Array>": "Vec<Array>",
    "std::pair<Array, Array>": "(Array, Array)",
    "UniqueCounts": "(Array, Array)",
    "UniqueInverse": "(Array, Array)",
    "UniqueAll": "(Array, Array, Array, Array)",
}
_PREAMBLE = """\
//! The operations. Each runs at once, or joins the trace inside `compile`.
//!
//! One with optional parameters also has a form that takes them by name:
//! `ops::sum_with(&x).axes(1).keepdims(true).call()`.

// tools/operations writes this file from the C++ headers; `./dev format` runs it.

use crate::value::apply;
use crate::{Array, Axes, DType, Device, Index, Number, Operand, Result, Shape, Value, Weights};
"""


def write(sections: list[Section]) -> str:
    parts, names = [_PREAMBLE], set()
    for group in (group for section in sections for group in section.groups):
        for operation in group.operations:
            # C tells overloads apart only by the number of arguments, so Rust has just the first.
            if operation.comment.in_c and operation.c_name not in names:
                names.add(operation.c_name)
                parts.append(_functions(operation, group))
    return "\n".join(parts)


def _type(parameter: Parameter) -> tuple[str, str]:
    """Its type in Rust, and the Value that it gives."""
    kind = parameter.type.removeprefix("std::optional<")[:-1] if parameter.is_optional else parameter.type
    if kind in _CONVERTED:
        return f"impl Into<{_CONVERTED[kind]}>", f"{parameter.name}.into().into()"
    if kind not in _EXACT:
        raise DescriptionError(f"Rust has no type for {parameter.type} {parameter.name}")
    return _EXACT[kind], f"{parameter.name}.into()"


def _default(parameter: Parameter) -> str:
    if parameter.default == "{}":
        return "Shape::default().into()" if parameter.type == "Shape" else "Value::None"
    return (
        f"({parameter.default}).into()" if str(parameter.default)[0] == "-" else f"{parameter.default}.into()"
    )


def _comment(text: str, indent: str = "") -> str:
    # Outside code, rustdoc would take brackets for links and tags.
    escaped = re.sub(r"(`[^`]*`)|[][<]", lambda found: found[1] or "\\" + found[0], text)
    return "".join(f"{indent}/// {line.strip()}".rstrip() + "\n" for line in escaped.splitlines())


def _functions(operation: Operation, group: Group) -> str:
    name = operation.c_name
    text, about = operation.explain()
    required, optional = operation.inputs[: operation.required], operation.inputs[operation.required :]
    text = text or group.comment.text or f"`{name}`, as in the array API."
    text += "".join(f"\n\n`{each.name}`: {about[each.name]}" for each in required if each.name in about)
    parameters = ", ".join(f"{each.name}: {_type(each)[0]}" for each in required)
    values = [_type(each)[1] for each in required]
    result = f"Result<{_RESULTS[operation.declaration.split(f' {operation.name}(')[0]]}>"
    code = (
        f"{_comment(text)}pub fn {'r#' * (name == 'where')}{name}({parameters}) -> {result} {{\n"
        f'    apply("{name}", vec![{", ".join(values)}])\n}}\n'
    )
    if not optional:
        return code

    builder = "".join(map(str.capitalize, name.split("_"))) + "Call"
    setters = "".join(
        f"{_comment(about.get(each.name, f'Sets `{each.name}`.'), '    ')}"
        f"    pub fn {each.name}(mut self, {each.name}: {_type(each)[0]}) -> Self {{\n"
        f"        self.0[{position}] = {_type(each)[1]};\n        self\n    }}\n"
        for position, each in enumerate(optional, len(required))
    )
    return (
        f"{code}\n/// [`{name}`], with its optional parameters by name.\n"
        f"pub fn {name}_with({parameters}) -> {builder} {{\n"
        f"    {builder}(vec![{', '.join(values + list(map(_default, optional)))}])\n}}\n\n"
        f"/// See [`{name}_with`].\n#[must_use]\npub struct {builder}(Vec<Value>);\n\n"
        f"impl {builder} {{\n{setters}"
        f"    /// Runs the operation.\n    pub fn call(self) -> {result} {{\n"
        f'        apply("{name}", self.0)\n    }}\n}}\n'
    )
