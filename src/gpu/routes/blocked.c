/* The route `blocked`: QR of any shape. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/blocked_qr.h"
#include "gpu/drivers/chunks.h"
#include "gpu/products.h"

enum { MAX_SIDE = 1 << 30 };

typedef struct {
    uint32_t *magnitudes;
    qr_job qr;
    qr_needs needs;
    orthon_view x; /* where Q is formed */
    arena rest;
} memory;

static memory carve(const queue *q, const problem *p, arena scratch)
{
    const orthon_view *a = &p->a;
    memory m = {.x = p->left};
    m.magnitudes = arena_take(&scratch, a->batch * (a->columns + 1) * (int64_t)sizeof *m.magnitudes);
    m.qr = (qr_job){take_qr_matrices(&scratch, a->type, q->device, a->batch, a->rows, a->columns), a->rows,
                    p->left.columns};
    m.needs = blocked_qr_needs(&m.qr);
    if (p->wants_vectors && !m.needs.takes_any_q)
        m.x = take_qr_matrices(&scratch, a->type, q->device, a->batch, a->rows, p->left.columns);
    m.rest = scratch;
    return m;
}

/* Short sides count as the workspace pads them. */
static int64_t matrix_bytes(const problem *p)
{
    const int64_t columns = ROUND_UP(MAX(p->a.columns, p->left.columns), PITCH_ELEMENTS);
    return p->a.rows * columns * element_bytes(p->a.type);
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    const memory m = carve(q, p, (arena){NULL, 0, 0});
    return m.rest.used + m.needs.bytes;
}

static orthon_status pass(const queue *q, const problem *p, const memory *m, pass_kind kind,
                          orthon_view target, orthon_view source)
{
    static pass_launcher *const launchers[] = {EACH_TYPE(qr_pass)};
    return launchers[p->a.type](q, &(pass_job){kind, target, source, m->magnitudes, p->a.columns, p->info});
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    const memory m = carve(q, p, scratch);
    const orthon_view factored = view_block(m.qr.a, 0, 0, p->a.rows, p->a.columns);
    TRY(gpu_clear(q, m.magnitudes, (size_t)(p->a.batch * (p->a.columns + 1)) * sizeof *m.magnitudes));
    TRY(pass(q, p, &m, MEASURE_COLUMNS, m.qr.a, p->a));
    TRY(pass(q, p, &m, SCALE_COLUMNS, m.qr.a, p->a));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    TRY(blocked_qr(q, &m.qr, m.rest));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;

    if (p->wants_vectors) {
        TRY(pass(q, p, &m, START_Q, m.x, factored));
        TRY(form_q(q, &m.qr, m.x, m.rest));
    }
    if (stops_before(p, STAGE_STORE))
        return ORTHON_OK;

    if (m.x.data != p->left.data)
        TRY(pass(q, p, &m, COPY, p->left, m.x));
    return pass(q, p, &m, FINISH_R, p->right, factored);
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, 0};

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

static const char *refusal(const queue *q, const problem *p)
{
    if (MIN(p->a.rows, p->a.columns) < 1 || MAX(p->a.rows, p->a.columns) > MAX_SIDE)
        return "each side must be 1 to 2^30";
    const char *obstacle = NULL;
    const problem chunks[] = {first_chunk(p, chunk_matrices(&solver, p)),
                              last_chunk(p, chunk_matrices(&solver, p))};
    for (int i = 0; i < COUNT(chunks); i++)
        if (carve(q, &chunks[i], (arena){NULL, 0, 0}).needs.needs_products)
            obstacle = gpu_products_obstacle();
    return obstacle;
}

const route blocked_route = {
    .name = "blocked",
    .method = "Householder QR by a relay of the GPU's blocks, and for long columns by trees of panels",
    .decompositions = 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};
