"""The adapter for PyTorch tensors."""

from typing import Any

import torch
from torch.autograd import forward_ad

from .._operations import Results, Shape, in_place
from ._kernel import NUMBER_OF, device_number, run
from ._operators import OPERATORS

_C: Any = torch._C
_PLAIN = torch.Tensor, torch.nn.Parameter


def _working_type(a: torch.Tensor) -> torch.dtype:
    if a.layout is not torch.strided or a.is_nested:
        raise TypeError(f"a must be a dense tensor, not {'nested' if a.is_nested else a.layout}")
    dtype = a.dtype
    if dtype in NUMBER_OF:
        return dtype
    if dtype.is_complex:
        return torch.complex64
    return torch.float32 if dtype.is_floating_point else torch.float64


def _needs_dispatcher(a: torch.Tensor) -> bool:
    """Whether anything watches or transforms the call. If not, the dispatcher would only cost time."""
    return bool(
        torch.compiler.is_dynamo_compiling()
        or type(a) not in _PLAIN
        or (a.requires_grad and torch.is_grad_enabled())
        or a.is_meta
        or forward_ad._current_level >= 0
        or _C._are_functorch_transforms_active()
        or _C._len_torch_dispatch_stack()
        or _C._is_torch_function_mode_enabled()
        or _C._is_tracing()
    )


def describe(a: torch.Tensor) -> tuple[int, int, Shape]:
    return NUMBER_OF[_working_type(a)], device_number(a), tuple(a.shape)


def decompose(operation: int, a: torch.Tensor, upper: bool, route: str | None) -> Results:
    dtype = _working_type(a)
    if dtype is not a.dtype:
        a = a.to(dtype)
    if _needs_dispatcher(a):
        return in_place(operation, OPERATORS[operation](a, upper, route))
    return run(operation, a, upper, route)
