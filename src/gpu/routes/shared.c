/* The route `shared`: linear systems whose matrix fits in one block's shared memory. */
#include "core/route.h"
#include "gpu/system_launchers.h"

static const char *refusal(const queue *q, const problem *p)
{
    static shared_system_test *const fits[] = {EACH_TYPE(shared_system_fits)};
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
