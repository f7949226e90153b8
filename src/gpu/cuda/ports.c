/* Ports, and what tuning needs to know of a GPU, over CUDA's runtime. */
#include "gpu/ports.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu/cuda/check.h"

/* Half of it is long enough to hide the wait for a copy. */
enum { BUFFER_BYTES = 8 << 20 };

static port *idle[MAX_GPUS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

orthon_status gpu_identify(int64_t device, device_identity *identity)
{
    const char *action = "describe the GPU";
    struct cudaDeviceProp about;
    int kilohertz = 0;
    int float64_cost = 0;
    TRY(check(cudaGetDeviceProperties(&about, ordinal(device)), action));
    TRY(check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, ordinal(device)), action));
    TRY(check(
        cudaDeviceGetAttribute(&float64_cost, cudaDevAttrSingleToDoublePrecisionPerfRatio, ordinal(device)),
        action));
    const int64_t gigabytes = (int64_t)2 * kilohertz * about.memoryBusWidth / 8 / 1000000;
    *identity =
        (device_identity){.traits = {about.multiProcessorCount, MAX(gigabytes, 1), MAX(float64_cost, 1), 1}};
    snprintf(identity->name, sizeof identity->name, "%.80s %d", about.name, about.multiProcessorCount);
    return ORTHON_OK;
}

int64_t gpu_current(void)
{
    int current = 0;
    cudaGetDevice(&current);
    return ORTHON_CUDA(current);
}

static orthon_status make_port(int64_t device, port **made)
{
    port p = {.q.device = device, .bytes = BUFFER_BYTES};
    TRY(gpu_describe(device, &p.q.gpu));
    TRY(check(cudaHostAlloc((void **)&p.buffer, BUFFER_BYTES, cudaHostAllocDefault),
              "allocate pinned memory"));
    *made = malloc(sizeof **made);
    const cudaError_t error =
        *made ? cudaStreamCreateWithFlags((cudaStream_t *)&p.q.stream, cudaStreamNonBlocking)
              : cudaErrorMemoryAllocation;
    if (error == cudaSuccess) {
        **made = p;
        return ORTHON_OK;
    }
    cudaFreeHost(p.buffer);
    free(*made);
    return check(error, "start a stream");
}

/* In the relaxed mode, waiting for a port does not break a graph that the program is capturing meanwhile. */
orthon_status gpu_open_port(int64_t device, port **opened)
{
    int64_t previous = 0;
    TRY(gpu_enter(device, &previous));
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_lock(&lock);
    *opened = idle[ordinal(device)];
    if (*opened)
        idle[ordinal(device)] = (*opened)->next;
    pthread_mutex_unlock(&lock);

    const orthon_status status = *opened ? ORTHON_OK : make_port(device, opened);
    if (status == ORTHON_OK)
        (*opened)->capture_mode = (int)mode;
    else
        cudaThreadExchangeStreamCaptureMode(&mode);
    return status;
}

void gpu_close_port(port *p, bool is_idle)
{
    if (!is_idle)
        cudaStreamSynchronize(p->q.stream);
    enum cudaStreamCaptureMode mode = (enum cudaStreamCaptureMode)p->capture_mode;
    cudaThreadExchangeStreamCaptureMode(&mode);
    pthread_mutex_lock(&lock);
    p->next = idle[ordinal(p->q.device)];
    idle[ordinal(p->q.device)] = p;
    pthread_mutex_unlock(&lock);
}

orthon_status gpu_finish(const queue *q)
{
    return check(cudaStreamSynchronize(q->stream), "finish the stream's work");
}

orthon_status gpu_start_copy(const queue *q, void *to, const void *from, size_t bytes)
{
    return check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, q->stream), "copy between host and GPU");
}
