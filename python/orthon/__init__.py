"""eigh, SVD and QR of batches of matrices, for NumPy, PyTorch, JAX and CuPy, on the CPU and NVIDIA GPUs.

The functions follow `numpy.linalg`. They take any batch shape, and return the caller's kind of array on the
caller's device. A matrix with a NaN or an infinity gets NaN results.
`route="name"` forces one of `routes(op)`.
"""

from importlib import import_module
from types import ModuleType

import threadpoolctl
from numpy.linalg import LinAlgError

from ._linalg import EighResult, QRResult, SVDResult, eigh, eigvalsh, qr, svd, svdvals
from ._native import VERSION
from ._routes import Explanation, explain, routes
from ._threads import OrthonController

threadpoolctl.register(OrthonController)

__version__ = VERSION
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


def __getattr__(name: str) -> ModuleType:
    """Imports `orthon.torch`, and with it PyTorch, when it is first used."""
    if name == "torch":
        return import_module("orthon.torch")
    raise AttributeError(f"module 'orthon' has no attribute {name!r}")
