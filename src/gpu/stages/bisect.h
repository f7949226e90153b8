/* The values of a band by bisection, with a value a lane.
 *
 * The singular values of a bidiagonal matrix are the positive eigenvalues of the tridiagonal one of twice the
 * size that has a zero diagonal and d_0, e_0, d_1, ... beside it.
 *
 * The search is over keys (sturm.h). In double precision, where it pays, a value that is alone in its bracket
 * is closed in on by interpolating the determinant. */
#pragma once

#include "gpu/stages/band.h"
#include "math/sturm.h"

enum { HELD = IS_DOUBLE ? MIN(N, 16) : N };

/* The Sturm sequence at x. The first HELD terms come from registers, as shared memory alone would be
 * the bottleneck. */
INLINE sturm_sequence evaluate(const band_entry held[HELD], const band_entry terms[N], real x)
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
    return s;
}

/* An end of a bracket, and the Sturm sequence there. */
typedef struct {
    real_bits key;
    sturm_sequence at;
} bracket_end;

/* The key to try next: the midpoint, or the point of false position, pushed towards the midpoint by more than
 * its likely error, so that the further end moves. Widths then square every two steps. */
INLINE real_bits next_trial(bracket_end low, bracket_end high, bool may_interpolate)
{
    enum { CURVATURE = 32 }; /* of a determinant, as a rule, in units of the bound */
    const real_bits width = high.key - low.key;
    const real span = (number_for(high.key) - number_for(low.key)) * (1 / STURM_BOUND);

    /* A tridiagonal matrix's counts are only good to rounding in its entries, however small the value. */
    const real noise = BAND_KIND == TRIDIAGONAL ? EPSILON / 64 * rough_reciprocal(span) : 0;
    const real push = fused(span, CURVATURE, noise);
    const int gain = MAX(-EXPONENT_BIAS / 2, MIN(high.at.exponent - low.at.exponent, EXPONENT_BIAS / 2));
    const real at_low = absolute(low.at.minor);
    const real share = at_low * reciprocal(fused(absolute(high.at.minor), power_of_two(gain), at_low));
    const real from_nearer = MIN(share, 1 - share) + push;

    /* Keys are evenly spaced within one exponent. A NaN fails the last condition. */
    const int values = high.at.changes - low.at.changes;
    if (!(may_interpolate && values * values == 1 && width >> FRACTION_BITS == 0 && from_nearer < REAL(0.5)))
        return low.key + width / 2;
    const real_bits step = MIN((real_bits)(larger(from_nearer, 0) * REAL(width)) + 1, width / 2);
    return share < REAL(0.5) ? low.key + step : high.key - step;
}

/* Eigenvalue number `rank`, counted from the lowest, rounded towards zero. The first step finds its sign.
 * Lanes decide alike until their values part, so the results are in order even where counts are not
 * monotonic. */
INLINE real bisect(const band_entry terms[N], int rank)
{
    band_entry held[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++)
        held[k] = terms[k];

    bracket_end low = {0, sturm_start()};
    bracket_end high = {(real_bits)1 << KEY_BITS, sturm_start()};
    bool seeks_sign = BAND_KIND == TRIDIAGONAL;
    bool has_halved = false;
    real sign = 1;
    UNROLL_BY(1)
    while (high.key - low.key > 1) {
        const real_bits width = high.key - low.key;
        const real_bits key = seeks_sign ? 0 : next_trial(low, high, IS_DOUBLE && has_halved);
        const bracket_end trial = {key, evaluate(held, terms, sign * number_for(key))};
        const bool lies_below = trial.at.changes > rank;
        sign = seeks_sign && lies_below ? -1 : sign;
        seeks_sign = false;
        if (lies_below == (sign < 0))
            low = trial;
        else
            high = trial;
        has_halved = high.key - low.key <= width - width / 2;
    }
    return sign * number_for(low.key);
}

/* Finds and stores the values of the team's band. `band` is N entries of shared memory that no
 * lane is using. */
INLINE void solve_for_values(team t, const problem *p, reduced r, band_entry *band)
{
    /* No value then exceeds three quarters of the bound. Padding puts eigenvalues above it, and singular
     * values at the floor. */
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
