/* The load and store stages on the CPU: between one matrix of a view and a dense column-major array. */
#pragma once

#include "core/problem.h"
#include "math/scaling.h"
#include "math/sign_rule.h"

typedef struct {
    scalar *at;
    int64_t row_stride, column_stride;
} strided;

INLINE strided dense(scalar *a, int64_t rows)
{
    return (strided){a, 1, rows};
}

INLINE strided matrix_of(const orthon_view *view, int64_t index)
{
    return (strided){matrix_at(view, index), view->row_stride, view->column_stride};
}

/* Goes tile by tile, so that a transposition stays in the cache. */
INLINE void copy_matrix(strided to, strided from, int64_t rows, int64_t columns)
{
    enum { TILE = 16 };
    for (int64_t top = 0; top < rows; top += TILE)
        for (int64_t j = 0; j < columns; j++)
            for (int64_t i = top; i < MIN(top + TILE, rows); i++)
                to.at[i * to.row_stride + j * to.column_stride] =
                    from.at[i * from.row_stride + j * from.column_stride];
}

INLINE void load_matrix(scalar *a, const orthon_view *view, int64_t index)
{
    if (view->rows > 0 && view->columns > 0)
        copy_matrix(dense(a, view->rows), matrix_of(view, index), view->rows, view->columns);
}

INLINE void store_matrix(const orthon_view *view, int64_t index, strided from)
{
    if (view->rows > 0 && view->columns > 0)
        copy_matrix(matrix_of(view, index), from, view->rows, view->columns);
}

INLINE void store_values(const orthon_view *view, int64_t index, const real *values, real factor)
{
    for (int64_t i = 0; i < view->rows; i++)
        *value_at(view, index, i) = factor * values[i];
}

/* Sets all results of a matrix to NaN, and returns `info`. */
INLINE int store_failure(const problem *p, int64_t index, int info)
{
    scalar not_a_number = make_scalar(NOT_A_NUMBER, NOT_A_NUMBER);
    const strided everywhere = {&not_a_number, 0, 0};
    store_matrix(&p->left, index, everywhere);
    store_matrix(&p->right, index, everywhere);
    for (int64_t i = 0; i < p->values.rows; i++)
        *value_at(&p->values, index, i) = NOT_A_NUMBER;
    return info;
}

INLINE uint32_t magnitude_of(const scalar *x, int64_t count)
{
    uint32_t magnitude = 0;
    for (int64_t i = 0; i < count; i++)
        magnitude = include_magnitude(magnitude, x[i]);
    return magnitude;
}

INLINE void scale_all(real factor, scalar *x, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        x[i] = scale(factor, x[i]);
}

/* Loads the lower triangle, with zeros above it and a real diagonal. Returns its magnitude. */
INLINE uint32_t load_hermitian(const problem *p, int64_t index, scalar *a)
{
    const int64_t n = p->a.rows;
    load_matrix(a, &p->a, index);
    for (int64_t j = 0; j < n; j++) {
        scalar *column = a + j * n;
        memset(column, 0, (size_t)j * sizeof *column);
        column[j] = from_real(real_part(column[j]));
        for (int64_t i = j + 1; IS_COMPLEX && p->conjugated && i < n; i++)
            column[i] = conjugate(column[i]);
    }
    return magnitude_of(a, n * n);
}

/* Stores a dense U and a row-major Vh. The sign rule holds for the rows of Vh, and the columns of U follow.
 */
INLINE void store_singular_vectors(const problem *p, int64_t index, scalar *u, scalar *vh)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    for (int64_t j = 0; j < n; j++) {
        const scalar factor = conjugate(apply_sign_rule(vh + j * n, n));
        for (int64_t i = 0; i < m; i++)
            u[i + j * m] = mul(factor, u[i + j * m]);
    }
    store_matrix(&p->left, index, dense(u, m));
    store_matrix(&p->right, index, (strided){vh, n, 1});
}
