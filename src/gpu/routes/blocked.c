/* The route `blocked`: QR of any shape. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/blocked_qr.h"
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
    m.qr = (qr_job){take_qr_matrices(&scratch, a->type, q->device, a->batch, a->rows, a->columns), a->rows, p->left.columns};
    m.needs = blocked_qr_needs(&m.qr);
    if (p->wants_vectors && !m.needs.takes_any_q)
        m.x = take_qr_matrices(&scratch, a->type, q->device, a->batch, a->rows, p->left.columns);
    m.rest = scratch;
    return m;
}

/* Short sides count as the workspace pads them. */
static int64_t chunk_of(const problem *p)
{
    const int64_t columns = ROUND_UP(MAX(p->a.columns, p->left.columns), PITCH_ELEMENTS);
    return even_chunk(p, p->a.rows * columns * element_bytes(p->a.type));
}

/* The last chunk may be smaller, and so go another way. */
static qr_needs needs_of(const queue *q, const problem *p)
{
    const int64_t count = chunk_of(p);
    const int64_t batches[] = {count, (MAX(p->a.batch, 1) - 1) % count + 1};
    qr_needs needs = {0, false, false};
    for (int i = 0; i < COUNT(batches); i++) {
        problem chunk = *p;
        chunk.a.batch = batches[i];
        const memory m = carve(q, &chunk, (arena){NULL, 0, 0});
        needs.bytes = MAX(needs.bytes, m.rest.used + m.needs.bytes);
        needs.needs_products |= m.needs.needs_products;
    }
    return needs;
}

static const char *refusal(const queue *q, const problem *p)
{
    if (MIN(p->a.rows, p->a.columns) < 1 || MAX(p->a.rows, p->a.columns) > MAX_SIDE)
        return "each side must be 1 to 2^30";
    return needs_of(q, p).needs_products ? gpu_products_obstacle() : NULL;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return needs_of(q, p).bytes;
}

static orthon_status pass(const queue *q, const problem *p, const memory *m, pass_kind kind, orthon_view target, orthon_view source)
{
    static pass_launcher *const launchers[] = {EACH_TYPE(qr_pass)};
    return launchers[p->a.type](q, &(pass_job){kind, target, source, m->magnitudes, p->a.columns, p->info});
}

static orthon_status solve_chunk(const queue *q, const problem *p, const memory *m)
{
    const orthon_view factored = view_block(m->qr.a, 0, 0, p->a.rows, p->a.columns);
    TRY(gpu_clear(q, m->magnitudes, (size_t)(p->a.batch * (p->a.columns + 1)) * sizeof *m->magnitudes));
    TRY(pass(q, p, m, MEASURE_COLUMNS, m->qr.a, p->a));
    TRY(pass(q, p, m, SCALE_COLUMNS, m->qr.a, p->a));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    TRY(blocked_qr(q, &m->qr, m->rest));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;

    if (p->wants_vectors) {
        TRY(pass(q, p, m, START_Q, m->x, factored));
        TRY(form_q(q, &m->qr, m->x, m->rest));
    }
    if (stops_before(p, STAGE_STORE))
        return ORTHON_OK;

    if (m->x.data != p->left.data)
        TRY(pass(q, p, m, COPY, p->left, m->x));
    return pass(q, p, m, FINISH_R, p->right, factored);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    const int64_t count = chunk_of(p);
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const problem chunk = problem_slice(p, first, MIN(count, p->a.batch - first));
        const memory m = carve(q, &chunk, *scratch);
        TRY(solve_chunk(q, &chunk, &m));
    }
    return ORTHON_OK;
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
