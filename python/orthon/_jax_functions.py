"""The functions of _functions.py for JAX arrays. None raises on a matrix's fate, as nothing in JAX does."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import custom_vmap

from . import _functions as f
from ._dtypes import NUMBER_OF, RESULT_TYPES, TYPES, check_pivots
from ._function_derivatives import FunctionDerivatives
from ._functions import FUNCTIONS, WHOLE, Options, part_of, per_column, result_forms, with_broadcasting
from ._jax import DERIVATIVES, TARGET, check_route, decompose, result_like, working_type_of
from ._operations import Results

xp = jnp


@lru_cache(maxsize=256)
def _kernel(operation: int, options: Options, route: str) -> Callable[..., Results]:
    """Has no derivatives. Under vmap it keeps one matrix for many right-hand sides."""

    @custom_vmap
    def kernel(*inputs: jax.Array) -> Results:
        forms = result_forms(operation, [x.shape for x in inputs], NUMBER_OF[inputs[0].dtype], options)
        results = [result_like(inputs[0], shape, RESULT_TYPES[number]) for shape, number in forms]
        attributes = {
            "first": np.float64(options.first),
            "flag": options.flag,
            "second": np.float64(options.second),
        }
        call = jax.ffi.ffi_call(TARGET, results)
        return tuple(
            call(*inputs, operation=np.int32(operation), route=route, upper=options.upper, **attributes)
        )

    @kernel.def_vmap
    def batched(size: int, is_mapped: list[bool], *inputs: jax.Array) -> tuple[Results, tuple[bool, ...]]:
        if any(per_column(operation)) and not any(is_mapped[:-1]):
            results = with_broadcasting(jnp, operation, lambda arrays: kernel(*arrays), list(inputs))
            return results, tuple(per_column(operation))
        pairs = zip(inputs, is_mapped, strict=True)
        results = kernel(*(x if mapped else jnp.broadcast_to(x, (size, *x.shape)) for x, mapped in pairs))
        return results, (True,) * len(results)

    return kernel


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _call(operation: int, options: Options, route: str, *inputs: jax.Array) -> Results:
    if operation == f.ADJUGATE:
        return (_DERIVATIVES.adjugate(*inputs),)
    return _kernel(operation, options, route)(*inputs)


def _linear_solve(operation: int, a: jax.Array, b: jax.Array, options: Options) -> Any:
    whole = a
    if operation == f.SOLVE_TRIANGULAR:
        whole = jnp.triu(a, int(options.flag)) if options.upper else jnp.tril(a, -int(options.flag))
    turned = options._replace(upper=not options.upper)

    def multiply(x: jax.Array) -> jax.Array:
        product = jnp.matmul(whole, x, precision="highest")
        return product + x if options.flag else product

    return jax.lax.custom_linear_solve(
        multiply,
        b,
        lambda _, y: _kernel(operation, options, "")(a, y)[0],
        lambda _, y: _kernel(operation, turned, "")(a.mT, y)[0],
    )


_DERIVATIVES = FunctionDerivatives(
    jnp,
    lambda operation, inputs, options: _call(operation, options, "", *inputs),
    _linear_solve,
    lambda operation, a, upper: decompose(operation, a, upper, None),
    DERIVATIVES,
    jax.lax.stop_gradient,
)


@_call.defjvp
def _call_with_tangents(
    operation: int, options: Options, route: str, inputs: Results, changes: Results
) -> tuple[Results, Results]:
    if operation in WHOLE:
        whole = partial(decompose, WHOLE[operation], upper=options.upper, route=route or None)
        cut: tuple[Results, Results] = jax.jvp(lambda a: part_of(whole(a), options), inputs, changes)
        return cut
    results = _call(operation, options, route, *inputs)
    with jax.default_matmul_precision("highest"):
        found = _DERIVATIVES.tangents(operation, options, inputs, results, changes)
    pairs = zip(results, found, strict=True)
    return results, tuple(np.zeros(x.shape, jax.dtypes.float0) if dx is None else dx for x, dx in pairs)


@lru_cache(maxsize=256)
def _compiled(operation: int, options: Options, route: str | None) -> Callable[..., Results]:
    check_route(operation, route)

    def function(*inputs: jax.Array) -> Results:
        return _call(operation, options, route or "", *inputs)

    function.__name__ = f"orthon_{FUNCTIONS[operation].name}"
    return jax.jit(function)


def gather(*given: Any) -> list[jax.Array]:
    arrays = [jnp.asarray(x) for x in given]
    number = 0
    for x, name in zip(arrays, "ab", strict=False):
        number |= NUMBER_OF[working_type_of(x, name)]
    return [x.astype(TYPES[number]) for x in arrays]


def as_pivots(given: Any) -> jax.Array:
    pivots = jnp.asarray(given)
    check_pivots(pivots.dtype)
    return pivots.astype(jnp.int32)


def compute(operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool) -> Results:
    return _compiled(operation, options, route)(*inputs)
