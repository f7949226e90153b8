/* X = T⁻¹ X for a triangle in shared memory, with no barrier between its steps. A team of lanes has two
 * columns of X, and each lane four of their rows. In a step, one lane solves with its diagonal block and
 * passes the result on, and the later lanes subtract their multiples, summed first: the roundings of equal
 * terms would add up otherwise.
 *
 * The launcher reverses an upper triangle into a lower one. The tile is column-major. What is not loaded
 * there reaches only rows that are not stored. */
#include "gpu/stages/eliminate.h"
#include "gpu/stages/tile.h"
#include "gpu/system_launchers.h"

enum { WARPS = 8, COLUMNS = 2 };

typedef struct {
    substitution_job job;
    int team_bits, pitch;
    int slab, slabs; /* the columns of a block, and the blocks of a matrix */
} arguments;

INLINE void load_triangle(const arguments *p, int64_t index, scalar *entries)
{
    const orthon_view *t = &p->job.triangle;
    const int n = (int)t->rows;
    const bool by_rows = rows_are_contiguous(t);
    const int64_t stride = by_rows ? t->column_stride : t->row_stride;
    const int64_t line_stride = by_rows ? t->row_stride : t->column_stride;
    const int pitch = by_rows ? p->pitch : 1;
    const int line_pitch = by_rows ? 1 : p->pitch;
    UNROLL_BY(1)
    for (int place = lane_index(); place < n; place += WARP) {
        const int first = warp_index() + (by_rows ? place - lane_index() : 0);
        const int end = by_rows ? n : place + 1;
        const scalar *from = matrix_at(t, index) + (place * stride + first * line_stride);
        scalar *to = entries + (place * pitch + first * line_pitch);
        UNROLL_BY(4)
        for (int line = first; line < end; line += WARPS) {
            start_copy(to, from, sizeof(scalar));
            from += WARPS * line_stride;
            to += (ptrdiff_t)(WARPS * line_pitch);
        }
    }
    finish_copies();
    block_barrier();
}

/* `own` is the lane's first row in the tile. */
INLINE void substitute(team t, const scalar *own, int pitch, int steps, bool divides, quad x[COLUMNS])
{
    divisor diagonal[QUAD];
    UNROLL
    for (int k = 0; k < QUAD; k++)
        diagonal[k] = divisor_for(divides ? own[(MIN(t.lane, steps - 1) * QUAD + k) * pitch + k] : zero());
    UNROLL_BY(1)
    for (int step = 0; step < steps; step++, own += (ptrdiff_t)(QUAD * pitch)) {
        quad block[QUAD]; /* by columns */
        UNROLL
        for (int k = 0; k < QUAD; k++)
            block[k] = *(const quad *)(own + (ptrdiff_t)(k * pitch));
        UNROLL
        for (int c = 0; c < COLUMNS; c++) {
            quad solved = x[c];
            UNROLL
            for (int k = 0; k < QUAD; k++) {
                if (divides)
                    solved.at[k] = quotient(solved.at[k], diagonal[k]);
                UNROLL
                for (int i = k + 1; i < QUAD; i++)
                    solved.at[i] = subtract_product(solved.at[i], block[k].at[i], solved.at[k]);
            }
            quad sums = {{zero()}};
            UNROLL
            for (int k = 0; k < QUAD; k++) {
                const scalar passed = from_lane(solved.at[k], step, t.lanes);
                UNROLL
                for (int i = 0; i < QUAD; i++)
                    sums.at[i] =
                        k ? add_product(sums.at[i], block[k].at[i], passed) : mul(block[k].at[i], passed);
            }
            UNROLL
            for (int i = 0; i < QUAD; i++)
                if (t.lane > step)
                    x[c].at[i] = add(x[c].at[i], negate(sums.at[i]));
            if (t.lane == step)
                x[c] = solved;
        }
    }
}

/* conj(T)⁻¹ X = conj(T⁻¹ conj(X)). */
INLINE void sweep_slab(const arguments *p, bool divides)
{
    const orthon_view *view = &p->job.x;
    const int n = (int)view->rows;
    const int index = (int)block_index() / p->slabs;
    const int first = (int)block_index() % p->slabs * p->slab;
    const int end = MIN(first + p->slab, (int)view->columns);
    const team t = join_team(p->team_bits, 0, 1);
    const int stride = COLUMNS * (WARPS * WARP >> p->team_bits);
    scalar *entries = (scalar *)shared_memory();
    load_triangle(p, index, entries);

    scalar *rows = matrix_at(view, index) + (int64_t)(t.lane * QUAD) * view->row_stride;
    UNROLL_BY(1)
    for (int left = first; left + COLUMNS * (warp_index() * WARP >> p->team_bits) < end; left += stride) {
        const int column = left + COLUMNS * t.number;
        quad x[COLUMNS];
        UNROLL
        for (int i = 0; i < QUAD * COLUMNS; i++) {
            const bool is_inside = t.lane * QUAD + i / COLUMNS < n && column + i % COLUMNS < end;
            const scalar entry =
                is_inside ? rows[i / COLUMNS * view->row_stride + column + i % COLUMNS] : zero();
            x[i % COLUMNS].at[i / COLUMNS] = p->job.is_conjugated ? conjugate(entry) : entry;
        }
        substitute(t, entries + (ptrdiff_t)(t.lane * QUAD), p->pitch, DIVIDE_UP(n, QUAD), divides, x);
        UNROLL
        for (int i = 0; i < QUAD * COLUMNS; i++) {
            const scalar entry = x[i % COLUMNS].at[i / COLUMNS];
            if (t.lane * QUAD + i / COLUMNS < n && column + i % COLUMNS < end)
                rows[i / COLUMNS * view->row_stride + column + i % COLUMNS] =
                    p->job.is_conjugated ? conjugate(entry) : entry;
        }
    }
}

INLINE void sweep_with_ones(const arguments *p)
{
    sweep_slab(p, false);
}

INLINE void sweep_with_diagonal(const arguments *p)
{
    sweep_slab(p, true);
}

KERNEL(unit_kernel, sweep_with_ones, arguments, WARPS *WARP, IS_COMPLEX ? 1 : 2);
KERNEL(dividing_kernel, sweep_with_diagonal, arguments, WARPS *WARP, IS_COMPLEX ? 1 : 2);

orthon_status TYPED(substitute)(const queue *q, const substitution_job *job)
{
    const int64_t n = job->x.rows;
    arguments p = {as_lower(*job), bits_for(DIVIDE_UP(n, QUAD)), 0, 0, 0};
    p.pitch = (QUAD << p.team_bits) + PACK;
    const int64_t at_once = (int64_t)COLUMNS * (WARPS * WARP >> p.team_bits);
    const int64_t rounds = DIVIDE_UP(job->x.columns, at_once);
    const int64_t filling = DIVIDE_UP((int64_t)4 * q->gpu.multiprocessors, job->x.batch);
    p.slab = (int)(at_once * DIVIDE_UP(rounds, filling));
    p.slabs = (int)DIVIDE_UP(job->x.columns, p.slab);
    const size_t bytes = sizeof(scalar) * (size_t)(p.pitch * ROUND_UP(n, QUAD));
    return gpu_launch(q, job->kind == UNIT_SWEEP ? &unit_kernel : &dividing_kernel,
                      independent_blocks(job->x.batch * p.slabs, WARPS, bytes), &p);
}
