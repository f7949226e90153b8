"""The derivatives of the functions in _functions.py, with the conventions of _derivatives.py.

For the function `name`, `name_tangents` maps the changes of the inputs to those of the results that are not
integers, and `name_gradients` is its adjoint. Both take the options, the inputs and the results first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _functions as f
from ._derivatives import Derivatives, _adjoint, _columns, _hermitian_part, _rows
from ._functions import Options
from ._operations import Results

Arrays = Sequence[Any]


@dataclass(frozen=True)
class SystemDerivatives:
    xp: Any

    call: Callable[[int, list[Any], Options], Results]
    """Any function, such that it can be differentiated."""

    solve: Callable[[int, Any, Any, Options], Any]
    """SOLVE or SOLVE_TRIANGULAR, such that it can also be transposed as a linear function of B."""

    decompose: Callable[[int, Any, bool], Results]
    """From an operation, a matrix and `upper`, such that it can be differentiated."""

    pieces: Derivatives

    constant: Callable[[Any], Any]
    """The same array, without derivatives."""

    # Pieces

    def _triangle(self, x: Any, upper: bool, strict: bool = False) -> Any:
        return self.xp.triu(x, int(strict)) if upper else self.xp.tril(x, -int(strict))

    def _identity(self, like: Any) -> Any:
        return self.xp.tril(self.xp.triu(self.xp.ones_like(like)))

    def _below(self, t: Any, x: Any, unit: bool = False) -> Any:
        """T⁻¹ X, for the lower triangle of T."""
        return self.solve(f.SOLVE_TRIANGULAR, t, x, Options(False, unit))

    def _above(self, t: Any, x: Any, unit: bool = False) -> Any:
        return self.solve(f.SOLVE_TRIANGULAR, t, x, Options(True, unit))

    def _halved_lower(self, x: Any) -> Any:
        """The lower triangle, with half the diagonal."""
        return (self.xp.tril(x) + self.xp.tril(x, -1)) / 2

    def _permutation(self, lu: Any, pivots: Any) -> Any:
        """P, from where it takes the numbers of the rows."""
        identity = self._identity(lu)
        numbers = identity.sum(-1).cumsum(-1)[..., None]
        moved = self.call(f.LU_SOLVE, [identity, pivots, numbers], Options())[0]
        return self.xp.where(moved == numbers.mT, self.xp.ones_like(lu), 0)

    def _permuted(self, lu: Any, pivots: Any, x: Any, is_inverse: bool = False) -> Any:
        """P X or Pᵀ X. Of a tall matrix, only the first k rows and the k pivot rows move."""
        xp, k = self.xp, pivots.shape[-1]
        if lu.shape[-2] == k:
            p = self._permutation(_columns(lu, k), pivots[..., None, :])
            return (p.mT if is_inverse else p) @ x
        ones = xp.ones_like(pivots)
        counted = ones.cumsum(-1, dtype=pivots.dtype)
        rows = self.pieces.join([counted, pivots], -1)
        places = 1 + ((rows[..., None] == rows[..., None, :]).cumsum(-1) == 0).sum(-1, dtype=pivots.dtype)
        is_first = places == self.pieces.join([counted, counted + k], -1)
        numbers = xp.ones_like(lu[..., 0], dtype=pivots.dtype).cumsum(-1)
        picks = (rows[..., None] == numbers[..., None, :]) & is_first[..., None]
        chosen = xp.where(picks, xp.ones_like(lu[..., :1, :1]), 0)
        exchanges = self.pieces.join([places[..., k:], counted + k], -1)
        p = self._permutation(chosen @ chosen.mT, exchanges[..., None, :])
        moved = chosen.mT @ ((p.mT if is_inverse else p) @ (chosen @ x))
        return xp.where(picks.any(-2)[..., None], moved, x)

    # Cholesky, as a function on Hermitian matrices: L⁻¹ dA L⁻ᴴ = L⁻¹ dL + (L⁻¹ dL)ᴴ.

    def cholesky_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        lower = _adjoint(results[0]) if o.upper else results[0]
        inner = self._below(lower, _adjoint(self._below(lower, _hermitian_part(changes[0]))))
        change = lower @ self._halved_lower(inner)
        return (_adjoint(change) if o.upper else change,)

    def cholesky_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        upper, g = (results[0], _adjoint(gradients[0])) if o.upper else (_adjoint(results[0]), gradients[0])
        inner = self._halved_lower(upper @ g)
        return (_hermitian_part(self._above(upper, _adjoint(self._above(upper, inner)))),)

    # LU. In the leading square, L⁻¹ P dA U⁻¹ = L⁻¹ dL + dU U⁻¹, of which the first is strictly lower and the
    # second upper. Below it dL₂ = (P dA)₂ U⁻¹ - L₂ dU U⁻¹, and beside it dU₂ = L⁻¹ (P dA)₂ - L⁻¹ dL U₂.

    def lu_factor_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        xp, whole, k = self.xp, results[0], results[1].shape[-1]
        lu, permuted = _rows(_columns(whole, k), k), self._permuted(whole, results[1], changes[0])
        over_l = self._below(lu, _rows(permuted, k), True)
        inner = self._below(lu.mT, _columns(over_l, k).mT).mT
        lower, upper = xp.tril(inner, -1), xp.triu(inner)
        change = lower + xp.tril(lu, -1) @ lower + upper @ xp.triu(lu)
        if whole.shape[-2] > k:
            below = self._below(lu.mT, permuted[..., k:, :].mT).mT - whole[..., k:, :] @ upper
            return (self.pieces.join([change, below], -2),)
        if whole.shape[-1] > k:
            return (self.pieces.join([change, over_l[..., k:] - lower @ whole[..., k:]], -1),)
        return (change,)

    def lu_factor_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        xp, whole, g, k = self.xp, results[0], gradients[0], results[1].shape[-1]
        lu, leading = _rows(_columns(whole, k), k), _rows(_columns(g, k), k)
        turned = _adjoint(lu)
        lower, upper = leading + xp.triu(turned, 1) @ leading, leading @ xp.tril(turned)
        if whole.shape[-2] > k:
            upper = upper - _adjoint(whole[..., k:, :]) @ g[..., k:, :]
        if whole.shape[-1] > k:
            lower = lower - g[..., k:] @ _adjoint(whole[..., k:])
        over_u = _adjoint(self._above(lu, _adjoint(xp.tril(lower, -1) + xp.triu(upper))))
        if whole.shape[-1] > k:
            over_u = self.pieces.join([over_u, g[..., k:]], -1)
        permuted = self._above(turned, over_u, True)
        if whole.shape[-2] > k:
            permuted = self.pieces.join([permuted, _adjoint(self._above(lu, _adjoint(g[..., k:, :])))], -2)
        return (self._permuted(whole, results[1], permuted, True),)

    # The solves: A dX = dB - dA X.

    def solve_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (self.solve(f.SOLVE, inputs[0], changes[1] - changes[0] @ results[0], o),)

    def solve_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        gb = self.solve(f.SOLVE, _adjoint(inputs[0]), gradients[0], o)
        return -gb @ _adjoint(results[0]), gb

    def solve_triangular_tangents(
        self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays
    ) -> Results:
        da = self._triangle(changes[0], o.upper, o.flag)
        return (self.solve(f.SOLVE_TRIANGULAR, inputs[0], changes[1] - da @ results[0], o),)

    def solve_triangular_gradients(
        self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays
    ) -> Results:
        gb = self.solve(f.SOLVE_TRIANGULAR, _adjoint(inputs[0]), gradients[0], Options(not o.upper, o.flag))
        return self._triangle(-gb @ _adjoint(results[0]), o.upper, o.flag), gb

    def cholesky_solve_tangents(
        self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays
    ) -> Results:
        lower, dl = (self.xp.tril(_adjoint(x) if o.upper else x) for x in (inputs[0], changes[0]))
        x = results[0]
        inner = self._below(lower, changes[1] - dl @ (_adjoint(lower) @ x)) - _adjoint(dl) @ x
        return (self._above(_adjoint(lower), inner),)

    def cholesky_solve_gradients(
        self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays
    ) -> Results:
        lower = self.xp.tril(_adjoint(inputs[0]) if o.upper else inputs[0])
        x = results[0]
        inner = self._below(lower, gradients[0])
        gb = self._above(_adjoint(lower), inner)
        g = -self.xp.tril(gb @ (_adjoint(x) @ lower) + x @ _adjoint(inner))
        return _adjoint(g) if o.upper else g, gb

    def lu_solve_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        xp, lu, x = self.xp, inputs[0], results[0]
        permuted = self._permutation(lu, inputs[1]) @ changes[2]
        inner = self._below(lu, permuted - xp.tril(changes[0], -1) @ (xp.triu(lu) @ x), True)
        return (self._above(lu, inner - xp.triu(changes[0]) @ x),)

    def lu_solve_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        xp, lu, x = self.xp, inputs[0], results[0]
        inner = self._below(_adjoint(lu), gradients[0])
        permuted = self._above(_adjoint(lu), inner, True)
        g = -xp.triu(inner @ _adjoint(x)) - xp.tril(permuted @ _adjoint(xp.triu(lu) @ x), -1)
        return g, None, self._permutation(lu, inputs[1]).mT @ permuted

    def inv_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (-results[0] @ changes[0] @ results[0],)

    def inv_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        return (-_adjoint(results[0]) @ gradients[0] @ _adjoint(results[0]),)
