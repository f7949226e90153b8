"""The element types of the frameworks that use NumPy's, and the plans of their results."""

from functools import lru_cache
from typing import Any

import numpy as np

from ._operations import Results, Shape
from ._plans import plan_results

# In the order of orthon.h.
TYPES = [np.dtype(code) for code in "fdFD"]
NUMBER_OF: dict[np.dtype[Any], int] = {dtype: number for number, dtype in enumerate(TYPES)}


def working_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that an array is computed and returned in."""
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.name in ("float16", "bfloat16"):
        return np.dtype(np.float32)
    if dtype.char in "fdFD":
        return np.dtype(dtype.char)
    raise TypeError(f"a has the unsupported type {dtype}")


def result_types(dtype: np.dtype[Any]) -> tuple[np.dtype[Any], ...]:
    """Those of the left factor, the values and the right factor, for a working type."""
    return dtype, TYPES[NUMBER_OF[dtype] % 2], dtype


@lru_cache(maxsize=256)
def plans_for(operation: int, shape: Shape, element_type: int, device: int) -> Results:
    """For an `empty` that takes a shape and a type."""
    return plan_results(
        operation, shape, element_type, device, lambda sizes, _, number: (sizes, TYPES[number])
    )
