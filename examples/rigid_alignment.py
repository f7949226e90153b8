"""Aligns many pairs of point sets at once, by the SVD of their cross-covariances (Kabsch's method)."""

import numpy as np
import orthon
from numpy.typing import NDArray

Array = NDArray[np.float64]


def align(source: Array, target: Array) -> tuple[Array, Array]:
    """The rotations R and shifts t that bring source @ R + t closest to target. Sets are (..., points, 3)."""
    source_centre = source.mean(axis=-2, keepdims=True)
    target_centre = target.mean(axis=-2, keepdims=True)
    u, _, vh = orthon.svd((source - source_centre).swapaxes(-1, -2) @ (target - target_centre))
    u[..., -1] *= np.sign(np.linalg.det(u @ vh))[..., None]  # a rotation, never a reflection
    rotation = u @ vh
    return rotation, target_centre - source_centre @ rotation


if __name__ == "__main__":
    random = np.random.default_rng(0)
    sets = 20_000
    rotations = orthon.qr(random.standard_normal((sets, 3, 3))).Q
    rotations *= np.sign(np.linalg.det(rotations))[:, None, None]
    points = random.standard_normal((sets, 30, 3))
    moved = points @ rotations + random.standard_normal((sets, 1, 3))

    found, shifts = align(points, moved)
    print(f"largest error of a rotation: {abs(found - rotations).max():.1e}")
    print(f"largest error of a point: {abs(points @ found + shifts - moved).max():.1e}")
