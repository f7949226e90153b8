/* eigh of a group: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. Only the lower triangle is used. */
#include "cpu/lanes/iterate.h"
#include "math/sign_rule.h"

static flag prepare_triangle(group a, int64_t n, bool conjugated)
{
    flag magnitude = {};
    for (int64_t j = 0; j < n; j++) {
        scalar *column = column_of(a, j);
        column[j] = from_real(real_part(column[j]));
        for (int64_t i = j + 1; IS_COMPLEX && conjugated && i < n; i++)
            column[i] = conjugate(column[i]);
        magnitude = include_magnitudes(magnitude, column + j, n - j);
    }
    return magnitude;
}

/* With H = I - γ u uᴴ and the trailing matrix A22 from row and column `top`:
 *     p = γ A22 u,   w = p - ½ conj(γ) (uᴴ p) u,   Hᴴ A22 H = A22 - w uᴴ - u wᴴ. */
static void reflect_both_sides(group a, int64_t top, int64_t n, scalar gamma, const scalar *u,
                               scalar *restrict w)
{
    for (int64_t i = top; i < n; i++)
        w[i] = zero();
    for (int64_t c = top; c < n; c++) {
        const scalar *column = column_of(a, c);
        scalar sum = scale(real_part(column[c]), u[c]);
        for (int64_t i = c + 1; i < n; i++) {
            sum = add_inner(sum, column[i], u[i]);
            w[i] = add_product(w[i], column[i], u[c]);
        }
        w[c] = mul(gamma, add(w[c], sum));
    }
    const real correction =
        real_part(mul(conjugate(gamma), inner_product(u + top, w + top, n - top))) * REAL(0.5);
    for (int64_t i = top; i < n; i++)
        w[i] = add(w[i], scale(-correction, u[i]));
    for (int64_t c = top; c < n; c++) {
        scalar *restrict column = column_of(a, c);
        const scalar u_c = conjugate(u[c]);
        const scalar w_c = conjugate(w[c]);
        for (int64_t i = c; i < n; i++)
            column[i] = subtract_product(subtract_product(column[i], w[i], u_c), u[i], w_c);
    }
}

static void tridiagonalize(reflectors q, band_entry *band, scalar *w)
{
    const int64_t n = q.rows;
    for (int64_t j = 0; j < n; j++) {
        scalar *u = column_of(q.vectors, j);
        band[j].diagonal = real_part(u[j]);
        if (j + 1 < n) {
            band[j + 1].above = turn_into_reflector(u + j + 1, n - j - 1, &q.gammas[j]);
            reflect_both_sides(q.vectors, j + 1, n, q.gammas[j], u, w);
        }
    }
}

void CLASSED(lanes_eigh)(const problem *p, int64_t first, arena *scratch)
{
    const int64_t n = p->a.rows;
    const group v = take_group(scratch, n, MAX(p->left.columns, 1)); /* the reduction borrows a column */
    reflectors q[2];
    band_problem t[2];
    for (int g = 0; g < 2; g++) {
        q[g] = g && !p->wants_vectors ? q[0] : take_reflectors(scratch, n, n, 1);
        t[g] = take_band_problem(scratch, n, false, p->wants_vectors);
    }
    if (!scratch->memory)
        return;

    const int64_t groups = groups_from(p, first);
    for (int64_t g = 0; g < groups; g++) {
        const group a = q[g].vectors;
        load_group(a, &p->a, first + g * LANES);
        const flag magnitude = prepare_triangle(a, n, p->conjugated);
        const real undo = t[g].undo = power_below(magnitude);
        t[g].is_finite = is_finite_magnitude(magnitude);
        for (int64_t j = 0; j < n; j++)
            scale_column(1 / undo, column_of(a, j) + j, n - j);
        if (!stops_before(p, ORTHON_STAGE_REDUCE))
            tridiagonalize(q[g], t[g].band, v.at);
    }
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    real poisons[2];
    solve_bands(t, groups, false, p, first, poisons);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    for (int64_t g = 0; g < groups; g++) {
        lookahead l = look_ahead(p, first + g * LANES, first + (g + groups) * LANES);
        back_transform(&t[g], 0, q[g], v, n, poisons[g], &l);
        if (stops_before(p, STAGE_STORE))
            continue;
        for (int64_t j = 0; j < n; j++)
            apply_sign_rule(column_of(v, j), n);
        store_group(&p->left, first + g * LANES, v);
    }
}
