"""The adapter for PyTorch tensors, on the CPU or on a CUDA device and its current stream."""

from functools import lru_cache
from math import prod
from typing import Any

import torch
from torch.autograd import forward_ad

from . import _native
from ._operations import Shape, result_shapes

# torch.empty and torch.cuda.current_stream would take longer than a small call itself. In their place
# go the entry points that the code made by torch.compile uses.
_C: Any = torch._C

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
    if _C._len_torch_dispatch_stack() or _C._is_tracing():
        raise RuntimeError(
            "orthon cannot be traced yet: the trace would hold this call's results as constants"
        )
    if a.layout is not torch.strided or a.is_nested:
        raise TypeError(f"a must be a dense tensor, not {'nested' if a.is_nested else a.layout}")
    if a.dtype not in _TYPES:
        a = a.to(_working_type(a.dtype))
    return a.resolve_conj().resolve_neg() if a.is_conj() or a.is_neg() else a


def describe(a: torch.Tensor) -> tuple[int, int, Shape]:
    return _TYPES[_working_type(a.dtype)][0], _device_number(a), tuple(a.shape)


@lru_cache(maxsize=256)
def _layouts(operation: int, shape: Shape) -> list[tuple[Shape, Shape] | None]:
    """The shape and the row-major strides of each result."""
    shapes = result_shapes(operation, tuple(shape))
    if any(prod(max(size, 1) for size in s) >= 2**56 for s in shapes if s):
        raise ValueError(
            f"a is too large: a result for the shape {tuple(shape)} overflows the limit of 2^56 bytes"
        )
    return [
        None
        if s is None
        else (s, tuple(prod(max(size, 1) for size in s[axis + 1 :]) for axis in range(len(s))))
        for s in shapes
    ]


def decompose(operation: int, a: torch.Tensor, upper: bool, route: str | None) -> tuple[Any, Any, Any]:
    a = _plain(a)
    device = _device_number(a)
    if device and device - 1 != _C._cuda_getDevice():
        with torch.cuda.device(a.device):
            return decompose(operation, a, upper, route)
    empty = _C._dynamo.guards._empty_strided_cuda if device else _C._dynamo.guards._empty_strided_cpu
    stream = _C._cuda_getCurrentRawStream(device - 1) if device else 0

    dtype = a.dtype
    number, real = _TYPES[dtype]
    shape = a.shape
    left_layout, values_layout, right_layout = _layouts(operation, shape)
    left = values = right = left_array = values_array = right_array = None
    if left_layout:
        left = empty(*left_layout, dtype)
        left_array = left.data_ptr(), number, device, left_layout
    if values_layout:
        values = empty(*values_layout, real)
        values_array = values.data_ptr(), number % 2, device, values_layout
    if right_layout:
        right = empty(*right_layout, dtype)
        right_array = right.data_ptr(), number, device, right_layout
    while True:
        array = a.data_ptr(), number, device, (shape, a.stride())
        if _native.decompose(array, left_array, values_array, right_array, operation, upper, route, stream):
            return left, values, right
        a = a.contiguous()
