"""The decompositions, with the signatures of numpy.linalg."""

from collections.abc import Sequence
from operator import index
from typing import Any, Generic, NamedTuple, TypeVar

from . import _operations as op
from ._adapters import adapter_for
from ._functions import GENERALIZED_EIGH, GENERALIZED_EIGVALSH, PARTIAL_EIGH, PARTIAL_SVD, Options, part_of
from ._systems import of_matrix, of_pencil

Array = TypeVar("Array")


class EighResult(NamedTuple, Generic[Array]):
    eigenvalues: Array
    eigenvectors: Array


class SVDResult(NamedTuple, Generic[Array]):
    U: Array
    S: Array
    Vh: Array


class QRResult(NamedTuple, Generic[Array]):
    Q: Array
    R: Array


QR_MODES = {"reduced": op.QR_REDUCED, "complete": op.QR_COMPLETE, "r": op.QR_R}


def is_upper(triangle: str) -> bool:
    if type(triangle) is not str and getattr(triangle, "ndim", False):
        raise TypeError("UPLO must be 'L' or 'U', not an array; a second matrix goes by the keyword b")
    if triangle in ("L", "l"):
        return False
    if triangle in ("U", "u"):
        return True
    raise ValueError(f"UPLO must be 'L' or 'U', not {triangle!r}")


def is_relative(accuracy: str) -> bool:
    if accuracy not in ("norm", "relative"):
        raise ValueError(f"accuracy must be 'norm' or 'relative', not {accuracy!r}")
    return accuracy == "relative"


def route_for(accuracy: str, route: str | None) -> str | None:
    """Relative accuracy is one route, and goes by its name through operators, derivatives and task graphs."""
    if accuracy == "norm" or not is_relative(accuracy):
        return route
    if route not in (None, "jacobi"):
        raise ValueError(f"route {route!r} does not give relative accuracy: only 'jacobi' does")
    return "jacobi"


def svd_operation(full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> int:
    if not compute_uv:
        return op.SVDVALS
    return op.SVD_FULL if full_matrices else op.SVD_THIN


def qr_operation(mode: str = "reduced") -> int:
    if mode not in QR_MODES:
        raise ValueError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    return QR_MODES[mode]


def _generalized(
    operation: int, a: Any, b: Any, triangle: str, accuracy: str, route: str | None
) -> op.Results:
    if is_relative(accuracy):
        raise ValueError("accuracy must be 'norm' with b")
    return of_pencil(operation, a, b, is_upper(triangle), route)


def _value_count(operation: int, a: Any) -> Any:
    shape = a.shape if hasattr(a, "shape") else adapter_for(a).describe(a)[2]
    return op.result_shapes(operation, tuple(shape))[1][-1]  # type: ignore[index]


def _integer(name: str, number: Any) -> int:
    if isinstance(number, bool) or not (isinstance(number, int) or hasattr(number, "__index__")):
        raise TypeError(f"{name} must be an integer, not {number!r}")
    return index(number)


def eigh_part(a: Any, subset_by_index: Sequence[int]) -> tuple[int, int]:
    """The first value's number, and how many there are."""
    if not hasattr(subset_by_index, "__len__") or len(subset_by_index) != 2:
        raise TypeError(f"subset_by_index must be a pair (first, last), not {subset_by_index!r}")
    first, last = (_integer("each of subset_by_index", number) for number in subset_by_index)
    n = _value_count(op.EIGVALSH, a)
    if not 0 <= first <= last < n:
        raise ValueError(f"subset_by_index must have 0 <= first <= last < {n}, but is ({first}, {last})")
    return first, last + 1 - first


def svd_part(a: Any, k: int) -> int:
    k, most = _integer("k", k), _value_count(op.SVDVALS, a)
    if not 0 <= k <= most:
        raise ValueError(f"k must be from 0 to {most}, the shorter side of a, but is {k}")
    return k


def eigh(
    a: Any,
    UPLO: str = "L",
    *,
    b: Any = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> EighResult[Any]:
    """Eigenvalues (..., n), ascending, and eigenvectors (..., n, n), as columns, of Hermitian matrices.

    Only the triangle `UPLO` of `a` is used. The largest entry of each vector is real and positive.
    `subset_by_index=(first, last)` gives only those pairs, counted from 0 and with the last included.
    With `accuracy` "relative", even the least values of a badly scaled positive definite matrix are accurate.
    With a positive definite `b`, this solves a v = λ b v, with Vᴴ b V = I. Any other `b` gives NaN.
    """
    if subset_by_index is not None:
        first, count = eigh_part(a, subset_by_index)
        options = Options(is_upper(UPLO), False, float(first), float(count))
        if b is None:
            vectors, values = of_matrix(PARTIAL_EIGH, a, options, route_for(accuracy, route))
        else:
            values, vectors = _generalized(GENERALIZED_EIGH, a, b, UPLO, accuracy, route)
            vectors, values = part_of((vectors, values, None), options)
        return EighResult(values, vectors)
    if b is not None:
        return EighResult(*_generalized(GENERALIZED_EIGH, a, b, UPLO, accuracy, route))
    vectors, values, _ = adapter_for(a).decompose(op.EIGH, a, is_upper(UPLO), route_for(accuracy, route))
    return EighResult(values, vectors)


def eigvalsh(
    a: Any,
    UPLO: str = "L",
    *,
    b: Any = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> Any:
    """Eigenvalues (..., n), ascending, of Hermitian matrices. The arguments are those of `eigh`."""
    if subset_by_index is not None:
        first, count = eigh_part(a, subset_by_index)
        return eigvalsh(a, UPLO, b=b, accuracy=accuracy, route=route)[..., first : first + count]
    if b is not None:
        return _generalized(GENERALIZED_EIGVALSH, a, b, UPLO, accuracy, route)[0]
    return adapter_for(a).decompose(op.EIGVALSH, a, is_upper(UPLO), route_for(accuracy, route))[1]


def svd(
    a: Any,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    k: int | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> Any:
    """The singular value decomposition a = U diag(S) Vh, with S descending.

    For m x n matrices, U is m x m and Vh is n x n. With `k` they are m x k and k x n, for the k largest
    values, and otherwise without `full_matrices` the same for k = min(m, n). Without `compute_uv`, the result
    is S alone. `hermitian` changes nothing: all of `a` is read.
    With `accuracy` "relative", even the least values of a matrix with badly scaled columns are accurate.
    """
    if k is not None:
        if not compute_uv:
            return svdvals(a, k=k, accuracy=accuracy, route=route)
        options = Options(False, False, 0.0, float(svd_part(a, k)))
        return SVDResult(*of_matrix(PARTIAL_SVD, a, options, route_for(accuracy, route)))
    operation = svd_operation(full_matrices, compute_uv)
    u, values, vh = adapter_for(a).decompose(operation, a, False, route_for(accuracy, route))
    return SVDResult(u, values, vh) if compute_uv else values


def svdvals(a: Any, *, k: int | None = None, accuracy: str = "norm", route: str | None = None) -> Any:
    """Singular values (..., min(m, n)), descending, or the `k` largest."""
    if k is not None:
        count = svd_part(a, k)
        return svdvals(a, accuracy=accuracy, route=route)[..., :count]
    return adapter_for(a).decompose(op.SVDVALS, a, False, route_for(accuracy, route))[1]


def qr(a: Any, mode: str = "reduced", *, route: str | None = None) -> Any:
    """The factorization a = Q R, with R's diagonal real and non-negative.

    For m x n matrices and k = min(m, n), `mode` "reduced" gives Q as m x k and R as k x n, "complete" gives
    m x m and m x n, and "r" gives the k x n R alone.
    """
    q, _, r = adapter_for(a).decompose(qr_operation(mode), a, False, route)
    return r if q is None else QRResult(q, r)
