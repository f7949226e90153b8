/* Householder QR of a group. Each column is scaled by itself, which leaves Q as it is. */
#include "cpu/lanes/reflect.h"

/* Returns which lanes are finite. */
static flag scale_columns(group a, int64_t m, int64_t n, real *undo)
{
    flag is_finite = ~(flag){};
    for (int64_t j = 0; j < n; j++) {
        const flag magnitude = include_magnitudes((flag){}, column_of(a, j), m);
        is_finite &= is_finite_magnitude(magnitude);
        undo[j] = power_below(magnitude);
        scale_column(1 / undo[j], column_of(a, j), m);
    }
    return is_finite;
}

/* Overwrites the factored matrix, reflectors and all, with R. */
static void form_r(group a, const orthon_view *r, const real *betas, const real *undo, real poison)
{
    for (int64_t j = 0; j < r->columns; j++) {
        scalar *column = column_of(a, j);
        const real factor = undo[j] * poison;
        for (int64_t i = 0; i < r->rows; i++)
            column[i] = i > j
                            ? scale(poison, zero())
                            : scale(with_sign_of(factor, betas[i]), i < j ? column[i] : from_real(betas[j]));
    }
}

void CLASSED(lanes_qr)(const problem *p, int64_t first, arena *scratch)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    const int64_t k = MIN(m, n);
    const reflectors h = take_reflectors(scratch, m, n, 0);
    const group a = h.vectors;
    const group q = take_group(scratch, m, p->left.columns);
    real *undo = arena_take(scratch, (n + k) * (int64_t)sizeof(real));
    if (!scratch->memory)
        return;

    load_group(a, &p->a, first);
    const flag is_finite = scale_columns(a, m, n, undo);
    const real poison = poison_unless(is_finite);
    store_info(p, first, is_finite, is_finite);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return;

    real *betas = undo + n;
    lookahead l = look_ahead(p, first, first + LANES);
    for (int64_t c = 0; c < n; c += TOGETHER) {
        const int64_t end = MIN(c + TOGETHER, n);
        reflect_few(&h, MIN(c, k), true, (group){column_of(a, c), a.pitch}, end - c, &l);
        for (int64_t j = c; j < MIN(end, k); j++)
            betas[j] = eliminate_column(a, m, end, j, h.gammas);
        if (c + TOGETHER <= k)
            couple_block(&h, c);
    }
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    for (int64_t j = 0; j < p->left.columns; j++) {
        for (int64_t i = 0; i < m; i++)
            column_of(q, j)[i] = scale(poison, zero());
        column_of(q, j)[j] = from_real(j < k ? poison * diagonal_sign(betas[j]) : poison);
    }
    apply_reflectors(&h, q, p->left.columns, true, &l);
    if (stops_before(p, STAGE_STORE))
        return;

    form_r(a, &p->right, betas, undo, poison);
    store_group(&p->right, first, a);
    if (p->wants_vectors)
        store_group(&p->left, first, q);
}
