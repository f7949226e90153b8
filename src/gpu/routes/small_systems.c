/* The routes `thread`, `team` and `shared` for linear systems, which are one kernel each. */
#include "core/route.h"
#include "gpu/system_launchers.h"

static const char *thread_refusal(const queue *q, const problem *p)
{
    static system_test *const fits[] = {EACH_TYPE(thread_system_fits)};
    return p->a.rows == p->a.columns && fits[p->a.type](q, task_of(p))
               ? nullptr
               : "it takes square matrices of up to 8 rows and right-hand sides, or 4 if complex";
}

static orthon_status run_in_threads(const queue *q, const problem *p, arena *)
{
    static system_launcher *const launchers[] = {EACH_TYPE(thread_system)};
    return launchers[p->a.type](q, task_of(p));
}

const route thread_system_route = {
    .name = "thread",
    .method = "Elimination with a matrix in each GPU thread's registers",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = thread_refusal,
    .run = run_in_threads,
};

static const char *team_refusal(const queue *, const problem *p)
{
    return p->a.rows == p->a.columns && p->a.rows <= WARP && p->left.columns <= 1 << 30
               ? nullptr
               : "it takes square matrices of up to 32 rows, and 2^30 right-hand sides";
}

static orthon_status run_in_teams(const queue *q, const problem *p, arena *)
{
    static system_launcher *const launchers[] = {EACH_TYPE(team_system)};
    return launchers[p->a.type](q, task_of(p));
}

const route team_route = {
    .name = "team",
    .method = "Elimination with a row in the registers of each lane of a GPU's warp",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = team_refusal,
    .run = run_in_teams,
};

static const char *shared_refusal(const queue *q, const problem *p)
{
    static system_test *const fits[] = {EACH_TYPE(shared_system_fits)};
    if (task_of(p)->steps.factors == BY_CHOLESKY)
        return "it solves with Cholesky's factors, but does not make them";
    return p->a.rows == p->a.columns && fits[p->a.type](q, task_of(p))
               ? nullptr
               : "it takes square matrices that fit in shared memory";
}

static orthon_status run_in_shared(const queue *q, const problem *p, arena *)
{
    static system_launcher *const launchers[] = {EACH_TYPE(shared_system)};
    return launchers[p->a.type](q, task_of(p));
}

const route shared_route = {
    .name = "shared",
    .method = "Elimination in the GPU's shared memory, with a thread for each row",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = shared_refusal,
    .run = run_in_shared,
};
