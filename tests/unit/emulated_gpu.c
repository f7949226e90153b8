/* The emulator finds the faults that it is for, and the GPU routes survive the failures that it can stage. */
#include <stdio.h>
#include <string.h>

#include "core/view.h"
#include "emulator/emulator.h"
#include "emulator/platform.h"
#include "support/check.h"
#include "support/device.h"
#include "support/families.h"
#include "support/gate.h"

typedef struct {
    bool has_barrier, has_early_return;
    int *wrong_reads;
} neighbour_arguments;

static void read_neighbour(const neighbour_arguments *p)
{
    int *slots = (int *)shared_memory();
    slots[thread_index()] = thread_index();
    if (p->has_early_return && thread_index() == 5)
        return;
    if (p->has_barrier)
        warp_barrier();
    *p->wrong_reads += slots[thread_index() ^ 1] != (thread_index() ^ 1);
}

KERNEL(neighbour_kernel, read_neighbour, neighbour_arguments, 2 * WARP, 1);

/* Each block waits for a count that only so many blocks raise. */
typedef struct {
    uint32_t *count;
    int raisers;
} meeting_arguments;

static void meet(const meeting_arguments *p)
{
    if (thread_index() == 0 && block_index() < p->raisers)
        count_up(p->count);
    while (read_count(p->count) < (uint32_t)grid_blocks())
        await_news();
}

KERNEL(meeting_kernel, meet, meeting_arguments, WARP, 1);

static orthon_status launch_meeting(bool is_cooperative, int raisers)
{
    const queue q = {.device = ORTHON_CUDA(0), .gpu = emulator.gpu};
    uint32_t count = 0;
    return gpu_launch(&q, &meeting_kernel, (launch_shape){3, WARP, 0, 1, is_cooperative},
                      &(meeting_arguments){&count, raisers});
}

static void test_emulator(void)
{
    CHECK(launch_meeting(true, 2) == ORTHON_GPU_ERROR && strstr(orthon_message(), "deadlock"));
    CHECK(launch_meeting(false, 3) == ORTHON_GPU_ERROR && strstr(orthon_message(), "deadlock"));
    CHECK(launch_meeting(true, 3) == ORTHON_OK);

    queue q = {.device = ORTHON_CUDA(0)};
    CHECK(gpu_describe(q.device, &q.gpu) == ORTHON_OK);
    const launch_shape shape = independent_blocks(2, 2, sizeof(int) * 2 * WARP);
    int wrong = 0;
    CHECK(gpu_launch(&q, &neighbour_kernel, shape, &(neighbour_arguments){true, true, &wrong}) ==
          ORTHON_GPU_ERROR);
    CHECK(strstr(orthon_message(), "deadlock") != nullptr);
    CHECK(gpu_launch(&q, &neighbour_kernel, shape, &(neighbour_arguments){true, false, &wrong}) ==
              ORTHON_OK &&
          wrong == 0);
    CHECK(gpu_launch(&q, &neighbour_kernel, shape, &(neighbour_arguments){false, false, &wrong}) ==
              ORTHON_OK &&
          wrong > 0);
    CHECK(gpu_launch(&q, &neighbour_kernel, independent_blocks(1, 3, 0), nullptr) == ORTHON_GPU_ERROR);
}

static call gaussian_call(orthon_operation operation, int64_t batch, int64_t m, int64_t n)
{
    const call c = call_new((call_shape){operation, ORTHON_COMPLEX64, ORTHON_CUDA(0), batch, m, n, SLICED,
                                         ROW_MAJOR, ORTHON_LOWER});
    generator g = {1};
    call_fill(&c, GAUSSIAN, &g);
    return c;
}

/* Fails the allocation, and then each launch in turn. Nothing may leak, and the last call must be right. */
static void test_failures(orthon_operation operation, int64_t batch, int64_t m, int64_t n, const char *route)
{
    const orthon_context context = {.route = route};
    call c = gaussian_call(operation, batch, m, n);
    const int allocations = emulator.allocations;
    emulator.is_full = true;
    CHECK(call_run(&c, &context) == ORTHON_OUT_OF_MEMORY && strstr(orthon_message(), "on the GPU"));
    emulator.is_full = false;

    int launches = 0;
    for (orthon_status status = ORTHON_GPU_ERROR; status == ORTHON_GPU_ERROR; launches++) {
        emulator.launches_until_failure = launches;
        status = call_run(&c, &context);
        CHECK(emulator.allocations == allocations);
    }
    emulator.launches_until_failure = -1;
    call_download(&c);
    const factors f = factors_of(&c, batch - 1);
    CHECK(launches > 3 && residual(f) <= gate_bound(m, n));
    factors_free(f);
    call_free(&c);
}

static void test_capture(void)
{
    call queued = gaussian_call(ORTHON_EIGH, 2, 33, 33);
    call waiting = gaussian_call(ORTHON_SVD_THIN, 2, 33, 33);
    emulator.is_capturing = true;
    CHECK(call_run(&queued, nullptr) == ORTHON_OK);
    CHECK(call_run(&waiting, &(orthon_context){.route = "lapack"}) == ORTHON_CANNOT_CAPTURE &&
          strstr(orthon_message(), "\"lapack\""));
    emulator.is_capturing = false;
    call_free(&queued);
    call_free(&waiting);
}

static bool goes_through_host(const char *route)
{
    return strcmp(route, "cores") == 0 || strcmp(route, "lapack") == 0;
}

static bool gets_route(orthon_operation operation, int64_t m, int64_t n, const char *route, const char *words)
{
    orthon_plan plan;
    const orthon_view a = orthon_row_major(nullptr, ORTHON_COMPLEX128, ORTHON_CUDA(0), 10, m, n);
    return orthon_explain(nullptr, operation, &a, &plan) == ORTHON_OK && strcmp(plan.route, route) == 0 &&
           plan.waits == goes_through_host(route) && strstr(plan.reason, words);
}

static void test_routing(void)
{
    CHECK(gets_route(ORTHON_EIGH, 3, 3, "thread", "Jacobi"));
    CHECK(gets_route(ORTHON_EIGVALSH, 32, 32, "divide", "Not thread"));
    CHECK(gets_route(ORTHON_SVD_FULL, 128, 32, "bidiag", "shared memory"));
    CHECK(gets_route(ORTHON_QR_REDUCED, 16, 16, "householder", "on the chip"));
    CHECK(gets_route(ORTHON_QR_R, 64, 32, "cyclic", "registers"));
    CHECK(gets_route(ORTHON_SVDVALS, 33, 33, "packed", "Not gram: it takes single precision"));
    CHECK(gets_route(ORTHON_QR_COMPLETE, 5000, 33, "blocked", "Not householder"));
    CHECK(gets_route(ORTHON_EIGH, 257, 257, "tridiag", "Not packed"));

    /* Without cuBLAS, a call waits only where no route on the GPU is left. */
    emulator.lacks_products = true;
    CHECK(gets_route(ORTHON_EIGH, 160, 160, "jacobi", "needs cuBLAS"));
    CHECK(gets_route(ORTHON_SVDVALS, 64, 64, "bidiag", "multisection"));
    CHECK(gets_route(ORTHON_QR_REDUCED, 5000, 300, "cores", "copies the batch to the host"));
    emulator.lacks_products = false;
}

/* A long side costs memory in proportion. */
static void test_tall_workspace(orthon_operation operation, int64_t m, int64_t n, int64_t multiple)
{
    const orthon_view a = orthon_row_major(nullptr, ORTHON_FLOAT32, ORTHON_CUDA(0), 1, m, n);
    orthon_plan plan;
    CHECK(orthon_explain(nullptr, operation, &a, &plan) == ORTHON_OK && !plan.waits);
    check((int64_t)plan.workspace_bytes <= multiple * m * n * (int64_t)sizeof(float),
          "%s of %d x %d takes %.1f times its matrix", operation_names[operation], (int)m, (int)n,
          (double)plan.workspace_bytes / (double)(m * n) / sizeof(float));
}

/* Four times the matrix, and what grows only with n. The padding is largest just past a power of two. */
static void test_tridiag_workspace(void)
{
    const orthon_context context = {.route = "tridiag"};
    for (int64_t at = 0; at < (int64_t)TYPE_COUNT * 11; at++) {
        const int64_t n = ((int64_t)32 << at / TYPE_COUNT) + 1;
        const orthon_view a = orthon_row_major(nullptr, at % TYPE_COUNT, ORTHON_CUDA(0), 1000, n, n);
        const int64_t chunk = (n <= 1024 ? 2 : 1) * MAX(16384 / (n * n * element_bytes(a.type)), 1);
        orthon_plan plan;
        CHECK(orthon_explain(&context, ORTHON_EIGH, &a, &plan) == ORTHON_OK &&
              (int64_t)plan.workspace_bytes <= chunk * (4 * n * n + 500 * n) * element_bytes(a.type));
    }
}

/* 6k² + 2mn, and what grows only with k. svd_workspace.c has the tall matrices. */
static void test_bidiag_workspace(void)
{
    const orthon_context context = {.route = "bidiag"};
    for (int64_t at = 0; at < (int64_t)TYPE_COUNT * 2 * 8; at++) {
        const int64_t k = ((int64_t)128 << at / TYPE_COUNT / 2) + 1;
        const int64_t m = k + at / TYPE_COUNT % 2;
        const orthon_view a = orthon_row_major(nullptr, at % TYPE_COUNT, ORTHON_CUDA(0), 1, m, k);
        orthon_plan plan;
        CHECK(orthon_explain(&context, ORTHON_SVD_THIN, &a, &plan) == ORTHON_OK);
        const int64_t elements = (int64_t)plan.workspace_bytes / element_bytes(a.type);
        check(elements <= 6 * k * k + 2 * m * k + 700 * k, "the SVD of %d x %d takes %.2f k²", (int)m, (int)k,
              (double)elements / (double)(k * k));
    }
}

/* In halves of n², and for small matrices what grows only with n. The padding is largest just past a power of
 * two. */
static void test_band_workspace(orthon_operation operation, int64_t halves)
{
    const orthon_context context = {.route = "band"};
    for (int64_t at = 0; at < (int64_t)TYPE_COUNT * 22; at++) {
        const int64_t n = ((int64_t)64 << at / TYPE_COUNT / 2) + at / TYPE_COUNT % 2;
        const orthon_view a = orthon_row_major(nullptr, at % TYPE_COUNT, ORTHON_CUDA(0), 1, n, n);
        orthon_plan plan;
        CHECK(orthon_explain(&context, operation, &a, &plan) == ORTHON_OK);
        const int64_t elements = (int64_t)plan.workspace_bytes / element_bytes(a.type);
        check(2 * elements <= halves * n * n + (n < 4096 ? 3000 * n : 0), "%s of %d rows takes %.2f n²",
              operation_names[operation], (int)n, (double)elements / (double)(n * n));
    }
}

/* A matrix that cannot have its workspace is refused before any launch, with the bytes that it needs. */
static void test_no_room(void)
{
    const orthon_context context = {.route = "band"};
    call c = gaussian_call(ORTHON_EIGH, 1, 70, 70);
    orthon_plan plan;
    char bytes[32];
    CHECK(orthon_explain(&context, ORTHON_EIGH, &c.a.view, &plan) == ORTHON_OK);
    snprintf(bytes, sizeof bytes, "%zu bytes", plan.workspace_bytes);
    emulator.is_full = true;
    emulator.launches_until_failure = 0;
    CHECK(call_run(&c, &context) == ORTHON_OUT_OF_MEMORY && strstr(orthon_message(), bytes));
    CHECK(emulator.launches_until_failure == 0);
    emulator.is_full = false;
    emulator.launches_until_failure = -1;
    call_free(&c);
}

static void *counted_allocate(void *user, size_t bytes, int64_t device, void *stream)
{
    *(size_t *)user = bytes;
    CHECK(device == ORTHON_CUDA(0) && stream == user);
    return device_allocate(bytes);
}

static void counted_release(void *user, void *memory, int64_t device, void *stream)
{
    CHECK(device == ORTHON_CUDA(0) && stream == user);
    device_free(memory);
}

/* The caller's allocator is asked for what the plan says, which stops growing with the batch. */
static void test_allocator(void)
{
    call c = gaussian_call(ORTHON_SVD_THIN, 100, 9, 6);
    const int allocations = emulator.allocations;
    size_t bytes = 0;
    CHECK(call_run(&c, &(orthon_context){.stream = &bytes,
                                         .allocator = {counted_allocate, counted_release, &bytes}}) ==
          ORTHON_OK);
    CHECK(emulator.allocations == allocations);
    orthon_view a = c.a.view;
    a.batch = 1 << 30;
    orthon_plan plan;
    CHECK(orthon_explain(nullptr, ORTHON_SVD_THIN, &a, &plan) == ORTHON_OK && plan.workspace_bytes == bytes);
    call_free(&c);
}

/* A profiling run of any route may stop at any stage, and only a whole run writes everything. */
static void test_stages(orthon_operation operation, int64_t m, int64_t n)
{
    const char *route = nullptr;
    for (int number = 0; (route = orthon_route_name(operation, number)); number++) {
        for (int stage = ORTHON_STAGE_LOAD; stage <= ORTHON_STAGE_BACK_TRANSFORM; stage++) {
            call c = gaussian_call(operation, 2, m, n);
            const orthon_status status = call_run(&c, &(orthon_context){.route = route, .last_stage = stage});
            check(status == ORTHON_OK || status == ORTHON_BAD_ROUTE, "%s: %s", route, orthon_message());
            call_download(&c);
            /* The way back from the host writes whatever is there. */
            CHECK(stage > ORTHON_STAGE_LOAD || goes_through_host(route) ||
                  !array_is_exactly_written(&c.left));
            call_free(&c);
        }
    }
}

/* With an argument, it fails the routes that have many launches, which takes long. */
int main(int argc, char **)
{
    if (argc > 1) {
        test_failures(ORTHON_EIGH, 2, 33, 33, "tridiag");
        test_failures(ORTHON_SVD_THIN, 1, 35, 33, "bidiag");
        test_failures(ORTHON_EIGH, 1, 33, 33, "band");
        return check_summary();
    }
    test_emulator();
    test_failures(ORTHON_SVD_THIN, 3, 9, 6, "divide");
    test_failures(ORTHON_SVD_THIN, 3, 40, 34, "lapack");
    test_failures(ORTHON_SVD_THIN, 1, 9, 6, "gram");
    test_capture();
    test_routing();
    test_tridiag_workspace();
    test_bidiag_workspace();
    test_band_workspace(ORTHON_EIGH, 10);
    test_band_workspace(ORTHON_EIGVALSH, 3);
    test_band_workspace(ORTHON_SVD_THIN, 16);
    test_band_workspace(ORTHON_SVDVALS, 3);
    test_no_room();
    test_tall_workspace(ORTHON_QR_REDUCED, 30000000, 3, 5);
    test_tall_workspace(ORTHON_QR_REDUCED, 3, 1000000, 5);
    test_tall_workspace(ORTHON_QR_REDUCED, 100000, 256, 5);
    test_tall_workspace(ORTHON_QR_REDUCED, 16384, 16384, 5);
    test_tall_workspace(ORTHON_SVD_THIN, 3, 1000000, 6);
    test_tall_workspace(ORTHON_SVDVALS, 1 << 30, 1, 3);
    test_allocator();
    test_stages(ORTHON_EIGH, 4, 4);
    test_stages(ORTHON_EIGH, 33, 33);
    test_stages(ORTHON_SVD_THIN, 4, 4);
    test_stages(ORTHON_SVD_THIN, 34, 33);
    test_stages(ORTHON_QR_REDUCED, 4, 3);
    return check_summary();
}
