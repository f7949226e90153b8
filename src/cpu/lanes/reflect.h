/* Reflectors on a group. A reflector's u lies in the column that it was made from, with its head in place,
 * and its γ is kept apart. */
#pragma once

#include "cpu/lanes/group.h"
#include "math/reflector.h"

/* As many columns as have their sums and operands in 16 registers. */
enum { TOGETHER = 4 };

/* uᴴ y for `count` columns that lie `pitch` apart, at once. Long sums go block by block, or the roundings of
 * equal terms would add up. */
INLINE void inner_products(scalar *sums, const scalar *u, int64_t length, const scalar *y, int64_t pitch,
                           int count)
{
    enum { BLOCK = 64 };
    for (int64_t first = 0; first < length; first += BLOCK) {
        scalar parts[TOGETHER];
        for (int c = 0; c < count; c++)
            parts[c] = mul(conjugate(u[first]), y[first + c * pitch]);
        for (int64_t i = first + 1; i < MIN(first + BLOCK, length); i++)
            for (int c = 0; c < count; c++)
                parts[c] = add_inner(parts[c], u[i], y[i + c * pitch]);
        for (int c = 0; c < count; c++)
            sums[c] = add(sums[c], parts[c]);
    }
}

INLINE scalar inner_product(const scalar *x, const scalar *y, int64_t length)
{
    scalar sum = zero();
    inner_products(&sum, x, length, y, 0, 1);
    return sum;
}

/* Turns x into u. Returns β. */
INLINE real turn_into_reflector(scalar *x, int64_t length, scalar *gamma)
{
    real beta;
    const reflector h = make_reflector(x[0], real_part(inner_product(x + 1, x + 1, length - 1)), &beta);
    x[0] = h.head;
    *gamma = h.gamma;
    return beta;
}

/* y = (I - γ u uᴴ) y for `count` columns that lie `pitch` apart, at once. */
INLINE void reflect_together(scalar gamma, const scalar *u, int64_t length, scalar *restrict y, int64_t pitch,
                             int count)
{
    scalar weights[TOGETHER] = {0};
    inner_products(weights, u, length, y, pitch, count);
    for (int c = 0; c < count; c++)
        weights[c] = mul(gamma, weights[c]);
    for (int64_t i = 0; i < length; i++)
        for (int c = 0; c < count; c++)
            y[i + c * pitch] = subtract_product(y[i + c * pitch], weights[c], u[i]);
}

/* The same for any number of columns. */
OUT_OF_LINE void reflect_columns(scalar gamma, const scalar *u, int64_t length, scalar *y, int64_t pitch,
                                 int64_t count)
{
    int64_t c = 0;
    for (; c + TOGETHER <= count; c += TOGETHER)
        reflect_together(gamma, u, length, y + c * pitch, pitch, TOGETHER);
    for (; c < count; c++)
        reflect_together(gamma, u, length, y + c * pitch, pitch, 1);
}

/* One step of QR on the m × n matrix a: reflector j, applied to the later columns. Returns β. */
INLINE real eliminate_column(group a, int64_t m, int64_t n, int64_t j, scalar *gammas)
{
    scalar *u = column_of(a, j) + j;
    const real beta = turn_into_reflector(u, m - j, &gammas[j]);
    if (j + 1 < n)
        reflect_columns(conjugate(gammas[j]), u, m - j, u + a.pitch, a.pitch, n - j - 1);
    return beta;
}

/* Reflectors 0, ..., count - 1 of vectors with `rows` entries. Number j starts in row j + `below` of column
 * j. */
typedef struct {
    group vectors;
    scalar *gammas;
    int64_t rows, count, below;
} reflectors;

/* y = H_0 H_1 ... y, a few columns at a time so that they stay in the cache. If y is diagonal, the reflectors
 * that start below a column's entry leave it alone. */
INLINE void apply_reflectors(reflectors h, group y, int64_t columns, bool is_diagonal)
{
    for (int64_t c = 0; c < columns; c += TOGETHER) {
        const int64_t count = MIN(columns - c, TOGETHER);
        for (int64_t j = (is_diagonal ? MIN(h.count, c + count) : h.count) - 1; j >= 0; j--) {
            const int64_t top = j + h.below;
            reflect_columns(h.gammas[j], column_of(h.vectors, j) + top, h.rows - top, column_of(y, c) + top,
                            y.pitch, count);
        }
    }
}
