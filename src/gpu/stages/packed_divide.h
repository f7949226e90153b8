/* Divide and conquer on the band of a packed matrix, with a pole a team (poles.h, bidiagonal_poles.h).
 *
 * Blocks of the band are halved, the longer half first, down to leaves of one or two rows. A column holds the
 * team's vectors as reals, from its block's first row on. All merges have the scale of the whole band. */
#pragma once

#include "gpu/stages/packed.h"

enum { REALS_IN_PACK = PACK * PARTS, EDGES = SUMMARY + 1 };

/* New vectors are summed in registers, for so many rows of each side at a time. */
enum { ROW_GRAIN = IS_SVD ? REALS_IN_PACK : 4, MOST_ROWS = (IS_SVD ? 5 : 6) * ROW_GRAIN };
enum { TERMS_AT_ONCE = IS_SVD ? 1 : 2 };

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

/* The team's block after so many halvings. */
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

INLINE real *real_line(const seat *s, int name)
{
    return (real *)work_line(s, 0) + (ptrdiff_t)(name * s->padded);
}

/* A leaf's vector is the first or the second row of a rotation. */
INLINE void set_leaf_vector(const seat *s, int side, rotation g, bool is_first, real sign)
{
    real *vector = (real *)on_side(*s, s->t, side).own;
    vector[0] = sign * (is_first ? g.c : -g.s);
    vector[1] = sign * (is_first ? g.s : g.c);
}

/* A tear takes |e| from the two diagonal entries beside it. Returns the team's value. */
INLINE real solve_tridiagonal_leaf(const seat *s, band_block b, scaling by)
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
    const rotation g = {turns ? j.c : 1, turns ? -real_part(j.s) : 0};
    const real change = turns ? j.change * by.undo : 0;
    set_leaf_vector(s, RIGHT, g, s->k == b.first, 1);
    return s->k == b.first ? a - change : d + change;
}

/* For B = [a e; 0 d], the first right vector is the leading eigenvector of Bᵀ B, and the left one lies along
 * B times that. The second value is then det B over the first. */
INLINE real solve_bidiagonal_leaf(const seat *s, band_block b, scaling by, bool lacks_last_row)
{
    const band_entry *band = band_line(s) + b.first;
    const real last = lacks_last_row ? 0 : band[b.size - 1].diagonal;
    const real first = b.size == 1 ? last : band[0].diagonal;
    const real a = first * by.apply;
    const real e = b.size == 1 ? 0 : band[1].above * by.apply;
    const real d = last * by.apply;
    const bool is_first = s->k == b.first;
    rotation right = {1, 0};
    rotation left = {1, 0};
    real value = is_first ? first : last;
    if (absolute(e) > GRID_STEP) {
        const real half_gap = (a * a - e * e - d * d) * REAL(0.5);
        const real longer = absolute(half_gap) + root(half_gap * half_gap + (a * e) * (a * e));
        right = (half_gap >= 0 ? make_givens(longer, a * e) : make_givens(a * e, longer)).g;
        const real top = fused(a, right.c, e * right.s);
        const givens turn = make_givens(top, d * right.s);
        left = lacks_last_row ? left : turn.g;
        value = by.undo * (!is_first ? a * d * turn.inverse_length : lacks_last_row ? top : turn.length);
    }
    set_leaf_vector(s, RIGHT, right, is_first, 1);
    set_leaf_vector(s, LEFT, left, is_first, value < 0 ? -1 : 1);
    return absolute(value);
}

/* A team's root, and the merge as far as its vectors need it. */
typedef struct {
    const merge *g;
    int first;       /* column */
    singular_root r; /* for eigh, only its origin and offset */
} new_vectors;

INLINE void entries_in_slot(const new_vectors *v, int slot, real entries[SIDES])
{
    if (!IS_SVD) {
        entries[0] = vector_entry(v->g, slot, v->r.origin, v->r.from, v->r.mu);
        return;
    }
    const entry_pair both = entries_of_slot(v->g, &v->r, slot);
    entries[RIGHT] = both.right;
    entries[LEFT] = both.left;
}

/* Rows `first_row` to `first_row + rows` of a half's vectors times the new vectors' entries for that half go
 * to the team's column. The lanes share out the terms. Each gets the sums of its entries' `squares`. */
INLINE void combine_rows(const seat *s, const new_vectors *v, band_block half, int first_row, int rows,
                         real squares[SIDES])
{
    real sums[SIDES * MOST_ROWS];
    UNROLL
    for (int i = 0; i < SIDES * rows; i++)
        sums[i] = 0;
    UNROLL
    for (int side = 0; side < SIDES; side++)
        squares[side] = 0;
    const real_pack *old =
        (const real_pack *)((const real *)column_of(s, v->first + half.first + s->t.lane) + first_row);
    UNROLL_BY(TERMS_AT_ONCE)
    for (int j = half.first + s->t.lane; j < half.first + half.size; j += s->t.lanes) {
        real entries[SIDES];
        entries_in_slot(v, j, entries);
        UNROLL
        for (int side = 0; side < SIDES; side++)
            squares[side] = fused(entries[side], entries[side], squares[side]);
        UNROLL
        for (int i = 0; i < SIDES * rows; i += REALS_IN_PACK) {
            const real_pack packed = old[i / rows * s->side_pitch + i % rows / REALS_IN_PACK];
            UNROLL
            for (int e = 0; e < REALS_IN_PACK; e++)
                sums[i + e] = fused(packed.at[e], entries[i / rows], sums[i + e]);
        }
        old += (ptrdiff_t)(s->pitch * s->t.lanes);
    }
    UNROLL
    for (int i = 0; i < SIDES * rows; i++)
        sums[i] = team_sum(s->t, sums[i]);
    block_barrier();
    const int count = leads(s) ? half.size - first_row : 0;
    UNROLL
    for (int i = 0; i < SIDES * rows; i++)
        if (i % rows < count)
            ((real *)on_side(*s, s->t, i / rows).own)[half.first + first_row + i % rows] = sums[i];
}

/* No half of this level is longer than `longest`. Sums are in registers, so their count is a constant. */
INLINE void combine_half(const seat *s, const new_vectors *v, band_block half, int longest,
                         real squares[SIDES])
{
    UNROLL_BY(1)
    for (int row = 0; row < longest; row += MOST_ROWS) {
        block_barrier();
        switch ((unsigned)(longest - row - 1) / ROW_GRAIN) {
        case 0:
            combine_rows(s, v, half, row, ROW_GRAIN, squares);
            break;
        case 1:
            combine_rows(s, v, half, row, 2 * ROW_GRAIN, squares);
            break;
        case 2:
            combine_rows(s, v, half, row, 3 * ROW_GRAIN, squares);
            break;
        case 3:
            combine_rows(s, v, half, row, 4 * ROW_GRAIN, squares);
            break;
        case 4:
            combine_rows(s, v, half, row, 5 * ROW_GRAIN, squares);
            break;
        default:
            combine_rows(s, v, half, row, MOST_ROWS, squares);
        }
    }
}

INLINE void normalize(const seat *s, int side, int size, real square)
{
    const real factor = inverse_root(team_sum(s->t, square));
    real_pack *vector = (real_pack *)on_side(*s, s->t, side).own;
    UNROLL_BY(1)
    for (int i = s->t.lane; i * REALS_IN_PACK < size; i += s->t.lanes) {
        real_pack packed = vector[i];
        UNROLL
        for (int e = 0; e < REALS_IN_PACK; e++)
            packed.at[e] *= factor;
        vector[i] = packed;
    }
}

/* In place. The second half goes no later than the first, as its rows lie beyond all the old vectors. */
INLINE void form_vectors(const seat *s, const new_vectors *v, int size, int longest)
{
    const tasks halves = share_tasks(s->t, 2);
    const seat part = on_side(*s, halves.t, 0);
    const int split = first_half(size);
    real totals[SIDES] = {};
    UNROLL_BY(1)
    for (int turn = 0; turn < halves.turns; turn++) {
        const bool is_second = halves.first + turn == 0;
        const band_block half = {is_second ? split : 0, is_second ? size - split : split};
        real squares[SIDES] = {};
        combine_half(&part, v, half, first_half(longest), squares);
        UNROLL
        for (int side = 0; side < SIDES; side++)
            totals[side] += squares[side];
    }
    team_barrier(s);
    UNROLL
    for (int side = 0; side < SIDES; side++)
        normalize(s, side, size, totals[side]);
}

/* Sets the team's pole. Only a bidiagonal merge has a pivot. */
INLINE pivot couple(const seat *s, const merge *g, band_block b, scaling by, bool lacks_last_row)
{
    const int split = first_half(b.size);
    const band_entry *cut = band_line(s) + b.first + split;
    const real edge = ((const real *)s->own)[g->k >= split ? 0 : split - 1];
    if (!IS_SVD) {
        const pivot none = {0, 0, 0, {1, 0}};
        if (leads(s))
            set_pole(g, g->k, couple_tridiagonal(edge, cut->above * by.apply, g->k >= split), by);
        return none;
    }
    if (leads(s))
        array_of(g, EDGES)[g->k] = edge;
    block_barrier();
    const new_row row = {array_of(g, EDGES), cut[-1].diagonal * by.apply, cut->above * by.apply, split - 1,
                         lacks_last_row ? b.size - 1 : -1};
    bool any_is_live = false;
    UNROLL_BY(1)
    for (int slot = b.size - 1; slot >= 0 && !any_is_live; slot--)
        any_is_live = couple_slot(&row, slot).is_live;
    const pivot turned = pivot_for(&row, any_is_live);
    if (leads(s))
        set_bidiagonal_pole(g, &row, &turned, g->k, by);
    return turned;
}

INLINE void merge_level(const seat *s, int depth, scaling by, real fine_step, bool lacks_last_row)
{
    const band_block b = block_at(s, depth);
    const merge g = {s->t, 0, s->k - b.first, b.size, real_line(s, 0) + b.first, s->padded, fine_step};
    team_barrier(s);
    const pivot turned = couple(s, &g, b, by, lacks_last_row || b.first + b.size < s->n);
    block_barrier();
    find_root(&g);
    block_barrier();
    make_z_exact(&g);
    block_barrier();

    const new_vectors v = {&g, b.first, singular_root_of(&g, &turned)};
    form_vectors(s, &v, b.size, ((s->n - 1) >> depth) + 1);
}

/* For the band in band_line, with n > 2. Leaves the values, in no order, in the line VALUES, and each one's
 * vectors in its column. A bidiagonal block of a larger matrix may lack its last row. */
INLINE void divide_packed(const seat *s, bool lacks_last_row)
{
    const scaling by =
        merge_scaling(largest_in(&s->memory->band_magnitude, entry_magnitude(band_line(s)[s->k])));
    int levels = 0;
    while (2 << levels < s->n)
        levels++;
    const band_block b = block_at(s, levels);
    if (leads(s))
        real_line(s, VALUES)[s->k] =
            IS_SVD ? solve_bidiagonal_leaf(s, b, by, lacks_last_row || b.first + b.size < s->n)
                   : solve_tridiagonal_leaf(s, b, by);
    UNROLL_BY(1)
    for (int depth = levels - 1; depth >= 0; depth--)
        merge_level(s, depth, by, GRID_STEP * power_of_two(depth - levels - 1), lacks_last_row);
    block_barrier();
}
