/* The route `jacobi` for device arrays: two-sided Jacobi for eigh, and one-sided Jacobi for the SVD. That
 * ends with orthogonal columns in A V. U is their Q, which unlike the normalized columns is orthonormal at
 * any rank.
 *
 * A large tall matrix is first tried as A = Q R, with the sweeps on R, and A V = Q (R V). Where that has cost
 * relative accuracy, the sweeps on A itself follow, and for the other matrices their kernel returns at once.
 */
#include "core/parameters.h"
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/part.h"
#include "gpu/jacobi_launchers.h"
#include "gpu/products.h"
#include "gpu/routes/blocked.h"

/* Of a chunk. The emulator's build lowers it. */
#ifndef QR_FIRST_BYTES
#define QR_FIRST_BYTES (1 << 20)
#endif

/* Up to here the square of a lifted matrix's norm is a float, and a crew's arrivals are an int. */
enum { MAX_COLUMNS = 32768, MAX_ROWS = 1 << 30 };
constexpr int64_t MAX_ELEMENTS = (int64_t)1 << 34;

static bool is_whole(const problem *p)
{
    return p->a.rows <= SWEPT_SIZE || p->a.columns == 0;
}

/* Slices of the SVD cost a barrier in each step, and each is read by all the others. eigh has the barrier
 * anyway, and wants a block for every tile or two. */
static int64_t useful_slices(const jacobi_job *job)
{
    enum { SLICE_BYTES = 384, LEAST_SLICES = 4, FEW_SLICES = 8, LONG_SLICE_BYTES = 2048 };
    if (job->p.kind == EIGH)
        return MAX(1 + job->p.wants_vectors, job->pairs / 2);
    const int64_t bytes = job->w.rows * element_bytes(job->w.type);
    return bytes / SLICE_BYTES < LEAST_SLICES
               ? 1
               : MAX(MIN(bytes / SLICE_BYTES, FEW_SLICES), bytes / LONG_SLICE_BYTES);
}

static void share_out(const queue *q, jacobi_job *job)
{
    const int available = (int)MAX(q->gpu.multiprocessors / job->w.batch, 1);
    const int64_t useful = useful_slices(job);
    job->slices = (int)MAX(MIN(useful, available / job->pairs), 1);
    job->blocks = job->slices * DIVIDE_UP(job->pairs, DIVIDE_UP(job->pairs, available));

    /* Two smaller blocks share a multiprocessor, and one has its products done while the other sweeps. */
    job->warps = job->w.batch > q->gpu.multiprocessors ? JACOBI_WARPS / 2 : JACOBI_WARPS;
}

static jacobi_job plan_blocked(const queue *q, const problem *p, arena *scratch)
{
    const orthon_view *a = &p->a;
    const bool is_eigh = p->kind == EIGH;
    jacobi_job job = {.p = *p,
                      .a_rows = (int)ROUND_UP(a->rows, is_eigh ? SWEPT_SIZE : TILE_ROWS),
                      .pairs = (int)DIVIDE_UP(a->columns, SWEPT_SIZE)};
    const int64_t v_rows = p->wants_vectors ? ROUND_UP(a->columns, TILE_ROWS) : 0;
    job.w = arena_take_matrices(scratch, a->type, q->device, a->batch, job.a_rows + v_rows,
                                is_eigh ? job.a_rows : a->columns);
    share_out(q, &job);
    job.keys = arena_take(scratch, a->batch * a->columns * element_bytes(real_type(a->type)));
    job.states = arena_take(scratch, a->batch * (int64_t)sizeof *job.states);
    const int64_t pairs = a->batch * job.pairs;
    if (is_eigh) {
        const int64_t wide_bytes = a->type == real_type(a->type) ? sizeof(double) : 2 * sizeof(double);
        job.rotations = arena_take(scratch, 2 * pairs * SWEPT_SIZE * SWEPT_SIZE * wide_bytes);
        job.is_rotated = arena_take(scratch, 2 * pairs * (int64_t)sizeof *job.is_rotated);
    } else if (job.slices > 1) {
        job.grams = arena_take(scratch, pairs * job.slices * GRAM_ENTRIES * element_bytes(a->type));
    }
    return job;
}

static bool needs_qr(const problem *p)
{
    return p->kind == SVD && p->wants_vectors && p->a.columns > 0;
}

/* A V is factored where U goes. Returns where the workspace ends. */
static size_t plan_last_qr(const queue *q, const problem *p, part *qr, arena scratch)
{
    const int64_t n = p->a.columns;
    const orthon_view rotated = p->left.data ? view_block(p->left, 0, 0, p->a.rows, n) : p->a;
    void *r = arena_take(&scratch, p->a.batch * n * n * element_bytes(p->a.type));
    qr->p = problem_for(ORTHON_QR_REDUCED, &rotated);
    qr->p.left = p->left;
    qr->p.right = orthon_row_major(r, p->a.type, q->device, p->a.batch, n, n);
    return plan_part(q, qr, scratch);
}

static bool tries_qr_first(const problem *p)
{
    const orthon_view *a = &p->a;
    return a->columns > SWEPT_SIZE && a->rows >= 4 * a->columns &&
           a->batch * a->rows * a->columns * element_bytes(a->type) >= QR_FIRST_BYTES;
}

typedef struct {
    problem qr;
    blocked_memory blocked;
    verdict_job verdict;
    arena sweeping;
    size_t bytes;
} first_try;

static orthon_view take_squares(arena *scratch, const orthon_view *a)
{
    return arena_take_matrices(scratch, a->type, a->device, a->batch, a->columns, a->columns);
}

/* The verdicts outlive it, and are taken from the caller's arena. They need V, even for the values alone. */
static first_try plan_first_try(const queue *q, const problem *p, arena *lasting)
{
    const orthon_view *a = &p->a;
    first_try t = {.qr = problem_for(p->wants_vectors ? ORTHON_QR_REDUCED : ORTHON_QR_R, a)};
    t.verdict.is_settled = arena_take(lasting, a->batch * (int64_t)sizeof *t.verdict.is_settled);
    arena scratch = *lasting;
    t.verdict.squares = arena_take(&scratch, a->batch * a->columns * (int64_t)sizeof *t.verdict.squares);
    problem *square = &t.verdict.square;
    *square = *p;
    square->wants_vectors = true;
    square->a = t.qr.right = take_squares(&scratch, a);
    if (p->wants_vectors) {
        t.qr.left = p->left;
        t.qr.left.columns = a->columns;
    }
    t.blocked = carve_blocked(q, &t.qr, scratch);
    t.sweeping = t.blocked.qr.between;
    if (!p->wants_vectors)
        square->right = take_squares(&t.sweeping, a);

    /* R V lies past all that is in use from its store on. */
    arena last = t.sweeping;
    plan_blocked(q, square, &last);
    const size_t ends[] = {forming_bytes(&t.blocked.qr), qr_bytes(&t.blocked.qr)};
    last.used = MAX(last.used, ends[0]);
    square->left = take_squares(&last, a);
    t.bytes = MAX(last.used, ends[1]);
    return t;
}

static int64_t matrix_bytes(const problem *p)
{
    const int64_t rows = is_whole(p) ? p->a.columns : ROUND_UP(p->a.rows, SWEPT_SIZE);
    return MAX(rows * p->a.columns, 1) * element_bytes(p->a.type);
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    const arena empty = {nullptr, 0, 0};
    arena sweeping = empty;
    const size_t trying = tries_qr_first(p) ? plan_first_try(q, p, &sweeping).bytes : 0;
    if (!is_whole(p))
        plan_blocked(q, p, &sweeping);
    part qr;
    const size_t factoring = needs_qr(p) ? plan_last_qr(q, p, &qr, empty) : 0;
    return MAX(trying, MAX(sweeping.used, factoring));
}

static orthon_status rotate(const queue *q, const problem *p, const uint32_t *is_settled, arena scratch)
{
    static launcher *const whole[] = {EACH_TYPE(jacobi_whole)};
    static jacobi_launcher *const blocked[] = {EACH_TYPE(jacobi_blocked)};
    if (is_whole(p))
        return whole[p->a.type](q, p);
    jacobi_job job = plan_blocked(q, p, &scratch);
    job.is_settled = is_settled;
    TRY(gpu_clear(q, job.states, (size_t)p->a.batch * sizeof *job.states));
    return blocked[p->a.type](q, &job);
}

static orthon_status rotate_after_qr(const queue *q, const problem *p, arena scratch)
{
    static verdict_launcher *const judge[] = {EACH_TYPE(judge_qr_first)};
    const first_try t = plan_first_try(q, p, &scratch);
    const problem *square = &t.verdict.square;
    TRY(factor_blocked(q, &t.qr, &t.blocked));
    TRY(rotate(q, square, nullptr, t.sweeping));
    if (stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    TRY(judge[p->a.type](q, &t.verdict));
    if (p->wants_vectors)
        TRY(form_blocked(q, &t.qr, &t.blocked, square->left));
    return rotate(q, p, t.verdict.is_settled, scratch);
}

/* Split products are accurate only next to their largest entries. */
static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    queue exact = *q;
    exact.parameters |= WITHOUT_HALVES;
    TRY(tries_qr_first(p) ? rotate_after_qr(&exact, p, scratch) : rotate(q, p, nullptr, scratch));
    if (!needs_qr(p) || stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    part qr;
    plan_last_qr(q, p, &qr, scratch);
    return run_part(&exact, qr);
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, 0};

static bool needs_products(const queue *q, problem chunk)
{
    arena counter = {nullptr, 0, 0};
    if (!needs_qr(&chunk))
        return tries_qr_first(&chunk) && plan_first_try(q, &chunk, &counter).blocked.qr.panels > 0;
    part qr;
    plan_last_qr(q, &chunk, &qr, counter);
    return !qr.by || tries_qr_first(&chunk);
}

static const char *refusal(const queue *q, const problem *p)
{
    if (p->a.columns > MAX_COLUMNS || p->a.rows > MAX_ROWS || p->a.rows * p->a.columns > MAX_ELEMENTS)
        return "the shorter side must be at most 32768, the longer at most 2^30, and their product at most "
               "2^34";
    const int64_t count = chunk_matrices(&solver, p);
    const bool multiplies =
        needs_products(q, first_chunk(p, count)) || needs_products(q, last_chunk(p, count));
    return multiplies ? gpu_products_obstacle() : nullptr;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return chunks_workspace(&solver, q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return solve_chunks(&solver, q, p, *scratch);
}

const route jacobi_route = {
    .name = "jacobi",
    .method = "Jacobi rotations on the GPU, above 32 rows in blocks on the matrix units",
    .decompositions = 1U << EIGH | 1U << SVD,
    .arrays = ON_GPU,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
};
