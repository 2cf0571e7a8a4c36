"""A program that a simple compiler would run far too slowly, and what it is held against."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bench.machine import Job

if TYPE_CHECKING:
    from bench.modes import Run


@dataclass(frozen=True)
class Cliff:
    name: str
    peer: str
    jobs: Callable[["Run"], tuple[Job, Job]]
    """Makes the inputs, and gives samebits' job and the peer's."""
    devices: tuple[str, ...] = ("cpu", "cuda")
