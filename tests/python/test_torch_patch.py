import numpy as np
import orthon
import pytest
from contract import gaussian, parts

torch = pytest.importorskip("torch")

CALLS = [
    ("eigh", {"UPLO": "U"}),
    ("eigvalsh", {}),
    ("svd", {}),
    ("svd", {"full_matrices": False}),
    ("svdvals", {}),
    ("qr", {}),
    ("qr", {"mode": "complete"}),
    ("qr", {"mode": "r"}),
]


def is_patched():
    """LAPACK's R is negative here."""
    return torch.linalg.qr(torch.tensor([[3.0], [4.0]])).R.item() > 0


def forms(result):
    return [(x.shape, x.stride(), x.dtype, x.device) for x in parts(result)]


@pytest.mark.parametrize(("name", "options"), CALLS)
@pytest.mark.parametrize("shape", [(2, 4, 4), (5, 3), (3, 5), (2, 0, 0)])
def test_results_are_orthons_in_pytorchs_form(device, name, options, shape):
    if name.startswith("eig"):
        shape = (*shape[:-1], shape[-2])
    a = torch.from_numpy(gaussian(shape, np.complex64)).to(device)
    function = getattr(torch.linalg, name)
    unpatched = function(a, **options)
    outs = tuple(x.new_empty(0) for x in parts(unpatched))
    with orthon.torch.patch():
        patched = function(a, **options)
        function(a, **options, out=outs if len(outs) > 1 else outs[0])
    assert type(patched) is type(unpatched)
    assert forms(patched) == forms(unpatched)
    expected = parts(getattr(orthon, name)(a, **options))
    for results in parts(patched), outs:
        assert all(map(torch.equal, results[-len(expected) :], expected))


def test_patches_nest_and_are_undone():
    def fail():
        with orthon.torch.patch():
            assert is_patched()
            raise KeyError

    assert not is_patched()
    outer = orthon.torch.patch()
    with pytest.raises(KeyError):
        fail()
    assert is_patched()
    outer.undo()
    outer.undo()
    assert not is_patched()


@pytest.mark.parametrize(
    "call",
    [
        lambda: torch.linalg.eigh(torch.ones(2, 3)),
        lambda: torch.linalg.eigh(torch.ones(2, 2), "X"),
        lambda: torch.linalg.svd(torch.ones(2)),
        lambda: torch.linalg.svd(torch.ones(2, 2), driver="gesvd"),
        lambda: torch.linalg.svdvals(torch.ones(2, 2, dtype=torch.int32)),
        lambda: torch.linalg.svdvals(torch.ones(2, 2), out=torch.empty(2, dtype=torch.int32)),
        lambda: torch.linalg.qr(torch.ones(2, 2), "raw"),
        lambda: torch.linalg.qr(torch.ones(2, 2, dtype=torch.float16)),
    ],
)
def test_errors_are_pytorchs_own(call):
    with pytest.raises(RuntimeError) as unpatched:
        call()
    with orthon.torch.patch(), pytest.raises(RuntimeError) as patched:
        call()
    assert str(patched.value) == str(unpatched.value)


def test_code_built_on_the_decompositions(device):
    a = torch.from_numpy(gaussian((3, 5, 4))).to(device)

    def function(a):
        u, s, v = torch.svd(a)
        return torch.linalg.pinv(a), torch.linalg.matrix_norm(a, 2), u * s[:, None] @ v.mT

    expected = function(a)
    with orthon.torch.patch():
        torch.testing.assert_close(function(a), expected)


def test_compiled_code(device):
    """Inductor's code asserts the strides of what the kernels return."""
    a = torch.from_numpy(gaussian((3, 4, 4))).to(device)

    def function(a):
        return *torch.linalg.eigh(a), *torch.linalg.svd(a), *torch.linalg.qr(a)

    with orthon.torch.patch():
        results = torch.compile(function, fullgraph=True)(a)
    assert all(map(torch.equal, results, (*orthon.eigh(a), *orthon.svd(a), *orthon.qr(a))))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
def test_patched_calls_can_be_captured_whatever_the_driver():
    a = torch.randn(30, 8, 4, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with orthon.torch.patch():
        torch.linalg.svd(a, False)
        with torch.cuda.graph(graph):
            results = torch.linalg.svd(a, False, driver="gesvd")
    a.normal_()
    graph.replay()
    assert all(map(torch.equal, results, orthon.svd(a, False)))
