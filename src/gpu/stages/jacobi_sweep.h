/* A sweep of two-sided Jacobi over Hermitian matrices of size N = 8, 16 or 32 in shared memory, as a systolic
 * array (Brent and Luk). A whole block of threads takes part.
 *
 * Each round rotates positions 2k and 2k + 1, the top and the bottom of pair k, for all k at once. Then rows
 * and columns move on by a fixed permutation, and after a sweep they are back in place. So a thread always
 * reads one 2 × 2 cell of the lower triangle, and always writes to the same four places.
 *
 * A matrix has a rotator for each cell on the diagonal, and N² / 8 workers, most of which have another cell.
 * While the rotators find a round's rotations, the workers apply the last round's to the columns of up to two
 * other N × N matrices, of which each has SEGMENT entries of a row in registers. */
#pragma once

#include "front_barrier.h"
#include "gpu/stages/jacobi_scale.h"
#include "math/rotation.h"

/* The first threads of a block are the workers, and the rotators follow them. */
enum {
    SEGMENT = 8,
    WORKERS = SWEPT_SIZE * SWEPT_SIZE / SEGMENT,
    MAX_SWEPT = WORKERS / SEGMENT, /* matrices */
    MAX_ROTATORS = MAX_SWEPT * SEGMENT / 2
};

/* A sweep rotates every two positions, or only each top with each bottom. */
typedef enum { EVERY_TWO, TOPS_WITH_BOTTOMS } ordering;

typedef struct {
    alignas(PAIR_ALIGNMENT * sizeof(real)) scalar s;
    real c;
} stored_rotation;

/* For all of a block's matrices. Those of size 8 take the most room. */
typedef struct {
    alignas(PACK_BYTES) stored_rotation rotations[2 * MAX_ROTATORS]; /* of even and of odd rounds */
    scalar entries[MAX_SWEPT * 4 * 14]; /* a plane for each of a cell's four entries */
    real losses[SWEPT_SIZE];            /* by position, for one matrix */
} sweep_memory;

typedef struct {
    scalar *entries;
    stored_rotation *rotations;
    real *losses;
    int bits, pairs;
    int used;        /* pairs, from the first: at least two. A sweep leaves anything in the others. */
    int threads;     /* the warps of all workers and rotators */
    int matrix;      /* within the block */
    int number;      /* among its workers or its rotators */
    int row, column; /* of the cell */
    bool is_worker, has_cell;
} sweeper;

INLINE int triangle(int side)
{
    return side * (side + 1) / 2;
}

/* Padded against bank conflicts. */
INLINE int plane_of(const sweeper *s)
{
    return triangle(s->pairs) + (s->pairs == 8 ? 2 : 4);
}

/* For matrices of size n, padded to 2^bits. */
INLINE sweeper join_sweep(sweep_memory *memory, int n, int bits)
{
    sweeper s;
    s.bits = bits;
    s.pairs = 1 << (bits - 1);
    s.used = MAX(DIVIDE_UP(n, 2), 2);
    s.is_worker = thread_index() < WORKERS;
    const int thread = thread_index() - (s.is_worker ? 0 : WORKERS);
    const int team_bits = s.is_worker ? 2 * bits - 3 : bits - 1;
    const int matrices = WORKERS >> (2 * bits - 3);
    s.threads = WORKERS + ROUND_UP(matrices * s.pairs, WARP);
    s.matrix = MIN(thread >> team_bits, matrices - 1);
    s.number = thread & ((1 << team_bits) - 1);
    s.has_cell =
        s.is_worker ? s.number < triangle(s.used - 1) : s.number < s.used && thread >> team_bits < matrices;
    const int below = s.has_cell ? s.number : 0;
    s.row = s.is_worker ? (int)(sqrtf((float)(2 * below + 1)) + 0.5F) : s.number;
    s.column = s.is_worker ? below - triangle(s.row - 1) : s.number;
    s.entries = memory->entries + (ptrdiff_t)(s.matrix * 4 * plane_of(&s));
    s.rotations = memory->rotations + (ptrdiff_t)(s.matrix * s.pairs);
    s.losses = memory->losses;
    return s;
}

/* A number below 512, from which the compiler cannot work out ahead of a long loop all that follows, as it
 * would run out of registers. */
INLINE int afresh(int number)
{
    return pinned(number) & 511;
}

INLINE sweeper sweeper_afresh(sweeper s)
{
    s.number = afresh(s.number);
    s.row = afresh(s.row);
    s.column = afresh(s.column);
    return s;
}

/* A warp holds whole rows. Neighbouring lanes have the same segment, and so read the same rotations. */
INLINE int rows_in_warp(const sweeper *s)
{
    return WARP * SEGMENT >> s->bits;
}

INLINE int segment_number(const sweeper *s)
{
    return s->number % WARP * s->pairs / (WARP * (SEGMENT / 2));
}

INLINE int segment_row(const sweeper *s)
{
    return s->number / WARP * rows_in_warp(s) + (s->number & (rows_in_warp(s) - 1));
}

INLINE void start_as_identity(const sweeper *s, scalar x[SEGMENT])
{
    UNROLL
    for (int e = 0; e < SEGMENT; e++)
        x[e] = from_real(REAL(segment_row(s) == segment_number(s) * SEGMENT + e));
}

/* Of entry (i, j), or if that is above the diagonal, of its mirror image. */
INLINE int slot_of(const sweeper *s, int i, int j)
{
    const int row = MAX(i, j);
    const int column = MIN(i, j);
    const int cell = triangle(row / 2 == column / 2 ? s->pairs - 1 : row / 2 - 1) + column / 2;
    return (row % 2 * 2 + column % 2) * plane_of(s) + cell;
}

/* Entry (e / 2, e % 2) of this thread's cell. One on the diagonal keeps nothing in entry 1. */
INLINE scalar *cell_entry(const sweeper *s, int e)
{
    return s->entries + (e * plane_of(s) + triangle(s->is_worker ? s->row - 1 : s->pairs - 1) + s->column);
}

INLINE scalar conjugate_if(bool condition, scalar x)
{
    return make_scalar(real_part(x), choose_real(condition, -imaginary_part(x), imaginary_part(x)));
}

INLINE void set_swept(const sweeper *s, int i, int j, scalar x)
{
    s->entries[slot_of(s, i, j)] = i == j ? from_real(real_part(x)) : conjugate_if(i < j, x);
}

INLINE scalar swept_entry(const sweeper *s, int i, int j)
{
    return conjugate_if(i < j, s->entries[slot_of(s, i, j)]);
}

INLINE real swept_diagonal(const sweeper *s, int i)
{
    return real_part(s->entries[i % 2 * 3 * plane_of(s) + triangle(s->pairs - 1) + i / 2]);
}

/* Whether a sweep has anything to do in this thread's cell. */
INLINE bool cell_needs_sweep(const sweeper *s, ordering order, criterion c)
{
    bool is_needed = false;
    UNROLL
    for (int e = 0; e < 4; e++) {
        const int i = 2 * s->row + e / 2;
        const int j = 2 * s->column + e % 2;
        if (s->has_cell && i > j && (order == EVERY_TWO || e / 2 != e % 2))
            is_needed |= needs_rotation(c, swept_diagonal(s, j), *cell_entry(s, e), swept_diagonal(s, i));
    }
    return is_needed;
}

/* The bottoms move down. In a sweep over every two, the tops from the second on join their ring. */
INLINE int next_position(const sweeper *s, int position, ordering order)
{
    const int last = 2 * s->used - 1;
    if (order == TOPS_WITH_BOTTOMS)
        return position % 2 == 0 ? position : position > 1 ? position - 2 : last;
    if (position % 2)
        return position > 1 ? position - 2 : 2;
    return position == 0 ? 0 : MIN(position + 2, last);
}

/* The same permutation, for a row in the workers' registers. */
INLINE void move_segment(const sweeper *s, scalar x[SEGMENT], ordering order)
{
    const int segment = segment_number(s);
    const int ring_end = 2 * s->used;
    scalar last = from_lane(x[1], lane_index() + rows_in_warp(s), WARP);
    UNROLL
    for (int e = 2; e < SEGMENT && order == EVERY_TWO; e += 2)
        x[e + 1] = choose(segment * SEGMENT + e == ring_end, x[e - 2], x[e + 1]);
    if (order == EVERY_TWO) {
        const scalar first = from_lane(x[6], lane_index() + WARP - rows_in_warp(s), WARP);
        last = choose((segment + 1) * SEGMENT == ring_end, x[6], last);
        x[6] = x[4];
        x[4] = x[2];
        x[2] = choose(segment == 0, x[1], x[0]);
        x[0] = choose(segment == 0, x[0], first);
    }
    x[1] = x[3];
    x[3] = x[5];
    x[5] = x[7];
    x[7] = last;
}

INLINE void apply_stored(stored_rotation r, scalar *x, scalar *y)
{
    const jacobi_rotation j = {r.c, 0, r.s};
    rotate_jacobi(j, x, y);
}

typedef struct {
    alignas(PACK_BYTES) stored_rotation at[SEGMENT / 2];
} segment_rotations;

/* `count` is 0, 1 or 2. */
INLINE void rotate_segments(const sweeper *s, const stored_rotation *mine, ordering order,
                            scalar rows[][SEGMENT], int count)
{
    const segment_rotations r = *(const segment_rotations *)mine;
    UNROLL
    for (int i = 0; i < count; i++) {
        UNROLL
        for (int e = 0; e < SEGMENT; e += 2)
            apply_stored(r.at[e / 2], &rows[i][e], &rows[i][e + 1]);
        move_segment(s, rows[i], order);
    }
}

/* The rotation of make_jacobi for a cell on the diagonal, if that needs one. It works at any scale, and has a
 * shorter chain of operations, which all other threads wait for: the angle comes from estimates, with some 20
 * bits, and only the length of (c, s) is corrected. */
INLINE stored_rotation rotation_for(const scalar cell[4], criterion limit)
{
    const scalar b = conjugate(cell[2]);
    const real gap = real_part(cell[3]) - real_part(cell[0]);
    const uint32_t exponent = include_magnitude(real_magnitude(gap), b) >> EXPONENT_SHIFT << EXPONENT_SHIFT;
    const real factor = from_top_word((2U * EXPONENT_BIAS << EXPONENT_SHIFT) - exponent);
    const real x = factor * gap;
    const scalar y = scale(factor, add(b, b));
    const real inverse_radius = WITH_PRECISION(estimate_inverse_root)(fused(x, x, abs2(y)));
    const real c_square = fused(absolute(x) / 2, inverse_radius, REAL(0.5));
    const real secant = WITH_PRECISION(estimate_inverse_root)(c_square);
    const scalar s = scale(secant, scale(inverse_radius, scale(with_sign_of(REAL(0.5), gap), y)));
    const real c = c_square * secant;

    /* 1 / √(1 - defect) = 1 + defect · series. */
    const real defect = fused(-c, c, 1) - abs2(s);
    const real series =
        IS_DOUBLE ? fused(fused(defect, REAL(0.3125), REAL(0.375)), defect, REAL(0.5)) : REAL(0.5);
    const bool is_needed = needs_rotation(limit, real_part(cell[0]), b, real_part(cell[3]));
    const stored_rotation r = {choose(is_needed, add(s, scale(series, scale(defect, s))), zero()),
                               choose_real(is_needed, fused(c * defect, series, c), 1)};
    return r;
}

/* The diagonal is changed by differences, so that small angles leave small errors. What rounding loses of
 * those is added to `losses`. */
INLINE void rotate_diagonal_cell(scalar cell[4], stored_rotation r, real losses[2])
{
    const scalar b = conjugate(cell[2]);
    const real a = real_part(cell[0]);
    const real d = real_part(cell[3]);
    const real change = fused(r.c, real_part(mul(conjugate(r.s), add(b, b))), -abs2(r.s) * (d - a));
    cell[0] = from_real(a - change);
    cell[1] = subtract_product(scale(r.c * r.c, b), r.s, add_product(from_real(r.c * (d - a)), r.s, cell[2]));
    cell[2] = conjugate(cell[1]);
    cell[3] = from_real(d + change);
    losses[0] += (a - real_part(cell[0])) - change;
    losses[1] += (d - real_part(cell[3])) + change;
}

INLINE void rotate_cell(scalar cell[4], stored_rotation of_rows, stored_rotation of_columns)
{
    of_rows.s = conjugate(of_rows.s);
    apply_stored(of_columns, &cell[0], &cell[1]);
    apply_stored(of_columns, &cell[2], &cell[3]);
    apply_stored(of_rows, &cell[0], &cell[2]);
    apply_stored(of_rows, &cell[1], &cell[3]);
}

/* Where a thread's cell comes from and goes to. */
typedef struct {
    const scalar *sources[4];
    scalar *targets[4];
    bool crosses[4]; /* the diagonal */
    bool is_open;    /* a thread without a cell repeats another's, and writes nothing */
} cell_path;

INLINE cell_path path_of(const sweeper *s, int row, int column, ordering order)
{
    cell_path path;
    path.is_open = s->has_cell;
    UNROLL
    for (int e = 0; e < 4; e++) {
        const int i = next_position(s, 2 * row + e / 2, order);
        const int j = next_position(s, 2 * column + e % 2, order);
        path.sources[e] = (const scalar *)pinned_shared(cell_entry(s, e));
        path.targets[e] = (scalar *)pinned_shared(s->entries + slot_of(s, i, j));
        path.crosses[e] = i < j;
    }
    return path;
}

INLINE void read_cell(scalar cell[4], const cell_path *path)
{
    UNROLL
    for (int e = 0; e < 4; e++)
        cell[e] = *path->sources[e];
}

INLINE void write_cell(const scalar cell[4], const cell_path *path)
{
    UNROLL
    for (int e = 0; e < 4; e++)
        if (path->is_open)
            *path->targets[e] = conjugate_if(path->crosses[e], cell[e]);
}

INLINE stored_rotation *rotation_of_pair(const sweeper *s, int pair)
{
    return (stored_rotation *)pinned_shared(s->rotations + pair);
}

INLINE ptrdiff_t of_round(int round)
{
    return round & 1 ? MAX_ROTATORS : 0;
}

INLINE void find_rotations(const sweeper *s, ordering order, int rounds, criterion limit, bool is_compensated)
{
    const cell_path path = path_of(s, s->row, s->row, order);
    stored_rotation *mine = rotation_of_pair(s, s->row);
    real losses[2] = {0, 0};
    UNROLL_BY(1)
    for (int round = 0; round < rounds; round++) {
        scalar cell[4];
        read_cell(cell, &path);
        UNROLL
        for (int e = 0; e < 2 && is_compensated; e++)
            losses[e] = round > 0 ? s->losses[2 * s->row + e] : 0;
        const stored_rotation r = rotation_for(cell, limit);
        if (path.is_open)
            mine[of_round(round)] = r;
        front_barrier(s->threads);
        rotate_diagonal_cell(cell, r, losses);
        write_cell(cell, &path);
        UNROLL
        for (int e = 0; e < 2 && is_compensated; e++)
            if (path.is_open)
                s->losses[next_position(s, 2 * s->row + e, order)] = losses[e];
        front_barrier(s->threads);
    }
    UNROLL
    for (int e = 0; e < 2 && is_compensated; e++)
        if (path.is_open)
            *cell_entry(s, 3 * e) = add(*cell_entry(s, 3 * e), from_real(s->losses[2 * s->row + e]));
}

INLINE void apply_rotations(const sweeper *s, ordering order, int rounds, scalar rows[][SEGMENT], int count)
{
    const cell_path path = path_of(s, s->row, s->column, order);
    const stored_rotation *of_rows = rotation_of_pair(s, s->row);
    const stored_rotation *of_columns = rotation_of_pair(s, s->column);
    const stored_rotation *of_segment = rotation_of_pair(s, segment_number(s) * (SEGMENT / 2));
    scalar cell[4];
    read_cell(cell, &path);
    UNROLL_BY(1)
    for (int round = 0; round < rounds; round++) {
        front_barrier(s->threads);
        rotate_cell(cell, of_rows[of_round(round)], of_columns[of_round(round)]);
        write_cell(cell, &path);
        front_barrier(s->threads);
        rotate_segments(s, of_segment + of_round(round), order, rows, count);
        read_cell(cell, &path);
    }
}

/* The matrices become Jᴴ A J, and the workers' rows X J. A barrier must come before this, and ends it. A
 * matrix that needs no sweep keeps its numbers, but for the signs of zeros.
 *
 * In a large matrix, a value gets many changes below its last digit, and often of one sign. So a sweep of a
 * single matrix can be compensated: those are summed apart, and added at its end. */
INLINE void sweep(const sweeper *s, ordering order, criterion limit, bool is_compensated,
                  scalar rows[][SEGMENT], int count)
{
    const int rounds = order == TOPS_WITH_BOTTOMS ? s->used : 2 * s->used - 1;
    if (s->is_worker)
        apply_rotations(s, order, rounds, rows, count);
    else if (thread_index() < s->threads)
        find_rotations(s, order, rounds, limit, is_compensated);
    block_barrier();
}
