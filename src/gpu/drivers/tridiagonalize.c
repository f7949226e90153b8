/* A matrix is reduced in panels from memory until the rest fits in the GPU's registers, and from then on by
 * ever smaller teams that hold it. */
#include "gpu/drivers/tridiagonalize.h"

#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/drivers/reduction.h"

static const resident_class *const classes[] = {EACH_RESIDENT_CLASS(&resident)};

/* Fitted to timings of every team on an H100, of which nine in ten are within 8%. */
static const resident_costs costs[TYPE_COUNT] = {
    {{0.20, 0.46, 0.82}, 0.17, 0.9e-4, 0.0016, 0.004, 0.012, 0.016, 0.05},
    {{0.23, 0.55, 1.03}, 0.19, 1.4e-4, 0.0027, 0.012, 0.017, 0.026, 0.07},
    {{0.19, 0.47, 0.95}, 0.15, 1.9e-4, 0.0061, 0.012, 0.027, 0.038, 0.06},
    {{0.10, 0.52, 0.87}, 0.20, 1.4e-4, 0.0003, 0.073, 0.072, 0.054, 0.10},
};

/* A team in a grid has room for fewer than a block's rows more than its matrix has. */
static int64_t mail_bytes(const orthon_view *matrices, int)
{
    return matrices->batch * 4 * (matrices->rows + (int64_t)RESIDENT_WARPS * WARP) *
           element_bytes(matrices->type);
}

static const resident_method method = {classes, COUNT(classes), costs, mail_bytes};

typedef struct {
    panel_job panel;
    void *products;
    void *mail;
} memory;

bool tridiagonalize_needs_products(const queue *q, int64_t type, int64_t n)
{
    return n > resident_limit(q, &method, type);
}

static memory carve(const queue *q, const orthon_view *a, bool has_panels, arena *scratch)
{
    memory m = {.mail = arena_take(scratch, mail_bytes(a, 0))};
    if (!has_panels)
        return m;
    const int64_t strips = DIVIDE_UP(a->rows * element_bytes(a->type), STRIP_BYTES);
    m.panel.panel = arena_take_matrices(scratch, a->type, a->device, 1, a->rows, (int64_t)3 * PANEL_STEPS);
    m.panel.column_sums = arena_take_matrices(scratch, a->type, a->device, 1, a->rows, strips);
    m.panel.row_sums =
        arena_take(scratch, (strips + (int64_t)q->gpu.multiprocessors * PANEL_WARPS) * STRIP_BYTES);
    m.panel.x = arena_take(scratch, strips * STRIP_BYTES);
    m.panel.numbers =
        arena_take(scratch, (2 * PANEL_STEPS + q->gpu.multiprocessors) * element_bytes(a->type));
    m.panel.arrivals = arena_take(scratch, sizeof(uint32_t));
    m.products = gemm_take(scratch);
    return m;
}

size_t tridiagonalize_bytes(const queue *q, const orthon_view *matrices)
{
    arena counter = {nullptr, 0, 0};
    carve(q, matrices, tridiagonalize_needs_products(q, matrices->type, matrices->rows), &counter);
    return counter.used;
}

static orthon_status reduce_panels(const queue *q, reduction one, int64_t panels, const memory *m)
{
    static panel_launcher *const launchers[] = {EACH_TYPE(tridiagonal_panel)};
    panel_job job = m->panel;
    job.r = one;
    TRY(gpu_clear(q, job.arrivals, sizeof *job.arrivals));
    for (; job.earlier_panels < panels; job.earlier_panels++) {
        TRY(launchers[one.matrix.type](q, &job));
        job.r = reduction_after(&job.r, PANEL_STEPS);
        const int64_t rows = job.r.matrix.rows;
        const orthon_view u_w = view_block(job.panel, PANEL_STEPS, 0, rows, (int64_t)2 * PANEL_STEPS);
        const orthon_view w_u =
            view_block(job.panel, PANEL_STEPS, PANEL_STEPS, rows, (int64_t)2 * PANEL_STEPS);
        TRY(gemm(q, job.r.matrix, SUBTRACT, plain(u_w), adjoint_of(w_u), m->products));
    }
    return ORTHON_OK;
}

orthon_status tridiagonalize(const queue *q, const reduction *r, arena scratch)
{
    const int64_t excess = r->matrix.rows - resident_limit(q, &method, r->matrix.type);
    const int64_t panels = DIVIDE_UP(MAX(excess, 0), PANEL_STEPS);
    const memory m = carve(q, &r->matrix, panels > 0, &scratch);
    for (int64_t index = 0; panels > 0 && index < r->matrix.batch; index++)
        TRY(reduce_panels(q, reduction_slice(r, index, 1), panels, &m));
    return reduce_resident(q, &method, reduction_after(r, panels * PANEL_STEPS), m.mail);
}
