"""Reads the operations from the public headers. It knows only the plain C++ that they are declared in."""

from __future__ import annotations

import dataclasses
import re
from pathlib import Path

from .description import Comment, DescriptionError, Group, Operation, Parameter, Section
from .signatures import python_functions

TITLE = re.compile(r"^/// # ", re.MULTILINE)
EXPORTED_FUNCTION = re.compile(r"^(?!class|struct|[\s/#]).*\bSAMEBITS_API\b|^SAMEBITS_API\b", re.MULTILINE)
DECLARATION = re.compile(r"SAMEBITS_API (?P<whole>[\w:<>, ]+ (?P<name>\w+)\((?P<parameters>.*)\));")
PARAMETER = re.compile(
    r"(?:const (?P<referred>[\w:<>, ]+)&|(?P<type>[\w:<>, ]+)) (?P<name>\w+)"
    r"(?: = (?P<default>.+)|(?P<braces>\{\}))?"
)


def read_headers(include: Path) -> list[Section]:
    """A header holds operations if it has a `/// # Title` line. Those in ops/ must, and they come first."""
    sections = []
    names = _Names()
    for path in sorted(include.rglob("*.h"), key=lambda path: (path.parent.name != "ops", path)):
        text = path.read_text(encoding="utf-8")
        if TITLE.search(text) or (path.parent.name == "ops" and EXPORTED_FUNCTION.search(text)):
            reader = _Reader(path.relative_to(include).as_posix(), text, names)
            try:
                sections.append(reader.read())
            except DescriptionError as error:
                raise DescriptionError(f"{path}:{reader.start}: {error}") from None
    return sections


class _Names:
    """Keeps two declarations from claiming one call."""

    def __init__(self) -> None:
        self.python: set[tuple[str, str]] = set()
        self.c_counts: dict[str, set[int]] = {}

    def claim(self, operation: Operation) -> None:
        for function in operation.python:
            key = ("Array" if function.is_method else operation.namespace, function.name)
            if key in self.python:
                raise DescriptionError(
                    f"Python already has `{function.name}`; give all overloads but one `@python none`"
                )
            self.python.add(key)
        if operation.comment.in_c:
            taken = self.c_counts.setdefault(operation.c_name, set())
            counts = set(range(operation.required, len(operation.inputs) + 1))
            if counts <= taken:
                raise DescriptionError(
                    f"earlier overloads take every C call of `{operation.c_name}`; give one `@c none`"
                )
            taken |= counts


class _Reader:
    def __init__(self, header: str, text: str, names: _Names) -> None:
        self.header = header
        self.names = names
        self.lines = enumerate(text.splitlines(), start=1)
        self.start = 1
        """The first line of the declaration, with its comment, that is being read."""
        self.section: Section | None = None
        self.namespaces: list[str] = []
        self.options: dict[str, tuple[Parameter, ...]] = {}

    def read(self) -> Section:
        comment: list[str] = []
        for number, line in self.lines:
            if not comment:
                self.start = number
            if line.startswith("///"):
                comment.append(line[4:])
                continue
            if comment and comment[0].startswith("#"):
                self.heading(comment)
                comment = []
            if match := re.fullmatch(r"namespace ([\w:]+) \{", line):
                self.namespaces.append(match[1])
            elif line.startswith("}  // namespace"):
                self.namespaces.pop()
            elif match := re.fullmatch(r"struct (\w+Options) \{", line):
                self.options[match[1]] = self.fields()
            elif EXPORTED_FUNCTION.match(line) and "detail" not in "::".join(self.namespaces).split("::"):
                self.operation(self.statement(line), comment)
            comment = []
        if self.namespaces:
            raise DescriptionError("each namespace must end with `}  // namespace` and its name")
        if self.section is None:
            raise DescriptionError("the `/// # Title` line must begin its comment")
        return self.section

    def heading(self, lines: list[str]) -> None:
        level, _, title = lines[0].partition(" ")
        comment = _comment(lines[1:])
        if level == "#" and self.section is None:
            self.section = Section(self.header, title, comment, [Group("", Comment())])
        elif level == "##" and self.section is not None:
            self.section.groups.append(Group(title, comment))
        else:
            raise DescriptionError("a header has one `/// # Title`, and then any number of `/// ## Title`")

    def statement(self, text: str) -> str:
        """The text from this line to the next semicolon, as one line."""
        while ";" not in text:
            text += " " + next(self.lines, (0, ";"))[1]
        return " ".join(text.partition("//")[0].split()).replace("( ", "(")

    def fields(self) -> tuple[Parameter, ...]:
        fields: list[Parameter] = []
        comment: list[str] = []
        for number, line in self.lines:
            self.start = number
            if line == "};":
                break
            if line.startswith("  ///"):
                comment.append(line[6:])
            elif line:
                field = _parameter(self.statement(line).removesuffix(";"))
                if field.default is None:
                    raise DescriptionError(f"the option `{field.name}` needs a default")
                fields.append(dataclasses.replace(field, about=" ".join(comment)))
                comment = []
        return tuple(fields)

    def operation(self, statement: str, lines: list[str]) -> None:
        if self.section is None:
            raise DescriptionError("a header of operations needs a `/// # Title` comment before the first")
        match = DECLARATION.fullmatch(statement)
        if match is None:
            raise DescriptionError(f"expected `SAMEBITS_API Result name(parameters);`, but got `{statement}`")
        scope = re.fullmatch(r"samebits(?:::(\w+))?", "::".join(self.namespaces))
        if scope is None:
            raise DescriptionError("an operation belongs in `samebits`, or in a namespace directly within it")
        comment = _comment(lines)
        if not comment.text:
            raise DescriptionError(f"`{match['name']}` needs a `///` comment that says what it does")

        group = self.section.groups[-1]
        about = self.section.comment.parameters | group.comment.parameters | comment.parameters
        parameters = [
            dataclasses.replace(each, about=about.get(each.name, ""), fields=self.options.get(each.type, ()))
            for each in map(_parameter, _split(match["parameters"]))
        ]
        if unknown := set(comment.parameters) - {parameter.name for parameter in parameters}:
            raise DescriptionError(f"`@param {min(unknown)}`: `{match['name']}` has no such parameter")

        operation = Operation(scope[1] or "", match["name"], match["whole"], parameters, comment)
        operation.python = python_functions(operation)
        self.names.claim(operation)
        group.operations.append(operation)


def _split(parameters: str) -> list[str]:
    """Cuts at the commas that no bracket encloses."""
    parts, depth = [""], 0
    for character in parameters:
        depth += (character in "<({") - (character in ">)}")
        if character == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts if part]


def _parameter(text: str) -> Parameter:
    match = PARAMETER.fullmatch(text)
    if match is None:
        raise DescriptionError(f"expected `Type name` or `const Type& name`, but got `{text}`")
    return Parameter(match["referred"] or match["type"], match["name"], match["default"] or match["braces"])


def _comment(lines: list[str]) -> Comment:
    """The text comes first, then the tags, whose further lines are indented, and last the example."""
    rest, prompt, example = "\n".join(["", *lines]).partition("\n>>> ")
    text, *tags = rest.split("\n@")
    paragraphs = [" ".join(paragraph.split()) for paragraph in text.strip().split("\n\n")]
    comment = Comment("\n\n".join(paragraphs), example=(prompt + example).strip())
    for tag in tags:
        if re.search(r"\n\S", tag):
            raise DescriptionError("text goes before the tags, and a tag's further lines are indented")
        kind, *words = tag.split() or [""]
        if kind in ("param", "pyparam") and len(words) > 1:
            about = comment.parameters if kind == "param" else comment.python_parameters
            about[words[0]] = " ".join(words[1:])
        elif kind == "python" and words:
            comment.python_lines.append(" ".join(words))
        elif kind == "c" and words == ["none"]:
            comment.in_c = False
        else:
            raise DescriptionError(
                "expected `@param NAME TEXT`, `@pyparam NAME TEXT`, `@python SIGNATURE`, `@python none` or "
                f"`@c none`, but got `@{tag.strip()}`"
            )
    return comment
