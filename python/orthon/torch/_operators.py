"""An operator in torch.ops.orthon for each operation, with its fake kernel, batching rule and derivatives."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.autograd.function import _SingleLevelFunction

from .._derivatives import Derivatives
from .._operations import NAMES, WITH_VECTORS, in_place, present, result_shapes, without_vectors
from ._kernel import NUMBER_OF, never_compiled, run

_C: Any = torch._C
_LIBRARY = torch.library.Library("orthon", "DEF")
DERIVATIVES = Derivatives(
    torch, torch.cat, lambda x, t, upper: torch.linalg.solve_triangular(t, x, upper=upper, left=False)
)


def check_type(a: Tensor) -> None:
    if a.dtype not in NUMBER_OF:
        raise TypeError(f"a must be float32, float64, complex64 or complex128, not {a.dtype}")


@never_compiled
def _compute(operation: int, a: Tensor, upper: bool, route: str | None) -> list[Tensor]:
    check_type(a)
    return present(run(operation, a, upper, route))


def _fake(operation: int, a: Tensor, upper: bool, route: str | None) -> list[Tensor]:
    check_type(a)
    real = a.dtype.to_real()
    forms = zip(result_shapes(operation, tuple(a.shape)), (a.dtype, real, a.dtype), strict=True)
    return [a.new_empty(shape, dtype=dtype) for shape, dtype in forms if shape is not None]


@never_compiled
def _batched(
    operation: int, info: Any, axes: tuple[Any, ...], a: Tensor, upper: bool, route: str | None
) -> tuple[list[Tensor], list[int]]:
    a = a.movedim(axes[0], 0)
    result_shapes(operation, tuple(a.shape[1:]))  # refuses a batch of vectors, which looks like a matrix
    results = OPERATORS[operation](a, upper, route)
    return results, [0] * len(results)


def _below_autograd(operation: int, keys: Any, a: Tensor, upper: bool, route: str | None) -> Any:
    with _C._AutoDispatchBelowAutograd():
        return OPERATORS[operation].redispatch(keys & _C._after_autograd_keyset, a, upper, route)


class Decomposition(_SingleLevelFunction):
    """The autograd node of an operation with vectors.

    torch.library.register_autograd has no forward mode, and torch.compile drops the `jvp` of an ordinary
    Function. This kind of Function runs inside the dispatcher, as PyTorch's own formulas do, once for each
    level of torch.func. PyTorch switches differentiation off round `forward` and `jvp`; the outer levels need
    it, so it is switched on again.
    """

    @staticmethod
    def forward(ctx: Any, a: Tensor, operation: int, keys: Any, upper: bool, route: str | None) -> Any:
        with torch.enable_grad(), _set_fwd_grad_enabled(True):
            results = _below_autograd(operation, keys, a, upper, route)
        ctx.operation = operation
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*results)
        ctx.save_for_forward(*results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        operation = ctx.operation
        ga = None
        if present(gradients):
            results = in_place(operation, ctx.saved_tensors)
            with in_full_precision(present(gradients)[0]):
                ga = DERIVATIVES.gradient(operation, results, in_place(operation, gradients))
        return ga, None, None, None, None

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        results = in_place(ctx.operation, ctx.saved_tensors)
        with _set_fwd_grad_enabled(True), in_full_precision(tangents[0]):
            return tuple(present(DERIVATIVES.tangents(ctx.operation, results, tangents[0])))


def in_full_precision(like: Tensor) -> Any:
    return torch.autocast("cuda" if like.is_cuda else "cpu", enabled=False)


@never_compiled
def _differentiate(operation: int, keys: Any, a: Tensor, upper: bool, route: str | None) -> Any:
    if not (a.requires_grad and torch.is_grad_enabled()) and torch._unpack_dual(a, 0)[1] is None:
        return _below_autograd(operation, keys, a, upper, route)
    whole = WITH_VECTORS.get(operation, operation)
    with enable_single_level_autograd_function():
        results = Decomposition.apply(a, whole, keys, upper, route)  # type: ignore[attr-defined]
    return (
        list(results) if whole == operation else present(without_vectors(operation, in_place(whole, results)))
    )


def define(operation: int, name: str, arguments: str, *kernels: Callable[..., Any]) -> Any:
    """The kernels compute, differentiate, fake and batch. Each takes the operation first."""
    compute, differentiate, fake, batched = (partial(kernel, operation) for kernel in kernels)
    _LIBRARY.define(f"{name}({arguments}) -> Tensor[]", tags=[torch.Tag.pt2_compliant_tag])
    operator = getattr(torch.ops.orthon, name).default
    for device in "CPU", "CUDA":
        _LIBRARY.impl(name, compute, device)
    _LIBRARY.impl(name, differentiate, "Autograd", with_keyset=True)
    torch.library.register_fake(operator, fake, lib=_LIBRARY)
    torch.library.register_vmap(operator, batched, lib=_LIBRARY)
    return operator


OPERATORS = tuple(
    define(operation, name, "Tensor a, bool upper, str? route", _compute, _differentiate, _fake, _batched)
    for operation, name in enumerate(NAMES)
)
