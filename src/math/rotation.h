/* Plane rotations: Givens' for chasing a bulge, and Jacobi's for a Hermitian 2 × 2 matrix. */
#pragma once

#include "math/scalar.h"

/* Takes a pair (x, y) to (c x + s y, c y - s x). */
typedef struct {
    alignas(PAIR_ALIGNMENT * sizeof(real)) real c;
    real s;
} rotation;

INLINE void rotate(rotation g, real *x, real *y)
{
    const real old_x = *x;
    *x = fused(g.c, old_x, g.s * *y);
    *y = fused(g.c, *y, -g.s * old_x);
}

/* Where a subnormal square may be flushed to zero, it must be below rounding in the bulge's. */
#ifdef MAY_FLUSH_SUBNORMALS
#define LEAST_BULGE (ROOT_OF_MIN * (1 << (IS_DOUBLE ? 28 : 14)))
#else
#define LEAST_BULGE (8 * ROOT_OF_MIN)
#endif

/* bulge · factor for a positive factor, pushed away from zero by far less than rounding in the matrix. Then
 * f² + bulge² cannot underflow, and a rotation needs no branch. */
INLINE real nonzero_bulge(real bulge, real factor)
{
    return fused(bulge, factor, with_sign_of(REAL(LEAST_BULGE), bulge));
}

/* The rotation that takes (f, bulge) to (length, 0). */
typedef struct {
    rotation g;
    real length, inverse_length;
} givens;

INLINE givens make_givens(real f, real bulge)
{
    const real square = fused(f, f, bulge * bulge);
    const real inverse_length = inverse_root(square);
    const givens result = {
        {f * inverse_length, bulge * inverse_length}, square * inverse_length, inverse_length};
    return result;
}

/* Takes columns (x, y) to (c x - conj(s) y, s x + c y). Applied on both sides of [a b; conj(b) d], it leaves
 * diag(a - change, d + change). */
typedef struct {
    real c, change;
    scalar s;
} jacobi_rotation;

/* (d - a)² + |b|² must be a normal number. */
INLINE jacobi_rotation make_jacobi(real a, scalar b, real d)
{
    const real half_gap = (d - a) * REAL(0.5);
    const real radius = root(fused(half_gap, half_gap, abs2(b)));
    const real factor = reciprocal(half_gap + with_sign_of(radius, half_gap));
    const scalar tangent = scale(factor, b);
    const real c = inverse_root(1 + abs2(tangent));
    const jacobi_rotation j = {c, factor * abs2(b), scale(c, tangent)};
    return j;
}

INLINE void rotate_jacobi(jacobi_rotation j, scalar *x, scalar *y)
{
    const scalar old_x = *x;
    *x = subtract_product(scale(j.c, old_x), conjugate(j.s), *y);
    *y = add_product(scale(j.c, *y), j.s, old_x);
}
