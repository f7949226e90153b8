/* The search for one eigenvalue by Sturm counts, over keys (sturm.h). A value that is alone in its bracket is
 * closed in on by interpolating the determinant. Searches decide alike until their values part, so the results
 * are in order even where counts are not monotonic. */
#pragma once

#include "math/sturm.h"

/* An end of a bracket, and the Sturm sequence there. */
typedef struct {
    real_bits key;
    sturm_sequence at;
} bracket_end;

typedef struct {
    bracket_end low, high; /* in magnitude */
    real sign;
    real curvature;
    bool is_signed, seeks_sign, has_halved;
} bisection;

/* For a tridiagonal matrix, whose values have signs, or for singular values. `curvature` is that of the
 * determinant, as a rule, in units of the bound: about the number of rows. With 0 there is no interpolation. */
INLINE bisection start_bisection(bool is_signed, int curvature)
{
    const bisection b = {{0, sturm_start()}, {(real_bits)1 << KEY_BITS, sturm_start()}, 1, REAL(curvature), is_signed, is_signed, false};
    return b;
}

INLINE bool is_closed(const bisection *b)
{
    return b->high.key - b->low.key <= 1;
}

/* Rounded towards zero. */
INLINE real value_of(const bisection *b)
{
    return b->sign * number_for(b->low.key);
}

/* The key to try next: zero, to find the sign; the midpoint; or the point of false position, pushed towards the
 * midpoint by more than its likely error, so that the further end moves. Widths then square every two steps. */
INLINE real_bits next_trial(const bisection *b)
{
    const bracket_end low = b->low;
    const bracket_end high = b->high;
    const real_bits width = high.key - low.key;
    const real span = (number_for(high.key) - number_for(low.key)) * (1 / STURM_BOUND);

    /* A tridiagonal matrix's counts are only good to rounding in its entries, however small the value. */
    const real noise = b->is_signed ? EPSILON / 64 * rough_reciprocal(span) : 0;
    const real push = fused(span, b->curvature, noise);
    const int gain = MAX(-EXPONENT_BIAS / 2, MIN(high.at.exponent - low.at.exponent, EXPONENT_BIAS / 2));
    const real at_low = absolute(low.at.minor);
    const real share = at_low * reciprocal(fused(absolute(high.at.minor), power_of_two(gain), at_low));
    const real from_nearer = MIN(share, 1 - share) + push;

    /* Keys are evenly spaced within one exponent. A NaN fails the last condition. */
    const int values = high.at.changes - low.at.changes;
    if (b->seeks_sign)
        return 0;
    if (!(b->curvature > 0 && b->has_halved && values * values == 1 && width >> FRACTION_BITS == 0 && from_nearer < REAL(0.5)))
        return low.key + width / 2;
    const real_bits step = MIN((real_bits)(larger(from_nearer, 0) * REAL(width)) + 1, width / 2);
    return share < REAL(0.5) ? low.key + step : high.key - step;
}

/* Takes in the sequence at sign times the key's number. */
INLINE void narrow(bisection *b, real_bits key, sturm_sequence at, int rank)
{
    const real_bits width = b->high.key - b->low.key;
    const bracket_end trial = {key, at};
    const bool lies_below = at.changes > rank;
    b->sign = b->seeks_sign && lies_below ? -1 : b->sign;
    b->seeks_sign = false;
    if (lies_below == (b->sign < 0))
        b->low = trial;
    else
        b->high = trial;
    b->has_halved = b->high.key - b->low.key <= width - width / 2;
}
