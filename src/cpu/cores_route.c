/* The route `cores`: host matrices of any size, each on one thread or on a crew of them. The arithmetic is
 * the same either way, so the bits do not depend on the number of threads. */
#include <math.h>

#include "core/pool.h"
#include "core/route.h"
#include "core/view.h"
#include "cpu/cores_solver.h"
#include "cpu/width.h"

/* In nanoseconds for one matrix on one thread: what pays for one more member of its crew. */
constexpr double WORTH_A_MEMBER = 2e5;

/* The share of a member's time that is lost, for each doubling of a crew. */
constexpr double LOSS_A_DOUBLING = 0.15;

/* The first is about what the caches hold. The tests' builds lower both, so that small matrices take two
 * stages. */
#ifndef TWO_STAGE_BYTES
#define TWO_STAGE_BYTES (7 << 20)
#endif
#ifndef TWO_STAGE_BYTES_WITH_VECTORS
#define TWO_STAGE_BYTES_WITH_VECTORS (46 << 20)
#endif

/* Complex entries take twice the operations a byte, so one stage is less bound by memory. */
bool is_worth_two_stages(const problem *p, int64_t entries)
{
    const int64_t with_vectors =
        (int64_t)TWO_STAGE_BYTES_WITH_VECTORS * (real_type(p->a.type) == p->a.type ? 1 : 8);
    return entries * element_bytes(p->a.type) >= (p->wants_vectors ? with_vectors : TWO_STAGE_BYTES);
}

static const cores_solver *solver_for(const problem *p)
{
    static const cores_solver *const solvers[][TYPE_COUNT] = {
        [EIGH] = {EACH_TYPE(&cores_eigh)}, [SVD] = {EACH_TYPE(&cores_svd)}, [QR] = {EACH_TYPE(&cores_qr)}};
    return solvers[p->kind][p->a.type];
}

static double nanoseconds_a_matrix(const problem *p)
{
    static const double weights[TYPE_COUNT] = {1, 2, 4, 8};
    const double k = (double)MIN(p->a.rows, p->a.columns);
    const double elements = (double)p->a.rows * (double)(p->a.columns + p->left.columns);
    const double band = p->kind == QR ? 0 : k * (300 + k + 0.02 * k * k) * (p->kind == SVD ? 2 : 1);
    return 500 + weights[p->a.type] * (elements * (0.5 + 0.015 * k) + band);
}

static void solve_matrix(const crew *c, char *memory, const void *job, int64_t index)
{
    const problem *p = job;
    const int info = solver_for(p)->solve(c, p, index, &(arena){memory, 0, 0});
    if (p->info)
        p->info[index] = info;
}

static double turns_of(int64_t count, int64_t crews, int size)
{
    const int64_t rounds = DIVIDE_UP(count, crews);
    return (double)rounds * (1 + LOSS_A_DOUBLING * log2(size)) / size;
}

/* The crews that finish the batch soonest. `workers` is pool_workers or pool_worth. */
static crew_batch plan_within(const problem *p, int (*workers)(int, int64_t, double), int cap)
{
    find_vector_width();
    const cores_needs needs = solver_for(p)->needs(p);
    const double each = nanoseconds_a_matrix(p);
    const int64_t largest = MAX(1, (int64_t)MIN(each / WORTH_A_MEMBER, (double)MIN(needs.pieces, MAX_CREW)));
    const int threads = workers(cap, p->a.batch * largest, each / (double)largest);
    crew_batch best = {solve_matrix, p, p->a.batch, each, 1, 1, needs.crew_bytes, needs.member_bytes};
    double shortest = HUGE_VAL;
    for (int size = 1; size <= MIN(threads, largest); size++) {
        const int64_t crews = MIN(threads / size, p->a.batch);
        const double time = turns_of(p->a.batch, crews, size);
        if (time < shortest) {
            shortest = time;
            best.crews = (int)crews;
            best.size = size;
        }
    }
    return best;
}

static crew_batch plan(const problem *p, int cap)
{
    return plan_within(p, pool_workers, cap);
}

static double turns(const problem *p, int threads)
{
    const crew_batch batch = plan_within(p, pool_worth, threads);
    return turns_of(p->a.batch, batch.crews, batch.size);
}

static size_t bytes_for(const crew_batch *batch)
{
    arena counter = {nullptr, 0, 0};
    crews_run(batch, &counter);
    return counter.used;
}

static const char *refusal(const queue *, const problem *p)
{
    return MIN(p->a.rows, p->a.columns) < 1 ? "the matrices have no entries" : nullptr;
}

static size_t workspace_size(const queue *q, const problem *p)
{
    const crew_batch batch = plan(p, q->thread_cap);
    return bytes_for(&batch);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    crew_batch batch = plan(p, q->thread_cap);

    /* The affinity mask may have changed since the workspace was sized. */
    while (batch.crews * batch.size > 1 && bytes_for(&batch) > scratch->size)
        batch = plan(p, batch.crews * batch.size - 1);
    crews_run(&batch, scratch);
    return ORTHON_OK;
}

const route cores_route = {
    .name = "cores",
    .method =
        "Blocked reflectors, then for eigh and the SVD divide and conquer, on one core or several a matrix",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_HOST,
    .narrows_from = 1,
    .refusal = refusal,
    .workspace = workspace_size,
    .run = run,
    .turns = turns,
};
