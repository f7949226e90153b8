"""The adapter for CuPy arrays, on their device's current stream."""

from typing import Any

import cupy

from . import _native
from ._dtypes import TYPES, working_type
from ._operations import Results, Shape, result_shapes


def _allocate(size: int, device: int) -> tuple[int, Any]:
    memory = cupy.cuda.alloc(size)
    return memory.ptr, memory


def describe(a: Any) -> tuple[int, int, Shape]:
    return TYPES[working_type(a.dtype)][0], 1 + a.data.device_id, a.shape


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    index = a.data.device_id
    if index != cupy.cuda.runtime.getDevice():
        with cupy.cuda.Device(index):
            return decompose(operation, a, upper, route)
    if a.dtype not in TYPES:
        a = a.astype(working_type(a.dtype))
    device = 1 + index
    stream = cupy.cuda.get_current_stream(index).ptr

    dtype = a.dtype
    number, real = TYPES[dtype]
    size = dtype.itemsize
    left_shape, values_shape, right_shape = result_shapes(operation, a.shape)
    left = values = right = left_array = values_array = right_array = None
    if left_shape:
        left = cupy.ndarray(left_shape, dtype)
        left_array = left.data.ptr, number, device, left_shape, left.strides, size
    if values_shape:
        values = cupy.ndarray(values_shape, real)
        values_array = values.data.ptr, number % 2, device, values_shape, values.strides, real.itemsize
    if right_shape:
        right = cupy.ndarray(right_shape, dtype)
        right_array = right.data.ptr, number, device, right_shape, right.strides, size
    while True:
        array = a.data.ptr, number, device, a.shape, a.strides, size
        if _native.decompose(
            array, left_array, values_array, right_array, operation, upper, route, stream, _allocate
        ):
            return left, values, right
        a = a.copy()
