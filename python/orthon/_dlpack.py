"""The adapter for other producers of DLPack. NumPy views their host memory, and CuPy their GPU memory."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from ._adapters import adapter_for
from ._operations import Results, Shape

# DLPack's device types.
_CPU, _CUDA, _CUDA_HOST, _CUDA_MANAGED = 1, 2, 3, 13


def _view(a: Any) -> Any:
    kind = a.__dlpack_device__()[0]
    if kind in (_CPU, _CUDA_HOST):
        return np.from_dlpack(a)
    if kind not in (_CUDA, _CUDA_MANAGED):
        raise ValueError(f"a is on DLPack's device type {kind}, which is neither the CPU nor a CUDA GPU")
    try:
        cupy = import_module("cupy")
    except ImportError as error:
        raise TypeError(f"a is a {type(a).__name__} on a GPU, which needs CuPy to be installed") from error
    return cupy.from_dlpack(a)


def describe(a: Any) -> tuple[int, int, Shape]:
    view = _view(a)
    return adapter_for(view).describe(view)


def _is_producer(x: Any) -> bool:
    return hasattr(x, "__dlpack__") and not isinstance(x, np.ndarray)


def through_views(function: Callable[..., Results], *arrays: Any) -> Results:
    results = function(*[_view(x) if _is_producer(x) else x for x in arrays])
    a = next(filter(_is_producer, arrays))
    if not hasattr(a, "__array_namespace__"):
        return results
    return tuple(None if x is None else a.__array_namespace__().from_dlpack(x[...]) for x in results)


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    return through_views(lambda view: adapter_for(view).decompose(operation, view, upper, route), a)
