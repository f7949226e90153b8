/* A kernel that only takes time. */
#include <stdint.h>

static __global__ void idle_kernel(int64_t cycles)
{
    for (const int64_t start = clock64(); clock64() - start < cycles;)
        ;
}

extern "C" __attribute__((visibility("default"))) void launch_idle(void *stream, int64_t cycles)
{
    idle_kernel<<<1, 1, 0, (cudaStream_t)stream>>>(cycles);
}
