/* The routes `staged` and `combined`: host arrays on the GPUs, and on those and the CPU at once (sharing.h).
 */
#include <math.h>
#include <pthread.h>

#include "core/pool.h"
#include "core/rounds.h"
#include "gpu/ports.h"
#include "hybrid/feeder.h"
#include "hybrid/outcome.h"
#include "hybrid/sharing.h"

/* In seconds. A shorter call loses more in waking the threads of two sides. */
constexpr double SHORTEST_COMBINED = 1e-3;

/* The CPU's workspace is always the library's own. */
static const orthon_context own_memory;

/* Matrices that nobody has taken yet. */
typedef struct {
    int64_t front, back;
} range;

typedef struct {
    const problem *p;
    sharing plan;
    int64_t first_gpu;
    bool is_dynamic; /* then all sides take from the first range */
    range ranges[MAX_GPUS + 1];
    pthread_mutex_t lock;
    outcome result;
} shared_job;

/* Up to `most` matrices, and none after a failure. */
static problem take_matrices(shared_job *job, int side, int64_t most)
{
    range *from = &job->ranges[job->is_dynamic ? 0 : side];
    const bool is_cpu = side == job->plan.gpus;
    pthread_mutex_lock(&job->lock);
    const int64_t count = job->result.status == ORTHON_OK ? MIN(most, from->back - from->front) : 0;
    const int64_t first = is_cpu ? from->back - count : from->front;
    *(is_cpu ? &from->back : &from->front) += is_cpu ? -count : count;
    pthread_mutex_unlock(&job->lock);
    return problem_slice(job->p, count > 0 ? first : 0, count);
}

/* One GPU's part of a job. */
typedef struct {
    shared_job *job;
    int side;
} supply;

static problem next_chunk(void *source)
{
    const supply *s = source;
    return take_matrices(s->job, s->side, s->job->plan.chunk);
}

static orthon_status work_on_gpu(shared_job *job, int side)
{
    const int64_t device = ORTHON_CUDA((job->first_gpu - ORTHON_CUDA(0) + side) % gpu_count());
    return feed(&(feeder){next_chunk, &(supply){job, side}, device, job->plan.copiers, job->plan.under_way});
}

/* To meet the GPUs dynamically, the cores take their expected share in parts. */
static orthon_status work_on_cpu(shared_job *job)
{
    enum { PARTS = 16 };
    const queue cores = {
        .device = ORTHON_HOST, .thread_cap = job->plan.cpu_threads, .placement = ORTHON_CPU_ONLY};
    const int64_t share = job->p->a.batch - job->plan.on_gpus;
    const int64_t most = job->is_dynamic ? ROUND_UP(DIVIDE_UP(share, PARTS), cores.thread_cap) : share;
    for (problem part; (part = take_matrices(job, job->plan.gpus, most)).a.batch > 0;) {
        choice c;
        TRY(choose_timed(&cores, &part, nullptr, &c));
        TRY(run_in_rounds(&own_memory, c, &cores, &part));
    }
    return ORTHON_OK;
}

/* The feeders come first, and then the CPU. */
static void take_side(const void *shared, int, int64_t number)
{
    shared_job *job = (shared_job *)shared;
    const bool is_cpu = number == (int64_t)job->plan.gpus * job->plan.feeders;
    note_outcome(&job->result, is_cpu ? work_on_cpu(job) : work_on_gpu(job, (int)(number % job->plan.gpus)));
}

static orthon_status describe_first_gpu(queue *gpu)
{
    *gpu = (queue){.device = gpu_count() > 0 ? gpu_current() : ORTHON_CUDA(0)};
    return gpu_describe(gpu->device, &gpu->gpu);
}

static orthon_status run_shared(const queue *q, const problem *p, bool with_cpu)
{
    queue gpu;
    TRY(describe_first_gpu(&gpu));
    shared_job job = {p, plan_sharing(q, &gpu, p, with_cpu), gpu.device, q->placement == ORTHON_DYNAMIC,
                      .lock = PTHREAD_MUTEX_INITIALIZER};
    const sharing *s = &job.plan;
    const int64_t each = DIVIDE_UP(s->on_gpus, s->gpus);
    for (int i = 0; i < s->gpus; i++)
        job.ranges[i] = (range){MIN(i * each, s->on_gpus), MIN((i + 1) * each, s->on_gpus)};
    job.ranges[s->gpus] = (range){s->on_gpus, p->a.batch};
    if (job.is_dynamic)
        job.ranges[0].back = p->a.batch;

    /* The sides' own loops find their helpers among this one's. */
    const int threads = MIN(s->gpus * s->feeders * s->copiers + s->cpu_threads, pool_threads(q->thread_cap));
    pool_run(&(pool_loop){take_side, &job, s->gpus * s->feeders + with_cpu, ONE_AT_A_TIME, threads});
    gpu_leave(gpu_current(), gpu.device);
    return report_outcome(&job.result);
}

static const char *refuse_staging(const queue *q, const problem *p)
{
    queue gpu;
    if (q->placement == ORTHON_CPU_ONLY)
        return "the placement is the CPU only";
    if (p->a.batch < 1 || MIN(p->a.rows, p->a.columns) < 1)
        return "the matrices have no entries";
    if (gpu_count() == 0 || describe_first_gpu(&gpu) != ORTHON_OK)
        return "no GPU is usable";
    const problem there = shape_on(p, gpu.device, 1);
    const route *by = nullptr;
    return route_choose(&gpu, &there, nullptr, &by) != ORTHON_OK || by->waits ? "no route on the GPU takes it"
                                                                              : nullptr;
}

static const char *refuse_combining(const queue *q, const problem *p)
{
    return p->a.batch < 2 ? "it needs two matrices" : refuse_staging(q, p);
}

/* CUDA is started only if the built-in table's GPU would beat the rival. */
static double predict_shared(const queue *q, const problem *p, double rival, bool with_cpu)
{
    queue gpu;
    if ((isfinite(rival) && plan_sharing(q, nullptr, p, with_cpu).seconds >= rival) || refuse_staging(q, p) ||
        describe_first_gpu(&gpu) != ORTHON_OK)
        return HUGE_VAL;
    return plan_sharing(q, &gpu, p, with_cpu).seconds;
}

static double predict_staged(const queue *q, const problem *p, double rival)
{
    return predict_shared(q, p, rival, false);
}

static double predict_combined(const queue *q, const problem *p, double rival)
{
    const bool is_possible =
        p->a.batch > 1 && rival >= SHORTEST_COMBINED && (isinf(rival) || pool_threads(q->thread_cap) > 1);
    return is_possible ? predict_shared(q, p, rival, true) : HUGE_VAL;
}

static orthon_status run_staged(const queue *q, const problem *p, arena *)
{
    return run_shared(q, p, false);
}

static orthon_status run_combined(const queue *q, const problem *p, arena *)
{
    return run_shared(q, p, true);
}

const route staged_route = {
    .name = "staged",
    .method = "The GPU's routes, on chunks that several threads bring there and back through pinned memory",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_HOST,
    .narrows_from = 1,
    .refusal = refuse_staging,
    .predict = predict_staged,
    .run = run_staged,
};

const route combined_route = {
    .name = "combined",
    .method = "The front of the batch on the GPU as in staged, and the back on the CPU's other cores",
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_HOST,
    .narrows_from = 1,
    .refusal = refuse_combining,
    .predict = predict_combined,
    .run = run_combined,
};
