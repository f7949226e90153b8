"""The derivatives of powers, the polar decomposition and generalized eigh, as in _system_derivatives.py.

Those that take a decomposition anew have the limits of its second derivatives at repeated values.
"""

from typing import Any

from . import _functions as f
from ._derivatives import (
    _adjoint,
    _column_sums,
    _hermitian_part,
    _is_complex,
    _real_diagonal,
    _skew_part,
)
from ._functions import Options
from ._operations import EIGH, SVD_THIN, Results
from ._system_derivatives import Arrays, SystemDerivatives


class ComposedDerivatives(SystemDerivatives):
    # Powers: dF = V (G ∘ Vᴴ dA V) Vᴴ, where G has the divided differences of xᵖ. That map is its own adjoint.

    def _divided_differences(self, x: Any, p: float) -> Any:
        """With |y| ≤ |x| and q = y / x near 1, it is xᵖ⁻¹ (1 - qᵖ) / (1 - q), in which nothing may cancel."""
        xp = self.xp
        first, second = x[..., None], x[..., None, :]
        is_first = abs(first) >= abs(second)
        larger, smaller = xp.where(is_first, first, second), xp.where(is_first, second, first)
        is_equal = larger == smaller
        q = xp.where(is_equal, 0.5, smaller / xp.where(is_equal, 1, larger))
        is_near = q > 0.5
        logarithm = xp.log(xp.where(is_near, q, 0.5))
        near = larger ** (p - 1) * xp.where(is_equal, p, xp.expm1(p * logarithm) / xp.expm1(logarithm))
        is_far = ~(is_near | is_equal)
        x, y = xp.where(is_far, larger, 2), xp.where(is_far, smaller, 1)
        return xp.where(is_far, (x**p - y**p) / (x - y), near)

    def hermitian_power_tangents(
        self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays
    ) -> Results:
        if o.first == 0:
            return (0 * changes[0],)
        v, w, _ = self.decompose(EIGH, inputs[0], o.upper)
        eps = self.xp.finfo(w.dtype).eps
        within_bound = w >= -(50 + 8 * w.shape[-1] ** 0.5) * eps * w[..., -1:]
        is_rounding = (w < 0) & self.xp.where(w + o.second > 0, within_bound, w >= -(eps**0.5) * w[..., -1:])
        shifted = (w if o.first % 1 == 0 else self.xp.where(is_rounding, 0, w)) + o.second
        inner = self._divided_differences(shifted, o.first) * (_adjoint(v) @ changes[0] @ v)
        return (_hermitian_part(v @ inner @ _adjoint(v)),)

    hermitian_power_gradients = hermitian_power_tangents

    # Polar. With A = W S Vᴴ, U turns by skew(Wᴴ dA V) over the means of the values, and the rest of dA
    # moves it over S. That map is its own adjoint. For a rotation, S has a sign.

    def _polar_change(self, o: Options, a: Any, u: Any, x: Any) -> Any:
        w, s, vh = self.decompose(SVD_THIN, a, False)
        v, over = _adjoint(vh), self.pieces._over
        if o.flag:
            s, w = s * self.xp.sign(_real_diagonal(w.mT @ u @ v)), u @ v
        p = _adjoint(w) @ x @ v
        change = w @ self.pieces._over_sums(2 * _skew_part(p), s) @ vh
        if a.shape[-2] > a.shape[-1]:
            return change + over(x @ v - w @ p, s[..., None, :]) @ vh
        if a.shape[-2] < a.shape[-1]:
            return change + w @ over(_adjoint(w) @ x - p @ vh, s[..., None])
        return change

    def polar_tangents(self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays) -> Results:
        du = self._polar_change(o, inputs[0], results[0], changes[0])
        return du, _hermitian_part(_adjoint(du) @ inputs[0] + _adjoint(results[0]) @ changes[0])

    def polar_gradients(self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays) -> Results:
        gh = _hermitian_part(gradients[1])
        return (
            self._polar_change(o, inputs[0], results[0], gradients[0] + inputs[0] @ gh) + results[0] @ gh,
        )

    # A X = B X Λ. With P = Xᴴ dA X and Q = Xᴴ dB X, let R = P - Q ∘ (the means of the values).
    # Then dΛ = diag R, and dX = X (R / gaps - Q / 2).

    def generalized_eigh_tangents(
        self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays
    ) -> Results:
        w, x = results
        p, q = (_hermitian_part(_adjoint(x) @ change @ x) for change in changes)
        r = p - q * ((w[..., None] + w[..., None, :]) / 2)
        dx = x @ (self.pieces._over_gaps(r, w) - q / 2)
        return _real_diagonal(r), dx + x * self.pieces._turn(x, dx) if _is_complex(x) else dx

    def generalized_eigh_gradients(
        self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays
    ) -> Results:
        (w, x), (gw, gx) = results, gradients
        if _is_complex(x):
            gx = gx + self.pieces._turn_gradient(x, _column_sums(x.conj() * gx))
        inner = _adjoint(x) @ gx
        gr = self.pieces._over_gaps(_skew_part(inner), w) + self._identity(x) * gw[..., None]
        gq = -gr * ((w[..., None] + w[..., None, :]) / 2) - _hermitian_part(inner) / 2
        return x @ gr @ _adjoint(x), x @ gq @ _adjoint(x)

    def generalized_eigvalsh_tangents(
        self, o: Options, inputs: Arrays, results: Arrays, changes: Arrays
    ) -> Results:
        whole = self.call(f.GENERALIZED_EIGH, list(inputs), o)
        return self.generalized_eigh_tangents(o, inputs, whole, changes)[:1]

    def generalized_eigvalsh_gradients(
        self, o: Options, inputs: Arrays, results: Arrays, gradients: Arrays
    ) -> Results:
        w, x = self.call(f.GENERALIZED_EIGH, list(inputs), o)
        weighted = x * gradients[0][..., None, :]
        return weighted @ _adjoint(x), -weighted * w[..., None, :] @ _adjoint(x)
