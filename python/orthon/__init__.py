"""eigh, SVD and QR of batches of matrices, for NumPy arrays and PyTorch tensors, on the CPU and NVIDIA GPUs.

The functions follow `numpy.linalg`. They take any batch shape, and return the caller's kind of array on the
caller's device. A matrix with a NaN or an infinity gets NaN results.
`route="name"` forces one of `routes(op)`.
"""

from numpy.linalg import LinAlgError

from ._linalg import EighResult, QRResult, SVDResult, eigh, eigvalsh, qr, svd, svdvals
from ._native import VERSION
from ._routes import Explanation, explain, routes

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
