import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")

# JAX shares the GPU with the other frameworks, and poses as two CPUs for the tests of sharding.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
os.environ["JAX_NUM_CPU_DEVICES"] = "2"
os.environ["JAX_ENABLE_X64"] = "true"


@pytest.fixture(params=["cpu", "cuda", "side-stream"])
def device(request):
    """A device for PyTorch."""
    import torch

    torch.set_num_threads(1)  # the matrices are tiny, and OpenMP spins where cores are shared
    if request.param != "cpu" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    if request.param == "side-stream":
        with torch.cuda.stream(torch.cuda.Stream()):
            yield "cuda"
    else:
        yield request.param


class Arrays(NamedTuple):
    """Takes NumPy's arrays through another framework."""

    convert: Callable
    error: type[Exception] | None
    """What a matrix that fails raises."""

    def run(self, function, *arrays, **options):
        given = [self.convert(x) for x in arrays]
        results = function(*given, **options)
        if isinstance(results, tuple):
            return tuple(self._back(x, given[0]) for x in results)
        return self._back(results, given[0])

    @staticmethod
    def _back(x, like):
        assert isinstance(x, type(like) | np.generic)
        assert getattr(x, "device", "cpu") == getattr(like, "device", "cpu")
        return np.asarray(x.get() if hasattr(x, "get") else x.cpu() if hasattr(x, "cpu") else x)


@pytest.fixture(params=["numpy", "torch", "torch-cuda", "jax", "cupy"])
def arrays(request):
    name, _, device = request.param.partition("-")
    module = pytest.importorskip(name)
    if name == "jax":
        return Arrays(module.numpy.asarray, None)
    if name != "torch":
        if name == "cupy" and not module.cuda.is_available():
            pytest.skip("there is no GPU")
        return Arrays(module.asarray, np.linalg.LinAlgError)
    if device and not module.cuda.is_available():
        pytest.skip("there is no GPU")
    return Arrays(lambda x: module.tensor(x.copy(), device=device or "cpu"), module.linalg.LinAlgError)
