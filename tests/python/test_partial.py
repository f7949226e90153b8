"""Parts of a spectrum. tests/systems holds them to the gate on every route."""

import numpy as np
import orthon
import pytest
from numpy.testing import assert_array_equal
from test_systems import adjoint, close, gaussian


@pytest.mark.parametrize(
    ("shape", "dtype", "first", "last"),
    [((3, 3), "f", 2, 2), ((2, 3, 5, 5), "D", 0, 4), ((70, 70), "d", 11, 19), ((0, 4, 4), "F", 1, 2)],
)
def test_eigh_gives_those_of_the_whole(arrays, shape, dtype, first, last):
    a = gaussian(*shape, dtype=dtype)
    a, part = np.triu(a + adjoint(a)), slice(first, last + 1)
    all_w, all_v = arrays.run(orthon.eigh, a, UPLO="U")
    w, v = arrays.run(orthon.eigh, a, UPLO="U", subset_by_index=(first, last))
    close(w, all_w[..., part])
    close(v, all_v[..., part])
    close(arrays.run(orthon.eigvalsh, a, UPLO="U", subset_by_index=[first, np.int64(last)]), w)
    four = 4 * np.eye(shape[-1], dtype=dtype)
    pencil = arrays.run(lambda a, b: orthon.eigh(a, "U", b=b, subset_by_index=(first, last)), a, four)
    close(4 * pencil[0], w)
    close(2 * pencil[1], v)


@pytest.mark.parametrize(
    ("shape", "dtype", "k"),
    [((4, 3), "f", 1), ((2, 3, 5), "D", 3), ((60, 200), "d", 7), ((2, 4, 4), "F", 0), ((3, 0), "d", 0)],
)
def test_svd_gives_the_first_of_the_whole(arrays, shape, dtype, k):
    a = gaussian(*shape, dtype=dtype)
    all_u, all_s, all_vh = arrays.run(orthon.svd, a, full_matrices=False)
    u, s, vh = arrays.run(orthon.svd, a, k=k)
    close(u, all_u[..., :k])
    close(s, all_s[..., :k])
    close(vh, all_vh[..., :k, :])
    close(arrays.run(orthon.svd, a, compute_uv=False, k=k), s)


def test_routes_and_accuracy_apply():
    scales = np.logspace(0, -12, 4)
    a = (np.eye(4) + 0.1) * scales * scales[:, None]
    least = orthon.eigh(a, subset_by_index=(0, 0), accuracy="relative").eigenvalues
    assert_array_equal(least, orthon.eigh(a, route="jacobi").eigenvalues[:1])
    with pytest.raises(ValueError, match="cannot take a"):
        orthon.svd(np.ones((70, 70)), k=1, route="lanes")
    part, whole = (orthon.explain("svd", a, route="lapack", **o) for o in ({"k": 1}, {}))
    assert part.workspace_bytes > whole.workspace_bytes
    assert orthon.explain("eigh", a, subset_by_index=(1, 2)).route == orthon.explain("eigh", a).route


@pytest.mark.parametrize(
    ("function", "options", "error", "message"),
    [
        (orthon.eigh, {"subset_by_index": (1, 3)}, ValueError, "last < 3"),
        (orthon.eigh, {"subset_by_index": (2, 1)}, ValueError, "first <= last"),
        (orthon.eigvalsh, {"subset_by_index": (-1, 1)}, ValueError, "0 <= first"),
        (orthon.eigh, {"subset_by_index": 2}, TypeError, "must be a pair"),
        (orthon.eigh, {"subset_by_index": (0, 1.0)}, TypeError, "must be an integer"),
        (orthon.svd, {"k": 4}, ValueError, "k must be from 0 to 3"),
        (orthon.svdvals, {"k": -1}, ValueError, "k must be from 0 to 3"),
        (orthon.svd, {"k": True}, TypeError, "k must be an integer"),
    ],
)
def test_bad_parts_are_named(function, options, error, message):
    with pytest.raises(error, match=message):
        function(np.eye(3).tolist(), **options)


def test_parts_are_mapped_and_compiled():
    torch, jax = pytest.importorskip("torch"), pytest.importorskip("jax")

    def top(a):
        return orthon.svd(a, k=2).U + orthon.eigh(a, subset_by_index=(a.shape[-1] - 2, a.shape[-1] - 1))[1]

    compiled = torch.compile(top, fullgraph=True, dynamic=True, backend="aot_eager")
    for a in gaussian(3, 4, 4), gaussian(2, 5, 5):
        close(compiled(torch.tensor(a)).numpy(), top(a))
    close(torch.vmap(top)(torch.tensor(a)).numpy(), top(a))
    close(np.asarray(jax.jit(jax.vmap(top))(a)), top(a))
