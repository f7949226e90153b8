/* The real tridiagonal or upper bidiagonal matrix that a reduction leaves, with an entry a lane. */
#pragma once

#include "gpu/stages/column.h"
#include "math/chase.h"

/* The including file sets BAND_KIND to one of these. A bidiagonal matrix has vectors on two sides. */
enum { TRIDIAGONAL, BIDIAGONAL };
enum { SIDES = BAND_KIND == BIDIAGONAL ? 2 : 1 };

/* A lane's share of a reduced matrix. Lanes from n on hold zeros. */
typedef struct {
    band_entry entry;
    real undo_band, undo_matrix; /* two scalings, whose product might not be a number */
    int info;
} reduced;

/* Scales the band so that its largest entry lies in [2^exponent, 2^(exponent + 1)). That of a matrix that is
 * not finite becomes zero, so that no iteration meets a NaN. */
INLINE void normalize_band(team t, reduced *r, int exponent)
{
    const bool is_finite = r->info == ORTHON_INFO_OK;
    const real above = choose_real(is_finite, r->entry.above, 0);
    const real diagonal = choose_real(is_finite, r->entry.diagonal, 0);

    /* Only the zero matrix has no entry above ε². */
    const real size = larger(larger(absolute(above), absolute(diagonal)), EPSILON * EPSILON);
    const scaling by = scaling_for(team_max(t, real_magnitude(size)));
    r->entry.above = above * (by.apply * power_of_two(exponent));
    r->entry.diagonal = diagonal * (by.apply * power_of_two(exponent));
    r->undo_band = by.undo * power_of_two(-exponent);
}

/* The place of the lane's value among those of the first n lanes: ascending, or for singular values
 * descending. The other lanes keep their places. `band` is shared memory that is free
 * before and afterwards. */
INLINE int place_in_order(team t, real value, int n, band_entry *band)
{
    real *keys = (real *)band;
    const real mine = t.lane >= n ? REAL(INFINITY) : BAND_KIND == TRIDIAGONAL ? value : -value;
    keys[t.lane] = mine;
    warp_barrier();
    int place = 0;
    UNROLL
    for (int k = 0; k < N; k++)
        place += k < t.lane ? keys[k] <= mine : keys[k] < mine;
    warp_barrier();
    return place;
}

INLINE void store_value(team t, const problem *p, const reduced *r, int place, real value)
{
    if (t.stores && place < p->values.rows)
        *value_at(&p->values, t.index, place) = value * r->undo_band * unless_failed(r->info, r->undo_matrix);
    store_info(t, p, r->info);
}
