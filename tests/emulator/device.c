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

bool device_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b)
{
    (void)c, (void)alpha, (void)op_a, (void)a, (void)op_b, (void)b;
    return false;
}
