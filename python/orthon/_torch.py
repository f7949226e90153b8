"""The adapter for PyTorch tensors, on the CPU or on a CUDA device and its current stream."""

from typing import Any

import torch
from torch.autograd import forward_ad

from . import _native
from ._operations import Shape, result_shapes

# Each type's number in orthon.h, and the type of its values.
_TYPES = {
    torch.float32: (0, torch.float32),
    torch.float64: (1, torch.float64),
    torch.complex64: (2, torch.float32),
    torch.complex128: (3, torch.float64),
}


def _working_type(dtype: torch.dtype) -> torch.dtype:
    if dtype in _TYPES:
        return dtype
    if dtype.is_complex:
        return torch.complex64
    return torch.float32 if dtype.is_floating_point else torch.float64


def _device_number(a: torch.Tensor) -> int:
    if a.is_cuda:
        return 1 + a.get_device()
    if a.is_cpu:
        return 0
    raise ValueError(f"a is on the device {a.device}, which is neither the CPU nor a CUDA GPU")


def _plain(a: torch.Tensor) -> torch.Tensor:
    """`a` with its true values in memory, in a type that the library has."""
    if a.requires_grad and torch.is_grad_enabled():
        raise RuntimeError("a requires a gradient, which orthon cannot give yet: pass a.detach()")
    if forward_ad._current_level >= 0 and forward_ad.unpack_dual(a).tangent is not None:
        raise RuntimeError("a carries a forward-mode gradient, which orthon cannot give yet")
    if a.layout is not torch.strided or a.is_nested:
        raise TypeError(f"a must be a dense tensor, not {'nested' if a.is_nested else a.layout}")
    if a.dtype not in _TYPES:
        a = a.to(_working_type(a.dtype))
    return a.resolve_conj().resolve_neg() if a.is_conj() or a.is_neg() else a


def describe(a: torch.Tensor) -> tuple[int, int, Shape]:
    return _TYPES[_working_type(a.dtype)][0], _device_number(a), tuple(a.shape)


def decompose(operation: int, a: torch.Tensor, upper: bool, route: str | None) -> tuple[Any, Any, Any]:
    a = _plain(a)
    device = _device_number(a)
    number, real = _TYPES[a.dtype]
    shape = tuple(a.shape)
    left_shape, values_shape, right_shape = result_shapes(operation, shape)

    # Allocation is most of a small call's time, and is quickest with the sizes as separate arguments.
    left = values = right = left_array = values_array = right_array = None
    if left_shape:
        left = a.new_empty(*left_shape)
        left_array = left.data_ptr(), number, device, left_shape, None
    if values_shape:
        values = a.new_empty(*values_shape) if number < 2 else a.new_empty(*values_shape, dtype=real)
        values_array = values.data_ptr(), number % 2, device, values_shape, None
    if right_shape:
        right = a.new_empty(*right_shape)
        right_array = right.data_ptr(), number, device, right_shape, None

    # torch.cuda.current_stream() gives the same handle, but takes longer than all the rest of a call.
    stream = torch._C._cuda_getCurrentRawStream(device - 1) if device else 0
    while True:
        array = a.data_ptr(), number, device, shape, a.stride()
        if _native.decompose(array, left_array, values_array, right_array, operation, upper, route, stream):
            return left, values, right
        a = a.contiguous()
