/* The route `packed`: eigh of matrices that fit in shared memory, in one kernel. */
#include "core/route.h"
#include "gpu/packed_launchers.h"

enum { MAX_ROWS = 256 };

static const char *refusal(const queue *q, const problem *p)
{
    static shared_need *const bytes[] = {EACH_TYPE(packed_eigh_bytes)};
    if (p->a.rows <= TEAM_LIMIT || p->a.rows > MAX_ROWS)
        return "it takes 33 to 256 rows";
    return bytes[p->a.type](p) > q->gpu.shared_bytes ? "the matrix does not fit in shared memory" : NULL;
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    static launcher *const launchers[] = {EACH_TYPE(packed_eigh)};
    (void)scratch;
    return launchers[p->a.type](q, p);
}

const route packed_route = {
    .name = "packed",
    .method = "Tridiagonalization in the GPU's shared memory, then divide and conquer, or bisection for the "
              "values alone",
    .decompositions = 1U << EIGH,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};
