/* Divide and conquer on the tridiagonal form of a packed matrix, with a pole a thread (poles.h).
 *
 * Blocks of the band are halved, the longer half first, down to leaves of one or two rows. A column holds the
 * thread's vector as reals, from its block's first row on. All merges have the scale of the whole band. */
#pragma once

#include "gpu/stages/packed.h"
#include "gpu/stages/poles.h"
#include "math/rotation.h"

enum { ROW_GRAIN = 4, MOST_ROWS = 6 * ROW_GRAIN, REALS_IN_PACK = PACK * PARTS };

typedef struct {
    alignas(PACK_BYTES) real at[REALS_IN_PACK];
} real_pack;

typedef struct {
    int first, size;
} band_block;

INLINE int first_half(int size)
{
    return (size + 1) >> 1;
}

/* The thread's block after so many halvings. */
INLINE band_block block_at(const seat *s, int depth)
{
    band_block b = {0, s->n};
    UNROLL_BY(1)
    for (int d = 0; d < depth; d++) {
        const int half = first_half(b.size);
        const bool is_second = s->k >= b.first + half;
        b.first += is_second ? half : 0;
        b.size = is_second ? b.size - half : half;
    }
    return b;
}

INLINE real *values_of(const seat *s)
{
    return (real *)work_line(s, 0) + (ptrdiff_t)(VALUES * s->padded);
}

/* A tear takes |e| from the two diagonal entries beside it. */
INLINE void solve_leaf(const seat *s, band_block b, scaling by)
{
    const band_entry *band = band_line(s) + b.first;
    const band_entry last = band[b.size - 1];
    const real top_tear = absolute(band[0].above);
    const real bottom_tear = b.first + b.size < s->n ? absolute(band[b.size].above) : 0;
    const real a = band[0].diagonal - top_tear - (b.size == 1 ? bottom_tear : 0);
    const real d = last.diagonal - bottom_tear;
    const bool turns = b.size == 2 && absolute(last.above) * by.apply > GRID_STEP;
    const jacobi_rotation j =
        make_jacobi(a * by.apply, from_real(turns ? last.above * by.apply : 1), d * by.apply);
    const real c = turns ? j.c : 1;
    const real sine = turns ? real_part(j.s) : 0;
    const real change = turns ? j.change * by.undo : 0;

    const bool is_first = s->k == b.first;
    real *vector = (real *)s->own;
    vector[0] = is_first ? c : sine;
    vector[1] = is_first ? -sine : c;
    values_of(s)[s->k] = is_first ? a - change : d + change;
}

/* A thread's root, and the merge as far as its vector needs it. */
typedef struct {
    const merge *g;
    int first; /* column */
    int origin;
    real from, mu;
} new_vector;

/* Rows `first_row` to `first_row + rows` of a half's vectors times the new vector's entries for that half
 * go to the thread's column. Returns the sum of those entries' squares. */
INLINE real combine_rows(const seat *s, const new_vector *v, band_block half, int first_row, int rows)
{
    real sums[MOST_ROWS];
    UNROLL
    for (int i = 0; i < rows; i++)
        sums[i] = 0;
    real square = 0;
    const real_pack *old = (const real_pack *)((const real *)column_of(s, v->first + half.first) + first_row);
    UNROLL_BY(2)
    for (int j = half.first; j < half.first + half.size; j++, old += s->pitch) {
        const real entry = vector_entry(v->g, j, v->origin, v->from, v->mu);
        square = fused(entry, entry, square);
        UNROLL
        for (int i = 0; i < rows; i += REALS_IN_PACK) {
            const real_pack packed = old[i / REALS_IN_PACK];
            UNROLL
            for (int e = 0; e < REALS_IN_PACK; e++)
                sums[i + e] = fused(packed.at[e], entry, sums[i + e]);
        }
    }
    block_barrier();
    real *target = (real *)s->own + half.first + first_row;
    UNROLL
    for (int i = 0; i < rows; i++)
        if (first_row + i < half.size)
            target[i] = sums[i];
    return square;
}

/* No half of this level is longer than `longest`. Sums are in registers, so their count is a constant. */
INLINE real combine_half(const seat *s, const new_vector *v, band_block half, int longest)
{
    real square = 0;
    UNROLL_BY(1)
    for (int row = 0; row < longest; row += MOST_ROWS) {
        block_barrier();
        switch ((unsigned)(longest - row - 1) / ROW_GRAIN) {
        case 0:
            square = combine_rows(s, v, half, row, ROW_GRAIN);
            break;
        case 1:
            square = combine_rows(s, v, half, row, 2 * ROW_GRAIN);
            break;
        case 2:
            square = combine_rows(s, v, half, row, 3 * ROW_GRAIN);
            break;
        case 3:
            square = combine_rows(s, v, half, row, 4 * ROW_GRAIN);
            break;
        case 4:
            square = combine_rows(s, v, half, row, 5 * ROW_GRAIN);
            break;
        default:
            square = combine_rows(s, v, half, row, MOST_ROWS);
        }
    }
    return square;
}

/* In place. The second half goes first, as its rows lie beyond all the old vectors. */
INLINE void form_vector(const seat *s, const merge *g, band_block b, int longest)
{
    const int origin = origin_of(g, g->k);
    const new_vector v = {g, b.first, origin, array_of(g, POLES)[origin], array_of(g, OFFSETS)[g->k]};
    real square = 0;
    UNROLL_BY(1)
    for (int which = 1; which >= 0; which--) {
        const int split = first_half(b.size);
        const band_block half = {which ? split : 0, which ? b.size - split : split};
        square += combine_half(s, &v, half, first_half(longest));
    }
    const real factor = inverse_root(square);
    real_pack *vector = (real_pack *)s->own;
    for (int i = 0; i * REALS_IN_PACK < b.size; i++) {
        real_pack packed = vector[i];
        UNROLL
        for (int e = 0; e < REALS_IN_PACK; e++)
            packed.at[e] *= factor;
        vector[i] = packed;
    }
}

INLINE void merge_level(const seat *s, int depth, scaling by, real fine_step)
{
    const band_block b = block_at(s, depth);
    const merge g = {s->t,      0,        s->k - b.first, b.size, (real *)work_line(s, 0) + b.first,
                     s->padded, fine_step};
    const int split = first_half(b.size);
    const bool is_second = g.k >= split;
    const real edge = ((const real *)s->own)[is_second ? 0 : split - 1];
    set_pole(&g, g.k, couple_tridiagonal(edge, band_line(s)[b.first + split].above * by.apply, is_second),
             by);
    block_barrier();
    find_root(&g);
    block_barrier();
    make_z_exact(&g);
    form_vector(s, &g, b, ((s->n - 1) >> depth) + 1);
}

/* For the band in band_line, with n > 2. Leaves the values, in no order, in values_of, and each one's vector
 * in its column. */
INLINE void divide_packed(const seat *s)
{
    const scaling by =
        merge_scaling(largest_in(&s->memory->band_magnitude, entry_magnitude(band_line(s)[s->k])));
    int levels = 0;
    while (2 << levels < s->n)
        levels++;
    solve_leaf(s, block_at(s, levels), by);
    UNROLL_BY(1)
    for (int depth = levels - 1; depth >= 0; depth--)
        merge_level(s, depth, by, GRID_STEP * power_of_two(depth - levels - 1));
    block_barrier();
}
