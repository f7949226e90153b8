/* Copies and products of real matrices. Unlike a BLAS's they take no lock and no buffer, so any number of
 * threads can make small ones at once.
 *
 * A product keeps a strip of A, packed, in the first cache, and streams B past it as B lies. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"
#include "math/rotation.h"

/* A tile of C fills most of the registers. DEPTH terms are summed before they are added to C, and BREADTH
 * columns of that many rows of B fit the second cache. */
enum { TILE_VECTORS = REGISTERS / 8, TILE_ROWS = TILE_VECTORS * LANES, TILE_COLUMNS = 6 };
enum { DEPTH = 128, BREADTH = 384 };

/* An A with no more elements is taken to be in the cache. */
enum { NEAR = 1 << 14 };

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

/* `from` has a unit stride. `stored_rows` is `rows`, or that padded with zeros to whole vectors. */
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

/* Goes down the columns, so the caller turns the matrices to give `to` its smaller stride there. */
static void copy(int64_t rows, int64_t count, const grid *from, const grid *to)
{
    if (to->row_stride == 1 && (from->row_stride == 1 || from->column_stride == 1)) {
        copy_to_panel(rows, count, from, (panel){to->at, to->column_stride}, rows);
        return;
    }
    const grid x = *from;
    const grid y = *to;
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < rows; i++)
            y.at[i * y.row_stride + j * y.column_stride] = x.at[i * x.row_stride + j * x.column_stride];
}

/* What is left to prefetch of a part of A: `runs` runs of `length` elements. */
typedef struct {
    const element *at;
    int64_t runs, stride, length;
} ahead;

INLINE ahead part_ahead(grid a, int64_t rows, int64_t count)
{
    return a.row_stride == 1 ? (ahead){a.at, count, a.column_stride, rows}
                             : (ahead){a.at, rows, a.row_stride, count};
}

INLINE void prefetch_run(ahead *next)
{
    if (next->runs <= 0)
        return;
    for (int64_t i = 0; i < next->length; i += GRAIN)
        __builtin_prefetch(next->at + i, 0, 2);
    next->at += next->stride;
    next->runs--;
}

/* A strip of C, and the terms that it gets. */
typedef struct {
    int64_t rows, count, depth;
    const real *a;
    grid b;
    panel c;
    element sign;
    bool adds;
    ahead next; /* the next strip's terms */
} strip;

/* Columns from `j` on. Past the strip's end, its last column is computed again and not stored. */
INLINE void multiply_tile(strip *s, int vectors, int64_t j)
{
    const element *b[TILE_COLUMNS];
    real sums[TILE_COLUMNS][TILE_VECTORS];
    UNROLL_LANES
    for (int c = 0; c < TILE_COLUMNS; c++) {
        const int64_t column = MIN(j + c, s->count - 1);
        b[c] = s->b.at + column * s->b.column_stride;
        UNROLL_LANES
        for (int64_t v = 0; v < vectors; v++) {
            sums[c][v] = REAL(0);
            if (v * LANES % GRAIN == 0)
                __builtin_prefetch(from_entry(s->c, v * LANES, column).at, 1);
        }
    }
    const real *a = s->a;
    for (int64_t at = 0, left = s->depth; left > 0;) {
        const int64_t steps = s->next.runs > 0 ? MIN(left, 16) : left;
        prefetch_run(&s->next);
        left -= steps;
        for (const real *end = a + steps * vectors; a < end; a += vectors, at += s->b.row_stride) {
            UNROLL_LANES
            for (int c = 0; c < TILE_COLUMNS; c++) {
                UNROLL_LANES
                for (int v = 0; v < vectors; v++)
                    sums[c][v] = fused(a[v], REAL(b[c][at]), sums[c][v]);
            }
        }
    }
    UNROLL_LANES
    for (int c = 0; c < TILE_COLUMNS; c++) {
        if (j + c >= s->count)
            return;
        UNROLL_LANES
        for (int64_t v = 0; v < vectors; v++) {
            element *place = from_entry(s->c, v * LANES, j + c).at;
            const int64_t count = v < vectors - 1 ? LANES : s->rows - v * LANES;
            const real old = !s->adds         ? REAL(0)
                             : count == LANES ? load_vector(place)
                                              : load_first(place, count);
            store_first(place, fused(REAL(s->sign), sums[c][v], old), count);
        }
    }
}

INLINE void multiply_strip(strip s, int vectors)
{
    for (int64_t j = 0; j < s.count; j += TILE_COLUMNS)
        multiply_tile(&s, vectors, j);
}

/* A has a unit stride. Where that runs along its rows, C is inner products of columns, whose terms may all be
 * equal. Their roundings then add up, which the accuracy gate allows for only in long columns. */
static void multiply(const real_product *p)
{
    const int64_t depth = p->a.row_stride == 1 || p->k > 8 * DEPTH ? DEPTH
                          : p->k > 2 * DEPTH                       ? DEPTH / 2
                                                                   : DEPTH / 4;
    real packed[DEPTH * TILE_VECTORS];
    for (int64_t j = 0; j < p->n; j += BREADTH) {
        for (int64_t l = 0; l < MAX(p->k, 1); l += depth) {
            for (int64_t i = 0; i < p->m; i += TILE_ROWS) {
                const int64_t next_i = i + TILE_ROWS < p->m ? i + TILE_ROWS : 0;
                const int64_t next_l = next_i > 0 ? l : l + depth;
                const strip s = {
                    .rows = MIN(p->m - i, TILE_ROWS),
                    .count = MIN(p->n - j, BREADTH),
                    .depth = MIN(p->k - l, depth),
                    .a = packed,
                    .b = grid_from(p->b, l, j),
                    .c = from_entry(p->c, i, j),
                    .sign = p->sign,
                    .adds = p->adds || l > 0,
                    .next = p->m * p->k > NEAR && next_l < p->k
                                ? part_ahead(grid_from(p->a, next_i, next_l), MIN(p->m - next_i, TILE_ROWS),
                                             MIN(p->k - next_l, depth))
                                : (ahead){0},
                };
                const int64_t vectors = DIVIDE_UP(s.rows, LANES);
                const grid a = grid_from(p->a, i, l);
                copy_to_panel(s.rows, s.depth, &a, (panel){(element *)packed, vectors * LANES},
                              vectors * LANES);
                if (vectors == TILE_VECTORS)
                    multiply_strip(s, TILE_VECTORS);
                else if (vectors == 1 || TILE_VECTORS == 2)
                    multiply_strip(s, 1);
                else if (vectors == 2)
                    multiply_strip(s, 2);
                else
                    multiply_strip(s, TILE_VECTORS - 1);
            }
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

const matrix_kernels CLASSED(matrix_kernels) = {multiply, copy, rotate_columns};
