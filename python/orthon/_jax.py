"""The adapter for JAX arrays: a call through XLA's foreign function interface, with its tangents."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from . import _native
from ._derivatives import Derivatives
from ._dtypes import NUMBER_OF, result_types, working_type
from ._operations import NAMES, WITH_VECTORS, Results, Shape, in_place, result_shapes, without_vectors
from ._routes import route_names

TARGET = "orthon_decompose"

for _platform, _handler in _native.xla_handlers().items():
    jax.ffi.register_ffi_target(TARGET, _handler, platform=_platform)

DERIVATIVES = Derivatives(
    jnp, jnp.concatenate, lambda x, t, upper: jax.lax.linalg.triangular_solve(t, x, lower=not upper)
)


def working_type_of(a: jax.Array, name: str = "a") -> np.dtype[Any]:
    """Integers become float32 where JAX has no float64."""
    return np.dtype(jax.dtypes.canonicalize_dtype(working_type(np.dtype(a.dtype), name)))


def result_like(a: jax.Array, shape: Shape, dtype: np.dtype[Any]) -> jax.ShapeDtypeStruct:
    """A result is spread over devices as the batch of `a` is."""
    kind = jax.typeof(a)
    sharding = kind.sharding.update(spec=jax.P(*kind.sharding.spec[: a.ndim - 2]))
    return jax.ShapeDtypeStruct(shape, dtype, sharding=sharding, manual_axis_type=kind.manual_axis_type)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _call(operation: int, upper: bool, route: str, a: jax.Array) -> Results:
    forms = zip(result_shapes(operation, a.shape), result_types(a.dtype), strict=True)
    results = [result_like(a, shape, dtype) for shape, dtype in forms if shape is not None]
    call = jax.ffi.ffi_call(TARGET, results, vmap_method="expand_dims")
    return in_place(operation, call(a, operation=np.int32(operation), route=route, upper=upper))


@_call.defjvp
def _call_with_tangents(
    operation: int, upper: bool, route: str, primals: tuple[jax.Array], tangents: tuple[jax.Array]
) -> tuple[Results, Results]:
    whole = WITH_VECTORS.get(operation, operation)
    results = _call(whole, upper, route, *primals)
    with jax.default_matmul_precision("highest"):  # a GPU's default keeps 10 bits of a float32
        changes = DERIVATIVES.tangents(whole, results, *tangents)
    if whole == operation:
        return results, changes
    return without_vectors(operation, results), without_vectors(operation, changes)


def check_route(operation: int, route: str | None) -> None:
    """The library would say so only at run time."""
    if route is not None and route not in route_names(operation):
        raise ValueError(f"route {route!r} is unknown: the routes are {', '.join(route_names(operation))}")


@cache
def _compiled(operation: int, upper: bool, route: str | None) -> Callable[[jax.Array], Results]:
    check_route(operation, route)

    def function(a: jax.Array) -> Results:
        return _call(operation, upper, route or "", a.astype(working_type_of(a)))

    function.__name__ = f"orthon_{NAMES[operation]}"
    return jax.jit(function)


def describe(a: jax.Array) -> tuple[int, int, Shape]:
    device = jax.local_devices()[0] if isinstance(a, jax.core.Tracer) else a.addressable_shards[0].device
    if device.platform not in ("cpu", "gpu"):
        raise ValueError(f"a is on the device {device}, which is neither the CPU nor a CUDA GPU")
    return (
        NUMBER_OF[working_type_of(a)],
        0 if device.platform == "cpu" else 1 + device.local_hardware_id,
        a.shape,
    )


def decompose(operation: int, a: jax.Array, upper: bool, route: str | None) -> Results:
    return _compiled(operation, upper, route)(a)
