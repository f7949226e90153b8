/* Products of panels. Unlike a BLAS's they take no lock and no buffer, so any number of threads can make
 * small ones at once.
 *
 * A strip of A is packed, and stays in the first cache while B streams past it as B lies. The inner loop is
 * real: it takes a complex matrix's parts as further rows of A and columns of B. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"

/* The sums of a tile of C fill most of the registers. A strip may end with a narrower one. */
enum { SUM_VECTORS = REGISTERS / 8, SUM_COLUMNS = 6, LAST_COLUMNS = 2 };
enum {
    TILE_VECTORS = SUM_VECTORS / PARTS,
    TILE_ROWS = TILE_VECTORS * LANES,
    TILE_COLUMNS = SUM_COLUMNS / PARTS
};

/* Up to DEPTH terms are summed before they are added to C, and BREADTH columns of that many rows of B fit the
 * second cache. */
enum { DEPTH = 128, BREADTH = 384 / PARTS };

/* A product with no more elements in its matrices is taken to be in the cache. Others prefetch a little
 * after every STRETCH terms. */
enum { NEAR = (256 << 10) / PARTS / sizeof(element), STRETCH = 16 };

/* What is left to prefetch of a part of a panel. */
typedef struct {
    const element *at;
    int64_t runs, stride, length;
} ahead;

INLINE ahead ahead_of(panel a, int64_t rows, int64_t columns)
{
    return (ahead){a.at, PARTS * columns, a.pitch / PARTS, rows};
}

INLINE void prefetch_runs(ahead *next, int runs)
{
    for (; runs > 0 && next->runs > 0; runs--, next->runs--, next->at += next->stride)
        for (int64_t i = 0; i < next->length; i += GRAIN)
            __builtin_prefetch(next->at + i, 0, 2);
}

/* A strip of C, and the terms that it gets. */
typedef struct {
    int64_t rows, count, depth;
    const real *a;
    grid b;
    int64_t b_part;
    panel c;
    element sign, a_sign, b_sign; /* the last two are those of the imaginary parts */
    bool adds, is_far;
    ahead next_a;
} strip;

INLINE void add_to_strip(const strip *s, int vectors, int columns, int64_t j,
                         real sums[SUM_COLUMNS][SUM_VECTORS])
{
    UNROLL_LANES
    for (int c = 0; c < columns; c++) {
        if (j + c / PARTS >= s->count)
            return;
        UNROLL_LANES
        for (int64_t v = 0; v < vectors; v++) {
            real sum = sums[c][v];
            if (IS_COMPLEX && c % 2 == 0)
                sum -= s->a_sign * s->b_sign * sums[c ^ 1][vectors + v];
            else if (IS_COMPLEX)
                sum = s->b_sign * sum + s->a_sign * sums[c ^ 1][vectors + v];
            element *place = part_of(from_entry(s->c, v * LANES, j + c / PARTS), c % PARTS).at;
            const int64_t count = v < vectors - 1 ? LANES : s->rows - v * LANES;
            const real old = !s->adds         ? REAL(0)
                             : count == LANES ? load_vector(place)
                                              : load_first(place, count);
            store_first(place, fused(REAL(s->sign), sum, old), count);
        }
    }
}

/* Columns from `j` on. Past the strip's end, its last column is computed again and not stored. */
INLINE void multiply_tile(strip *s, int vectors, int columns, int64_t j)
{
    const element *b[SUM_COLUMNS];
    real sums[SUM_COLUMNS][SUM_VECTORS];
    UNROLL_LANES
    for (int c = 0; c < columns; c++) {
        b[c] = grid_from(s->b, 0, MIN(j + c / PARTS, s->count - 1)).at + c % PARTS * s->b_part;
        UNROLL_LANES
        for (int v = 0; v < PARTS * vectors; v++)
            sums[c][v] = REAL(0);
    }
    const int64_t next_j = j + TILE_COLUMNS < s->count ? j + TILE_COLUMNS : j;
    ahead next_c = ahead_of(from_entry(s->c, 0, next_j), s->rows, TILE_COLUMNS);
    const real *a = s->a;
    for (int64_t at = 0, left = s->depth; left > 0;) {
        const int64_t steps = s->is_far ? MIN(left, STRETCH) : left;
        left -= steps;
        if (s->is_far) {
            prefetch_runs(&s->next_a, 1);
            prefetch_runs(&next_c, 2);
            UNROLL_LANES
            for (int c = 0; c < columns; c++)
                for (int64_t i = 0; i < STRETCH; i += GRAIN)
                    __builtin_prefetch(b[c] + (next_j - j) * s->b.column_stride + at + i, 0, 2);
        }
        for (const real *end = a + steps * PARTS * vectors; a < end; at += s->b.row_stride) {
            UNROLL_LANES
            for (int c = 0; c < columns; c++) {
                UNROLL_LANES
                for (int v = 0; v < PARTS * vectors; v++)
                    sums[c][v] = fused(a[v], REAL(b[c][at]), sums[c][v]);
            }
            a += (int64_t)PARTS * vectors;
        }
    }
    add_to_strip(s, vectors, columns, j, sums);
}

INLINE void multiply_strip(strip s, int vectors)
{
    for (int64_t j = 0; j < s.count; j += TILE_COLUMNS) {
        if (vectors == TILE_VECTORS && (s.count - j) * PARTS <= LAST_COLUMNS)
            multiply_tile(&s, vectors, LAST_COLUMNS, j);
        else
            multiply_tile(&s, vectors, SUM_COLUMNS, j);
    }
}

INLINE grid real_part_from(operand a, int64_t i, int64_t j)
{
    return grid_from(a.is_adjoint ? transposed(as_grid(a.of)) : as_grid(a.of), i, j);
}

/* The part of A that the strip after the one at (i, l) takes. */
INLINE ahead next_of_a(const product *p, int64_t i, int64_t l, int64_t depth)
{
    i = i + TILE_ROWS < p->m ? i + TILE_ROWS : 0;
    l = MIN(i > 0 ? l : l + depth, p->k);
    const panel start = {real_part_from(p->a, i, l).at, p->a.of.pitch};
    const int64_t rows = MIN(p->m - i, TILE_ROWS);
    const int64_t terms = MIN(p->k - l, depth);
    return p->a.is_adjoint ? ahead_of(start, terms, rows) : ahead_of(start, rows, terms);
}

/* Rows from i and columns from j of C get their terms from l on. */
INLINE void add_terms(const product *p, int64_t i, int64_t j, int64_t l, int64_t depth)
{
    real packed[DEPTH * SUM_VECTORS];
    const bool is_far = (p->m + p->n) * p->k + p->m * p->n > NEAR;
    const strip s = {
        .rows = MIN(p->m - i, TILE_ROWS),
        .count = MIN(p->n - j, BREADTH),
        .depth = MIN(p->k - l, depth),
        .a = packed,
        .b = real_part_from(p->b, l, j),
        .b_part = p->b.of.pitch / 2,
        .c = from_entry(p->c, i, j),
        .sign = p->how == SUBTRACT ? -1 : 1,
        .a_sign = p->a.is_adjoint ? -1 : 1,
        .b_sign = p->b.is_adjoint ? -1 : 1,
        .adds = p->how != ASSIGN || l > 0,
        .is_far = is_far,
        .next_a = is_far ? next_of_a(p, i, l, depth) : (ahead){},
    };
    const int64_t vectors = DIVIDE_UP(s.rows, LANES);
    for (int part = 0; part < PARTS; part++) {
        grid a = real_part_from(p->a, i, l);
        a.at += part * (p->a.of.pitch / 2);
        on_matrices()->pack(s.rows, s.depth, &a,
                            part_of((panel){(element *)packed, PARTS * vectors * LANES}, part),
                            vectors * LANES);
    }
    if (vectors == TILE_VECTORS || TILE_VECTORS == 1)
        multiply_strip(s, TILE_VECTORS);
    else if (vectors == 1 || TILE_VECTORS == 2)
        multiply_strip(s, 1);
    else if (vectors == 2)
        multiply_strip(s, 2);
    else
        multiply_strip(s, 3);
}

/* Aᴴ B is inner products of columns, whose terms may all be equal. Their roundings then add up, which the
 * accuracy gate allows for only in long columns. */
static void multiply(const product *p)
{
    const int64_t depth = !p->a.is_adjoint || p->k > 1024 ? DEPTH : p->k > 256 ? DEPTH / 2 : DEPTH / 4;
    for (int64_t j = 0; j < p->n; j += BREADTH)
        for (int64_t l = 0; l < MAX(p->k, 1); l += depth)
            for (int64_t i = 0; i < p->m; i += TILE_ROWS)
                add_terms(p, i, j, l, depth);
}

const product_kernels CLASSED(product_kernels) = {multiply};
