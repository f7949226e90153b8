/* The values of a band by bisection, with a value a lane.
 *
 * The singular values of a bidiagonal matrix are the positive eigenvalues of the tridiagonal one of twice the
 * size that has a zero diagonal and d_0, e_0, d_1, ... beside it.
 *
 * Interpolation pays only in double precision. */
#pragma once

#include "gpu/stages/band.h"
#include "math/bisection.h"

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

/* Eigenvalue number `rank`, counted from the lowest. */
INLINE real bisect(const band_entry terms[N], int rank)
{
    band_entry held[HELD];
    UNROLL
    for (int k = 0; k < HELD; k++)
        held[k] = terms[k];

    bisection b = start_bisection(BAND_KIND == TRIDIAGONAL, IS_DOUBLE ? TEAM_LIMIT : 0);
    UNROLL_BY(1)
    while (!is_closed(&b)) {
        const real_bits key = next_trial(&b);
        narrow(&b, key, evaluate(held, terms, b.sign * number_for(key)), rank);
    }
    return value_of(&b);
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
