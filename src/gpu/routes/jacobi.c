/* The route `jacobi` for device arrays: two-sided Jacobi for eigh, and one-sided Jacobi for the SVD. That
 * ends with orthogonal columns in A V. U is their Q, which unlike the normalized columns is orthonormal at
 * any rank. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/drivers/chunks.h"
#include "gpu/drivers/part.h"
#include "gpu/jacobi_launchers.h"
#include "gpu/products.h"

/* Up to here the square of a lifted matrix's norm is a float, and a crew's arrivals are an int. */
enum { MAX_COLUMNS = 32768, MAX_ROWS = 1 << 30 };
static const int64_t MAX_ELEMENTS = (int64_t)1 << 34;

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
static size_t plan_qr(const queue *q, const problem *p, part *qr, arena scratch)
{
    const int64_t n = p->a.columns;
    const orthon_view rotated = p->left.data ? view_block(p->left, 0, 0, p->a.rows, n) : p->a;
    void *r = arena_take(&scratch, p->a.batch * n * n * element_bytes(p->a.type));
    qr->p = problem_for(ORTHON_QR_REDUCED, &rotated);
    qr->p.left = p->left;
    qr->p.right = orthon_row_major(r, p->a.type, q->device, p->a.batch, n, n);
    return plan_part(q, qr, scratch);
}

static int64_t matrix_bytes(const problem *p)
{
    const int64_t rows = is_whole(p) ? p->a.columns : ROUND_UP(p->a.rows, SWEPT_SIZE);
    return MAX(rows * p->a.columns, 1) * element_bytes(p->a.type);
}

static size_t chunk_bytes(const queue *q, const problem *p)
{
    const arena empty = {NULL, 0, 0};
    arena sweeping = empty;
    if (!is_whole(p))
        plan_blocked(q, p, &sweeping);
    part qr;
    const size_t factoring = needs_qr(p) ? plan_qr(q, p, &qr, empty) : 0;
    return MAX(sweeping.used, factoring);
}

static orthon_status rotate(const queue *q, const problem *p, arena scratch)
{
    static launcher *const whole[] = {EACH_TYPE(jacobi_whole)};
    static jacobi_launcher *const blocked[] = {EACH_TYPE(jacobi_blocked)};
    if (is_whole(p))
        return whole[p->a.type](q, p);
    const jacobi_job job = plan_blocked(q, p, &scratch);
    TRY(gpu_clear(q, job.states, (size_t)p->a.batch * sizeof *job.states));
    return blocked[p->a.type](q, &job);
}

static orthon_status solve_chunk(const queue *q, const problem *p, arena scratch)
{
    TRY(rotate(q, p, scratch));
    if (!needs_qr(p) || stops_before(p, STAGE_STORE))
        return ORTHON_OK;
    part qr;
    plan_qr(q, p, &qr, scratch);
    return run_part(q, qr);
}

static const chunk_solver solver = {matrix_bytes, chunk_bytes, solve_chunk, 0};

static bool qr_waits(const queue *q, problem chunk)
{
    part qr;
    plan_qr(q, &chunk, &qr, (arena){NULL, 0, 0});
    return !qr.by;
}

static const char *refusal(const queue *q, const problem *p)
{
    if (p->a.columns > MAX_COLUMNS || p->a.rows > MAX_ROWS || p->a.rows * p->a.columns > MAX_ELEMENTS)
        return "the shorter side must be at most 32768, the longer at most 2^30, and their product at most "
               "2^34";
    const int64_t count = chunk_matrices(&solver, p);
    const bool waits =
        needs_qr(p) && (qr_waits(q, first_chunk(p, count)) || qr_waits(q, last_chunk(p, count)));
    return waits ? gpu_products_obstacle() : NULL;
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
