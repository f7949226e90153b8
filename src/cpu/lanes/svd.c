/* The SVD of a group with m ≥ n: A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y. */
#include "core/view.h"
#include "cpu/lanes/iterate.h"
#include "math/sign_rule.h"

/* Y -= (γ Y u) uᴴ, for `count` rows and `length` columns. */
INLINE void reflect_rows(scalar gamma, const scalar *u, int64_t length, group y, int count)
{
    scalar sums[TOGETHER] = {};
    for (int64_t c = 0; c < length; c++)
        for (int i = 0; i < count; i++)
            sums[i] = add_product(sums[i], column_of(y, c)[i], u[c]);
    for (int i = 0; i < count; i++)
        sums[i] = mul(gamma, sums[i]);
    for (int64_t c = 0; c < length; c++) {
        const scalar u_c = conjugate(u[c]);
        for (int i = 0; i < count; i++)
            column_of(y, c)[i] = subtract_product(column_of(y, c)[i], sums[i], u_c);
    }
}

/* Removes row j right of the band, with reflector j of P, from the conjugated row. Returns β. */
static real eliminate_row(group a, int64_t m, reflectors right, int64_t j)
{
    const int64_t length = right.rows - j - 1;
    scalar *u = column_of(right.vectors, j) + j + 1;
    scalar *row = column_of(a, j + 1) + j;
    for (int64_t c = 0; c < length; c++)
        u[c] = conjugate(row[c * a.pitch]);
    const real beta = turn_into_reflector(u, length, &right.gammas[j]);
    int64_t i = 1;
    for (; j + i + TOGETHER <= m; i += TOGETHER)
        reflect_rows(right.gammas[j], u, length, (group){row + i, a.pitch}, TOGETHER);
    for (; j + i < m; i++)
        reflect_rows(right.gammas[j], u, length, (group){row + i, a.pitch}, 1);
    return beta;
}

static void bidiagonalize(reflectors left, reflectors right, band_entry *band)
{
    const int64_t n = right.rows;
    for (int64_t j = 0; j < n; j++) {
        band[j].diagonal = eliminate_column(left.vectors, left.rows, n, j, left.gammas);
        if (j + 1 < n)
            band[j + 1].above = eliminate_row(left.vectors, left.rows, right, j);
    }
}

/* The rule holds for the columns of V, and those of U follow them. */
static void store_vectors(const problem *p, int64_t first, group u, group v)
{
    const int64_t n = p->a.columns;
    for (int64_t j = 0; j < n; j++) {
        const scalar factor = apply_sign_rule(column_of(v, j), n);
        for (int64_t i = 0; i < p->a.rows; i++)
            column_of(u, j)[i] = mul(factor, column_of(u, j)[i]);
        for (int64_t i = 0; IS_COMPLEX && i < n; i++)
            column_of(v, j)[i] = conjugate(column_of(v, j)[i]);
    }
    const orthon_view transpose_of_vh = view_transposed(p->right);
    store_group(&p->left, first, u);
    store_group(&transpose_of_vh, first, v);
}

void CLASSED(lanes_svd)(const problem *p, int64_t first, arena *scratch)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    const group u = take_group(scratch, m, p->left.columns);
    const group v = take_group(scratch, n, p->right.rows);
    reflectors left[2];
    reflectors right[2];
    band_problem b[2];
    for (int g = 0; g < 2; g++) {
        left[g] = g && !p->wants_vectors ? left[0] : take_reflectors(scratch, m, n, 0);
        right[g] = g && !p->wants_vectors ? right[0] : take_reflectors(scratch, n, n, 1);
        b[g] = take_band_problem(scratch, n, true, p->wants_vectors);
    }
    if (!scratch->memory)
        return;

    const int64_t groups = groups_from(p, first);
    for (int64_t g = 0; g < groups; g++) {
        const group a = left[g].vectors;
        load_group(a, &p->a, first + g * LANES);
        flag magnitude = {};
        for (int64_t j = 0; j < n; j++)
            magnitude = include_magnitudes(magnitude, column_of(a, j), m);
        const real undo = b[g].undo = power_below(magnitude);
        b[g].is_finite = is_finite_magnitude(magnitude);
        for (int64_t j = 0; j < n; j++)
            scale_column(1 / undo, column_of(a, j), m);
        if (!stops_before(p, ORTHON_STAGE_REDUCE))
            bidiagonalize(left[g], right[g], b[g].band);
    }
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    real poisons[2];
    solve_bands(b, groups, true, p, first, poisons);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    for (int64_t g = 0; g < groups; g++) {
        lookahead l = look_ahead(p, first + g * LANES, first + (g + groups) * LANES);
        back_transform(&b[g], 0, left[g], u, p->left.columns, poisons[g], &l);
        back_transform(&b[g], 1, right[g], v, n, poisons[g], &l);
        if (!stops_before(p, STAGE_STORE))
            store_vectors(p, first + g * LANES, u, v);
    }
}
