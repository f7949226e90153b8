"""Which routes there are, and which one a call gets."""

from collections.abc import Callable
from functools import partial
from itertools import count, takewhile
from math import prod
from typing import Any, NamedTuple

from . import _native
from ._adapters import adapter_for
from ._functions import FUNCTIONS, PARTIAL_EIGH, PARTIAL_SVD, check_matrix
from ._linalg import eigh_part, is_relative, is_upper, qr_operation, svd_operation, svd_part
from ._operations import EIGH, EIGVALSH, SVDVALS, result_shapes


def _checking_triangle(operation: int, UPLO: str = "L") -> int:
    is_upper(UPLO)
    return operation


# From a function's options to its operation.
_OPERATIONS: dict[str, Callable[..., int]] = {
    "eigh": partial(_checking_triangle, EIGH),
    "eigvalsh": partial(_checking_triangle, EIGVALSH),
    "svd": svd_operation,
    "svdvals": lambda: SVDVALS,
    "qr": qr_operation,
    **{
        function.name + suffix: partial(int, operation)
        for operation, function in FUNCTIONS.items()
        if 0 <= operation < PARTIAL_EIGH
        for suffix in (("", "_ex") if function.failure else ("",))
    },
}


class Explanation(NamedTuple):
    route: str
    reason: str
    workspace_bytes: int
    waits: bool
    """Whether the call waits for the GPU, and so cannot be captured in a CUDA graph."""

    seconds: float
    """The predicted time, or 0 if there is none."""

    runners_up: list[tuple[str, float]]
    """The other routes that take the call, quickest first, each with its `seconds`."""

    origin: str
    """Where the tuning table came from, and what is wrong with the user's if that is not used."""

    def __str__(self) -> str:
        times = ", ".join(
            f"{route} {1e3 * seconds:.3g} ms"
            for route, seconds in [(self.route, self.seconds), *self.runners_up]
            if seconds
        )
        return f"{self.route}: {self.reason}" + (
            f"\nPredicted: {times}.\nTable: {self.origin}" if times else ""
        )


def _operation(function: str | Callable[..., Any], options: dict[str, Any]) -> int:
    name = getattr(function, "__name__", function)
    if name not in _OPERATIONS:
        raise ValueError(f"op must be one of {', '.join(_OPERATIONS)}, not {name!r}")
    return _OPERATIONS[str(name)](**options)


def route_names(operation: int) -> list[str]:
    return [str(name) for name in takewhile(bool, (_native.route_name(operation, i) for i in count()))]


def routes(op: str | Callable[..., Any]) -> list[str]:
    """The names of the routes for `op`, a function of this package or its name."""
    return route_names(_operation(op, {}))


def explain(op: str | Callable[..., Any], a: Any, *, route: str | None = None, **options: Any) -> Explanation:
    """The route that `op(a, route=route, **options)` would get, and why. Nothing is computed.

    From `cholesky` on, the only option is `right_hand_sides`, for each matrix.
    """
    relative = "accuracy" in options and "jacobi" in routes(op) and is_relative(options.pop("accuracy"))
    columns = options.pop("right_hand_sides", 1)
    subset = options.pop("subset_by_index", None) if _operation(op, {}) <= EIGVALSH else None
    k = options.pop("k", None) if EIGVALSH < _operation(op, {}) <= SVDVALS else None
    operation = _operation(op, options)
    if subset is not None:
        operation, columns = PARTIAL_EIGH if operation == EIGH else operation, eigh_part(a, subset)[1]
    if k is not None:
        operation, columns = PARTIAL_SVD if operation != SVDVALS else operation, svd_part(a, k)
    element_type, device, shape = adapter_for(a).describe(a)
    (check_matrix if operation in FUNCTIONS else result_shapes)(operation, shape)  # as the call would refuse
    return Explanation(
        *_native.explain(
            operation, element_type, device, prod(shape[:-2]), shape[-2], shape[-1], route, relative, columns
        )
    )
