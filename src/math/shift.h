/* Shifts for the implicit iterations, from the 2 × 2 block at the end where values converge.
 * The off-diagonal entry's square must be a normal number. */
#pragma once

#include "math/scalar.h"

/* Wilkinson's: the eigenvalue of [a b; b d] that is nearer to d. */
INLINE real wilkinson_shift(real a, real b, real d)
{
    const real half_gap = (a - d) * REAL(0.5);
    const real square = fused(half_gap, half_gap, b * b);
    const real radius = with_sign_of(square, half_gap) * inverse_root(square);
    return d - b * b * reciprocal(half_gap + radius);
}

/* The smaller singular value of [a b; 0 d], as the determinant over the larger one. */
INLINE real smaller_singular_value(real a, real b, real d)
{
    const real sum = absolute(a) + absolute(d);
    const real difference = absolute(a) - absolute(d);
    const real outer = fused(sum, sum, b * b);
    const real inner = fused(difference, difference, b * b);
    return 2 * absolute(a * d) * reciprocal(fused(outer, inverse_root(outer), inner * inverse_root(inner)));
}
