/* A step of Householder tridiagonalization, arranged for a matrix that many threads share.
 *
 * Below the diagonal, column j is (α, x), and the reflector's vector is u = (head, x). With A the trailing
 * matrix, c its first column and y = A (0, x),
 *     A u = y + head c,   uᴴ A u = xᴴ y + 2 Re(conj(head) y_0) + |head|² c_0,
 *     w = γ A u - ½ |γ|² (uᴴ A u) u,   Hᴴ A H = A - w uᴴ - u wᴴ.
 * So the product need not wait for the reflector, and whoever has y and c can work out w and the next column:
 * a step takes one exchange. */
#pragma once

#include "gpu/stage_launchers.h"
#include "gpu/stages/stored_reflector.h"
#include "math/chase.h"

enum { TWO_SCALARS = MIN(2 * sizeof(scalar), 16) };

/* A row's entries of y and c, and of u and w. */
typedef struct {
    alignas(TWO_SCALARS) scalar y;
    scalar c;
} row_news;

typedef struct {
    alignas(TWO_SCALARS) scalar u;
    scalar w;
} row_update;

typedef struct {
    reflector h;
    real beta;
    real correction; /* ½ |γ|² uᴴ A u */
    scalar first_w;
} two_sided;

/* A column counts as reduced once its cube, and so uᴴ A u, might underflow. Such steps would do no harm to the
 * residual, but rounding errors would no longer die away in them, and their reflectors would all be alike.
 * In single precision, make_reflector sees to that. */
#define NEGLIGIBLE_COLUMN 0x1p-600

INLINE two_sided start_two_sided(scalar alpha, real x_square)
{
    const bool is_negligible = IS_DOUBLE && (double)(abs2(alpha) + x_square) < NEGLIGIBLE_COLUMN;
    two_sided s;
    s.h = make_reflector(alpha, x_square, &s.beta);
    s.h.head = choose(is_negligible, zero(), s.h.head);
    s.h.gamma = choose(is_negligible, zero(), s.h.gamma);
    return s;
}

/* z + x · y, with roundings that do not depend on the compiler. Threads that work out the same entry must get
 * the same bits: after cancellation the roundings are all that is left of the next reflector. */
INLINE scalar fused_product(scalar z, scalar x, scalar y)
{
    const real re = fused(real_part(x), real_part(y), real_part(z));
    const real im = fused(real_part(x), imaginary_part(y), imaginary_part(z));
    return IS_COMPLEX ? make_scalar(fused(-imaginary_part(x), imaginary_part(y), re), fused(imaginary_part(x), real_part(y), im))
                      : from_real(re);
}

INLINE scalar w_entry(const two_sided *s, row_news news, scalar u)
{
    return fused_product(scale(-s->correction, u), s->h.gamma, fused_product(news.y, s->h.head, news.c));
}

/* |γ|² alone could overflow. */
INLINE void finish_two_sided(two_sided *s, real x_y, row_news first)
{
    const real mixed = real_part(mul(conjugate(s->h.head), first.y));
    const real form = x_y + fused(abs2(s->h.head), real_part(first.c), 2 * mixed);
    s->correction = real_part(mul(conjugate(s->h.gamma), scale(form * REAL(0.5), s->h.gamma)));
    s->first_w = w_entry(s, first, s->h.head);
}

/* For row number `place` of the trailing matrix, whose entry of (0, x) is `x`. Rows before it get zeros. */
INLINE row_update update_for(const two_sided *s, row_news news, scalar x, int place)
{
    const scalar u = choose(place == 0, s->h.head, x);
    const row_update update = {u, choose(place < 0, zero(), w_entry(s, news, u))};
    return update;
}

INLINE scalar updated(scalar a, row_update row, row_update column)
{
    return fused_product(fused_product(a, negate(row.w), conjugate(column.u)), negate(row.u), conjugate(column.w));
}

/* The row's entry of the updated matrix's first column: a diagonal entry of T, the next α, or in the next x. */
INLINE scalar next_column_entry(const two_sided *s, row_news news, row_update row)
{
    const row_update first = {s->h.head, s->first_w};
    return updated(news.c, row, first);
}

INLINE band_entry *band_of(const orthon_view *band, int64_t index)
{
    return (band_entry *)value_at(band, index, 0);
}

/* What step j leaves for row j + 1. */
INLINE void store_step(const reduction *r, int64_t index, int j, band_entry entry, reflector h)
{
    band_of(&r->band, index)[j + 1] = entry;
    if (r->q.gammas.rows > 0)
        matrix_at(&r->q.gammas, index)[j] = stored_gamma(h);
}
