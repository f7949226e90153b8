/* Half a step of Householder bidiagonalization, arranged for a matrix that many threads share.
 *
 * The halves mirror each other. One reflects the rows, to clear the pivot column, and the other the columns,
 * to clear the pivot row. Call a *line* what lies parallel to the pivot, and let the pivot be (α, x). Then a
 * line (c, a) with y = xᴴ a becomes
 *     (c - w head, a - w x),   w = conj(γ) (y + conj(head) c).
 * So the product need not wait for the reflector. The lines' new first entries are the next half's pivot.
 * Rows are not conjugated for this, so the reflectors that clear them are those of conj(P). */
#pragma once

#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/two_sided.h"

/* Above this, the parts of a square that come through the mail (exchange.h) have all their digits. */
#define NEGLIGIBLE_PIVOT REAL(IS_DOUBLE ? NEGLIGIBLE_COLUMN : 0x1p-72)

INLINE reflector pivot_reflector(scalar alpha, real x_square, real *beta)
{
    const bool is_negligible = abs2(alpha) + x_square < NEGLIGIBLE_PIVOT;
    return make_reflector(choose(is_negligible, from_real(real_part(alpha)), alpha),
                          choose_real(is_negligible, 0, x_square), beta);
}

/* An entry of a line with this w, where the reflector's vector has `v`. */
INLINE scalar reflected(scalar entry, scalar w, scalar v)
{
    return fused_product(entry, negate(w), v);
}

/* The line's new first entry, as `u`, and its w. */
INLINE row_update reflect_line(reflector h, row_news news)
{
    const scalar w =
        fused_product(zero(), conjugate(h.gamma), fused_product(news.y, conjugate(h.head), news.c));
    const row_update update = {reflected(news.c, w, h.head), w};
    return update;
}

/* What the reflector that clears column or row j leaves beside its vector. */
INLINE void store_reflector(const reduction *r, int64_t index, bool clears_row, int j, reflector h, real beta)
{
    const orthon_view *gammas = clears_row ? &r->p.gammas : &r->q.gammas;
    band_entry *band = band_of(&r->band, index);
    *(clears_row ? &band[j + 1].above : &band[j].diagonal) = beta;
    if (gammas->rows > 0)
        matrix_at(gammas, index)[j] = stored_gamma(h);
}

INLINE pack zero_pack(void)
{
    pack zeros;
    UNROLL
    for (int i = 0; i < PACK; i++)
        zeros.at[i] = zero();
    return zeros;
}

INLINE pack add_packs(pack x, pack y)
{
    UNROLL
    for (int i = 0; i < PACK; i++)
        x.at[i] = add(x.at[i], y.at[i]);
    return x;
}
