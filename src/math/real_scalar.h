/* The part of scalar.h for real types. */
#pragma once

typedef real scalar;

INLINE scalar make_scalar(real re, real)
{
    return re;
}

INLINE real real_part(scalar x)
{
    return x;
}

INLINE real imaginary_part(scalar)
{
    return REAL(0);
}

INLINE real abs2(scalar x)
{
    return x * x;
}

INLINE scalar mul(scalar x, scalar y)
{
    return x * y;
}

/* z + x · y */
INLINE scalar add_product(scalar z, scalar x, scalar y)
{
    return x * y + z;
}

/* 1 / x, where |x|² is a normal number. */
INLINE scalar inverse(scalar x)
{
    return reciprocal(x);
}

/* x / |x|, where |x|² is a normal number. */
INLINE scalar phase_of(scalar x)
{
    return with_sign_of(REAL(1), x);
}
