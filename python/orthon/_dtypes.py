"""The element types of the frameworks that use NumPy's."""

from typing import Any

import numpy as np

# Each type's number in orthon.h, and the type of its values.
TYPES: dict[np.dtype[Any], tuple[int, np.dtype[Any]]] = {
    np.dtype(whole): (number, np.dtype(whole.lower())) for number, whole in enumerate("fdFD")
}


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
    return dtype, TYPES[dtype][1], dtype
