/* Householder tridiagonalization of one small matrix, with the results of LAPACK's hetrd for the lower
 * triangle.
 *
 * Both triangles are kept up to date. Then a product with the matrix is a sum of its columns, which the
 * compiler can vectorize, and it is made in the same pass as the update before it. */
#pragma once

#include "cpu/lapack_calls.h"

/* Entries `first` on of column j become those of A - v wᴴ - w vᴴ. */
INLINE void update_column(scalar *restrict column, const scalar *v, const scalar *w, int64_t j, int64_t first,
                          int64_t n)
{
    const scalar v_j = conjugate(v[j]);
    const scalar w_j = conjugate(w[j]);
    for (int64_t i = first; i < n; i++)
        column[i] = subtract_product(subtract_product(column[i], v[i], w_j), w[i], v_j);
}

INLINE void add_multiple(scalar *restrict y, scalar factor, const scalar *x, int64_t first, int64_t n)
{
    for (int64_t i = first; i < n; i++)
        y[i] = add_product(y[i], x[i], factor);
}

/* `work` has 3n elements. Step j applies the update that the step before left in v and w, makes the reflector
 * H = I - τ u uᴴ for column j, and leaves v = u and w = p - ½ conj(τ) (uᴴ p) u, where p = τ A u. */
CLONED_FOR_SIMD static void tridiagonalize_unblocked(int64_t n, scalar *a, real *d, real *e, scalar *tau,
                                                     scalar *work)
{
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < j; i++)
            a[i + j * n] = conjugate(a[j + i * n]);
    memset(work, 0, (size_t)(3 * n) * sizeof *work);
    const scalar *v = work;
    scalar *w = work + n;
    scalar *p = work + 2 * n;
    for (int64_t j = 0; j < n; j++) {
        scalar *u = a + j * n;
        update_column(u, v, w, j, j, n);
        d[j] = real_part(u[j]);
        if (j == n - 1)
            return;
        larfg(NUMBER(n - 1 - j), &u[j + 1], &u[j + 2], NUMBER(1), &tau[j]);
        e[j] = real_part(u[j + 1]);
        u[j + 1] = from_real(1);

        memset(p, 0, (size_t)n * sizeof *p);
        for (int64_t c = j + 1; c < n; c++) {
            update_column(a + c * n, v, w, c, j + 1, n);
            add_multiple(p, mul(tau[j], u[c]), a + c * n, j + 1, n);
        }
        scalar product = zero();
        for (int64_t i = j + 1; i < n; i++)
            product = add_inner(product, u[i], p[i]);
        add_multiple(p, from_real(real_part(mul(conjugate(tau[j]), product)) * REAL(-0.5)), u, j + 1, n);

        scalar *spare = w;
        v = u;
        w = p;
        p = spare;
    }
}
