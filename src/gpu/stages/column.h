/* A lane's column, held in registers, and the reflectors that act on it.
 *
 * Registers cannot be indexed at run time. So a column slides: a step that finishes the top entry moves the
 * others up by one, which costs nothing as they are being rewritten anyway, and the active part always starts
 * at x[0]. Steps are then a rolled loop over a fixed `width`: the active length rounded up to a multiple of
 * GROUP, with zeros as padding. Only the loop over widths is unrolled.
 *
 * A reflector of length l is stored as the raw vector that it was made from, padded to its width, where the
 * whole team can read it at once. */
#pragma once

#include "gpu/stages/tile.h"
#include "math/reflector.h"
#include "math/sign_rule.h"

enum {
    N = SIZE_CLASS,
    N_BITS = N == 8    ? 3
             : N == 16 ? 4
                       : 5,
    GROUP = N == 32 ? 8 : 4,
    PARTIAL_SUMS = IS_COMPLEX ? 2 : 4, /* independent chains in an inner product */
    COLUMN_REGISTERS = N * sizeof(scalar) / 4
};

/* The scalars that the reflectors of lengths 1 to `longest` take. */
#define STORED_SCALARS(longest) \
    (GROUP * ((longest) / GROUP + 1) * (GROUP * ((longest) / GROUP) / 2 + (longest) % GROUP))

typedef struct {
    pack vectors[STORED_SCALARS(N) / PACK];
    reflector heads[N]; /* by length - 1 */
} reflector_memory;

/* Where a reduction puts its reflectors. If nothing needs them later, two lines serve in turn. */
typedef struct {
    reflector_memory *memory;
    bool keeps;
} reflector_store;

enum { UNKEPT_BYTES = sizeof(scalar) * N * 2 };

INLINE pack *stored_vector(reflector_store store, int length, int width)
{
    const int kept_at =
        STORED_SCALARS(width - GROUP) / PACK + (length - 1 - (width - GROUP)) * (width / PACK);
    return store.memory->vectors + (store.keeps ? kept_at : (length & 1) * (N / PACK));
}

INLINE void keep_head(reflector_store store, int length, reflector h)
{
    if (store.keeps)
        store.memory->heads[length - 1] = h;
}

INLINE void read_line(scalar x[N], const pack *line, int width)
{
    UNROLL
    for (int i = 0; i < N; i += PACK) {
        if (i < width) {
            const pack packed = line[i / PACK];
            UNROLL
            for (int j = 0; j < PACK; j++)
                x[i + j] = packed.at[j];
        }
    }
}

INLINE void write_line(pack *line, const scalar x[N], int width)
{
    UNROLL
    for (int i = 0; i < N; i += PACK) {
        if (i < width) {
            pack packed;
            UNROLL
            for (int j = 0; j < PACK; j++)
                packed.at[j] = x[i + j];
            line[i / PACK] = packed;
        }
    }
}

/* Σ conj(u[i]) x[i] for i < count. */
INLINE scalar inner_product(const scalar *u, const scalar *x, int count)
{
    scalar sums[PARTIAL_SUMS];
    UNROLL
    for (int i = 0; i < N - 1; i++) {
        if (i < MIN(count, PARTIAL_SUMS))
            sums[i] = mul(conjugate(u[i]), x[i]);
        else if (i < count)
            sums[i % PARTIAL_SUMS] = add_inner(sums[i % PARTIAL_SUMS], u[i], x[i]);
    }
    UNROLL
    for (int i = 0; i < PARTIAL_SUMS / 2; i++)
        if (i + PARTIAL_SUMS / 2 < count)
            sums[i] = add(sums[i], sums[i + PARTIAL_SUMS / 2]);
    return PARTIAL_SUMS > 2 ? add(sums[0], sums[1]) : sums[0];
}

/* Reads a column of the view's matrix, with zeros below it and for a column past the last. Returns its
 * magnitude. */
INLINE uint32_t read_column(scalar x[N], column_window source, int column, const orthon_view *view)
{
    const int length = column < view->columns ? (int)view->rows : 0;
    const scalar *entry = window_entry(source, 0, MIN(column, (int)view->columns));
    uint32_t magnitude = 0;
    UNROLL
    for (int i = 0; i < N; i++, entry += source.row_stride) {
        x[i] = i < length ? *entry : zero();
        magnitude = include_magnitude(magnitude, x[i]);
    }
    return magnitude;
}

/* Writes factor · x as a column of the view's matrix, if that has such a column. */
INLINE void write_column(column_window target, const scalar x[N], scalar factor, int column,
                         const orthon_view *view)
{
    const int length = column < view->columns && target.is_open ? (int)view->rows : 0;
    scalar *entry = window_entry(target, 0, MIN(column, (int)view->columns));
    UNROLL
    for (int i = 0; i < N; i++, entry += target.row_stride)
        if (i < length)
            *entry = mul(factor, x[i]);
}

/* The whole load and store stages, for a column a lane. */
INLINE uint32_t load_column(team t, scalar x[N], const orthon_view *view, tile s)
{
    return read_column(x, open_for_reading(t, view, s), t.lane, view);
}

INLINE void store_column(team t, const scalar x[N], scalar factor, int column, const orthon_view *view,
                         tile s)
{
    write_column(open_for_writing(t, view, s), x, factor, column, view);
    finish_writing(t, view, s);
}

INLINE void scale_column(real factor, scalar x[N])
{
    UNROLL
    for (int i = 0; i < N; i++)
        x[i] = scale(factor, x[i]);
}

/* One step of QR on `count` columns a lane: makes the reflector H for the first column of lane `pivot`,
 * stores it and returns its β. Every column becomes Hᴴ x, gives up its top entry to `tops`, and slides. */
INLINE real reflect_and_slide(team t, scalar x[][N], int count, int pivot, reflector_store store, int length,
                              int width, scalar *tops)
{
    pack *line = stored_vector(store, length, width);
    if (t.lane == pivot)
        write_line(line, x[0], width);
    warp_barrier();
    scalar u[N];
    read_line(u, line, width);

    reflector h = {zero(), zero()};
    real beta = 0;
    UNROLL
    for (int c = 0; c < count; c++) {
        const scalar tail_product = inner_product(u + 1, x[c] + 1, width - 1);
        if (c == 0) /* the pivot's product with itself is the norm that the reflector needs */
            h = make_reflector(u[0], real_from_lane(real_part(tail_product), pivot, t.lanes), &beta);
        const scalar weight = reflection_weight(adjoint(h), x[c][0], tail_product);
        tops[c] = subtract_product(x[c][0], weight, h.head);
        UNROLL
        for (int i = 1; i < N; i++)
            if (i < width)
                x[c][i - 1] = subtract_product(x[c][i], weight, u[i]);
        x[c][width - 1] = zero();
    }
    if (t.lane == pivot)
        keep_head(store, length, h);
    return beta;
}

/* The reverse slide: each of `count` columns, of length - 1 entries, becomes H (top, x) for the stored
 * reflector of `length`. */
INLINE void extend_and_reflect(scalar x[][N], int count, const scalar *tops, reflector_store store,
                               int length, int width)
{
    const reflector h = store.memory->heads[length - 1];
    scalar u[N];
    read_line(u, stored_vector(store, length, width), width);
    UNROLL
    for (int c = 0; c < count; c++) {
        const scalar weight = reflection_weight(h, tops[c], inner_product(u + 1, x[c], width - 1));
        UNROLL
        for (int i = N - 1; i > 0; i--)
            if (i < width)
                x[c][i] = subtract_product(x[c][i - 1], weight, u[i]);
        x[c][0] = subtract_product(tops[c], weight, h.head);
    }
}

/* x = Q z, for a real column z of n entries that lie `pitch` apart in shared memory, where Q is the product
 * of the stored reflectors of lengths `longest` (n or n - 1) down to 1. */
INLINE void back_transform(scalar x[N], const real *z, int pitch, int n, reflector_store store, int longest)
{
    UNROLL
    for (int i = 0; i < N; i++)
        x[i] = zero();
    int length = 1;
    UNROLL
    for (int width = GROUP; width <= N; width += GROUP) {
        UNROLL_BY(1)
        for (; length <= MIN(width, longest); length++) {
            const scalar top = from_real(z[(ptrdiff_t)((n - length) * pitch)]);
            extend_and_reflect((scalar(*)[N])x, 1, &top, store, length, width);
        }
    }
    if (longest < n) {
        UNROLL
        for (int i = N - 1; i > 0; i--)
            x[i] = x[i - 1];
        x[0] = from_real(z[0]);
    }
}
