/* The route `blocked`: QR of any shape. */
#include "gpu/routes/blocked.h"

#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/gemm.h"
#include "gpu/qr_launchers.h"

enum { MAX_SIDE = 1 << 30, MAX_OVERLAPPED_ROWS = 512 };

static int64_t words_bytes(const problem *p)
{
    return p->a.batch * pass_words(p->a.columns) * (int64_t)sizeof(uint32_t);
}

blocked_memory carve_blocked(const queue *q, const problem *p, arena scratch)
{
    blocked_memory m = {.words = arena_take(&scratch, words_bytes(p))};
    m.qr = plan_qr(q, scratch, &p->a, p->left.columns);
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
    const blocked_memory m = carve_blocked(q, p, (arena){nullptr, 0, 0});
    return qr_bytes(&m.qr);
}

static orthon_status pass(const queue *q, const problem *p, const blocked_memory *m, pass_job job)
{
    static pass_launcher *const launchers[] = {EACH_TYPE(qr_pass)};
    job.words = m->words;
    job.columns = p->a.columns;
    job.info = p->info;
    return launchers[p->a.type](q, &job);
}

orthon_status factor_blocked(const queue *q, const problem *p, const blocked_memory *m)
{
    orthon_view padded = m->qr.a;
    padded.rows = m->qr.is_relayed ? padded.rows : padded.column_stride;
    TRY(gpu_clear(q, m->words, (size_t)words_bytes(p)));
    TRY(pass(q, p, m, (pass_job){MEASURE_COLUMNS, padded, .source = p->a}));
    TRY(pass(q, p, m, (pass_job){SCALE_COLUMNS, padded, .source = p->a}));
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_OK;

    TRY(blocked_qr(q, &m->qr));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;
    return pass(q, p, m, (pass_job){FINISH_R, p->right, .source = m->qr.a});
}

/* Products take a square Q in slabs, of which the first has all that is not from I. */
orthon_status form_blocked(const queue *q, const problem *p, const blocked_memory *m, orthon_view corner)
{
    static pair_launcher *const copy[] = {EACH_TYPE(copy_view)};
    const bool is_direct = !m->qr.forms_by_products || suits_products(p->left);
    const int64_t width = m->qr.forms_by_products ? m->qr.x.columns : p->left.columns;
    reflection how = corner.rows ? BY_Q_ON_TOP : BY_Q_ON_DIAGONAL;
    TRY(prepare_q(q, &m->qr));
    for (int64_t first = 0; first < p->left.columns; first += width, how = BY_Q, corner.rows = 0) {
        const orthon_view slab =
            view_block(p->left, 0, first, p->a.rows, MIN(width, p->left.columns - first));
        const orthon_view x = is_direct ? slab : view_block(m->qr.x, 0, 0, slab.rows, slab.columns);
        TRY(pass(q, p, m, (pass_job){START_Q, x, corner, .first_column = (int)first}));
        TRY(form_q(q, &m->qr, how, x));
        if (!is_direct && !stops_before(p, STAGE_STORE))
            TRY(copy[x.type](q, &(view_pair){slab, x}));
    }
    return ORTHON_OK;
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    const blocked_memory m = carve_blocked(q, p, scratch);
    TRY(factor_blocked(q, p, &m));
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_OK;
    return form_blocked(q, p, &m, (orthon_view){});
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
    const char *obstacle = nullptr;
    const problem chunks[] = {first_chunk(p, chunk_matrices(&solver, p)),
                              last_chunk(p, chunk_matrices(&solver, p))};
    for (int i = 0; i < COUNT(chunks); i++) {
        const qr_plan plan = carve_blocked(q, &chunks[i], (arena){nullptr, 0, 0}).qr;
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
