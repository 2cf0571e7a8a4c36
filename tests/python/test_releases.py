"""The checkout must keep whatever a release had. test_conformance and test_decoder.py compute the hashes."""

import re

import header_interface
import pytest
import python_interface
from releases import PARTS, RECORDS, digest_of, record_release, released_lines
from support import require_module

import samebits as sb

# A record is written once, when its release is made. A failure below is never a reason to change one.
DIGESTS = {"0.1.0": "56a98607202336c2"}


def test_no_record_has_changed():
    assert {record.name: digest_of(record) for record in RECORDS.iterdir()} == DIGESTS


@pytest.mark.parametrize("part", PARTS)
def test_what_was_released_is_kept(part):
    if part == "torch":
        require_module("torch")
    current, broken_lines = PARTS[part]
    released = released_lines(part)
    assert released
    assert broken_lines(released, list(current())) == []


def test_a_release_is_not_recorded_twice(monkeypatch):
    monkeypatch.setattr(sb, "__version__", "0.1.0")
    with pytest.raises(SystemExit, match="already released"):
        record_release()


@pytest.mark.parametrize(
    ("current", "is_kept"),
    [
        ("f(renamed, /, axis=0, *, keep=False)", True),
        ("f(x, axis=0, keep=False, more=1, *, other=2)", True),
        ("f(x=1, /, axis=0, *, keep=False, **options)", True),
        ("g(x, /, axis=0, *, keep=False)", False),
        ("f", False),
        ("f(x, /, dim=0, *, keep=False)", False),
        ("f(x, axis=0, /, *, keep=False)", False),
        ("f(x, /, *, axis=0, keep=False)", False),
        ("f(x, /, keep=False, axis=0)", False),
        ("f(x, /, axis=-1, *, keep=False)", False),
        ("f(x, /, axis, *, keep=False)", False),
        ("f(x, /, axis=0)", False),
        ("f(x, /, axis=0, *, keep=False, more)", False),
    ],
)
def test_which_changes_break_a_python_function(current, is_kept):
    released = ["f(x, /, axis=0, *, keep=False)"]
    assert python_interface.broken_lines(released, [current]) == ([] if is_kept else released)


def test_signatures_are_read_alike_from_python_and_from_the_extension():
    def arange(start: float, /, stop=None, step=1, *, dtype=None, device=None): ...

    assert python_interface.signatures(arange) == python_interface.signatures(sb.arange)


HEADER = """
namespace samebits {
enum class Mode { kFirst, kSecond };
struct Options { int size = 1; bool is_on; };
class Thing { public: int get(int axis = -1) const; };
namespace detail { void helper(); }
}
"""


@pytest.mark.parametrize(
    ("before", "after", "broken"),
    [
        ("int axis = -1", "int renamed = -1, bool more = false", []),
        ("kSecond }", "kSecond, kThird }", []),
        ("bool is_on;", "bool is_on; int more;", []),
        ("void helper();", "", []),
        ("= -1", "= 0", ["get"]),
        ("int axis = -1", "int axis", ["get"]),
        (") const", ")", ["get"]),
        ("public:", "", ["get"]),
        ("kFirst,", "kFirst, kBetween,", ["kSecond"]),
        ("bool is_on;", "int more; bool is_on;", ["is_on"]),
        ("size = 1", "size = 2", ["size"]),
    ],
)
def test_which_changes_break_a_header(before, after, broken, tmp_path):
    def declarations(text):
        (tmp_path / "header.h").write_text(text)
        return list(header_interface.declarations(tmp_path, "header.h"))

    released = [str(each) for each in declarations(HEADER)]
    found = header_interface.broken_lines(released, declarations(HEADER.replace(before, after)))
    assert [re.search(r"::(\w+)[ (]", line)[1] for line in found] == broken
