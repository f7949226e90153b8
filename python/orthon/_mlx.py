"""The adapter for MLX arrays. DLPack alone would refuse bfloat16, narrow float64, and lose gradients."""

from typing import Any, NoReturn

import mlx.core as mx
import numpy as np

from . import _numpy
from ._operations import Results, Shape, in_place, present


def _view(a: mx.array) -> Any:
    return np.asarray(a.astype(mx.float32) if a.dtype == mx.bfloat16 else a)


def _refuse(*arguments: Any) -> NoReturn:
    raise NotImplementedError("orthon has no derivatives for MLX: pass mlx.core.stop_gradient(a)")


def describe(a: mx.array) -> tuple[int, int, Shape]:
    return _numpy.describe(_view(a))


def decompose(operation: int, a: mx.array, upper: bool, route: str | None) -> Results:
    def compute(a: mx.array) -> list[mx.array]:
        results = present(_numpy.decompose(operation, _view(a), upper, route))
        return [mx.array(x, getattr(mx, x.dtype.name)) for x in results]

    function: Any = mx.custom_function(compute)
    function.vjp(_refuse)
    function.jvp(_refuse)
    return in_place(operation, function(a))
