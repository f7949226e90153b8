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

static void copy_to_panel(int64_t rows, int64_t count, const grid *source, panel to, int64_t stored_rows)
{
    const grid from = *source;
    if (from.row_stride == 1) {
        for (int64_t j = 0; j < count; j++) {
            const element *column = from.at + j * from.column_stride;
            int64_t i = 0;
            for (; i + LANES <= rows; i += LANES)
                store_vector(from_entry(to, i, j).at, load_vector(column + i));
            if (i < rows)
                store_first(from_entry(to, i, j).at, load_first(column + i, rows - i), stored_rows - i);
        }
        return;
    }
    for (int64_t i = 0; i < rows; i += LANES) {
        for (int64_t j = 0; j < count; j += LANES) {
            const element *block = from.at + i * from.row_stride + j;
            if (i + LANES <= rows && j + LANES <= count)
                transpose_block(block, from.row_stride, LANES, LANES, from_entry(to, i, j), LANES);
            else
                transpose_block(block, from.row_stride, rows - i, count - j, from_entry(to, i, j),
                                stored_rows - i);
        }
    }
}

static void copy(int64_t rows, int64_t count, const grid *from, const grid *to)
{
    const bool fills_blocks = MIN(rows, count) > 2;
    if (to->row_stride == 1 && (from->row_stride == 1 || (from->column_stride == 1 && fills_blocks))) {
        copy_to_panel(rows, count, from, (panel){to->at, to->column_stride}, rows);
        return;
    }
    const grid x = *from;
    const grid y = *to;
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < rows; i++)
            y.at[i * y.row_stride + j * y.column_stride] = x.at[i * x.row_stride + j * x.column_stride];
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

const matrix_kernels CLASSED(matrix_kernels) = {copy_to_panel, copy, rotate_columns};
