import numpy as np
import orthon
import pytest
from contract import TYPES, assert_all_decompositions, gaussian

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def assert_identical(ours, expected):
    for x, y in zip(ours, expected, strict=True):
        assert (x.dtype, x.device) == (y.dtype, y.device)
        assert torch.equal(x, y)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "shape", [(3, 3), (2, 5, 32, 32), (4, 60, 3), (4, 32, 128), (2, 40, 40), (0, 3, 3), (2, 0, 0), (2, 9, 0)]
)
def test_decompositions(device, dtype, shape):
    def to_numpy(tensor):
        assert tensor.device.type == device
        return tensor.cpu().numpy()

    assert_all_decompositions(gaussian(shape, dtype), lambda a: torch.from_numpy(a).to(device), to_numpy)


VIEWS = {
    "conjugate bit": lambda a: a.conj(),
    "adjoint": lambda a: a.mH,
    "negative bit": lambda a: a.conj().imag,
    "real part": lambda a: a.real,
    "batch axes swapped": lambda a: a.transpose(0, 1),
    "expanded": lambda a: a[:1, :1].expand(3, 2, 6, 6),
    "offset": lambda a: a[1:, :, 1:, 1:],
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_give_the_bits_of_a_clean_copy(device, view):
    a = VIEWS[view](torch.from_numpy(gaussian((3, 4, 6, 6), np.complex64)).to(device))
    clean = torch.tensor(a.tolist(), device=device)
    for function in (orthon.eigh, orthon.svd, orthon.qr):
        assert_identical(function(a), function(clean))


@pytest.mark.parametrize(
    ("given", "result"),
    [("float16", "float32"), ("bfloat16", "float32"), ("int32", "float64"), ("bool", "float64")],
)
def test_other_types_are_promoted(device, given, result):
    a = torch.tensor([[2, 1], [0, 1]], dtype=getattr(torch, given), device=device)
    assert_identical(orthon.qr(a), orthon.qr(a.to(getattr(torch, result))))


@pytest.mark.parametrize("call", [orthon.qr, lambda a: orthon.explain("qr", a)])
def test_sparse_tensors_are_refused(call):
    with pytest.raises(TypeError, match="dense"):
        call(torch.eye(2).to_sparse())


def test_overflow_is_refused():
    with pytest.raises(ValueError, match="too large"):
        orthon.svd(torch.zeros(0, 2**33, 2))


def test_the_workspace_is_pytorchs(device):
    a = torch.randn(50, 20, 7, device=device)
    needed = orthon.explain("svdvals", a).workspace_bytes
    assert needed > 0
    if device == "cpu":
        with torch.profiler.profile(
            activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True, acc_events=True
        ) as p:
            orthon.svdvals(a)
        assert {needed, -needed} <= {event.cpu_memory_usage for event in p.events()}
    else:
        torch.cuda.reset_peak_memory_stats()
        values = orthon.svdvals(a)
        assert torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated(values.device) >= needed


def test_the_allocators_own_error_comes_through():
    with pytest.raises(RuntimeError, match="DefaultCPUAllocator"):
        orthon.svdvals(torch.ones(()).expand(2**50, 1))


@needs_gpu
def test_explain_and_forced_routes():
    large = orthon.explain("eigh", torch.empty(2, 64, 64, device="cuda"), route="lapack")
    assert (large.route, large.waits) == ("lapack", True)
    assert "host" in large.reason
    with pytest.raises(ValueError, match="cannot take"):
        orthon.eigh(torch.eye(33, device="cuda"), route="ql")

    # The sign rule makes well separated vectors the same on every route.
    a = torch.from_numpy(gaussian((50, 4, 4), np.complex128)).cuda()
    for function in (orthon.eigh, orthon.svd, orthon.qr):
        for route, _ in orthon.explain(function, a).runners_up:
            torch.testing.assert_close(tuple(function(a, route=route)), tuple(function(a)))


@needs_gpu
def test_calls_are_queued_on_the_current_stream():
    source = torch.randn(100, 20, 7, device="cuda")
    expected = orthon.svd(source)
    a = torch.zeros_like(source)
    stream = torch.cuda.Stream()
    torch.cuda.synchronize()
    with torch.cuda.stream(stream):
        orthon.svd(a)
        torch.cuda._sleep(200_000_000)
        a.copy_(source)
        result = orthon.svd(a)
        assert not stream.query()
    stream.synchronize()
    assert_identical(result, expected)


@needs_gpu
@pytest.mark.parametrize("shape", [(3, 3), (32, 32), (60, 3), (32, 128)])
def test_a_graph_replays_on_new_data(shape):
    functions = [orthon.svd, orthon.qr] + [orthon.eigh] * (shape[0] == shape[1])
    a = torch.randn(300, *shape, device="cuda")
    for function in functions:
        function(a)
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = function(a)
        for _ in range(3):
            a.normal_()
            graph.replay()
            assert_identical(result, function(a))


@needs_gpu
def test_a_route_that_waits_refuses_capture():
    a = torch.randn(40, 40, device="cuda")
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        a += 1
        with pytest.raises(RuntimeError, match="capturing"):
            orthon.eigh(a, route="lapack")


@needs_gpu
def test_ten_million_matrices():
    bound = (50 + 8 * 3**0.5) * torch.finfo(torch.float32).eps
    a = torch.randn(10**7, 3, 3, device="cuda")
    a = a + a.mT

    def product(x, y):
        return (x[..., None].double() * y[:, None].double()).sum(-2)

    (values, vectors), (u, s, vh) = orthon.eigh(a), orthon.svd(a)
    for left, right in [(vectors, values[..., None] * vectors.mT), (u, s[..., None] * vh), orthon.qr(a)]:
        assert ((product(left, right) - a).norm(dim=(1, 2)) <= bound * a.norm(dim=(1, 2))).all()
        assert (
            (product(left.mT, left) - torch.eye(3, device="cuda")).norm(dim=(1, 2)) <= bound * 3**0.5
        ).all()


@needs_gpu
def test_offsets_past_32_bits_and_several_chunks():
    last = torch.randn(1, 33, 32, device="cuda")
    a = torch.zeros(2**31 // (33 * 32) + 1000, 33, 32, device="cuda")
    a[-1] = last
    assert_identical([orthon.svdvals(a)[-1:]], [orthon.svdvals(last)])
    assert_identical([x[-1:] for x in orthon.qr(a[:, :32])], orthon.qr(last[:, :32]))
