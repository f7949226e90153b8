"""Blocked Shampoo in plain PyTorch, and the time of its step with and without orthon.torch.patch().

usage: shampoo.py [SIZE [BLOCK]]
"""

import statistics
import sys
import time

import orthon.torch
import torch
from torch import Tensor


def inverse_fourth_root(a: Tensor) -> Tensor:
    values, vectors = torch.linalg.eigh(a)
    weights: Tensor = (values.clamp(min=0) + 1e-4 * values[..., -1:] + 1e-30) ** -0.25
    return torch.matmul(vectors * weights[..., None, :], vectors.mT)


class Shampoo:
    """Preconditions each block G of a gradient as L^(-1/4) G R^(-1/4), with L = Σ GGᵀ and R = Σ GᵀG."""

    def __init__(self, weight: Tensor, block: int, rate: float) -> None:
        self.weight, self.block, self.rate = weight, block, rate
        self.sums = weight.new_zeros(2, *self.blocks(weight).shape)

    def blocks(self, matrix: Tensor) -> Tensor:
        return matrix.unfold(0, self.block, self.block).unfold(1, self.block, self.block)

    @torch.no_grad()
    def step(self) -> None:
        assert self.weight.grad is not None
        g = self.blocks(self.weight.grad)
        self.sums += torch.stack([g @ g.mT, g.mT @ g])
        left, right = inverse_fourth_root(self.sums)
        self.blocks(self.weight).sub_(left @ g @ right, alpha=self.rate)


def train(label: str, size: int, block: int) -> None:
    """Fits a linear map to badly scaled inputs."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    synchronize = torch.get_device_module(device).synchronize
    torch.manual_seed(0)
    inputs = torch.randn(4 * size, size, device=device) * torch.logspace(0, -1, size, device=device)
    targets = inputs @ torch.randn(size, size, device=device)
    weight = torch.zeros(size, size, device=device, requires_grad=True)
    optimizer = Shampoo(weight, block, rate=block**0.5 / 2)

    losses, times = [], []
    for _ in range(20):
        loss = torch.nn.functional.mse_loss(inputs @ weight, targets)
        (weight.grad,) = torch.autograd.grad(loss, weight)
        losses.append(loss.item())
        start = time.perf_counter()
        optimizer.step()
        synchronize()
        times.append(time.perf_counter() - start)
    milliseconds = 1e3 * statistics.median(times)
    print(f"{label}: loss from {losses[0]:.4g} to {losses[-1]:.4g}, {milliseconds:.3f} ms a step")


if __name__ == "__main__":
    size = int(sys.argv[1]) if len(sys.argv) > 1 else 1024
    block = int(sys.argv[2]) if len(sys.argv) > 2 else 32
    train("PyTorch", size, block)
    with orthon.torch.patch():
        train("patched", size, block)
