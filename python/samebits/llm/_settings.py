"""Named values from a file, whose errors name the file and the setting."""

from __future__ import annotations

import json
import math
import reprlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from samebits import errors


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in pairs:
        if name in values:
            raise ValueError(f"it has {name} twice")
        values[name] = value
    return values


class Settings:
    """A JSON object, or the metadata of a GGUF file. A null counts as missing."""

    def __init__(self, values: Mapping[str, Any], source: Path, prefix: str = "") -> None:
        self.values, self.source, self._prefix = values, source, prefix

    @staticmethod
    def read(path: Path, *, optional: bool = False, unique: bool = False) -> Settings:
        """`unique` refuses a name that stands twice in an object, which readers may differ on."""
        if optional and not path.exists():
            return Settings({}, path)
        try:
            values = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats if unique else None)
        except OSError as error:
            raise errors.ValueError(f"{path}: {error.strerror}") from None
        except (ValueError, RecursionError) as error:
            raise errors.ValueError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(values, dict):
            raise errors.ValueError(f"{path} must hold a JSON object")
        return Settings(values, path)

    def __contains__(self, name: str) -> bool:
        return self.values.get(name) is not None

    def refuse(self, name: str, reason: str) -> NoReturn:
        value = reprlib.repr(self.values[name]) if name in self else "missing"
        raise errors.ValueError(f"{self.source}: {self._prefix}{name} is {value}, but {reason}")

    def get(self, name: str, default: Any = None) -> Any:
        return self.values[name] if name in self else default

    def one_of(self, name: str, choices: Any, default: Any = None) -> Any:
        if (value := self.get(name, default)) not in list(choices):
            self.refuse(name, f"only {' or '.join(map(repr, choices))} is supported")
        return value

    def integer(self, name: str, default: int | None = None, *, least: int = 1) -> int:
        value = self.get(name, default)
        if type(value) is not int or value < least:
            self.refuse(name, f"it must be an integer of at least {least}")
        return value

    def positive(self, name: str, default: float | None = None) -> float:
        value = self.get(name, default)
        if type(value) not in (int, float) or not 0 < value < math.inf:
            self.refuse(name, "it must be a positive number")
        return float(value)

    def flag(self, name: str, default: bool = False) -> bool:
        if not isinstance(value := self.get(name, default), bool):
            self.refuse(name, "it must be true or false")
        return value

    def text(self, name: str) -> str:
        if not isinstance(value := self.get(name), str):
            self.refuse(name, "it must be a string")
        return value

    def list_of(self, name: str, kind: type, default: list[Any] | None = None) -> list[Any]:
        values = self.get(name, default)
        if not isinstance(values, list) or not set(map(type, values)) <= {kind}:
            self.refuse(name, f"it must be a list of {kind.__name__}")
        return values

    def section(self, name: str) -> Settings:
        """The object of this name, which is empty if it is missing."""
        if not isinstance(values := self.get(name, {}), dict):
            self.refuse(name, "it must be an object")
        return Settings(values, self.source, f"{self._prefix}{name}.")

    def under(self, prefix: str) -> Settings:
        """The settings whose names begin with `prefix`, without it."""
        values = {key[len(prefix) :]: value for key, value in self.values.items() if key.startswith(prefix)}
        return Settings(values, self.source, self._prefix + prefix)
