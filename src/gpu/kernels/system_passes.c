/* The load and store stages of large linear systems. A block has a tile of WARP × WARP entries, which it
 * reads along the source's smaller stride and writes along the target's. JUDGE has a block for each matrix.
 *
 * For LU, A and B are scaled as math/pivot.h says. For Cholesky, row and column i are scaled by a power of
 * two that takes their diagonal entry near 1. That is exact, and lets products have an error relative to
 * their largest terms. */
#include "core/view.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "gpu/system_launchers.h"
#include "math/pivot.h"

enum { WARPS = 8, EACH = WARP / WARPS };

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

/* The power of two near the root of A's diagonal entry i. */
INLINE real diagonal_root(const task *t, int64_t index, int64_t i)
{
    const orthon_view *a = &t->p.a;
    const scalar *entry = matrix_at(a, index) + MIN(i, a->rows - 1) * (a->row_stride + a->column_stride);
    return power_of_two((int)exponent_of(binade_of(absolute(real_part(*entry)))) / 2);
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
        of_row = diagonal_root(t, index, i);
        of_row = p->pass == LOAD_A ? over_binade(of_row) : of_row;
        of_column = p->pass == LOAD_A ? over_binade(diagonal_root(t, index, left + lane_index())) : 1;
    }
    if (p->pass >= STORE_FACTORS && spoils_results(t, p->m.info[index]))
        of_row = NOT_A_NUMBER;
    s->row_factors[lane_index()] = of_row;
    s->column_factors[lane_index()] = of_column;
    s->rows[lane_index()] =
        p->pass == LOAD_B && reads_pivots(t) ? row_before_exchanges(t->pivots + index * n, n, i) : i;
}

/* Entry (i, j) of the source as the task sees it, from its row `row`. */
INLINE scalar read_entry(const arguments *p, int64_t index, int i, int j, int row, uint32_t *magnitude)
{
    const task *t = &p->m.t;
    const bool is_of_a = p->pass == LOAD_A || p->pass == STORE_FACTORS;
    const entry_set entries = is_of_a ? t->steps.entries : ALL_ENTRIES;
    const bool is_outside = entries == LOWER_ENTRIES ? j > i : entries == UPPER_ENTRIES && j < i;
    if (is_outside || p->source.columns == 0 || (is_of_a && i == j && has_unit_triangle(t->steps)))
        return from_real(REAL(i == j));
    scalar x = matrix_at(&p->source, index)[row * p->source.row_stride + j * p->source.column_stride];
    if (i == j && t->steps.factors == BY_CHOLESKY)
        x = from_real(real_part(x));
    if (p->pass == LOAD_A && t->p.conjugated && t->steps.factors == NOT_FACTORED)
        x = conjugate(x);
    *magnitude = include_magnitude(*magnitude, x);
    return x;
}

INLINE void copy_tile(const arguments *p)
{
    tile_memory *s = (tile_memory *)shared_memory();
    const orthon_view *target = &p->target;
    const uint32_t across = (uint32_t)DIVIDE_UP(target->columns, WARP);
    const uint32_t down = (uint32_t)DIVIDE_UP(target->rows, WARP);
    const uint32_t strip = (uint32_t)block_index() / across;
    const int64_t index = strip / down;
    const int top = (int)(strip % down) * WARP;
    const int left = (int)((uint32_t)block_index() % across) * WARP;
    if (p->pass == RESCALE_A && root_of_scale(&p->m, index) == 1)
        return;
    if (warp_index() == 0)
        prepare_lines(p, s, index, top, left);
    block_barrier();

    uint32_t magnitude = 0;
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int i = rows_are_contiguous(&p->source) ? k * WARPS + warp_index() : lane_index();
        const int j = rows_are_contiguous(&p->source) ? lane_index() : k * WARPS + warp_index();
        if (top + i < target->rows && left + j < target->columns)
            s->tile[i][j] = read_entry(p, index, top + i, left + j, s->rows[i], &magnitude);
    }
    magnitude = block_max(magnitude, s->slots);
    if (p->pass == LOAD_A && thread_index() == 0)
        raise_to(&p->m.magnitudes[index], magnitude);

    const real undo = p->pass == STORE_FACTORS ? over_binade(root_of_scale(&p->m, index)) : 1;
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int i = rows_are_contiguous(target) ? k * WARPS + warp_index() : lane_index();
        const int j = rows_are_contiguous(target) ? lane_index() : k * WARPS + warp_index();
        const real factor = s->row_factors[i] * s->column_factors[j] * (left + j < top + i ? 1 : undo * undo);
        if (top + i < target->rows && left + j < target->columns)
            matrix_at(target, index)[(top + i) * target->row_stride + (left + j) * target->column_stride] =
                scale(factor, s->tile[i][j]);
    }
}

/* Finds the matrix's info, and its determinant. */
INLINE void judge(const system_memory *m)
{
    const task *t = &m->t;
    const int64_t index = block_index();
    const int n = (int)t->p.a.rows;
    const scalar *diagonal = matrix_at(&m->factors, index);
    const int64_t step = m->factors.row_stride + 1;
    uint32_t worst = 0; /* above n for a row number out of range, and otherwise counted from the end */
    for (int j = thread_index(); j < n; j += block_threads()) {
        if (!t->steps.is_determinant && is_bad_pivot(t, diagonal[j * step]))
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

KERNEL(copy_kernel, copy_tile, arguments, WARPS *WARP, 6);
KERNEL(judge_kernel, judge, system_memory, WARPS *WARP, 1);

orthon_status TYPED(pass_over_systems)(const queue *q, const system_memory *m, system_pass pass)
{
    const task *t = &m->t;
    if (pass == JUDGE)
        return gpu_launch(q, &judge_kernel, independent_blocks(m->a.batch, WARPS, WARPS * sizeof(uint32_t)),
                          m);
    const bool turns = t->steps.factors == BY_CHOLESKY;
    const orthon_view a = turns ? view_transposed(m->a) : m->a;
    const orthon_view factors = turns ? view_transposed(m->factors) : m->factors;
    const orthon_view sources[] = {t->p.a, a, t->b, a, factors, m->b};
    const orthon_view targets[] = {a, a, m->b, a, t->p.right, t->p.left};
    const arguments p = {*m, pass, sources[pass], targets[pass]};
    const int64_t tiles = p.target.batch * DIVIDE_UP(p.target.rows, WARP) * DIVIDE_UP(p.target.columns, WARP);
    return gpu_launch(q, &copy_kernel, independent_blocks(tiles, WARPS, sizeof(tile_memory)), &p);
}
