/* What src/math needs to run on the CPU. */
#pragma once

#include <math.h>

#include "cpu/portable.h"

/* The route `cores` flushes them, and so may a caller. */
#define MAY_FLUSH_SUBNORMALS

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
