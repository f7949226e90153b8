"""The adapter for Dask arrays: a generalized ufunc, which decomposes each chunk where it lies."""

from functools import partial
from typing import Any

import numpy as np
from dask.array.gufunc import apply_gufunc
from dask.array.utils import meta_from_array

from ._adapters import adapter_for
from ._dtypes import result_types, working_type
from ._operations import Results, Shape, in_place, present, result_shapes


def _unless_single(items: list[Any]) -> Any:
    return tuple(items) if len(items) > 1 else items[0]


def _decompose_chunk(operation: int, upper: bool, route: str | None, chunk: Any) -> Any:
    return _unless_single(present(adapter_for(chunk).decompose(operation, chunk, upper, route)))


def _with_whole_matrices(a: Any) -> Any:
    if a.numblocks[-2:] == (1, 1):
        return a
    return a.rechunk(("auto",) * (a.ndim - 2) + (-1, -1))


def describe(a: Any) -> tuple[int, int, Shape]:
    """Of the largest chunk."""
    sample = meta_from_array(a)
    element_type, device, _ = adapter_for(sample).describe(sample)
    return element_type, device, _with_whole_matrices(a).chunksize if a.ndim >= 2 else a.shape


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    if not all(isinstance(size, int) for size in a.shape):
        raise ValueError("a has chunks of unknown size: call its compute_chunk_sizes first")
    cores = result_shapes(operation, a.shape[-2:])
    types = [
        t for t, core in zip(result_types(working_type(a.dtype)), cores, strict=True) if core is not None
    ]
    axes = [{f"r{i}_{j}": size for j, size in enumerate(core)} for i, core in enumerate(present(cores))]
    results = apply_gufunc(
        partial(_decompose_chunk, operation, upper, route),
        "(m,n)->" + ",".join(f"({','.join(names)})" for names in axes),
        _with_whole_matrices(a),
        output_sizes={name: size for sizes in axes for name, size in sizes.items()},
        meta=_unless_single([np.empty_like(meta_from_array(a), t) for t in types]),
    )
    return in_place(operation, results if len(axes) > 1 else [results])
