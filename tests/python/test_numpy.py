import os
import platform
import subprocess
import sys
import threading

import numpy as np
import orthon
import pytest
from contract import TYPES, assert_eigh, assert_near, assert_qr, assert_svd, gaussian, hermitian, parts
from hypothesis import given
from hypothesis import strategies as st

batches = st.lists(st.integers(0, 3), max_size=3).map(tuple)
sizes = st.integers(0, 9)
types = st.sampled_from(TYPES)
FUNCTIONS = [orthon.eigh, orthon.eigvalsh, orthon.svd, orthon.svdvals, orthon.qr]


def assert_like_numpy(ours, theirs):
    assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
    assert [(x.shape, x.dtype) for x in parts(ours)] == [(x.shape, x.dtype) for x in parts(theirs)]


def assert_identical(ours, expected):
    for x, y in zip(parts(ours), parts(expected), strict=True):
        np.testing.assert_array_equal(x, y, strict=True)


@given(batches, sizes, types, st.sampled_from("LU"))
def test_eigh(batch, n, dtype, triangle):
    a = gaussian((*batch, n, n), dtype)
    result = orthon.eigh(a, triangle)
    assert_like_numpy(result, np.linalg.eigh(a, triangle))
    assert_eigh(hermitian(a, triangle), result)
    np.testing.assert_allclose(orthon.eigvalsh(a, UPLO=triangle.lower()), result.eigenvalues, atol=1e-5)


@given(batches, sizes, sizes, types, st.booleans())
def test_svd(batch, m, n, dtype, full):
    a = gaussian((*batch, m, n), dtype)
    result = orthon.svd(a, full_matrices=full)
    assert_like_numpy(result, np.linalg.svd(a, full_matrices=full))
    assert_svd(a, result)
    np.testing.assert_allclose(orthon.svdvals(a), result.S, atol=1e-5)
    assert_identical(orthon.svd(a, compute_uv=False), orthon.svdvals(a))


@given(batches, sizes, sizes, types, st.sampled_from(["reduced", "complete"]))
def test_qr(batch, m, n, dtype, mode):
    a = gaussian((*batch, m, n), dtype)
    result = orthon.qr(a, mode)
    assert_like_numpy(result, np.linalg.qr(a, mode))
    assert_qr(a, result)
    assert_identical(orthon.qr(a, "r"), orthon.qr(a).R)


def read_only(a):
    a = a.copy()
    a.flags.writeable = False
    return a


def in_records(a, padding):
    records = np.zeros(a.shape, [("x", a.dtype), ("padding", f"V{padding}")])
    records["x"] = a
    return records["x"]


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.swapaxes(-1, -2),
    "batch axes swapped": lambda a: a.swapaxes(0, 1),
    "sliced": lambda a: a[::2, 1:, 1::2, :4:2],
    "reversed": lambda a: a[::-1, ::-1, ::-1, ::-1],
    "broadcast batch": lambda a: np.broadcast_to(a[0, 0], a.shape),
    "partly broadcast": lambda a: np.broadcast_to(a[:, :1], a.shape),
    "broadcast rows": lambda a: np.broadcast_to(a[..., :1, :], a.shape),
    "read-only": read_only,
    "byte-swapped": lambda a: a.astype(a.dtype.newbyteorder()),
    "unaligned": lambda a: in_records(a, 1),
    "strides of no whole elements": lambda a: in_records(a, a.real.itemsize),
    "new axes": lambda a: a[None, :, None],
    "masked, with nothing masked": np.ma.array,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
def test_layouts_give_the_bits_of_a_clean_copy(layout, dtype):
    a = LAYOUTS[layout](gaussian((3, 4, 5, 5), dtype))
    clean = np.array(a, dtype, order="C")
    for function in FUNCTIONS:
        assert_identical(function(a), function(clean))
    np.testing.assert_array_equal(a, clean)


@pytest.mark.parametrize(
    ("given_type", "result_type"),
    [
        (bool, np.float64),
        (np.int8, np.float64),
        (np.uint64, np.float64),
        (">i4", np.float64),
        (np.float16, np.float32),
    ],
)
def test_other_types_are_promoted(given_type, result_type):
    a = np.array([[2, 1], [0, 1]], given_type)
    assert_identical(orthon.svd(a), orthon.svd(a.astype(result_type)))


def test_known_results_of_lists():
    values, vectors = orthon.eigh([[2, 1], [1, 2]])
    np.testing.assert_allclose(values, [1, 3])
    np.testing.assert_allclose(vectors, np.array([[1, 1], [-1, 1]]) / np.sqrt(2))
    np.testing.assert_allclose(orthon.qr([[-3], [4]]).Q, [[-0.6], [0.8]])
    np.testing.assert_allclose(orthon.svdvals([[3j, 4]]), [5])


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_matrix_that_is_not_finite_gets_nan_alone(function, bad):
    a = gaussian((3, 4, 4))
    clean = function(a)
    a[1, 2, 0] = bad
    for result, expected in zip(parts(function(a)), parts(clean), strict=True):
        assert np.isnan(result[1]).all()
        assert_identical(result[::2], expected[::2])


@pytest.mark.parametrize(("dtype", "small"), [(np.float32, 1e-22), (np.float64, 1e-161)])
@pytest.mark.parametrize("route", ["lanes", "cores", "lapack"])
def test_eigenvalues_where_squares_underflow(dtype, small, route):
    """LAPACK's own values-only drivers fail this."""
    random = np.random.default_rng(0)
    sizes = random.choice([1, small, small**0.5, 0], (2000, 6, 6))
    a = hermitian(np.triu(np.tril(sizes * random.standard_normal(sizes.shape)), -1).astype(dtype))
    a = a[abs(a).max(axis=(1, 2)) > 1e-3]
    expected = orthon.eigh(a, route=route)
    assert_eigh(a, expected)
    assert_near(
        orthon.eigvalsh(a, route=route)[..., None],
        expected.eigenvalues[..., None],
        np.linalg.norm(a, axis=(1, 2)),
        a,
    )


@pytest.mark.parametrize("ones", [12, 14])
def test_vectors_where_divide_and_conquer_loses_orthogonality(ones):
    """LAPACK's syevd fails one or the other, depending on its build."""
    beside = [0] * 3 + [1] * 10 + [-3e-14, 1, 1, 7e-13, -1e-11, -1e-6, 1, 0.003, 6e-27]
    beside += [1] * ones + [0] * (17 - ones)
    a = np.diag(beside, -1) + np.diag(beside, 1)
    assert_eigh(a, orthon.eigh(a, route="lapack"))


def test_svd_of_a_large_constant_matrix():
    """LAPACK's gesdd fails this."""
    a = np.ones((800, 800), np.complex128)
    assert_svd(a, orthon.svd(a))
    assert_near(orthon.svdvals(a)[:, None], 800 * np.eye(800, 1), 800, a)


def test_subnormal_matrices():
    whole = np.array([[3.0, 0], [4, 0]])
    u, values, _ = orthon.svd(whole * 5e-324)
    assert values.tolist() == [5 * 5e-324, 0]
    np.testing.assert_allclose(u[:, 0], [0.6, 0.8])


def test_qr_keeps_columns_of_any_scale():
    a = gaussian((6, 3), np.float32)
    assert_identical(orthon.qr(a * np.float32([2.0**100, 1, 2.0**-100])).Q, orthon.qr(a).Q)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: orthon.eigh(np.ones((2, 3))), np.linalg.LinAlgError, "square"),
        (lambda: orthon.svd(np.ones(3)), np.linalg.LinAlgError, "two dimensions"),
        (lambda: orthon.qr(1.0), np.linalg.LinAlgError, "two dimensions"),
        (lambda: orthon.eigh(np.eye(2), "X"), ValueError, "UPLO"),
        (lambda: orthon.qr(np.eye(2), "raw"), ValueError, "mode"),
        (lambda: orthon.qr([["a"]]), TypeError, "unsupported type"),
        (lambda: orthon.qr(np.eye(2, dtype=np.longdouble)), TypeError, "unsupported type"),
        (lambda: orthon.qr(np.ma.masked_equal(np.eye(2), 0)), ValueError, "masked"),
        (lambda: orthon.qr(np.eye(2), route="fast"), ValueError, "unknown.*lapack"),
        (lambda: orthon.qr(np.eye(2), route="lapack\0"), ValueError, "unknown"),
        (lambda: orthon.qr(np.eye(2), route=1), TypeError, "route must be a string"),
        (lambda: orthon.eigh(np.eye(2), route="ql"), ValueError, '"ql"'),
        (lambda: orthon.routes("schur"), ValueError, "op must be one of"),
        (lambda: orthon.explain("eigh", np.ones((2, 3))), np.linalg.LinAlgError, "square"),
        (
            lambda: orthon.svdvals(np.broadcast_to(1.0, (2**50, 1))),
            (MemoryError, ValueError),
            "allocate|32-bit",
        ),
        (lambda: orthon.svdvals(np.broadcast_to(1.0, (2**58, 1))), ValueError, "too large"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_routes_and_explain():
    a = gaussian((7, 40, 3))
    assert {"lanes", "lapack"} <= set(orthon.routes("svd"))
    assert orthon.routes(orthon.eigvalsh) == orthon.routes("eigh")
    thin = orthon.explain("svd", a, full_matrices=False)
    assert (thin.route, thin.waits) == ("lanes", False)
    assert "Not lanes: the shorter side" in orthon.explain("qr", np.ones((9, 70, 70))).reason
    assert "Not lanes: the shorter side" in orthon.explain("qr", np.ones((70, 70))).reason
    assert 0 < thin.workspace_bytes < orthon.explain(orthon.svd, a).workspace_bytes
    assert "forced" in str(orthon.explain("qr", a, route="lapack"))


@pytest.mark.parametrize("function", FUNCTIONS)
def test_routes_agree_on_signs(function):
    a = gaussian((20, 6, 6), np.complex128)
    for x, y in zip(parts(function(a, route="lanes")), parts(function(a, route="lapack")), strict=True):
        np.testing.assert_allclose(x, y, atol=1e-11)


def test_other_threads_run_during_a_call():
    """With switching off, this thread can only come between the two marks if the call lets go of the GIL."""
    a = gaussian((400, 400))
    marks = []
    worker = threading.Thread(target=lambda: (marks.append("before"), orthon.svd(a), marks.append("after")))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        marks.append("other")
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert marks == ["before", "other", "after"]


def test_a_full_address_space_is_a_memory_error():
    code = """
import numpy, orthon, resource
a = numpy.ones((8, 200, 200))
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + (20 << 20), -1))
orthon.svdvals(a, route="lapack")
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "MemoryError: could not allocate" in run.stderr


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it is about glibc's malloc")
def test_repeated_calls_reuse_the_pages_of_their_results():
    code = """
import numpy, orthon, resource
a = numpy.ones((1024, 16, 16), "f4")
for _ in range(6):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    orthon.qr(a)
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""
    # Dask's cluster leaves MALLOC_TRIM_THRESHOLD_ behind, which tells glibc to give freed pages back.
    defaults = {name: value for name, value in os.environ.items() if not name.startswith("MALLOC_")}
    counts = subprocess.check_output([sys.executable, "-c", code], env=defaults)
    faults = sorted(map(int, counts.split()[2:]))
    assert faults[-2] < 100  # Q and R have 512 pages, which the kernel itself may take away once


def test_import_brings_no_framework_and_a_bad_thread_cap_is_named():
    code = "import sys, orthon; assert not {'torch', 'jax', 'cupy', 'dask', 'mlx'} & set(sys.modules); "
    code += "orthon.qr([[1]])"
    environment = {**os.environ, "ORTHON_NUM_THREADS": "-2"}
    run = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert "ValueError: ORTHON_NUM_THREADS" in run.stderr
