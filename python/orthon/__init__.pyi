from collections.abc import Callable, Sequence
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, overload

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import NDArray

from . import torch as torch
from ._linalg import EighResult, QRResult, SVDResult
from ._routes import Explanation, explain, routes

__version__: str
__all__ = [
    "EighResult",
    "Explanation",
    "LinAlgError",
    "QRResult",
    "SVDResult",
    "eigh",
    "eigvalsh",
    "explain",
    "qr",
    "routes",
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
    a: _ForNumPy, UPLO: _Triangle = "L", *, accuracy: _Accuracy = "norm", route: str | None = None
) -> EighResult[NDArray[Any]]: ...
@overload
def eigh(
    a: _A, UPLO: _Triangle = "L", *, accuracy: _Accuracy = "norm", route: str | None = None
) -> EighResult[_A]: ...
@overload
def eigh(
    a: object, UPLO: str = "L", *, accuracy: str = "norm", route: str | None = None
) -> EighResult[Any]: ...
@overload
def eigvalsh(
    a: _ForNumPy, UPLO: _Triangle = "L", *, accuracy: _Accuracy = "norm", route: str | None = None
) -> NDArray[Any]: ...
@overload
def eigvalsh(
    a: _A, UPLO: _Triangle = "L", *, accuracy: _Accuracy = "norm", route: str | None = None
) -> _A: ...
@overload
def eigvalsh(a: object, UPLO: str = "L", *, accuracy: str = "norm", route: str | None = None) -> Any: ...
@overload
def svd(
    a: _ForNumPy,
    full_matrices: bool = True,
    compute_uv: Literal[True] = True,
    hermitian: bool = False,
    *,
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
    accuracy: str = "norm",
    route: str | None = None,
) -> Any: ...
@overload
def svdvals(a: _ForNumPy, *, accuracy: _Accuracy = "norm", route: str | None = None) -> NDArray[Any]: ...
@overload
def svdvals(a: _A, *, accuracy: _Accuracy = "norm", route: str | None = None) -> _A: ...
@overload
def svdvals(a: object, *, accuracy: str = "norm", route: str | None = None) -> Any: ...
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
