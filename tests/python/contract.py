"""The accuracy gate, the form of results, and the cases that the tests of all frameworks share."""

import numpy as np
import orthon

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


def parts(result):
    return tuple(result) if isinstance(result, tuple) else (result,)


def assert_all_decompositions(a, convert, to_numpy):
    """Every form of every function, on the array of another framework that `convert` makes of `a`."""
    given = convert(a)

    def call(function, *options):
        results = parts(function(given, *options))
        assert {type(x) for x in results} == {type(given)}
        return [to_numpy(x) for x in results]

    def assert_same_values(values, expected):
        assert_near(values[..., None], expected[..., None], np.linalg.norm(expected, axis=-1), a)

    assert_svd(a, call(orthon.svd))
    assert_svd(a, thin := call(orthon.svd, False))
    assert_same_values(*call(orthon.svdvals), thin[1])
    assert_qr(a, call(orthon.qr, "complete"))
    assert_qr(a, reduced := call(orthon.qr))
    assert_near(*call(orthon.qr, "r"), reduced[1], np.linalg.norm(a, axis=(-2, -1)), a)
    if a.shape[-1] == a.shape[-2]:
        assert_eigh(hermitian(a, "U"), upper := call(orthon.eigh, "U"))
        assert_same_values(*call(orthon.eigvalsh, "U"), upper[0])


# Every operation, as a function that is smooth where the values are simple and the rank is full. The vectors
# that complete a square factor are arbitrary, so their projector stands in for them.


def _with_projector(square, k):
    return square[..., :k], square[..., k:] @ adjoint(square[..., k:])


def _svd_full(a):
    u, s, vh = orthon.svd(a)
    return s, *_with_projector(u, s.shape[-1]), *_with_projector(adjoint(vh), s.shape[-1])


def _qr_complete(a):
    q, r = orthon.qr(a, "complete")
    return r, *_with_projector(q, min(a.shape[-2:]))


SMOOTH = {
    "eigh": lambda a: tuple(orthon.eigh(a + adjoint(a))),
    "eigvalsh": lambda a: (orthon.eigvalsh(a + adjoint(a), "U"),),
    "svd_thin": lambda a: tuple(orthon.svd(a, full_matrices=False)),
    "svd_full": _svd_full,
    "svdvals": lambda a: (orthon.svdvals(a),),
    "qr_reduced": lambda a: tuple(orthon.qr(a)),
    "qr_complete": _qr_complete,
    "qr_r": lambda a: (orthon.qr(a, "r"),),
}
SMOOTH_CASES = [
    (name, shape)
    for name in SMOOTH
    for shape in [(2, 3, 3), (4, 2), (2, 4)]
    if shape[-1] == shape[-2] or not name.startswith("eig")
]


def _top_eigenvector(a):
    v = orthon.eigh(a + adjoint(a)).eigenvectors[:, -1:]
    return v @ adjoint(v)


def _top_eigenspace(a):
    v = orthon.eigh(a + adjoint(a)).eigenvectors[:, -2:]
    return v @ adjoint(v)


def _top_singular_pair(a):
    u, _, vh = orthon.svd(a)
    return u[:, :1] @ vh[:1]


def _polar_factor(a):
    u, _, vh = orthon.svd(a, full_matrices=False)
    return u @ vh


# Functions that have a derivative at a matrix with repeated values: the function, the values, the shape.
AT_REPEATED_VALUES = {
    "top eigenvector": (_top_eigenvector, [4, 1, 1], (3, 3)),
    "top eigenvector, rank one": (_top_eigenvector, [4, 0, 0], (3, 3)),
    "top eigenspace": (_top_eigenspace, [4, 4, 1], (3, 3)),
    "eigenvalues": (lambda a: (orthon.eigh(a + adjoint(a)).eigenvalues ** 3).sum(), [2, 2, 2], (3, 3)),
    "eigenvalues alone": (lambda a: (orthon.eigvalsh(a + adjoint(a)) ** 3).sum(), [4, 1, 1], (3, 3)),
    "top singular pair": (_top_singular_pair, [4, 1, 1], (3, 3)),
    "top singular pair, tall, rank one": (_top_singular_pair, [4, 0, 0], (5, 3)),
    "top singular pair, wide, rank one": (_top_singular_pair, [4, 0, 0], (3, 5)),
    "polar factor": (_polar_factor, [1, 1, 1], (4, 3)),
    "singular values": (lambda a: (orthon.svd(a).S ** 2).sum(), [1, 1, 0], (4, 3)),
    "nuclear norm": (lambda a: orthon.svdvals(a).sum(), [2, 2, 2], (3, 3)),
}


def with_values(values, shape, dtype, rotated):
    """A diagonal matrix, or one that is rotated, so that its values repeat only up to rounding."""
    a = np.zeros(shape, dtype)
    np.fill_diagonal(a, values)
    left, right = (np.linalg.qr(gaussian((size, size), dtype)).Q for size in shape)
    return left @ a @ adjoint(right) if rotated else a


def assert_functions_agree(convert, back):
    """One of each kind of call from Cholesky on gives another framework's arrays what it gives NumPy's."""
    a, b = gaussian((3, 4, 4), np.float32), gaussian((2, 1, 4, 2), np.float32)
    for function, arrays in [
        (lambda a: (orthon.det(a),), [a[0]]),
        (lambda a, b: (orthon.lu_solve(*orthon.lu_factor(a), b),), [a, b]),
        (orthon.lstsq, [a, b[0, 0, :, 0].copy()]),
        (lambda a, b: orthon.eigh(a, b=b, subset_by_index=(0, 1)), [a, a[0] @ a[0].T]),
        (lambda a: orthon.eigh(a, subset_by_index=(1, 2)), [a]),
        (lambda a: orthon.svd(a, k=1), [b]),
    ]:
        given = [convert(x) for x in arrays]
        for found, expected in zip(function(*given), function(*arrays), strict=True):
            assert type(found) is type(given[0])
            np.testing.assert_allclose(back(found), expected, rtol=1e-4, atol=1e-5, strict=True)
