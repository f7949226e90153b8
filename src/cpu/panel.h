/* How matrices lie in the route `cores`, for its stages and for its kernels on vectors.
 *
 * A panel is column-major. A complex column holds its real parts, and half a pitch later its imaginary parts,
 * so each part is a real panel too. Columns are aligned to a grain, which is a cache line and a whole number
 * of vectors of any width, and are padded with zeros to whole grains. */
#pragma once

#include "math/scalar.h"

enum { PARTS = 1 + IS_COMPLEX, GRAIN = 64 / sizeof(element) };

/* The side of the blocks that a Hermitian matrix is stored in, and that are chased down a band. */
enum { SQUARE = 4 * GRAIN };

typedef struct {
    element *at;
    int64_t pitch;
} panel;

/* A real matrix with any strides. */
typedef struct {
    element *at;
    int64_t row_stride, column_stride;
} grid;

INLINE int64_t grain_below(int64_t i)
{
    return i & -(int64_t)GRAIN;
}

INLINE int64_t padded(int64_t count)
{
    return grain_below(count + GRAIN - 1);
}

/* The panel that starts at entry (i, j). */
INLINE panel from_entry(panel a, int64_t i, int64_t j)
{
    return (panel){a.at + i + j * a.pitch, a.pitch};
}

/* Part 0 is the real one, and part 1 the imaginary one. */
INLINE panel part_of(panel a, int part)
{
    return (panel){a.at + part * (a.pitch >> 1), a.pitch};
}

INLINE grid as_grid(panel a)
{
    return (grid){a.at, 1, a.pitch};
}

INLINE grid grid_from(grid a, int64_t i, int64_t j)
{
    return (grid){a.at + i * a.row_stride + j * a.column_stride, a.row_stride, a.column_stride};
}

INLINE grid transposed(grid a)
{
    return (grid){a.at, a.column_stride, a.row_stride};
}
