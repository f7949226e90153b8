/* Sturm counts and bisection for a tridiagonal matrix of any size, whose terms are in global or shared
 * memory: d and e², scaled, and padded to a multiple of TERM_GROUP. */
#pragma once

#include "gpu/stages/team.h"
#include "math/bisection.h"
#include "math/chase.h"

enum { TERM_GROUP = 4, TERMS_IN_PACK = PACK_BYTES / sizeof(band_entry) };

typedef struct {
    alignas(PACK_BYTES) band_entry at[TERMS_IN_PACK];
} term_pack;

/* For the largest magnitude in the band. No value then exceeds three quarters of the bound, and the padding
 * lies above it. */
INLINE scaling sturm_scaling(uint32_t magnitude)
{
    const scaling by =
        scaling_for(MAX(magnitude, real_magnitude(EPSILON * EPSILON))); /* only zero has nothing above that */
    const scaling s = {by.apply * power_of_two(STURM_EXPONENT - 3),
                       by.undo * power_of_two(3 - STURM_EXPONENT)};
    return s;
}

/* The singular values of a bidiagonal matrix are the upper half of the eigenvalues of the tridiagonal one
 * that has a zero diagonal and d_0, e_0, d_1, ... beside it. This is its entry k, from the band's k / 2. */
INLINE band_entry spread_entry(band_entry entry, int k)
{
    const band_entry spread = {k % 2 ? entry.diagonal : entry.above, 0};
    return spread;
}

INLINE band_entry sturm_term(band_entry entry, real factor, bool is_padding)
{
    const band_entry term = {floored_square(entry.above * factor),
                             is_padding ? 2 * STURM_BOUND : entry.diagonal * factor};
    return term;
}

/* A run of `count` terms, whose signs are counted if `ends`. */
INLINE void run_terms(sturm_sequence *s, const band_entry *terms, int count, real x, bool ends)
{
    UNROLL
    for (int k = 0; k < count; k++) {
        const term_pack packed = ((const term_pack *)terms)[k / TERMS_IN_PACK];
        const band_entry term = packed.at[k % TERMS_IN_PACK];
        sturm_step(s, term.diagonal - x, term.above, WARP + k, ends ? WARP + count : 0);
    }
}

INLINE sturm_sequence evaluate(const band_entry *terms, int padded, real x)
{
    sturm_sequence s = sturm_start();
    const band_entry *end = terms + padded;

    /* The short run goes first, as only there are its missing signs those of the start. */
    if (padded % WARP != 0) {
        UNROLL_BY(1)
        for (int left = padded % WARP; left > TERM_GROUP; left -= TERM_GROUP, terms += TERM_GROUP)
            run_terms(&s, terms, TERM_GROUP, x, false);
        run_terms(&s, terms, TERM_GROUP, x, true);
        terms += TERM_GROUP;
    }
    UNROLL_BY(1)
    for (; terms < end; terms += WARP)
        run_terms(&s, terms, WARP, x, true);
    return s;
}

/* Eigenvalue number `rank`, counted from the lowest. */
INLINE real bisect(const band_entry *terms, int padded, int rank)
{
    bisection b = start_bisection(true, padded);
    UNROLL_BY(1)
    while (!is_closed(&b)) {
        const real_bits key = next_trial(&b);
        narrow(&b, key, evaluate(terms, padded, b.sign * number_for(key)), rank);
    }
    return value_of(&b);
}
