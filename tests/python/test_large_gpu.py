"""Matrices past 32 x 32 on a real GPU: the teams that only a large GPU has, and calls that run at once."""

from concurrent.futures import ThreadPoolExecutor

import orthon
import pytest

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
TYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]


def hermitian(batch, n, dtype):
    generator = torch.Generator("cuda").manual_seed(batch * n)
    a = torch.randn(batch, n, n, dtype=dtype, device="cuda", generator=generator)
    return a + a.mH


def gate(a):
    return (50 + 8 * max(a.shape[1:]) ** 0.5) * torch.finfo(a.dtype).eps


def assert_factors(a, left, right):
    """A is their product, and the left one is orthonormal."""
    bound, k, norm = gate(a), left.shape[-1], torch.linalg.matrix_norm
    a, left, right = (x.to(torch.complex128 if a.is_complex() else torch.float64) for x in (a, left, right))
    assert (norm(a - left @ right) <= bound * norm(a)).all()
    assert (norm(left.mH @ left - torch.eye(k, device="cuda")) <= bound * k**0.5).all()


def assert_within_gate(a, route="tridiag"):
    values, vectors = orthon.eigh(a, route=route)
    alone = orthon.eigvalsh(a, route=route)
    assert_factors(a, vectors, values[..., None] * vectors.mH)
    assert ((alone - values).norm(dim=1) <= gate(a) * torch.linalg.matrix_norm(a)).all()
    assert (values.diff() >= 0).all()
    assert (alone.diff() >= 0).all()


def assert_svd_within_gate(a, route):
    u, s, vh = orthon.svd(a, full_matrices=False, route=route)
    alone = orthon.svdvals(a, route=route)
    assert_factors(a, u, s[..., None] * vh)
    assert_factors(a.mT, vh.mT, s[..., None] * u.mT)
    assert ((alone - s).norm(dim=1) <= gate(a) * torch.linalg.matrix_norm(a)).all()
    assert (s.diff() <= 0).all()
    assert (alone.diff() <= 0).all()


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("n", [33, 64, 90, 129, 176, 256, 352, 513, 769, 1025, 1537, 2049])
def test_batches_of_every_size(dtype, n):
    for batch in (1, 3, 17, 70, 301, 5000):
        if batch * n * n < 3e7:
            a = hermitian(batch, n, dtype)
            assert_within_gate(a)
            assert_within_gate(a[:, :1, :1].expand(batch, n, n))
            assert_svd_within_gate(a.roll(1, 2), "bidiag")
            assert_svd_within_gate(a[:, :1, :1].expand(batch, n, n), "bidiag")


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    ("m", "n"),
    [
        (33, 33),
        (65, 130),
        (257, 40),
        (513, 513),
        (1025, 300),
        (2049, 129),
        (2300, 2300),
        (70001, 35),
        (35, 70001),
    ],
)
def test_qr_and_svd_of_every_shape(dtype, m, n):
    for batch in (1, 5, 150):
        if batch * m * n > 2e7:
            continue
        a = torch.randn(
            batch, m, n, dtype=dtype, device="cuda", generator=torch.Generator("cuda").manual_seed(m)
        )
        for route in ("blocked", None):
            q, r = orthon.qr(a, route=route)
            assert_factors(a, q, r)
            assert torch.equal(r, r.triu())
            assert torch.equal(r, orthon.qr(a, "r", route=route))
        for route in ["bidiag", "gram"] if dtype in (torch.float32, torch.complex64) else ["bidiag"]:
            assert_svd_within_gate(a, route)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("m", "n"), [(3000, 200), (600, 600)])
def test_a_nan_spoils_only_its_own_svd(dtype, m, n):
    a = hermitian(9, m, dtype)[..., :n].contiguous()
    clean = orthon.svd(a, full_matrices=False, route="bidiag")
    a[4, 7, 5] = torch.nan
    for spoiled, expected in zip(orthon.svd(a, full_matrices=False, route="bidiag"), clean, strict=True):
        assert spoiled[4].isnan().all()
        assert torch.equal(spoiled[:4], expected[:4])
        assert torch.equal(spoiled[5:], expected[5:])


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("m", "n"), [(4700, 4700), (200001, 70), (20000003, 3)])
def test_qr_of_nearly_dependent_columns(dtype, m, n):
    """Equal entries, whose roundings do not cancel, and powers, which take the most rounds."""
    steps = torch.full((1, m, n), 0.6177, dtype=dtype, device="cuda").tril()
    powers = (
        torch.linspace(0, 1, m, dtype=torch.float64, device="cuda")[None, :, None] ** torch.arange(n).cuda()
    )
    for a in (steps, powers.to(dtype)):
        assert_factors(a, *orthon.qr(a))


def decompose(a):
    return [*orthon.eigh(a), orthon.eigvalsh(a), *orthon.qr(a), *orthon.svd(a), orthon.svdvals(a)]


@pytest.mark.parametrize(("batch", "n"), [(300, 64), (40, 256), (150, 500), (3, 700), (1, 2200)])
def test_streams_and_threads_give_the_same_bits(batch, n):
    inputs = [hermitian(batch, n, dtype) for dtype in TYPES[:2]]
    alone = [decompose(a) for a in inputs]
    streams = [torch.cuda.Stream() for _ in inputs]
    torch.cuda.synchronize()

    def solve(i):
        with torch.cuda.stream(streams[i % 2]):
            return decompose(inputs[i % 2])

    on_two_streams = [solve(i) for i in range(6)]
    with ThreadPoolExecutor(2) as pool:
        on_two_threads = list(pool.map(solve, range(6)))
    torch.cuda.synchronize()
    for i, results in enumerate(on_two_streams + on_two_threads):
        assert all(map(torch.equal, results, alone[i % 2]))


@pytest.mark.parametrize(("batch", "n"), [(40, 256), (3, 700), (1, 2200)])
def test_streams_beside_long_foreign_kernels(batch, n):
    """Blocks that wait for each other must all find room, while a sleeper and products hold some of it."""
    a, foreign = hermitian(batch, n, torch.float32), torch.ones(8192, 8192, device="cuda")
    alone = decompose(a)
    sleeping, multiplying, *streams = (torch.cuda.Stream() for _ in range(6))
    torch.cuda.synchronize()
    with torch.cuda.stream(sleeping):
        torch.cuda._sleep(200_000_000)
    crowded = []
    for stream in streams:
        with torch.cuda.stream(multiplying):
            foreign @ foreign
        with torch.cuda.stream(stream):
            crowded.append(decompose(a))
    torch.cuda.synchronize()
    for results in crowded:
        assert all(map(torch.equal, results, alone))


@pytest.mark.parametrize(("batch", "n"), [(5, 200), (150, 500), (2, 700), (1, 2100), (1, 3200)])
def test_a_graph_replays_on_new_data(batch, n):
    a = hermitian(batch, n, torch.float32)
    decompose(a)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = decompose(a)
    for _ in range(2):
        a.copy_(a.roll((1, 1), (1, 2)))
        graph.replay()
        assert all(map(torch.equal, results, decompose(a)))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(("batch", "n"), [(150, 200), (7, 777), (1, 3001), (3, 3001)])
def test_two_stages(dtype, batch, n):
    a = hermitian(batch, n, dtype)
    for member in (a, a[:, :1, :1].expand(batch, n, n)):
        assert_within_gate(member, "band")
        assert_svd_within_gate(member.roll(1, 2), "band")


@pytest.mark.parametrize(("batch", "n"), [(1, 3001), (3, 3001)])
def test_two_stages_give_the_same_bits_in_a_graph(batch, n):
    def both():
        return [*orthon.eigh(a, route="band"), *orthon.svd(a, route="band")]

    a = hermitian(batch, n, torch.float32)
    both()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = both()
    a.copy_(a.roll((1, 1), (1, 2)))
    graph.replay()
    assert all(map(torch.equal, results, both()))


@pytest.mark.parametrize("dtype", TYPES)
def test_two_stages_give_parts_of_a_spectrum(dtype):
    a = hermitian(1, 1111, dtype)
    bound = gate(a) * torch.linalg.matrix_norm(a)
    values, vectors = orthon.eigh(a, subset_by_index=(500, 536), route="band")
    assert torch.linalg.matrix_norm(a @ vectors - vectors * values) <= bound
    assert (values - orthon.eigvalsh(a)[:, 500:537]).norm() <= bound
    u, s, vh = orthon.svd(a, k=37, route="band")
    assert torch.linalg.matrix_norm(a @ vh.mH - u * s) <= bound
    assert (s - orthon.svdvals(a)[:, :37]).norm() <= bound
    for x in (vectors, u, vh.mH):
        assert torch.linalg.matrix_norm(x.mH @ x - torch.eye(37, device="cuda")) <= gate(a) * 37**0.5


def test_two_stages_of_a_large_constant_matrix():
    """The roundings of equal terms do not cancel, and double precision has the longest sums."""
    assert_svd_within_gate(torch.full((1, 8192, 8192), 0.7, dtype=torch.float64, device="cuda"), "band")
