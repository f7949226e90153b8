"""The adapter for CuPy arrays, on their device's current stream."""

from operator import attrgetter
from typing import Any

import cupy

from . import _native
from ._dtypes import NUMBER_OF, plans_for, working_type
from ._operations import Results, Shape
from ._plans import Framework


def _allocate(size: int, device: int) -> tuple[int, Any]:
    memory = cupy.cuda.alloc(size)
    return memory.ptr, memory


_CUPY = Framework(cupy.ndarray, attrgetter("data.ptr"), _allocate)
_current_device = cupy.cuda.runtime.getDevice
_current_stream = cupy.cuda.get_current_stream


def describe(a: Any) -> tuple[int, int, Shape]:
    return NUMBER_OF[working_type(a.dtype)], 1 + a.data.device_id, a.shape


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    memory, dtype, shape = a.data, a.dtype, a.shape
    index = memory.device_id
    if index != _current_device():
        with cupy.cuda.Device(index):
            return decompose(operation, a, upper, route)
    number = NUMBER_OF.get(dtype)
    if number is None:
        return decompose(operation, a.astype(working_type(dtype)), upper, route)
    array = memory.ptr, number, 1 + index, shape, a.strides, dtype.itemsize
    plans = plans_for(operation, shape, number, 1 + index)
    results = _native.decompose(array, plans, _CUPY, operation, upper, route, _current_stream(index).ptr)
    return results or decompose(operation, a.copy(), upper, route)
