"""The derivatives of the functions from Cholesky on, and their operators, in PyTorch and JAX."""

import numpy as np
import orthon
import pytest
from numpy.testing import assert_allclose
from test_systems import definite, gaussian

torch = pytest.importorskip("torch")


def hermitian(a):
    return (a + a.conj().mT) / 2


def shuffled(a):
    return a[..., [2, 0, 1], :]


def joined(results):
    return sum((x * x.cumsum(-1)).sum() for x in results if x.ndim)


def by_lu(a, b):
    lu, pivots = orthon.lu_factor(shuffled(a))
    return orthon.lu_solve(lu, pivots, b)


# Each takes definite matrices and right-hand sides.
CASES = {
    "cholesky": lambda a, b: orthon.cholesky(hermitian(a)),
    "upper cholesky": lambda a, b: orthon.cholesky_ex(hermitian(a), upper=True).L,
    "lu_factor": lambda a, b: orthon.lu_factor(shuffled(a)).LU,
    "tall lu_factor": lambda a, b: orthon.lu_factor((a @ b).reshape(6, 2)).LU,
    "wide lu_factor": lambda a, b: orthon.lu_factor(b.mT @ a).LU,
    "lu_solve": by_lu,
    "cholesky_solve": lambda a, b: orthon.cholesky_solve(b, a),
    "upper cholesky_solve": lambda a, b: orthon.cholesky_solve(b, a, True),
    "solve_triangular": lambda a, b: orthon.solve_triangular(a, b, upper=True),
    "unit solve_triangular": lambda a, b: orthon.solve_triangular(a, b, upper=False, unitriangular=True),
    "solve": lambda a, b: orthon.solve(shuffled(a), b),
    "inv": lambda a, b: orthon.inv(a + b[..., :1]),
    "det": lambda a, b: orthon.det(a[..., [1, 0, 2], :]),
    "slogdet": lambda a, b: sum(orthon.slogdet(a + b[..., :1])),
    "hermitian_power": lambda a, b: orthon.hermitian_power(hermitian(a), -0.25, 0.1),
    "integer power": lambda a, b: orthon.hermitian_power(hermitian(b @ a[:2]), 3, UPLO="U"),
    "tall polar": lambda a, b: joined(orthon.polar(a @ b)),
    "wide polar": lambda a, b: joined(orthon.polar(b.mT @ a)),
    "rotation": lambda a, b: joined(orthon.polar(-a.real, rotation=True)),
    "pinv": lambda a, b: orthon.pinv(b @ a[:2]) @ orthon.pinv(b.mT),
    "lstsq": lambda a, b: joined(orthon.lstsq(b, a)),
    "wide lstsq": lambda a, b: orthon.lstsq(b.mT, a[:2]).solution,
    "deficient lstsq": lambda a, b: joined(orthon.lstsq(b[0] @ a[:2], b)[:2]),
    "cut pinv": lambda a, b: orthon.pinv(a + b[..., :1], rtol=0.5),
    "cut lstsq": lambda a, b: joined(orthon.lstsq(a @ b, a, rcond=0.9, singular_values=False)[:2]),
    "part of eigh": lambda a, b: joined(orthon.eigh(hermitian(b @ a[:2]), "U", subset_by_index=(1, 2))),
    "part of svd": lambda a, b: joined(orthon.svd(a @ b, k=1)),
    "generalized eigh": lambda a, b: joined(orthon.eigh(hermitian(b @ a[:2]), b=hermitian(a))),
    "generalized eigvalsh": lambda a, b: orthon.eigvalsh(hermitian(b @ a[:2]), b=hermitian(a)),
}


def inputs(dtype):
    return definite(3, 3, dtype=dtype), gaussian(2, 3, 2, dtype=dtype, seed=1)


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, "D") for name in CASES), ("slogdet", "d"), ("generalized eigh", "d")]
)
def test_torch_has_two_orders_in_both_modes(name, dtype):
    torch.set_num_threads(1)
    a, b = (torch.tensor(x, requires_grad=True) for x in inputs(dtype))
    assert torch.autograd.gradcheck(CASES[name], (a, b), check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(CASES[name], (a, b), check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("dtype", "dD")
@pytest.mark.parametrize("name", CASES)
def test_a_gpu_has_the_same_derivatives(name, dtype):
    def loss(a, b):
        x = CASES[name](a, b)
        return (x * x + x).real.sum()

    def two_orders(device):
        a, b = (torch.tensor(x, device=device) for x in inputs(dtype))
        return torch.func.jvp(torch.func.grad(loss, (0, 1)), (a, b), (a.flip(0), b.flip(0)))

    torch.testing.assert_close(
        two_orders("cuda"), two_orders("cpu"), check_device=False, rtol=1e-12, atol=1e-10
    )


# The formulas are the same, so these are the cases that reach JAX's own parts: each takes a compilation.
@pytest.mark.parametrize(
    "name",
    [
        "upper cholesky",
        "lu_solve",
        "unit solve_triangular",
        "solve",
        "det",
        "hermitian_power",
        "rotation",
        "lstsq",
        "tall lu_factor",
        "part of svd",
        "generalized eigvalsh",
    ],
)
@pytest.mark.long
def test_jax_has_the_same_derivatives(name):
    jax = pytest.importorskip("jax")
    a, b = inputs("D")
    change = gaussian(3, 3, dtype="D", seed=2)

    def loss(a, b):
        x = CASES[name](a, b)
        return (x * x + x).real.sum()

    second = jax.jit(lambda a, b: jax.jvp(lambda a: jax.grad(loss, (0, 1))(a, b), (a,), (change,)))(a, b)
    gradient = torch.func.grad(loss, (0, 1))
    expected = torch.func.jvp(
        lambda a: gradient(a, torch.tensor(b)), (torch.tensor(a),), (torch.tensor(change),)
    )
    for ours, theirs in zip(jax.tree.leaves(second), [*expected[0], *expected[1]], strict=True):
        assert_allclose(np.conj(ours), theirs.resolve_conj(), atol=1e-11, equal_nan=False)


@pytest.mark.parametrize("a", [[[1, 2, 3], [2, 4, 6], [1, 0, 1]], [[1, 1, 1]] * 3, [[0] * 3] * 3])
def test_det_has_its_gradient_at_singular_matrices(a):
    a = torch.tensor(a, dtype=torch.float64)
    cofactors = torch.linalg.cross(a.roll(-1, 0), a.roll(-2, 0))
    assert_allclose(torch.func.grad(orthon.det)(a), cofactors, atol=1e-13, equal_nan=False)


@pytest.mark.parametrize(
    "a",
    [
        [[1, 2, 3], [2, 4, 6], [1, 0, 1]],
        [[1, 2, 3], [4, 5, 6], [7, 8, 9 + 1e-12]],
        [[0, 1, 0], [0, 0, 1], [0, 0, 0]],
        [[1, 1, 1]] * 3,
        [[0] * 3] * 3,
    ],
)
def test_det_has_its_second_derivative_at_singular_matrices(a):
    a = torch.tensor(a, dtype=torch.float64)
    expected = torch.func.hessian(lambda a: a[0] @ torch.linalg.cross(a[1], a[2]))(a)
    assert_allclose(torch.func.hessian(orthon.det)(a), expected, atol=1e-13, equal_nan=False)
    if a.all():
        scales = a.new_tensor([1e9, 1, 1e-9])
        hessian = torch.func.hessian(lambda a: orthon.det(scales[:, None] * a * scales))(a)
        assert_allclose(hessian, expected, atol=1e-13, equal_nan=False)


@pytest.mark.parametrize("diagonal", [[1, 1, 1], [2, 2, 0]])
def test_det_has_its_third_derivative_at_repeated_values(diagonal):
    a, change = torch.diag(torch.tensor(diagonal)).double(), torch.tensor(gaussian(3, 3))
    third = torch.func.grad(torch.func.grad(torch.func.grad(lambda t: orthon.det(a + t * change))))
    assert_allclose(third(a.new_zeros(())), 6 * change.det(), rtol=1e-12)


def test_least_squares_without_columns_have_the_gradient_of_their_residuals():
    b = torch.tensor(gaussian(3, 2))
    for jacobian in torch.func.jacrev, torch.func.jacfwd:
        assert_allclose(jacobian(lambda b: orthon.lstsq(b.new_ones(3, 0), b).residuals.sum())(b), 2 * b)


def test_least_squares_in_scaled_columns_have_their_gradient():
    factors = (
        torch.tensor(gaussian(6, 2), requires_grad=True),
        torch.tensor(gaussian(2, 3), requires_grad=True),
    )
    b, scales = torch.tensor(gaussian(6, seed=1)), torch.tensor([1e-20, 1, 1e-20], dtype=torch.float64)
    assert orthon.lstsq(factors[0] @ factors[1] * scales, b).rank == 2
    assert torch.autograd.gradcheck(
        lambda x, y: orthon.lstsq(x @ y * scales, b).solution * scales, factors, check_forward_ad=True
    )


def test_powers_have_their_gradient_at_repeated_values():
    q = torch.linalg.qr(torch.tensor(gaussian(4, 4))).Q
    a = q * torch.tensor([4, 4, 4 + 1e-13, 1], dtype=q.dtype) @ q.mT
    change = hermitian(torch.tensor(gaussian(4, 4, seed=1)))
    root, d_root = torch.func.jvp(lambda a: orthon.hermitian_power(a, 0.5), (a,), (change,))
    assert_allclose(root @ d_root + d_root @ root, change, atol=1e-14, equal_nan=False)
    assert orthon.matrix_rank(a.requires_grad_()) == 4


@pytest.mark.parametrize("axes", [(0, 0), (None, 0), (0, None)])
def test_vmap(axes):
    jax = pytest.importorskip("jax")
    a, b = (
        x if axis == 0 else x[0] for x, axis in zip((definite(4, 3, 3), gaussian(4, 3, 2)), axes, strict=True)
    )
    for function in by_lu, CASES["solve"], lambda a, b: orthon.lstsq(shuffled(a), b).solution:
        expected = np.linalg.solve(shuffled(a), b)
        assert_allclose(torch.vmap(function, axes)(torch.tensor(a), torch.tensor(b)), expected)
        assert_allclose(jax.vmap(function, axes)(jax.numpy.array(a), jax.numpy.array(b)), expected)


def test_jacobians():
    jax = pytest.importorskip("jax")
    a, b = inputs("d")
    expected = torch.func.jacrev(lambda a, b: a.inverse() @ b)(torch.tensor(a), torch.tensor(b))
    for jacobian in torch.func.jacrev, torch.func.jacfwd:
        assert_allclose(jacobian(orthon.solve)(torch.tensor(a), torch.tensor(b)), expected, atol=1e-14)
    for jacobian in jax.jacrev, jax.jacfwd:
        assert_allclose(jax.jit(jacobian(orthon.solve))(a, b), expected, atol=1e-14)


@pytest.mark.long
def test_torch_compiles_them_whole():
    def all_cases(a, b):
        return sum(function(a, b).sum().real for function in CASES.values())

    a, b = (torch.tensor(x, requires_grad=True) for x in inputs("d"))
    compiled = torch.compile(all_cases, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(f(a, b), (a, b)) for f in (compiled, all_cases)))
    with pytest.raises(torch.linalg.LinAlgError, match="not positive definite"):
        compiled((-a).detach().requires_grad_(), b)
    assert orthon.solve(a.to("meta"), b.to("meta")).shape == b.shape


@pytest.mark.parametrize(
    "diagonal", [[1e4, 1e-3, 0], [1e-4] * 9 + [0], [1e-25] * 2, [1e20] * 2, [1e20, 1e20, 1e-20, 1e-20]]
)
def test_det_has_its_gradient_at_any_scale(diagonal):
    a = torch.diag(torch.tensor(diagonal)).requires_grad_()
    expected = [np.prod(diagonal[:j] + diagonal[j + 1 :]) for j in range(len(diagonal))]
    np.testing.assert_allclose(torch.autograd.grad(orthon.det(a), a)[0], np.diag(expected), rtol=1e-5)


def test_a_steep_power_has_its_gradient():
    a = torch.diag(torch.tensor([1e-3, 1e3])).requires_grad_()
    gradient = torch.autograd.grad(orthon.hermitian_power(a, -8).sum(), a)[0]
    np.testing.assert_allclose(gradient, [[-8e27, -1e21], [-1e21, -8e-27]], rtol=1e-5)
