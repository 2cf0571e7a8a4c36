"""Streams and synchronisation."""

import contextlib
import importlib.util
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from samebits import _core
from samebits._core import Array, Device
from samebits.typing import DeviceLike


def synchronize(where: DeviceLike | Array | None = None, /) -> None:
    """Wait for the work queued on a device, on an array's device, or by default on every device in use."""
    if where is None:
        _core._synchronize_all()
    else:
        (where.device if isinstance(where, Array) else Device(where)).synchronize()


def release_memory(device: DeviceLike | None = None) -> None:
    """Return to the system the memory that freed arrays left behind for reuse.

    It acts on `device`, or by default on every device in use, and first waits for the work queued there.
    Live arrays are untouched. Call it before another library needs the memory.

    >>> sb.release_memory("cpu")
    """
    if device is None:
        _core._release_all_memory()
    else:
        _core._release_memory(Device(device))


@contextlib.contextmanager
def stream(device: DeviceLike, handle: Any) -> Iterator[None]:
    """Queue this thread's work for `device` on the caller's stream.

    `handle` is the address of a CUDA or HIP stream, or a stream object of PyTorch or of CUDA Python.
    """
    if hasattr(handle, "__cuda_stream__"):
        handle = handle.__cuda_stream__()[1]
    scope = _core._Stream(Device(device), getattr(handle, "cuda_stream", handle))
    try:
        yield
    finally:
        scope.close()


def locate_wgpu() -> None:
    """Point the WebGPU backend at the library in the wgpu package, unless the user has chosen one."""
    package = importlib.util.find_spec("wgpu")
    if package is not None and package.origin is not None:
        for library in Path(package.origin).parent.glob("resources/libwgpu_native-release.*"):
            os.environ.setdefault("SAMEBITS_WGPU_LIBRARY", str(library))
