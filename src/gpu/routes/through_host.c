/* The routes `cores` and `lapack` for device arrays. A chunk of the batch at a time is packed on the device,
 * copied to the host and solved there; its results come back the same way. */
#include "core/route.h"
#include "core/view.h"
#include "gpu/launchers.h"
#include "hybrid/mirror.h"

/* The caller's workspace and allocator are for the device, so host memory is always the library's own. */
static const orthon_context host_context;

static int64_t chunk_size(const problem *p)
{
    return matrices_in_chunk(p, mirror_bytes(p) + (int64_t)sizeof *p->info);
}

static size_t workspace_size(const queue *q, const problem *p)
{
    const problem chunk = first_chunk(p, chunk_size(p));
    arena counter = {nullptr, 0, 0};
    take_mirror(&counter, &chunk, q->device);
    return counter.used;
}

static orthon_status copy_on_device(const queue *q, orthon_view target, orthon_view source)
{
    static pair_launcher *const launchers[] = {EACH_TYPE(copy_view)};
    return view_is_empty(&target) ? ORTHON_OK : launchers[target.type](q, &(view_pair){target, source});
}

static orthon_status solve_on_host(const route *by, const queue *host, const problem *p)
{
    workspace w;
    TRY(workspace_acquire(&host_context, host, route_bytes(by, host, p), &w));
    const orthon_status status = route_run(by, host, p, w.scratch);
    workspace_release(&host_context, host, &w);
    return status;
}

static orthon_status solve_chunk(const route *by, const queue *q, const queue *host, const problem *p,
                                 arena on_device, arena on_host)
{
    const problem there = take_mirror(&on_device, p, q->device);
    const problem here = take_mirror(&on_host, p, ORTHON_HOST);
    const size_t input_bytes = (size_t)((char *)here.left.data - on_host.memory);
    const size_t output_bytes = on_host.used - input_bytes;

    TRY(copy_on_device(q, there.a, p->a));
    TRY(gpu_copy(q, here.a.data, there.a.data, input_bytes));
    TRY(solve_on_host(by, host, &here));
    TRY(gpu_copy(q, there.left.data, here.left.data, output_bytes));
    TRY(copy_on_device(q, p->left, there.left));
    TRY(copy_on_device(q, p->values, there.values));
    TRY(copy_on_device(q, p->right, there.right));
    return copy_on_device(q, problem_info_view(p), problem_info_view(&there));
}

static orthon_status run(const route *by, const queue *q, const problem *p, arena *scratch)
{
    const queue host = {.device = ORTHON_HOST, .thread_cap = q->thread_cap};
    workspace mirror;
    orthon_status status = workspace_acquire(&host_context, &host, scratch->size, &mirror);
    const int64_t size = chunk_size(p);
    for (int64_t first = 0; status == ORTHON_OK && first < p->a.batch; first += size) {
        const problem chunk = problem_slice(p, first, MIN(size, p->a.batch - first));
        status = solve_chunk(by, q, &host, &chunk, *scratch, mirror.scratch);
    }
    workspace_release(&host_context, &host, &mirror);
    return status;
}

#define ROUND_TRIP "the call waits for the stream, copies the batch to the host, and copies the results back"

static const char *cores_refusal(const queue *q, const problem *p)
{
    return cores_route.refusal(q, p);
}

static orthon_status run_cores(const queue *q, const problem *p, arena *scratch)
{
    return run(&cores_route, q, p, scratch);
}

const route cores_through_host_route = {
    .name = "cores",
    .method = "Blocked reflectors on the CPU: " ROUND_TRIP,
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_GPU,
    .waits = true,
    .refusal = cores_refusal,
    .workspace = workspace_size,
    .run = run_cores,
};

static const char *lapack_refusal(const queue *q, const problem *p)
{
    return lapack_route.refusal(q, p);
}

static orthon_status run_lapack(const queue *q, const problem *p, arena *scratch)
{
    return run(&lapack_route, q, p, scratch);
}

const route through_host_route = {
    .name = "lapack",
    .method = "LAPACK on the CPU: " ROUND_TRIP,
    .decompositions = 1U << EIGH | 1U << SVD | 1U << QR,
    .arrays = ON_GPU,
    .waits = true,
    .refusal = lapack_refusal,
    .workspace = workspace_size,
    .run = run_lapack,
};
