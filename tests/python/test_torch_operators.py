"""The operators under PyTorch's transforms, tracers and compiler."""

import subprocess
import sys

import numpy as np
import orthon
import pytest
from contract import SMOOTH, gaussian

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def tensor(shape, device, dtype=np.float64, seed=0):
    return torch.from_numpy(gaussian(shape, dtype, seed)).to(device)


def loss(a):
    square = a[..., : a.shape[-1], :]
    results = (*SMOOTH["eigh"](square), *orthon.svd(a, False), orthon.svdvals(a), *orthon.qr(a))
    return sum((x**3).sum() for x in results)


@pytest.mark.parametrize("name", SMOOTH)
def test_opcheck(device, name):
    import orthon.torch  # noqa: F401

    operator = getattr(torch.ops.orthon, name).default
    a = tensor((2, 3, 3) if name.startswith("eig") else (2, 4, 3), device)
    report = torch.library.opcheck(operator, (a.requires_grad_(), False, None))
    a = tensor((3, 3) if name.startswith("eig") else (3, 2), device, np.complex64).mT
    report_complex = torch.library.opcheck(operator, (a.requires_grad_(), True, "lapack"))
    assert {*report.values(), *report_complex.values()} == {"SUCCESS"}


@pytest.mark.parametrize("name", SMOOTH)
def test_vmap(device, name):
    a = tensor((3, 5, 3, 2), device)
    mapped = torch.vmap(torch.vmap(SMOOTH[name], in_dims=1), in_dims=3)(a)
    torch.testing.assert_close(mapped, SMOOTH[name](a.permute(3, 1, 0, 2)))


def test_vmap_of_grad_and_of_vectors(device):
    a = tensor((3, 4, 2), device)
    torch.testing.assert_close(torch.vmap(torch.func.grad(loss))(a), torch.func.grad(loss)(a))
    with pytest.raises(orthon.LinAlgError, match="two dimensions"):
        torch.vmap(orthon.svdvals)(a[0])


def test_inductor(device):
    """Its code asserts that the results have the strides of the fake ones."""

    def function(a):
        return *orthon.eigh(a), *orthon.svd(a.mT), orthon.qr(a, "r")

    a = tensor((5, 3, 3), device, np.float32)
    assert all(map(torch.equal, torch.compile(function, fullgraph=True)(a), function(a)))


def test_one_graph_serves_all_sizes_forward_and_backward(device):
    def function(a):
        return orthon.eigh(a)[1] * 2, orthon.svdvals(a)

    backend = "inductor" if device == "cuda" else "aot_eager"  # on the CPU, it compiles C++ for half a minute
    compiled = torch.compile(function, fullgraph=True, dynamic=True, backend=backend)
    for stance, shape in [("default", (5, 3, 3)), ("fail_on_recompile", (6, 4, 4))]:
        a = tensor(shape, device).requires_grad_()
        with torch.compiler.set_stance(stance):
            results = compiled(a)
        expected = function(a)
        torch.testing.assert_close(results, expected)
        torch.testing.assert_close(*(torch.autograd.grad(x, a, expected) for x in (results, function(a))))


def test_derivatives_inside_a_compiled_function(device):
    a, direction = tensor((4, 3), device), tensor((4, 3), device, seed=1)

    def function(a):
        return torch.func.grad(loss)(a), torch.func.jvp(loss, (a,), (direction,))[1]

    gradient, slope = torch.compile(function, fullgraph=True, backend="aot_eager")(a)
    torch.testing.assert_close(gradient, torch.func.grad(loss)(a))
    torch.testing.assert_close(slope, (gradient * direction).sum())


def test_kernels_that_uncompiled_code_calls_are_not_compiled():
    graphs = []

    @torch.compiler.disable(recursive=False)
    def uncompiled(a):
        return torch.ops.orthon.svdvals(a, False, None)[0], torch.linalg.svdvals(a)

    a = tensor((3, 3), "cpu")
    with orthon.torch.patch():
        results = torch.compile(
            lambda a: uncompiled(a), backend=lambda graph, _: graphs.append(graph) or graph
        )(a)
    assert all(torch.equal(x, orthon.svdvals(a)) for x in results)
    assert not graphs


@pytest.mark.long
def test_the_first_call_may_be_a_compiled_one():
    code = """
import orthon, torch
function = torch.compile(lambda a: orthon.qr(a).R, fullgraph=True, backend="eager")
print(function(torch.tensor([[3], [4]])).item())
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "5.0\n"


def test_traces_hold_the_call_and_not_its_results():
    from torch.fx.experimental.proxy_tensor import make_fx

    class Module(torch.nn.Module):
        def forward(self, a):
            return orthon.svdvals(a)

    example, a = tensor((3, 3), "cpu"), tensor((3, 3), "cpu", seed=1)
    exported = torch.export.export(Module(), (example,)).module()
    scripts = [torch.jit.trace(Module(), example)] if hasattr(torch.jit, "trace") else []
    for traced in make_fx(Module())(example), exported, *scripts:
        assert torch.equal(traced(a), orthon.svdvals(a))


def test_meta_tensors_and_wrong_types():
    u, s, vh = orthon.svd(torch.empty(7, 4, 3, dtype=torch.complex64, device="meta"))
    assert (u.shape, s.shape, vh.shape, s.dtype, s.is_meta) == (
        (7, 4, 4),
        (7, 3),
        (7, 3, 3),
        torch.float32,
        True,
    )
    with pytest.raises(TypeError, match="int64"):
        torch.ops.orthon.qr_r(torch.ones(2, 2, dtype=torch.int64), False, None)


@needs_gpu
@pytest.mark.filterwarnings("ignore:The AccumulateGrad node")  # from the warm-up in make_graphed_callables
def test_a_graph_holds_the_backward_pass_too():
    a = tensor((30, 8, 4), "cuda").requires_grad_()
    graphed = torch.cuda.make_graphed_callables(loss, (a.detach().clone().requires_grad_(),))
    for seed in 1, 2:
        a.detach().copy_(tensor(a.shape, "cuda", seed=seed))
        torch.testing.assert_close(torch.autograd.grad(graphed(a), a), torch.autograd.grad(loss(a), a))


@needs_gpu
@pytest.mark.filterwarnings("ignore:The CUDA Graph is empty")  # the one that holds its memory pool
def test_inductors_own_graphs():
    compiled = torch.compile(orthon.svdvals, fullgraph=True, mode="reduce-overhead")
    for seed in range(4):
        a = tensor((30, 8, 4), "cuda", seed=seed)
        assert torch.equal(compiled(a), orthon.svdvals(a))
