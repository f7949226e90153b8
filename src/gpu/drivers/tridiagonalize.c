/* A matrix is reduced in panels from memory until the rest fits in the GPU's registers, and from then on by
 * ever smaller teams that hold it. */
#include "gpu/drivers/tridiagonalize.h"

#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/drivers/resident_plan.h"

typedef struct {
    panel_job panel;
    void *products;
    void *mail;
} memory;

bool tridiagonalize_needs_products(const queue *q, int64_t type, int64_t n)
{
    return n > resident_limit(q, type);
}

/* A team in a grid has room for fewer than a block's rows more than its matrix has. */
static int64_t mail_bytes(const orthon_view *matrices)
{
    return matrices->batch * 4 * (matrices->rows + (int64_t)RESIDENT_WARPS * WARP) * element_bytes(matrices->type);
}

static memory carve(const queue *q, const orthon_view *a, bool has_panels, arena *scratch)
{
    memory m = {.mail = arena_take(scratch, mail_bytes(a))};
    if (!has_panels)
        return m;
    const int64_t strips = DIVIDE_UP(a->rows * element_bytes(a->type), STRIP_BYTES);
    m.panel.panel = arena_take_matrices(scratch, a->type, a->device, 1, a->rows, (int64_t)3 * PANEL_STEPS);
    m.panel.column_sums = arena_take_matrices(scratch, a->type, a->device, 1, a->rows, strips);
    m.panel.row_sums = arena_take(scratch, (strips + (int64_t)q->gpu.multiprocessors * PANEL_WARPS) * STRIP_BYTES);
    m.panel.x = arena_take(scratch, strips * STRIP_BYTES);
    m.panel.numbers = arena_take(scratch, (2 * PANEL_STEPS + q->gpu.multiprocessors) * element_bytes(a->type));
    m.panel.arrivals = arena_take(scratch, sizeof(uint32_t));
    m.products = gemm_take(scratch);
    return m;
}

size_t tridiagonalize_bytes(const queue *q, const orthon_view *matrices)
{
    arena counter = {NULL, 0, 0};
    carve(q, matrices, tridiagonalize_needs_products(q, matrices->type, matrices->rows), &counter);
    return counter.used;
}

static orthon_view past(orthon_view view, int64_t rows, int64_t columns)
{
    return view_is_empty(&view) ? view : view_block(view, rows, columns, view.rows - rows, view.columns - columns);
}

/* What is left after so many steps. */
static reduction after(const reduction *r, int64_t steps)
{
    return (reduction){past(r->matrix, steps, steps),
                       past(r->band, 0, steps),
                       {past(r->q.vectors, steps, steps), past(r->q.gammas, steps, 0)}};
}

static reduction slice(const reduction *r, int64_t first, int64_t count)
{
    return (reduction){view_slice(r->matrix, first, count),
                       view_slice(r->band, first, count),
                       {view_slice(r->q.vectors, first, count), view_slice(r->q.gammas, first, count)}};
}

static orthon_status reduce_panels(const queue *q, reduction one, int64_t panels, const memory *m)
{
    static panel_launcher *const launchers[] = {EACH_TYPE(tridiagonal_panel)};
    panel_job job = m->panel;
    job.r = one;
    TRY(gpu_clear(q, job.arrivals, sizeof *job.arrivals));
    for (; job.earlier_panels < panels; job.earlier_panels++) {
        TRY(launchers[one.matrix.type](q, &job));
        job.r = after(&job.r, PANEL_STEPS);
        const int64_t rows = job.r.matrix.rows;
        const orthon_view u_w = view_block(job.panel, PANEL_STEPS, 0, rows, (int64_t)2 * PANEL_STEPS);
        const orthon_view w_u = view_block(job.panel, PANEL_STEPS, PANEL_STEPS, rows, (int64_t)2 * PANEL_STEPS);
        TRY(gemm(q, job.r.matrix, SUBTRACT, plain(u_w), adjoint_of(w_u), m->products));
    }
    return ORTHON_OK;
}

static orthon_status reduce_resident(const queue *q, reduction r, void *mail)
{
    const int64_t batch = r.matrix.batch;
    const resident_plan plan = plan_resident(q, r.matrix.type, batch, r.matrix.rows);
    for (const resident_stage *stage = plan.stages; stage < plan.stages + plan.count; stage++) {
        for (int64_t first = 0; first < batch; first += stage->wave) {
            const resident_job job = {slice(&r, first, MIN(stage->wave, batch - first)), stage->shape, mail};
            if (stage->shape.kind == IN_GRID)
                TRY(gpu_clear(q, mail, (size_t)mail_bytes(&job.r.matrix)));
            TRY(stage->tiles->launch(q, &job));
        }
        r = after(&r, stage->shape.steps);
    }
    return ORTHON_OK;
}

orthon_status tridiagonalize(const queue *q, const reduction *r, arena scratch)
{
    const int64_t excess = r->matrix.rows - resident_limit(q, r->matrix.type);
    const int64_t panels = DIVIDE_UP(MAX(excess, 0), PANEL_STEPS);
    const memory m = carve(q, &r->matrix, panels > 0, &scratch);
    for (int64_t index = 0; panels > 0 && index < r->matrix.batch; index++)
        TRY(reduce_panels(q, slice(r, index, 1), panels, &m));
    return reduce_resident(q, after(r, panels * PANEL_STEPS), m.mail);
}
