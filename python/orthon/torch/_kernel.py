"""Decomposes a tensor that has memory, on the CPU or on a CUDA device and its current stream."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

import torch

from .. import _native
from .._operations import Results, Shape
from .._plans import Framework, plan_results

# torch.empty and torch.cuda.current_stream would take longer than a small call itself. In their place
# go the entry points that the code made by torch.compile uses.
_C: Any = torch._C

# In the order of orthon.h.
TYPES = [torch.float32, torch.float64, torch.complex64, torch.complex128]
NUMBER_OF = {dtype: number for number, dtype in enumerate(TYPES)}


def _allocate(size: int, device: int) -> tuple[int, torch.Tensor]:
    workspace = (_ON_CUDA if device else _ON_CPU).empty((size,), (1,), torch.uint8)
    return workspace.data_ptr(), workspace


_ON_CPU = Framework(_C._dynamo.guards._empty_strided_cpu, torch.Tensor.data_ptr, _allocate)
_ON_CUDA = Framework(_C._dynamo.guards._empty_strided_cuda, torch.Tensor.data_ptr, _allocate)


_Function = TypeVar("_Function", bound=Callable[..., Any])


def never_compiled(function: _Function) -> _Function:
    """Keeps torch.compile out of a kernel that uncompiled code calls. Its `disable` would add time."""
    frames = _C._dynamo.eval_frame
    skip = frames._FrameAction.SKIP
    frames.set_code_exec_strategy(function.__code__, frames._FrameExecStrategy(skip, skip))
    return function


def device_number(a: torch.Tensor) -> int:
    if a.is_cuda:
        return 1 + a.get_device()
    if a.is_cpu:
        return 0
    raise ValueError(f"a is on the device {a.device}, which is neither the CPU nor a CUDA GPU")


def framework_and_stream(device: int) -> tuple[Framework, int]:
    return (_ON_CUDA, _C._cuda_getCurrentRawStream(device - 1)) if device else (_ON_CPU, 0)


@lru_cache(maxsize=256)
def _plans_for(
    operation: int, shape: Shape, element_type: int, device: int, column_major: tuple[bool, bool]
) -> Results:
    def arguments(sizes: Shape, strides: Shape, number: int) -> tuple[Any, ...]:
        return sizes, strides, TYPES[number]

    return plan_results(operation, tuple(shape), element_type, device, arguments, column_major)


@never_compiled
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
    framework, stream = framework_and_stream(device)
    number, shape = NUMBER_OF[a.dtype], a.shape
    array = a.data_ptr(), number, device, shape, a.stride(), 1
    plans = _plans_for(operation, shape, number, device, column_major)
    results = _native.decompose(array, plans, framework, operation, upper, route, stream)
    return results or run(operation, a.contiguous(), upper, route, column_major)
