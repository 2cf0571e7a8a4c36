"""Writes docs/api-reference.md."""

from __future__ import annotations

import textwrap

from .description import Operation, Section

INTRODUCTION = """\
<!-- Made from the comments in include/samebits by `./dev format`. Edit those. -->
# API reference

Every operation on arrays, in Python, C++ and C. [Operations](operations.md) has what they share, and
[Numerics](numerics.md) defines their bits. The text and the examples use Python's names, after
`import samebits as sb`. C calls an operation through [`samebits_apply`](embedding.md#the-c-api), and may
leave off the arguments in brackets."""


def write(sections: list[Section]) -> str:
    blocks = [INTRODUCTION, _contents(sections)]
    for section in sections:
        blocks += [f"## {section.title}", f"`#include <{section.header}>`", _fill(section.comment.text)]
        for group in section.groups:
            if group.title:
                blocks += [f"### {group.title}", _fill(group.comment.text)]
            for operation in group.operations:
                blocks += _entry(operation)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _contents(sections: list[Section]) -> str:
    rows = ["| Section | Operations |", "|---|---|"]
    for section in sections:
        names = " ".join(f"`{name}`" for name in dict.fromkeys(map(_title, section.operations)))
        rows.append(f"| [{section.title}](#{section.title.lower().replace(' ', '-')}) | {names} |")
    return "\n".join(rows)


def _title(operation: Operation) -> str:
    return _qualified(operation, operation.python[0].name if operation.python else operation.name)


def _qualified(operation: Operation, name: str) -> str:
    return f"{operation.namespace}.{name}" if operation.namespace else name


def _entry(operation: Operation) -> list[str]:
    spellings = [
        f"Python  {'Array.' + each.name if each.is_method else 'sb.' + _qualified(operation, each.name)}"
        f"{each.signature}"
        for each in operation.python
    ]
    spellings.append(f"C++     {operation.declaration}")
    if operation.comment.in_c:
        names = [each.name if each.default is None else f"[{each.name}]" for each in operation.inputs]
        spellings.append(f'C       "{operation.c_name}": {", ".join(names)}')
    lines = [textwrap.fill(line, 110, subsequent_indent=" " * 12) for line in spellings]

    text, parameters = operation.explain(operation.python[0] if operation.python else None)
    example = operation.comment.example
    return [
        f"#### `{_title(operation)}`{'' if operation.python else ' (not in Python)'}",
        "\n".join(["```text", *lines, "```"]),
        _fill(text),
        "\n".join(_fill(f"- `{name}`: {about}", indent="  ") for name, about in parameters.items()),
        example and f"```pycon\n{example}\n```",
    ]


def _fill(text: str, indent: str = "") -> str:
    return "\n\n".join(
        textwrap.fill(paragraph, 120, subsequent_indent=indent, break_on_hyphens=False)
        for paragraph in text.split("\n\n")
    )
