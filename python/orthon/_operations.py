"""The operations of orthon.h, and the shapes of their results."""

from collections.abc import Sequence
from typing import Any

from numpy.linalg import LinAlgError

EIGH, EIGVALSH, SVD_THIN, SVD_FULL, SVDVALS, QR_REDUCED, QR_COMPLETE, QR_R = range(8)

NAMES = "eigh", "eigvalsh", "svd_thin", "svd_full", "svdvals", "qr_reduced", "qr_complete", "qr_r"

# The derivatives of these need the vectors too.
WITH_VECTORS = {EIGVALSH: EIGH, SVDVALS: SVD_THIN, QR_R: QR_REDUCED}

Shape = tuple[int, ...]

# The left factor, the values and the right factor, with None for those left out.
Results = tuple[Any, ...]


def present(results: Results) -> list[Any]:
    return [x for x in results if x is not None]


def in_place(operation: int, arrays: Sequence[Any]) -> Results:
    """The inverse of `present`."""
    if len(arrays) == 3:
        return tuple(arrays)
    left = arrays[0] if len(arrays) == 2 else None
    return (left, None, arrays[-1]) if operation >= QR_REDUCED else (left, arrays[-1], None)


def without_vectors(operation: int, results: Results) -> Results:
    """The results of an operation in WITH_VECTORS, from those of its counterpart."""
    return (None, None, results[2]) if operation == QR_R else (None, results[1], None)


def result_shapes(operation: int, shape: Shape) -> tuple[Shape | None, Shape | None, Shape | None]:
    """The shapes of the Results. The sizes may be symbolic."""
    if len(shape) < 2:
        raise LinAlgError(f"a must have at least two dimensions, but has {len(shape)}")
    batch = shape[:-2]
    m = shape[-2]
    n = shape[-1]
    if operation <= EIGVALSH:
        if m != n:
            raise LinAlgError(f"a must be square in its last two dimensions, but they are {m} x {n}")
        return shape if operation == EIGH else None, shape[:-1], None
    k = m if m < n else n
    if operation == SVDVALS:
        return None, (*batch, k), None
    if operation == SVD_THIN:
        return (*batch, m, k), (*batch, k), (*batch, k, n)
    if operation == SVD_FULL:
        return (*batch, m, m), (*batch, k), (*batch, n, n)
    if operation == QR_COMPLETE:
        return (*batch, m, m), None, shape
    return (*batch, m, k) if operation == QR_REDUCED else None, None, (*batch, k, n)
