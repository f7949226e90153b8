/* The pool and its crews, with several callers at once, for ThreadSanitizer. Each step reads what
 * other threads wrote in the step before, with nothing but the pool or the crew to order them. */
#include <pthread.h>
#include <stdlib.h>

#include "core/pool.h"
#include "cpu/crew.h"
#include "support/check.h"

enum { CELLS = 23, STEPS = 150, ITEMS = 5, CALLERS = 3, ROUNDS = 6 };

typedef struct {
    const int *from;
    int *to;
    int count;
} step_job;

static void advance(const step_job *job, int64_t cell)
{
    job->to[cell] = job->from[(cell + 1) % job->count] + 1;
}

static void advance_in_pool(const void *job, int, int64_t cell)
{
    advance(job, cell);
}

static void advance_in_crew(const crew *alone, const void *job, int64_t cell)
{
    *alone->scratch = (char)cell;
    advance(job, cell);
}

/* Steps take the first few cells, or all. Returns whether each of those counted the steps. */
static bool counts_steps(const crew *c, int cells[2][CELLS])
{
    for (int cell = 0; cell < CELLS; cell++)
        cells[0][cell] = 0;
    for (int step = 0; step < STEPS; step++) {
        const step_job job = {cells[step % 2], cells[1 - step % 2], CELLS - step * (CELLS - 1) / STEPS};
        if (!c)
            pool_run(&(pool_loop){advance_in_pool, &job, job.count, 1e4, 1 + step % 5});
        else if (step % 3 == 0)
            crew_loop(c, advance_in_crew, &job, job.count);
        else
            crew_deal(c, advance_in_crew, &job, job.count, step % 2);
        for (int cell = 0; cell < job.count; cell++)
            if (job.to[cell] != step + 1)
                return false;
    }
    return true;
}

static void work(const crew *c, char *memory, const void *job, int64_t item)
{
    int *const *passes = job;
    (*passes)[item] += counts_steps(c, (int (*)[CELLS])memory);
}

static void *call(void *result)
{
    int cells[2][CELLS];
    int passes[ITEMS] = {};
    bool is_right = counts_steps(nullptr, cells);
    for (int round = 0; round < ROUNDS; round++) {
        const crew_batch batch = {work,          &(int *){passes}, ITEMS,        1e5,
                                  1 + round % 3, 1 + round,        sizeof cells, 1};
        arena scratch = {nullptr, 0, 0};
        crews_run(&batch, &scratch);
        scratch = (arena){aligned_alloc(256, scratch.used), scratch.used, 0};
        crews_run(&batch, &scratch);
        free(scratch.memory);
    }
    for (int item = 0; item < ITEMS; item++)
        is_right &= passes[item] == ROUNDS;
    *(bool *)result = is_right;
    return nullptr;
}

int main(void)
{
    pthread_t callers[CALLERS];
    bool is_right[CALLERS];
    for (int i = 0; i < CALLERS; i++)
        pthread_create(&callers[i], nullptr, call, &is_right[i]);
    for (int i = 0; i < CALLERS; i++) {
        pthread_join(callers[i], nullptr);
        CHECK(is_right[i]);
    }
    return check_summary();
}
