"""The derivatives of pinv and lstsq at constant rank, as in _system_derivatives.py.

The usual formulas hold where the values that the cutoff drops are zero. An SVD supplies the other terms.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from . import _functions as f
from ._derivatives import _adjoint, _columns
from ._functions import Options
from ._operations import SVD_THIN, SVDVALS, Results
from ._system_derivatives import Arrays, SystemDerivatives


class _Cut(NamedTuple):
    """An SVD, and which of its values are kept."""

    u: Any
    s: Any
    vh: Any
    is_kept: Any


class _Solved(NamedTuple):
    """Least squares for A D, where the row D has the scales in which the solution has the least norm."""

    scales: Any
    x: Any
    plus: Any
    residuals: Any
    in_null_space: Callable[[Any], Any]
    cut: _Cut
    unfitted: Any
    """Aᴴ times the residuals."""


class InverseDerivatives(SystemDerivatives):
    def _cut(self, a: Any, rank: Any) -> _Cut:
        u, s, vh = self.decompose(SVD_THIN, a, False)
        return _Cut(u, s, vh, self.xp.ones_like(s).cumsum(-1) <= rank[..., None])

    def _across_cut(self, cut: _Cut, p: Any) -> Any:
        """From P = Uᴴ dA V to the terms of Vᴴ dA⁺ U that the usual formula lacks. For a kept value s and a
        dropped one q s, they are (q P + q² Pᴴ) / (s² (1 - q²)). That map is its own adjoint."""
        xp, is_kept = self.xp, cut.is_kept[..., None]
        first, second = cut.s[..., None], cut.s[..., None, :]
        kept, dropped = xp.where(is_kept, first, second), xp.where(is_kept, second, first)
        is_across = (is_kept != is_kept.mT) & (dropped < kept)
        kept = xp.where(is_across, kept, 1)
        q = xp.where(is_across, dropped, 0) / kept
        return q / (1 - q * q) * (p + q * _adjoint(p)) / kept / kept

    def _dropped(self, cut: _Cut) -> Any:
        """U times the dropped values."""
        return cut.u * self.xp.where(cut.is_kept, 0, cut.s)[..., None, :]

    # The pseudo-inverse X. The adjoint of its map is the same map for Aᴴ.
    # No product has the longer side twice.

    def _pinv_change(self, a: Any, x: Any, da: Any) -> Any:
        if a.shape[-2] < a.shape[-1]:
            return self._pinv_change(a.mT, x.mT, da.mT).mT
        turned, projector = _adjoint(da), x @ a
        inner = turned @ _adjoint(x)
        usual = (inner - projector @ inner - x @ da) @ x + x @ _adjoint(x) @ (turned - turned @ a @ x)
        cut = self._cut(a, projector.diagonal(0, -2, -1).real.sum(-1) + 0.5)
        v, uh = _adjoint(cut.vh), _adjoint(cut.u)
        return usual + v @ self._across_cut(cut, uh @ da @ v) @ uh

    def pinv_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (self._pinv_change(inputs[0], results[0], changes[0]),)

    def pinv_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        return (self._pinv_change(_adjoint(inputs[0]), _adjoint(results[0]), gradients[0]),)

    def matrix_rank_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return ()

    # Least squares. With E = B - A X, the usual formula is
    # dX = A⁺ (dB - dA X + A⁺ᴴ dAᴴ E) + (I - A⁺ A) dAᴴ A⁺ᴴ X.

    def _column_scales(self, o: Options, a: Any, results: Arrays) -> tuple[Any, Any]:
        """Whether the library solved a matrix of low rank with its columns scaled, and those scales or ones.
        It did if it kept values that the default cutoff would not."""
        xp, (m, n), rank = self.xp, a.shape[-2:], results[2]
        s = self.decompose(SVDVALS, a, False)[1] if o.flag else results[3]
        cutoff = 4 * (1 + m**0.5) * xp.finfo(s.dtype).eps
        is_scaled = (((s > cutoff * s[..., :1]).sum(-1) < rank) & (rank < n))[..., None, None]
        largest = xp.amax(abs(a), axis=-2, keepdims=True)
        largest = xp.where(largest == 0, 1, largest)
        norms = largest * (abs(a / largest) ** 2).sum(-2)[..., None, :] ** 0.5
        return is_scaled, xp.where(is_scaled & (norms > 0), 2 ** -xp.floor(xp.log2(norms)), 1)

    def _solved(self, o: Options, inputs: Arrays, results: Arrays) -> _Solved:
        """At full rank, the residuals or the null space would be only rounding error."""
        xp, (a, b), (m, n), rank = self.xp, inputs, inputs[0].shape[-2:], results[2][..., None, None]
        e = xp.where(rank == m, 0, b - a @ results[0])
        is_scaled, scales = rank < 0, xp.ones_like(a[..., :1, :].real)
        if o.first < 0 and m >= n:
            is_scaled, scales = self._column_scales(o, self.constant(a), results)
        a = a * scales
        cut = self._cut(a, results[2])
        dropped = self._dropped(cut)
        kept = xp.where(is_scaled, a - dropped @ cut.vh, a)
        wide = kept if m <= n else _adjoint(kept)
        identity = self._identity(_columns(wide, min(m, n)))
        plus = self.call(f.LSTSQ, [wide, identity], o._replace(flag=True))[0]
        plus = plus if m <= n else _adjoint(plus)

        def in_null_space(y: Any) -> Any:
            return xp.where(rank == n, 0, y - plus @ (a @ y))

        unfitted = _adjoint(cut.vh) @ (_adjoint(dropped) @ b)
        return _Solved(scales, results[0] / scales.mT, plus, e, in_null_space, cut, unfitted)

    def lstsq_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        (a, b), (da, db), d_values = inputs, changes, self.xp.zeros_like(results[3])
        if a.shape[-1] == 0:
            return self.xp.zeros_like(results[0]), 2 * (b.conj() * db).real.sum(-2), d_values
        if not o.flag:
            u, _, vh = self.decompose(SVD_THIN, a, False)
            d_values = (u.conj() * (da @ _adjoint(vh))).real.sum(-2)
        scales, x, plus, e, in_null_space, cut, unfitted = self._solved(o, inputs, results)
        da, v, uh = da * scales, _adjoint(cut.vh), _adjoint(cut.u)
        moved = db - da @ x
        dx = plus @ (moved + _adjoint(plus) @ (_adjoint(da) @ e))
        dx = dx + in_null_space(_adjoint(da) @ (_adjoint(plus) @ x))
        dx = dx + v @ (self._across_cut(cut, uh @ da @ v) @ (uh @ b))
        d_squares = 2 * ((e.conj() * moved).real.sum(-2) - (unfitted.conj() * dx).real.sum(-2))
        return scales.mT * dx, d_squares, d_values

    def lstsq_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        (a, b), g_squares = inputs, 2 * gradients[1][..., None, :]
        if a.shape[-1] == 0:
            return self.xp.zeros_like(a), b * g_squares
        scales, x, plus, e, in_null_space, cut, unfitted = self._solved(o, inputs, results)
        gx = scales.mT * gradients[0] - unfitted * g_squares
        inner = _adjoint(plus) @ gx
        gb = inner + e * g_squares
        ga = e @ _adjoint(plus @ inner) - gb @ _adjoint(x) + _adjoint(plus) @ x @ _adjoint(in_null_space(gx))
        ga = (ga + cut.u @ self._across_cut(cut, cut.vh @ gx @ (_adjoint(b) @ cut.u)) @ cut.vh) * scales
        if gradients[3] is None or o.flag:
            return ga, gb
        u, _, vh = self.decompose(SVD_THIN, a, False)
        return ga + u * gradients[3][..., None, :] @ vh, gb
