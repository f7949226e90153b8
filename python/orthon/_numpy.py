"""The adapter for NumPy arrays, and for whatever NumPy can make an array of."""

from typing import Any

import numpy as np

from . import _native
from ._dtypes import NUMBER_OF, plans_for, working_type
from ._operations import Results, Shape
from ._plans import Framework

_NUMPY = Framework(np.empty, None, None)


def _as_array(a: Any) -> np.ndarray[Any, Any]:
    if getattr(a, "mask", None) is not None and isinstance(a, np.ma.MaskedArray) and a.mask.any():
        raise ValueError("a has masked entries: fill them first")
    return np.asarray(a)


def describe(a: Any) -> tuple[int, int, Shape]:
    a = _as_array(a)
    return NUMBER_OF[working_type(a.dtype)], 0, a.shape


def decompose(operation: int, given: Any, upper: bool, route: str | None, /) -> Results:
    a = given if type(given) is np.ndarray else _as_array(given)
    if a.dtype not in NUMBER_OF or not a.flags.aligned:
        a = a.astype(working_type(a.dtype))
    plans = plans_for(operation, a.shape, NUMBER_OF[a.dtype], 0)
    while not (results := _native.decompose(a, plans, _NUMPY, operation, upper, route, 0)):
        a = a.copy()
    if type(given) is np.ndarray or not isinstance(given, np.ndarray):
        return results
    left, values, right = results  # as in numpy.linalg, the factors keep a subclass
    left, right = (None if x is None else given.__array_wrap__(x) for x in (left, right))
    return left, values, right
