import os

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
