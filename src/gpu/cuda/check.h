/* Between the library's devices and statuses and CUDA's. */
#pragma once

#include <cuda_runtime_api.h>

#include "core/status.h"

static inline int ordinal(int64_t device)
{
    return (int)(device - ORTHON_CUDA(0));
}

static inline orthon_status check(cudaError_t error, const char *action)
{
    if (error == cudaSuccess)
        return ORTHON_OK;
    cudaGetLastError();
    const orthon_status status = error == cudaErrorMemoryAllocation         ? ORTHON_OUT_OF_MEMORY
                                 : error == cudaErrorNoKernelImageForDevice ? ORTHON_NO_GPU
                                                                            : ORTHON_GPU_ERROR;
    return FAIL(status, "CUDA could not %s: %s", action, cudaGetErrorString(error));
}
