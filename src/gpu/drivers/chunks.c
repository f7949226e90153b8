#include "gpu/drivers/chunks.h"

#include "gpu/runtime.h"

int64_t chunk_matrices(const chunk_solver *solver, const problem *p)
{
    return even_chunk(p, solver->matrix_bytes(p));
}

static int chunks_at_once(const chunk_solver *solver, const problem *p)
{
    return p->a.batch > chunk_matrices(solver, p) && p->a.rows <= solver->max_overlapped_rows ? 2 : 1;
}

/* A smaller last chunk may go another way, and need more. */
static size_t chunk_bytes(const chunk_solver *solver, const queue *q, const problem *p)
{
    const problem first = first_chunk(p, chunk_matrices(solver, p));
    const problem last = last_chunk(p, first.a.batch);
    const size_t of_first = solver->workspace(q, &first);
    const size_t of_last = last.a.batch == first.a.batch ? 0 : solver->workspace(q, &last);
    return MAX(of_first, of_last);
}

size_t chunks_workspace(const chunk_solver *solver, const queue *q, const problem *p)
{
    return (size_t)chunks_at_once(solver, p) * chunk_bytes(solver, q, p);
}

/* Chunks take the queues in turn, each with its part of the arena. */
static orthon_status take_turns(const chunk_solver *solver, const queue *queues, int queue_count,
                                const problem *p, arena scratch)
{
    const int64_t count = chunk_matrices(solver, p);
    const size_t bytes = queue_count > 1 ? chunk_bytes(solver, queues, p) : 0;
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const int64_t turn = first / count % queue_count;
        const problem chunk = problem_slice(p, first, MIN(count, p->a.batch - first));
        arena part = scratch;
        part.used += (size_t)turn * bytes;
        TRY(solver->solve(&queues[turn], &chunk, part));
    }
    return ORTHON_OK;
}

orthon_status solve_chunks(const chunk_solver *solver, const queue *q, const problem *p, arena scratch)
{
    if (chunks_at_once(solver, p) == 1 || gpu_is_capturing(q))
        return take_turns(solver, q, 1, p, scratch);
    queue queues[2] = {*q};
    TRY(gpu_fork(q, &queues[1]));
    const orthon_status status = take_turns(solver, queues, 2, p, scratch);
    const orthon_status joined = gpu_join(q, &queues[1]);
    return status != ORTHON_OK ? status : joined;
}
