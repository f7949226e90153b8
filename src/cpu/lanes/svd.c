/* The SVD of a group with m ≥ n: A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y. */
#include "core/view.h"
#include "cpu/lanes/iterate.h"
#include "math/sign_rule.h"

/* Removes row j right of the band: reflector j of P, from the conjugated row, and A22 -= (γ A22 u) uᴴ.
 * Returns β. */
static real eliminate_row(group a, int64_t m, reflectors right, int64_t j, scalar *restrict sums)
{
    const int64_t n = right.rows;
    scalar *u = column_of(right.vectors, j);
    for (int64_t c = j + 1; c < n; c++)
        u[c] = conjugate(column_of(a, c)[j]);
    const real beta = turn_into_reflector(u + j + 1, n - j - 1, &right.gammas[j]);

    for (int64_t i = j + 1; i < m; i++)
        sums[i] = mul(column_of(a, j + 1)[i], u[j + 1]);
    for (int64_t c = j + 2; c < n; c++)
        for (int64_t i = j + 1; i < m; i++)
            sums[i] = add_product(sums[i], column_of(a, c)[i], u[c]);
    for (int64_t c = j + 1; c < n; c++) {
        const scalar weight = mul(right.gammas[j], conjugate(u[c]));
        scalar *restrict column = column_of(a, c);
        for (int64_t i = j + 1; i < m; i++)
            column[i] = subtract_product(column[i], sums[i], weight);
    }
    return beta;
}

static void bidiagonalize(reflectors left, reflectors right, band_entry *band, scalar *sums)
{
    const int64_t n = right.rows;
    for (int64_t j = 0; j < n; j++) {
        band[j].diagonal = eliminate_column(left.vectors, left.rows, n, j, left.gammas);
        if (j + 1 < n)
            band[j + 1].above = eliminate_row(left.vectors, left.rows, right, j, sums);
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
    const group a = take_group(scratch, m, n);
    const group u = take_group(scratch, m, MAX(p->left.columns, 1)); /* the reduction borrows a column */
    const group v = take_group(scratch, n, p->right.rows);
    const group rows = take_group(scratch, n, n);
    const reflectors left = {a, take_group(scratch, n, 1).at, m, n, 0};
    const reflectors right = {rows, take_group(scratch, n, 1).at, n, n - 1, 1};
    band_problem b[] = {take_band_problem(scratch, n, true, p->wants_vectors),
                        take_band_problem(scratch, n, true, false)};
    if (!scratch->memory)
        return;

    const int64_t groups = groups_from(p, first);
    for (int64_t g = 0; g < groups; g++) {
        load_group(a, &p->a, first + g * LANES);
        flag magnitude = {0};
        for (int64_t j = 0; j < n; j++)
            magnitude = include_magnitudes(magnitude, column_of(a, j), m);
        const real undo = b[g].undo = power_below(magnitude);
        b[g].is_finite = is_finite_magnitude(magnitude);
        for (int64_t j = 0; j < n; j++)
            scale_column(1 / undo, column_of(a, j), m);
        if (!stops_before(p, ORTHON_STAGE_REDUCE))
            bidiagonalize(left, right, b[g].band, u.at);
    }
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    const real poison = solve_bands(b, groups, true, p, first);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    back_transform(b, 0, left, u, p->left.columns, poison);
    back_transform(b, 1, right, v, n, poison);
    if (!stops_before(p, STAGE_STORE))
        store_vectors(p, first, u, v);
}
