/* What src/math needs to run on the CPU. */
#pragma once

#include <math.h>

#include "cpu/portable.h"

INLINE float estimate_reciprocalf(float x)
{
    return 1 / x;
}

INLINE double estimate_reciprocal(double x)
{
    return 1 / x;
}

INLINE float estimate_inverse_rootf(float x)
{
    return 1 / sqrtf(x);
}

INLINE double estimate_inverse_root(double x)
{
    return 1 / sqrt(x);
}

/* A function with loops worth compiling for each width of vector, chosen when the library is loaded. */
#ifdef __x86_64__
#define CLONED_FOR_SIMD __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define CLONED_FOR_SIMD
#endif
