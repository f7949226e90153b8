"""The functions of _functions.py for PyTorch tensors, and an operator in torch.ops.orthon for each.

_operators.py says why the autograd node is of this kind.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.autograd.function import _SingleLevelFunction

from .. import _native
from .._function_derivatives import FunctionDerivatives
from .._functions import (
    ADJUGATE,
    FUNCTIONS,
    WHOLE,
    Options,
    part_of,
    per_column,
    raise_for_info,
    refuse_capture,
    result_forms,
    with_broadcasting,
)
from .._operations import Results, Shape, in_place
from .._plans import plan_function
from ._kernel import NUMBER_OF, TYPES, device_number, framework_and_stream, never_compiled
from ._operators import DERIVATIVES, check_type, define, in_full_precision
from ._operators import OPERATORS as DECOMPOSITIONS

_C: Any = torch._C
_RESULT_TYPES = [*TYPES, torch.int32]


@lru_cache(maxsize=256)
def _plans_for(
    operation: int, shapes: tuple[Shape, ...], element_type: int, options: Options, device: int
) -> Results:
    return plan_function(
        operation,
        shapes,
        element_type,
        options,
        device,
        lambda sizes, strides, t: (sizes, strides, _RESULT_TYPES[t]),
    )


def _check_inputs(operation: int, inputs: Sequence[Tensor]) -> None:
    a = inputs[0]
    check_type(a)
    for name, x in zip(FUNCTIONS[operation].inputs[1:], inputs[1:], strict=True):
        dtype = torch.int32 if name == "pivots" else a.dtype
        if x.device != a.device:
            raise ValueError(f"{name} is on the device {x.device}, but the matrix is on {a.device}")
        if x.dtype is not dtype:
            raise TypeError(f"{name} must be {dtype}, not {x.dtype}")


@never_compiled
def run(operation: int, inputs: list[Tensor], options: Options, route: str | None, raises: bool) -> Results:
    _check_inputs(operation, inputs)
    device = device_number(inputs[0])
    if device and device - 1 != _C._cuda_getDevice():
        with torch.cuda.device(inputs[0].device):
            return run(operation, inputs, options, route, raises)
    if raises and device and torch.cuda.is_current_stream_capturing():
        refuse_capture(operation)
    inputs = [x.resolve_conj().resolve_neg() if x.is_conj() or x.is_neg() else x for x in inputs]
    number = NUMBER_OF[inputs[0].dtype]
    arrays = [(x.data_ptr(), number, device, x.shape, x.stride(), 1) for x in inputs]
    plans = _plans_for(operation, tuple([x.shape for x in inputs]), number, options, device)
    results = _native.compute(operation, arrays, plans, options, route, *framework_and_stream(device))
    if isinstance(results, int):
        inputs[results] = inputs[results].contiguous()
        return run(operation, inputs, options, route, raises)
    if raises and results[-1].numel():
        raise_for_info(operation, results[-1], _C._LinAlgError)
    return results


# An operator's arguments after its inputs are the Options, the route, and whether it raises.


@never_compiled
def _compute(operation: int, inputs: list[Tensor], *rest: Any) -> list[Tensor]:
    if operation == ADJUGATE:
        return [_DERIVATIVES.adjugate(inputs[0]).contiguous()]
    return list(run(operation, inputs, Options(*rest[:-2]), *rest[-2:]))


def _fake(operation: int, inputs: list[Tensor], *rest: Any) -> list[Tensor]:
    _check_inputs(operation, inputs)
    forms = result_forms(
        operation, [tuple(x.shape) for x in inputs], NUMBER_OF[inputs[0].dtype], Options(*rest[:-2])
    )
    return [inputs[0].new_empty(shape, dtype=_RESULT_TYPES[number]) for shape, number in forms]


@never_compiled
def _batched(operation: int, info: Any, axes: Any, inputs: list[Tensor], *rest: Any) -> Any:
    """One matrix stays one for many right-hand sides."""
    operator = OPERATORS[operation]
    pairs = list(zip(inputs, axes[0], strict=True))
    result_forms(
        operation,
        [tuple(x.shape if i is None else x.movedim(i, 0).shape[1:]) for x, i in pairs],
        0,
        Options(),
    )
    if any(per_column(operation)) and all(axis is None for axis in axes[0][:-1]):
        moved = [*inputs[:-1], inputs[-1].movedim(axes[0][-1], 0)]
        results = list(with_broadcasting(torch, operation, lambda arrays: operator(arrays, *rest), moved))
        return results, [0 if each else None for each in per_column(operation)]
    moved = [x.expand(info.batch_size, *x.shape) if i is None else x.movedim(i, 0) for x, i in pairs]
    results = operator(moved, *rest)
    return results, [0] * len(results)


def _below_autograd(operation: int, keys: Any, inputs: Sequence[Tensor], rest: Sequence[Any]) -> Any:
    with _C._AutoDispatchBelowAutograd():
        return OPERATORS[operation].redispatch(keys & _C._after_autograd_keyset, list(inputs), *rest)


def _call(operation: int, inputs: list[Tensor], options: Options) -> Results:
    return tuple(OPERATORS[operation](inputs, *options, None, False))


_DERIVATIVES = FunctionDerivatives(
    torch,
    _call,
    lambda operation, a, b, o: _call(operation, [a, b], o)[0],
    lambda operation, a, upper: in_place(operation, DECOMPOSITIONS[operation](a, upper, None)),
    DERIVATIVES,
    Tensor.detach,
)


class Function(_SingleLevelFunction):
    @staticmethod
    def forward(ctx: Any, call: tuple[int, Any, Sequence[Any]], *inputs: Tensor) -> Any:
        operation, keys, rest = call
        with torch.enable_grad(), _set_fwd_grad_enabled(True):
            results = _below_autograd(operation, keys, inputs, rest)
        ctx.call = operation, Options(*rest[:-2])
        ctx.inputs = len(inputs)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs, *results)
        ctx.save_for_forward(*inputs, *results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        operation, options = ctx.call
        saved = ctx.saved_tensors
        with in_full_precision(saved[0]):
            return None, *_DERIVATIVES.gradients(
                operation, options, saved[: ctx.inputs], saved[ctx.inputs :], gradients
            )

    @staticmethod
    def jvp(ctx: Any, _: Any, *changes: Any) -> Any:
        operation, options = ctx.call
        saved = ctx.saved_tensors
        with _set_fwd_grad_enabled(True), in_full_precision(saved[0]):
            inputs = [torch._unpack_dual(x, 0)[0] for x in saved[: ctx.inputs]]
            return _DERIVATIVES.tangents(operation, options, inputs, saved[ctx.inputs :], changes)


@never_compiled
def _differentiate(operation: int, keys: Any, inputs: list[Tensor], *rest: Any) -> Any:
    records = torch.is_grad_enabled()
    if not any((x.requires_grad and records) or torch._unpack_dual(x, 0)[1] is not None for x in inputs):
        return _below_autograd(operation, keys, inputs, rest)
    if operation in WHOLE:
        options, route = Options(*rest[:-2]), rest[-2]
        whole = in_place(WHOLE[operation], DECOMPOSITIONS[WHOLE[operation]](inputs[0], options.upper, route))
        return [x.clone(memory_format=torch.contiguous_format) for x in part_of(whole, options)]
    with enable_single_level_autograd_function():
        return list(Function.apply((operation, keys, rest), *inputs))  # type: ignore[attr-defined]


_ARGUMENTS = "Tensor[] inputs, bool upper, bool flag, float first, float second, str? route, bool raises"
OPERATORS = {
    operation: define(operation, function.name, _ARGUMENTS, _compute, _differentiate, _fake, _batched)
    for operation, function in FUNCTIONS.items()
}
