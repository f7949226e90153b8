"""Puts Orthon in the place of the CPU and CUDA kernels behind torch.linalg's eigh, SVD and QR.

The replacements have the arguments, the strides and the empty placeholders of the ATen operators, which the
code from torch.compile relies on. Input that an operator refuses goes to its own kernel, for its own error.
"""

import threading
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor

from .._linalg import QR_MODES, svd_operation
from .._operations import EIGH, EIGVALSH
from ._kernel import NUMBER_OF, never_compiled, run

# None if the input is refused.
_Results = tuple[Tensor, ...] | None


def _eigh(a: Tensor, UPLO: str = "L", compute_v: bool = True) -> _Results:
    shape = a.shape
    if shape[-2] != shape[-1] or UPLO not in ("L", "l", "U", "u"):
        return None
    vectors, values, _ = run(EIGH if compute_v else EIGVALSH, a, UPLO in "Uu", None, (True, True))
    return values, vectors if compute_v else a.new_empty(0)


def _svd(
    a: Tensor, full_matrices: bool = False, compute_uv: bool = True, driver: str | None = None
) -> _Results:
    on_cpu = a.is_cpu
    if driver is not None and on_cpu:
        return None
    u, values, vh = run(svd_operation(full_matrices, compute_uv), a, False, None, (True, on_cpu))
    return (u, values, vh) if compute_uv else (a.new_empty(0), values, a.new_empty(0))


def _qr(a: Tensor, mode: str = "reduced") -> _Results:
    if mode not in QR_MODES:
        return None
    q, _, r = run(QR_MODES[mode], a, False, None, (True, True))
    return a.new_empty(0) if q is None else q, r


@never_compiled
def _returning(
    function: Callable[..., _Results], original: Any, a: Tensor, *arguments: Any, **options: Any
) -> Any:
    results = function(a, *arguments, **options) if a.dtype in NUMBER_OF and a.dim() >= 2 else None
    return results or original(a, *arguments, **options)


@never_compiled
def _filling(
    function: Callable[..., _Results],
    names: tuple[str, ...],
    original: Any,
    a: Tensor,
    *arguments: Any,
    **options: Any,
) -> Any:
    """The form with `out=`, whose tensors are the options with these names."""
    outs = tuple(options[name] for name in names)
    others = {name: value for name, value in options.items() if name not in names}
    results = function(a, *arguments, **others) if a.dtype in NUMBER_OF and a.dim() >= 2 else None
    if not results or [(x.dtype, x.device) for x in outs] != [(x.dtype, x.device) for x in results]:
        return original(a, *arguments, **options)
    for out, result in zip(outs, results, strict=True):
        out.resize_(result.shape).copy_(result)
    return outs


_KERNELS: dict[str, Callable[..., Any]] = {
    "_linalg_eigh": partial(_returning, _eigh),
    "_linalg_eigh.eigenvalues": partial(_filling, _eigh, ("eigenvalues", "eigenvectors")),
    "_linalg_svd": partial(_returning, _svd),
    "_linalg_svd.U": partial(_filling, _svd, ("U", "S", "Vh")),
    "linalg_qr": partial(_returning, _qr),
    "linalg_qr.out": partial(_filling, _qr, ("Q", "R")),
}


def _override() -> torch.library.Library:
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
        for name, kernel in _KERNELS.items():
            for device in "CPU", "CUDA":
                keys = torch.DispatchKeySet(getattr(torch.DispatchKey, device))
                original = partial(torch.library.get_kernel(f"aten::{name}", device).call_boxed, keys)
                library.impl(name, partial(kernel, original), device)
    return library


_lock = threading.Lock()
_in_force: set["Patch"] = set()
_library: torch.library.Library | None = None


class Patch:
    """What `patch` returns. PyTorch's kernels come back when every patch has been undone."""

    def undo(self) -> None:
        global _library
        with _lock:
            _in_force.discard(self)
            if _library and not _in_force:
                _library._destroy()
                _library = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.undo()


def patch() -> Patch:
    """From now on, runs torch.linalg's eigh, eigvalsh, svd, svdvals and qr on Orthon, in all threads.

    That lasts until `undo` of the result, or as a context manager until the end of the block. Derivatives
    stay PyTorch's own.
    """
    global _library
    with _lock:
        _library = _library or _override()
        _in_force.add(handle := Patch())
    return handle
