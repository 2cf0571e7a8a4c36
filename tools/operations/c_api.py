"""Writes the table in which `samebits_apply` finds an operation. src/interop/arguments.h converts values."""

from __future__ import annotations

from .cpp import preamble
from .description import Operation, Section


def write(sections: list[Section]) -> str:
    rows = [_row(each) for section in sections for each in section.operations if each.comment.in_c]
    lines = [
        *preamble("interop/arguments.h", sections),
        "std::span<const samebits::interop::Operation> samebits::interop::declared_operations() {",
        "  static constexpr Operation kOperations[] = {",
        *rows,
        "  };",
        "  return kOperations;",
        "}",
    ]
    return "\n".join(lines) + "\n"


def _row(operation: Operation) -> str:
    values = [
        f"arguments.get<{each.type}>({position}{'' if each.default is None else ', ' + each.default})"
        for position, each in enumerate(operation.inputs)
    ]
    using = f"      using namespace {operation.scope};\n" if operation.namespace else ""
    return (
        f'    {{"{operation.c_name}", {operation.required}, {len(values)}, '
        f"[](Arguments{' arguments' if values else ''}) {{\n"
        f"{using}      return to_value({operation.call(values)});\n    }}}},"
    )
