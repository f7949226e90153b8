"""The adapter for MLX arrays. DLPack alone would refuse bfloat16, narrow float64, and lose gradients."""

from collections.abc import Callable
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


def through_views(function: Callable[..., Results], *arrays: Any) -> Results:
    def compute(*own: mx.array) -> list[mx.array]:
        views = map(_view, own)
        results = function(*[next(views) if isinstance(x, mx.array) else x for x in arrays])
        return [mx.array(np.asarray(x), getattr(mx, x.dtype.name)) for x in results]

    guarded: Any = mx.custom_function(compute)
    guarded.vjp(_refuse)
    guarded.jvp(_refuse)
    return tuple(guarded(*[x for x in arrays if isinstance(x, mx.array)]))


def decompose(operation: int, a: mx.array, upper: bool, route: str | None) -> Results:
    return in_place(
        operation,
        through_views(lambda view: tuple(present(_numpy.decompose(operation, view, upper, route))), a),
    )
