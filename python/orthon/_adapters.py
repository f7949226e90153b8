"""Finds the adapter for an array's framework, without importing a framework that the program has not."""

import sys
from typing import Any, Protocol

import numpy as np

from . import _numpy
from ._operations import Results, Shape


class Adapter(Protocol):
    def decompose(self, operation: int, a: Any, upper: bool, route: str | None, /) -> Results: ...

    def describe(self, a: Any) -> tuple[int, int, Shape]:
        """The type and device that `a` is computed in, as orthon.h numbers them, and its shape."""


def _is_a(a: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(a, getattr(sys.modules[module], name, ()))


def adapter_for(a: Any) -> Adapter:
    """torch.compile traces this. It can follow import statements, but a cache would make it compile again."""
    adapter: Adapter
    if type(a) is np.ndarray:
        return _numpy
    if _is_a(a, "torch", "Tensor"):
        import orthon.torch._adapter as adapter
    elif _is_a(a, "cupy", "ndarray"):
        import orthon._cupy as adapter
    elif _is_a(a, "jax", "Array"):
        import orthon._jax as adapter
    elif _is_a(a, "dask.array", "Array"):
        import orthon._dask as adapter
    elif _is_a(a, "mlx.core", "array"):
        import orthon._mlx as adapter
    elif hasattr(a, "__dlpack__") and not isinstance(a, np.ndarray):
        import orthon._dlpack as adapter
    else:
        return _numpy
    return adapter
