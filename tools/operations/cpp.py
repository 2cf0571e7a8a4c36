"""What the generated C++ files have in common."""

from __future__ import annotations

import json

from .description import Section


def preamble(own_header: str, sections: list[Section]) -> list[str]:
    headers = [own_header, *(section.header for section in sections)]
    return ["// Made from the public headers by tools/operations.", *(f'#include "{h}"' for h in headers), ""]


def literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
