/* LU of large matrices of any shape. One relay takes the whole matrix, or else a panel at a time, and a sweep
 * and a product then update the rest. */
#include "gpu/drivers/systems.h"

/* The emulator's build has narrow panels. */
#ifndef LARGE_PANEL
#define LARGE_PANEL 512
#endif

static lu_layout layout_from(const queue *q, const orthon_view *a, int64_t first)
{
    static lu_planner *const planners[] = {EACH_TYPE(lay_out_lu)};
    return planners[a->type](q, a->batch, a->rows - first);
}

/* A relay's arithmetic is slow beside that of products, and is hidden only while most of its slabs are on the
 * GPU at once. */
static int64_t panel_width(const queue *q, int64_t batch, lu_layout layout, int64_t left)
{
    enum { WAVES = 4 };
    const int64_t for_one = (int64_t)(q->gpu.multiprocessors - 1) / layout.blocks * layout.width;
    const int64_t at_once = for_one / batch;
    if (layout.blocks > 1 && !layout.in_cluster)
        return MIN(LARGE_PANEL, for_one);
    if (layout.depth == 1 && left <= MIN(WAVES * at_once, MIN(4 * LARGE_PANEL, MAX_LU_COLUMNS)))
        return left;
    const int64_t least = MAX(LARGE_PANEL / 4, WARP);
    const int64_t width = MAX(MIN(ROUND_UP(WAVES * at_once, least), LARGE_PANEL), least);
    return left <= width + least / 2 ? left : width;
}

static lu_panel panel_from(const queue *q, const orthon_view *a, int64_t first, arena *scratch)
{
    const int64_t word = sizeof(int32_t);
    const int64_t steps = MIN(a->rows, a->columns);
    lu_panel p = {.a = *a, .first = (int)first, .pivot_count = steps, .layout = layout_from(q, a, first)};
    p.count = (int)MIN(panel_width(q, a->batch, p.layout, steps - first), steps - first);
    const int64_t columns = a->batch * ROUND_UP((int64_t)p.count, 4);
    const int64_t messages = (int64_t)2 * DIVIDE_UP(p.count, p.layout.width) * p.layout.blocks;
    p.l = arena_take(scratch, columns * p.layout.slots * element_bytes(a->type));
    p.sources = arena_take(scratch, a->batch * (a->rows - first) * word);
    p.targets = arena_take(scratch, columns * word);
    p.chosen = arena_take(scratch, columns * p.layout.blocks * word);
    p.counts = arena_take(scratch, lu_counts(&p) * word);
    p.mail =
        arena_take(scratch, messages * (int64_t)lu_message_scalars(p.layout.width) * element_bytes(a->type));
    return p;
}

bool lu_fits(const queue *q, const orthon_view *a)
{
    return layout_from(q, a, 0).workers > 0;
}

size_t lu_bytes(const queue *q, const orthon_view *a)
{
    size_t bytes = 0;
    for (int64_t first = 0; first < MIN(a->rows, a->columns);) {
        arena counter = {nullptr, 0, 0};
        const int64_t count = panel_from(q, a, first, &counter).count;
        if (count < a->columns)
            gemm_take(&counter);
        bytes = MAX(bytes, counter.used);
        first += count;
    }
    return bytes;
}

/* U12 = L11⁻¹ A12 and A22 -= L21 U12, in the columns from `begin` to before `end`. */
static orthon_status update(const queue *q, const lu_panel *p, int64_t begin, int64_t end, void *products)
{
    if (p->count == 0 || begin == end)
        return ORTHON_OK;
    const int64_t top = p->first + p->count;
    const orthon_view l11 = view_block(p->a, p->first, p->first, p->count, p->count);
    const orthon_view u12 = view_block(p->a, p->first, begin, p->count, end - begin);
    TRY(sweep_by_halves(q, &(substitution_job){l11, u12, UNIT_SWEEP, false, false}, products));
    if (top == p->a.rows)
        return ORTHON_OK;
    return subtract_exact_product(q, view_block(p->a, top, begin, p->a.rows - top, u12.columns),
                                  plain(view_block(p->a, top, p->first, p->a.rows - top, p->count)), u12,
                                  products);
}

/* The columns beyond the next panel are updated beside its relay, which is queued first, as its teams must
 * find room. A graph has the same work in one queue. */
static orthon_status update_and_factor(const queue *q, const lu_panel *done, const lu_panel *next,
                                       int64_t end, void *products)
{
    static lu_launcher *const launchers[] = {EACH_TYPE(relay_lu)};
    const bool looks_ahead = next->layout.in_cluster && end - next->first >= (int64_t)4 * next->count;
    const bool forks = looks_ahead && !gpu_is_capturing(q);
    const int64_t far = looks_ahead ? next->first + next->count : end;
    queue side = *q;
    TRY(update(q, done, next->first, far, products));
    if (forks)
        TRY(gpu_fork(q, &side));
    orthon_status status = launchers[next->a.type](q, next);
    if (status == ORTHON_OK)
        status = update(&side, done, far, end, products);
    const orthon_status joined = forks ? gpu_join(q, &side) : ORTHON_OK;
    return status != ORTHON_OK ? status : joined;
}

orthon_status factor_lu(const queue *q, const system_memory *m, arena scratch)
{
    static lu_launcher *const settlers[] = {EACH_TYPE(settle_rows)};
    const orthon_view *a = &m->a;
    lu_panel done = {.a = *a};
    void *products = nullptr;
    while (done.first + done.count < MIN(a->rows, a->columns)) {
        arena memory = scratch;
        lu_panel next = panel_from(q, a, done.first + done.count, &memory);
        next.a = m->b.columns > 0 ? m->both : *a;
        next.pivots = m->pivots;
        products = next.count < a->columns ? gemm_take(&memory) : nullptr;
        TRY(update_and_factor(q, &done, &next, a->columns, products));
        TRY(settlers[a->type](q, &next));
        done = next;
    }
    return update(q, &done, done.first + done.count, a->columns, products);
}
