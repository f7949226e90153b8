import numpy as np
import orthon
import pytest
from contract import AT_REPEATED_VALUES, SMOOTH, SMOOTH_CASES, gaussian, with_values

torch = pytest.importorskip("torch")
wide_types = pytest.mark.parametrize("dtype", [np.float64, np.complex128])


def leaf(a, device):
    return torch.from_numpy(a).to(device).requires_grad_()


@wide_types
@pytest.mark.parametrize(("name", "shape"), SMOOTH_CASES)
def test_first_and_second_derivatives(device, dtype, name, shape):
    """Of the vectors themselves, so the derivatives must follow the sign rule too."""
    a = leaf(gaussian(shape, dtype), device)
    fast = device == "cuda"
    # PyTorch's own `conj` fails on batched tangents.
    batched = {"check_batched_grad": True, "check_batched_forward_grad": not a.is_complex()}
    assert torch.autograd.gradcheck(SMOOTH[name], a, check_forward_ad=True, fast_mode=fast, **batched)
    assert torch.autograd.gradgradcheck(SMOOTH[name], a, check_fwd_over_rev=True, fast_mode=True)


@wide_types
@pytest.mark.parametrize("rotated", [False, True])
@pytest.mark.parametrize("case", AT_REPEATED_VALUES)
def test_repeated_values(device, dtype, rotated, case):
    function, values, shape = AT_REPEATED_VALUES[case]
    a = leaf(with_values(values, shape, dtype, rotated), device)
    assert torch.autograd.gradcheck(function, a, check_forward_ad=True, fast_mode=device == "cuda")


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
def test_the_top_eigenvector_in_float32_at_any_scale(device, scale):
    a = torch.diag(scale * torch.tensor([4.0, 1, 1], device=device)).requires_grad_()
    orthon.eigh(a).eigenvectors[:, -1].sum().backward()
    expected = torch.tensor([[0.0, 1, 1], [1, 0, 0], [1, 0, 0]], device=device) / 6
    torch.testing.assert_close(a.grad * scale, expected)


def test_the_gradient_of_eigh_is_hermitian_like_pytorchs(device):
    x = gaussian((5, 5), np.complex128)
    a = leaf(x + x.conj().T, device)

    def gradient(eigh):
        values, vectors = eigh(a)
        return torch.autograd.grad((vectors.abs() ** 3 * values).sum(), a)

    torch.testing.assert_close(gradient(orthon.eigh), gradient(torch.linalg.eigh))


@pytest.mark.parametrize("name", SMOOTH)
def test_every_nesting_of_torch_func_gives_the_same_hessian(device, name):
    a = torch.from_numpy(gaussian((3, 3))).to(device)

    def loss(a):
        return sum((x**3).sum() for x in SMOOTH[name](a))

    expected = torch.autograd.functional.hessian(loss, a)
    assert expected.abs().max() > 0.1
    for outer in torch.func.jacfwd, torch.func.jacrev:
        for inner in torch.func.jacfwd, torch.func.jacrev:
            torch.testing.assert_close(outer(inner(loss))(a), expected)


@pytest.mark.parametrize("name", SMOOTH)
def test_empty_matrices(device, name):
    for shape in [(0, 0), (0, 2, 2)] + [(3, 0), (0, 3)] * (not name.startswith("eig")):
        a = torch.zeros(shape, dtype=torch.complex64, device=device, requires_grad=True)
        sum(x.abs().sum() for x in SMOOTH[name](a)).backward()
        assert a.grad.shape == shape
        results, tangents = torch.func.jvp(SMOOTH[name], (a,), (a.grad,))
        assert [x.shape for x in tangents] == [x.shape for x in results]
        assert not any(x.any() for x in tangents)


def test_half_precision_and_autocast(device):
    a = torch.from_numpy(gaussian((4, 4))).to(device, torch.bfloat16).requires_grad_()
    single = a.detach().float().requires_grad_()
    with torch.autocast(device, torch.bfloat16):
        orthon.svd(single).U.sum().backward()
    (expected,) = torch.autograd.grad(orthon.svd(single).U.sum(), single)
    orthon.svd(a).U.sum().backward()
    assert torch.equal(single.grad, expected)
    assert torch.equal(a.grad, expected.bfloat16())


def test_no_graph_where_none_is_wanted():
    a = torch.nn.Parameter(torch.eye(2))
    for mode in torch.no_grad, torch.inference_mode:
        with mode():
            values = orthon.eigvalsh(a)
        assert values.tolist() == [1, 1]
        assert not values.requires_grad
