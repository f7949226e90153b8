/* A matrix shrinks as it is reduced, and moves to a smaller team at some of the sizes in `stops`. Every team
 * that can hold it is priced by a model of its time, and the cheapest chain of teams wins. */
#include "gpu/drivers/resident_plan.h"

#include <math.h>

#include "core/view.h"

static const int stops[] = {1, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1280, 1536};

static const double LAUNCH[] = {[ONE_BLOCK] = 3, [IN_CLUSTER] = 5, [IN_GRID] = 9};

enum { SCHEDULERS = 4, SHARED_GRAIN = 1024 /* which a block also needs for itself */ };

typedef struct {
    resident_stage stage;
    double each_step, fixed; /* microseconds */
} offer;

/* For a team of a given shape, or with a `wave` of 0 if the GPU has no room for it. */
static offer price(const queue *q, const resident_costs *c, int64_t batch, const resident_class *tiles,
                   resident_shape shape)
{
    const int64_t by_registers = q->gpu.registers / (tiles->registers * WARP * shape.warps);
    const size_t bytes = ROUND_UP(tiles->shared_bytes(&shape), SHARED_GRAIN) + SHARED_GRAIN;
    const int64_t each = MIN(by_registers, (int64_t)(q->gpu.shared_bytes / bytes));

    /* A cluster lies within one part of the GPU, and those leave some multiprocessors over. */
    const bool is_large_cluster = shape.kind == IN_CLUSTER && shape.blocks > 2;
    const int usable = is_large_cluster ? q->gpu.multiprocessors * 10 / 11 : q->gpu.multiprocessors;
    const int64_t at_once = each * usable / shape.blocks;
    if (at_once == 0)
        return (offer){.stage.wave = 0};

    const int64_t waves = DIVIDE_UP(batch, at_once);
    const int64_t wave = DIVIDE_UP(batch, waves);
    const int64_t blocks = DIVIDE_UP(wave * shape.blocks, usable);
    const int64_t warps = DIVIDE_UP(blocks * shape.warps, SCHEDULERS);
    const int entries = tiles->rows * tiles->columns;
    const double work = c->entry * entries + c->row * tiles->rows + c->column * tiles->columns + c->warp;
    const double mail = shape.kind == IN_GRID ? c->mail_row * (double)(blocks * shape.steps) : 0;
    const double step =
        c->exchange[shape.kind] + (shape.span > 1 ? c->span : 0) + mail + work * (double)warps;
    const double fixed = LAUNCH[shape.kind] + c->moved_entry * entries;
    return (offer){
        {tiles, shape, shape.kind == IN_GRID ? wave : batch}, step * (double)waves, fixed * (double)waves};
}

static void keep_better(offer *best, offer o)
{
    if (o.stage.wave > 0 && o.each_step < best->each_step)
        *best = o;
}

/* The team with the quickest steps. */
static offer best_offer(const queue *q, const resident_method *method, int64_t type, int64_t batch, int m)
{
    const resident_costs *c = &method->costs[type];
    offer best = {.each_step = HUGE_VAL};
    for (int64_t i = type; i < method->class_count; i += TYPE_COUNT) {
        const resident_class *tiles = method->classes[i];
        const int span = DIVIDE_UP(m, tiles->columns * tiles->lanes);
        for (int warps = span; warps <= RESIDENT_WARPS; warps += span) {
            const int blocks = DIVIDE_UP(m, warps * WARP / (span * tiles->lanes) * tiles->rows);
            const int cluster = 1 << bits_for(blocks);
            if (tiles->is_alone && blocks == 1 && span == 1) {
                keep_better(&best,
                            price(q, c, batch, tiles, (resident_shape){ONE_BLOCK, 1, 1, warps, m - 1}));
                break;
            }
            if (tiles->is_alone || blocks == 1)
                continue;
            keep_better(&best,
                        price(q, c, batch, tiles, (resident_shape){IN_GRID, blocks, span, warps, m - 1}));
            if (tiles->has_clusters && cluster <= q->gpu.cluster_blocks)
                keep_better(&best, price(q, c, batch, tiles,
                                         (resident_shape){IN_CLUSTER, cluster, span, warps, m - 1}));
        }
    }
    return best;
}

int64_t resident_limit(const queue *q, const resident_method *method, int64_t type)
{
    int low = 0;
    for (int step = 2048; step >= WARP; step /= 2)
        if (best_offer(q, method, type, 1, low + step).stage.wave > 0)
            low += step;
    return low;
}

resident_plan plan_resident(const queue *q, const resident_method *method, int64_t type, int64_t batch,
                            int64_t m)
{
    /* For each size, the least time to finish from there, and the first stage of that. */
    struct {
        int size, next;
        double time;
        resident_stage stage;
    } from[COUNT(stops) + 1] = {{.size = 1}};
    int last = 0;
    while (from[last].size < m) {
        last++;
        const int size = last < COUNT(stops) ? (int)MIN(stops[last], m) : (int)m;
        const offer o = best_offer(q, method, type, batch, size);
        from[last].size = size;
        from[last].time = HUGE_VAL;
        from[last].stage = o.stage;
        for (int next = 0; next < last; next++) {
            const double time = o.fixed + o.each_step * (size - from[next].size) + from[next].time;
            if (time < from[last].time) {
                from[last].time = time;
                from[last].next = next;
                from[last].stage.shape.steps = size - from[next].size;
            }
        }
    }
    resident_plan plan = {.count = 0};
    for (; last > 0; last = from[last].next)
        plan.stages[plan.count++] = from[last].stage;
    return plan;
}
