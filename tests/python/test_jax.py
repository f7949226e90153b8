import numpy as np
import orthon
import pytest
from contract import (
    AT_REPEATED_VALUES,
    SMOOTH,
    SMOOTH_CASES,
    TYPES,
    assert_all_decompositions,
    assert_svd,
    gaussian,
    with_values,
)

jax = pytest.importorskip("jax")
jnp = jax.numpy


@pytest.fixture(params=["cpu", "gpu"])
def put(request):
    if request.param not in ("cpu", jax.default_backend()):
        pytest.skip("JAX has no GPU")
    return lambda a: jax.device_put(a, jax.devices(request.param)[0])


@pytest.mark.parametrize(
    ("shape", "dtype"),
    [((2, 3, 5, 5), t) for t in TYPES]
    + [(s, np.float32) for s in [(4, 60, 3), (3, 40), (40, 40), (0, 3, 3), (2, 0)]],
)
def test_decompositions(put, shape, dtype):
    def to_numpy(x):
        assert x.devices() == put(0).devices()
        return np.asarray(x)

    assert_all_decompositions(gaussian(shape, dtype), put, to_numpy)


@pytest.mark.parametrize("scale", [3e37, 1e-35])
def test_extreme_scales_although_xla_flushes_subnormals(put, scale):
    a = (scale * gaussian((50, 3, 3))).astype(np.float32)
    results = [np.asarray(x) for x in orthon.svd(put(a))]
    assert_svd(a, results)
    if put(0).device.platform == "cpu":
        assert all(map(np.array_equal, results, orthon.svd(a)))


def test_other_types_are_promoted(put):
    a = np.array([[2, 1], [0, 1]])
    assert orthon.svdvals(put(a)).dtype == np.float64
    assert orthon.svdvals(put(a).astype(jnp.bfloat16)).dtype == np.float32
    with jax.enable_x64(False):
        values = orthon.svdvals(put(a))
    assert values.dtype == np.float32
    np.testing.assert_allclose(values, np.linalg.svdvals(a), rtol=1e-6)


def test_jit_and_vmap_make_one_call(put):
    a = gaussian((4, 5, 3, 2))
    mapped = jax.jit(jax.vmap(jax.vmap(lambda a: orthon.svd(2 * a.T), in_axes=1), in_axes=3))
    assert mapped.lower(put(a)).as_text().count("custom_call @orthon") == 1
    assert_svd(2 * a.transpose(3, 1, 2, 0), [np.asarray(x) for x in mapped(put(a))])


def assert_derivatives(function, a, put):
    """The tangents against differences, and the gradient against the tangents."""
    step = 1e-6
    direction = gaussian(a.shape, a.dtype, seed=1)

    def flat(function, a):
        return jnp.concatenate([x.ravel() for x in jax.tree.leaves(function(a))])

    @jax.jit
    def derivatives(a):
        tangents = jax.jvp(lambda a: flat(function, a), (a,), (direction,))[1]
        return tangents, *jax.vjp(lambda a: flat(function, a), a)[1](tangents.conj())

    tangents, gradient = map(np.asarray, derivatives(put(a)))
    ahead, behind = (
        np.hstack([x.ravel() for x in jax.tree.leaves(function(a + h * direction))]) for h in (step, -step)
    )
    np.testing.assert_allclose(tangents, (ahead - behind) / (2 * step), atol=1e-6, equal_nan=False)
    np.testing.assert_allclose((gradient * direction).sum().real, np.vdot(tangents, tangents).real)


@pytest.mark.parametrize(("name", "shape"), SMOOTH_CASES)
def test_first_derivatives(put, name, shape):
    assert_derivatives(SMOOTH[name], gaussian(shape, np.complex128), put)


@pytest.mark.parametrize("case", AT_REPEATED_VALUES)
def test_repeated_values(put, case):
    function, values, shape = AT_REPEATED_VALUES[case]
    assert_derivatives(function, with_values(values, shape, np.float64, rotated=False), put)


@pytest.mark.parametrize("name", ["eigh", "svdvals", "svd_thin", "qr_reduced"])
@pytest.mark.long
def test_hessians(put, name):
    gradient = jax.grad(lambda a: sum((x**3).sum() for x in SMOOTH[name](a)))
    assert_derivatives(jax.jit(gradient), gaussian((3, 3)), put)


def test_float32_gradients_have_full_precision(put):
    a = gaussian((64, 16, 16))
    gradient = jax.jit(jax.grad(lambda a: (orthon.svdvals(a) ** 2).sum()))(put(a.astype(np.float32)))
    np.testing.assert_allclose(gradient, 2 * a, atol=5e-5)


@pytest.mark.parametrize("axis_type", ["Auto", "Explicit"])
def test_sharded_batches(axis_type):
    a = gaussian((6, 4, 3))
    mesh = jax.sharding.Mesh(jax.devices("cpu"), "batch", (getattr(jax.sharding.AxisType, axis_type),))
    spec = jax.sharding.PartitionSpec("batch")
    sharded = jax.device_put(a, jax.sharding.NamedSharding(mesh, spec))
    assert_svd(a, [np.asarray(x) for x in orthon.svd(sharded)])

    in_place = jax.shard_map(orthon.svdvals, mesh=mesh, in_specs=spec, out_specs=spec)
    with jax.set_mesh(mesh):
        for svdvals in orthon.svdvals, in_place:
            gradient = jax.jit(jax.grad(lambda a, svdvals=svdvals: (svdvals(a) ** 2).sum()))(sharded)
            np.testing.assert_allclose(gradient, 2 * a)


def test_explain_and_errors(put):
    a = put(gaussian((9, 4, 3)))
    assert (orthon.explain("qr", a).route == "lanes") == (a.device.platform == "cpu")
    with pytest.raises(orthon.LinAlgError, match="square"):
        orthon.eigh(a)
    with pytest.raises(ValueError, match=r"unknown.*lapack"):
        orthon.qr(a, route="fast")
    with pytest.raises((jax.errors.JaxRuntimeError, ValueError), match="cannot take"):
        jax.block_until_ready(orthon.eigh(put(np.eye(40)), route="ql"))
