/* Steps of a composed function, with a thread for each of a few entries. Neighbours go along the smaller
 * stride. Several small steps share a launch: a block then takes whole matrices through all of them. */
#include "gpu/stages/tile.h"
#include "math/entry_rules.h"

enum { WARPS = 8, BLOCKS = 3 };

typedef struct {
    entry_list list;
    int64_t matrices; /* of a block */
    int64_t parts;    /* blocks that share a matrix */
} arguments;

typedef struct {
    int64_t index, line, place;
} position;

/* A thread's way through a target, which takes no divisions. */
typedef struct {
    position at, step;
    int64_t end, lines, length;
    bool by_rows;
} tour;

INLINE position position_of(const tour *t, int64_t number)
{
    const int64_t lines = number / t->length;
    const position p = {lines / t->lines, lines % t->lines, number % t->length};
    return p;
}

INLINE tour tour_of(const arguments *p, const orthon_view *target)
{
    const int64_t first = block_index() / p->parts * p->matrices;
    tour t;
    t.by_rows = rows_are_contiguous(target);
    t.length = t.by_rows ? target->columns : target->rows;
    t.lines = t.by_rows ? target->rows : target->columns;
    t.end = MIN(first + p->matrices, target->batch);
    t.step = position_of(&t, p->parts * block_threads());
    t.at = position_of(&t, block_index() % p->parts * block_threads() + thread_index());
    t.at.index += first;
    return t;
}

INLINE void advance(tour *t)
{
    const bool ends_line = t->at.place + t->step.place >= t->length;
    const bool ends_matrix = t->at.line + t->step.line + ends_line >= t->lines;
    t->at.place += t->step.place - (ends_line ? t->length : 0);
    t->at.line += t->step.line + ends_line - (ends_matrix ? t->lines : 0);
    t->at.index += t->step.index + ends_matrix;
}

INLINE int64_t row_at(const tour *t)
{
    return t->by_rows ? t->at.line : t->at.place;
}

INLINE int64_t column_at(const tour *t)
{
    return t->by_rows ? t->at.place : t->at.line;
}

/* These two rules go over whole inputs, so they have several loads in flight. */
INLINE void pass_over_input(const entry_job *job, tour t)
{
    enum { TOGETHER = 4 };
    while (t.at.index < t.end) {
        tour behind = t;
        scalar x[TOGETHER];
        UNROLL
        for (int k = 0; k < TOGETHER; k++, advance(&t))
            x[k] =
                entry_of(&job->x, job->conjugates_x, MIN(t.at.index, t.end - 1), row_at(&t), column_at(&t));
        UNROLL
        for (int k = 0; k < TOGETHER; k++, advance(&behind)) {
            const int64_t at = offset_of(&job->target, behind.at.index, row_at(&behind), column_at(&behind));
            if (behind.at.index < t.end && job->rule == COPY)
                ((scalar *)job->target.data)[at] = scale(scale_of(job, behind.at.index), x[k]);
            else if (behind.at.index < t.end && is_huge(job, x[k]))
                ((volatile int32_t *)job->target.data)[at] = 1;
        }
    }
}

INLINE void compute_own_entries(const arguments *p, const entry_job *job)
{
    tour t = tour_of(p, &job->target);
    const bool is_plain = !job->is_hermitian && !job->only && job->values.columns == 0;
    if (is_plain && (job->rule == COPY || job->rule == HUGE_ENTRY)) {
        pass_over_input(job, t);
        return;
    }
    UNROLL_BY(1)
    for (; t.end > t.at.index; advance(&t))
        compute_entry(job, t.at.index, row_at(&t), column_at(&t));
}

INLINE void compute_steps(const arguments *p)
{
    UNROLL_BY(1)
    for (int i = 0; i < p->list.count; i++) {
        compute_own_entries(p, &p->list.jobs[i]);
        block_barrier();
    }
}

KERNEL(entry_kernel, compute_steps, arguments, WARPS *WARP, BLOCKS);

orthon_status TYPED(entries_on_gpu)(const queue *q, const entry_list *list)
{
    enum { THREADS = WARPS * WARP, MOST_ENTRIES = 32 * THREADS };
    const int64_t batch = list->jobs[0].target.batch;
    const int64_t resident = (int64_t)BLOCKS * q->gpu.multiprocessors;
    int64_t entries = 1;
    for (int i = 0; i < list->count; i++)
        entries = MAX(entries, list->jobs[i].target.rows * list->jobs[i].target.columns);
    arguments p = {*list, MAX(MIN(DIVIDE_UP(batch, resident), MOST_ENTRIES / entries), 1), 1};
    if (list->count == 1 && p.matrices == 1)
        p.parts = MAX(MIN(DIVIDE_UP(entries, THREADS), resident / batch), DIVIDE_UP(entries, MOST_ENTRIES));
    return gpu_launch(q, &entry_kernel, independent_blocks(DIVIDE_UP(batch, p.matrices) * p.parts, WARPS, 0),
                      &p);
}
