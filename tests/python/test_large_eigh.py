"""eigh past 32 x 32 on a real GPU: the teams that only a large GPU has, and calls that run at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import orthon

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
TYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def hermitian(batch, n, dtype):
    generator = torch.Generator("cuda").manual_seed(batch * n)
    a = torch.randn(batch, n, n, dtype=dtype, device="cuda", generator=generator)
    return a + a.mH


def assert_within_gate(a):
    n = a.shape[-1]
    values, vectors = orthon.eigh(a, route="tridiag")
    alone = orthon.eigvalsh(a, route="tridiag")
    bound = (50 + 8 * n**0.5) * torch.finfo(values.dtype).eps
    wide = torch.complex128 if a.is_complex() else torch.float64
    a, v, w = a.to(wide), vectors.to(wide), values.double()
    norm = torch.linalg.matrix_norm
    assert (norm(a - (v * w[:, None]) @ v.mH) <= bound * norm(a)).all()
    assert (norm(v.mH @ v - torch.eye(n, device="cuda")) <= bound * n**0.5).all()
    assert ((alone - w).norm(dim=1) <= bound * norm(a)).all()
    assert (w.diff() >= 0).all() and (alone.diff() >= 0).all()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [33, 64, 90, 129, 176, 256, 352, 513, 769, 1025, 1537, 2049])
def test_batches_of_every_size(dtype, n):
    for batch in (1, 3, 17, 70, 301, 5000):
        if batch * n * n < 3e7:
            a = hermitian(batch, n, dtype)
            assert_within_gate(a)
            assert_within_gate(a[:, :1, :1].expand(batch, n, n))


@pytest.mark.parametrize(("batch", "n"), [(300, 64), (40, 256), (3, 700), (1, 2200)])
def test_streams_and_threads_give_the_same_bits(batch, n):
    inputs = [hermitian(batch, n, dtype) for dtype in TYPES[:2]]
    alone = [(*orthon.eigh(a), orthon.eigvalsh(a)) for a in inputs]
    streams = [torch.cuda.Stream() for _ in inputs]
    torch.cuda.synchronize()

    def solve(i):
        with torch.cuda.stream(streams[i % 2]):
            return *orthon.eigh(inputs[i % 2]), orthon.eigvalsh(inputs[i % 2])

    on_two_streams = [solve(i) for i in range(6)]
    with ThreadPoolExecutor(2) as pool:
        on_two_threads = list(pool.map(solve, range(6)))
    torch.cuda.synchronize()
    for i, results in enumerate(on_two_streams + on_two_threads):
        assert all(map(torch.equal, results, alone[i % 2]))


@pytest.mark.parametrize(("batch", "n"), [(5, 200), (2, 700), (1, 2100)])
def test_a_graph_replays_on_new_data(batch, n):
    a = hermitian(batch, n, torch.float32)
    orthon.eigh(a)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = orthon.eigh(a)
    for _ in range(2):
        a.copy_(a.roll((1, 1), (1, 2)))
        graph.replay()
        assert all(map(torch.equal, results, orthon.eigh(a)))
