/* The scalar pieces of elimination: dividing by a pivot of any magnitude, the scaling of a matrix, and the
 * product of the pivots. */
#pragma once

#include "core/task.h"
#include "math/scalar.h"

#define SMALLEST_NORMAL (ROOT_OF_MIN * ROOT_OF_MIN)

/* The largest power of two that is not above x ≥ 0, within the normal numbers whose reciprocals are; the
 * reciprocal of such a power; and its exponent. */
#ifdef IN_LANES
INLINE real binade_of(real x)
{
    const real power = larger((real)((flag)x & (flag)REAL(INFINITY)), REAL(SMALLEST_NORMAL));
    return choose_real(power > 1 / SMALLEST_NORMAL, REAL(1 / SMALLEST_NORMAL), power);
}

INLINE real over_binade(real power)
{
    return (real)((flag)REAL(2 / SMALLEST_NORMAL) - (flag)power);
}

INLINE real exponent_of(real power)
{
    return __builtin_convertvector(((flag)power >> FRACTION_BITS) - EXPONENT_BIAS, real);
}
#else
INLINE real binade_of(real x)
{
    const uint32_t exponent = top_word(x) & top_word(REAL(INFINITY));
    const uint32_t normal = MAX(exponent, top_word(SMALLEST_NORMAL));
    return from_top_word(MIN(normal, top_word(1 / SMALLEST_NORMAL)));
}

INLINE real over_binade(real power)
{
    return from_top_word(top_word(2 / SMALLEST_NORMAL) - top_word(power));
}

INLINE real exponent_of(real power)
{
    return REAL((int)(bits_of(power) >> FRACTION_BITS) - EXPONENT_BIAS);
}
#endif

/* What partial pivoting compares, as in LAPACK. */
INLINE real pivot_size(scalar x)
{
    return IS_COMPLEX ? absolute(real_part(x)) + absolute(imaginary_part(x)) : absolute(real_part(x));
}

/* A pivot times `to_unit`, which is a power of two, is `value`, near 1. */
typedef struct {
    real to_unit;
    scalar value, inverse;
} divisor;

/* Zero counts as one. Below a zero pivot there are only zeros, and they stay. */
INLINE divisor divisor_for(scalar pivot)
{
    const real size = pivot_size(pivot);
    divisor d;
    d.to_unit = over_binade(binade_of(size));
    d.value = choose(size == 0, from_real(REAL(1)), scale(d.to_unit, pivot));
    d.inverse = inverse(d.value);
    return d;
}

/* x / x is exactly 1, so that a matrix with two equal rows is found singular. For a real x the correction
 * sees to that. A complex one gets most of a large pivot's scale afterwards, or a subnormal quotient would be
 * rounded six times. */
INLINE scalar quotient(scalar x, divisor d)
{
    const real before = IS_COMPLEX ? larger(d.to_unit, REAL(0x1p-8)) : d.to_unit;
    const scalar scaled = scale(before, x);
    const scalar guess = mul(scaled, d.inverse);
    const scalar corrected = add_product(guess, subtract_product(scaled, guess, d.value), d.inverse);
    if (!IS_COMPLEX)
        return corrected;
    const flag is_pivot = pivot_size(add(scale(d.to_unit, x), negate(d.value))) == 0;
    return choose(is_pivot, from_real(REAL(1)), scale(d.to_unit * over_binade(before), corrected));
}

/* Elimination forms no squares, so a matrix is scaled only if its largest entry is near an end of the range.
 * Taking that entry to 1 would lose the small entries of a matrix that is badly scaled. This returns the root
 * of the factor. */
INLINE real root_of_system_scale(real largest)
{
    enum { ROOT_OF_HEADROOM = 1 << 8 };
    const element huge = 1 / SMALLEST_NORMAL / ROOT_OF_HEADROOM / ROOT_OF_HEADROOM;
    const real down = choose_real(largest > huge, REAL(1.0 / ROOT_OF_HEADROOM), REAL(1));
    return choose_real(largest < ROOT_OF_MIN, REAL(IS_DOUBLE ? 0x1p256 : 0x1p32), down);
}

/* Whether the diagonal entry of a factor makes its matrix fail. Cholesky's has a NaN or a zero there. */
INLINE flag is_bad_pivot(const task *t, scalar pivot)
{
    return t->steps.factors == BY_CHOLESKY ? (real_part(pivot) > 0) == 0 : pivot_size(pivot) == 0;
}

/* Whether a matrix with this info gets NaN results. One that is singular still has its LU factors. */
#define spoils_results(t, info) ((info) < 0 || ((info) > 0 && (t)->operation != ORTHON_LU_FACTOR))

/* fraction · 2^exponent, which cannot overflow. */
typedef struct {
    scalar fraction;
    real exponent;
} long_product;

/* The pivot is that of the matrix times 2^scale_exponent. */
INLINE long_product times_pivot(long_product p, scalar pivot, flag is_exchanged, real scale_exponent)
{
    const real of_pivot = binade_of(pivot_size(pivot));
    const scalar product = mul(p.fraction, scale(over_binade(of_pivot), pivot));
    const real of_product = binade_of(pivot_size(product));
    p.fraction = scale(over_binade(of_product), choose(is_exchanged, negate(product), product));
    p.exponent += exponent_of(of_pivot) + exponent_of(of_product) - scale_exponent;
    return p;
}

/* Stores the determinant (re + i im) 2^exponent of matrix number `index`, or its sign and logarithm. */
INLINE void store_determinant(const task *t, int64_t index, element re, element im, element exponent)
{
    const orthon_view *det = &t->p.left;
    element *parts = (element *)det->data + (1 + IS_COMPLEX) * index * det->batch_stride;
    const element size = IS_COMPLEX ? WITH_PRECISION(sqrt)(re * re + im * im) : WITH_PRECISION(fabs)(re);
    if (size == 0) {
        re = im = 0;
    } else if (t->operation == ORTHON_SLOGDET) {
        re /= size;
        im /= size;
    } else {
        const int clamped = size > 0 ? (int)MAX(MIN(exponent, 4 * EXPONENT_BIAS), -4 * EXPONENT_BIAS) : 0;
        re = WITH_PRECISION(ldexp)(re, clamped);
        im = IS_COMPLEX ? WITH_PRECISION(ldexp)(im, clamped) : 0;
    }
    parts[0] = re;
    if (IS_COMPLEX)
        parts[1] = im;
    if (t->operation == ORTHON_SLOGDET) {
        /* With the size near 1, no digits cancel for a determinant near 1. */
        const element halvings = size * size > 2 ? 1 : 0;
        ((element *)t->p.values.data)[index * t->p.values.batch_stride] =
            WITH_PRECISION(log)(size / (1 + halvings)) + (exponent + halvings) * (element)0.6931471805599453;
    }
}

#ifndef IN_LANES
#include "math/scaling.h"

typedef struct {
    real root, inverse;
} pivot_root;

/* Both are NaN unless the pivot is positive. The quick roots take only normal numbers. */
INLINE pivot_root root_of_pivot(real pivot)
{
    const real up = pivot < ROOT_OF_MIN ? REAL(0x1p32) : 1;
    const pivot_root r = {root(up * up * pivot) * over_binade(up), up * inverse_root(up * up * pivot)};
    return r;
}

/* A diagonal entry on its way to being Cholesky's pivot. Its terms all have one sign, and may be far smaller
 * than it or cancel nearly all of it, so it keeps what rounding leaves (math/long_sum.h). */
typedef struct {
    real total, rest;
} long_pivot;

INLINE long_pivot long_pivot_from(real entry)
{
    const long_pivot p = {entry, 0};
    return p;
}

INLINE long_pivot with_square_pending(long_pivot p, scalar x)
{
    p.rest = fused(-real_part(x), real_part(x), p.rest);
    p.rest = IS_COMPLEX ? fused(-imaginary_part(x), imaginary_part(x), p.rest) : p.rest;
    return p;
}

INLINE long_pivot less_square(long_pivot p, scalar x)
{
    const real rest = with_square_pending(p, x).rest;
    const real total = p.total + rest;
    const long_pivot less = {total, rest + (p.total - total)};
    return less;
}

INLINE long_pivot less_squares(long_pivot p, scalar x, scalar y)
{
    return less_square(with_square_pending(p, x), y);
}

/* The power of two near the root of A's diagonal entry i. Large matrices have row and column i divided by it
 * for Cholesky. That is exact, and lets products have an error relative to their largest terms. */
INLINE real diagonal_root(const task *t, int64_t index, int64_t i)
{
    const orthon_view *a = &t->p.a;
    const scalar *entry = matrix_at(a, index) + MIN(i, a->rows - 1) * (a->row_stride + a->column_stride);
    const int exponent = (int)(top_word(binade_of(absolute(real_part(*entry)))) >> EXPONENT_SHIFT);
    return power_of_two((exponent - EXPONENT_BIAS) / 2);
}

/* store_determinant from the factors of the scaled matrix, whose diagonal entries are `step` apart. */
INLINE void store_determinant_of(const task *t, int64_t index, const scalar *lu, int64_t step,
                                 const int32_t *pivots, real root_of_scale, int info)
{
    long_product p = {from_real(info == ORTHON_INFO_OK ? 1 : NOT_A_NUMBER), 0};
    for (int j = 0; info == ORTHON_INFO_OK && j < t->p.a.rows; j++)
        p = times_pivot(p, lu[j * step], pivots[j] != j + 1, 2 * exponent_of(root_of_scale));
    store_determinant(t, index, real_part(p.fraction), imaginary_part(p.fraction), p.exponent);
}

/* The row of B that the exchanges take to row i. Pivots that are out of range are passed over. */
INLINE int row_before_exchanges(const int32_t *pivots, int n, int i)
{
    UNROLL_BY(8)
    for (int j = n - 1; j >= 0; j--) {
        const uint32_t other = (uint32_t)pivots[j] - 1;
        if (other < (uint32_t)n)
            i = i == j ? (int)other : i == (int)other ? j : i;
    }
    return i;
}
#endif

#define is_bad_row_number(pivot, n) ((pivot) < 1 || (pivot) > (n))
