"""The derivatives of the decompositions, over the array functions that PyTorch and JAX have in common.

`tangents` maps a change dA to the changes of the results. `gradient` is its adjoint under the inner product
Re tr(XᴴY), which is PyTorch's convention; JAX transposes `tangents` by itself. Both use only the results, and
can be differentiated again. In names, dx is the tangent of x and gx its gradient.

Where vectors are not unique (those of a repeated value, and those that complete a square factor), they are
taken not to turn within their own space. That is right for any loss that the choice does not affect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ._operations import EIGH, QR_REDUCED, Results

# Values that differ by at most this many epsilons of their own size count as one repeated value. Closer than
# that, a gap is rounding error, and dividing by it would magnify other rounding errors to full size.
_REPEATED = 32

# The sign rule's leading entry is the first with at least this part of the largest magnitude.
_LEADING = 0.999


def _adjoint(x: Any) -> Any:
    return x.conj().mT


def _hermitian_part(x: Any) -> Any:
    return (x + _adjoint(x)) / 2


def _skew_part(x: Any) -> Any:
    return (x - _adjoint(x)) / 2


def _real_diagonal(x: Any) -> Any:
    return x.diagonal(0, -2, -1).real


def _column_sums(x: Any) -> Any:
    return x.sum(-2)[..., None, :]


def _columns(x: Any, k: int) -> Any:
    """The first k. PyTorch's batched gradients cannot take a slice that leaves nothing out."""
    return x if x.shape[-1] == k else x[..., :k]


def _rows(x: Any, k: int) -> Any:
    return _columns(x.mT, k).mT


def _is_complex(x: Any) -> bool:
    return "complex" in str(x.dtype)


def _transposed(svd: Results) -> Results:
    """The SVD of Aᵀ from that of A, and likewise its tangents or gradients."""
    u, s, vh = svd
    return None if vh is None else vh.mT, s, None if u is None else u.mT


def _fold_completion(square: Any, g_square: Any, k: int) -> Any:
    """The adjoint of `_complete`."""
    if square.shape[-1] == k:
        return g_square
    return _columns(g_square, k) - square[..., k:] @ (_adjoint(g_square[..., k:]) @ _columns(square, k))


@dataclass(frozen=True)
class Derivatives:
    xp: Any
    """The module torch or jax.numpy."""

    join: Callable[[list[Any], int], Any]
    """Concatenates along an axis."""

    over_triangle: Callable[[Any, Any, bool], Any]
    """From X, T, and whether T is upper triangular, to X T⁻¹."""

    def tangents(self, operation: int, results: Results, da: Any) -> Results:
        """For an operation with vectors."""
        left, values, right = results
        if 0 in da.shape:
            return tuple(None if x is None else self.xp.zeros_like(x) for x in results)
        if operation == EIGH:
            return self._eigh_tangents(left, values, da)
        if operation >= QR_REDUCED:
            return self._qr_tangents(left, right, da)
        if da.shape[-2] < da.shape[-1]:
            return _transposed(self._tall_svd_tangents(_transposed(results), da.mT))
        return self._tall_svd_tangents(results, da)

    def gradient(self, operation: int, results: Results, gradients: Results) -> Any:
        """For an operation with vectors. A gradient of None is zero, and not all are."""
        left, values, right = results
        if operation == EIGH:
            right = _adjoint(left)
        k = min(left.shape[-2], right.shape[-1])
        if gradients[0] is None and gradients[2] is None:
            return (_columns(left, k) * gradients[1][..., None, :]) @ _rows(right, k)
        if k == 0:
            return _columns(left, k) @ _rows(right, k)
        gradients = tuple(
            self.xp.zeros_like(x) if g is None and x is not None else g
            for x, g in zip(results, gradients, strict=True)
        )
        if operation == EIGH:
            return self._eigh_gradient(left, values, gradients[0], gradients[1])
        if operation >= QR_REDUCED:
            return self._qr_gradient(left, right, gradients[0], gradients[2])
        if left.shape[-2] < right.shape[-1]:
            return self._tall_svd_gradient(_transposed(results), _transposed(gradients)).mT
        return self._tall_svd_gradient(results, gradients)

    # Pieces

    def _over(self, x: Any, divisor: Any, noise: Any = 0) -> Any:
        """x / divisor, or 0 where the divisor is no more than noise. A zero in x always gives zero."""
        is_lost = abs(divisor) <= noise + self.xp.finfo(divisor.dtype).tiny
        return self.xp.where(is_lost, 0, x / self.xp.where(is_lost, 1, divisor))

    def _over_gaps(self, x: Any, w: Any) -> Any:
        """x[i, j] / (w[j] - w[i])."""
        noise = abs(w[..., None, :]) * (_REPEATED / 2 * self.xp.finfo(w.dtype).eps)
        return self._over(x, w[..., None, :] - w[..., None], noise + noise.mT)

    def _over_sums(self, x: Any, s: Any) -> Any:
        """x[i, j] / (s[j] + s[i])."""
        return self._over(x, s[..., None, :] + s[..., None])

    def _leading_weights(self, v: Any) -> Any:
        """The reciprocal of each column's leading entry, in its place, and zeros."""
        size = abs(v)
        is_large = size >= _LEADING * self.xp.amax(size, axis=-2, keepdims=True)
        is_leading = is_large & (is_large.cumsum(-2) == 1)
        return self.xp.where(is_leading, 1 / _column_sums(self.xp.where(is_leading, v.real, 0)), 0)

    def _turn(self, v: Any, dv: Any) -> Any:
        """The row iθ for which dV + V diag(iθ) keeps the leading entries real, as the sign rule does."""
        return -1j * _column_sums(self._leading_weights(v) * dv.imag)

    def _turn_gradient(self, v: Any, g_turn: Any) -> Any:
        return -1j * (self._leading_weights(v) * g_turn.imag)

    def _complete(self, square: Any, d_thin: Any) -> Any:
        """The tangent of [Q₁ Q₂] from that of Q₁. To stay orthogonal to it, dQ₂ = -Q₁ dQ₁ᴴ Q₂."""
        k = d_thin.shape[-1]
        if square.shape[-1] == k:
            return d_thin
        return self.join([d_thin, -_columns(square, k) @ (_adjoint(d_thin) @ square[..., k:])], -1)

    # eigh, as a function on Hermitian matrices. With P = Vᴴ dA V: dw = diag P, and dV = V (P / gaps).

    def _eigh_tangents(self, v: Any, w: Any, da: Any) -> Results:
        p = _hermitian_part(_adjoint(v) @ da @ v)
        dv = v @ self._over_gaps(p, w)
        if _is_complex(v):
            dv = dv + v * self._turn(v, dv)
        return dv, _real_diagonal(p), None

    def _eigh_gradient(self, v: Any, w: Any, gv: Any, gw: Any) -> Any:
        if _is_complex(v):
            gv = gv + self._turn_gradient(v, _column_sums(v.conj() * gv))
        gp = self._over_gaps(_skew_part(_adjoint(v) @ gv), w)
        return (v @ gp + v * gw[..., None, :]) @ _adjoint(v)

    # The SVD with m >= n. With P = Uᴴ dA V: ds = Re diag P. U and V turn together by herm(P) / gaps, and
    # against each other by skew(P) / sums. U also leaves its span, by (dA V - U P) / s.

    def _tall_svd_tangents(self, results: Results, da: Any) -> Results:
        left, s, vh = results
        m, n = da.shape[-2:]
        u, v = _columns(left, n), _adjoint(vh)
        da_v = da @ v
        p = _adjoint(u) @ da_v
        together = self._over_gaps(_hermitian_part(p), s)
        against = self._over_sums(_skew_part(p), s)
        du = u @ (together + against)
        dv = v @ (together - against)
        if m > n:
            du = du + self._over(da_v - u @ p, s[..., None, :])
        if _is_complex(v):
            turn = self._turn(v, dv)
            du, dv = du + u * turn, dv + v * turn
        return self._complete(left, du), _real_diagonal(p), _adjoint(dv)

    def _tall_svd_gradient(self, results: Results, gradients: Results) -> Any:
        left, s, vh = results
        m, n = left.shape[-2], vh.shape[-1]
        u, v = _columns(left, n), _adjoint(vh)
        gu, gs, gv = _fold_completion(left, gradients[0], n), gradients[1], _adjoint(gradients[2])
        if _is_complex(v):
            gv = gv + self._turn_gradient(v, _column_sums(u.conj() * gu) + _column_sums(v.conj() * gv))
        in_u, in_v = _adjoint(u) @ gu, vh @ gv
        gp = self._over_gaps(_skew_part(in_u + in_v), s) + self._over_sums(_skew_part(in_u - in_v), s)
        g_av = u @ gp + u * gs[..., None, :]
        if m > n:
            g_av = g_av + self._over(gu - u @ in_u, s[..., None, :])
        return g_av @ vh

    # QR. Subscript 1 is the first k columns. With X = dA₁ R₁⁻¹, Qᴴ X = Ω + T, where Ω is skew-Hermitian,
    # and T is upper triangular with a real diagonal. Then dQ = X - Q T, and dR = Qᴴ dA - Ω R.

    def _qr_tangents(self, left: Any, right: Any, da: Any) -> Results:
        xp = self.xp
        k = min(da.shape[-2:])
        q, r = _columns(left, k), _rows(right, k)
        x = self.over_triangle(_columns(da, k), _columns(r, k), True)
        c = _adjoint(q) @ x
        doubled = c + _adjoint(c)
        t = (xp.triu(doubled) + xp.triu(doubled, 1)) / 2
        dr = xp.triu(_adjoint(q) @ da - (c - t) @ r)
        if right.shape[-2] > k:
            dr = self.join([dr, xp.zeros_like(right[..., k:, :])], -2)
        return self._complete(left, x - q @ t), None, dr

    def _qr_gradient(self, left: Any, right: Any, g_left: Any, g_right: Any) -> Any:
        xp = self.xp
        k = min(right.shape[-2:])
        q, r = _columns(left, k), _rows(right, k)
        gq, gr = _fold_completion(left, g_left, k), xp.triu(_rows(g_right, k))
        g_omega = -gr @ _adjoint(r)
        gt = -g_omega - _adjoint(q) @ gq
        gc = g_omega + _hermitian_part(xp.triu(gt) + xp.triu(gt, 1))
        ga = q @ gr
        ga1 = _columns(ga, k) + self.over_triangle(gq + q @ gc, _adjoint(_columns(r, k)), False)
        return self.join([ga1, ga[..., k:]], -1) if right.shape[-1] > k else ga1
