/* The part of scalar.h for complex types. real_scalar.h says what each function is. */
#pragma once

typedef struct {
    alignas(PAIR_ALIGNMENT * sizeof(real)) real re;
    real im;
} scalar;

INLINE scalar make_scalar(real re, real im)
{
    const scalar x = {re, im};
    return x;
}

INLINE real real_part(scalar x)
{
    return x.re;
}

INLINE real imaginary_part(scalar x)
{
    return x.im;
}

INLINE real abs2(scalar x)
{
    return x.re * x.re + x.im * x.im;
}

INLINE scalar mul(scalar x, scalar y)
{
    return make_scalar(x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re);
}

INLINE scalar add_product(scalar z, scalar x, scalar y)
{
    return make_scalar(x.re * y.re + z.re - x.im * y.im, x.re * y.im + z.im + x.im * y.re);
}

INLINE scalar inverse(scalar x)
{
    const real factor = reciprocal(abs2(x));
    return make_scalar(factor * x.re, -factor * x.im);
}

INLINE scalar phase_of(scalar x)
{
    const real factor = inverse_root(abs2(x));
    return make_scalar(factor * x.re, factor * x.im);
}
