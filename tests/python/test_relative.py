"""accuracy="relative" reaches the library from every framework. tests/unit/relative.c checks the promise."""

import numpy as np
import orthon
import pytest
from contract import adjoint, assert_eigh, assert_svd, gaussian, hermitian

# For D B D with D this steep, the eigenvalues are the pivots of elimination from the large end, to 1e-12.
SCALES = np.array([1e-12, 1.0, 1e-6])
DEFINITE = SCALES[:, None] * (np.eye(3) + 1) * SCALES
EIGENVALUES = np.array([4 / 3 * 1e-24, 3 / 2 * 1e-12, 2])
GRADED = np.linalg.cholesky(np.eye(3) + 1).T * SCALES
SINGULAR_VALUES = np.sqrt(EIGENVALUES[::-1])


def assert_relative(put, get=np.asarray):
    definite, graded = put(DEFINITE), put(GRADED)
    for values, expected in (
        (orthon.eigh(definite, accuracy="relative").eigenvalues, EIGENVALUES),
        (orthon.eigvalsh(definite, accuracy="relative"), EIGENVALUES),
        (orthon.svd(graded, accuracy="relative").S, SINGULAR_VALUES),
        (orthon.svd(graded, compute_uv=False, accuracy="relative"), SINGULAR_VALUES),
        (orthon.svdvals(graded, accuracy="relative"), SINGULAR_VALUES),
    ):
        np.testing.assert_allclose(get(values), expected, rtol=1e-11)
    assert orthon.explain("svd", graded, accuracy="relative").route == "jacobi"


def test_numpy():
    assert_relative(np.asarray)


@pytest.mark.parametrize("n", [9, 10, 12])
def test_repeated_values(n):
    """LAPACK's gesvj leaves about one such matrix in a thousand unfinished, without saying so."""
    q = np.linalg.qr(gaussian((10000, n, n))).Q
    a = hermitian((q * np.where(np.arange(n) < n // 2, 2, 1)) @ adjoint(q)).astype(np.float32)
    with orthon.placement("cpu"):
        assert_eigh(a, orthon.eigh(a, accuracy="relative"))
        assert_svd(a, orthon.svd(a, accuracy="relative"))


def test_dask():
    assert_relative(pytest.importorskip("dask.array").from_array)


def test_cupy():
    cupy = pytest.importorskip("cupy")
    if not cupy.is_available():
        pytest.skip("there is no GPU")
    assert_relative(cupy.asarray, cupy.asnumpy)


def test_torch(device):
    torch = pytest.importorskip("torch")
    assert_relative(lambda a: torch.tensor(a, device=device), lambda x: x.cpu())

    def log_determinant(a):
        return orthon.eigvalsh(a, accuracy="relative").log().sum()

    a = torch.tensor(DEFINITE, device=device, requires_grad=True)
    result = torch.compile(log_determinant, backend="aot_eager", fullgraph=True)(a)
    result.backward()
    np.testing.assert_allclose(result.item(), np.log(EIGENVALUES).sum())
    np.testing.assert_allclose(a.grad.diagonal().cpu(), 0.75 / SCALES**2)


def test_jax():
    jax = pytest.importorskip("jax")
    assert_relative(jax.numpy.asarray)
    gradient = jax.jit(jax.grad(lambda a: jax.numpy.log(orthon.eigvalsh(a, accuracy="relative")).sum()))
    np.testing.assert_allclose(np.diag(gradient(DEFINITE)), 0.75 / SCALES**2)


def test_options():
    assert "relative accuracy" in orthon.explain("eigh", DEFINITE, accuracy="relative").reason
    assert orthon.explain("eigh", DEFINITE, accuracy="norm").route != "jacobi"
    orthon.eigh(DEFINITE, accuracy="relative", route="jacobi")
    for function in orthon.svdvals, lambda a, **options: orthon.explain("svdvals", a, **options):
        with pytest.raises(ValueError, match="does not give relative accuracy"):
            function(GRADED, accuracy="relative", route="lapack")
        with pytest.raises(ValueError, match="accuracy must be 'norm' or 'relative', not 'high'"):
            function(GRADED, accuracy="high")
    with pytest.raises(TypeError, match="accuracy"):
        orthon.explain("qr", GRADED, accuracy="relative")


@pytest.mark.parametrize("shape", [(300, 20, 12), (2, 200, 150)])
def test_a_graph_sweeps_as_long_as_its_input_needs(shape):
    torch = pytest.importorskip("torch")
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    a = torch.zeros(shape, device="cuda")
    orthon.svd(a, accuracy="relative")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = orthon.svd(a, accuracy="relative")
    for seed in range(2):
        a.copy_(torch.randn(shape, generator=torch.Generator().manual_seed(seed)))
        graph.replay()
        assert all(map(torch.equal, results, orthon.svd(a, accuracy="relative")))
        torch.testing.assert_close(results.S, orthon.svdvals(a), rtol=1e-4, atol=0)
