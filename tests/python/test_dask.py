import os

import numpy as np
import orthon
import pytest
from contract import assert_all_decompositions, assert_functions_agree, assert_svd, gaussian

da = pytest.importorskip("dask.array")


def computed(x):
    result = x.compute()
    assert (result.shape, result.dtype) == (x.shape, x.dtype)
    return result


@pytest.mark.parametrize(
    ("shape", "chunks", "dtype"),
    [
        ((7, 3, 4, 4), (3, 2, 4, 4), np.complex64),
        ((5, 6, 3), (2, 4, 2), np.float64),
        ((3, 5), 2, np.float32),
        ((0, 3, 3), -1, np.float32),
    ],
)
def test_any_chunks(shape, chunks, dtype):
    assert_all_decompositions(gaussian(shape, dtype), lambda a: da.from_array(a, chunks), computed)


def test_integers_explain_and_errors():
    a = da.ones((10, 3, 2), chunks=(4, 3, 2), dtype=np.int8)
    np.testing.assert_allclose(computed(orthon.svdvals(a))[:, 0], 6**0.5)
    assert orthon.explain("svd", a) == orthon.explain("svd", np.ones((4, 3, 2)))
    with pytest.raises(orthon.LinAlgError, match="square"):
        orthon.eigh(a)
    with pytest.raises(ValueError, match="unknown size"):
        orthon.qr(a[a[:, 0, 0] > 0])


def test_a_cluster_of_processes():
    distributed = pytest.importorskip("distributed")
    a = gaussian((40, 5, 3))
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        results = orthon.svd(da.from_array(a, (5, 5, 3)))
        assert results.S.chunks[0] == (5,) * 8
        assert_svd(a, client.compute(list(results), sync=True))
        assert os.getpid() not in client.run(os.getpid).values()


def test_functions_are_those_of_numpys_arrays():
    assert_functions_agree(lambda a: da.from_array(a, 2), computed)
    with pytest.raises(orthon.LinAlgError, match="singular"):
        orthon.inv(da.zeros((2, 2))).compute()
