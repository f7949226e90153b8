/* The load and store stages of large linear systems. A block has a tile of WARP × WARP entries, which it
 * reads along the source's smaller stride and writes along the target's. The triangle of A that is not read
 * stays unwritten, and JUDGE has a block for each matrix.
 *
 * A and B are scaled as math/pivot.h says. */
#include "core/view.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "gpu/system_launchers.h"
#include "math/pivot.h"

enum { WARPS = 4, EACH = WARP / WARPS, JUDGING_WARPS = 32 };

typedef struct {
    system_memory m;
    system_pass pass;
    orthon_view source, target;
} arguments;

typedef struct {
    scalar tile[WARP][WARP + 1];
    real row_factors[WARP], column_factors[WARP];
    int rows[WARP]; /* of the source */
    uint32_t slots[WARPS];
} tile_memory;

INLINE real root_of_scale(const system_memory *m, int64_t index)
{
    return m->t.steps.factors == BY_LU ? root_of_system_scale(from_top_word(m->magnitudes[index])) : 1;
}

/* By the first warp. */
INLINE void prepare_lines(const arguments *p, tile_memory *s, int64_t index, int top, int left)
{
    const task *t = &p->m.t;
    const int n = (int)t->p.a.rows;
    const int i = top + lane_index();
    const real root = p->pass == LOAD_A ? 1 : root_of_scale(&p->m, index);
    real of_row = p->pass == RESCALE_A || p->pass == LOAD_B ? root * root : 1;
    real of_column = 1;
    if (t->steps.factors == BY_CHOLESKY) {
        of_row = over_binade(diagonal_root(t, index, i));
        of_column = over_binade(diagonal_root(t, index, left + lane_index()));
    }
    if (p->pass >= STORE_FACTORS && spoils_results(t, p->m.info[index]))
        of_row = NOT_A_NUMBER;
    s->row_factors[lane_index()] = of_row;
    s->column_factors[lane_index()] = of_column;
    s->rows[lane_index()] =
        p->pass == LOAD_B && reads_pivots(t) ? row_before_exchanges(t->pivots + index * n, n, i) : i;
}

/* A thread's entries of a tile are (i + k · down, j + k · across). */
typedef struct {
    int i, j, down, across;
    int count; /* within the matrix */
} walk;

INLINE walk walk_along(const orthon_view *view, int rows, int columns)
{
    const bool by_rows = rows_are_contiguous(view);
    const int lines = lane_index() < (by_rows ? columns : rows) ? (by_rows ? rows : columns) : 0;
    const walk w = {by_rows ? warp_index() : lane_index(), by_rows ? lane_index() : warp_index(),
                    by_rows ? WARPS : 0, by_rows ? 0 : WARPS, (lines - warp_index() + WARPS - 1) / WARPS};
    return w;
}

/* Only tiles on the diagonal and those of the identity have entries that differ from the source's. */
INLINE scalar as_task_sees(const arguments *p, scalar x, int below_diagonal)
{
    const system_steps steps = p->m.t.steps;
    if (p->pass == LOAD_B || (below_diagonal == 0 && has_unit_triangle(steps)))
        return from_real(REAL(below_diagonal == 0));
    if (steps.entries == LOWER_ENTRIES ? below_diagonal < 0
                                       : steps.entries == UPPER_ENTRIES && below_diagonal > 0)
        return zero();
    return below_diagonal == 0 && steps.factors == BY_CHOLESKY ? from_real(real_part(x)) : x;
}

/* Returns the magnitude of this thread's entries. */
INLINE uint32_t read_tile(const arguments *p, tile_memory *s, int64_t index, int top, int left, walk w)
{
    const task *t = &p->m.t;
    const orthon_view *source = &p->source;
    const bool is_exchanged = p->pass == LOAD_B && reads_pivots(t);
    const bool is_changed = top == left && (p->pass == LOAD_A || source->columns == 0);
    const bool conjugates = p->pass == LOAD_A && t->p.conjugated && t->steps.factors == NOT_FACTORED;
    const int count = source->columns == 0 ? 0 : w.count;
    const int64_t step = w.down * source->row_stride + w.across * source->column_stride;
    int64_t at = index * source->batch_stride + (top + w.i) * source->row_stride +
                 (left + w.j) * source->column_stride;
    scalar x[EACH];
    UNROLL
    for (int k = 0; k < EACH; k++, at += step) {
        const int i = w.i + k * w.down;
        const int64_t moved = is_exchanged ? (s->rows[i] - top - i) * source->row_stride : 0;
        x[k] = k < count ? ((const scalar *)source->data)[at + moved] : zero();
    }
    if (is_changed) {
        UNROLL
        for (int k = 0; k < EACH; k++)
            x[k] = k < w.count ? as_task_sees(p, x[k], w.i - w.j + k * (w.down - w.across)) : zero();
    }
    uint32_t magnitude = 0;
    UNROLL
    for (int k = 0; k < EACH; k++) {
        magnitude = include_magnitude(magnitude, x[k]);
        s->tile[w.i + k * w.down][w.j + k * w.across] = conjugates ? conjugate(x[k]) : x[k];
    }
    return magnitude;
}

INLINE void copy_tile(const arguments *p, int64_t index, int top, int left)
{
    tile_memory *s = (tile_memory *)shared_memory();
    const orthon_view *target = &p->target;
    const entry_set entries = p->pass == LOAD_A ? p->m.t.steps.entries : ALL_ENTRIES;
    if (entries == LOWER_ENTRIES ? left > top : entries == UPPER_ENTRIES && left < top)
        return;
    const int rows = MIN((int)target->rows - top, WARP);
    const int columns = MIN((int)target->columns - left, WARP);
    if (warp_index() == 0)
        prepare_lines(p, s, index, top, left);
    if (p->pass == LOAD_B)
        block_barrier();
    const uint32_t magnitude =
        block_max(read_tile(p, s, index, top, left, walk_along(&p->source, rows, columns)), s->slots);
    if (p->pass == LOAD_A && thread_index() == 0)
        raise_to(&p->m.magnitudes[index], magnitude);

    const real undo = p->pass == STORE_FACTORS ? over_binade(root_of_scale(&p->m, index)) : 1;
    const walk w = walk_along(target, rows, columns);
    const int64_t step = w.down * target->row_stride + w.across * target->column_stride;
    int64_t at = index * target->batch_stride + (top + w.i) * target->row_stride +
                 (left + w.j) * target->column_stride;
    UNROLL
    for (int k = 0; k < EACH; k++, at += step) {
        const int i = w.i + k * w.down;
        const int j = w.j + k * w.across;
        const real factor = s->row_factors[i] * s->column_factors[j] * (left + j < top + i ? 1 : undo * undo);
        if (k < w.count)
            ((scalar *)target->data)[at] = scale(factor, s->tile[i][j]);
    }
}

/* RESCALE_A has rarely anything to do, so there a block has a whole strip of tiles. */
INLINE void copy_tiles(const arguments *p)
{
    const uint32_t across = (uint32_t)DIVIDE_UP(p->target.columns, WARP);
    const uint32_t down = (uint32_t)DIVIDE_UP(p->target.rows, WARP);
    const uint32_t strip = p->pass == RESCALE_A ? (uint32_t)block_index() : (uint32_t)block_index() / across;
    uint32_t column = p->pass == RESCALE_A ? 0 : (uint32_t)block_index() % across;
    if (p->pass == RESCALE_A && root_of_scale(&p->m, strip / down) == 1)
        return;
    UNROLL_BY(1)
    for (;;) {
        copy_tile(p, strip / down, (int)(strip % down) * WARP, (int)column * WARP);
        if (p->pass != RESCALE_A || ++column == across)
            return;
        block_barrier();
    }
}

/* Finds the matrix's info, and its determinant. */
INLINE void judge(const system_memory *m)
{
    const task *t = &m->t;
    const int64_t index = block_index();
    const int n = (int)MIN(t->p.a.rows, t->p.a.columns);
    const scalar *diagonal = matrix_at(&m->a, index);
    const int64_t step = m->a.row_stride + m->a.column_stride;
    uint32_t worst = 0; /* above n for a row number out of range, and otherwise counted from the end */
    for (int j = thread_index(); j < n; j += block_threads()) {
        if (!t->steps.is_determinant && !has_unit_triangle(t->steps) && is_bad_pivot(t, diagonal[j * step]))
            worst = MAX(worst, (uint32_t)(n - j));
        if (reads_pivots(t) && is_bad_row_number(t->pivots[index * n + j], n))
            worst = UINT32_MAX;
    }
    worst = block_max(worst, (uint32_t *)shared_memory());
    if (thread_index() > 0)
        return;
    const int info = !is_finite_magnitude(m->magnitudes[index]) ? ORTHON_INFO_NOT_FINITE
                     : worst == UINT32_MAX                      ? ORTHON_INFO_BAD_PIVOTS
                     : worst > 0                                ? n - (int)worst + 1
                                                                : ORTHON_INFO_OK;
    m->info[index] = info;
    if (t->steps.is_determinant)
        store_determinant_of(t, index, diagonal, step, m->pivots + index * n, root_of_scale(m, index), info);
}

KERNEL(copy_kernel, copy_tiles, arguments, WARPS *WARP, IS_COMPLEX ? 6 : 10);
KERNEL(judge_kernel, judge, system_memory, JUDGING_WARPS *WARP, 1);

orthon_status TYPED(pass_over_systems)(const queue *q, const system_memory *m, system_pass pass)
{
    const task *t = &m->t;
    const int judges = (int)MIN(DIVIDE_UP(m->a.rows, 2 * (int64_t)WARP), JUDGING_WARPS);
    if (pass == JUDGE)
        return gpu_launch(q, &judge_kernel,
                          independent_blocks(m->a.batch, judges, sizeof(uint32_t[JUDGING_WARPS])), m);
    const orthon_view sources[] = {t->p.a, m->a, t->b, m->a, m->a, m->b};
    const orthon_view targets[] = {m->a, m->a, m->b, m->a, t->p.right, t->p.left};
    const arguments p = {*m, pass, sources[pass], targets[pass]};
    const int64_t tiles = p.target.batch * DIVIDE_UP(p.target.rows, WARP) *
                          (pass == RESCALE_A ? 1 : DIVIDE_UP(p.target.columns, WARP));
    return gpu_launch(q, &copy_kernel, independent_blocks(tiles, WARPS, sizeof(tile_memory)), &p);
}
