/* What the stages do with panels (cpu/panel.h): entries, copies, and the kernels in terms of scalars. A
 * vector is the first column of a panel. */
#pragma once

#include "cpu/crew.h"
#include "cpu/kernels.h"

/* A thread takes up to SLAB columns at a time through a stage, and reflectors go in blocks of up to BLOCK. */
enum { SLAB = 192, SLAB_UNIT = 12, BLOCK = 128 };

/* The sides of a decomposition. Eigenvectors are on the right. */
enum { RIGHT, LEFT };

/* Rows or columns, from `first` to before `end`. */
typedef struct {
    int64_t first, end;
} span;

INLINE int64_t length_of(span s)
{
    return MAX(s.end - s.first, 0);
}

/* Piece number `i` of `count` things, in pieces of `width`. */
INLINE span piece(int64_t i, int64_t width, int64_t count)
{
    return (span){i * width, MIN((i + 1) * width, count)};
}

/* The width, in whole units, of slabs that give each member of a crew as many. */
INLINE int64_t slab_width(int64_t members, int64_t columns, int64_t unit)
{
    const int64_t count = ROUND_UP(DIVIDE_UP(MAX(columns, 1), SLAB), members);
    return ROUND_UP(DIVIDE_UP(MAX(columns, 1), count), unit);
}

/* Slabs of whole units, as many for each member of a crew. Their widths differ by a unit at most, and the
 * wider come first. */
typedef struct {
    int64_t count, columns, unit;
} slicing;

INLINE slicing slabs_for(int64_t members, int64_t columns, int64_t unit)
{
    return (slicing){MIN(ROUND_UP(DIVIDE_UP(columns, SLAB), members), DIVIDE_UP(columns, unit)), columns,
                     unit};
}

INLINE span slab_number(slicing s, int64_t i)
{
    const int64_t units = DIVIDE_UP(s.columns, s.unit);
    const int64_t first = units / s.count * i + MIN(i, units % s.count);
    const int64_t end = first + units / s.count + (i < units % s.count);
    return (span){first * s.unit, MIN(end * s.unit, s.columns)};
}

#define TAKE(scratch, count, type) ((type *)arena_take(scratch, (count) * (int64_t)sizeof(type)))

/* An odd number of grains keeps a row's entries in different sets of the cache. */
INLINE panel take_parts(arena *scratch, int64_t rows, int64_t columns, int parts)
{
    const int64_t pitch = parts * (padded(rows) | GRAIN);
    return (panel){TAKE(scratch, pitch * columns, real), pitch};
}

INLINE panel take_panel(arena *scratch, int64_t rows, int64_t columns)
{
    return take_parts(scratch, rows, columns, PARTS);
}

INLINE arena scratch_of(const crew *alone)
{
    return (arena){alone->scratch, alone->scratch_bytes, 0};
}

INLINE panel column(panel a, int64_t j)
{
    return from_entry(a, 0, j);
}

INLINE scalar entry(panel a, int64_t i, int64_t j)
{
    const panel at = from_entry(a, i, j);
    return make_scalar(*at.at, *part_of(at, IS_COMPLEX).at);
}

INLINE void set_entry(panel a, int64_t i, int64_t j, scalar x)
{
    const panel at = from_entry(a, i, j);
    *at.at = real_part(x);
    if (IS_COMPLEX)
        *part_of(at, 1).at = imaginary_part(x);
}

INLINE void clear_rows(panel x, span rows)
{
    for (int part = 0; part < PARTS && rows.first < rows.end; part++)
        memset(part_of(x, part).at + rows.first, 0, (size_t)length_of(rows) * sizeof(real));
}

/* The same where the rows start at a grain, and the last one's grain is the caller's too. */
INLINE void clear_grains(panel x, span rows)
{
    if (rows.first < rows.end)
        on_columns()->clear(rows.first, rows.end, x);
}

INLINE void clear_columns(panel a, span columns)
{
    if (columns.first < columns.end)
        memset(column(a, columns.first).at, 0, (size_t)(length_of(columns) * a.pitch) * sizeof(real));
}

INLINE void copy_rows(span rows, panel from, panel to)
{
    for (int part = 0; part < PARTS; part++)
        memcpy(part_of(to, part).at + rows.first, part_of(from, part).at + rows.first,
               (size_t)length_of(rows) * sizeof(real));
}

INLINE void conjugate_rows(panel x, span rows)
{
    for (int64_t i = rows.first; IS_COMPLEX && i < rows.end; i++)
        part_of(x, 1).at[i] = 0 - part_of(x, 1).at[i];
}

/* Sets column j from row `first` to the diagonal, as in a Hermitian matrix. */
INLINE void mirror_column(panel a, int64_t first, int64_t j)
{
    for (int64_t i = first; i < j; i++)
        set_entry(a, i, j, conjugate(entry(a, j, i)));
}

/* The next six take `rows` in whole grains. */

/* results = Aᴴ x */
INLINE void inner_products(span rows, int64_t count, panel a, panel x, scalar *results)
{
    on_columns()->inner_products(length_of(rows), count, from_entry(a, rows.first, 0),
                                 from_entry(x, rows.first, 0), (real *)results);
}

INLINE scalar inner_product(span rows, panel x, panel y)
{
    scalar result;
    inner_products(rows, 1, x, y, &result);
    return result;
}

/* y += A · factors */
INLINE void add_columns(span rows, int64_t count, panel a, const scalar *factors, panel y)
{
    on_columns()->add_columns(length_of(rows), count, from_entry(a, rows.first, 0), (const real *)factors,
                              from_entry(y, rows.first, 0));
}

INLINE void add_multiple(span rows, scalar factor, panel x, panel y)
{
    add_columns(rows, 1, x, &factor, y);
}

/* y = the sum of a power of two of columns, `step` apart, by pairs, pairs of pairs and so on. */
INLINE void sum_in_pairs(span rows, int count, panel a, int64_t step, panel y)
{
    on_columns()->sum_in_pairs(length_of(rows), count, from_entry(a, rows.first, 0), step,
                               from_entry(y, rows.first, 0));
}

INLINE void scale_rows(span rows, scalar factor, panel x)
{
    const panel top = from_entry(x, rows.first, 0);
    on_columns()->scale(length_of(rows), (const real *)&factor, top, top);
}

INLINE operand plain(panel a)
{
    return (operand){a, false};
}

INLINE operand adjoint_of(panel a)
{
    return (operand){a, true};
}

/* C = A B, C += A B or C -= A B, where C is m × n. */
INLINE void multiply(int64_t m, int64_t n, int64_t k, operand a, operand b, accumulation how, panel c)
{
    on_products()->multiply(&(product){m, n, k, a, b, how, c});
}
