/* Copies and rotations of real matrices. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"
#include "math/rotation.h"

/* `from` has unit column stride. */
INLINE void transpose_block(const element *from, int64_t stride, int64_t rows, int64_t count, panel to,
                            int64_t stored_rows)
{
    real block[LANES];
    UNROLL_LANES
    for (int i = 0; i < LANES; i++)
        block[i] = i < rows ? load_first(from + i * stride, count) : REAL(0);
    transpose(block);
    UNROLL_LANES
    for (int j = 0; j < LANES; j++)
        if (j < count)
            store_first(to.at + j * to.pitch, block[j], stored_rows);
}

static void copy_columns(int64_t rows, int64_t count, grid from, panel to, int64_t stored_rows)
{
    for (int64_t j = 0; j < count; j++) {
        const element *column = from.at + j * from.column_stride;
        int64_t i = 0;
        for (; i + LANES <= rows; i += LANES)
            store_vector(from_entry(to, i, j).at, load_vector(column + i));
        if (i < rows)
            store_first(from_entry(to, i, j).at, load_first(column + i, rows - i), stored_rows - i);
    }
}

/* The blocks go along the lines of a caller's matrix, whose stride may put them all in one set of the cache.
 * Those lines are short here, so the later ones are fetched ahead. */
INLINE void copy_rows(int64_t rows, int64_t count, grid from, panel to, int64_t stored_rows, outsider outside)
{
    enum { LINES_AHEAD = 2 * LANES };
    const bool follows_to = outside == TARGET;
    const int64_t lines = follows_to ? count : rows;
    const int64_t length = follows_to ? rows : count;
    const int64_t stride = follows_to ? to.pitch : from.row_stride;
    for (int64_t line = 0; line < lines; line += LANES) {
        const element *later = (follows_to ? to.at : from.at) + (line + LINES_AHEAD) * stride;
        const bool looks_ahead = outside != NEITHER && line + LINES_AHEAD < lines;
        for (int64_t at = 0; at < length; at += LANES) {
            for (int64_t i = 0; looks_ahead && at % GRAIN == 0 && i < LANES; i++)
                __builtin_prefetch(later + i * stride + at, 0, 2);
            const int64_t i = follows_to ? at : line;
            const int64_t j = follows_to ? line : at;
            const element *block = from.at + i * from.row_stride + j;
            if (i + LANES <= rows && j + LANES <= count)
                transpose_block(block, from.row_stride, LANES, LANES, from_entry(to, i, j), LANES);
            else
                transpose_block(block, from.row_stride, rows - i, count - j, from_entry(to, i, j),
                                stored_rows - i);
        }
    }
}

static void pack(int64_t rows, int64_t count, const grid *from, panel to, int64_t stored_rows)
{
    if (from->row_stride == 1)
        copy_columns(rows, count, *from, to, stored_rows);
    else
        copy_rows(rows, count, *from, to, stored_rows, NEITHER);
}

static void copy(int64_t rows, int64_t count, const grid *from, const grid *to, outsider outside)
{
    const grid x = *from;
    const grid y = *to;
    if (y.row_stride == 1 && x.row_stride == 1) {
        copy_columns(rows, count, x, (panel){y.at, y.column_stride}, rows);
        return;
    }
    if (y.row_stride == 1 && x.column_stride == 1 && MIN(rows, count) > 2) {
        copy_rows(rows, count, x, (panel){y.at, y.column_stride}, rows, outside);
        return;
    }
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < rows; i++)
            y.at[i * y.row_stride + j * y.column_stride] = x.at[i * x.row_stride + j * x.column_stride];
}

/* Takes log2(limit) rounds. One interleaves the two vectors, and log2(LANES) undo that. */
INLINE void interleave(real x[2], int limit)
{
    UNROLL_LANES
    for (int round = 1; round < limit; round *= 2) {
        const real first = __builtin_shufflevector(x[0], x[1], TURNS(0));
        x[1] = __builtin_shufflevector(x[0], x[1], TURNS(LANES / 2));
        x[0] = first;
    }
}

static void alternate(int64_t rows, int64_t count, panel parts, element *pairs, int64_t stride, bool splits)
{
    for (int64_t j = 0; j < count; j++, pairs += stride) {
        element *re = from_entry(parts, 0, j).at;
        element *im = re + parts.pitch / 2;
        int64_t i = 0;
        for (; splits && i + LANES <= rows; i += LANES) {
            real x[] = {load_vector(pairs + 2 * i), load_vector(pairs + 2 * i + LANES)};
            interleave(x, LANES);
            store_vector(re + i, x[0]);
            store_vector(im + i, x[1]);
        }
        for (; !splits && i + LANES <= rows; i += LANES) {
            real x[] = {load_vector(re + i), load_vector(im + i)};
            interleave(x, 2);
            store_vector(pairs + 2 * i, x[0]);
            store_vector(pairs + 2 * i + LANES, x[1]);
        }
        for (; i < rows; i++) {
            *(splits ? re + i : pairs + 2 * i) = splits ? pairs[2 * i] : re[i];
            *(splits ? im + i : pairs + 2 * i + 1) = splits ? pairs[2 * i + 1] : im[i];
        }
    }
}

static void rotate_columns(int64_t rows, element c, element s, element *x, element *y)
{
    for (int64_t i = 0; i < rows; i += LANES) {
        real x_i = load_first(x + i, rows - i);
        real y_i = load_first(y + i, rows - i);
        rotate((rotation){REAL(c), REAL(s)}, &x_i, &y_i);
        store_first(x + i, x_i, rows - i);
        store_first(y + i, y_i, rows - i);
    }
}

const matrix_kernels CLASSED(matrix_kernels) = {pack, copy, alternate, rotate_columns};
