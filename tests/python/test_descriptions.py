"""tools/operations, which makes each language's entry for an operation from its declaration."""

import inspect
import operator
import re

import pytest
from support import ROOT

import samebits as sb
from tools.operations import c_api, python_api, reference, rust_api
from tools.operations.description import DescriptionError
from tools.operations.headers import read_headers

SECTIONS = read_headers(ROOT / "include")
FUNCTIONS = {
    ".".join(filter(None, ["Array" if function.is_method else operation.namespace, function.name])): function
    for section in SECTIONS
    for operation in section.operations
    for function in operation.python
}


def read(folder, body, title="/// # Title"):
    """The body begins on line 3."""
    (folder / "ops").mkdir()
    (folder / "ops/new.h").write_text(f"{title}\nnamespace samebits {{\n{body}\n}}  // namespace samebits\n")
    return read_headers(folder)


def test_the_api_reference_is_current():
    assert (ROOT / "docs/api-reference.md").read_text() == reference.write(SECTIONS), "run ./dev format"


def test_the_crate_has_the_current_operations():
    assert (ROOT / "rust/src/ops.rs").read_text() == rust_api.write(SECTIONS), "run ./dev format"


def test_each_function_has_the_described_signature():
    assert {"sum", "Array.sum", "random.normal"} <= set(FUNCTIONS)
    for name, described in FUNCTIONS.items():
        parameters = inspect.signature(operator.attrgetter(name)(sb)).parameters.values()
        plain = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
        assert str(plain) == str(described.signature), name


def test_one_declaration_gives_every_entry(tmp_path):
    sections = read(
        tmp_path,
        """struct MixOptions {
  /// How much of `b` to take.
  Scalar weight = 0.5;
  std::optional<DType> dtype{};
};

/// ## Blends
///
/// Takes floats.
/// @param axes Where to blend.

/// Between `a` and `b`, but not `a(b)`.
/// >>> sb.mix(1, 3).item()
/// 2.0
SAMEBITS_API std::pair<Array, Array> mix(const Operand& a, const Operand& b, const Axes& axes = {},
                                         const MixOptions& options = {});""",
    )
    page, table, bindings = (writer.write(sections) for writer in (reference, c_api, python_api))
    assert "sb.mix(x1, x2, /, *, axis=None, weight=0.5, dtype=None)" in page
    assert '"mix": a, b, [axes], [weight], [dtype]' in page
    assert '{"mix", 2, 5,' in table
    assert "{arguments.get<Scalar>(3, 0.5), arguments.get<std::optional<DType>>(4, {})}" in table
    assert '#include "ops/new.h"' in bindings
    assert "return samebits::mix(a, b, axes, {weight, dtype});" in bindings
    docstring = (
        r"Between `x1` and `x2`, but not `a(x2)`.\n\nTakes floats.\n\n"
        r"Args:\n    axis: Where to blend.\n    weight: How much of `x2` to take.\n\n"
        r"Example:\n    >>> sb.mix(1, 3).item()\n    2.0"
    )
    assert f'"{docstring}"' in bindings


F = "SAMEBITS_API Array f(const Array& x, int n = 1);"


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        (F, 3, "`f` needs a `///` comment"),
        (f"\n/// Text.\n/// @param m Text.\n{F}", 4, "`@param m`: `f` has no such parameter"),
        (f"/// Text.\n/// @pyparam m Text.\n{F}", 3, "`@pyparam m`: `f` has no such parameter"),
        (f"/// Text.\n/// @returns Text.\n{F}", 3, "but got `@returns Text.`"),
        (f"/// Text.\n/// @param n Text.\n/// More.\n{F}", 3, "text goes before the tags"),
        (f"/// Text.\n/// @python f(x)\n{F}", 3, "2 parameters in C++ but 1 in Python"),
        (f"/// Text.\n/// @python f(n, x=1)\n{F}", 3, "`n` has another position"),
        (f"/// Text.\n/// @python f(x, n=2)\n{F}", 3, "`n` has another default"),
        (f"/// Text.\n/// @python f(x, n)\n{F}", 3, "`n` has another default"),
        (f"/// Text.\n/// @python f(x=None, n=1)\n{F}", 3, "`x` has another default"),
        (f"/// Text.\n/// @python f(x, n=[1])\n{F}", 3, "but not `[1]`"),
        (f"/// Text.\n/// @python f(x, n: int = 1)\n{F}", 3, "the only annotation"),
        (f"/// Text.\n/// @python f(x, x)\n{F}", 3, "not a Python signature"),
        (f"/// Text.\n/// @python f(x n)\n{F}", 3, "not a Python signature"),
        (f"/// Text.\n/// @python f\n{F}", 3, "expected `name(...)`"),
        (f"/// Text.\n{F}\n/// Text.\n{F}", 5, "Python already has `f`"),
        (f"/// Text.\n{F}\n/// Text.\n/// @python none\n{F}", 5, "take every C call of `f`"),
        ("/// Text.\nSAMEBITS_API Array f(const Array&);", 3, "expected `Type name`"),
        ("/// Text.\nSAMEBITS_API Array f(Array& x);", 3, "expected `Type name`"),
        ("/// Text.\nSAMEBITS_API Array f(Mode mode = Mode::Fast);", 3, "cannot spell `Mode::Fast`"),
        (f"/// Text.\n[[nodiscard]] {F}", 3, "expected `SAMEBITS_API Result name(parameters);`"),
        ("struct FOptions {\n  int n;\n};", 4, "the option `n` needs a default"),
        (f"namespace a::b {{\n/// Text.\n{F}", 4, "belongs in `samebits`"),
        ("/// # Again", 3, "one `/// # Title`"),
    ],
)
def test_a_faulty_description_is_named_by_header_and_line(tmp_path, body, line, message):
    with pytest.raises(DescriptionError, match=rf"new\.h:{line}: .*{re.escape(message)}"):
        read(tmp_path, body)


def test_a_header_in_ops_cannot_go_unnoticed(tmp_path):
    with pytest.raises(DescriptionError, match="needs a `/// # Title`"):
        read(tmp_path, f"/// Text.\n{F}", title="")
