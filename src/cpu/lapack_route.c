/* The routes `lapack` and `jacobi` for host arrays. The pool's threads each take whole matrices, or, when the
 * matrices are few and large, LAPACK takes them one after another on all the threads. */
#include <math.h>

#include "core/pool.h"
#include "core/route.h"
#include "core/view.h"
#include "cpu/lapack_solver.h"

/* In nanoseconds for one matrix. */
constexpr double WORTH_THREADED_BLAS = 4e6;
constexpr double WORTH_THREADED_SYSTEM = 6e5;

typedef struct {
    int workers, blas_threads;
} schedule;

typedef struct {
    const problem *p;
    const lapack_solver *solver;
    lapack_scratch scratch[BLAS_SEATS];
} batch_job;

static const lapack_solver *solver_for(const problem *p)
{
    static const lapack_solver *const solvers[][TYPE_COUNT] = {[EIGH] = {EACH_TYPE(&lapack_eigh)},
                                                               [SVD] = {EACH_TYPE(&lapack_svd)},
                                                               [QR] = {EACH_TYPE(&lapack_qr)},
                                                               [SYSTEM] = {EACH_TYPE(&lapack_system)}};
    return solvers[p->kind][p->a.type];
}

static double nanoseconds_a_matrix(const problem *p)
{
    const double elements = (double)p->a.rows * (double)MAX(p->a.columns, p->left.columns);
    const double k = (double)MIN(p->a.rows, p->a.columns);
    if (p->kind == SYSTEM)
        return 300 + elements * (4 + 0.02 * k);
    return 500 + elements * (p->kind == QR ? 8 + 0.1 * k : MIN(8 * k, 50) + 0.3 * k);
}

/* LAPACK gains about √threads from its threads, and workers gain as many as there are matrices. */
static schedule schedule_on(const problem *p, int threads)
{
    const double each = nanoseconds_a_matrix(p);
    threads = MIN(threads, BLAS_SEATS);
    const double worth_threads = p->kind == SYSTEM ? WORTH_THREADED_SYSTEM : WORTH_THREADED_BLAS;
    if (each >= worth_threads && (double)p->a.batch * (double)p->a.batch < threads)
        return (schedule){1, threads};
    return (schedule){pool_worth(threads, p->a.batch, each), 1};
}

static schedule schedule_for(const queue *q, const problem *p)
{
    const schedule on_two = schedule_on(p, 2);
    return on_two.workers * on_two.blas_threads == 1 ? on_two : schedule_on(p, pool_threads(q->thread_cap));
}

static double turns(const problem *p, int threads)
{
    const schedule plan = schedule_on(p, threads);
    const int64_t each = DIVIDE_UP(p->a.batch, plan.workers);
    return (double)each / sqrt(plan.blas_threads);
}

static lapack_scratch carve(arena *scratch, const lapack_sizes *sizes, int64_t type)
{
    const int64_t scalar_bytes = element_bytes(type);
    const int64_t real_bytes = element_bytes(real_type(type));
    lapack_scratch s = {.sizes = *sizes};
    s.a = arena_take(scratch, sizes->a * scalar_bytes);
    s.left = arena_take(scratch, sizes->left * scalar_bytes);
    s.right = arena_take(scratch, sizes->right * scalar_bytes);
    s.values = arena_take(scratch, sizes->values * real_bytes);
    s.work = arena_take(scratch, sizes->work * scalar_bytes);
    s.real_work = arena_take(scratch, sizes->real_work * real_bytes);
    s.integer_work = arena_take(scratch, sizes->integer_work * (int64_t)sizeof(lapack_int));
    return s;
}

static const char *refusal(const queue *, const problem *p)
{
    /* Above every array that LAPACK indexes. The largest are the workspaces for vectors. */
    const int64_t k = MIN(p->a.rows, p->a.columns);
    const int64_t matrix = p->a.rows * MAX(p->a.columns, p->left.columns);
    const int64_t copies = !p->wants_vectors || p->kind == QR ? 1 : p->kind == EIGH ? 2 : 5;
    const int64_t elements = copies * matrix + 256 * (k + 65) + p->a.rows + p->a.columns;
    return elements > LAPACK_INT_MAX ? "the system's LAPACK has 32-bit indices, and the matrix overflows them"
                                     : nullptr;
}

static size_t workspace_for(const lapack_solver *solver, const queue *q, const problem *p)
{
    const lapack_sizes sizes = solver->sizes(p);
    arena counter = {nullptr, 0, 0};
    carve(&counter, &sizes, p->a.type);
    return counter.used * (size_t)schedule_for(q, p).workers;
}

static void solve_matrix(const void *shared_job, int seat, int64_t index)
{
    const batch_job *job = shared_job;
    const int info = job->solver->solve(job->p, index, &job->scratch[seat]);
    if (job->p->info)
        job->p->info[index] = info;
}

static orthon_status run_solver(const lapack_solver *solver, const queue *q, const problem *p, arena *scratch)
{
    const schedule plan = schedule_for(q, p);
    batch_job job;
    job.p = p;
    job.solver = solver;

    /* The affinity mask may have grown since the workspace was sized. */
    const lapack_sizes sizes = job.solver->sizes(p);
    job.scratch[0] = carve(scratch, &sizes, p->a.type);
    const int workers = (int)MIN((size_t)plan.workers, scratch->size / scratch->used);
    for (int seat = 1; seat < workers; seat++)
        job.scratch[seat] = carve(scratch, &sizes, p->a.type);

    TRY(blas_check_room(workers * plan.blas_threads));
    blas_enter(workers, plan.blas_threads);
    pool_run(&(pool_loop){solve_matrix, &job, p->a.batch, nanoseconds_a_matrix(p), workers});
    blas_leave(workers, plan.blas_threads);
    return ORTHON_OK;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    return workspace_for(solver_for(p), q, p);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    return run_solver(solver_for(p), q, p, scratch);
}

const route lapack_route = {
    .name = "lapack",
    .method = "LAPACK on the CPU, with the batch spread over the cores",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR | 1U << SYSTEM,
    .arrays = ON_HOST,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
    .turns = turns,
};

static const lapack_solver *jacobi_solver_for(const problem *p)
{
    static const lapack_solver *const solvers[][TYPE_COUNT] = {[EIGH] = {EACH_TYPE(&lapack_jacobi_eigh)},
                                                               [SVD] = {EACH_TYPE(&lapack_jacobi_svd)}};
    return solvers[p->kind][p->a.type];
}

static size_t jacobi_workspace_size(const queue *q, const problem *p)
{
    return workspace_for(jacobi_solver_for(p), q, p);
}

static orthon_status run_jacobi(const queue *q, const problem *p, arena *scratch)
{
    return run_solver(jacobi_solver_for(p), q, p, scratch);
}

const route host_jacobi_route = {
    .name = "jacobi",
    .method = "LAPACK's one-sided Jacobi on the CPU, after a pivoted QR, or for eigh after Cholesky",
    .decompositions = 1U << EIGH | 1U << SVD,
    .arrays = ON_HOST,
    .refusal = refusal,
    .workspace = jacobi_workspace_size,
    .run = run_jacobi,
    .turns = turns,
};
