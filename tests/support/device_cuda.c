#include <cuda_runtime_api.h>

#include "support/check.h"
#include "support/device.h"

static void insist(cudaError_t error)
{
    if (error != cudaSuccess)
        give_up("CUDA failed: %s", cudaGetErrorString(error));
}

void *device_allocate(size_t bytes)
{
    void *memory = NULL;
    insist(cudaMalloc(&memory, bytes));
    return memory;
}

void device_free(void *memory)
{
    insist(cudaFree(memory));
}

void device_copy(void *to, const void *from, size_t bytes)
{
    insist(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    insist(cudaDeviceSynchronize());
}
