/* The route `lanes`: small host matrices in groups, with a matrix in each lane of the CPU's widest vectors,
 * and the groups spread over the pool's threads. The route `rows` for systems runs alike, with groups of one
 * matrix. */
#include "core/pool.h"
#include "core/route.h"
#include "core/view.h"
#include "cpu/lanes_solver.h"

/* These bound a thread's workspace, which is a whole group's. */
enum { MAX_SIDE = 64, MAX_ELEMENTS = 128 * 128 };

typedef struct {
    const problem *p;
    lanes_solver *solve;
    int64_t lanes, groups;
    int together;       /* groups that a thread takes at once */
    double nanoseconds; /* a group, roughly */
    arena scratch;      /* the first thread's; the others follow it */
} lanes_job;

static const char *refusal(const queue *, const problem *p)
{
    const int64_t k = MIN(p->a.rows, p->a.columns);
    if (k < 1 || k > MAX_SIDE)
        return "the shorter side must be 1 to 64";
    return p->a.rows * MAX(p->a.columns, p->left.columns) > MAX_ELEMENTS
               ? "it takes at most 16384 elements in a matrix or a factor"
               : nullptr;
}

static lanes_job with_scratch(lanes_job job)
{
    job.groups = DIVIDE_UP(job.p->a.batch, job.lanes);
    job.solve(job.p, 0, &job.scratch);
    job.scratch.size = job.scratch.used;
    job.scratch.used = 0;
    return job;
}

static lanes_job job_for(const problem *p)
{
    static lanes_solver *const solvers[][WIDTH_COUNT * TYPE_COUNT] = {[EIGH] = {EACH_WIDTH(lanes_eigh)},
                                                                      [SVD] = {EACH_WIDTH(lanes_svd)},
                                                                      [QR] = {EACH_WIDTH(lanes_qr)},
                                                                      [SYSTEM] = {EACH_WIDTH(lanes_system)}};
    find_vector_width();
    lanes_job job = {.p = p, .solve = solvers[p->kind][(int64_t)vector_width * TYPE_COUNT + p->a.type]};
    job.lanes = (16 << vector_width) / element_bytes(real_type(p->a.type));
    const double elements = (double)(p->a.rows * MAX(p->a.columns, p->left.columns));
    job.nanoseconds =
        200 + elements * ((p->kind >= QR ? 6 : 25) + 0.5 * (double)MIN(p->a.rows, p->a.columns));
    return with_scratch(job);
}

static size_t bytes_for(const queue *q, lanes_job job)
{
    return job.scratch.size * (size_t)pool_workers(q->thread_cap, job.groups, job.nanoseconds);
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return bytes_for(q, job_for(p));
}

/* A solver takes all the groups that it can, so for fewer the batch is made to end. */
static void solve_groups(const void *shared_job, int seat, int64_t item)
{
    const lanes_job *job = shared_job;
    arena scratch = job->scratch;
    scratch.memory += (size_t)seat * scratch.size;
    const int64_t first = item * job->together * job->lanes;
    if (job->together == groups_a_call(job->p)) {
        job->solve(job->p, first, &scratch);
        return;
    }
    problem cut = *job->p;
    cut.a.batch = MIN(first + job->lanes, cut.a.batch);
    job->solve(&cut, first, &scratch);
}

static orthon_status run_job(lanes_job job, const arena *scratch)
{
    job.scratch.memory = scratch->memory;
    const int workers = (int)(scratch->size / job.scratch.size);
    job.together = job.groups > workers ? groups_a_call(job.p) : 1;
    pool_run(&(pool_loop){solve_groups, &job, DIVIDE_UP(job.groups, job.together), job.nanoseconds, workers});
    return ORTHON_OK;
}

static orthon_status run(const queue *, const problem *p, arena *scratch)
{
    return run_job(job_for(p), scratch);
}

static double turns(const problem *p, int threads)
{
    const lanes_job job = job_for(p);
    const int64_t each = DIVIDE_UP(job.groups, pool_worth(threads, job.groups, job.nanoseconds));
    return (double)each;
}

const route lanes_route = {
    .name = "lanes",
    .method = "A matrix in each lane of the CPU's vectors: elimination, or reflectors and for eigh and the "
              "SVD implicit sweeps",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR | 1U << SYSTEM,
    .arrays = ON_HOST,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
    .turns = turns,
};

static const char *rows_refusal(const queue *, const problem *p)
{
    return MIN(p->a.rows, p->a.columns) < 1 ? "the matrices have no entries"
           : p->a.rows > INT32_MAX          ? "its pivots have 32 bits"
                                            : nullptr;
}

static lanes_job rows_job_for(const problem *p)
{
    static lanes_solver *const solvers[] = {EACH_WIDTH(rows_system)};
    find_vector_width();
    const double elements = (double)(p->a.rows * (p->a.columns + p->left.columns));
    return with_scratch(
        (lanes_job){p, solvers[(int64_t)vector_width * TYPE_COUNT + p->a.type], .lanes = 1,
                    .nanoseconds = 200 + elements * (1 + 0.015 * (double)MIN(p->a.rows, p->a.columns))});
}

static size_t rows_workspace_size(const queue *q, const problem *p)
{
    return bytes_for(q, rows_job_for(p));
}

static orthon_status run_rows(const queue *, const problem *p, arena *scratch)
{
    return run_job(rows_job_for(p), scratch);
}

const route rows_route = {
    .name = "rows",
    .method = "Blocked elimination with a matrix on each core, and its rows in the CPU's vectors",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_HOST,
    .refusal = rows_refusal,
    .workspace = rows_workspace_size,
    .run = run_rows,
};
