"""The public names of a Python module, as lines of text, and whether a signature still takes older calls."""

import ast
import dataclasses
import enum
import functools
import inspect
import re
from inspect import Parameter, Signature

BY_POSITION = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
BY_KEYWORD = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Spelled(str):
    """A default that is no literal, and is known by how it prints."""

    def __repr__(self):
        return str(self)


def parse_signature(text):
    """The parameters of `def name(...) -> result`, without their annotations."""

    def value(node):
        try:
            return Parameter.empty if node is None else ast.literal_eval(node)
        except ValueError:
            return Spelled(ast.unparse(node))

    def parameters(kind, nodes, defaults):
        return [Parameter(node.arg, kind, default=value(next(defaults, None))) for node in nodes if node]

    found = ast.parse(f"{text}: ...").body[0].args
    required = len(found.posonlyargs) + len(found.args) - len(found.defaults)
    defaults = iter([None] * required + found.defaults)
    return Signature(
        parameters(Parameter.POSITIONAL_ONLY, found.posonlyargs, defaults)
        + parameters(Parameter.POSITIONAL_OR_KEYWORD, found.args, defaults)
        + parameters(Parameter.VAR_POSITIONAL, [found.vararg], iter([]))
        + parameters(Parameter.KEYWORD_ONLY, found.kwonlyargs, iter(found.kw_defaults))
        + parameters(Parameter.VAR_KEYWORD, [found.kwarg], iter([]))
    )


def nanobind_signatures(function):
    for text, _, defaults in function.__nb_signature__:
        # \0 stands for the first default, and \=0 for one that is already text.
        for number, default in reversed(list(enumerate(defaults or ()))):
            text = text.replace(f"\\={number}", str(default)).replace(f"\\{number}", repr(default))
        yield parse_signature(text)


def signatures(function):
    """One for each overload."""
    try:
        signature = inspect.signature(function)
    except ValueError:
        return list(nanobind_signatures(function))
    if str(signature) == "(*args, **kwargs)" and hasattr(function, "__nb_signature__"):
        return list(nanobind_signatures(function))
    plain = [each.replace(annotation=Parameter.empty) for each in signature.parameters.values()]
    # A dataclass shows a default that a factory makes as <factory>.
    return [parse_signature(f"def f{Signature(plain)}".replace("<factory>", "factory"))]


def is_public(name):
    return not name.startswith("_") or name.startswith(("__array", "__version"))


def is_ours(member):
    """Not so for the methods that Python puts into an enum or a protocol."""
    return (getattr(member, "__module__", None) or "samebits").startswith("samebits")


def is_function(member):
    return callable(member) and (inspect.isroutine(member) or hasattr(member, "__nb_signature__"))


def class_lines(path, kind):
    yield path
    for base in kind.__mro__[1:]:
        if issubclass(base, Exception):
            yield f"{path} is a {base.__module__}.{base.__name__}"
    if issubclass(kind, enum.Enum):
        yield from (f"{path}.{member.name} = {member.value}" for member in kind)
    if dataclasses.is_dataclass(kind):
        yield from (f"{path}.{field.name}" for field in dataclasses.fields(kind))
    for name in {name for base in kind.__mro__ if is_ours(base) for name in vars(base)}:
        member = inspect.getattr_static(kind, name)
        if (
            name == "__init__"
            and inspect.ismethoddescriptor(member)
            and not hasattr(member, "__nb_signature__")
        ):
            continue  # nanobind's, for a class that Python cannot construct
        is_special = re.fullmatch(r"__\w+__", name) and name != "__new__"
        if is_function(member) and is_ours(member) and (is_public(name) or is_special):
            for signature in signatures(getattr(kind, name)):
                without_self = signature.replace(parameters=list(signature.parameters.values())[1:])
                yield f"{path}.{name}{without_self}"
        elif is_public(name) and name not in getattr(kind, "__members__", ()):
            yield f"{path}.{name}"


def module_lines(module):
    """Without `__all__`, what a package imports is public, and what another module imports is not."""
    for name in getattr(module, "__all__", None) or filter(is_public, vars(module)):
        member, path = getattr(module, name), f"{module.__name__}.{name}"
        if inspect.ismodule(member) or (name in imported_names(module) and not hasattr(module, "__path__")):
            continue
        if inspect.isclass(member):
            yield from class_lines(path, member)
        elif is_function(member):
            yield from (f"{path}{signature}" for signature in signatures(member))
        else:
            yield path


@functools.cache
def imported_names(module):
    imports = [node for node in ast.parse(inspect.getsource(module)).body if isinstance(node, ast.ImportFrom)]
    return {alias.asname or alias.name for node in imports for alias in node.names} - set(
        getattr(module, "__all__", ())
    )


def takes_every_call(new, old):
    """Whether every call that fits the signature `old` fits `new`, and means the same."""
    unmatched = list(new.parameters.values())
    by_position = [each for each in unmatched if each.kind in BY_POSITION]
    for position, before in enumerate(old.parameters.values()):
        if before.kind in VARIADIC:
            matches = [each for each in unmatched if each.kind == before.kind]
            if before.kind == Parameter.VAR_POSITIONAL and len(by_position) > position:
                return False  # a new parameter would take the first of them
        else:
            matches = by_position[position : position + 1] if before.kind in BY_POSITION else unmatched
        if before.kind in BY_KEYWORD:
            matches = [each for each in matches if each.kind in BY_KEYWORD and each.name == before.name]
        if not matches or (before.default is not Parameter.empty and matches[0].default != before.default):
            return False
        unmatched.remove(matches[0])
    return all(each.kind in VARIADIC or each.default is not Parameter.empty for each in unmatched)


def broken_lines(released, current):
    """Those of `released` that `current` does not keep."""

    def split(line):
        path, parenthesis, rest = line.partition("(")
        return path, parse_signature(f"def f({rest}") if parenthesis else None

    overloads = {}
    for path, signature in map(split, current):
        overloads.setdefault(path, []).append(signature)

    def is_kept(path, old):
        if old is None:
            return path in overloads
        return any(new is not None and takes_every_call(new, old) for new in overloads.get(path, []))

    return [line for line in released if not is_kept(*split(line))]
