"""Finds the adapter for an array's framework, without importing a framework that the program has not."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any, Protocol

import numpy as np

from . import _numpy
from ._functions import Options
from ._operations import Results, Shape


class Adapter(Protocol):
    def decompose(self, operation: int, a: Any, upper: bool, route: str | None, /) -> Results: ...

    def describe(self, a: Any) -> tuple[int, int, Shape]:
        """The type and device that `a` is computed in, as orthon.h numbers them, and its shape."""


class Computer(Protocol):
    """An adapter for the functions of _functions.py."""

    @property
    def xp(self) -> Any: ...

    @property
    def gather(self) -> Callable[..., list[Any]]:
        """From A, or A and B, to the framework's arrays in the type that they are computed in."""

    def as_pivots(self, pivots: Any, /) -> Any: ...

    def compute(
        self, operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool, /
    ) -> Results:
        """The inputs have one batch shape. With `raises`, a positive info is the framework's LinAlgError."""


def _is_a(a: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(a, getattr(sys.modules[module], name, ()))


@cache
def _cupy_adapter() -> Adapter:
    """Spares each call an import statement."""
    import orthon._cupy as adapter

    return adapter


def adapter_for(a: Any) -> Adapter:
    """torch.compile traces this. It can follow import statements, but a cache would make it compile again."""
    adapter: Adapter
    if type(a) is np.ndarray:
        return _numpy
    if _is_a(a, "torch", "Tensor"):
        import orthon.torch._adapter as adapter
    elif _is_a(a, "cupy", "ndarray"):
        return _cupy_adapter()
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


def computer_for(a: Any, b: Any) -> Computer | None:
    """None for arrays that must go `through_views`."""
    computer: Computer
    if type(a) is np.ndarray and type(b) is np.ndarray:
        return _numpy
    if _is_a(a, "torch", "Tensor") or _is_a(b, "torch", "Tensor"):
        import orthon.torch._adapter as computer
    elif _is_a(a, "cupy", "ndarray") or _is_a(b, "cupy", "ndarray"):
        import orthon._cupy as computer
    elif _is_a(a, "jax", "Array") or _is_a(b, "jax", "Array"):
        import orthon._jax_functions as computer
    elif _is_a(a, "dask.array", "Array") or _is_a(b, "dask.array", "Array"):
        import orthon._dask as computer
    else:
        return None if _is_viewed(a) or _is_viewed(b) else _numpy
    return computer


def _is_viewed(a: Any) -> bool:
    return hasattr(adapter_for(a), "through_views")


def through_views(function: Callable[..., Results], *arrays: Any) -> Results:
    """Applies a function of NumPy's or CuPy's arrays to those of MLX or another producer of DLPack."""
    adapter: Any = adapter_for(next(filter(_is_viewed, arrays)))
    results: Results = adapter.through_views(function, *arrays)
    return results
