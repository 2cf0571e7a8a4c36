"""The folders of src/ depend on each other one way, as src/layers.txt lists them."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[2] / "src"


def listed_layers():
    lines = [line.split("#")[0] for line in (SOURCE / "layers.txt").read_text().splitlines()]
    return {
        name.strip(): set(uses.split()) for name, uses in (line.split(":") for line in lines if line.strip())
    }


def included_layers(folder):
    texts = (path.read_text() for path in folder.rglob("*") if path.is_file())
    included = {name for text in texts for name in re.findall(r'^#include "([\w.]+)/', text, re.MULTILINE)}
    return included - {folder.name, "samebits", "core"}


def test_a_layer_uses_only_those_listed_before_it():
    below = set()
    for name, uses in listed_layers().items():
        assert uses <= below, name
        below.add(name)


def test_the_list_is_what_the_code_includes():
    assert {
        folder.name: included_layers(folder) for folder in SOURCE.iterdir() if folder.is_dir()
    } == listed_layers()


def test_the_oracle_and_the_executor_stand_apart_from_the_compiler():
    layers = listed_layers()
    compiler = {"compiler", "fusion", "schedule", "emit"}
    assert not layers["reference"] & compiler
    assert not layers["executor"] & (compiler | {"graph", "kernel", "trace"})
    assert {name for name, uses in layers.items() if "reference" in uses} == {"dispatch", "audit"}


def test_public_headers_include_no_internal_one():
    assert included_layers(SOURCE.parent / "include" / "samebits") == set()
    assert not [path for path in (SOURCE.parent / "include").rglob("*.h*") if '"core/' in path.read_text()]
