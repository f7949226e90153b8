/* The part of scalar.h where a `real` is one number. */
#pragma once

typedef element real;
typedef element_bits real_bits;
typedef bool flag;

#define REAL(x) ((real)(x))

INLINE real absolute(real x)
{
    return WITH_PRECISION(fabs)(x);
}

INLINE real larger(real x, real y)
{
    return WITH_PRECISION(fmax)(x, y);
}

INLINE real with_sign_of(real x, real sign)
{
    return WITH_PRECISION(copysign)(x, sign);
}

INLINE real exact_root(real x)
{
    return WITH_PRECISION(sqrt)(x);
}

INLINE real nearest_integer(real x)
{
    return WITH_PRECISION(rint)(x);
}

/* x · y + z, rounded once. */
INLINE real fused(real x, real y, real z)
{
    return WITH_PRECISION(fma)(x, y, z);
}

INLINE real choose_real(bool condition, real yes, real no)
{
    return condition ? yes : no;
}

INLINE real_bits bits_of(real x)
{
    real_bits bits;
    memcpy(&bits, &x, sizeof bits);
    return bits;
}

INLINE real from_bits(real_bits bits)
{
    real x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* The 32 bits that hold the sign and the exponent. */
INLINE uint32_t top_word(real x)
{
    return (uint32_t)(bits_of(x) >> (8 * sizeof(real) - 32));
}

INLINE real from_top_word(uint32_t word)
{
    return from_bits((real_bits)word << (8 * sizeof(real) - 32));
}

/* The next four take normal numbers only. A GPU's estimates have some 22 bits and a bias that would add up
 * over many rotations, so all but the first get a correction step, of third order in double precision. */

INLINE real rough_reciprocal(real x)
{
    return WITH_PRECISION(estimate_reciprocal)(x);
}

INLINE real reciprocal(real x)
{
    const real y = rough_reciprocal(x);
    const real error = fused(-x, y, 1);
    return fused(y, IS_DOUBLE ? fused(error, error, error) : error, y);
}

INLINE real inverse_root(real x)
{
    const real y = WITH_PRECISION(estimate_inverse_root)(x);
    const real error = fused(-x * y, y, 1);
    if (IS_DOUBLE)
        return fused(y * error, fused(error, REAL(0.375), REAL(0.5)), y);
    return fused(y * REAL(0.5), error, y);
}

INLINE real root(real x)
{
    const real y = IS_DOUBLE ? inverse_root(x) : WITH_PRECISION(estimate_inverse_root)(x);
    const real guess = x * y;
    return fused(fused(-guess, guess, x), y * REAL(0.5), guess);
}
