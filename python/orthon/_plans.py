"""What the extension needs to make a call's results. Adapters cache it, to keep calls short."""

from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple

from ._functions import INT32, Options, result_forms
from ._operations import Results, Shape, result_shapes


class Framework(NamedTuple):
    empty: Callable[..., Any]
    """Makes an array."""

    address_of: Callable[[Any], int] | None
    """None if arrays have the buffer protocol."""

    allocate: Callable[[int, int], tuple[int, Any]] | None
    """From bytes and device to the address and the owner of a workspace. None leaves it to the library."""


def _strides(shape: Shape, column_major: bool) -> Shape:
    sizes = [max(size, 1) for size in shape]
    if prod(sizes) >= 2**56:
        raise ValueError(f"a is too large: a result of the shape {shape} overflows the limit of 2^56 bytes")
    strides = [prod(sizes[axis + 1 :]) for axis in range(len(shape))]
    if column_major:
        strides[-2:] = 1, sizes[-2]
    return tuple(strides)


def _plan(
    result: Shape,
    result_type: int,
    batch: Shape,
    device: int,
    arguments: Callable[[Shape, Shape, int], tuple[Any, ...]],
    column_major: bool = False,
) -> Any:
    strides = _strides(result, column_major)
    rows, columns = (*result, 1, 1)[len(batch) :][:2]
    row_stride, column_stride = (*strides, 1, 1)[len(batch) :][:2]
    view = result_type % INT32, device, prod(batch), rows, columns, rows * columns, row_stride, column_stride
    return arguments(result, strides, result_type), view


def plan_results(
    operation: int,
    shape: Shape,
    element_type: int,
    device: int,
    arguments: Callable[[Shape, Shape, int], tuple[Any, ...]],
    column_major: tuple[bool, bool] = (False, False),
) -> Results:
    """For each result, the arguments of the framework's `empty`, and the members of its orthon_view.

    `arguments` makes those from a shape, strides in elements, and a type as orthon.h numbers it.
    `column_major` is for the left and the right factor.
    """

    def plan(result: Shape | None, result_type: int, column_major: bool) -> Any:
        return result and _plan(result, result_type, shape[:-2], device, arguments, column_major)

    left, values, right = result_shapes(operation, shape)
    return (
        plan(left, element_type, column_major[0]),
        plan(values, element_type % 2, False),
        plan(right, element_type, column_major[1]),
    )


def plan_function(
    operation: int,
    shapes: tuple[Shape, ...],
    element_type: int,
    options: Options,
    device: int,
    arguments: Callable[[Shape, Shape, int], tuple[Any, ...]],
) -> Results:
    """The same for an operation of _functions.py."""
    forms = result_forms(operation, shapes, element_type, options)
    return tuple(_plan(shape, number, shapes[0][:-2], device, arguments) for shape, number in forms)
