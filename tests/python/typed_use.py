"""What the type stubs must tell a user. mypy checks this file; it is not run."""

from typing import Any, assert_type

import jax
import numpy as np
import orthon
import torch
from numpy.typing import NDArray


def use(array: NDArray[np.complex64], tensor: torch.Tensor, jax_array: jax.Array) -> None:
    assert_type(orthon.eigh(array).eigenvalues, NDArray[Any])
    assert_type(orthon.svdvals([[1, 2]]), NDArray[Any])
    assert_type(orthon.svd(tensor, False).Vh, torch.Tensor)
    assert_type(orthon.svd(tensor, compute_uv=False), torch.Tensor)
    assert_type(orthon.qr(jax_array).Q, jax.Array)
    assert_type(orthon.qr(jax_array, "r"), jax.Array)
    assert_type(orthon.explain("qr", tensor).workspace_bytes, int)
    assert_type(orthon.torch.patch(), orthon.torch.Patch)
    assert_type(orthon.solve_ex(tensor, tensor).info, torch.Tensor)
    assert_type(orthon.lstsq(array, [1, 2]).solution, NDArray[Any])
    assert_type(orthon.eigh(jax_array, b=jax_array).eigenvectors, jax.Array)
