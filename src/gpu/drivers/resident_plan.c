/* A matrix shrinks as it is reduced, and moves to a smaller team at some of the sizes in `stops`. Every team
 * that can hold it is priced by a model of its time, and the cheapest chain of teams wins. */
#include "gpu/drivers/resident_plan.h"

#include <math.h>

#include "core/view.h"

static const resident_class *const classes[] = {EACH_RESIDENT_CLASS(&resident)};

static const int stops[] = {1, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024, 1280, 1536, 1792};

/* Microseconds on an H100. */
static const double LAUNCH = 6;
static const double EXCHANGE[] = {[ONE_BLOCK] = 0.25, [IN_CLUSTER] = 0.5, [IN_GRID] = 1.2};
static const double SPAN = 0.08;
static const double INSTRUCTION = 0.00065;

typedef struct {
    resident_stage stage;
    double each_step, fixed; /* microseconds */
} offer;

/* For a team of a given shape, or with a `wave` of 0 if the GPU has no room for it. */
static offer price(const queue *q, int64_t type, int64_t batch, const resident_class *tiles, resident_shape shape)
{
    const int64_t by_registers = q->gpu.registers / (tiles->registers * WARP * shape.warps);
    const int64_t by_memory = (int64_t)(q->gpu.shared_bytes / (tiles->shared_bytes(&shape) + 1024));
    const int64_t each = MIN(by_registers, by_memory);
    const bool is_large_cluster = shape.kind == IN_CLUSTER && shape.blocks > 2;
    const int usable = is_large_cluster ? q->gpu.multiprocessors * 10 / 11 : q->gpu.multiprocessors;
    const int64_t at_once = each * usable / shape.blocks;
    if (at_once == 0)
        return (offer){.stage.wave = 0};

    static const double instructions[TYPE_COUNT] = {1, 2, 4, 8};
    const int64_t waves = DIVIDE_UP(batch, at_once);
    const int64_t wave = DIVIDE_UP(batch, waves);
    const int64_t warps = DIVIDE_UP(wave * shape.blocks, usable) * shape.warps;
    const double work = instructions[type] * (3 * tiles->rows + 8) * tiles->columns +
                        (double)element_bytes(type) * (tiles->rows + 6) + 60;
    const double step = EXCHANGE[shape.kind] + (shape.span > 1 ? SPAN : 0) + INSTRUCTION * work * (double)DIVIDE_UP(warps, 4);
    return (offer){{tiles, shape, shape.kind == IN_GRID ? wave : batch}, step * (double)waves, LAUNCH * (double)waves};
}

static void keep_better(offer *best, offer o)
{
    if (o.stage.wave > 0 && o.each_step < best->each_step)
        *best = o;
}

/* The team with the quickest steps. */
static offer best_offer(const queue *q, int64_t type, int64_t batch, int m)
{
    offer best = {.each_step = HUGE_VAL};
    for (int64_t i = type; i < COUNT(classes); i += TYPE_COUNT) {
        const resident_class *tiles = classes[i];
        const int span = DIVIDE_UP(m, tiles->columns * tiles->lanes);
        for (int warps = span; warps <= RESIDENT_WARPS; warps += span) {
            const int blocks = DIVIDE_UP(m, warps * WARP / (span * tiles->lanes) * tiles->rows);
            const int cluster = 1 << bits_for(blocks);
            if (tiles->is_alone && blocks == 1 && span == 1) {
                keep_better(&best, price(q, type, batch, tiles, (resident_shape){ONE_BLOCK, 1, 1, warps, m - 1}));
                break;
            }
            if (tiles->is_alone || blocks == 1)
                continue;
            keep_better(&best, price(q, type, batch, tiles, (resident_shape){IN_GRID, blocks, span, warps, m - 1}));
            if (tiles->has_clusters && cluster <= q->gpu.cluster_blocks)
                keep_better(&best, price(q, type, batch, tiles, (resident_shape){IN_CLUSTER, cluster, span, warps, m - 1}));
        }
    }
    return best;
}

int64_t resident_limit(const queue *q, int64_t type)
{
    int low = 0;
    for (int step = 2048; step >= WARP; step /= 2)
        if (best_offer(q, type, 1, low + step).stage.wave > 0)
            low += step;
    return low;
}

resident_plan plan_resident(const queue *q, int64_t type, int64_t batch, int64_t m)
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
        const offer o = best_offer(q, type, batch, size);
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
