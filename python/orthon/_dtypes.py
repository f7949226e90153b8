"""The element types of the frameworks that use NumPy's, and the plans of their results."""

from functools import lru_cache
from typing import Any

import numpy as np

from ._functions import Options
from ._operations import Results, Shape
from ._plans import plan_function, plan_results

# In the order of orthon.h.
TYPES = [np.dtype(code) for code in "fdFD"]
RESULT_TYPES = [*TYPES, np.dtype(np.int32)]
NUMBER_OF: dict[np.dtype[Any], int] = {dtype: number for number, dtype in enumerate(TYPES)}


def working_type(dtype: np.dtype[Any], name: str = "a") -> np.dtype[Any]:
    """The type that an array is computed and returned in."""
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.name in ("float16", "bfloat16"):
        return np.dtype(np.float32)
    if dtype.char in "fdFD":
        return np.dtype(dtype.char)
    raise TypeError(f"{name} has the unsupported type {dtype}")


def in_common_type(arrays: list[Any]) -> list[Any]:
    """A, or A and B."""
    a, b = arrays[0].dtype, arrays[-1].dtype
    if a is b and a in NUMBER_OF:
        return arrays
    dtype = TYPES[NUMBER_OF[working_type(a)] | NUMBER_OF[working_type(b, "b")]]
    return [x.astype(dtype, copy=False) for x in arrays]


def check_pivots(dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "iu":
        raise TypeError(f"pivots must be integers, not {dtype}")


def result_types(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], ...]:
    """Those of the left factor, the values and the right factor, for a working type."""
    return dtype, TYPES[NUMBER_OF[dtype] % 2], dtype


@lru_cache(maxsize=256)
def plans_for(operation: int, shape: Shape, element_type: int, device: int) -> Results:
    """For an `empty` that takes a shape and a type."""
    return plan_results(
        operation, shape, element_type, device, lambda sizes, _, number: (sizes, TYPES[number])
    )


@lru_cache(maxsize=256)
def function_plans_for(
    operation: int, shapes: tuple[Shape, ...], element_type: int, options: Options, device: int
) -> Results:
    return plan_function(
        operation,
        shapes,
        element_type,
        options,
        device,
        lambda sizes, _, number: (sizes, RESULT_TYPES[number]),
    )
