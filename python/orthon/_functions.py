"""The operations of orthon.h from Cholesky on: a table of their arrays, and what all adapters do with it."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import LinAlgError

from ._operations import EIGH, SVD_THIN, Results, Shape

# The types of results, from the number that orthon.h has for the type of the inputs.
INT32 = 4
_SAME, _REAL, _INTEGER = (0, 1, 2, 3), (0, 1, 0, 1), (INT32,) * 4


class Function(NamedTuple):
    name: str
    inputs: tuple[str, ...]
    """The matrix A, which is m x n; then perhaps its pivots, as 1 x n; then perhaps B, which is m x r."""

    results: tuple[tuple[str, tuple[int, ...]], ...]
    """The axes of each beyond the batch, and its type. k is min(m, n), and v the values asked for."""

    failure: str = ""
    """What a positive info says, if the last result is an info."""

    is_square: bool = True


class Options(NamedTuple):
    upper: bool = False
    flag: bool = False
    first: float = 0.0
    second: float = 0.0


_INFO = "", _INTEGER
_SINGULAR = "is singular: pivot {} is zero"

CHOLESKY, LU_FACTOR, CHOLESKY_SOLVE, LU_SOLVE, SOLVE_TRIANGULAR, SOLVE, INV, DET, SLOGDET = range(8, 17)
HERMITIAN_POWER, POLAR, PINV, MATRIX_RANK, LSTSQ, GENERALIZED_EIGH, GENERALIZED_EIGVALSH = range(17, 24)
PARTIAL_EIGH, PARTIAL_SVD = 24, 25

# Only the derivatives call this one, and a formula of theirs computes it.
ADJUGATE = -1

# A part of a spectrum has the options `first` for its start and `second` for its length. When it is
# differentiated, it is cut from the whole decomposition.
WHOLE = {PARTIAL_EIGH: EIGH, PARTIAL_SVD: SVD_THIN}

FUNCTIONS = {
    CHOLESKY: Function(
        "cholesky", ("a",), (("nn", _SAME), _INFO), "is not positive definite: pivot {} is not positive"
    ),
    LU_FACTOR: Function(
        "lu_factor", ("a",), (("mn", _SAME), ("k", _INTEGER), _INFO), _SINGULAR, is_square=False
    ),
    CHOLESKY_SOLVE: Function("cholesky_solve", ("factor", "b"), (("nr", _SAME),)),
    LU_SOLVE: Function("lu_solve", ("lu", "pivots", "b"), (("nr", _SAME),)),
    SOLVE_TRIANGULAR: Function("solve_triangular", ("a", "b"), (("nr", _SAME),)),
    SOLVE: Function("solve", ("a", "b"), (("nr", _SAME), _INFO), _SINGULAR),
    INV: Function("inv", ("a",), (("nn", _SAME), _INFO), _SINGULAR),
    DET: Function("det", ("a",), (("", _SAME),)),
    SLOGDET: Function("slogdet", ("a",), (("", _SAME), ("", _REAL))),
    HERMITIAN_POWER: Function("hermitian_power", ("a",), (("nn", _SAME),)),
    POLAR: Function("polar", ("a",), (("mn", _SAME), ("nn", _SAME)), is_square=False),
    PINV: Function("pinv", ("a",), (("nm", _SAME),), is_square=False),
    MATRIX_RANK: Function("matrix_rank", ("a",), (("", _INTEGER),), is_square=False),
    LSTSQ: Function(
        "lstsq", ("a", "b"), (("nr", _SAME), ("r", _REAL), ("", _INTEGER), ("v", _REAL)), is_square=False
    ),
    GENERALIZED_EIGH: Function("generalized_eigh", ("a", "b"), (("n", _REAL), ("nn", _SAME))),
    GENERALIZED_EIGVALSH: Function("generalized_eigvalsh", ("a", "b"), (("n", _REAL),)),
    PARTIAL_EIGH: Function("partial_eigh", ("a",), (("nv", _SAME), ("v", _REAL))),
    PARTIAL_SVD: Function(
        "partial_svd", ("a",), (("mv", _SAME), ("v", _REAL), ("vn", _SAME)), is_square=False
    ),
    ADJUGATE: Function("adjugate", ("a",), (("nn", _SAME),)),
}


def part_of(whole: Results, options: Options) -> Results:
    part = slice(int(options.first), int(options.first + options.second))
    left, values, right = whole
    return left[..., part], values[..., part], *([] if right is None else [right[..., part, :]])


def check_matrix(operation: int, shape: Shape) -> None:
    name = FUNCTIONS[operation].inputs[0]
    if len(shape) < 2:
        raise LinAlgError(f"{name} must have at least two dimensions, but has {len(shape)}")
    if FUNCTIONS[operation].is_square and shape[-2] != shape[-1]:
        raise LinAlgError(
            f"{name} must be square in its last two dimensions, but they are {shape[-2]} x {shape[-1]}"
        )


def result_forms(
    operation: int, shapes: Sequence[Shape], element_type: int, options: Options
) -> list[tuple[Shape, int]]:
    """The shape and the type of each result, for inputs of one batch shape. The sizes may be symbolic."""
    function = FUNCTIONS[operation]
    if len(shapes) != len(function.inputs):
        raise TypeError(f"{function.name} takes {len(function.inputs)} arrays, not {len(shapes)}")
    check_matrix(operation, shapes[0])
    *batch, m, n = shapes[0]
    for name, shape in zip(function.inputs[1:], shapes[1:], strict=True):
        needed = (*batch, 1, n) if name == "pivots" else (*batch, m, *shape[-1:])
        if tuple(shape) != needed or not shape:
            raise ValueError(f"{name} must have the shape {needed}, but has {tuple(shape)}")
    values = int(options.second) if operation in WHOLE else 0 if options.flag else min(m, n)
    sizes = {"m": m, "n": n, "k": min(m, n), "v": values, "r": shapes[-1][-1]}
    return [
        ((*batch, *[sizes[axis] for axis in axes]), types[element_type]) for axes, types in function.results
    ]


def broadcast_batch(a: Any, b: Any) -> Shape:
    own, other = tuple(a.shape[:-2]), tuple(b.shape[:-2])
    pairs = list(
        zip((1,) * (len(other) - len(own)) + own, (1,) * (len(own) - len(other)) + other, strict=True)
    )
    if any(i != j and i != 1 and j != 1 for i, j in pairs):
        raise ValueError(f"the batch shapes {own} of the matrices and {other} of b do not broadcast")
    return tuple([j if i == 1 else i for i, j in pairs])


def per_column(operation: int) -> list[bool]:
    """Which results have a part for each right-hand side, along their last axis."""
    return ["r" in axes for axes, _ in FUNCTIONS[operation].results]


def with_broadcasting(
    xp: Any, operation: int, compute: Callable[[list[Any]], Results], inputs: list[Any]
) -> Results:
    """Broadcasts the batch of B, the last input, against that of A, the first.

    Along an axis that A lacks, B's matrices become further columns, so A is not copied or factored twice.
    The results `per_column` have the whole batch, and the others have A's.
    """
    a, b = inputs[0], inputs[-1]
    own = tuple(a.shape[:-2])
    if own == b.shape[:-2]:
        return compute(inputs)
    whole = broadcast_batch(a, b)
    rank = len(whole)
    folded = tuple([axis for axis, size in enumerate((1,) * (rank - len(own)) + own) if size == 1])
    places = tuple(range(-1 - len(folded), -1))
    b = xp.moveaxis(xp.broadcast_to(b, (*whole, *b.shape[-2:])), folded, places)
    kept, columns = b.shape[: rank - len(folded)], b.shape[-1 - len(folded) :]
    results = compute([*inputs[:-1], b.reshape((*own, a.shape[-2], prod(columns)))])

    def unfolded(x: Any) -> Any:
        if x.ndim < a.ndim:
            return unfolded(x[..., None, :])[..., 0, :]
        return xp.moveaxis(x.reshape((*kept, x.shape[-2], *columns)), places, folded)

    return tuple([unfolded(x) if each else x for x, each in zip(results, per_column(operation), strict=True)])


def refuse_capture(operation: int) -> None:
    name = FUNCTIONS[operation].name
    raise RuntimeError(f"{name} waits for the GPU, so it cannot be captured in a CUDA graph: use {name}_ex")


def raise_for_info(operation: int, info: Any, error: type[Exception]) -> None:
    """For an info that is not empty. On a GPU, this waits."""
    if int(info.max()) <= 0:
        return
    flat = info.reshape(-1)
    first = int((flat > 0).nonzero()[0][0])
    index = ", ".join(map(str, np.unravel_index(first, tuple(info.shape))))
    failure = FUNCTIONS[operation].failure.format(int(flat[first]))
    raise error(f"a[{index}] {failure}" if index else f"a {failure}")
