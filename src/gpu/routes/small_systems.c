/* The routes `thread` and `shared` for linear systems, which are one kernel each. */
#include "core/route.h"
#include "gpu/system_launchers.h"

static const char *refusal(const queue *q, const problem *p)
{
    static system_test *const fits[] = {EACH_TYPE(shared_system_fits)};
    if (p->a.rows != p->a.columns)
        return "the matrix must be square";
    return fits[p->a.type](q, task_of(p)) ? NULL : "the matrix does not fit in shared memory";
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static shared_system_launcher *const launchers[] = {EACH_TYPE(shared_system)};
    (void)scratch;
    return launchers[p->a.type](q, task_of(p), false);
}

const route shared_route = {
    .name = "shared",
    .method = "Elimination in the GPU's shared memory, with a thread for each row",
    .decompositions = 1U << SYSTEM,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};

static const char *thread_refusal(const queue *q, const problem *p)
{
    static system_test *const fits[] = {EACH_TYPE(thread_system_fits)};
    if (p->a.rows != p->a.columns)
        return "the matrix must be square";
    return fits[p->a.type](q, task_of(p)) ? NULL
                                          : "it takes up to 8 rows and right-hand sides, or 4 if complex";
}

static orthon_status run_in_threads(const queue *q, const problem *p, arena *scratch)
{
    static thread_system_launcher *const launchers[] = {EACH_TYPE(thread_system)};
    (void)scratch;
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
