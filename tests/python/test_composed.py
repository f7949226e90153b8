"""The functions that are built on decompositions. tests/systems holds them to the gate on its families."""

import os
import re
from pathlib import Path

import numpy as np
import orthon
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_systems import CASES, adjoint, close, definite, gaussian


@pytest.mark.parametrize(("shape", "dtype"), CASES)
def test_powers_and_pencils(arrays, shape, dtype):
    a, h = definite(*shape, dtype=dtype), gaussian(*shape[-2:], dtype=dtype, seed=1)
    h, identity = h + adjoint(h), np.broadcast_to(np.eye(shape[-1], dtype=dtype), shape)
    root = arrays.run(orthon.hermitian_power, np.triu(a), p=-0.25, eps=0.5, UPLO="U")
    close(root @ root @ (a + identity / 2) @ root @ root, identity)
    close(arrays.run(orthon.hermitian_power, np.tril(h), p=3), h @ h @ h)
    w, v = arrays.run(lambda h, a: orthon.eigh(h, "U", b=a), np.triu(h), np.triu(a))
    close(a @ v * w[..., None, :], h @ v)
    close(adjoint(v) @ a @ v, identity)
    close(arrays.run(lambda h, a: orthon.eigvalsh(h, b=a), h, a), w)
    if v.size:
        leaders = np.take_along_axis(v, abs(v).argmax(-2)[..., None, :], -2)
        assert_array_equal(leaders, abs(leaders))


def test_what_is_not_definite_gives_nan(arrays):
    a = np.array([np.diag(d) for d in ([4, -1e-12], [4, -1], [4, 9])])
    root = arrays.run(orthon.hermitian_power, a, p=0.5)
    assert_allclose(root, [np.diag([2, 0]), np.full((2, 2), np.nan), np.diag([2, 3])], rtol=1e-14)
    assert_allclose(arrays.run(orthon.hermitian_power, a[1], p=0.5, eps=5), np.diag([3, 2]), rtol=1e-14)
    w = arrays.run(lambda a: orthon.eigvalsh(a[2], b=a), a)
    assert_allclose(w, [[np.nan] * 2, [np.nan] * 2, [1, 1]])


@pytest.mark.parametrize(
    ("m", "n", "rank", "dtype"),
    [
        (9, 4, 4, "f"),
        (4, 9, 4, "D"),
        (5, 5, 2, "F"),
        (300, 40, 7, "d"),
        (20, 50, 3, "D"),
        (0, 3, 0, "d"),
        (3, 0, 0, "d"),
    ],
)
def test_least_squares_are_numpys(arrays, m, n, rank, dtype):
    a = gaussian(m, rank, dtype=dtype) @ gaussian(rank, n, dtype=dtype, seed=1)
    b = gaussian(2, m, 3, dtype=dtype, seed=2)
    inverse = np.linalg.pinv(a, 1e-5)
    x, residuals, found, s = arrays.run(orthon.lstsq, a, b)
    assert found == rank == arrays.run(orthon.matrix_rank, a)
    close(x, inverse @ b)
    close(s, np.linalg.svd(a, compute_uv=False))
    close(1 + residuals, 1 + (abs(b - a @ x) ** 2).sum(-2))
    close(arrays.run(orthon.pinv, a), inverse)
    u, h = arrays.run(orthon.polar, a)
    close(u @ h, a)
    close(h @ h, adjoint(a) @ a)


def test_cutoffs(arrays):
    a, b, run = np.diag([4, 1e-3, 1e-20]), np.ones(3), arrays.run
    assert [run(orthon.matrix_rank, a, **o) for o in ({}, {"tol": 0}, {"tol": 2}, {"rtol": 0.5})] == [
        2,
        3,
        1,
        1,
    ]
    assert_allclose(run(orthon.pinv, a, rtol=0.1), np.diag([0.25, 0, 0]))
    assert_allclose(run(orthon.lstsq, a, b)[0], [0.25, 1e3, 1e20])
    assert_allclose(run(orthon.lstsq, a, b, rcond=1e-9)[0], [0.25, 1e3, 0])
    assert run(orthon.matrix_rank, a * np.nan) == -1
    with pytest.raises(ValueError, match="rtol must be finite and not negative"):
        run(orthon.pinv, a, rtol=-1)


def test_a_singular_matrix_in_single_precision(arrays):
    a = np.arange(1, 10, dtype="f").reshape(3, 3)
    assert_allclose(arrays.run(orthon.lstsq, a, a)[0][0], [5 / 6, 1 / 3, -1 / 6], atol=2e-6)


@pytest.mark.parametrize("name", ["Filip", "Longley", "Norris", "Wampler4"])
def test_nists_problems_get_seven_digits(arrays, name):
    if "ORTHON_TEST_DATA" not in os.environ:
        pytest.skip("ORTHON_TEST_DATA is not set")
    text = (Path(os.environ["ORTHON_TEST_DATA"]) / "nist_strd" / f"{name}.dat").read_text()
    certified = np.array(re.findall(r"^\s*B\d+\s+(\S+)", text, re.MULTILINE), float)
    data = np.loadtxt(text.splitlines()[60:])
    y, x = data[:, 0], data[:, 1:]
    a = x ** np.arange(len(certified)) if x.shape[1] == 1 else np.insert(x, 0, 1, 1)
    for has_values in True, False:
        assert_allclose(arrays.run(orthon.lstsq, a, y, singular_values=has_values)[0], certified, rtol=1e-7)


def test_a_rotation_is_the_nearest(arrays):
    a = gaussian(50, 3, 3)
    u, h = arrays.run(orthon.polar, a, rotation=True)
    s = np.linalg.svd(a, compute_uv=False)
    close(np.linalg.det(u), np.ones(50))
    close(u @ h, a)
    close((u * a).sum((1, 2)), s[:, 0] + s[:, 1] + s[:, 2] * np.sign(np.linalg.det(a)))
    with pytest.raises(ValueError, match="real and square"):
        arrays.run(orthon.polar, a[:, :2], rotation=True)


@pytest.mark.parametrize("extra", ["zero", "repeated"])
def test_a_redundant_column_does_not_cost_the_fit(extra):
    x = np.linspace(0, 1e6, 100)
    a = np.c_[np.ones(100), x, x * (extra == "repeated")].astype(np.float32)
    solution, _, rank, _ = orthon.lstsq(a, (5 + 1e-6 * x).astype(np.float32))
    assert rank == 2
    np.testing.assert_allclose(solution, [5, 1e-6, 0] if extra == "zero" else [5, 5e-7, 5e-7], rtol=1e-3)


def test_a_shift_meets_the_true_negative_value():
    power = orthon.hermitian_power(np.diag(np.float32([1e4, -2])), 0.5, eps=3)
    np.testing.assert_allclose(power[1, 1], 1, rtol=1e-6)


def test_pinv_keeps_a_long_matrixs_small_values():
    a = np.c_[np.ones(100000), 0.01 * np.cos(np.arange(100000))].astype(np.float32)
    np.testing.assert_allclose(orthon.pinv(a) @ a.sum(1), [1, 1], rtol=1e-2)


@pytest.mark.parametrize("dtype", ["f", "D"])
def test_the_largest_value_may_overflow(arrays, dtype):
    """The matrices beside that one keep their results."""
    unit, run = np.finfo(dtype).max / 4, arrays.run
    small = np.array([[3, 2, 2], [2, 3, 2], [2, 2, 3]], dtype)
    a = np.array([unit * small, small])
    units = np.array([unit, 1], a.real.dtype)[:, None, None]
    both = np.array([small, small])
    close(run(orthon.pinv, a) * units, np.linalg.inv(both))
    close(run(orthon.polar, a)[1] / units, both)
    close(run(orthon.hermitian_power, a, p=1) / units, both)
    close(run(orthon.hermitian_power, a, p=-0.25) * units**0.25, orthon.hermitian_power(both, -0.25))
    assert run(orthon.matrix_rank, a).tolist() == [3, 3]
    assert run(orthon.matrix_rank, a, tol=1.5 * unit).tolist() == [1, 0]
    x, _, rank, s = run(orthon.lstsq, a[..., [0, 0, 1]], a[..., :1])
    close(x, np.array([[[0.5], [0.5], [0]]] * 2, dtype))
    assert rank.tolist() == [2, 2]
    assert np.isinf(s[0, 0])


def test_least_squares_of_subnormal_numbers(arrays):
    a = np.full((3, 2), 2.0**-135, "f")
    close(arrays.run(orthon.lstsq, a, a[:, 0], rcond=0.01)[0].round(3), np.float32([0.5, 0.5]))


@pytest.mark.parametrize("options", [{}, {"singular_values": False}, {"rcond": 1e-9}])
@pytest.mark.parametrize("shape", [(3, 9, 4), (3, 40, 50)])
def test_a_matrix_of_low_rank_changes_no_bits_beside_it(arrays, shape, options):
    a, b = gaussian(*shape), gaussian(*shape[:-1], 2, seed=1)
    alone = arrays.run(orthon.lstsq, a, b, **options)
    a[1] = a[1, :, :2] @ a[1, :2]
    x, _, rank, s = arrays.run(orthon.lstsq, a, b, **options)
    assert_array_equal(x[::2], alone[0][::2])
    close(x, np.linalg.pinv(a, 1e-9) @ b)
    assert rank.tolist() == [min(shape[1:]), 2, min(shape[1:])]
    assert s.shape == (3, min(shape[1:]) * options.get("singular_values", 1))
