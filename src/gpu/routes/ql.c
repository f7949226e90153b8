/* The route `ql`: eigh of small matrices in one kernel. */
#include "core/route.h"
#include "gpu/launchers.h"

static const char *refusal(const queue *, const problem *p)
{
    return p->a.rows < 1 || p->a.rows > TEAM_LIMIT ? "it takes 1 to 32 rows" : nullptr;
}

static orthon_status run(const queue *q, const problem *p, arena *)
{
    static launcher *const launchers[] = {EACH_CLASS(ql)};
    return launcher_for(launchers, p->a.rows, p->a.type)(q, p);
}

const route ql_route = {
    .name = "ql",
    .method = "Tridiagonalization on the GPU, then implicit QL, or bisection for the values alone",
    .decompositions = 1U << EIGH,
    .arrays = ON_GPU,
    .refusal = refusal,
    .run = run,
};
