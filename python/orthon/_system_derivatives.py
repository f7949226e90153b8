"""The derivatives of the functions in _functions.py, with the conventions of _derivatives.py.

For the function `name`, `name_tangents` maps the changes of the inputs to those of the results that are not
integers, and `name_gradients` is its adjoint. Both take the options, the inputs and the results first.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _functions as f
from ._derivatives import _adjoint, _hermitian_part, _is_complex
from ._functions import Options
from ._operations import Results

Arrays = Sequence[Any]


def _trace_of_product(x: Any, y: Any) -> Any:
    return (x.mT * y).sum((-2, -1))


@dataclass(frozen=True)
class SystemDerivatives:
    xp: Any

    call: Callable[[int, list[Any], Options], Results]
    """Any function, such that it can be differentiated."""

    solve: Callable[[int, Any, Any, Options], Any]
    """SOLVE or SOLVE_TRIANGULAR, such that it can also be transposed as a linear function of B."""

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

    def _adjugate(self, a: Any) -> Any:
        """det(A) A⁻¹, which is smooth at a singular A too. With U = Ũ D for the pivots D, its row j is that
        of (L Ũ)⁻¹ P times the other pivots. One of zero is replaced by a rounding error of its column."""
        xp = self.xp
        lu, pivots, _ = self.call(f.LU_FACTOR, [a], Options())
        limits, identity = xp.finfo(a.real.dtype), self._identity(lu)
        d = (lu * identity).sum(-2)
        d = d + xp.where(d == 0, limits.eps * xp.amax(abs(xp.triu(lu)), axis=-2), 0)
        divisors = xp.where(d == 0, 1, d)
        units = xp.tril(lu, -1) + identity + xp.triu(lu, 1) / divisors[..., None, :]
        inverse = self.call(f.LU_SOLVE, [units, pivots[..., None, :], identity], Options())[0]

        # The library's product has no trouble with partial products that are out of range.
        det = self.call(f.DET, [identity * d[..., None]], Options())[0][..., None]
        is_normal = (abs(det) >= limits.tiny) & (abs(det) <= limits.max)
        products = xp.where((identity == 1) | is_normal[..., None], 1, d[..., None, :]).prod(-1)
        others = xp.where(is_normal, det / divisors, products)
        exchanges = (pivots != xp.ones_like(pivots).cumsum(-1)).sum(-1)[..., None]
        return xp.where(exchanges % 2 == 1, -others, others)[..., None] * inverse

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

    # LU: L⁻¹ P dA U⁻¹ = L⁻¹ dL + dU U⁻¹, of which the first is strictly lower and the second upper.

    def lu_factor_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        xp, lu = self.xp, results[0]
        permuted = self._permutation(lu, results[1][..., None, :]) @ changes[0]
        inner = self._below(lu.mT, self._below(lu, permuted, True).mT).mT
        lower = xp.tril(inner, -1)
        return (lower + xp.tril(lu, -1) @ lower + xp.triu(inner) @ xp.triu(lu),)

    def lu_factor_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        xp, lu, g = self.xp, results[0], gradients[0]
        turned = _adjoint(lu)
        inner = xp.tril(g + xp.triu(turned, 1) @ g, -1) + xp.triu(g @ xp.tril(turned))
        permuted = self._above(turned, _adjoint(self._above(lu, _adjoint(inner))), True)
        return (self._permutation(lu, results[1][..., None, :]).mT @ permuted,)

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

    # d det A = tr(adj(A) dA), and d log det A = tr(A⁻¹ dA).

    def det_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (_trace_of_product(self._adjugate(inputs[0]), changes[0]),)

    def det_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        return (gradients[0][..., None, None] * _adjoint(self._adjugate(inputs[0])),)

    def slogdet_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        change = _trace_of_product(self.call(f.INV, [inputs[0]], o)[0], changes[0])
        if _is_complex(change):
            return 1j * change.imag * results[0], change.real
        return self.xp.zeros_like(change), change

    def slogdet_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        g = gradients[1]
        if _is_complex(inputs[0]):
            g = g + 1j * (gradients[0] * results[0].conj()).imag
        return (g[..., None, None] * _adjoint(self.call(f.INV, [inputs[0]], o)[0]),)
