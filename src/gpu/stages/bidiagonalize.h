/* Householder bidiagonalization of a square matrix by a team of N lanes, with a column a lane: A = Q B Pᴴ. */
#pragma once

#include "gpu/stages/band.h"

/* For products with a reflector from the right, which sum across the lanes. A row is an odd
 * number of packs. */
typedef struct {
    pack terms[N][N / PACK + 1];
    pack sums[N / PACK];
} row_sums;

INLINE scalar sum_of_tail(const scalar x[N], int width)
{
    scalar sums[2] = {x[1], x[2]};
    UNROLL
    for (int i = 3; i < N; i++)
        if (i < width)
            sums[i % 2] = add(sums[i % 2], x[i]);
    return add(sums[0], sums[1]);
}

/* Removes the row above the trailing matrix A22, which has length < width rows and starts at lane `first`.
 * The lane holds its entry of that row in `top`. With G = I - γ u uᴴ for the conjugated row,
 *     A22 G = A22 - (γ A22 u) uᴴ.
 * Each lane writes its terms of A22 u, and lane i sums row i. The head of u is not known yet, so its lane
 * writes the bare column. The last row, which A22 does not need, sums the norm. Returns β. */
INLINE real reflect_rows(team t, scalar a[N], scalar top, int first, reflector_store store, row_sums *memory,
                         int length, int width)
{
    /* Finished lanes wrap round to the end, where they write the padding. */
    const int slot = (t.lane - first) & (N - 1);
    const scalar x = choose(t.lane >= first, conjugate(top), zero());
    const int stored_width = length > width - GROUP ? width : width - GROUP;
    pack *line = length > width - GROUP ? stored_vector(store, length, width)
                                        : stored_vector(store, length, MAX(width - GROUP, GROUP));
    if (store.keeps && slot < stored_width)
        UNPACKED(line, slot) = x;
    if (slot < width) {
        const scalar factor = choose(slot == 0, from_real(1), x);
        UNROLL
        for (int i = 0; i < N - 1; i++)
            if (i < width - 1)
                UNPACKED(memory->terms[i], slot) = mul(a[i], factor);
        UNPACKED(memory->terms[width - 1], slot) = choose(slot == 0, x, from_real(abs2(x)));
    }
    warp_barrier();

    scalar terms[N];
    read_line(terms, memory->terms[MIN(t.lane, width - 1)], width);
    const scalar sum = sum_of_tail(terms, width);
    const scalar alpha = from_lane(terms[0], width - 1, N);
    real beta = 0;
    const reflector h = make_reflector(alpha, real_from_lane(real_part(sum), width - 1, N), &beta);
    if (slot == 0)
        keep_head(store, length, h);
    UNPACKED(memory->sums, t.lane) = mul(h.gamma, add_product(sum, terms[0], h.head));
    warp_barrier();

    scalar sums[N];
    read_line(sums, memory->sums, width);
    const scalar my_u = choose(slot == 0, h.head, x);
    UNROLL
    for (int i = 0; i < N - 1; i++)
        if (i < width - 1)
            a[i] = subtract_product(a[i], sums[i], conjugate(my_u));
    return beta;
}

/* Returns the lane's entry of B. Q is left in `left`, as reflectors of lengths n down to 1, and P in `right`,
 * from n - 1. */
INLINE band_entry bidiagonalize(team t, scalar a[N], int n, reflector_store left, reflector_store right,
                                row_sums *memory)
{
    band_entry mine = {0, 0};
    int length = n;
    UNROLL
    for (int width = N; width > 0; width -= GROUP) {
        UNROLL_BY(1)
        for (; length > width - GROUP; length--) {
            const int j = n - length;
            scalar top;
            const real diagonal = reflect_and_slide(t, (scalar(*)[N])a, 1, j, left, length, width, &top);
            mine.diagonal = choose_real(t.lane == j, diagonal, mine.diagonal);
            if (length > 1) {
                const real above = reflect_rows(t, a, top, j + 1, right, memory, length - 1, width);
                mine.above = choose_real(t.lane == j + 1, above, mine.above);
            }
        }
    }
    return mine;
}
