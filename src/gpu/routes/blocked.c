/* The route `blocked`: QR of any shape. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/blocked_qr.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/gemm.h"
#include "gpu/qr_launchers.h"

enum { MAX_SIDE = 1 << 30, MAX_OVERLAPPED_ROWS = 512 };

typedef struct {
    uint32_t *magnitudes;
    qr_plan qr;
} memory;

static memory carve(const queue *q, const problem *p, arena scratch)
{
    const orthon_view *a = &p->a;
    memory m = {.magnitudes =
                    arena_take(&scratch, a->batch * (a->columns + 1) * (int64_t)sizeof *m.magnitudes)};
    m.qr = plan_qr(q, scratch, a, p->left.columns);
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
    return qr_bytes(&m.qr);
}

static orthon_status pass(const queue *q, const problem *p, const memory *m, pass_kind kind,
                          orthon_view target, orthon_view source)
{
    static pass_launcher *const launchers[] = {EACH_TYPE(qr_pass)};
    return launchers[p->a.type](q, &(pass_job){kind, target, source, m->magnitudes, p->a.columns, p->info});
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    static pair_launcher *const copy[] = {EACH_TYPE(copy_view)};
    const memory m = carve(q, p, scratch);
    const orthon_view x = m.qr.forms_by_products && !suits_products(p->left) ? m.qr.x : p->left;
    orthon_view padded = m.qr.a;
    padded.rows = m.qr.is_relayed ? padded.rows : padded.column_stride;
    TRY(gpu_clear(q, m.magnitudes, (size_t)(p->a.batch * (p->a.columns + 1)) * sizeof *m.magnitudes));
    TRY(pass(q, p, &m, MEASURE_COLUMNS, padded, p->a));
    TRY(pass(q, p, &m, SCALE_COLUMNS, padded, p->a));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    TRY(blocked_qr(q, &m.qr));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;

    if (p->wants_vectors)
        TRY(pass(q, p, &m, START_Q, x, m.qr.a));
    TRY(pass(q, p, &m, FINISH_R, p->right, m.qr.a));
    if (p->wants_vectors)
        TRY(form_q(q, &m.qr, x));
    if (stops_before(p, STAGE_STORE) || x.data == p->left.data)
        return ORTHON_OK;
    return copy[x.type](q, &(view_pair){p->left, x});
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, MAX_OVERLAPPED_ROWS};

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
    for (int i = 0; i < COUNT(chunks); i++) {
        const qr_plan plan = carve(q, &chunks[i], (arena){NULL, 0, 0}).qr;
        if (plan.panels || plan.forms_by_products)
            obstacle = gpu_products_obstacle();
    }
    return obstacle;
}

const route blocked_route = {
    .name = "blocked",
    .method = "Householder QR by a relay or by teams of the GPU's blocks, and for large matrices by products",
    .decompositions = 1U << QR,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};
