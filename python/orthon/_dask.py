"""The adapter for Dask arrays: a generalized ufunc, which computes each chunk where it lies."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import numpy as np
from dask.array.gufunc import apply_gufunc
from dask.array.utils import meta_from_array

from ._adapters import adapter_for, computer_for
from ._dtypes import NUMBER_OF, RESULT_TYPES, check_pivots, in_common_type, result_types, working_type
from ._functions import Options, result_forms
from ._operations import Results, Shape, in_place, present, result_shapes

xp = da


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


def _check_sizes(x: Any, name: str) -> Any:
    if not all(isinstance(size, int) for size in x.shape):
        raise ValueError(f"{name} has chunks of unknown size: call its compute_chunk_sizes first")
    return x


def _on_chunks(function: Callable[..., Any], inputs: list[Any], forms: list[tuple[Shape, Any]]) -> Results:
    """The inputs have one batch shape. Each form is a result's shape beyond that, and its type."""
    a = _with_whole_matrices(inputs[0])
    axes = [{f"r{i}_{j}": size for j, size in enumerate(core)} for i, (core, _) in enumerate(forms)]
    results = apply_gufunc(
        function,
        ",".join(f"(m{i},n{i})" for i in range(len(inputs)))
        + "->"
        + ",".join(f"({','.join(names)})" for names in axes),
        a,
        *[x.rechunk((*a.chunks[:-2], -1, -1)) for x in inputs[1:]],
        output_sizes={name: size for sizes in axes for name, size in sizes.items()},
        meta=_unless_single([np.empty_like(meta_from_array(a), dtype) for _, dtype in forms]),
    )
    return tuple(results) if len(forms) > 1 else (results,)


def decompose(operation: int, a: Any, upper: bool, route: str | None) -> Results:
    cores = result_shapes(operation, _check_sizes(a, "a").shape[-2:])
    forms = zip(cores, result_types(working_type(a.dtype)), strict=True)
    wanted = [(core, dtype) for core, dtype in forms if core is not None]
    return in_place(operation, _on_chunks(partial(_decompose_chunk, operation, upper, route), [a], wanted))


def gather(*given: Any) -> list[Any]:
    return in_common_type([_check_sizes(da.asarray(x), name) for x, name in zip(given, "ab", strict=False)])


def as_pivots(given: Any) -> Any:
    pivots = _check_sizes(da.asarray(given), "pivots")
    check_pivots(pivots.dtype)
    return pivots.astype(np.int32)


def _compute_chunk(operation: int, options: Options, route: str | None, raises: bool, *chunks: Any) -> Any:
    computer: Any = computer_for(chunks[0], chunks[-1])
    inputs = [computer.as_pivots(x) if x.dtype == np.int32 else computer.gather(x)[0] for x in chunks]
    return _unless_single(list(computer.compute(operation, inputs, options, route, raises)))


def compute(operation: int, inputs: list[Any], options: Options, route: str | None, raises: bool) -> Results:
    """A matrix that fails raises when its chunk is computed, and is named by its index there."""
    cores = result_forms(operation, [x.shape[-2:] for x in inputs], NUMBER_OF[inputs[0].dtype], options)
    forms = [(core, RESULT_TYPES[number]) for core, number in cores]
    return _on_chunks(partial(_compute_chunk, operation, options, route, raises), inputs, forms)
