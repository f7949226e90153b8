#include "hybrid/sharing.h"

#include <math.h>

#include "core/choice.h"
#include "core/pool.h"
#include "core/view.h"
#include "gpu/ports.h"
#include "hybrid/feeder.h"
#include "hybrid/mirror.h"

enum { MOST_FEEDERS = 4, MOST_THREADS = 16 /* for a GPU */ };
enum { MEBIBYTE = 1 << 20, SMALLEST_CHUNK_BYTES = MEBIBYTE / 2, MOST_BYTES_UNDER_WAY = 1 << 30 };

/* A further GPU costs a context of its own, so it must get this much to do. */
constexpr double SECONDS_A_GPU = 0.02;

/* Copies and the cores that solve slow each other by this factor, as both go through memory. */
constexpr double CROWDED = 1.5;

typedef struct {
    const queue *gpu;
    const problem *p;
    int64_t bytes; /* of a matrix and its results */
} request;

problem shape_on(const problem *p, int64_t device, int64_t count)
{
    problem there = first_chunk(p, count);
    there.a.device = there.left.device = there.values.device = there.right.device = device;
    return there;
}

/* R alone counts with its Q, as in the tables. */
static int64_t copied_bytes(const problem *p)
{
    const problem timed = p->kind == QR && !p->wants_vectors ? problem_for(ORTHON_QR_REDUCED, &p->a) : *p;
    return mirror_bytes(&timed);
}

static double solving_seconds(const request *r, int64_t count)
{
    const problem there = shape_on(r->p, r->gpu ? r->gpu->device : ORTHON_CUDA(0), count);
    return r->gpu ? quickest_seconds(r->gpu, &there) : least_gpu_seconds(&there);
}

/* A feeder gets two chunks, unless the GPU then has too little to do in each. */
static int64_t chunk_for(const request *r, int64_t count, int64_t feeders)
{
    const int64_t most = MAX(count * r->bytes / SMALLEST_CHUNK_BYTES, 1);
    const int64_t whole = DIVIDE_UP(count, MIN(most, feeders));
    const int64_t half = DIVIDE_UP(count, MIN(most, 2 * feeders));
    const bool is_worth_halving = solving_seconds(r, half) < 0.8 * solving_seconds(r, whole);
    return MIN(is_worth_halving ? half : whole, matrices_in_chunk(r->p, r->bytes));
}

/* Sets the feeders and the chunk for `s->on_gpus` matrices, and returns the time that they take. */
static double plan_feeding(const request *r, sharing *s, int threads)
{
    const int64_t count = DIVIDE_UP(s->on_gpus, s->gpus);
    const int each = MIN(threads / s->gpus, MOST_THREADS);
    const int64_t room = MAX(MOST_BYTES_UNDER_WAY / r->bytes, 1);
    s->under_way = (int)MIN(room, MOST_UNDER_WAY);
    const int64_t feeders = MIN(MIN(each, MOST_FEEDERS), room / s->under_way);
    s->chunk = chunk_for(r, count, feeders);
    const int64_t chunks = DIVIDE_UP(count, s->chunk);
    s->feeders = (int)MIN(feeders, chunks);
    s->copiers = each / s->feeders;

    const tuning_table *t = (r->gpu ? tuning_for(r->gpu->device) : tuning_for_any_gpu())->times;
    if (!t)
        return HUGE_VAL;
    const double mebibytes = (double)(count * r->bytes) / MEBIBYTE;
    const double copying_threads = fmin(s->feeders * s->copiers, fmax(2 * mebibytes, 1));
    const double copying =
        1e-9 * mebibytes * (s->cpu_threads ? CROWDED : 1) *
        hypot((double)t->link[LINK_ALONE] / copying_threads, (double)t->link[LINK_TOGETHER]);
    s->copying_seconds = copying;
    const int64_t rounds = DIVIDE_UP(chunks, s->feeders);
    const double solving = fmax(solving_seconds(r, count), (double)rounds * solving_seconds(r, s->chunk));
    const double exposed = s->feeders == 1 ? 1 : 1 / (double)(rounds + 1);

    /* Waking the threads, and their turns at the driver, in units of the shortest staged call on an H100. */
    const double latencies = 0.8 * (double)chunks;
    return 1e-9 * latencies * (double)t->link[LINK_LATENCY] + fmax(copying, solving) +
           exposed * fmin(copying, solving);
}

static double cpu_seconds(const request *r, int threads, int64_t count)
{
    const queue cores = {.device = ORTHON_HOST, .thread_cap = threads, .placement = ORTHON_CPU_ONLY};
    const problem part = shape_on(r->p, ORTHON_HOST, count);
    return quickest_seconds(&cores, &part);
}

/* Moves the meeting point to where the two sides' rates put it. */
static sharing meet(const request *r, int gpus, int gpu_threads, int cpu_threads)
{
    const int64_t batch = r->p->a.batch;
    sharing s = {.gpus = gpus, .cpu_threads = cpu_threads, .on_gpus = batch / 2};
    for (int moves = 0;; moves++) {
        const double on_gpus = plan_feeding(r, &s, gpu_threads);
        const double on_cpu =
            cpu_seconds(r, cpu_threads, batch - s.on_gpus) + (1 - 1 / CROWDED) * s.copying_seconds;
        s.seconds = fmax(on_gpus, on_cpu);
        if (moves == 3 || isinf(s.seconds))
            return s;
        const double gpu_rate = (double)s.on_gpus / on_gpus;
        const double share = gpu_rate / (gpu_rate + (double)(batch - s.on_gpus) / on_cpu);
        s.on_gpus = MIN(MAX(llround(share * (double)batch), 1), batch - 1);
    }
}

sharing plan_sharing(const queue *host, const queue *gpu, const problem *p, bool with_cpu)
{
    const request r = {gpu, p, copied_bytes(p)};
    const int threads = pool_threads(host->thread_cap);
    sharing best = {.gpus = 1, .on_gpus = p->a.batch};
    best.seconds = plan_feeding(&r, &best, threads);
    const int64_t usable = MIN(MIN(gpu ? gpu_count() : 1, threads - with_cpu), p->a.batch);
    best.gpus = (int)fmax(fmin(best.seconds / SECONDS_A_GPU, (double)usable), 1);
    if (best.gpus > 1)
        best.seconds = plan_feeding(&r, &best, threads);

    /* With one thread, it takes the two sides in turn. */
    const int gpus = best.gpus;
    for (int feeding = gpus; with_cpu && (feeding == gpus || feeding <= threads / 2); feeding *= 2) {
        const sharing s = meet(&r, gpus, feeding, MAX(threads - feeding, 1));
        if (feeding == gpus || s.seconds < best.seconds)
            best = s;
    }
    return best;
}
