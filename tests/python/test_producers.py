"""Arrays that come through DLPack or the buffer protocol, and MLX's."""

import ctypes

import numpy as np
import orthon
import pytest
from contract import TYPES, assert_all_decompositions, assert_functions_agree, assert_svd, gaussian


class Producer:
    def __init__(self, a, device=(1, 0)):
        self.a, self.device = a, device

    def __dlpack__(self, **options):
        return self.a.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device


@pytest.mark.parametrize("wrap", [Producer, memoryview])
@pytest.mark.parametrize("dtype", TYPES)
def test_producers_without_functions_of_their_own_give_numpy_arrays(wrap, dtype):
    a = gaussian((4, 6, 3), dtype)[::2].swapaxes(1, 2)
    assert_svd(a, orthon.svd(wrap(a)))
    assert orthon.explain("svd", wrap(a)) == orthon.explain("svd", a)


def test_a_ctypes_array():
    np.testing.assert_allclose(
        orthon.eigvalsh((ctypes.c_float * 2 * 2)((2, 1), (1, 2))), np.float32([1, 3]), 1e-6
    )


def test_another_device_is_named():
    with pytest.raises(ValueError, match="device type 10"):
        orthon.qr(Producer(np.eye(2), device=(10, 0)))


@pytest.mark.parametrize("dtype", TYPES)
def test_the_array_api_gives_arrays_of_its_own(dtype):
    xp = pytest.importorskip("array_api_strict")
    assert_all_decompositions(gaussian((2, 4, 4), dtype), xp.asarray, np.from_dlpack)


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize("shape", [(2, 4, 4), (3, 5), (0, 2, 2)])
def test_mlx(dtype, shape):
    mx = pytest.importorskip("mlx.core")

    def transposed_view(a):
        return mx.array(a.swapaxes(-1, -2).copy(), getattr(mx, dtype)).swapaxes(-1, -2)

    assert_all_decompositions(gaussian(shape, dtype), transposed_view, np.asarray)


def test_mlx_bfloat16_and_derivatives():
    mx = pytest.importorskip("mlx.core")
    a = mx.array([[3.0], [4.0]])
    values = orthon.svdvals(a.astype(mx.bfloat16))
    assert (values.dtype, values.tolist()) == (mx.float32, pytest.approx([5]))
    with pytest.raises(NotImplementedError, match="no derivatives"):
        mx.grad(lambda a: orthon.svdvals(a).sum())(a)
    with pytest.raises(NotImplementedError, match="no derivatives"):
        mx.jvp(orthon.svdvals, [a], [a])
    gradient = mx.grad(lambda a: (a * orthon.svdvals(mx.stop_gradient(a))).sum())(a)
    np.testing.assert_allclose(gradient, [[5], [5]], 1e-6)


@pytest.mark.parametrize("module", ["array_api_strict", "mlx.core"])
def test_functions_are_those_of_numpys_arrays(module):
    xp = pytest.importorskip(module)
    assert_functions_agree(xp.asarray, np.from_dlpack if module == "array_api_strict" else np.asarray)
