"""The exceptions of samebits. Each is also the built-in exception that Python code would expect."""

import builtins


class Error(Exception):
    """The base of every exception that samebits raises. The library keeps working after any of them."""


class ValueError(Error, builtins.ValueError):
    """An argument's value is invalid, or beyond a documented limit."""


class ShapeError(ValueError):
    """Shapes or axes do not fit together."""


class TypeError(Error, builtins.TypeError):
    """An operation or a device does not take this dtype, or this kind of argument."""


class IndexError(Error, builtins.IndexError):
    """An index is out of range. A GPU reports it at the next synchronisation."""


class AxisError(ShapeError, IndexError):
    """An array has no such axis. Like NumPy's, it is both a ValueError and an IndexError."""


class DeviceError(Error, RuntimeError):
    """A device is missing or has failed, or arrays on different devices met."""


class _SharingError(DeviceError, BufferError):
    """DLPack cannot share a device's memory. Its protocol asks for a BufferError."""


class TraceError(Error, RuntimeError):
    """A traced value was asked for its elements, or has outlived its trace."""


class OutOfMemoryError(Error, MemoryError):
    """A device has no room for an array."""


class KernelError(Error, RuntimeError):
    """A kernel is malformed, or uses a feature that its device lacks."""


class FileError(Error, OSError):
    """A file cannot be read or written, or is truncated, damaged, too new or past a limit."""


class FileNotFoundError(FileError, builtins.FileNotFoundError):
    """A file or its folder does not exist."""


class TraceWarning(UserWarning):
    """A compiled function may not do what the eager one does, or is traced again and again."""


class AuditError(Error, RuntimeError):
    """With SAMEBITS_AUDIT=1, a compiled call differed from the reference."""
