/* Householder tridiagonalization by a team of N lanes, with a column a lane: A = Q T Qᴴ. */
#pragma once

#include "gpu/stages/band.h"

/* Loads the lane's column of the Hermitian matrix from the view's lower triangle. Returns its magnitude. */
INLINE uint32_t load_hermitian(team t, scalar a[N], const problem *p, tile s)
{
    const int n = (int)p->a.rows;
    load_tile(t, s, &p->a);
    const int length = t.lane < n ? n : 0;
    const real sign_below = p->conjugated ? -1 : 1;
    uint32_t magnitude = 0;
    UNROLL
    for (int i = 0; i < N; i++) {
        const scalar *source = i < t.lane ? tile_entry(s, t.lane, i) : tile_entry(s, i, t.lane);
        const scalar x = i < length ? *source : zero();
        const real im = imaginary_part(x) * (i < t.lane ? -sign_below : sign_below);
        a[i] = make_scalar(real_part(x), choose_real(i == t.lane, 0, im));
        magnitude = include_magnitude(magnitude, a[i]);
    }
    return magnitude;
}

/* Removes the row above the trailing matrix A22, which has `length` rows and starts at lane `first`. The lane
 * holds its entry of that row in `top`, and its column of A22 in a. With H = I - γ u uᴴ for the conjugated
 * row, p = γ A22 u,   w = p - ½ conj(γ) (uᴴ p) u,   Hᴴ A22 H = A22 - w uᴴ - u wᴴ. The column slides, and its
 * old first entry is the next `top`. Returns β. */
INLINE real tridiagonal_step(team t, scalar a[N], scalar *top, int first, reflector_store store, pack *w_line,
                             int length, int width)
{
    /* Finished lanes wrap round to the end, where they write the padding. */
    const int slot = (t.lane - first) & (N - 1);
    const bool is_active = t.lane >= first;
    const scalar x = choose(is_active, conjugate(*top), zero());
    pack *u_line = stored_vector(store, length, width);
    if (slot < width)
        UNPACKED(u_line, slot) = x;
    const real tail_square = team_sum(t, choose_real(slot > 0, abs2(x), 0));
    warp_barrier();

    scalar u[N];
    read_line(u, u_line, width);
    real beta = 0;
    const reflector h = make_reflector(u[0], tail_square, &beta);
    if (slot == 0)
        keep_head(store, length, h);

    /* Row i of A22 is the conjugate of column i. */
    const scalar a_u = add_inner(inner_product(a + 1, u + 1, width - 1), a[0], h.head);
    const scalar my_u = choose(slot == 0, h.head, x);
    const scalar my_p = choose(is_active, mul(h.gamma, a_u), zero());
    const real correction = team_sum(t, real_part(mul(conjugate(mul(h.gamma, my_u)), my_p))) * REAL(0.5);
    const scalar my_w = add(my_p, scale(-correction, my_u));
    if (slot < width)
        UNPACKED(w_line, slot) = my_w;
    warp_barrier();

    scalar w[N];
    read_line(w, w_line, width);
    if (COLUMN_REGISTERS > 64) /* there is no room to keep u */
        read_line(u, u_line, width);
    *top = subtract_product(subtract_product(a[0], w[0], conjugate(my_u)), h.head, conjugate(my_w));
    UNROLL
    for (int i = 1; i < N; i++)
        if (i < width)
            a[i - 1] = subtract_product(subtract_product(a[i], w[i], conjugate(my_u)), u[i], conjugate(my_w));
    a[width - 1] = zero();
    return beta;
}

/* Returns the lane's entry of T. Q is left in `store`, as reflectors of lengths n - 1 down to 1. */
INLINE band_entry tridiagonalize(team t, scalar a[N], int n, reflector_store store, pack *w_line)
{
    scalar top = a[0];
    UNROLL
    for (int i = 1; i < N; i++)
        a[i - 1] = a[i];
    a[N - 1] = zero();

    band_entry mine = {0, choose_real(t.lane == 0, real_part(top), 0)};
    int length = n - 1;
    UNROLL
    for (int width = N; width > 0; width -= GROUP) {
        UNROLL_BY(1)
        for (; length > width - GROUP; length--) {
            const int first = n - length;
            const real beta = tridiagonal_step(t, a, &top, first, store, w_line, length, width);
            mine.above = choose_real(t.lane == first, beta, mine.above);
            mine.diagonal = choose_real(t.lane == first, real_part(top), mine.diagonal);
        }
    }
    return mine;
}
