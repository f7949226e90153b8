"""Cholesky, LU and the solves through each framework. tests/systems has the error bounds."""

import tracemalloc

import numpy as np
import orthon
import pytest
from numpy.testing import assert_allclose, assert_array_equal


def gaussian(*shape, dtype=np.float64, seed=0):
    x = np.random.default_rng(seed).standard_normal((2, *shape))
    return (x[0] + 1j * x[1] if np.dtype(dtype).kind == "c" else x[0]).astype(dtype)


def adjoint(x):
    return x.conj().swapaxes(-1, -2)


def definite(*shape, dtype=np.float64):
    x = gaussian(*shape, dtype=dtype)
    return x @ adjoint(x) / max(shape[-1], 1) + np.eye(shape[-1], dtype=dtype)


def close(x, y):
    assert x.shape == y.shape
    assert_allclose(x, y, rtol=0, atol=300 * np.finfo(x.dtype).eps * abs(y).max(initial=0), equal_nan=False)


CASES = [((3, 3), "f"), ((2, 3, 5, 5), "D"), ((40, 40), "F"), ((2, 0, 0), "d"), ((0, 4, 4), "d")]


@pytest.mark.parametrize(("shape", "dtype"), CASES)
def test_results_are_numpys(arrays, dtype, shape):
    a, b = definite(*shape, dtype=dtype), gaussian(*shape[:-1], 2, dtype=dtype, seed=1)
    general = a[..., ::-1, :].copy()
    run, x = arrays.run, np.linalg.solve(a, b)
    lower = run(orthon.cholesky, np.tril(a))
    assert lower.dtype == a.dtype
    close(lower, np.linalg.cholesky(a))
    close(run(orthon.cholesky, np.triu(a), upper=True), adjoint(lower))
    close(run(orthon.cholesky_solve, b, lower), x)
    close(run(orthon.cholesky_solve, b, adjoint(lower), upper=True), x)
    close(run(orthon.solve_triangular, a, b, upper=True), np.linalg.solve(np.triu(a), b))
    unit = np.tril(a, -1) + np.eye(shape[-1], dtype=dtype)
    close(run(orthon.solve_triangular, a, b, upper=False, unitriangular=True), np.linalg.solve(unit, b))
    close(run(orthon.solve, general, b), np.linalg.solve(general, b))
    close(run(orthon.lu_solve, *run(orthon.lu_factor, general), b), np.linalg.solve(general, b))
    close(run(orthon.inv, general), np.linalg.inv(general))
    close(run(orthon.det, general), np.linalg.det(general))
    for ours, theirs in zip(run(orthon.slogdet, general), np.linalg.slogdet(general), strict=True):
        assert ours.dtype == theirs.dtype
        close(ours, theirs)


@pytest.mark.parametrize(
    ("batch", "b_shape"),
    [
        ((), (3,)),
        ((4,), (3,)),
        ((), (5, 3, 2)),
        ((4, 1), (5, 3, 2)),
        ((2, 1, 4), (5, 1, 3, 1)),
        ((1,), (0, 3, 2)),
    ],
)
def test_right_hand_sides_broadcast(arrays, batch, b_shape):
    a, b = definite(*batch, 3, 3), gaussian(*b_shape)
    x, info = arrays.run(orthon.solve_ex, a, b)
    close(x, np.linalg.solve(a, b))
    assert_array_equal(info, np.zeros(batch, np.int32), strict=True)
    close(arrays.run(orthon.lu_solve, *orthon.lu_factor(a), b), x)


def test_failures_name_the_matrix_and_the_pivot(arrays):
    a, b = definite(2, 3, 4, 4), gaussian(4)
    intact = arrays.run(orthon.solve, a, b)
    a[1, 1, 2] = a[1, 1, :, 2] = 0
    a[0, 1, 3, 0] = np.nan
    for name, more in ("cholesky", ()), ("lu_factor", ()), ("inv", ()), ("solve", (b,)):
        result, *_, info = arrays.run(getattr(orthon, name + "_ex"), a, *more)
        assert_array_equal(info, [[0, -1, 0], [0, 3, 0]])
        assert np.isnan(result[0, 1]).all()
        assert np.isnan(result[1, 1]).all() != (name == "lu_factor")
        assert np.isnan(arrays.run(getattr(orthon, name), a[0], *more)[0]).any() == (name == "lu_factor")
        if arrays.error:
            with pytest.raises(arrays.error, match=r"a\[1, 1\] is .*: pivot 3 is"):
                arrays.run(getattr(orthon, name), a, *more)
    assert_array_equal(result[:, ::2], intact[:, ::2])
    assert arrays.run(orthon.slogdet, a[1, 1]) == (0, -np.inf)
    assert arrays.run(orthon.det, a[1, 1]) == 0


def test_types_are_promoted(arrays):
    a = definite(3, 3)
    assert arrays.run(orthon.solve, a.astype("f"), np.arange(3)).dtype == np.float64
    assert arrays.run(orthon.solve, a, np.ones(3, "F")).dtype == np.complex128
    assert arrays.run(orthon.inv, a.astype(np.float16)).dtype == np.float32
    lu, pivots = orthon.lu_factor(a)
    close(arrays.run(orthon.lu_solve, lu, pivots.astype(np.int64), a), np.eye(3))


@pytest.mark.parametrize(
    ("shape", "dtype"), [((5, 7, 3), "f"), ((5, 3, 7), "D"), ((300, 40), "d"), ((40, 90), "F"), ((3, 0), "d")]
)
def test_lu_of_any_shape(arrays, shape, dtype):
    a, k = gaussian(*shape, dtype=dtype), min(shape[-2:])
    lu, pivots = arrays.run(orthon.lu_factor, a)
    assert pivots.shape == (*shape[:-2], k)
    for index in np.ndindex(shape[:-2]):
        for j, pivot in enumerate(pivots[index] - 1):
            a[index][[j, pivot]] = a[index][[pivot, j]]
    lower = np.tril(lu, -1)[..., :k] + np.eye(shape[-2], k, dtype=dtype)
    close(lower @ np.triu(lu)[..., :k, :], a)
    assert abs(lower).max(initial=0) <= 2**0.5
    a[..., 1:2] = 0
    assert (arrays.run(orthon.lu_factor_ex, a)[2] == min(k, 2)).all()


def test_bad_arguments_are_named(arrays):
    a, run = np.eye(3), arrays.run
    with pytest.raises(orthon.LinAlgError, match="a must be square"):
        run(orthon.det, a[:2])
    with pytest.raises(orthon.LinAlgError, match="factor must have at least two"):
        run(orthon.cholesky_solve, a, a[0])
    with pytest.raises(ValueError, match="b must have 3 rows"):
        run(orthon.solve, a, a[:2])
    with pytest.raises(ValueError, match="do not broadcast"):
        run(orthon.solve, np.ones((2, 3, 3)), np.ones((4, 3, 3)))
    with pytest.raises(ValueError, match="pivots must have the shape"):
        run(orthon.lu_solve, a, np.ones(2, int), a)
    with pytest.raises(TypeError, match="pivots must be integers"):
        run(orthon.lu_solve, a, a[0], a)
    with pytest.raises(ValueError, match="is unknown"):
        run(orthon.inv, a, route="tridiag")
    assert np.isnan(run(orthon.lu_solve, a, np.array([0, 1, 2]), a)).all()


def test_any_numpy_array_gives_the_clean_result():
    a, b = definite(2, 3, 4, 4), gaussian(2, 3, 4, 2)
    lu, pivots = orthon.lu_factor(a[..., ::-1, :])
    x = orthon.lu_solve(lu, pivots, b)
    for change in (
        np.asfortranarray,
        lambda y: y.astype(y.dtype.newbyteorder()),
        lambda y: np.repeat(y, 2, -1)[..., ::2],
        lambda y: np.frombuffer(b"." + y.tobytes(), y.dtype, offset=1).reshape(y.shape),
        lambda y: y.tolist(),
    ):
        assert_array_equal(orthon.lu_solve(*map(change, (lu, pivots, b))), x)
    close(orthon.solve(a, a), np.broadcast_to(np.eye(4), a.shape))
    assert type(orthon.det([[1, 2], [3, 4]])) is np.float64
    with pytest.raises(TypeError, match="b has the unsupported type"):
        orthon.solve(a, np.full(4, "x"))


def test_one_matrix_is_not_copied_for_many_right_hand_sides():
    a, b = definite(100, 100), gaussian(500, 100, 1)
    tracemalloc.start()
    x = orthon.solve(a, b)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * b.nbytes
    close(a @ x, b)


@pytest.mark.parametrize("n", [2, 70, 300])
def test_bad_scaling_loses_nothing(arrays, n):
    a, scales = definite(n, n, dtype="f"), np.exp2(np.resize([50, -50, 0], n)).astype("f")
    scaled = scales[:, None] * a * scales
    close(arrays.run(orthon.cholesky, scaled) / scales[:, None], np.linalg.cholesky(a))
    close(arrays.run(orthon.solve, a * scales, a[0]) * scales, np.linalg.solve(a, a[0]))
    assert arrays.run(orthon.det, np.diag(np.exp2(np.repeat([100, -100], n // 2)).astype("f"))) == 1


def test_explain_counts_the_right_hand_sides():
    a = np.eye(100)
    few, many = (orthon.explain(orthon.solve_ex, a, right_hand_sides=r) for r in (1, 1000))
    assert few.route == many.route == "rows"
    assert many.workspace_bytes > few.workspace_bytes + 900 * 100 * 8
    assert {"lanes", "rows", "lapack"} <= set(orthon.routes("cholesky"))


@pytest.fixture
def torch():
    module = pytest.importorskip("torch")
    if not module.cuda.is_available():
        pytest.skip("there is no GPU")
    return module


def wide(torch, x):
    return x.to(torch.promote_types(x.dtype, torch.float64))


def cholesky_error(torch, a, lower):
    """One long sum would round as much as the factorization, and just as the vendor's does."""
    rest = wide(torch, a).clone()
    for part in wide(torch, lower).split(32, -1):
        rest -= part @ part.mH
    return rest.tril().norm()


@pytest.mark.parametrize(
    ("batch", "n", "dtype"),
    [
        (70, 1100, "float32"),
        (1, 9001, "float32"),
        (1, 4200, "float64"),
        (3, 1500, "complex64"),
        (1, 2300, "complex128"),
    ],
)
def test_cuda_panels_of_many_blocks(torch, batch, n, dtype):
    """Errors are at most 3 times those of the vendor's routines, for the last matrix."""
    torch.manual_seed(0)
    a = torch.randn(batch, n, n, dtype=getattr(torch, dtype), device="cuda")
    b, positive = a[..., :3] ** 2, a @ a.mH / n + 0.01 * torch.eye(n, device="cuda")

    def errors(lower, x):
        residual = (wide(torch, a[-1]) @ wide(torch, x) - b[-1]).norm() / x.norm()
        return torch.stack([cholesky_error(torch, positive[-1], lower), residual])

    ours = errors(orthon.cholesky(positive)[-1], orthon.solve(a, b)[-1])
    assert (ours <= 3 * errors(torch.linalg.cholesky(positive[-1]), torch.linalg.solve(a[-1], b[-1]))).all()


@pytest.mark.parametrize(
    ("n", "dtype"), [(3301, "float32"), (5301, "float64"), (2501, "complex64"), (3301, "complex128")]
)
def test_cuda_cholesky_with_products_keeps_to_lapack(torch, n, dtype):
    torch.manual_seed(0)
    g = torch.randn(n, n, dtype=getattr(torch, dtype), device="cuda")
    identity, steps = torch.eye(n, device="cuda"), torch.linspace(0, 1, n, device="cuda")
    scales, few = 1e-6**steps, g[:, :40]
    for name, given in {
        "equicorrelated": 0.3816 + 0.6184 * identity,
        "near the identity": identity + 2e-4,
        "graded": scales[:, None] * (g @ g.mH / n + identity) * scales,
        "nearly of low rank": few @ few.mH + 0.01 * identity,
        "smooth": (-(steps[:, None] - steps).abs()).exp() + 0.01 * identity,
    }.items():
        a = given.to(g.dtype)
        a.diagonal().copy_(a.diagonal().real.clone())
        lapack = cholesky_error(torch, a, torch.linalg.cholesky(a.cpu()).cuda())
        least = 1.5 * torch.finfo(a.dtype).eps * a.tril().norm()
        assert cholesky_error(torch, a, orthon.cholesky(a)) <= max(3 * lapack, least), name


def test_ten_million_solves(torch):
    a, b = torch.randn(10**7, 10, 10, device="cuda"), torch.randn(10**7, 10, 1, device="cuda")
    x, info = orthon.solve_ex(a, b)
    residual = (b - (a * x.mT).sum(-1, keepdim=True)).norm(dim=(1, 2))
    error = residual / (a.norm(dim=(1, 2)) * x.norm(dim=(1, 2)))
    assert (error[info == 0] < 3 * torch.finfo().eps).all()
    assert info.count_nonzero() < 10


def test_only_the_forms_that_raise_refuse_a_graph(torch):
    a = torch.tensor(definite(2, 300, 300), device="cuda")
    expected = orthon.inv(2 * a)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        inverse = orthon.inv_ex(a).inverse
        with pytest.raises(RuntimeError, match="use inv_ex"):
            orthon.inv(a)
    a *= 2
    graph.replay()
    assert torch.equal(inverse, expected)


def test_a_graph_of_lstsq_follows_the_rank(torch):
    full, b = (torch.tensor(gaussian(2, 300, n), device="cuda") for n in (100, 1))
    a, graph = full.clone(), torch.cuda.CUDAGraph()
    orthon.lstsq(a, b, singular_values=False)
    with torch.cuda.graph(graph):
        x, _, rank, _ = orthon.lstsq(a, b, singular_values=False)
    for given, expected in (full, 100), (full[..., :5] @ full[:, :5], 5), (full, 100):
        a.copy_(given)
        graph.replay()
        assert rank.tolist() == [expected] * 2
        close(x.cpu().numpy(), np.linalg.pinv(given.cpu().numpy(), 1e-9) @ b.cpu().numpy())


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_equal_complex_rows_are_singular(dtype):
    a = np.random.default_rng(0).standard_normal((50, 3, 3, 2)) @ [1, 1j]
    a[:, 2] = a[:, 0]
    assert (orthon.inv_ex(a.astype(dtype)).info > 0).all()


def test_a_letter_is_no_truth_value():
    with pytest.raises(TypeError, match="upper must be True or False"):
        orthon.solve_triangular(np.eye(2), np.ones(2), upper="L")
    with pytest.raises(TypeError, match="by the keyword b"):
        orthon.eigh(np.eye(2), np.eye(2))
