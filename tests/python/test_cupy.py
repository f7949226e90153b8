import numpy as np
import orthon
import pytest
from contract import TYPES, assert_all_decompositions, assert_svd, gaussian

cupy = pytest.importorskip("cupy")
pytestmark = pytest.mark.skipif(not cupy.cuda.is_available(), reason="there is no GPU")


@pytest.fixture(params=["default", "side"])
def stream(request):
    with (
        cupy.cuda.Stream.null if request.param == "default" else cupy.cuda.Stream(non_blocking=True) as stream
    ):
        yield stream


def assert_identical(ours, expected):
    for x, y in zip(ours, expected, strict=True):
        np.testing.assert_array_equal(x.get(), y.get(), strict=True)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(3, 3), (2, 5, 32, 32), (4, 60, 3), (2, 40, 40), (0, 3, 3), (2, 9, 0)])
def test_decompositions(stream, dtype, shape):
    assert_all_decompositions(gaussian(shape, dtype), cupy.asarray, cupy.asnumpy)


VIEWS = {
    "transposed": lambda a: a.swapaxes(-1, -2),
    "batch axes swapped": lambda a: a.swapaxes(0, 1),
    "reversed and sliced": lambda a: a[::-1, 1:, ::-2, 1::2],
    "broadcast": lambda a: cupy.broadcast_to(a[0, 0], a.shape),
    "imaginary part": lambda a: a.imag,
}


@pytest.mark.parametrize("view", VIEWS)
def test_views_give_the_bits_of_a_clean_copy(stream, view):
    a = VIEWS[view](cupy.asarray(gaussian((3, 4, 6, 6), np.complex64)))
    for function in orthon.eigh, orthon.svd, orthon.qr:
        assert_identical(function(a), function(a.copy()))


@pytest.mark.parametrize(("given", "result"), [(np.float16, np.float32), (np.int32, np.float64)])
def test_other_types_are_promoted(given, result):
    a = np.array([[2, 1], [0, 1]])
    assert_identical(orthon.qr(cupy.asarray(a.astype(given))), orthon.qr(cupy.asarray(a.astype(result))))


def test_calls_are_queued_on_the_current_stream_with_cupys_memory():
    """A capture takes only what is queued on its stream, and runs none of it."""
    source = gaussian((100, 20, 7))
    pool = cupy.cuda.MemoryPool()
    sizes = []
    with cupy.cuda.Stream(non_blocking=True) as stream:
        a = cupy.asarray(np.zeros_like(source))
        with cupy.cuda.using_allocator(lambda size: sizes.append(size) or pool.malloc(size)):
            orthon.svd(a, False)
            stream.begin_capture()
            result = orthon.svd(a, False)
            graph = stream.end_capture()
        a.set(source)
        graph.launch(stream)
        assert_svd(source, [x.get() for x in result])
    assert orthon.explain("svd", a, full_matrices=False).workspace_bytes in sizes


def test_other_producers_on_a_gpu_give_cupy_arrays(stream):
    class Producer:
        def __dlpack__(self, **options):
            return on_gpu.__dlpack__(**options)

        def __dlpack_device__(self):
            return on_gpu.__dlpack_device__()

    a = gaussian((5, 4, 3))
    on_gpu = cupy.asarray(a)
    assert_svd(a, [x.get() for x in orthon.svd(Producer())])
