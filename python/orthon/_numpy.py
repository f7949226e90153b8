"""The adapter for NumPy arrays, and for whatever NumPy can make an array of."""

from operator import attrgetter
from typing import Any

import numpy as np

from . import _native
from ._dtypes import NUMBER_OF, check_pivots, function_plans_for, in_common_type, plans_for, working_type
from ._functions import Options, raise_for_info
from ._operations import Results, Shape
from ._plans import Framework

xp = np
_NUMPY = Framework(np.empty, None, None)
_SHAPE = attrgetter("shape")


def _as_array(a: Any, name: str = "a") -> np.ndarray[Any, Any]:
    if getattr(a, "mask", None) is not None and isinstance(a, np.ma.MaskedArray) and a.mask.any():
        raise ValueError(f"{name} has masked entries: fill them first")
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


def _aligned(given: Any, name: str) -> np.ndarray[Any, Any]:
    x = given if type(given) is np.ndarray else _as_array(given, name)
    return x if x.flags.aligned else x.copy()


def gather(*given: Any) -> list[Any]:
    a, b = given[0], given[-1]
    is_ready = type(a) is np.ndarray and a.dtype in NUMBER_OF and a.flags.aligned
    if is_ready and (b is a or (type(b) is np.ndarray and b.dtype is a.dtype and b.flags.aligned)):
        return [*given]
    return in_common_type([_aligned(x, name) for x, name in zip(given, "ab", strict=False)])


def as_pivots(given: Any) -> Any:
    pivots = _aligned(given, "pivots")
    check_pivots(pivots.dtype)
    return pivots.astype(np.int32, copy=False)


def compute(operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool) -> Results:
    a = inputs[0]
    shapes = (a.shape,) if len(inputs) == 1 else tuple(map(_SHAPE, inputs))
    plans = function_plans_for(operation, shapes, NUMBER_OF[a.dtype], options, 0)
    while isinstance(results := _native.compute(operation, inputs, plans, options, route, _NUMPY, 0), int):
        inputs[results] = inputs[results].copy()
    if raises and (np.count_nonzero(results[-1]) if a.ndim > 2 else results[-1]):
        raise_for_info(operation, results[-1], np.linalg.LinAlgError)
    return results if raises or a.ndim > 2 else tuple([x if x.ndim else x[()] for x in results])
