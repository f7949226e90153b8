/* Setting up the secular equation of a merge in divide and conquer.
 *
 * Nothing is sorted: each pole has the root next above it. A pole whose z is negligible is deflated, and keeps
 * its value and its vector. Close poles need no deflation, as poles are rounded to a grid and then each moved
 * by its own fraction of the grid's step, which is kept as a second number: all differences are then accurate
 * and none is zero. z is recomputed from the roots (Gu and Eisenstat), which makes the vectors orthogonal. */
#pragma once

#include "math/scaling.h"
#include "math/secular.h"

/* A merge is scaled to MERGE_UNIT, where single precision has the range for cubes of differences of squares.
 * Deflated poles move far out of the way. */
enum { MERGE_EXPONENT = 22 };
#define MERGE_UNIT REAL(1 << MERGE_EXPONENT)
#define GRID_STEP (MERGE_UNIT * EPSILON / 8)
#define FAR_AWAY (MERGE_UNIT * 256)
#define NOWHERE REAL(0x1p120) /* a distance at which no pole matters */

/* For the largest of a merge's values and of the entries that join its halves. */
INLINE scaling merge_scaling(uint32_t magnitude)
{
    const scaling by = scaling_for(MAX(magnitude, real_magnitude(ROOT_OF_MIN)));
    const scaling s = {by.apply * MERGE_UNIT, by.undo * (1 / MERGE_UNIT)};
    return s;
}

typedef struct {
    real z, weight;
    real total_weight; /* of all the merge's poles */
    bool is_live;
} coupling;

/* `edge` is the entry of the pole's vector next to the cut, and e the band's entry across it. */
INLINE coupling couple_tridiagonal(real edge, real e, bool is_second_half)
{
    const coupling c = {is_second_half ? with_sign_of(1, e) * edge : edge, absolute(e) * edge * edge, 2 * absolute(e),
                        absolute(e * edge) > GRID_STEP};
    return c;
}

/* The coarse part of a pole. */
INLINE real on_grid(coupling c, real value)
{
    return c.is_live ? nearest_integer(value * (1 / GRID_STEP)) * GRID_STEP : FAR_AWAY;
}

/* How far above its pole a root is sought. It is never further than the total weight, so a next pole beyond
 * twice that counts as none. */
INLINE real root_interval(real to_next, real total_weight)
{
    return to_next < 2 * total_weight ? to_next : 2 * total_weight;
}

/* Starts the search from f halfway along the interval, which ends in no pole if `next_weight` is zero. Returns
 * whether the origin is the next pole. */
INLINE bool start_between(secular_search *search, real halfway, real gap, real weight, real next_weight)
{
    const bool from_next = next_weight != 0 && halfway < 0;
    *search = start_search(halfway, gap, from_next ? -1 : 1, from_next ? next_weight : weight,
                           from_next ? weight : next_weight);
    return from_next;
}
