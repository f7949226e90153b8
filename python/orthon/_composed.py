"""The functions that are built on decompositions."""

from math import inf
from typing import Any, Generic, NamedTuple, TypeVar

from . import _functions as f
from ._adapters import adapter_for
from ._functions import Options
from ._linalg import is_upper
from ._systems import of_matrix, of_system

Array = TypeVar("Array")
_DEFAULT = -1.0


class PolarResult(NamedTuple, Generic[Array]):
    U: Array
    H: Array


class LstsqResult(NamedTuple, Generic[Array]):
    solution: Array
    residuals: Array
    rank: Array
    singular_values: Array


def _amount(name: str, value: float) -> float:
    """The library checks this too, but under JAX only at run time, and by its own names."""
    if getattr(value, "ndim", 0):
        raise TypeError(f"{name} must be a single number, not an array")
    if not 0 <= float(value) < inf:
        raise ValueError(f"{name} must be finite and not negative, but is {value}")
    return float(value)


def hermitian_power(a: Any, p: float, eps: float = 0.0, UPLO: str = "L", *, route: str | None = None) -> Any:
    """(a + eps I)ᵖ for Hermitian matrices, of which only the triangle `UPLO` is used.

    Unless `p` is an integer, eigenvalues of `a` that are negative by rounding count as zero, and the result
    is NaN if a + eps I still has a negative one.
    """
    if not -inf < float(p) < inf:
        raise ValueError(f"p must be finite, but is {p}")
    return of_matrix(
        f.HERMITIAN_POWER, a, Options(is_upper(UPLO), False, float(p), _amount("eps", eps)), route
    )[0]


def polar(a: Any, *, rotation: bool = False, route: str | None = None) -> PolarResult[Any]:
    """a = U H, where U has orthonormal columns or rows, and H (..., n, n) is positive semidefinite.

    With `rotation`, U is the nearest matrix of determinant 1 to a real, square `a`, and H may have one
    negative eigenvalue.
    """
    if rotation:
        element_type, _, shape = adapter_for(a).describe(a)
        if element_type > 1 or shape[-2:-1] != shape[-1:]:
            raise ValueError("a must be real and square for a rotation")
    return PolarResult(*of_matrix(f.POLAR, a, Options(flag=bool(rotation)), route))


def pinv(
    a: Any,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> Any:
    """The pseudo-inverse. Singular values up to `rtol`, or `rcond`, times the largest count as zero.

    The default is max(m, n, 8) ε, and at most 4 (1 + √max(m, n)) ε.
    `hermitian` changes nothing: all of `a` is read.
    """
    if rcond is not None and rtol is not None:
        raise ValueError("rcond and rtol are the same: pass only one")
    cutoff = (
        _amount("rcond", rcond) if rcond is not None else _DEFAULT if rtol is None else _amount("rtol", rtol)
    )
    return of_matrix(f.PINV, a, Options(first=cutoff), route)[0]


def matrix_rank(
    a: Any,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> Any:
    """How many singular values are above `tol`, and above `rtol` times the largest; -1 if `a` is not finite.

    Without either, `rtol` is max(m, n, 8) ε. `hermitian` changes nothing: all of `a` is read.
    """
    relative = _amount("rtol", rtol) if rtol is not None else _DEFAULT if tol is None else 0.0
    absolute = 0.0 if tol is None else _amount("tol", tol)
    return of_matrix(f.MATRIX_RANK, a, Options(first=relative, second=absolute), route)[0]


def lstsq(
    a: Any, b: Any, rcond: float | None = None, *, singular_values: bool = True, route: str | None = None
) -> LstsqResult[Any]:
    """The x of least norm among those that minimize ‖b - a x‖, with `b` as for `solve`.

    Also the squared norms of the residuals, the rank that was used, and the singular values of `a`. Those
    up to `rcond` times the largest count as zero. By default, none do if `a` has full rank with its columns
    scaled alike, or the rows of a wide `a`.
    Without `singular_values`, that result is empty and the call is quicker.
    """
    cutoff = _DEFAULT if rcond is None or rcond < 0 else _amount("rcond", rcond)
    return LstsqResult(*of_system(f.LSTSQ, a, b, Options(False, not singular_values, cutoff), route))
