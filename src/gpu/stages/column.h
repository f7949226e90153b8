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

#ifndef KEEPS_LINE
#define KEEPS_LINE 0
#endif
#define WORDS (sizeof(scalar) / 4 * SIZE_CLASS)
#ifndef VALUES_BLOCKS
#define VALUES_BLOCKS (WORDS <= 16 ? 8 : WORDS <= 32 ? 5 : WORDS <= 64 ? 3 : 2)
#endif
#ifndef VECTOR_WARPS
#define VECTOR_WARPS (WORDS <= 64 ? 8 : 3)
#endif
#ifndef VECTORS_BLOCKS
#define VECTORS_BLOCKS (WORDS <= 16 ? 3 : WORDS <= 32 ? 2 : 1)
#endif
#ifndef QR_BLOCKS
#define QR_BLOCKS (WORDS <= 16 ? 8 : WORDS <= 32 ? 5 : WORDS <= 64 ? 3 : 2)
#endif

enum {
    N = SIZE_CLASS,
    N_BITS = N == 8 ? 3 : N == 16 ? 4 : 5,
    GROUP = N == 32 ? 8 : 4,
    PARTIAL_SUMS = IS_COMPLEX ? 2 : 4 /* independent chains in an inner product */
};

/* The scalars that the reflectors of lengths 1 to `longest` take. */
#define STORED_SCALARS(longest) \
    (GROUP * ((longest) / GROUP + 1) * (GROUP * ((longest) / GROUP) / 2 + (longest) % GROUP))

typedef struct {
    pack *vectors;
    reflector *heads; /* by length - 1 */
} reflector_store;

INLINE pack *stored_vector(reflector_store store, int length, int width)
{
    const int earlier = STORED_SCALARS(width - GROUP) / PACK;
    return store.vectors + (earlier + (length - 1 - (width - GROUP)) * (width / PACK));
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

/* Reads the first `rows` entries of the lane's column of a tile with `columns` columns; all else is zero.
 * Returns their magnitude. */
INLINE uint32_t read_column(team t, scalar x[N], tile s, int rows, int columns)
{
    const int length = t.lane < columns ? rows : 0;
    uint32_t magnitude = 0;
    UNROLL
    for (int i = 0; i < N; i++) {
        x[i] = i < length ? *tile_entry(s, i, t.lane) : zero();
        magnitude = include_magnitude(magnitude, x[i]);
    }
    return magnitude;
}

INLINE void scale_column(real factor, scalar x[N])
{
    UNROLL
    for (int i = 0; i < N; i++)
        x[i] = scale(factor, x[i]);
}

/* Stores the lanes' columns, times `factor`, as the view's matrix. The tile must be free. */
INLINE void store_columns(team t, const scalar x[N], scalar factor, tile s, const orthon_view *view)
{
    const int rows = (int)view->rows;
    UNROLL
    for (int i = 0; i < N; i++)
        if (i < rows)
            *tile_entry(s, i, t.lane) = mul(factor, x[i]);
    store_tile(t, s, view, 0, (int)view->columns);
}

/* One step of QR: makes the reflector H for the column of lane `pivot`, and stores it. Every column becomes
 * Hᴴ x, gives up its top entry, which is returned, and slides. The pivot's own top entry is *beta. */
INLINE scalar reflect_and_slide(team t, scalar x[N], int pivot, reflector_store store, int length, int width,
                                real *beta)
{
    pack *line = stored_vector(store, length, width);
    if (t.lane == pivot)
        write_line(line, x, width);
    warp_barrier();
    scalar u[N];
    read_line(u, line, width);

    /* The pivot's product with itself is the norm that the reflector needs. */
    const scalar tail_product = inner_product(u + 1, x + 1, width - 1);
    const reflector h = make_reflector(u[0], real_from_lane(real_part(tail_product), pivot, t.lanes), beta);
    if (t.lane == pivot)
        store.heads[length - 1] = h;

    const scalar weight = reflection_weight(adjoint(h), x[0], tail_product);
    const scalar top = subtract_product(x[0], weight, h.head);
    UNROLL
    for (int i = 1; i < N; i++)
        if (i < width)
            x[i - 1] = subtract_product(x[i], weight, u[i]);
    x[width - 1] = zero();
    return top;
}

/* The reverse slide: x, of length - 1 entries, becomes H (top, x) for the stored reflector of `length`. */
INLINE void extend_and_reflect(scalar x[N], scalar top, reflector_store store, int length, int width)
{
    const reflector h = store.heads[length - 1];
    scalar u[N];
    read_line(u, stored_vector(store, length, width), width);
    const scalar weight = reflection_weight(h, top, inner_product(u + 1, x, width - 1));
    UNROLL
    for (int i = N - 1; i > 0; i--)
        if (i < width)
            x[i] = subtract_product(x[i - 1], weight, u[i]);
    x[0] = subtract_product(top, weight, h.head);
}

/* x = Q z, for a real column z of n entries that lie `pitch` apart in shared memory, where Q is the product of
 * the stored reflectors of lengths `longest` (n or n - 1) down to 1. */
INLINE void back_transform(scalar x[N], const real *z, int pitch, int n, reflector_store store, int longest)
{
    UNROLL
    for (int i = 0; i < N; i++)
        x[i] = zero();
    int length = 1;
    UNROLL
    for (int width = GROUP; width <= N; width += GROUP) {
        UNROLL_BY(1)
        for (; length <= MIN(width, longest); length++)
            extend_and_reflect(x, from_real(z[(ptrdiff_t)((n - length) * pitch)]), store, length, width);
    }
    if (longest < n) {
        UNROLL
        for (int i = N - 1; i > 0; i--)
            x[i] = x[i - 1];
        x[0] = from_real(z[0]);
    }
}
