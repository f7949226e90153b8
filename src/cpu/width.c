#include "cpu/width.h"

#include <pthread.h>
#include <stdlib.h>

int vector_width;

static void measure(void)
{
#ifdef __x86_64__
    const bool has_256 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool has_512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq");
    vector_width = has_256 + (has_256 && has_512);
#endif
    const char *cap = getenv("ORTHON_VECTOR_BITS");
    while (cap && *cap && vector_width > 0 && 128 << vector_width > strtol(cap, nullptr, 10))
        vector_width--;
}

void find_vector_width(void)
{
    static pthread_once_t measured = PTHREAD_ONCE_INIT;
    pthread_once(&measured, measure);
}
