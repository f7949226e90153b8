#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include "orthon.h"
#include "support/check.h"
#include "support/device.h"

static void insist(cudaError_t error)
{
    if (error != cudaSuccess)
        give_up("CUDA failed: %s", cudaGetErrorString(error));
}

void *device_allocate(size_t bytes)
{
    void *memory = nullptr;
    insist(cudaMalloc(&memory, bytes));
    return memory;
}

void device_free(void *memory)
{
    insist(cudaFree(memory));
}

size_t device_bytes_in_use(void)
{
    size_t available = 0;
    size_t total = 0;
    insist(cudaDeviceSynchronize());
    insist(cudaMemGetInfo(&available, &total));
    return total - available;
}

void device_copy(void *to, const void *from, size_t bytes)
{
    insist(cudaMemcpy(to, from, bytes, cudaMemcpyDefault));
    insist(cudaDeviceSynchronize());
}

static size_t bytes_of(matrix a)
{
    return (size_t)(a.rows * a.columns) * sizeof *a.at;
}

static cuDoubleComplex *uploaded(matrix a)
{
    void *copy = device_allocate(bytes_of(a));
    device_copy(copy, a.at, bytes_of(a));
    return copy;
}

bool device_add_product(matrix c, double alpha, char op_a, matrix a, char op_b, matrix b)
{
    static cublasHandle_t handle;
    if (orthon_gpu_count() == 0)
        return false;
    cuDoubleComplex *on_device[] = {uploaded(a), uploaded(b), uploaded(c)};
    if (!handle && cublasCreate(&handle))
        give_up("cuBLAS does not start");
    const int64_t k = op_a == 'N' ? a.columns : a.rows;
    for (int64_t first = 0; first < k; first += SHORT_SUM)
        if (cublasZgemm_64(handle, op_a == 'N' ? CUBLAS_OP_N : CUBLAS_OP_C,
                           op_b == 'N' ? CUBLAS_OP_N : CUBLAS_OP_C, c.rows, c.columns,
                           MIN(k - first, SHORT_SUM), &(cuDoubleComplex){alpha, 0},
                           on_device[0] + first * (op_a == 'N' ? a.rows : 1), a.rows,
                           on_device[1] + first * (op_b == 'N' ? 1 : b.rows), b.rows,
                           &(cuDoubleComplex){1, 0}, on_device[2], c.rows))
            give_up("cuBLAS failed");
    device_copy(c.at, on_device[2], bytes_of(c));
    for (size_t i = 0; i < 3; i++)
        device_free(on_device[i]);
    return true;
}
