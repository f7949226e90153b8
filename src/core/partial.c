#include "core/partial.h"

#include <inttypes.h>

#include "composed/entries.h"
#include "core/status.h"
#include "core/view.h"

bool is_partial_operation(orthon_operation operation)
{
    return operation >= ORTHON_PARTIAL_EIGH && operation <= ORTHON_PARTIAL_SVDVALS;
}

orthon_operation whole_operation(orthon_operation operation)
{
    static const orthon_operation wholes[] = {ORTHON_EIGH, ORTHON_SVD_THIN, ORTHON_EIGVALSH, ORTHON_SVDVALS};
    return is_partial_operation(operation) ? wholes[operation - ORTHON_PARTIAL_EIGH] : operation;
}

static int64_t all_values(const problem *p)
{
    return MIN(p->a.rows, p->a.columns);
}

orthon_status narrow_problem(problem *p, int64_t first, int64_t count)
{
    if (first < 0 || count < 0 || first > all_values(p) - count)
        return FAIL(ORTHON_BAD_ARGUMENT,
                    "%" PRId64 " values from number %" PRId64 " on are asked for, but a has %" PRId64, count,
                    first, all_values(p));
    p->skipped = (int)first;
    p->values.rows = count;
    p->left.columns = MIN(p->left.columns, count);
    p->right.rows = MIN(p->right.rows, count);
    return ORTHON_OK;
}

static bool lacks_vectors(const problem *p)
{
    return p->wants_vectors && p->left.columns < all_values(p);
}

bool is_partial(const problem *p)
{
    return p->kind <= SVD && (p->values.rows < all_values(p) || lacks_vectors(p));
}

static orthon_view take_result(arena *scratch, const orthon_view *like, int64_t rows, int64_t columns)
{
    void *memory = arena_take(scratch, like->batch * rows * columns * element_bytes(like->type));
    orthon_view view = orthon_row_major(memory, like->type, like->device, like->batch, rows, columns);
    tame_unused_strides(&view);
    return view;
}

/* The problem with all its values, and unless it `stays_narrow` with all its vectors. */
static problem widen(arena *scratch, const problem *p, bool stays_narrow)
{
    const int64_t k = all_values(p);
    problem wide = *p;
    if (p->values.rows < k)
        wide.values = take_result(scratch, &p->values, k, 1);
    if (stays_narrow && lacks_vectors(p))
        return wide;
    wide.skipped = 0;
    if (lacks_vectors(p))
        wide.left = take_result(scratch, &p->left, p->a.rows, k);
    if (lacks_vectors(p) && p->kind == SVD)
        wide.right = take_result(scratch, &p->right, k, p->a.columns);
    return wide;
}

problem whole_problem(const problem *p)
{
    return widen(&(arena){nullptr, 0, 0}, p, false);
}

static bool narrows(const route *r, const problem *p)
{
    return r->narrows_from > 0 && all_values(p) >= r->narrows_from && p->left.columns > 0;
}

static int64_t chunk_of(const route *r, const problem *p)
{
    const bool has_vectors = lacks_vectors(p) && !narrows(r, p);
    const int64_t rows = has_vectors ? p->a.rows + (p->kind == SVD ? p->a.columns : 0) : 1;
    return even_chunk(p, rows * all_values(p) * element_bytes(p->a.type));
}

static size_t own_bytes(const route *r, const queue *q, const problem *wide)
{
    return r->workspace ? r->workspace(q, wide) : 0;
}

static size_t chunk_bytes(const route *r, const queue *q, problem chunk)
{
    arena counter = {nullptr, 0, 0};
    const problem wide = widen(&counter, &chunk, narrows(r, &chunk));
    return counter.used + own_bytes(r, q, &wide);
}

size_t partial_bytes(const route *r, const queue *q, const problem *p)
{
    const int64_t count = chunk_of(r, p);
    const size_t bytes[] = {chunk_bytes(r, q, first_chunk(p, count)),
                            chunk_bytes(r, q, last_chunk(p, count))};
    return MAX(bytes[0], bytes[1]);
}

static orthon_status copy_part(const queue *q, orthon_view part, orthon_view wide, int64_t row,
                               int64_t column)
{
    if (part.data == wide.data || view_is_empty(&part))
        return ORTHON_OK;
    return run_entries(q, part.type,
                       &(entry_job){COPY, part, .x = view_block(wide, row, column, part.rows, part.columns)});
}

static orthon_status run_chunk(const route *r, const queue *q, const problem *p, arena scratch)
{
    const problem wide = widen(&scratch, p, narrows(r, p));
    const size_t wanted = own_bytes(r, q, &wide); /* which the affinity mask may have raised */
    arena rest = {wanted ? scratch.memory + scratch.used : nullptr, MIN(wanted, scratch.size - scratch.used),
                  0};
    TRY(r->run(q, &wide, &rest));
    TRY(copy_part(q, p->values, wide.values, p->skipped, 0));
    TRY(copy_part(q, p->left, wide.left, 0, p->skipped));
    return copy_part(q, p->right, wide.right, 0, 0);
}

orthon_status run_partial(const route *r, const queue *q, const problem *p, arena scratch)
{
    const int64_t count = chunk_of(r, p);
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const problem chunk = problem_slice(p, first, MIN(count, p->a.batch - first));
        TRY(run_chunk(r, q, &chunk, scratch));
    }
    return ORTHON_OK;
}
