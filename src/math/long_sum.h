/* Sums whose error does not grow with their length (Kahan's). */
#pragma once

#include "math/scalar.h"

/* Moves `rest` into the total, all but what rounding leaves of it. The next terms are added to `rest`. */
INLINE void carry_over(scalar *total, scalar *rest)
{
    const scalar sum = add(*total, *rest);
    *rest = add(*rest, add(*total, negate(sum)));
    *total = sum;
}
