"""The operations of orthon.h, and the shapes of their results."""

from functools import lru_cache

from numpy.linalg import LinAlgError

EIGH, EIGVALSH, SVD_THIN, SVD_FULL, SVDVALS, QR_REDUCED, QR_COMPLETE, QR_R = range(8)

Shape = tuple[int, ...]


@lru_cache(maxsize=256)
def result_shapes(operation: int, shape: Shape) -> tuple[Shape | None, Shape | None, Shape | None]:
    """The shapes of the left factor, the values and the right factor, with None for those left out."""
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
