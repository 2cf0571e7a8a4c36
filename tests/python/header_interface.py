"""The public declarations of the C and C++ headers, as lines of text. clang does the parsing."""

import json
import re
import shutil
from dataclasses import dataclass

from support import run, skip_for_lack_of

PRIVATE_NAMESPACES = ("detail", "recording")
FUNCTIONS = ("FunctionDecl", "CXXMethodDecl", "CXXConstructorDecl", "CXXConversionDecl")
TEMPLATES = ("FunctionTemplateDecl", "ClassTemplateDecl", "VarTemplateDecl", "TypeAliasTemplateDecl")


@dataclass(frozen=True)
class Function:
    head: str
    parameters: tuple[tuple[str, str | None], ...]
    """Each one's type and default."""
    tail: str

    def line(self, required=0, count=None):
        """As if it had only `count` parameters, and the first `required` had no default."""
        shown = [
            kind if default is None or position < required else f"{kind} = {default}"
            for position, (kind, default) in enumerate(self.parameters[:count])
        ]
        return f"{self.head}({', '.join(shown)}){self.tail}"

    def __str__(self):
        return self.line()

    def earlier_forms(self):
        """The lines of the functions that can grow into this one by gaining parameters and defaults."""
        fewest, most = sum(default is None for _, default in self.parameters), len(self.parameters)
        return {
            self.line(required, count)
            for count in range(fewest, most + 1)
            for required in range(fewest, count + 1)
        }


def find_clang():
    """Not just any: how a type is spelled may change from version to version."""
    found = next(filter(None, (shutil.which(f"clang++-{version}") for version in (19, 20, 21))), None)
    return found or skip_for_lack_of("clang", "clang++-19 is not installed")


def type_of(node):
    return node["type"]["qualType"].replace("samebits::", "")


class Reader:
    def __init__(self, source):
        self.source = source

    def initializer(self, node):
        """The text of a parameter's default or of a member's initial value."""
        if "init" not in node and not node.get("hasInClassInitializer"):
            return None
        begin, end = node["range"]["begin"], node["range"]["end"]
        text = self.source[begin["offset"] : end["offset"] + end["tokLen"]].decode()
        return " ".join(re.sub(r"^[^={]*=?", "", text).split())

    def function(self, node, path):
        parameters = [each for each in node.get("inner", []) if each["kind"] == "ParmVarDecl"]
        result = "" if node["kind"] == "CXXConstructorDecl" else f" -> {type_of(node).split('(')[0].strip()}"
        qualifiers = " const" if re.search(r"\) const", type_of(node)) else ""
        if node["kind"] == "CXXConversionDecl":  # its name has the platform's spelling of the type
            path = f"{path.partition('operator')[0]}<conversion>"
        head = f"static {path}" if node.get("storageClass") == "static" else path
        return Function(
            head, tuple((type_of(each), self.initializer(each)) for each in parameters), qualifiers + result
        )

    def record(self, node, path):
        yield f"class {path}"
        for base in node.get("bases", []):
            if base["access"] == "public":
                yield f"class {path} : {type_of(base)}"
        access, fields = "private" if node["tagUsed"] == "class" else "public", 0
        for member in node.get("inner", []):
            access = member["access"] if member["kind"] == "AccessSpecDecl" else access
            if member["kind"] == "FriendDecl":
                for friend in member.get("inner", []):
                    yield from self.declarations(friend, path.rpartition("::")[0] + "::")
            elif access == "public" and member["kind"] == "FieldDecl":
                # Its position matters to a C caller and to aggregate initialisation.
                fields += 1
                yield f"{path}::{member['name']} is member {fields}, of type {type_of(member)}"
                if initial := self.initializer(member):
                    yield f"{path}::{member['name']} = {initial}"
            elif access == "public":
                yield from self.declarations(member, f"{path}::")

    def enumeration(self, node, path):
        yield f"enum {path}"
        value = -1
        for each in node.get("inner", []):
            if each["kind"] == "EnumConstantDecl":
                value = next((int(n["value"]) for n in descendants(each) if "value" in n), value + 1)
                yield f"{path}::{each['name']} = {value}"

    def declarations(self, node, scope=""):
        kind, name, inner = node["kind"], node.get("name"), node.get("inner", [])
        path = f"{scope}{name}"
        if not name or node.get("isImplicit") or node.get("explicitlyDeleted"):
            return
        if kind == "NamespaceDecl":
            for each in inner:
                yield from self.declarations(each, f"{path}::")
        elif kind in TEMPLATES:
            # The pattern comes before its instantiations.
            yield from self.declarations(next(each for each in inner if each.get("name") == name), scope)
        elif kind in FUNCTIONS:
            yield self.function(node, path)
        elif kind == "CXXRecordDecl" and node.get("completeDefinition"):
            yield from self.record(node, path)
        elif kind == "EnumDecl":
            yield from self.enumeration(node, path)
        elif kind in ("TypedefDecl", "TypeAliasDecl"):
            yield f"using {path} = {type_of(node)}"
        elif kind in ("VarDecl", "ConceptDecl"):
            yield path


def descendants(node):
    for each in node.get("inner", []):
        yield each
        yield from descendants(each)


def declarations(include, *headers):
    """Of everything named samebits that these headers of the folder `include` declare."""
    clang = find_clang(), "-std=c++20", "-x", "c++"
    # Preprocessed first, so that every offset in the syntax tree is into one text with no macros.
    source = run(*clang, "-E", "-P", "-I", include, "-", input="".join(f"#include <{h}>\n" for h in headers))
    dumping = "-Xclang", "-ast-dump=json", "-Xclang", "-ast-dump-filter=samebits"
    trees = run(*clang, "-fsyntax-only", "-w", *dumping, "-", input=source)
    reader = Reader(source.encode())
    for tree in re.split(r"(?m)^(?=\{)", trees)[1:]:
        for each in reader.declarations(json.loads(tree)):
            if not any(f"{name}::" in str(each) for name in PRIVATE_NAMESPACES):
                yield each


def broken_lines(released, current):
    """Those of `released` that the declarations `current` do not keep."""
    kept = set()
    for each in current:
        kept |= each.earlier_forms() if isinstance(each, Function) else {each}
    return [line for line in released if line not in kept]
