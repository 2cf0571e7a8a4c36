"""python -m operations c|python|rust|reference OUTPUT"""

import argparse
import sys
from pathlib import Path

from . import c_api, python_api, reference, rust_api
from .description import DescriptionError
from .headers import read_headers

WRITERS = {"c": c_api.write, "python": python_api.write, "rust": rust_api.write, "reference": reference.write}


def main() -> None:
    parser = argparse.ArgumentParser(prog="operations", description=sys.modules[__package__].__doc__)
    parser.add_argument("kind", choices=WRITERS)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    try:
        sections = read_headers(Path(__file__).resolve().parents[2] / "include")
    except DescriptionError as error:
        sys.exit(str(error))

    text = WRITERS[arguments.kind](sections).encode()
    if not arguments.output.exists() or arguments.output.read_bytes() != text:  # spares a rebuild
        arguments.output.write_bytes(text)
    if arguments.kind == "python":
        print(*python_api.submodules(sections), sep=";", end="")  # for the build, which makes their stubs


main()
