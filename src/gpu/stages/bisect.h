/* The values of a band by bisection, with a value a lane.
 *
 * The singular values of a bidiagonal matrix are the positive eigenvalues of the tridiagonal one of twice the
 * size that has a zero diagonal and d_0, e_0, d_1, ... beside it.
 *
 * The search is over floating-point numbers in their order, not over an interval, so values down to 2^-15 of
 * the norm are resolved to their last bit, at the price of four more steps. */
#pragma once

#include "gpu/stages/band.h"
#include "math/sturm.h"

/* A key is a number's fraction and the low bits of its exponent, and stands for a number below STURM_BOUND. */
enum { KEY_EXPONENT_BITS = 4, KEY_BITS = FRACTION_BITS + KEY_EXPONENT_BITS };

INLINE real number_for(real_bits key)
{
    return from_bits(key) * power_of_two(EXPONENT_BIAS - (1 << KEY_EXPONENT_BITS)) * STURM_BOUND;
}

INLINE real floored_square(real x)
{
    return larger(x * x, STURM_FLOOR * STURM_FLOOR);
}

/* The number of eigenvalues below x. The first HELD terms come from registers, as shared memory alone would be
 * the bottleneck. */
INLINE int count_below(const band_entry held[HELD], const band_entry terms[N], real x)
{
    sturm_sequence s = sturm_start();
    UNROLL
    for (int k = 0; k < N; k++) {
        const band_entry term = k < HELD ? held[MIN(k, HELD - 1)] : terms[k];
        if (BAND_KIND == TRIDIAGONAL) {
            sturm_step(&s, term.diagonal - x, term.above, k, N);
        } else {
            sturm_step(&s, -x, term.above, 2 * k, 2 * N);
            sturm_step(&s, -x, term.diagonal, 2 * k + 1, 2 * N);
        }
    }
    return s.changes;
}

/* Eigenvalue number `rank`, counted from the lowest, rounded towards zero. The first step finds its sign. Lanes
 * decide alike until their values part, so the results are in order even where counts are not monotonic. */
INLINE real bisect(const band_entry terms[N], int rank)
{
    band_entry held[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++)
        held[k] = terms[k];

    real sign = 1;
    real_bits key = 0;
    UNROLL_BY(1)
    for (int bit = BAND_KIND == TRIDIAGONAL ? KEY_BITS : KEY_BITS - 1; bit >= 0; bit--) {
        const bool seeks_sign = bit == KEY_BITS;
        const real_bits trial = seeks_sign ? 0 : key | (real_bits)1 << bit;
        const bool lies_below = count_below(held, terms, sign * number_for(trial)) > rank;
        if (seeks_sign)
            sign = lies_below ? -1 : 1;
        else if (lies_below == (sign < 0))
            key = trial;
    }
    return sign * number_for(key);
}

/* Finds and stores the values of the team's band. `band` is N entries of shared memory that no lane is using. */
INLINE void solve_for_values(team t, const problem *p, reduced r, band_entry *band)
{
    /* No value then exceeds three quarters of the bound. Padding puts eigenvalues above it, and singular values
     * at the floor. */
    const int n = (int)p->values.rows;
    normalize_band(t, &r, STURM_EXPONENT - 3);
    const real diagonal = t.lane < n ? r.entry.diagonal : 2 * STURM_BOUND;
    const band_entry term = {floored_square(r.entry.above),
                             BAND_KIND == TRIDIAGONAL ? diagonal : floored_square(r.entry.diagonal)};
    band[t.lane] = term;
    warp_barrier();
    real value = bisect(band, BAND_KIND == TRIDIAGONAL ? t.lane : 2 * N - 1 - t.lane);

    /* The values of a diagonal matrix, the identity and zero among them, are exact. */
    int place = t.lane;
    const bool is_diagonal = !team_any(t, r.entry.above != 0);
    if (warp_ballot(is_diagonal)) {
        warp_barrier();
        const real exact = BAND_KIND == TRIDIAGONAL ? r.entry.diagonal : absolute(r.entry.diagonal);
        const int exact_place = place_in_order(t, exact, n, band);
        place = is_diagonal ? exact_place : place;
        value = is_diagonal ? exact : value;
    }
    store_value(t, p, &r, place, value);
}
