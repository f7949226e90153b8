/* The route `composed`: a recipe, a chunk of the batch at a time. On a GPU it has two rows in the table, as
 * it waits if a decomposition in it does. */
#include "core/route.h"

#include "composed/composer.h"
#include "core/view.h"
#include "cpu/blas.h"

static int64_t chunk_of(const problem *p)
{
    const int64_t entries =
        (p->a.rows + p->a.columns) * (MIN(p->a.rows, p->a.columns) + task_of(p)->b.columns);
    return even_chunk(p, MAX(entries / 2, 1) * element_bytes(p->a.type));
}

static composer compose(const queue *q, const task *t, arena scratch)
{
    entry_list waiting;
    waiting.count = 0;
    composer c = {
        .q = *q, .type = t->p.a.type, .batch = t->p.a.batch, .scratch = scratch, .waiting = &waiting};
    recipe_for(t->operation)(&c, t);
    launch_waiting(&c);
    c.waiting = nullptr;
    return c;
}

static void plan_chunk(composer *all, const queue *q, task t, problem chunk)
{
    t.p = chunk;
    t.b.batch = chunk.a.batch;
    const composer c = compose(q, &t, (arena){nullptr, 0, 0});
    all->peak = MAX(all->peak, c.peak);
    all->waits |= c.waits;
    all->obstacle = all->obstacle ? all->obstacle : c.obstacle;
}

/* The first chunk and the last may get different routes. */
static void plan_chunks(composer *all, const queue *q, const task *t)
{
    const int64_t count = chunk_of(&t->p);
    plan_chunk(all, q, *t, first_chunk(&t->p, count));
    if (t->p.a.batch % count != 0)
        plan_chunk(all, q, *t, last_chunk(&t->p, count));
}

/* A call that is only explained has no results, and may come with any options. */
static composer plan(const queue *q, const problem *p)
{
    composer all = {.peak = 0};
    task t = *task_of(p);
    const bool is_explained = !p->left.data;
    t.flag |= is_explained && p->a.rows == p->a.columns;
    plan_chunks(&all, q, &t);
    if (is_explained && t.operation == ORTHON_LSTSQ) {
        t.first = -1;
        plan_chunks(&all, q, &t);
        t.p.values.rows = 0;
        plan_chunks(&all, q, &t);
    }
    return all;
}

static const char *refusal(const queue *q, const problem *p)
{
    return plan(q, p).obstacle;
}

/* Only a BLAS's indices can be in the way, and planning would take as long as a small call. */
static const char *refusal_on_host(const queue *q, const problem *p)
{
    return LAPACK_INT_MAX > INT32_MAX ? nullptr : refusal(q, p);
}

/* An arena must have memory for a recipe to run. */
static size_t workspace_size(const queue *q, const problem *p)
{
    const size_t peak = plan(q, p).peak;
    return MAX(peak, 1);
}

static orthon_status run(const queue *q, const problem *p, arena *scratch)
{
    const int64_t count = chunk_of(p);
    for (int64_t first = 0; first < p->a.batch; first += count) {
        const task chunk = task_slice(task_of(p), first, MIN(count, p->a.batch - first));
        TRY(compose(q, &chunk, *scratch).status);
    }
    return ORTHON_OK;
}

static const char *refusal_to_wait(const queue *q, const problem *p)
{
    const composer c = plan(q, p);
    return c.waits ? "a decomposition in it goes through the host" : c.obstacle;
}

#define COMPOSED(where, waiting, refusing)                                               \
    {.name = "composed",                                                                 \
     .method = "Decompositions and solves, each on its own default route, and products", \
     .decompositions = 1U << COMPOSITE,                                                  \
     .arrays = (where),                                                                  \
     .waits = (waiting),                                                                 \
     .refusal = (refusing),                                                              \
     .workspace = workspace_size,                                                        \
     .run = run}

const route host_composed_route = COMPOSED(ON_HOST, false, refusal_on_host);
const route composed_route = COMPOSED(ON_GPU, false, refusal_to_wait);
const route waiting_composed_route = COMPOSED(ON_GPU, true, refusal);
