/* The GPU runtime over CUDA's. That is linked statically and looks for the driver at its first use, so the
 * library loads on any machine. */
#include "gpu/runtime.h"

#include <pthread.h>
#include <stdatomic.h>

#include "gpu/cuda/check.h"
#include "gpu/ports.h"

enum { MIN_COMPUTE_CAPABILITY = 8, PORTABLE_CLUSTER_BLOCKS = 8, DEFAULT_SHARED_BYTES = 48 << 10 };

/* A device's pool keeps this much between calls, so that a call does not pay for mapping memory. */
constexpr uint64_t RETAINED_BYTES = (uint64_t)640 << 20;

typedef struct {
    atomic_bool is_described;
    gpu_properties properties;
    _Atomic(cudaMemPool_t) pool;
} device_state;

static device_state devices[MAX_GPUS];
static pthread_mutex_t describing = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static bool is_forked_child;

static void note_fork(void)
{
    is_forked_child = true;
}

static void prepare(void)
{
    pthread_atfork(nullptr, nullptr, note_fork);
}

/* Why no GPU can be used, or null. */
static const char *count_devices(int *count)
{
    *count = 0;
    if (is_forked_child)
        return "CUDA does not work after fork";
    const cudaError_t error = cudaGetDeviceCount(count);
    if (error != cudaSuccess) {
        *count = 0;
        return cudaGetErrorString(error);
    }
    pthread_once(&prepared, prepare);
    *count = MIN(*count, MAX_GPUS);
    return nullptr;
}

int gpu_count(void)
{
    int count = 0;
    count_devices(&count);
    return count;
}

static orthon_status read_properties(int index, device_state *state)
{
    int major = 0;
    int multiprocessors = 0;
    int registers = 0;
    int has_clusters = 0;
    int shared_bytes = 0;
    const char *action = "describe the GPU";
    TRY(check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, index), action));
    TRY(check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, index), action));
    TRY(check(cudaDeviceGetAttribute(&registers, cudaDevAttrMaxRegistersPerMultiprocessor, index), action));
    TRY(check(cudaDeviceGetAttribute(&has_clusters, cudaDevAttrClusterLaunch, index), action));
    TRY(check(cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, index), action));
    if (major < MIN_COMPUTE_CAPABILITY)
        return FAIL(ORTHON_NO_GPU, "a is on GPU %d, whose compute capability is below 8.0", index);
    state->properties = (gpu_properties){multiprocessors, registers,
                                         has_clusters ? PORTABLE_CLUSTER_BLOCKS : 1, (size_t)shared_bytes};
    state->is_described = true;
    return ORTHON_OK;
}

static orthon_status describe_first_time(int64_t device)
{
    int count = 0;
    const char *obstacle = count_devices(&count);
    if (obstacle)
        return FAIL(ORTHON_NO_GPU, "a is on a GPU, but no GPU is usable: %s", obstacle);
    if (device >= ORTHON_CUDA(count))
        return FAIL(ORTHON_NO_GPU, "a is on GPU %lld, but the number of GPUs is %d",
                    (long long)(device - ORTHON_CUDA(0)), count);
    device_state *state = &devices[ordinal(device)];
    pthread_mutex_lock(&describing);
    const orthon_status status = state->is_described ? ORTHON_OK : read_properties(ordinal(device), state);
    pthread_mutex_unlock(&describing);
    return status;
}

orthon_status gpu_describe(int64_t device, gpu_properties *properties)
{
    if (is_forked_child || device >= ORTHON_CUDA(MAX_GPUS) || !devices[ordinal(device)].is_described)
        TRY(describe_first_time(device));
    *properties = devices[ordinal(device)].properties;
    return ORTHON_OK;
}

bool gpu_can_reach(const void *memory, int64_t device)
{
    struct cudaPointerAttributes attributes;
    if (cudaPointerGetAttributes(&attributes, memory) != cudaSuccess) {
        cudaGetLastError();
        return true; /* the context has failed already, and the launch will say how */
    }
    if (attributes.type == cudaMemoryTypeDevice)
        return attributes.device == ordinal(device);
    return attributes.type != cudaMemoryTypeUnregistered;
}

orthon_status gpu_enter(int64_t device, int64_t *previous)
{
    int current = 0;
    TRY(check(cudaGetDevice(&current), "find the current GPU"));
    *previous = ORTHON_CUDA(current);
    return *previous == device ? ORTHON_OK : check(cudaSetDevice(ordinal(device)), "select the GPU");
}

void gpu_leave(int64_t device, int64_t previous)
{
    if (previous != device)
        cudaSetDevice(ordinal(previous));
}

/* The library's own pool, so that the settings of the program's default pool stay as they are. */
static cudaMemPool_t pool_of(int64_t device)
{
    device_state *state = &devices[ordinal(device)];
    if (state->pool)
        return state->pool;
    const struct cudaMemPoolProps properties = {.allocType = cudaMemAllocationTypePinned,
                                                .location = {cudaMemLocationTypeDevice, ordinal(device)}};
    uint64_t retained = RETAINED_BYTES;
    cudaMemPool_t pool = nullptr;

    /* Making a pool is harmless during a graph capture, but CUDA allows it only in the relaxed mode. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_lock(&describing);
    if (!state->pool && cudaMemPoolCreate(&pool, &properties) == cudaSuccess) {
        cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &retained);
        state->pool = pool;
    }
    pthread_mutex_unlock(&describing);
    cudaThreadExchangeStreamCaptureMode(&mode);
    return state->pool;
}

void *gpu_allocate(const queue *q, size_t bytes)
{
    void *memory = nullptr;
    cudaMemPool_t pool = pool_of(q->device);
    if (pool && cudaMallocFromPoolAsync(&memory, bytes, pool, q->stream) == cudaSuccess)
        return memory;
    cudaGetLastError();
    return nullptr;
}

void gpu_release(const queue *q, void *memory)
{
    cudaFreeAsync(memory, q->stream);
}

orthon_status gpu_copy(const queue *q, void *to, const void *from, size_t bytes)
{
    TRY(check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, q->stream), "copy between host and GPU"));
    return check(cudaStreamSynchronize(q->stream), "finish the stream's work");
}

orthon_status gpu_clear(const queue *q, void *memory, size_t bytes)
{
    return check(cudaMemsetAsync(memory, 0, bytes, q->stream), "clear memory");
}

static orthon_status allow_all_shared_memory(const queue *q, kernel *k)
{
    const uint64_t bit = (uint64_t)1 << ordinal(q->device);
    if (__atomic_load_n(&k->prepared, __ATOMIC_ACQUIRE) & bit)
        return ORTHON_OK;
    TRY(check(
        cudaFuncSetAttribute(k->entry, cudaFuncAttributeMaxDynamicSharedMemorySize, (int)q->gpu.shared_bytes),
        "prepare a kernel"));
    __atomic_fetch_or(&k->prepared, bit, __ATOMIC_RELEASE);
    return ORTHON_OK;
}

orthon_status gpu_launch(const queue *q, kernel *k, launch_shape shape, const void *arguments)
{
    if (shape.blocks > INT32_MAX)
        return FAIL(ORTHON_TOO_LARGE, "the batch of a needs more blocks than a GPU's grid has");
    if (shape.shared_bytes > DEFAULT_SHARED_BYTES)
        TRY(allow_all_shared_memory(q, k));
    cudaLaunchAttribute together = {.id = cudaLaunchAttributeCooperative, .val.cooperative = 1};
    if (shape.cluster_blocks > 1)
        together = (cudaLaunchAttribute){.id = cudaLaunchAttributeClusterDimension,
                                         .val.clusterDim = {(unsigned)shape.cluster_blocks, 1, 1}};
    const cudaLaunchConfig_t configuration = {.gridDim = {(unsigned)shape.blocks, 1, 1},
                                              .blockDim = {(unsigned)shape.threads, 1, 1},
                                              .dynamicSmemBytes = shape.shared_bytes,
                                              .stream = q->stream,
                                              .attrs = &together,
                                              .numAttrs = shape.is_cooperative || shape.cluster_blocks > 1};
    void *parameters[] = {(void *)arguments, (void *)&q->gate};
    return check(cudaLaunchKernelExC(&configuration, k->entry, parameters), "launch a kernel");
}

static cudaError_t follow(cudaStream_t later, cudaStream_t earlier)
{
    cudaEvent_t event = nullptr;
    cudaError_t error = cudaEventCreateWithFlags(&event, cudaEventDisableTiming);
    if (error != cudaSuccess)
        return error;
    error = cudaEventRecord(event, earlier);
    if (error == cudaSuccess)
        error = cudaStreamWaitEvent(later, event, 0);
    cudaEventDestroy(event);
    return error;
}

orthon_status gpu_fork(const queue *q, queue *side)
{
    const char *action = "start a second stream";
    int priority = 0;
    cudaStream_t stream = nullptr;
    TRY(check(cudaStreamGetPriority(q->stream, &priority), action));
    TRY(check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), action));
    *side = *q;
    side->stream = stream;
    const cudaError_t error = follow(stream, q->stream);
    if (error != cudaSuccess)
        cudaStreamDestroy(stream);
    return check(error, action);
}

orthon_status gpu_join(const queue *q, const queue *side)
{
    const cudaError_t error = follow(q->stream, side->stream);
    cudaStreamDestroy(side->stream);
    return check(error, "join a second stream");
}

bool gpu_is_capturing(const queue *q)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    return cudaStreamIsCapturing(q->stream, &capture) == cudaSuccess &&
           capture != cudaStreamCaptureStatusNone;
}
