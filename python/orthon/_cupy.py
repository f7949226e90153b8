"""The adapter for CuPy arrays, on their device's current stream."""

from operator import attrgetter
from typing import Any

import cupy
from numpy.linalg import LinAlgError

from . import _native
from ._dtypes import NUMBER_OF, check_pivots, function_plans_for, in_common_type, plans_for, working_type
from ._functions import Options, raise_for_info, refuse_capture
from ._operations import Results, Shape
from ._plans import Framework


def _allocate(size: int, device: int) -> tuple[int, Any]:
    memory = cupy.cuda.alloc(size)
    return memory.ptr, memory


xp = cupy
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


def _checked(x: Any, name: str) -> Any:
    if not isinstance(x, cupy.ndarray):
        raise TypeError(f"{name} must be a CuPy array, as another argument is, but is a {type(x).__name__}")
    return x


def gather(*given: Any) -> list[Any]:
    return in_common_type([_checked(x, name) for x, name in zip(given, "ab", strict=False)])


def as_pivots(pivots: Any) -> Any:
    check_pivots(_checked(pivots, "pivots").dtype)
    return pivots.astype(cupy.int32, copy=False)


def compute(operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool) -> Results:
    index = inputs[0].data.device_id
    if index != _current_device():
        with cupy.cuda.Device(index):
            return compute(operation, inputs, options, route, raises)
    stream = _current_stream(index)
    if raises and stream.is_capturing():
        refuse_capture(operation)
    number = NUMBER_OF[inputs[0].dtype]
    arrays = [(x.data.ptr, number, 1 + x.data.device_id, x.shape, x.strides, x.itemsize) for x in inputs]
    plans = function_plans_for(operation, tuple([x.shape for x in inputs]), number, options, 1 + index)
    results = _native.compute(operation, arrays, plans, options, route, _CUPY, stream.ptr)
    if isinstance(results, int):
        inputs[results] = inputs[results].copy()
        return compute(operation, inputs, options, route, raises)
    if raises and results[-1].size:
        raise_for_info(operation, results[-1], LinAlgError)
    return results
