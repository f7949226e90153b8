"""The derivatives of det and slogdet, as in _system_derivatives.py."""

from typing import Any

from . import _functions as f
from ._derivatives import _adjoint, _is_complex
from ._functions import Options
from ._operations import SVD_THIN, Results
from ._system_derivatives import Arrays, SystemDerivatives


def _trace_of_product(x: Any, y: Any) -> Any:
    return (x.mT * y).sum((-2, -1))


class DeterminantDerivatives(SystemDerivatives):
    # d det A = tr(adj(A) dA), and d log det A = tr(A⁻¹ dA).

    def det_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (_trace_of_product(self.call(f.ADJUGATE, [inputs[0]], o)[0], changes[0]),)

    def det_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        return (gradients[0][..., None, None] * _adjoint(self.call(f.ADJUGATE, [inputs[0]], o)[0]),)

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

    def adjugate(self, a: Any) -> Any:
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

    def _sizes(self, a: Any, axis: int) -> Any:
        """The largest magnitude along an axis. A line of zeros gets the least of the others, or 1."""
        xp = self.xp
        sizes = xp.amax(abs(a), axis=axis, keepdims=True)
        return xp.where(
            sizes == 0, xp.amin(xp.where(sizes == 0, 1, sizes), axis=(-2, -1), keepdims=True), sizes
        )

    def _adjugate_change(self, a: Any, change: Any) -> Any:
        """det X (tr(X⁻¹ E) X⁻¹ - X⁻¹ E X⁻¹), which cancels if one singular value is far below the others.

        So A = R U X Vᴴ C, where R and C scale its lines alike, X is diagonal, and the others are constants.
        The result is linear in X's last entry. It is the mean of those with that entry moved either way, to
        the size of the one before. That is an identity, so it can be differentiated again.
        """
        xp, identity = self.xp, self._identity(a)
        rows = self._sizes(self.constant(a), -1)
        columns = self._sizes(self.constant(a) / rows, -2)
        alike = a / rows / columns
        u, s, vh = self.decompose(SVD_THIN, self.constant(alike), False)
        s = xp.maximum(s, xp.finfo(s.dtype).eps ** 1.5 * xp.ones_like(s))[..., None]
        x = identity * s + _adjoint(u) @ (alike - self.constant(alike)) @ _adjoint(vh)
        e = _adjoint(u) @ (change / rows / columns) @ _adjoint(vh)
        lift = 2 * s[..., -2:, :][..., :1, :] * identity[..., -1:] * identity[..., -1:, :]
        total = 0
        for lifted in x + lift, x - lift:
            inverse = self.call(f.INV, [lifted], Options())[0]
            det = self.call(f.DET, [rows * lifted * columns], Options())[0][..., None, None]
            turned = e @ inverse
            total = total + det * inverse @ (
                _trace_of_product(identity, turned)[..., None, None] * identity - turned
            )
        phase = self.call(f.DET, [u @ vh], Options())[0][..., None, None]
        return phase / 2 * (_adjoint(vh) @ total @ _adjoint(u)) / columns.mT / rows.mT

    def adjugate_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        return (self._adjugate_change(inputs[0], changes[0]),)

    def adjugate_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        return (_adjoint(self._adjugate_change(inputs[0], _adjoint(gradients[0]))),)
