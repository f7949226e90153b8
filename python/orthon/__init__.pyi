from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

from . import torch as torch
from ._composed import LstsqResult, PolarResult
from ._linalg import EighResult, QRResult, SVDResult
from ._placement import placement
from ._routes import Explanation, explain, routes
from ._systems import (
    CholeskyExResult,
    InvExResult,
    LUFactorExResult,
    LUFactorResult,
    SlogdetResult,
    SolveExResult,
)

__version__: str
__all__ = [
    "CholeskyExResult",
    "EighResult",
    "Explanation",
    "InvExResult",
    "LUFactorExResult",
    "LUFactorResult",
    "LinAlgError",
    "LstsqResult",
    "PolarResult",
    "QRResult",
    "SVDResult",
    "SlogdetResult",
    "SolveExResult",
    "cholesky",
    "cholesky_ex",
    "cholesky_solve",
    "det",
    "eigh",
    "eigvalsh",
    "explain",
    "hermitian_power",
    "inv",
    "inv_ex",
    "lstsq",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "matrix_rank",
    "pinv",
    "placement",
    "polar",
    "qr",
    "routes",
    "slogdet",
    "solve",
    "solve_ex",
    "solve_triangular",
    "svd",
    "svdvals",
]

class _HasDLPack(Protocol):
    @property
    def __dlpack__(self) -> Callable[..., Any]: ...

# Each function has three forms: NumPy's arrays, whose element type may change; another framework's arrays,
# which give their own kind; and the rest.
_ForNumPy: TypeAlias = np.ndarray[Any, Any] | Sequence[Any]
_A = TypeVar("_A", bound=_HasDLPack)
_Triangle: TypeAlias = Literal["L", "U", "l", "u"]
_Accuracy: TypeAlias = Literal["norm", "relative"]

@overload
def eigh(
    a: _ForNumPy,
    UPLO: _Triangle = "L",
    *,
    b: _ForNumPy | None = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> EighResult[NDArray[Any]]: ...
@overload
def eigh(
    a: _A,
    UPLO: _Triangle = "L",
    *,
    b: _A | None = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> EighResult[_A]: ...
@overload
def eigh(
    a: object,
    UPLO: str = "L",
    *,
    b: object = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> EighResult[Any]: ...
@overload
def eigvalsh(
    a: _ForNumPy,
    UPLO: _Triangle = "L",
    *,
    b: _ForNumPy | None = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> NDArray[Any]: ...
@overload
def eigvalsh(
    a: _A,
    UPLO: _Triangle = "L",
    *,
    b: _A | None = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> _A: ...
@overload
def eigvalsh(
    a: object,
    UPLO: str = "L",
    *,
    b: object = None,
    subset_by_index: Sequence[int] | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> Any: ...
@overload
def svd(
    a: _ForNumPy,
    full_matrices: bool = True,
    compute_uv: Literal[True] = True,
    hermitian: bool = False,
    *,
    k: int | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> SVDResult[NDArray[Any]]: ...
@overload
def svd(
    a: _ForNumPy,
    full_matrices: bool = True,
    *,
    compute_uv: Literal[False],
    hermitian: bool = False,
    k: int | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> NDArray[Any]: ...
@overload
def svd(
    a: _A,
    full_matrices: bool = True,
    compute_uv: Literal[True] = True,
    hermitian: bool = False,
    *,
    k: int | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> SVDResult[_A]: ...
@overload
def svd(
    a: _A,
    full_matrices: bool = True,
    *,
    compute_uv: Literal[False],
    hermitian: bool = False,
    k: int | None = None,
    accuracy: _Accuracy = "norm",
    route: str | None = None,
) -> _A: ...
@overload
def svd(
    a: object,
    full_matrices: bool = True,
    compute_uv: bool = True,
    hermitian: bool = False,
    *,
    k: int | None = None,
    accuracy: str = "norm",
    route: str | None = None,
) -> Any: ...
@overload
def svdvals(
    a: _ForNumPy, *, k: int | None = None, accuracy: _Accuracy = "norm", route: str | None = None
) -> NDArray[Any]: ...
@overload
def svdvals(a: _A, *, k: int | None = None, accuracy: _Accuracy = "norm", route: str | None = None) -> _A: ...
@overload
def svdvals(a: object, *, k: int | None = None, accuracy: str = "norm", route: str | None = None) -> Any: ...
@overload
def qr(
    a: _ForNumPy, mode: Literal["reduced", "complete"] = "reduced", *, route: str | None = None
) -> QRResult[NDArray[Any]]: ...
@overload
def qr(a: _ForNumPy, mode: Literal["r"], *, route: str | None = None) -> NDArray[Any]: ...
@overload
def qr(
    a: _A, mode: Literal["reduced", "complete"] = "reduced", *, route: str | None = None
) -> QRResult[_A]: ...
@overload
def qr(a: _A, mode: Literal["r"], *, route: str | None = None) -> _A: ...
@overload
def qr(a: object, mode: str = "reduced", *, route: str | None = None) -> Any: ...
@overload
def cholesky(a: _ForNumPy, *, upper: bool = False, route: str | None = None) -> NDArray[Any]: ...
@overload
def cholesky(a: _A, *, upper: bool = False, route: str | None = None) -> _A: ...
@overload
def cholesky(a: object, *, upper: bool = False, route: str | None = None) -> Any: ...
@overload
def cholesky_ex(
    a: _ForNumPy, *, upper: bool = False, route: str | None = None
) -> CholeskyExResult[NDArray[Any]]: ...
@overload
def cholesky_ex(a: _A, *, upper: bool = False, route: str | None = None) -> CholeskyExResult[_A]: ...
@overload
def cholesky_ex(a: object, *, upper: bool = False, route: str | None = None) -> CholeskyExResult[Any]: ...
@overload
def lu_factor(a: _ForNumPy, *, route: str | None = None) -> LUFactorResult[NDArray[Any]]: ...
@overload
def lu_factor(a: _A, *, route: str | None = None) -> LUFactorResult[_A]: ...
@overload
def lu_factor(a: object, *, route: str | None = None) -> LUFactorResult[Any]: ...
@overload
def lu_factor_ex(a: _ForNumPy, *, route: str | None = None) -> LUFactorExResult[NDArray[Any]]: ...
@overload
def lu_factor_ex(a: _A, *, route: str | None = None) -> LUFactorExResult[_A]: ...
@overload
def lu_factor_ex(a: object, *, route: str | None = None) -> LUFactorExResult[Any]: ...
@overload
def cholesky_solve(
    b: _ForNumPy, factor: _ForNumPy, upper: bool = False, *, route: str | None = None
) -> NDArray[Any]: ...
@overload
def cholesky_solve(b: _A, factor: _A, upper: bool = False, *, route: str | None = None) -> _A: ...
@overload
def cholesky_solve(b: object, factor: object, upper: bool = False, *, route: str | None = None) -> Any: ...
@overload
def lu_solve(lu: _ForNumPy, pivots: _ForNumPy, b: _ForNumPy, *, route: str | None = None) -> NDArray[Any]: ...
@overload
def lu_solve(lu: _A, pivots: _A, b: _A, *, route: str | None = None) -> _A: ...
@overload
def lu_solve(lu: object, pivots: object, b: object, *, route: str | None = None) -> Any: ...
@overload
def solve_triangular(
    a: _ForNumPy, b: _ForNumPy, *, upper: bool, unitriangular: bool = False, route: str | None = None
) -> NDArray[Any]: ...
@overload
def solve_triangular(
    a: _A, b: _A, *, upper: bool, unitriangular: bool = False, route: str | None = None
) -> _A: ...
@overload
def solve_triangular(
    a: object, b: object, *, upper: bool, unitriangular: bool = False, route: str | None = None
) -> Any: ...
@overload
def solve(a: _ForNumPy, b: _ForNumPy, *, route: str | None = None) -> NDArray[Any]: ...
@overload
def solve(a: _A, b: _A, *, route: str | None = None) -> _A: ...
@overload
def solve(a: object, b: object, *, route: str | None = None) -> Any: ...
@overload
def solve_ex(a: _ForNumPy, b: _ForNumPy, *, route: str | None = None) -> SolveExResult[NDArray[Any]]: ...
@overload
def solve_ex(a: _A, b: _A, *, route: str | None = None) -> SolveExResult[_A]: ...
@overload
def solve_ex(a: object, b: object, *, route: str | None = None) -> SolveExResult[Any]: ...
@overload
def inv(a: _ForNumPy, *, route: str | None = None) -> NDArray[Any]: ...
@overload
def inv(a: _A, *, route: str | None = None) -> _A: ...
@overload
def inv(a: object, *, route: str | None = None) -> Any: ...
@overload
def inv_ex(a: _ForNumPy, *, route: str | None = None) -> InvExResult[NDArray[Any]]: ...
@overload
def inv_ex(a: _A, *, route: str | None = None) -> InvExResult[_A]: ...
@overload
def inv_ex(a: object, *, route: str | None = None) -> InvExResult[Any]: ...
@overload
def det(a: _ForNumPy, *, route: str | None = None) -> Any: ...
@overload
def det(a: _A, *, route: str | None = None) -> _A: ...
@overload
def det(a: object, *, route: str | None = None) -> Any: ...
@overload
def slogdet(a: _ForNumPy, *, route: str | None = None) -> SlogdetResult[NDArray[Any]]: ...
@overload
def slogdet(a: _A, *, route: str | None = None) -> SlogdetResult[_A]: ...
@overload
def slogdet(a: object, *, route: str | None = None) -> SlogdetResult[Any]: ...
@overload
def hermitian_power(
    a: _ForNumPy, p: float, eps: float = 0.0, UPLO: _Triangle = "L", *, route: str | None = None
) -> NDArray[Any]: ...
@overload
def hermitian_power(
    a: _A, p: float, eps: float = 0.0, UPLO: _Triangle = "L", *, route: str | None = None
) -> _A: ...
@overload
def hermitian_power(
    a: object, p: float, eps: float = 0.0, UPLO: _Triangle = "L", *, route: str | None = None
) -> Any: ...
@overload
def polar(a: _ForNumPy, *, rotation: bool = False, route: str | None = None) -> PolarResult[NDArray[Any]]: ...
@overload
def polar(a: _A, *, rotation: bool = False, route: str | None = None) -> PolarResult[_A]: ...
@overload
def polar(a: object, *, rotation: bool = False, route: str | None = None) -> PolarResult[Any]: ...
@overload
def pinv(
    a: _ForNumPy,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> NDArray[Any]: ...
@overload
def pinv(
    a: _A,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> _A: ...
@overload
def pinv(
    a: object,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> Any: ...
@overload
def matrix_rank(
    a: _ForNumPy,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> Any: ...
@overload
def matrix_rank(
    a: _A,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> _A: ...
@overload
def matrix_rank(
    a: object,
    tol: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | None = None,
    route: str | None = None,
) -> Any: ...
@overload
def lstsq(
    a: _ForNumPy,
    b: _ForNumPy,
    rcond: float | None = None,
    *,
    singular_values: bool = True,
    route: str | None = None,
) -> LstsqResult[NDArray[Any]]: ...
@overload
def lstsq(
    a: _A, b: _A, rcond: float | None = None, *, singular_values: bool = True, route: str | None = None
) -> LstsqResult[_A]: ...
@overload
def lstsq(
    a: object,
    b: object,
    rcond: float | None = None,
    *,
    singular_values: bool = True,
    route: str | None = None,
) -> LstsqResult[Any]: ...
