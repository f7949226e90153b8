"""Truncates a matrix product state: a sweep of QR to make it canonical, and a sweep of SVDs back."""

from itertools import pairwise

import numpy as np
import orthon
from numpy.typing import NDArray

# A tensor for each site, with the axes (left bond, physical, right bond).
State = list[NDArray[np.complex128]]


def truncate(state: State, bond: int) -> tuple[State, float]:
    """A state with bonds of at most `bond`, and its squared distance from the given one."""
    state = list(state)
    for i in range(len(state) - 1):
        left, physical, _ = state[i].shape
        q, r = orthon.qr(state[i].reshape(left * physical, -1))
        state[i] = q.reshape(left, physical, -1)
        state[i + 1] = np.tensordot(r, state[i + 1], 1)

    discarded = 0.0
    for i in range(len(state) - 1, 0, -1):
        _, physical, right = state[i].shape
        u, s, vh = orthon.svd(state[i].reshape(-1, physical * right), full_matrices=False)
        discarded += (s[bond:] ** 2).sum()
        state[i] = vh[:bond].reshape(-1, physical, right)
        state[i - 1] = state[i - 1] @ (u[:, :bond] * s[:bond])
    return state, discarded


def amplitudes(state: State) -> NDArray[np.complex128]:
    vector = state[0]
    for tensor in state[1:]:
        vector = np.tensordot(vector, tensor, 1)
    return vector.ravel()


if __name__ == "__main__":
    random = np.random.default_rng(0)
    bonds = [1, *[24] * 13, 1]
    state: State = []
    for left, right in pairwise(bonds):
        real, imaginary = random.standard_normal((2, left, 2, right))
        state.append((real + 1j * imaginary) * 0.8 ** np.arange(right))
    state[0] /= np.linalg.norm(amplitudes(state))

    small, discarded = truncate(state, bond=8)
    print(f"largest bond: {max(tensor.shape[2] for tensor in small)}")
    print(f"discarded weight: {discarded:.10f}")
    print(f"squared distance: {np.linalg.norm(amplitudes(small) - amplitudes(state)) ** 2:.10f}")
