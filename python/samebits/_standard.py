"""What the array API standard lets a program ask about the library."""

import sys
from types import ModuleType

from samebits import _core, errors
from samebits._core import Device, DType, Support
from samebits._dtypes import isdtype
from samebits.typing import DeviceLike

VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")
_EXTRA_DTYPES = {DType.float16, DType.bfloat16, DType.float8_e4m3fn, DType.float8_e5m2}


def namespace(api_version: object) -> ModuleType:
    if api_version is not None and api_version not in VERSIONS:
        raise errors.ValueError(f"api_version is one of {', '.join(VERSIONS)}, not {api_version!r}")
    return sys.modules["samebits"]


class NamespaceInfo:
    """The answers to the standard's questions about the library."""

    def capabilities(self) -> dict[str, bool | int]:
        """Which of the standard's optional features there are, and the most axes of an array.

        Inside `compile`, no shape may depend on the elements of a traced value.
        """
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _core._max_rank(),
        }

    def default_device(self) -> Device:
        """The CPU, or the reference interpreter in a build without LLVM."""
        return Device()

    def devices(self) -> tuple[Device, ...]:
        """Every device that opens on this machine."""
        return tuple(_core.devices())

    def default_dtypes(self, *, device: DeviceLike | None = None) -> dict[str, DType]:
        """The dtypes of plain numbers and of indices, which are the same on every device."""
        return {"real floating": DType.float32, "integral": DType.int64, "indexing": DType.int64}

    def dtypes(
        self, *, device: DeviceLike | None = None, kind: str | tuple[str, ...] | None = None
    ) -> dict[str, DType]:
        """Those of the standard's dtypes that the device has. `Device.support` knows the others too."""
        return {
            dtype.name: dtype
            for dtype in DType
            if dtype not in _EXTRA_DTYPES
            and (kind is None or isdtype(dtype, kind))
            and Device(device).support(dtype).arithmetic != Support.absent
        }


def __array_namespace_info__() -> NamespaceInfo:
    """An object that tells the library's capabilities, devices and dtypes, as the standard specifies."""
    return NamespaceInfo()
