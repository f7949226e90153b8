/* Scaling by a power of two, which is exact, and which keeps the squares that follow in range.
 *
 * A magnitude is the top word of |x|. Magnitudes order as the numbers do, with infinity and NaN above all,
 * so one maximum both finds the scale and flags a matrix that is not finite. */
#pragma once

#include "math/scalar.h"

enum { EXPONENT_SHIFT = FRACTION_BITS % 32, NOT_FINITE_EXPONENT = 2 * EXPONENT_BIAS + 1 };

INLINE uint32_t real_magnitude(real x)
{
    return top_word(x) & INT32_MAX;
}

/* The larger of `magnitude` and those of the parts of x. */
INLINE uint32_t include_magnitude(uint32_t magnitude, scalar x)
{
    const uint32_t of_x = MAX(real_magnitude(real_part(x)), real_magnitude(imaginary_part(x)));
    return MAX(magnitude, of_x);
}

INLINE bool is_finite_magnitude(uint32_t magnitude)
{
    return magnitude >> EXPONENT_SHIFT != NOT_FINITE_EXPONENT;
}

INLINE int info_for_magnitude(uint32_t magnitude)
{
    return is_finite_magnitude(magnitude) ? ORTHON_INFO_OK : ORTHON_INFO_NOT_FINITE;
}

INLINE real power_of_two(int exponent)
{
    return from_top_word((uint32_t)(exponent + EXPONENT_BIAS) << EXPONENT_SHIFT);
}

typedef struct {
    real apply, undo;
} scaling;

/* The scaling that takes `magnitude` into [1, 2). Both factors stay normal, so the very largest numbers land
 * below 4, and subnormal ones at ε or above. */
INLINE scaling scaling_for(uint32_t magnitude)
{
    const int exponent = (int)(magnitude >> EXPONENT_SHIFT) - EXPONENT_BIAS;
    const int clamped = MAX(1 - EXPONENT_BIAS, MIN(exponent, EXPONENT_BIAS - 1));
    const scaling s = {power_of_two(-clamped), power_of_two(clamped)};
    return s;
}

/* A factor for results, turned to NaN for a matrix that failed. */
INLINE real unless_failed(int info, real factor)
{
    return choose_real(info == ORTHON_INFO_OK, factor, NOT_A_NUMBER);
}
