#include "core/rounds.h"

#include <math.h>

#include "core/pool.h"
#include "core/status.h"

constexpr double SECONDS_A_ROUND = 0.2;

/* Threads fall idle at the end of a round, so each gets at least so many matrices, unless the round would
 * then take very long. The route `combined` needs two in all. */
enum { MATRICES_A_THREAD = 4, LEAST_MATRICES = 2 };
constexpr double LONGEST_ROUND = 3;

static int64_t round_count(choice c, const queue *q, const problem *p)
{
    if (q->device != ORTHON_HOST || isinf(c.seconds) || c.seconds < 2 * SECONDS_A_ROUND)
        return 1;
    const double batch = (double)p->a.batch;
    const double full =
        fmin(c.seconds / SECONDS_A_ROUND, batch / MATRICES_A_THREAD / pool_threads(q->thread_cap));
    return (int64_t)fmax(fmax(full, fmin(c.seconds / LONGEST_ROUND, batch / LEAST_MATRICES)), 1);
}

/* The first rounds have one more matrix. */
static int64_t round_start(const problem *p, int64_t rounds, int64_t number)
{
    return number * (p->a.batch / rounds) + MIN(number, p->a.batch % rounds);
}

static size_t bytes_for(const route *r, const queue *q, const problem *p, int64_t rounds)
{
    if (rounds == 1)
        return route_bytes(r, q, p);
    const problem first = first_chunk(p, round_start(p, rounds, 1));
    const problem last = first_chunk(p, p->a.batch / rounds);
    const size_t bytes[] = {route_bytes(r, q, &first), route_bytes(r, q, &last)};
    return MAX(bytes[0], bytes[1]);
}

size_t rounds_bytes(choice c, const queue *q, const problem *p)
{
    return bytes_for(c.by, q, p, round_count(c, q, p));
}

static orthon_status run_rounds(const orthon_context *context, const route *r, const queue *q,
                                const problem *p, int64_t rounds, arena scratch)
{
    if (rounds == 1)
        return route_run(r, q, p, scratch);
    for (int64_t number = 0; number < rounds; number++) {
        const int64_t first = round_start(p, rounds, number);
        const int64_t end = round_start(p, rounds, number + 1);
        const problem part = problem_slice(p, first, end - first);
        TRY(route_run(r, q, &part, scratch));
        if (context->progress.report && context->progress.report(context->progress.user, end, p->a.batch))
            return FAIL(ORTHON_CANCELLED, "the call was cancelled after %lld of %lld matrices",
                        (long long)end, (long long)p->a.batch);
    }
    return ORTHON_OK;
}

orthon_status run_in_rounds(const orthon_context *context, choice c, const queue *q, const problem *p)
{
    const int64_t rounds = round_count(c, q, p);
    workspace w;
    TRY(workspace_acquire(context, q, bytes_for(c.by, q, p, rounds), &w));
    const orthon_status status = run_rounds(context, c.by, q, p, rounds, w.scratch);
    workspace_release(context, q, &w);
    return status;
}
