#include "support/device.h"
#include "gpu/runtime.h"

static const queue first_gpu = {.device = ORTHON_CUDA(0)};

void *device_allocate(size_t bytes)
{
    return gpu_allocate(&first_gpu, bytes);
}

void device_free(void *memory)
{
    gpu_release(&first_gpu, memory);
}

void device_copy(void *to, const void *from, size_t bytes)
{
    gpu_copy(&first_gpu, to, from, bytes);
}

bool device_add_product(matrix, double, char, matrix, char, matrix)
{
    return false;
}
