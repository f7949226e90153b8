/* Tiny linear systems, with a matrix in each thread's registers, padded with the identity to the kernel's
 * `side`. A warp moves its matrices together through shared memory, where each thread has a row-major tile:
 * first for A, and then for B. */
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "gpu/system_launchers.h"
#include "math/pivot.h"

enum { SMALL = 4, LARGE = IS_COMPLEX ? SMALL : 8, MAX_WARPS = 2 };

typedef struct {
    const task *t;
    int n;
    int64_t first, index; /* the warp's first matrix, and this thread's */
    scalar *tiles, *own;
    scalar a[LARGE][LARGE];
    int pivots[LARGE]; /* from 0 */
    real root_of_scale;
    int info;
} system_state;

INLINE void move_tiles(const system_state *s, const orthon_view *view, int side, tile_transfer way)
{
    const int entries = side * side;
    const int at_once = DIVIDE_UP(WARP, entries);
    const int count = (int)MIN(view->batch - s->first, WARP);
    warp_barrier();
    UNROLL_BY(1)
    for (int e = lane_index() % entries; e < entries; e += WARP) {
        const int i = rows_are_contiguous(view) ? e / side : e % side;
        const int j = rows_are_contiguous(view) ? e % side : e / side;
        const int end = i < view->rows && j < view->columns ? count : 0;
        int64_t at = (s->first + lane_index() / entries) * view->batch_stride + i * view->row_stride +
                     j * view->column_stride;
        UNROLL_BY(4)
        for (int m = lane_index() / entries; m < end; m += at_once, at += at_once * view->batch_stride) {
            scalar *shared = s->tiles + (m * (entries + 1) + i * side + j);
            if (way == INTO_TILE)
                start_copy(shared, (scalar *)view->data + at, sizeof(scalar));
            else
                ((scalar *)view->data)[at] = *shared;
        }
    }
}

INLINE void load_matrix(system_state *s, int side)
{
    const system_steps steps = s->t->steps;
    move_tiles(s, &s->t->p.a, side, INTO_TILE);
    finish_copies();
    warp_barrier();
    uint32_t magnitude = 0;
    UNROLL
    for (int e = 0; e < side * side; e++) {
        const int i = e / side;
        const int j = e % side;
        const bool is_read =
            MAX(i, j) < s->n &&
            (i == j ? !has_unit_triangle(steps) : steps.entries != (i > j ? UPPER_ENTRIES : LOWER_ENTRIES));
        const scalar x = s->own[e];
        const real im = i == j && steps.factors == BY_CHOLESKY ? 0 : imaginary_part(x);
        s->a[i][j] = choose(is_read, make_scalar(real_part(x), s->t->p.conjugated ? -im : im), zero());
        magnitude = include_magnitude(magnitude, s->a[i][j]);
    }
    s->info = info_for_magnitude(magnitude);
    s->root_of_scale = steps.factors == NOT_FACTORED ? 1 : root_of_system_scale(from_top_word(magnitude));
    UNROLL
    for (int e = 0; e < side * side; e++) {
        scalar *x = &s->a[e / side][e % side];
        const bool is_one = e / side == e % side && (e / side >= s->n || has_unit_triangle(steps));
        *x = choose(is_one, from_real(1), scale(s->root_of_scale * s->root_of_scale, *x));
    }
}

INLINE void load_pivots(system_state *s, int side)
{
    UNROLL
    for (int j = 0; j < side; j++) {
        const int32_t pivot = reads_pivots(s->t) && j < s->n ? s->t->pivots[s->index * s->n + j] : j + 1;
        const bool is_bad = j < s->n && is_bad_row_number(pivot, s->n);
        s->pivots[j] = is_bad ? j : pivot - 1;
        s->info = is_bad && !s->info ? ORTHON_INFO_BAD_PIVOTS : s->info;
    }
}

INLINE void lu_step(system_state *s, int side, int j)
{
    real largest = pivot_size(s->a[j][j]);
    UNROLL
    for (int i = j + 1; i < side; i++) {
        s->pivots[j] = pivot_size(s->a[i][j]) > largest ? i : s->pivots[j];
        largest = larger(largest, pivot_size(s->a[i][j]));
    }
    UNROLL
    for (int i = j + 1; i < side; i++) {
        UNROLL
        for (int c = 0; c < side; c++) {
            const scalar displaced = s->a[j][c];
            s->a[j][c] = choose(s->pivots[j] == i, s->a[i][c], displaced);
            s->a[i][c] = choose(s->pivots[j] == i, displaced, s->a[i][c]);
        }
    }
    const divisor d = divisor_for(s->a[j][j]);
    UNROLL
    for (int i = j + 1; i < side; i++) {
        s->a[i][j] = quotient(s->a[i][j], d);
        UNROLL
        for (int c = j + 1; c < side; c++)
            s->a[i][c] = subtract_product(s->a[i][c], s->a[i][j], s->a[j][c]);
    }
}

INLINE void cholesky_step(system_state *s, int side, int j)
{
    long_pivot pivot = long_pivot_from(real_part(s->a[j][j]));
    UNROLL
    for (int c = 0; c < j; c++)
        pivot = less_square(pivot, s->a[j][c]);
    const pivot_root r = root_of_pivot(pivot.total);
    s->a[j][j] = from_real(r.root);
    UNROLL
    for (int i = j + 1; i < side; i++) {
        s->a[i][j] = scale(r.inverse, s->a[i][j]);
        UNROLL
        for (int c = j + 1; c < i; c++)
            s->a[i][c] = subtract_product(s->a[i][c], s->a[i][j], conjugate(s->a[c][j]));
    }
}

INLINE void store_factors(const system_state *s, int side, real poison)
{
    const bool is_lu = s->t->steps.factors == BY_LU;
    const real undo = over_binade(s->root_of_scale);
    UNROLL
    for (int e = 0; e < side * side; e++) {
        const scalar x = s->a[e / side][e % side];
        const real factor = !is_lu ? undo : e / side > e % side ? 1 : undo * undo;
        s->own[e] = scale(poison * factor, s->t->p.conjugated ? conjugate(x) : x);
    }
    move_tiles(s, &s->t->p.right, side, OUT_OF_TILE);
}

/* `column` is in the tile. The padding is left out, where an overflow would turn to NaN and spread. */
INLINE void solve_column(const system_state *s, int side, scalar *column, real factor)
{
    const system_steps steps = s->t->steps;
    scalar x[LARGE] = {zero()};
    UNROLL
    for (int j = 0; j < side; j++) {
        const scalar displaced = column[(ptrdiff_t)(j * side)];
        column[(ptrdiff_t)(j * side)] = column[(ptrdiff_t)(s->pivots[j] * side)];
        column[(ptrdiff_t)(s->pivots[j] * side)] = displaced;
    }
    UNROLL
    for (int i = 0; i < side; i++) {
        x[i] = scale(factor, column[(ptrdiff_t)(i * side)]);
        UNROLL
        for (int j = 0; j < i; j++)
            x[i] = steps.forward == NO_SWEEP ? x[i] : subtract_product(x[i], s->a[i][j], x[j]);
        if (steps.forward == FULL_SWEEP)
            x[i] = quotient(x[i], divisor_for(s->a[i][i]));
        x[i] = choose(i < s->n, x[i], zero());
    }
    const bool is_mirrored = steps.entries == LOWER_ENTRIES;
    UNROLL
    for (int i = side - 1; i >= 0; i--) {
        if (steps.backward != NO_SWEEP && i < s->n) {
            UNROLL
            for (int j = side - 1; j > i; j--)
                x[i] = subtract_product(x[i], is_mirrored ? conjugate(s->a[j][i]) : s->a[i][j], x[j]);
            x[i] = quotient(x[i], divisor_for(is_mirrored ? conjugate(s->a[i][i]) : s->a[i][i]));
        }
        column[(ptrdiff_t)(i * side)] = x[i];
    }
}

INLINE void solve_columns(const system_state *s, int side, real poison)
{
    finish_copies();
    warp_barrier();
    UNROLL_BY(1)
    for (int c = 0; c < s->t->p.left.columns; c++) {
        for (int i = 0; s->t->operation == ORTHON_INV && i < side; i++)
            s->own[i * side + c] = from_real(REAL(i == c));
        solve_column(s, side, s->own + c, poison * s->root_of_scale * s->root_of_scale);
    }
    move_tiles(s, &s->t->p.left, side, OUT_OF_TILE);
}

/* A thread past the end of the batch works on what its tile happens to hold, and stores nothing. */
INLINE void solve_in_registers(const task *t, int side)
{
    system_state s;
    s.t = t;
    s.n = (int)t->p.a.rows;
    s.first = (block_index() * block_warps() + warp_index()) * WARP;
    s.index = MIN(s.first + lane_index(), t->p.a.batch - 1);
    s.tiles = (scalar *)shared_memory() + (ptrdiff_t)(warp_index() * WARP * (side * side + 1));
    s.own = s.tiles + (ptrdiff_t)(lane_index() * (side * side + 1));
    load_matrix(&s, side);
    load_pivots(&s, side);
    if (t->b.columns > 0)
        move_tiles(&s, &t->b, side, INTO_TILE);

    UNROLL
    for (int j = 0; j < side; j++) {
        if (t->steps.factors == BY_LU && j < s.n - 1)
            lu_step(&s, side, j);
        if (t->steps.factors == BY_CHOLESKY && j < s.n)
            cholesky_step(&s, side, j);
        if (!s.info && !t->steps.is_determinant && j < s.n && is_bad_pivot(t, s.a[j][j]))
            s.info = j + 1;
    }
    const real poison = spoils_results(t, s.info) ? NOT_A_NUMBER : 1;
    if (t->p.right.rows > 0)
        store_factors(&s, side, poison);
    if (right_hand_sides(t) > 0)
        solve_columns(&s, side, poison);
    if (s.first + lane_index() >= t->p.a.batch)
        return;

    long_product det = {from_real(poison), 0};
    UNROLL
    for (int j = 0; j < side; j++) {
        if (t->steps.is_determinant && j < s.n)
            det = times_pivot(det, s.a[j][j], s.pivots[j] != j, 2 * exponent_of(s.root_of_scale));
        if (t->operation == ORTHON_LU_FACTOR && j < s.n)
            t->pivots[s.index * s.n + j] = MIN(s.pivots[j] + 1, s.n);
    }
    if (t->steps.is_determinant)
        store_determinant(t, s.index, real_part(det.fraction), imaginary_part(det.fraction), det.exponent);
    if (t->p.info)
        t->p.info[s.index] = s.info;
}

INLINE void solve_small(const task *t)
{
    solve_in_registers(t, SMALL);
}

KERNEL(small_kernel, solve_small, task, MAX_WARPS *WARP, 4);

#if !IS_COMPLEX
INLINE void solve_large(const task *t)
{
    solve_in_registers(t, LARGE);
}

KERNEL(large_kernel, solve_large, task, MAX_WARPS *WARP, 4);
#else
#define large_kernel small_kernel
#endif

bool TYPED(thread_system_fits)(const queue *, const task *t)
{
    return MAX(t->p.a.rows, right_hand_sides(t)) <= LARGE;
}

orthon_status TYPED(thread_system)(const queue *q, const task *t)
{
    const bool is_small = MAX(t->p.a.rows, right_hand_sides(t)) <= SMALL;
    const size_t entries = is_small ? SMALL * SMALL : LARGE * LARGE;
    const launch_shape shape =
        shape_for_warps(q, DIVIDE_UP(t->p.a.batch, WARP), MAX_WARPS, WARP * (entries + 1) * sizeof(scalar));
    return gpu_launch(q, is_small ? &small_kernel : &large_kernel, shape, t);
}
