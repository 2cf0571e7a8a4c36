"""Fuse array code into kernels that give the same bits as running it eagerly, on every device.

Names and signatures follow the Python array API standard.
"""

from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from samebits import _core, _devices, _standard
from samebits import errors as errors
from samebits import random as random
from samebits import typing as typing
from samebits._audit import audit as audit
from samebits._bounds import Bounds as Bounds
from samebits._bounds import Varying as Varying
from samebits._compile import Compiled as Compiled
from samebits._compile import compile as compile
from samebits._compile import disable_compile as disable_compile
from samebits._compile import enable_compile as enable_compile
from samebits._core import *  # noqa: F403
from samebits._creation import asarray as asarray
from samebits._creation import from_dlpack as from_dlpack
from samebits._custom import custom_jvp as custom_jvp
from samebits._custom import custom_vjp as custom_vjp
from samebits._derivatives import grad as grad
from samebits._derivatives import jvp as jvp
from samebits._derivatives import stop_gradient as stop_gradient
from samebits._derivatives import value_and_grad as value_and_grad
from samebits._derivatives import vjp as vjp
from samebits._devices import release_memory as release_memory
from samebits._devices import stream as stream
from samebits._devices import synchronize as synchronize
from samebits._dtypes import can_cast as can_cast
from samebits._dtypes import finfo as finfo
from samebits._dtypes import iinfo as iinfo
from samebits._dtypes import isdtype as isdtype
from samebits._dtypes import result_type as result_type
from samebits._export import Bundle as Bundle
from samebits._export import Exporter as Exporter
from samebits._export import LoadedFunction as LoadedFunction
from samebits._export import export as export
from samebits._export import load as load
from samebits._loops import scan as scan
from samebits._loops import vmap as vmap
from samebits._loops import while_loop as while_loop
from samebits._standard import __array_namespace_info__ as __array_namespace_info__
from samebits._trees import register_pytree_node as register_pytree_node
from samebits._trees import tree_leaves as tree_leaves
from samebits._trees import tree_map as tree_map
from samebits.errors import AuditError as AuditError
from samebits.errors import DeviceError as DeviceError
from samebits.errors import Error as Error
from samebits.errors import FileError as FileError
from samebits.errors import KernelError as KernelError
from samebits.errors import OutOfMemoryError as OutOfMemoryError
from samebits.errors import ShapeError as ShapeError
from samebits.errors import TraceError as TraceError

__version__ = "0.1.0"
__array_api_version__ = _standard.VERSIONS[-1]

newaxis = None

bool = _core.DType.bool
int8 = _core.DType.int8
int16 = _core.DType.int16
int32 = _core.DType.int32
int64 = _core.DType.int64
uint8 = _core.DType.uint8
uint16 = _core.DType.uint16
uint32 = _core.DType.uint32
uint64 = _core.DType.uint64
float16 = _core.DType.float16
bfloat16 = _core.DType.bfloat16
float32 = _core.DType.float32
float64 = _core.DType.float64
float8_e4m3fn = _core.DType.float8_e4m3fn
float8_e5m2 = _core.DType.float8_e5m2

_devices.locate_wgpu()
