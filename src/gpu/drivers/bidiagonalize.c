/* A matrix is reduced in panels from memory until the rest fits in the GPU's registers, and from then on by
 * ever smaller teams that hold it. */
#include "gpu/drivers/bidiagonalize.h"

#include "core/view.h"
#include "gpu/drivers/gemm.h"
#include "gpu/drivers/reduction.h"

static const resident_class *const classes[] = {EACH_BIDIAGONAL_CLASS(&resident_bidiagonal)};

/* Fitted to timings of every team on an H100, of which nine in ten are within 15%. */
static const resident_costs costs[TYPE_COUNT] = {
    {{0.62, 1.05, 1.91}, 0.09, 0.00054, 0.0011, 0.011, 0.013, 0, 0.04},
    {{0.67, 1.25, 2.23}, 0.17, 0.00052, 0.0056, 0, 0.0015, 0.067, 0.04},
    {{0.76, 1.49, 2.68}, 0.09, 0.00067, 0.012, 0.0012, 0, 0, 0.04},
    {{0.70, 1.36, 2.34}, 0.24, 0.00088, 0.023, 0, 0.042, 0, 0.08},
};

static int64_t mail_bytes(const orthon_view *matrices, int blocks)
{
    return matrices->batch * relay_bytes(matrices->rows * element_bytes(matrices->type), blocks);
}

static const resident_method method = {classes, COUNT(classes), costs, mail_bytes};

typedef struct {
    void *mail;
    bidiagonal_panel_job panel;
    size_t cleared_bytes; /* from the panel's first terms on */
    void *products;
    int64_t panels;
} memory;

bool bidiagonalize_needs_products(const queue *q, int64_t type, int64_t n)
{
    return n > resident_limit(q, &method, type);
}

/* The most mail that a stage for m × m matrices has. */
static int64_t most_mail_bytes(const queue *q, const orthon_view *a, int64_t m)
{
    const resident_plan plan = plan_resident(q, &method, a->type, a->batch, m);
    int64_t bytes = 0;
    for (const resident_stage *stage = plan.stages; stage < plan.stages + plan.count; stage++) {
        const orthon_view wave = {.type = a->type, .batch = stage->wave, .rows = m};
        if (stage->shape.kind == IN_GRID)
            bytes = MAX(bytes, mail_bytes(&wave, stage->shape.blocks));
        m -= stage->shape.steps;
    }
    return bytes;
}

static memory carve(const queue *q, const orthon_view *a, arena *scratch)
{
    const int64_t excess = a->rows - resident_limit(q, &method, a->type);
    memory m = {.panels = DIVIDE_UP(MAX(excess, 0), PANEL_STEPS)};
    m.mail = arena_take(scratch, most_mail_bytes(q, a, a->rows - m.panels * PANEL_STEPS));
    if (m.panels == 0)
        return m;
    const int64_t blocks = q->gpu.multiprocessors;
    m.panel.sums = arena_take_matrices(scratch, a->type, a->device, 1, a->rows, blocks);
    m.products = gemm_take(scratch);
    const size_t before = scratch->used;
    for (int side = 0; side < 2; side++)
        m.panel.terms[side] =
            arena_take_matrices(scratch, a->type, a->device, 1, (int64_t)2 * PANEL_STEPS, a->rows);
    m.panel.x = arena_take(scratch, a->column_stride * element_bytes(a->type));
    m.panel.numbers = arena_take(scratch, (2 + blocks * 4 * PANEL_STEPS) * element_bytes(a->type));
    m.panel.arrivals = arena_take(scratch, sizeof(uint32_t));
    m.cleared_bytes = scratch->used - before;
    return m;
}

size_t bidiagonalize_bytes(const queue *q, const orthon_view *matrices)
{
    arena counter = {nullptr, 0, 0};
    carve(q, matrices, &counter);
    return counter.used;
}

static orthon_status reduce_panels(const queue *q, reduction one, const memory *m)
{
    static bidiagonal_panel_launcher *const launchers[] = {EACH_TYPE(bidiagonal_panel)};
    bidiagonal_panel_job job = m->panel;
    job.r = one;
    for (int64_t panel = 0; panel < m->panels; panel++) {
        TRY(gpu_clear(q, job.terms[0].data, m->cleared_bytes));
        TRY(launchers[one.matrix.type](q, &job));
        job.r = reduction_after(&job.r, PANEL_STEPS);
        orthon_view terms[2];
        for (int side = 0; side < 2; side++)
            terms[side] =
                view_block(job.terms[side], 0, PANEL_STEPS, job.terms[side].rows, job.r.matrix.rows);
        TRY(gemm(q, job.r.matrix, SUBTRACT, plain(view_transposed(terms[OF_COLUMNS])), plain(terms[OF_ROWS]),
                 m->products));
    }
    return ORTHON_OK;
}

orthon_status bidiagonalize(const queue *q, const reduction *r, arena scratch)
{
    const memory m = carve(q, &r->matrix, &scratch);
    for (int64_t index = 0; m.panels > 0 && index < r->matrix.batch; index++)
        TRY(reduce_panels(q, reduction_slice(r, index, 1), &m));
    return reduce_resident(q, &method, reduction_after(r, m.panels * PANEL_STEPS), m.mail);
}
