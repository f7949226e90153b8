"""The adapter for NumPy arrays, and for whatever NumPy can make an array of."""

from typing import Any

import numpy as np

from . import _native
from ._operations import Shape, result_shapes

# In the order of orthon.h, each with the type of its values.
_REAL_OF: dict[np.dtype[Any], np.dtype[Any]] = {
    np.dtype(whole): np.dtype(part) for whole, part in ("ff", "dd", "Ff", "Dd")
}


def _working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.name in ("float16", "bfloat16"):
        return np.dtype(np.float32)
    if dtype.char in "fdFD":
        return np.dtype(dtype.char)
    raise TypeError(f"a has the unsupported type {dtype}")


def _as_array(a: Any) -> np.ndarray[Any, Any]:
    if getattr(a, "mask", None) is not None and isinstance(a, np.ma.MaskedArray) and a.mask.any():
        raise ValueError("a has masked entries: fill them first")
    return np.asarray(a)


def describe(a: Any) -> tuple[int, int, Shape]:
    a = _as_array(a)
    return list(_REAL_OF).index(_working_type(a.dtype)), 0, a.shape


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> tuple[Any, Any, Any]:
    if type(a) is not np.ndarray:
        a = _as_array(a)
    if a.dtype not in _REAL_OF or not a.flags.aligned:
        a = a.astype(_working_type(a.dtype))
    dtype = a.dtype
    left_shape, values_shape, right_shape = result_shapes(operation, a.shape)
    left = left_shape and np.empty(left_shape, dtype)
    values = values_shape and np.empty(values_shape, _REAL_OF[dtype])
    right = right_shape and np.empty(right_shape, dtype)
    while not _native.decompose(a, left, values, right, operation, upper, route, 0):
        a = a.copy()
    return left, values, right
