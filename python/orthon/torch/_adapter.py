"""The adapter for PyTorch tensors."""

from typing import Any

import torch
from torch.autograd import forward_ad

from .._functions import Options
from .._operations import Results, Shape, in_place
from . import _functions
from ._kernel import NUMBER_OF, TYPES, device_number, run
from ._operators import OPERATORS

xp = torch
_C: Any = torch._C
_PLAIN = torch.Tensor, torch.nn.Parameter
_STRIDED = torch.strided


def _working_type(a: torch.Tensor, name: str = "a") -> torch.dtype:
    if a.layout is not _STRIDED or a.is_nested:
        raise TypeError(f"{name} must be a dense tensor, not {'nested' if a.is_nested else a.layout}")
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
    if a.dtype not in NUMBER_OF or a.layout is not _STRIDED or a.is_nested:
        a = a.to(_working_type(a))
    if _needs_dispatcher(a):
        return in_place(operation, OPERATORS[operation](a, upper, route))
    return run(operation, a, upper, route)


def _check_tensor(x: Any, name: str) -> None:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"{name} must be a tensor, as another argument is, but is a {type(x).__name__}")


def gather(*given: Any) -> list[torch.Tensor]:
    number = 0
    for x, name in zip(given, "ab", strict=False):
        _check_tensor(x, name)
        number |= NUMBER_OF[_working_type(x, name)]
    return [x if x.dtype is TYPES[number] else x.to(TYPES[number]) for x in given]


def as_pivots(pivots: Any) -> Any:
    _check_tensor(pivots, "pivots")
    if pivots.dtype.is_floating_point or pivots.dtype.is_complex or pivots.dtype is torch.bool:
        raise TypeError(f"pivots must be integers, not {pivots.dtype}")
    return pivots.to(torch.int32)


def compute(operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool) -> Results:
    for x in inputs:
        if _needs_dispatcher(x):
            return tuple(_functions.OPERATORS[operation](inputs, *options, route, raises))
    return _functions.run(operation, inputs, options, route, raises)
