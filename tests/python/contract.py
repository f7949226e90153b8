"""The accuracy gate and the form of results, for NumPy arrays."""

import numpy as np

TYPES = [np.float32, np.float64, np.complex64, np.complex128]


def gaussian(shape, dtype=np.float64, seed=0):
    random = np.random.default_rng(seed)
    a = random.standard_normal(shape)
    return (a + 1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else a).astype(dtype)


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def hermitian(a, triangle="L"):
    lower = np.tril(a if triangle == "L" else adjoint(a), -1)
    return lower + adjoint(lower) + a.real * np.eye(a.shape[-1], dtype=a.dtype)


def assert_near(result, expected, scale, like):
    """Within the gate for a matrix `like`, matrix by matrix. A NaN fails."""
    bound = (50 + 8 * np.sqrt(max(like.shape[-2:]))) * np.finfo(like.dtype).eps
    assert np.all(np.linalg.norm(result - expected, axis=(-2, -1)) <= bound * scale)


def assert_factors(a, left, right):
    wide = left.astype(np.complex128)
    assert_near(wide @ right, a, np.linalg.norm(a.astype(np.complex128), axis=(-2, -1)), a)
    assert_orthonormal(left, a)


def assert_orthonormal(q, a):
    assert q.dtype == a.dtype
    wide = q.astype(np.complex128)
    assert_near(adjoint(wide) @ wide, np.eye(q.shape[-1]), np.sqrt(q.shape[-1]), a)


def assert_eigh(a, result):
    values, vectors = result
    assert values.dtype == a.real.dtype
    assert np.all(np.diff(values) >= 0)
    assert_factors(a, vectors, values[..., None].astype(np.float64) * adjoint(vectors))


def assert_svd(a, result):
    u, values, vh = result
    k = values.shape[-1]
    assert values.dtype == a.real.dtype
    assert np.all(np.diff(values) <= 0)
    assert np.all(values >= 0)
    assert_factors(a, u[..., :k], values[..., None].astype(np.float64) * vh[..., :k, :])
    assert_orthonormal(u, a)
    assert_orthonormal(adjoint(vh), a)


def assert_qr(a, result):
    q, r = result
    diagonal = np.diagonal(r, axis1=-2, axis2=-1)
    assert np.array_equal(r, np.triu(r))
    assert np.array_equal(diagonal, abs(diagonal))
    assert_factors(a, q, r)
