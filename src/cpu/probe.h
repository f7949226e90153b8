/* Cheap checks of what LAPACK's fast routines return. On rare matrices, and without saying so, its divide and
 * conquer loses the orthogonality of its vectors or deflates too much, and sterf, which works on squares that
 * can underflow, gets even the largest values wrong.
 *
 * For the fixed probe x of n entries ±1, ‖E x‖ estimates ‖E‖_F. Matrices are column-major and m × n. */
#pragma once

#include "math/scalar.h"

/* Up to this size, LAPACK's divide and conquer is the plain iteration. */
enum { LAPACK_LEAF = 25 };

/* With no pattern that a matrix would share. */
INLINE real probe_entry(int64_t j)
{
    const uint64_t mixed = (uint64_t)j * (uint64_t)j * 0x9E3779B97F4A7C15U;
    return mixed >> 63 ? -1 : 1;
}

/* Most of the accuracy gate. */
INLINE real allowed_error(int64_t m)
{
    return REAL(0.7) * (50 + 8 * exact_root(REAL(m))) * EPSILON;
}

/* For a squared error, and the square that it is relative to. */
INLINE bool is_within_gate(real error, real relative_to, int64_t m)
{
    return exact_root(error) <= allowed_error(m) * exact_root(relative_to);
}

/* y = A x. */
INLINE void multiply_probe(const scalar *a, int64_t m, int64_t n, scalar *restrict y)
{
    memset(y, 0, (size_t)m * sizeof *y);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            y[i] = add(y[i], scale(probe_entry(j), a[i + j * m]));
}

/* Σ conj(x[i]) y[i]. Its rounding must not grow with the length, even if all terms are equal: short blocks
 * are summed, and then their sums in extended precision. */
INLINE scalar long_product(const scalar *x, const scalar *y, int64_t count)
{
    enum { CHAINS = 8, BLOCK = 16 * CHAINS };
    long double re = 0;
    long double im = 0;
    for (int64_t i = 0; i < count;) {
        const int64_t end = MIN(i + BLOCK, count);
        scalar sums[CHAINS] = {zero()};
        for (; i + CHAINS <= end; i += CHAINS)
            for (int chain = 0; chain < CHAINS; chain++)
                sums[chain] = add_inner(sums[chain], x[i + chain], y[i + chain]);
        scalar sum = zero();
        for (; i < end; i++)
            sum = add_inner(sum, x[i], y[i]);
        for (int chain = 0; chain < CHAINS; chain++)
            sum = add(sum, sums[chain]);
        re += (long double)real_part(sum);
        im += (long double)imaginary_part(sum);
    }
    return make_scalar(REAL(re), REAL(im));
}

/* For E = Qᴴ Q - I. Leaves Q x in y. */
INLINE bool seems_orthonormal(const scalar *q, int64_t m, int64_t n, scalar *restrict y)
{
    multiply_probe(q, m, n, y);
    real error = 0;
    for (int64_t j = 0; j < n; j++)
        error += abs2(add(long_product(q + j * m, y, m), from_real(-probe_entry(j))));
    return is_within_gate(error, REAL(n), m);
}

/* For E = A - U Σ Vh, from A x, which it overwrites, and Vh x. */
INLINE bool seems_to_rebuild(scalar *restrict a_x, const scalar *u, const real *values, const scalar *vh_x,
                             int64_t m, int64_t n)
{
    real square = 0;
    for (int64_t j = 0; j < n; j++) {
        const scalar weight = scale(values[j], vh_x[j]);
        for (int64_t i = 0; i < m; i++)
            a_x[i] = subtract_product(a_x[i], u[i + j * m], weight);
        square += values[j] * values[j];
    }
    return is_within_gate(real_part(long_product(a_x, a_x, m)), square, m);
}

/* Whether Sturm counts put eigenvalue i of the tridiagonal matrix (d, e) next to values[i], for every i.
 * `room` has 2n reals. A zero pivot gives an infinite one next, which counts rightly. */
INLINE bool seems_spectrum(const real *d, const real *e, const real *values, int64_t n, real *room)
{
    real square = 0;
    for (int64_t i = 0; i < n; i++)
        square += d[i] * d[i] + 2 * e[i] * e[i];
    real *restrict pivots = room;
    real *restrict counts = room + n;
    for (int side = -1; side <= 1; side += 2) {
        const real margin = REAL(side) * allowed_error(n) * exact_root(square / REAL(n));
        for (int64_t i = 0; i < n; i++) {
            pivots[i] = 1;
            counts[i] = 0;
        }
        for (int64_t k = 0; k < n; k++) {
            const real coupling = larger(k > 0 ? e[k - 1] * e[k - 1] : 0, ROOT_OF_MIN * ROOT_OF_MIN);
            for (int64_t i = 0; i < n; i++) {
                pivots[i] = d[k] - (values[i] + margin) - coupling / pivots[i];
                counts[i] += (1 - with_sign_of(1, pivots[i])) / 2;
            }
        }
        for (int64_t i = 0; i < n; i++)
            if (!(side < 0 ? counts[i] <= REAL(i) : counts[i] > REAL(i)) || isnan(values[i]))
                return false;
    }
    return true;
}
