/* The sign rule: a vector's leading entry is real and positive. The leading entry is the first whose
 * magnitude is within 0.1% of the largest. The margin keeps rounding from choosing among equal entries, as in
 * (1, -1)/√2, so that all routes agree on such vectors. */
#pragma once

#include "math/scalar.h"

INLINE flag can_lead(scalar x, real largest_square)
{
    return abs2(x) >= REAL(0.999 * 0.999) * largest_square;
}

/* Makes the unit vector x[0], ..., x[length - 1] obey the rule. Returns the factor that did it. Indices are
 * constants once the loops are unrolled, so x may lie in registers. */
INLINE scalar apply_sign_rule(scalar *x, int64_t length)
{
    real largest_square = REAL(0);
    UNROLL
    for (int64_t i = 0; i < length; i++)
        largest_square = larger(largest_square, abs2(x[i]));

    scalar leading = x[0];
    real leader = REAL(0);
    UNROLL
    for (int64_t i = length - 1; i >= 0; i--) {
        const flag leads = can_lead(x[i], largest_square);
        leading = choose(leads, x[i], leading);
        leader = choose_real(leads, REAL(i), leader);
    }

    const scalar factor = conjugate(phase_of(leading));
    UNROLL
    for (int64_t i = 0; i < length; i++) {
        const scalar turned = mul(factor, x[i]);
        x[i] = choose(REAL(i) == leader, from_real(real_part(turned)), turned);
    }
    return factor;
}
