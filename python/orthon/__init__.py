"""Linear algebra on batches of matrices, for NumPy, PyTorch, JAX and CuPy, on the CPU and NVIDIA GPUs.

The functions follow `numpy.linalg`. They take any batch shape, and return the caller's kind of array on the
caller's device. A matrix with a NaN or an infinity gets NaN results.
`route="name"` forces one of `routes(op)`.
"""

from importlib import import_module
from types import ModuleType

import threadpoolctl
from numpy.linalg import LinAlgError

from ._composed import LstsqResult, PolarResult, hermitian_power, lstsq, matrix_rank, pinv, polar
from ._linalg import EighResult, QRResult, SVDResult, eigh, eigvalsh, qr, svd, svdvals
from ._native import VERSION
from ._placement import placement
from ._routes import Explanation, explain, routes
from ._systems import (
    CholeskyExResult,
    InvExResult,
    LUFactorExResult,
    LUFactorResult,
    SlogdetResult,
    SolveExResult,
    cholesky,
    cholesky_ex,
    cholesky_solve,
    det,
    inv,
    inv_ex,
    lu_factor,
    lu_factor_ex,
    lu_solve,
    slogdet,
    solve,
    solve_ex,
    solve_triangular,
)
from ._threads import OrthonController

threadpoolctl.register(OrthonController)

__version__ = VERSION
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


def __getattr__(name: str) -> ModuleType:
    """Imports `orthon.torch`, and with it PyTorch, when it is first used."""
    if name == "torch":
        return import_module("orthon.torch")
    raise AttributeError(f"module 'orthon' has no attribute {name!r}")
