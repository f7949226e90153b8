"""Cholesky, LU and linear systems, with the signatures of numpy.linalg, or where it has none of PyTorch."""

from typing import Any, Generic, NamedTuple, TypeVar

from . import _functions as f
from ._adapters import computer_for, through_views
from ._functions import Options, broadcast_batch, check_matrix, with_broadcasting
from ._operations import Results

Array = TypeVar("Array")
_PLAIN = Options()
_UPPER = Options(True)


class CholeskyExResult(NamedTuple, Generic[Array]):
    L: Array
    info: Array


class LUFactorResult(NamedTuple, Generic[Array]):
    LU: Array
    pivots: Array


class LUFactorExResult(NamedTuple, Generic[Array]):
    LU: Array
    pivots: Array
    info: Array


class SolveExResult(NamedTuple, Generic[Array]):
    result: Array
    info: Array


class InvExResult(NamedTuple, Generic[Array]):
    inverse: Array
    info: Array


class SlogdetResult(NamedTuple, Generic[Array]):
    sign: Array
    logabsdet: Array


def of_matrix(operation: int, a: Any, options: Options, route: str | None, raises: bool = False) -> Results:
    adapter = computer_for(a, a)
    if adapter is None:
        return through_views(lambda a: of_matrix(operation, a, options, route, raises), a)
    return adapter.compute(operation, adapter.gather(a), options, route, raises)


def of_system(
    operation: int,
    a: Any,
    b: Any,
    options: Options,
    route: str | None,
    raises: bool = False,
    pivots: Any = None,
) -> Results:
    adapter = computer_for(a, b)
    if adapter is None:
        return through_views(
            lambda a, b, p: of_system(operation, a, b, options, route, raises, p), a, b, pivots
        )
    a, b = adapter.gather(a, b)
    if b.ndim > 1 and a.shape[:-1] == b.shape[:-1] and operation != f.LU_SOLVE:
        return adapter.compute(operation, [a, b], options, route, raises)
    check_matrix(operation, a.shape)
    is_vector = b.ndim == 1
    if b.ndim == 0 or b.shape[-1 if is_vector else -2] != a.shape[-2]:
        raise ValueError(
            f"b must have {a.shape[-2]} rows, as the matrix has, but its shape is {tuple(b.shape)}"
        )
    inputs = [a, b[:, None] if is_vector else b]
    if operation == f.LU_SOLVE:
        pivots = adapter.as_pivots(pivots)
        if pivots.shape != a.shape[:-1]:
            raise ValueError(f"pivots must have the shape {tuple(a.shape[:-1])}, not {tuple(pivots.shape)}")
        inputs.insert(1, pivots[..., None, :])
    if a.ndim == 2 and is_vector:
        results = adapter.compute(operation, inputs, options, route, raises)
    else:
        results = with_broadcasting(
            adapter.xp,
            operation,
            lambda arrays: adapter.compute(operation, arrays, options, route, raises),
            inputs,
        )
    return (results[0][..., 0], *results[1:]) if is_vector else results


def of_pencil(operation: int, a: Any, b: Any, upper: bool, route: str | None) -> Results:
    adapter = computer_for(a, b)
    if adapter is None:
        return through_views(lambda a, b: of_pencil(operation, a, b, upper, route), a, b)
    a, b = adapter.gather(a, b)
    check_matrix(operation, a.shape)
    if b.shape[-2:] != a.shape[-2:]:
        raise ValueError(f"b must have matrices of the size of those of a, but its shape is {tuple(b.shape)}")
    if b.shape != a.shape:
        shape = (*broadcast_batch(a, b), *a.shape[-2:])
        a, b = adapter.xp.broadcast_to(a, shape), adapter.xp.broadcast_to(b, shape)
    return adapter.compute(operation, [a, b], Options(upper), route, False)


def _triangle(upper: bool) -> Options:
    if isinstance(upper, str):
        raise TypeError(f"upper must be True or False, not {upper!r}")
    return _UPPER if upper else _PLAIN


def cholesky(a: Any, *, upper: bool = False, route: str | None = None) -> Any:
    """The factor L of a = L Lᴴ from the lower triangle of `a`, or U of a = Uᴴ U from the upper one.

    Raises LinAlgError for a matrix that is not positive definite.
    """
    return of_matrix(f.CHOLESKY, a, _triangle(upper), route, True)[0]


def cholesky_ex(a: Any, *, upper: bool = False, route: str | None = None) -> CholeskyExResult[Any]:
    """`cholesky`, with the first pivot that is not positive in `info`, and no exception."""
    return CholeskyExResult(*of_matrix(f.CHOLESKY, a, _triangle(upper), route))


def lu_factor(a: Any, *, route: str | None = None) -> LUFactorResult[Any]:
    """P a = L U with partial pivoting: L and U in one matrix, and LAPACK's pivots, which count from 1.

    An m x n matrix has min(m, n) pivots. Raises LinAlgError for a singular matrix.
    """
    return LUFactorResult(*of_matrix(f.LU_FACTOR, a, _PLAIN, route, True)[:2])


def lu_factor_ex(a: Any, *, route: str | None = None) -> LUFactorExResult[Any]:
    """`lu_factor`, with the first pivot that is zero in `info`, and no exception."""
    return LUFactorExResult(*of_matrix(f.LU_FACTOR, a, _PLAIN, route))


def cholesky_solve(b: Any, factor: Any, upper: bool = False, *, route: str | None = None) -> Any:
    """The solution of a x = b from the Cholesky factor of a. As in PyTorch, `b` comes first."""
    return of_system(f.CHOLESKY_SOLVE, factor, b, _triangle(upper), route)[0]


def lu_solve(lu: Any, pivots: Any, b: Any, *, route: str | None = None) -> Any:
    """The solution of a x = b from the results of `lu_factor(a)`."""
    return of_system(f.LU_SOLVE, lu, b, _PLAIN, route, pivots=pivots)[0]


def solve_triangular(
    a: Any, b: Any, *, upper: bool, unitriangular: bool = False, route: str | None = None
) -> Any:
    """The solution of a x = b. One triangle of `a` is read, and with `unitriangular` not its diagonal."""
    return of_system(f.SOLVE_TRIANGULAR, a, b, Options(_triangle(upper).upper, bool(unitriangular)), route)[0]


def solve(a: Any, b: Any, *, route: str | None = None) -> Any:
    """The solution of a x = b, where `b` is one vector (n,), or matrices (..., n, r) that broadcast with `a`.

    Raises LinAlgError for a singular matrix.
    """
    return of_system(f.SOLVE, a, b, _PLAIN, route, True)[0]


def solve_ex(a: Any, b: Any, *, route: str | None = None) -> SolveExResult[Any]:
    """`solve`, with the first pivot of each matrix of `a` that is zero in `info`, and no exception."""
    return SolveExResult(*of_system(f.SOLVE, a, b, _PLAIN, route))


def inv(a: Any, *, route: str | None = None) -> Any:
    """The inverse. Raises LinAlgError for a singular matrix."""
    return of_matrix(f.INV, a, _PLAIN, route, True)[0]


def inv_ex(a: Any, *, route: str | None = None) -> InvExResult[Any]:
    """`inv`, with the first pivot that is zero in `info`, and no exception."""
    return InvExResult(*of_matrix(f.INV, a, _PLAIN, route))


def det(a: Any, *, route: str | None = None) -> Any:
    """The determinant."""
    return of_matrix(f.DET, a, _PLAIN, route)[0]


def slogdet(a: Any, *, route: str | None = None) -> SlogdetResult[Any]:
    """The sign or phase of the determinant, and the logarithm of its magnitude: 0 and -inf if it is zero."""
    return SlogdetResult(*of_matrix(f.SLOGDET, a, _PLAIN, route))
