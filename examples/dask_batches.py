"""Whitens many groups of samples on a Dask cluster. Each worker decomposes the chunks that it holds.

Give Client a scheduler's address to use several machines.
"""

from typing import Any

import dask.array as da
import numpy as np
import orthon
from distributed import Client


def covariances(samples: Any) -> Any:
    return samples.swapaxes(-1, -2) @ samples / samples.shape[-2]


if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        samples = da.random.default_rng(0).standard_normal((8000, 50, 6), chunks=(1000, -1, -1)).cumsum(-1)
        variances, axes = orthon.eigh(covariances(samples))
        white = samples @ (axes / variances[:, None, :] ** 0.5)
        print(
            f"largest distance from the identity: {abs(covariances(white) - np.eye(6)).max().compute():.1e}"
        )
