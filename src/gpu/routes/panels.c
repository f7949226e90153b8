/* The route `panels`: linear systems of any size on the GPU, in relays of blocks, and for the largest with
 * products between those (drivers/systems.h). */
#include "core/route.h"
#include "gpu/drivers/systems.h"
#include "gpu/products.h"

/* A few right-hand sides are swept with the caller's factors, where they lie. */
static bool copies_a(const task *t)
{
    return t->steps.factors != NOT_FACTORED || t->p.left.columns == 0 || !has_few_columns(&t->p.left);
}

static system_memory carve(const task *t, arena *scratch)
{
    const orthon_view *a = &t->p.a;
    const int64_t words = a->batch * (int64_t)sizeof(int32_t);
    const int64_t of_a = copies_a(t) ? ROUND_UP(a->columns, PITCH_ELEMENTS) : 0;
    system_memory m = {.t = *t, .a = *a};
    m.b = m.both = view_transposed(
        arena_take_matrices(scratch, a->type, a->device, a->batch, of_a + right_hand_sides(t), a->rows));
    m.b.columns = right_hand_sides(t);
    if (scratch->memory && m.b.columns > 0)
        m.b = view_block(m.both, 0, of_a, a->rows, m.b.columns);
    if (copies_a(t)) {
        m.a = m.both;
        m.a.columns = a->columns;
    }
    int32_t *pivots = arena_take(scratch, a->rows * words);
    int32_t *info = arena_take(scratch, words);
    m.pivots = t->pivots ? t->pivots : pivots;
    m.info = t->p.info ? t->p.info : info;
    m.magnitudes = arena_take(scratch, words);
    return m;
}

static orthon_status sweep_both_ways(const queue *q, const system_memory *m, arena scratch)
{
    const system_steps steps = m->t.steps;
    uint32_t *magnitudes = copies_a(&m->t) ? nullptr : m->magnitudes;
    substitution_job job = {m->a, m->b, steps.forward, false, !copies_a(&m->t) && m->t.p.conjugated};
    if (job.kind != NO_SWEEP)
        TRY(sweep(q, job, magnitudes, scratch));
    job.kind = steps.backward;
    job.is_upper = true;
    if (steps.entries == LOWER_ENTRIES) {
        job.triangle = view_transposed(job.triangle);
        job.is_conjugated = !job.is_conjugated;
    }
    return job.kind == NO_SWEEP ? ORTHON_OK : sweep(q, job, magnitudes, scratch);
}

static orthon_status solve_chunk(const queue *q, const task *t, arena scratch)
{
    const system_memory m = carve(t, &scratch);
    if (t->steps.factors == BY_CHOLESKY)
        return factor_cholesky(q, &m, scratch);
    TRY(gpu_clear(q, m.magnitudes, sizeof *m.magnitudes * (size_t)m.a.batch));
    if (copies_a(t))
        TRY(system_pass_over(q, &m, LOAD_A));
    if (m.b.columns > 0)
        TRY(system_pass_over(q, &m, LOAD_B));
    if (t->steps.factors == BY_LU) {
        TRY(system_pass_over(q, &m, RESCALE_A));
        TRY(factor_lu(q, &m, scratch));
    }
    if (m.b.columns > 0)
        TRY(sweep_both_ways(q, &m, scratch));
    TRY(system_pass_over(q, &m, JUDGE));
    if (t->p.right.rows > 0)
        return system_pass_over(q, &m, STORE_FACTORS);
    return m.b.columns > 0 ? system_pass_over(q, &m, STORE_X) : ORTHON_OK;
}

/* Relays are slow to start and to end, so they take four times the usual chunk. */
static int64_t chunk_of(const problem *p)
{
    const int64_t columns = ROUND_UP(p->a.columns + right_hand_sides(task_of(p)), PITCH_ELEMENTS);
    return even_chunk(p, ROUND_UP(p->a.rows, WARP) * columns * element_bytes(p->a.type) / 4);
}

static const char *refusal(const queue *q, const problem *p)
{
    const factoring factors = task_of(p)->steps.factors;
    if (MIN(p->a.rows, p->a.columns) < 1 || MAX(MAX(p->a.rows, p->a.columns), p->left.columns) > 1 << 30)
        return "the matrix must have 1 to 2^30 rows and columns, and at most as many right-hand sides";
    if (factors == BY_LU && !lu_fits(q, &p->a))
        return "a panel of the matrix does not fit in the GPU's registers";
    return factors == BY_CHOLESKY && !cholesky_needs_products(&p->a) ? nullptr : gpu_products_obstacle();
}

static size_t chunk_bytes(const queue *q, const problem *p, problem chunk)
{
    task t = *task_of(p);
    t.p = chunk;
    arena counter = {nullptr, 0, 0};
    const system_memory m = carve(&t, &counter);
    const size_t of_factors = t.steps.factors == BY_CHOLESKY ? cholesky_bytes(&m.a)
                              : t.steps.factors == BY_LU     ? lu_bytes(q, &m.a)
                                                             : 0;
    arena_take(&counter, (int64_t)MAX(of_factors, m.b.columns > 0 ? sweep_bytes(&m.b) : 0));
    return counter.used;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    const size_t first = chunk_bytes(q, p, first_chunk(p, chunk_of(p)));
    const size_t last = chunk_bytes(q, p, last_chunk(p, chunk_of(p)));
    return MAX(first, last);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    const int64_t count = chunk_of(p);
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const task chunk = task_slice(task_of(p), first, MIN(count, p->a.batch - first));
        TRY(solve_chunk(q, &chunk, *scratch));
    }
    return ORTHON_OK;
}

const route panels_route = {
    .name = "panels",
    .method = "Elimination on the GPU by relays of blocks, with products between large panels",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};
