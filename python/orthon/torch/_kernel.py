"""Decomposes a tensor that has memory, on the CPU or on a CUDA device and its current stream."""

from functools import lru_cache
from math import prod
from typing import Any

import torch

from .. import _native
from .._operations import Results, Shape, result_shapes

# torch.empty and torch.cuda.current_stream would take longer than a small call itself. In their place
# go the entry points that the code made by torch.compile uses.
_C: Any = torch._C
_empty_on_cpu = _C._dynamo.guards._empty_strided_cpu
_empty_on_cuda = _C._dynamo.guards._empty_strided_cuda

# Each type's number in orthon.h, and the type of its values.
TYPES = {
    torch.float32: (0, torch.float32),
    torch.float64: (1, torch.float64),
    torch.complex64: (2, torch.float32),
    torch.complex128: (3, torch.float64),
}


def device_number(a: torch.Tensor) -> int:
    if a.is_cuda:
        return 1 + a.get_device()
    if a.is_cpu:
        return 0
    raise ValueError(f"a is on the device {a.device}, which is neither the CPU nor a CUDA GPU")


def _layout(shape: Shape | None, column_major: bool) -> tuple[Shape, Shape] | None:
    if shape is None:
        return None
    sizes = [max(size, 1) for size in shape]
    if prod(sizes) >= 2**56:
        raise ValueError(f"a is too large: a result of the shape {shape} overflows the limit of 2^56 bytes")
    strides = [prod(sizes[axis + 1 :]) for axis in range(len(shape))]
    if column_major:
        strides[-2:] = 1, sizes[-2]
    return shape, tuple(strides)


@lru_cache(maxsize=256)
def _layouts(operation: int, shape: Shape, column_major: tuple[bool, bool]) -> Results:
    """The shape and the strides of each result."""
    left, values, right = result_shapes(operation, tuple(shape))
    return _layout(left, column_major[0]), _layout(values, False), _layout(right, column_major[1])


def _allocate(size: int, device: int) -> tuple[int, torch.Tensor]:
    workspace = (_empty_on_cuda if device else _empty_on_cpu)((size,), (1,), torch.uint8)
    return workspace.data_ptr(), workspace


def run(
    operation: int,
    a: torch.Tensor,
    upper: bool,
    route: str | None,
    column_major: tuple[bool, bool] = (False, False),
) -> Results:
    """`a` has one of TYPES. `column_major` is for the left and the right factor."""
    device = device_number(a)
    if device and device - 1 != _C._cuda_getDevice():
        with torch.cuda.device(a.device):
            return run(operation, a, upper, route, column_major)
    if a.is_conj() or a.is_neg():
        a = a.resolve_conj().resolve_neg()
    empty = _empty_on_cuda if device else _empty_on_cpu
    stream = _C._cuda_getCurrentRawStream(device - 1) if device else 0

    dtype = a.dtype
    number, real = TYPES[dtype]
    shape = a.shape
    left_layout, values_layout, right_layout = _layouts(operation, shape, column_major)
    left = values = right = left_array = values_array = right_array = None
    if left_layout:
        sizes, strides = left_layout
        left = empty(sizes, strides, dtype)
        left_array = left.data_ptr(), number, device, sizes, strides, 1
    if values_layout:
        sizes, strides = values_layout
        values = empty(sizes, strides, real)
        values_array = values.data_ptr(), number % 2, device, sizes, strides, 1
    if right_layout:
        sizes, strides = right_layout
        right = empty(sizes, strides, dtype)
        right_array = right.data_ptr(), number, device, sizes, strides, 1
    while True:
        array = a.data_ptr(), number, device, shape, a.stride(), 1
        if _native.decompose(
            array, left_array, values_array, right_array, operation, upper, route, stream, _allocate
        ):
            return left, values, right
        a = a.contiguous()
