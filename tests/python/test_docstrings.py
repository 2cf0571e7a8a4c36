"""Everything public in Python explains itself to `help` and `inspect`, and its examples hold."""

import doctest
import importlib
import inspect
import pickle
import pkgutil
import typing

import pytest
from support import require_module

import samebits as sb


def is_ours(member):
    return (getattr(member, "__module__", None) or "").startswith("samebits")


def members(path, owner):
    """Each public function, class, method and property of a module or a class, by its path."""
    for name in dir(owner):
        member = getattr(owner, name, None)
        if name.startswith("_") and not name.startswith("__array"):
            continue
        if typing.get_origin(member) is typing.Annotated:  # an alias
            continue
        if isinstance(member, property) or (callable(member) and is_ours(member)):
            yield f"{path}.{name}", member
            if inspect.isclass(member) and inspect.ismodule(owner):
                yield from members(f"{path}.{name}", member)


MODULES = ["samebits"] + [
    f"samebits.{each.name}" for each in pkgutil.iter_modules(sb.__path__) if each.name[0] != "_"
]
FROM_RESULTS = [
    type(each) for each in (sb.finfo(sb.float32), sb.iinfo(sb.int8), sb.__array_namespace_info__())
]


def public(module_name):
    if module_name == "samebits.torch":
        require_module("torch")
    module = importlib.import_module(module_name)
    found = {module_name: module, **dict(members(module_name, module))}
    for kind in FROM_RESULTS if module is sb else ():
        found |= {kind.__name__: kind, **dict(members(kind.__name__, kind))}
    return found


def prose(member):
    """The docstring, without the signature that nanobind or `dataclass` puts first."""
    text = member.__doc__ or ""
    is_signed = text.startswith(f"{getattr(member, '__name__', '')}(")
    return (text.partition("\n")[2] if is_signed else text).strip()


def test_the_search_finds_each_kind_of_member():
    names = {"sum", "Array", "Array.sum", "Array.shape", "Compiled.into", "Stats.traces", "finfo"}
    assert {f"samebits.{name}" for name in names} <= set(public("samebits"))
    assert "samebits.random.normal" in public("samebits.random")
    assert not prose(sb._core._promote)


@pytest.mark.parametrize("module", MODULES)
def test_everything_has_a_docstring(module):
    assert [path for path, member in public(module).items() if not prose(member)] == []


@pytest.mark.parametrize("module", MODULES)
def test_every_function_has_a_signature(module):
    for path, member in public(module).items():
        if callable(member) and not inspect.isclass(member):
            assert str(inspect.signature(member)) != "(*args, **kwargs)", path


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_hold(module):
    runner = doctest.DocTestRunner()
    for path, member in public(module).items():
        runner.run(doctest.DocTestParser().get_doctest(prose(member), {"sb": sb}, path, None, 0))
    assert runner.failures == 0
    assert runner.tries > 0 or module != "samebits"


def test_a_signature_has_kinds_defaults_and_types():
    x, axis, keepdims, _ = inspect.signature(sb.sum).parameters.values()
    assert (x.name, x.kind, x.annotation) == ("x", x.POSITIONAL_ONLY, "samebits.typing.ArrayLike")
    assert (axis.kind, axis.default, keepdims.default) == (axis.KEYWORD_ONLY, None, False)
    assert inspect.signature(sb.random.bits).parameters["dtype"].default is sb.uint32
    assert list(inspect.signature(sb.ones(1).squeeze).parameters) == ["axis"]
    assert list(inspect.signature(sb.Array.squeeze).parameters) == ["self", "axis"]
    assert inspect.signature(sb.compile(sb.exp)) == inspect.signature(sb.exp)


@pytest.mark.parametrize("function", [sb.sum, sb.random.normal], ids=lambda function: function.__name__)
def test_a_function_is_pickled_by_name(function):
    assert pickle.loads(pickle.dumps(function)) is function
