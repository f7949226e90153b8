#include "hybrid/feeder.h"

#include "core/route.h"
#include "core/status.h"
#include "hybrid/mirror.h"
#include "hybrid/transfer.h"

/* Device memory is always the library's own. */
static const orthon_context own_memory;

/* What a chunk has while it is under way. */
typedef struct {
    port *through;
    workspace memory;
    shipment results;
} berth;

/* Queues all that the GPU does for a chunk. */
static orthon_status launch(berth *b, const problem *p, int copiers)
{
    const queue *q = &b->through->q;
    arena scratch = {nullptr, 0, 0};
    problem there = take_mirror(&scratch, p, q->device);
    const route *by = nullptr;
    TRY(route_choose(q, &there, nullptr, &by));
    if (by->waits)
        return FAIL(ORTHON_NO_GPU, "no route on GPU %d takes a", (int)(q->device - ORTHON_CUDA(0)));
    TRY(workspace_acquire(&own_memory, q, scratch.used + route_bytes(by, q, &there), &b->memory));
    scratch = b->memory.scratch;
    there = take_mirror(&scratch, p, q->device);

    shipment input = {.through = b->through, .threads = copiers};
    b->results = input;
    add_to_shipment(&input, &p->a, &there.a);
    const orthon_view results[][2] = {{p->left, there.left},
                                      {p->values, there.values},
                                      {p->right, there.right},
                                      {problem_info_view(p), problem_info_view(&there)}};
    for (int i = 0; i < COUNT(results); i++)
        add_to_shipment(&b->results, &results[i][0], &results[i][1]);
    TRY(send_shipment(&input));
    TRY(route_run(by, q, &there, scratch));
    return order_shipment(&b->results);
}

static void vacate(berth *b)
{
    workspace_release(&own_memory, &b->through->q, &b->memory);
    *b = (berth){.through = b->through};
}

/* Each turn brings a berth's chunk back, if it has one, and launches the next from there. */
static orthon_status take_turns(const feeder *f, berth *berths)
{
    for (int turn = 0, idle = 0; idle < f->under_way; turn = (turn + 1) % f->under_way) {
        berth *b = &berths[turn];
        if (b->results.count) {
            TRY(receive_shipment(&b->results));
            vacate(b);
        }
        const problem chunk = f->next_chunk(f->source);
        idle += chunk.a.batch == 0;
        if (chunk.a.batch > 0 && !b->through)
            TRY(gpu_open_port(f->device, &b->through));
        if (chunk.a.batch > 0)
            TRY(launch(b, &chunk, f->copiers));
    }
    return ORTHON_OK;
}

orthon_status feed(const feeder *f)
{
    berth berths[MOST_UNDER_WAY] = {};
    const orthon_status status = take_turns(f, berths);
    for (int i = MOST_UNDER_WAY - 1; i >= 0; i--) {
        if (!berths[i].through)
            continue;
        vacate(&berths[i]);
        gpu_close_port(berths[i].through, status == ORTHON_OK);
    }
    return status;
}
