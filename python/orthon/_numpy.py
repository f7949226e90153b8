"""The adapter for NumPy arrays, and for whatever NumPy can make an array of."""

from functools import lru_cache
from typing import Any

import numpy as np

from . import _native
from ._dtypes import TYPES, working_type
from ._operations import Results, Shape, result_shapes

_result_shapes = lru_cache(maxsize=256)(result_shapes)


def _as_array(a: Any) -> np.ndarray[Any, Any]:
    if getattr(a, "mask", None) is not None and isinstance(a, np.ma.MaskedArray) and a.mask.any():
        raise ValueError("a has masked entries: fill them first")
    return np.asarray(a)


def describe(a: Any) -> tuple[int, int, Shape]:
    a = _as_array(a)
    return TYPES[working_type(a.dtype)][0], 0, a.shape


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    if type(a) is not np.ndarray:
        left, values, right = decompose(operation, _as_array(a), upper, route)
        if isinstance(a, np.ndarray):  # as in numpy.linalg, the factors keep a subclass
            left, right = (None if x is None else a.__array_wrap__(x) for x in (left, right))
        return left, values, right
    if a.dtype not in TYPES or not a.flags.aligned:
        a = a.astype(working_type(a.dtype))
    dtype = a.dtype
    left_shape, values_shape, right_shape = _result_shapes(operation, a.shape)
    left = left_shape and np.empty(left_shape, dtype)
    values = values_shape and np.empty(values_shape, TYPES[dtype][1])
    right = right_shape and np.empty(right_shape, dtype)
    while not _native.decompose(a, left, values, right, operation, upper, route, 0, None):
        a = a.copy()
    return left, values, right
