/* The host's side of the GPU platform, emulated: small GPUs, whose work is done at once, and whose fresh
 * memory holds NaNs. */
#include "gpu/runtime.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/status.h"
#include "emulator.h"
#include "fibers.h"

typedef struct allocation {
    char *memory;
    size_t bytes;
    struct allocation *next;
} allocation;

/* The shared memory is that of the smallest GPUs that the library supports. With so few registers, small
 * matrices need clusters and the whole GPU, or do not fit at all. */
emulator_state emulator = {
    .gpu = {.multiprocessors = 4, .registers = 16 << 10, .cluster_blocks = 2, .shared_bytes = 99 << 10},
    .gpu_count = 1,
    .traits = {132, 1, 2, 1},
    .random = 1,
    .launches_until_failure = -1};
static allocation *allocations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int gpu_count(void)
{
    __atomic_add_fetch(&emulator.questions, 1, __ATOMIC_RELAXED);
    return emulator.gpu_count;
}

orthon_status gpu_describe(int64_t device, gpu_properties *properties)
{
    *properties = emulator.gpu;
    return device < ORTHON_CUDA(emulator.gpu_count)
               ? ORTHON_OK
               : FAIL(ORTHON_NO_GPU, "a is on a GPU that is not emulated");
}

bool gpu_can_reach(const void *memory, int64_t device)
{
    pthread_mutex_lock(&lock);
    const allocation *a = allocations;
    while (a && (uintptr_t)memory - (uintptr_t)a->memory >= a->bytes)
        a = a->next;
    pthread_mutex_unlock(&lock);
    return a && device == ORTHON_CUDA(0);
}

orthon_status gpu_enter(int64_t device, int64_t *previous)
{
    *previous = device;
    return ORTHON_OK;
}

void gpu_leave(int64_t, int64_t)
{
}

void *gpu_allocate(const queue *, size_t bytes)
{
    if (emulator.is_full)
        return nullptr;
    char *memory = memset(malloc(bytes), 0xFF, bytes);
    allocation *a = malloc(sizeof *a);
    pthread_mutex_lock(&lock);
    *a = (allocation){memory, bytes, allocations};
    allocations = a;
    emulator.allocations++;
    emulator.largest_allocation = MAX(emulator.largest_allocation, bytes);
    pthread_mutex_unlock(&lock);
    return memory;
}

void gpu_release(const queue *, void *memory)
{
    pthread_mutex_lock(&lock);
    allocation **link = &allocations;
    while ((*link)->memory != memory)
        link = &(*link)->next;
    allocation *a = *link;
    *link = a->next;
    emulator.allocations--;
    pthread_mutex_unlock(&lock);
    free(a->memory);
    free(a);
}

orthon_status gpu_copy(const queue *, void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return ORTHON_OK;
}

orthon_status gpu_clear(const queue *, void *memory, size_t bytes)
{
    memset(memory, 0, bytes);
    return ORTHON_OK;
}

/* Blocks or clusters run from a random one on, upwards or downwards. */
static orthon_status run_grid(const kernel *k, launch_shape shape, const void *arguments)
{
    if (emulator.launches_until_failure >= 0 && emulator.launches_until_failure-- == 0)
        return FAIL(ORTHON_GPU_ERROR, "the emulator was told to fail this launch");
    const int together = shape.is_cooperative ? (int)shape.blocks : shape.cluster_blocks;
    const int64_t groups = shape.blocks / together;
    const int64_t first = random_below(&emulator.random, (uint32_t)groups);
    const int64_t step = random_below(&emulator.random, 2) ? 1 : groups - 1;
    for (int64_t i = 0; i < groups; i++) {
        const int64_t block = (first + i * step) % groups * together;
        if (!run_blocks((kernel_entry *)k->entry, arguments, shape, block, together, &emulator.random))
            return FAIL(ORTHON_GPU_ERROR, "deadlock in block %lld", (long long)block);
    }
    return ORTHON_OK;
}

orthon_status gpu_launch(const queue *q, kernel *k, launch_shape shape, const void *arguments)
{
    if (shape.blocks < 1 || shape.threads < 1 || shape.threads % WARP != 0 ||
        shape.threads > k->max_threads || shape.shared_bytes > q->gpu.shared_bytes ||
        shape.cluster_blocks > q->gpu.cluster_blocks || shape.blocks % shape.cluster_blocks != 0 ||
        (shape.is_cooperative && shape.blocks > MAX_BLOCKS))
        return FAIL(ORTHON_GPU_ERROR, "a GPU would refuse %lld blocks of %d threads and %zu bytes",
                    (long long)shape.blocks, shape.threads, shape.shared_bytes);
    if (q->gate && !*q->gate)
        return ORTHON_OK;
    pthread_mutex_lock(&lock);
    const orthon_status status = run_grid(k, shape, arguments);
    pthread_mutex_unlock(&lock);
    return status;
}

/* A second queue counts as an allocation, so that tests notice one that is not joined. */
orthon_status gpu_fork(const queue *q, queue *side)
{
    if (emulator.is_capturing)
        return FAIL(ORTHON_GPU_ERROR, "a second queue was asked for during a capture");
    *side = *q;
    __atomic_add_fetch(&emulator.allocations, 1, __ATOMIC_RELAXED);
    return ORTHON_OK;
}

orthon_status gpu_join(const queue *, const queue *)
{
    __atomic_sub_fetch(&emulator.allocations, 1, __ATOMIC_RELAXED);
    return ORTHON_OK;
}

bool gpu_is_capturing(const queue *)
{
    return emulator.is_capturing;
}
