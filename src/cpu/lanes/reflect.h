/* Reflectors on a group. A reflector's u lies in the column that it was made from, with its head in place,
 * and its γ is kept apart. */
#pragma once

#include "cpu/lanes/group.h"
#include "math/reflector.h"

/* As many columns as have their sums and operands in 16 registers. */
enum { TOGETHER = 4 };

/* Long sums go in runs of so many terms, or the roundings of equal terms would add up. */
enum { RUN = 64 };

/* uᴴ y for `count` columns that lie `pitch` apart, at once. */
INLINE void inner_products(scalar *sums, const scalar *u, int64_t length, const scalar *y, int64_t pitch,
                           int count)
{
    for (int64_t first = 0; first < length; first += RUN) {
        scalar parts[TOGETHER];
        for (int c = 0; c < count; c++)
            parts[c] = mul(conjugate(u[first]), y[first + c * pitch]);
        for (int64_t i = first + 1; i < MIN(first + RUN, length); i++)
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

/* Applies reflectors `from`, `from` + `step`, ..., `to` to `count` columns: with a step of 1 their adjoints.
 * One pass makes an update and the next reflector's products. That one starts a row lower or a row higher. */
INLINE void reflect_in_turn(const reflectors *h, int64_t from, int64_t to, int64_t step, scalar *restrict y,
                            int64_t pitch, int count)
{
    scalar sums[TOGETHER] = {0};
    int64_t top = from + h->below;
    inner_products(sums, column_of(h->vectors, from) + top, h->rows - top, y + top, pitch, count);
    for (int64_t j = from;; j += step, top += step) {
        const scalar *u = column_of(h->vectors, j);
        const scalar gamma = step > 0 ? conjugate(h->gammas[j]) : h->gammas[j];
        scalar weights[TOGETHER];
        for (int c = 0; c < count; c++)
            weights[c] = mul(gamma, sums[c]);
        const int64_t shared = j == to ? h->rows : MAX(top, top + step);
        for (int64_t i = top; i < shared; i++)
            for (int c = 0; c < count; c++)
                y[i + c * pitch] = subtract_product(y[i + c * pitch], weights[c], u[i]);
        if (j == to)
            return;

        const scalar *next = column_of(h->vectors, j + step);
        for (int c = 0; c < count; c++)
            sums[c] = step > 0 ? zero() : mul(conjugate(next[top - 1]), y[top - 1 + c * pitch]);
        for (int64_t i = shared; i < h->rows;) {
            scalar parts[TOGETHER] = {0};
            for (const int64_t end = MIN(i + RUN, h->rows); i < end; i++) {
                for (int c = 0; c < count; c++) {
                    y[i + c * pitch] = subtract_product(y[i + c * pitch], weights[c], u[i]);
                    parts[c] = add_inner(parts[c], next[i], y[i + c * pitch]);
                }
            }
            for (int c = 0; c < count; c++)
                sums[c] = add(sums[c], parts[c]);
        }
    }
}

/* The same for up to TOGETHER columns, which stay in the cache, and for no reflector if `to` is behind. */
OUT_OF_LINE void reflect_few(const reflectors *h, int64_t from, int64_t to, int64_t step, scalar *y,
                             int64_t pitch, int64_t count)
{
    enum { AT_ONCE = MIN(TOGETHER, REGISTERS / 4 / PARTS) };
    if ((to - from) * step < 0)
        return;
    int64_t c = 0;
    for (; c + AT_ONCE <= count; c += AT_ONCE)
        reflect_in_turn(h, from, to, step, y + c * pitch, pitch, AT_ONCE);
    for (; c < count; c++)
        reflect_in_turn(h, from, to, step, y + c * pitch, pitch, 1);
}

/* y = H_0 H_1 ... y. If y is diagonal, the reflectors that start below a column's entry leave it alone. */
INLINE void apply_reflectors(reflectors h, group y, int64_t columns, bool is_diagonal)
{
    for (int64_t c = 0; c < columns; c += TOGETHER) {
        const int64_t count = MIN(columns - c, TOGETHER);
        reflect_few(&h, (is_diagonal ? MIN(h.count, c + count) : h.count) - 1, 0, -1, column_of(y, c),
                    y.pitch, count);
    }
}
