/* The part of scalar.h where a `real` is a vector of SIZE_CLASS bits. single_real.h says what each function
 * is. */
#pragma once

enum { LANES = SIZE_CLASS / 8 / sizeof(element) };

typedef element real __attribute__((vector_size(SIZE_CLASS / 8)));
typedef signed_element_bits flag __attribute__((vector_size(SIZE_CLASS / 8)));

/* Subtracting zero broadcasts, and unlike adding it costs nothing. */
#define REAL(x) ((element)(x) - (real){})
#define UNROLL_LANES _Pragma("GCC unroll 16")
#define SIGN_BIT ((flag)(-(real){}))

INLINE real choose_real(flag condition, real yes, real no)
{
    return (real)((condition & (flag)yes) | (~condition & (flag)no));
}

INLINE real absolute(real x)
{
    return (real)((flag)x & ~SIGN_BIT);
}

INLINE real larger(real x, real y)
{
    return choose_real(x > y, x, y);
}

INLINE real with_sign_of(real x, real sign)
{
    return (real)((flag)absolute(x) | ((flag)sign & SIGN_BIT));
}

/* Rounded once where the instruction set can. */
INLINE real fused(real x, real y, real z)
{
    return x * y + z;
}

INLINE real root(real x)
{
    real roots = {};
    UNROLL_LANES
    for (int lane = 0; lane < LANES; lane++)
        roots[lane] = WITH_PRECISION(sqrt)(x[lane]);
    return roots;
}

INLINE real reciprocal(real x)
{
    return 1 / x;
}

/* On 512 bits of doubles, a series that corrects an estimate has half the latency of a root and a division.
 */
INLINE real inverse_root(real x)
{
#if SIZE_CLASS == 512 && IS_DOUBLE
    const real y = __builtin_ia32_rsqrt14pd512_mask(x, REAL(0), -1);
    const real error = fused(-x * y, y, REAL(1));
    const real series = fused(error * error, fused(error, REAL(0.2734375), REAL(0.3125)),
                              fused(error, REAL(0.375), REAL(0.5)));
    return fused(y * error, series, y);
#else
    return 1 / root(x);
#endif
}
