/* The products of blocked Jacobi, on the matrix units and in double precision for every type. Each is done by
 * a warp, whose lane 4g + t has the entries that multiply_doubles asks for.
 *
 * A pair's two blocks of columns are interleaved: column k of the first is at position 2k, the top of a
 * sweep's pair k, and column k of the second is its bottom. Terms t and t + 4 of a product are positions 2t
 * and 2t + 1. So a lane's sums can be its terms of the next product. */
#pragma once

#include "gpu/stages/jacobi_sweep.h"
#include "matrix_units.h"

enum { PARTS = 1 + IS_COMPLEX, EIGHTHS = SWEPT_SIZE / 8 };

typedef struct {
    double parts[PARTS];
} wide;

typedef struct {
    double parts[PARTS][4];
} wide_sums;

INLINE wide widened(scalar x)
{
    wide w;
    w.parts[PARTS - 1] = (double)imaginary_part(x);
    w.parts[0] = (double)real_part(x);
    return w;
}

INLINE wide wide_conjugate(wide x)
{
    if (IS_COMPLEX)
        x.parts[PARTS - 1] = -x.parts[PARTS - 1];
    return x;
}

INLINE wide sum_at(const wide_sums *sums, int e)
{
    wide w;
    w.parts[PARTS - 1] = sums->parts[PARTS - 1][e];
    w.parts[0] = sums->parts[0][e];
    return w;
}

INLINE scalar narrowed(wide x)
{
    return make_scalar((real)x.parts[0], (real)x.parts[PARTS - 1]);
}

INLINE void multiply_wide(wide_sums *sums, const wide a[4], const wide b[2])
{
    UNROLL
    for (int of_a = 0; of_a < PARTS; of_a++) {
        UNROLL
        for (int of_b = 0; of_b < PARTS; of_b++) {
            const double sign = of_a && of_b ? -1 : 1;
            const double left[] = {a[0].parts[of_a], a[1].parts[of_a], a[2].parts[of_a], a[3].parts[of_a]};
            const double right[] = {sign * b[0].parts[of_b], sign * b[1].parts[of_b]};
            multiply_doubles(sums->parts[of_a ^ of_b], left, right);
        }
    }
}

/* The product of a sweep's rotations, by blocks of 8 × 8 and by the lanes that read them. */
typedef struct {
    alignas(PACK_BYTES) wide terms[2];
} term_pair;

typedef struct {
    term_pair at[EIGHTHS][EIGHTHS][WARP];
} rotation_matrix;

/* Rows are scaled to unit length. Near the identity, the roundings of the diagonal go the same way in each of
 * a sweep's rotations, and over a matrix of size n they would change the lengths of columns by nε / 8. */
INLINE void store_rotations(rotation_matrix *j, const sweeper *s, const scalar row[SEGMENT])
{
    if (!s->is_worker)
        return;
    const int i = segment_row(s);
    real excess = 0;
    UNROLL
    for (int e = 0; e < SEGMENT; e++) {
        const real one = REAL(i == segment_number(s) * SEGMENT + e);
        excess += fused(real_part(row[e]), real_part(row[e]), -one) +
                  imaginary_part(row[e]) * imaginary_part(row[e]);
    }
    for (int mask = rows_in_warp(s); mask < WARP; mask *= 2)
        excess += real_from_partner(excess, mask);
    UNROLL
    for (int e = 0; e < SEGMENT; e++) {
        wide x = widened(row[e]);
        UNROLL
        for (int part = 0; part < PARTS; part++)
            x.parts[part] = fma(x.parts[part], (double)(-excess / 2), x.parts[part]);
        j->at[i / 8][segment_number(s)][4 * e + i % 8 / 2].terms[i % 2] = x;
    }
}

/* Columns 8 · eighth and on of X J, for a tile of X. */
INLINE wide_sums times_rotations(wide x[EIGHTHS][4], const rotation_matrix *j, int eighth)
{
    wide_sums sums = {};
    UNROLL
    for (int k = 0; k < EIGHTHS; k++) {
        const term_pair b = j->at[k][eighth][lane_index()];
        multiply_wide(&sums, x[k], b.terms);
    }
    return sums;
}

/* Column-major. */
typedef struct {
    scalar *at;
    int pitch, columns;
} working_matrix;

/* The first columns of two blocks. */
typedef struct {
    int top, bottom;
} block_pair;

INLINE int column_at(block_pair pair, int position)
{
    return (position % 2 ? pair.bottom : pair.top) + position / 2;
}

typedef struct {
    alignas(PAIR_ALIGNMENT > 1 ? MIN(2 * sizeof(scalar), PACK_BYTES) : sizeof(real)) scalar at[2];
} two_rows;

/* A column past the last repeats that one. Its entries of the Gram matrix are cleared, so J never mixes it
 * in. */
INLINE const scalar *column_or_last(working_matrix w, int column)
{
    return w.at + (int64_t)MIN(column, w.columns - 1) * w.pitch;
}

/* X = X J, in the tile of the pair's columns that starts at `top`. A lane has rows 2g and 2g + 1. */
INLINE void rotate_tile(working_matrix w, block_pair pair, int top, const rotation_matrix *j)
{
    const int lane = afresh(lane_index());
    const int row = top + lane / 4 * 2;
    const int position = lane % 4 * 2;
    wide x[EIGHTHS][4];
    UNROLL
    for (int k = 0; k < 2 * EIGHTHS; k++) {
        const two_rows read =
            *(const two_rows *)(column_or_last(w, column_at(pair, k / 2 * 8 + position + k % 2)) + row);
        UNROLL
        for (int e = 0; e < 2; e++)
            x[k / 2][k % 2 * 2 + e] = widened(read.at[e]);
    }
    UNROLL
    for (int eighth = 0; eighth < EIGHTHS; eighth++) {
        const wide_sums sums = times_rotations(x, j, eighth);
        UNROLL
        for (int e = 0; e < 2; e++) {
            const two_rows result = {{narrowed(sum_at(&sums, e)), narrowed(sum_at(&sums, e + 2))}};
            const int column = column_at(pair, eighth * 8 + position + e);
            if (column < w.columns)
                *(two_rows *)(w.at + (int64_t)column * w.pitch + row) = result;
        }
    }
}

/* The tiles that a warp reads at once. */
enum { GRAM_RUN = IS_COMPLEX ? 1 : 2 };

/* A lane's four rows of a tile, in columns g and g + 8, first of X and then of Y. */
typedef struct {
    pack at[4][4 / PACK];
} gram_terms;

INLINE gram_terms read_gram_terms(const scalar *columns[4], int tile)
{
    gram_terms terms;
    UNROLL
    for (int e = 0; e < 4; e++) {
        UNROLL
        for (int k = 0; k < 4 / PACK; k++)
            terms.at[e][k] =
                *(const pack *)(columns[e] + (ptrdiff_t)tile * TILE_ROWS + (ptrdiff_t)k * 4 * PACK);
    }
    return terms;
}

INLINE wide gram_term(const gram_terms *terms, int column, int row)
{
    return widened(terms->at[column][row / PACK].at[row % PACK]);
}

/* Adds Xᴴ Y over `count` tiles, `step` apart, to the halves of a quadrant. Those are summed by themselves
 * first, as the roundings of equal terms would add up. */
INLINE void add_gram_tiles(wide_sums total[2], const scalar *columns[4], int tile, int step, int count)
{
    gram_terms terms[GRAM_RUN];
    UNROLL
    for (int i = 0; i < count; i++)
        terms[i] = read_gram_terms(columns, tile + i * step);
    wide_sums sums[2] = {};
    UNROLL
    for (int k = 0; k < 4 * count; k += 2) {
        const gram_terms *from = &terms[k / 4];
        wide adjoint[4];
        UNROLL
        for (int e = 0; e < 4; e++)
            adjoint[e] = wide_conjugate(gram_term(from, e % 2, k % 4 + e / 2));
        UNROLL
        for (int half = 0; half < 2; half++) {
            const wide y[] = {gram_term(from, 2 + half, k % 4), gram_term(from, 2 + half, k % 4 + 1)};
            multiply_wide(&sums[half], adjoint, y);
        }
    }
    UNROLL
    for (int e = 0; e < 8 * PARTS; e++)
        total[e / 4 % 2].parts[e / 8][e % 4] += sums[e / 4 % 2].parts[e / 8][e % 4];
}

/* One quadrant of the pair's Gram matrix, over every `step`th tile from `first` to `end`, into its part of
 * `gram`. */
INLINE void multiply_quadrant(scalar *gram, working_matrix w, block_pair pair, int quadrant, int first,
                              int end, int step)
{
    const int lane = afresh(lane_index());
    const scalar *columns[4];
    UNROLL
    for (int e = 0; e < 4; e++) {
        const int block = quadrant > e / 2 ? pair.bottom : pair.top;
        columns[e] = column_or_last(w, block + e % 2 * 8 + lane / 4) + (ptrdiff_t)(lane % 4 * PACK);
    }
    wide_sums total[2] = {};
    int tile = first;
    UNROLL_BY(1)
    for (; tile + (GRAM_RUN - 1) * step < end; tile += GRAM_RUN * step)
        add_gram_tiles(total, columns, tile, step, GRAM_RUN);
    UNROLL_BY(1)
    for (; GRAM_RUN > 1 && tile < end; tile += step)
        add_gram_tiles(total, columns, tile, step, 1);
    UNROLL
    for (int e = 0; e < 8; e++)
        gram[(quadrant * 8 + e) * WARP + lane] = narrowed(sum_at(&total[e / 4], e % 4));
}

/* Gives the sweep entry `number` of such a Gram matrix. */
INLINE void set_gram_entry(const sweeper *s, working_matrix w, block_pair pair, int number, scalar x)
{
    const int lane = number % WARP;
    const int e = number / WARP % 8;
    const int quadrant = number / (8 * WARP);
    const int i = 2 * (lane / 4 + e / 2 % 2 * 8) + (quadrant > 0);
    const int j = 2 * (e / 4 * 8 + lane % 4 * 2 + e % 2) + (quadrant > 1);
    if (quadrant == 1 || i >= j)
        set_swept(s, i, j,
                  choose(column_at(pair, i) < w.columns && column_at(pair, j) < w.columns, x, zero()));
}

/* Every fourth row and column of a block of a Hermitian matrix, which is kept in its lower triangle. */
typedef struct {
    scalar *at;
    int row_step, column_step;
    bool is_mirrored;
} lattice;

INLINE lattice lattice_from(working_matrix w, int i, int j)
{
    const lattice l = {w.at + MAX(i, j) + (int64_t)MIN(i, j) * w.pitch, i < j ? 4 * w.pitch : 4,
                       i < j ? 4 : 4 * w.pitch, i < j};
    return l;
}

INLINE scalar *lattice_entry(lattice l, int i, int j)
{
    return l.at + (i * l.row_step + j * l.column_step);
}

/* Half of Jᴴ A, for the rows and columns of two different pairs. */
INLINE void rotate_rows(wide z[EIGHTHS][4], working_matrix w, block_pair rows, block_pair columns, int half,
                        const rotation_matrix *j)
{
    const int lane = afresh(lane_index());
    wide adjoint[EIGHTHS][4];
    UNROLL
    for (int k = 0; k < 2 * EIGHTHS; k++) {
        const term_pair b = j->at[k / 2][2 * half + k % 2][lane];
        adjoint[k / 2][k % 2] = wide_conjugate(b.terms[0]);
        adjoint[k / 2][k % 2 + 2] = wide_conjugate(b.terms[1]);
    }
    const int column = column_at(columns, lane / 4);
    const lattice from[] = {lattice_from(w, rows.top + lane % 4, column),
                            lattice_from(w, rows.bottom + lane % 4, column)};
    UNROLL
    for (int eighth = 0; eighth < EIGHTHS; eighth++) {
        wide_sums sums = {};
        UNROLL
        for (int k = 0; k < EIGHTHS; k++) {
            wide a[2];
            UNROLL
            for (int e = 0; e < 2; e++)
                a[e] = widened(conjugate_if(from[e].is_mirrored, *lattice_entry(from[e], k, eighth)));
            multiply_wide(&sums, adjoint[k], a);
        }
        UNROLL
        for (int e = 0; e < 4; e++)
            z[eighth][e] = sum_at(&sums, e % 2 * 2 + e / 2);
    }
}

/* Stores that half times the J of the columns. */
INLINE void rotate_columns(wide z[EIGHTHS][4], working_matrix w, block_pair rows, block_pair columns,
                           int half, const rotation_matrix *j)
{
    const int lane = afresh(lane_index());
    const int row = column_at(rows, half * 16 + lane / 4);
    const lattice to[] = {lattice_from(w, row, columns.top + lane % 4),
                          lattice_from(w, row, columns.bottom + lane % 4)};
    UNROLL
    for (int eighth = 0; eighth < EIGHTHS; eighth++) {
        const wide_sums sums = times_rotations(z, j, eighth);
        UNROLL
        for (int e = 0; e < 4; e++)
            *lattice_entry(to[e % 2], e / 2, eighth) =
                conjugate_if(to[e % 2].is_mirrored, narrowed(sum_at(&sums, e)));
    }
}
