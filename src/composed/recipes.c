/* The functions that are built on decompositions. orthon.h says what each computes. */
#include <math.h>

#include "composed/steps.h"
#include "core/view.h"

/* NumPy's for the rank. Below 8, that is within the SVD's own errors. */
static double usual_cutoff(const composer *c, const task *t)
{
    return epsilon_of(c) * (double)MAX(MAX(t->p.a.rows, t->p.a.columns), 8);
}

static matrix_scales scales_for(composer *c, const task *t)
{
    return find_scales(c, new_marks(c, 1), t->p.a, none);
}

/* V f(Λ) Vᴴ. With the upper triangle, `a` and `left` are the transposes, of which the same holds. */
static void hermitian_power(composer *c, const task *t)
{
    const int64_t n = t->p.a.rows;
    const orthon_view v = new_matrices(c, n, n);
    const orthon_view values = new_reals(c, n, 1);
    const orthon_view whole = matrices_from(c, n, n, (entry_job){COPY, .x = t->p.a, .is_hermitian = true});
    const matrix_scales scales = find_scales(c, new_marks(c, 1), whole, none);
    if (may_be_marked(c, scales.marks))
        compute_entries(c, (entry_job){COPY, whole, .x = whole, .scales = scales});
    decompose_part(c, ORTHON_EIGH, whole, v, values, none, t->p.info);
    const orthon_view powers = reals_from(
        c, n,
        (entry_job){POWERS, .values = values, .first = t->first, .second = t->second, .scales = scales});
    compute_entries(c, (entry_job){INFOS, as_integers(c, t->p.info), .values = powers, .first = 1});
    multiply(c, (entry_job){.target = t->p.right,
                            .x = v,
                            .values = powers,
                            .y = view_transposed(v),
                            .conjugates_y = true,
                            .is_hermitian = true,
                            .scales = undoing(scales)});
}

/* U Vh and V Σ Vh. For a rotation, the least singular value takes the sign of the determinant. */
static void polar(composer *c, const task *t)
{
    const matrix_scales scales = scales_for(c, t);
    thin_svd f = svd_of(c, scaled(c, t->p.a, scales), t->p.info);
    multiply(c, (entry_job){.target = t->p.left, .x = f.u, .y = f.vh});
    if (t->flag) {
        const orthon_view det = new_matrices(c, 1, 1);
        solve_part(c, (task){{.a = t->p.left, .left = det},
                             ORTHON_DET,
                             {ALL_ENTRIES, BY_LU, .is_determinant = true},
                             .b = none});
        const orthon_view signs = reals_from(c, f.s.rows, (entry_job){REFLECTED, .x = det});
        f.s = reals_from(c, f.s.rows, (entry_job){REFLECTED, .x = det, .values = f.s});
        multiply(c, (entry_job){.target = t->p.left, .x = f.u, .values = signs, .y = f.vh});
    }
    multiply(c, (entry_job){.target = t->p.right,
                            .x = view_transposed(f.vh),
                            .conjugates_x = true,
                            .values = f.s,
                            .y = f.vh,
                            .is_hermitian = true,
                            .scales = undoing(scales)});
}

/* V Σ⁺ Uᴴ */
static void pinv(composer *c, const task *t)
{
    const matrix_scales scales = scales_for(c, t);
    const thin_svd f = svd_of(c, scaled(c, t->p.a, scales), t->p.info);
    const double cutoff = given_cutoff_or(t, fmin(usual_cutoff(c, t), rounding_cutoff(c, t)));
    compute_entries(c, (entry_job){QUOTIENT, f.vh, .x = f.vh, .conjugates_x = true, .values = f.s,
                                   .first = cutoff, .second = t->second, .scales = scales});
    multiply(c, (entry_job){.target = t->p.left,
                            .x = view_transposed(f.vh),
                            .y = view_transposed(f.u),
                            .conjugates_y = true,
                            .scales = scales});
}

static void matrix_rank(composer *c, const task *t)
{
    const matrix_scales scales = scales_for(c, t);
    const orthon_view s = singular_values_of(c, scaled(c, t->p.a, scales), t->p.info);
    compute_entries(c, (entry_job){RANKS, as_integers(c, t->pivots), .values = s,
                                   .first = given_cutoff_or(t, usual_cutoff(c, t)), .second = t->second,
                                   .scales = scales});
}

/* B = L Lᴴ, L⁻¹ A L⁻ᴴ = V Λ Vᴴ, and X = L⁻ᴴ V. */
static void generalized_eigh(composer *c, const task *t)
{
    const int64_t n = t->p.a.rows;
    entry_job whole = {COPY, .x = t->b, .conjugates_x = t->p.conjugated, .is_hermitian = true};
    const orthon_view x = matrices_from(c, n, n, whole);
    const orthon_view y = new_matrices(c, n, n);
    const orthon_view l = new_matrices(c, n, n);
    solve_part(c, (task){{.a = x, .right = l, .info = t->p.info},
                         ORTHON_CHOLESKY,
                         {LOWER_ENTRIES, .factors = BY_CHOLESKY},
                         .b = none});
    whole.target = x;
    whole.x = t->p.a;
    compute_entries(c, whole);
    solve_triangle(c, l, LOWER_ENTRIES, false, x, y);
    compute_entries(c, (entry_job){COPY, x, .x = view_transposed(y), .conjugates_x = true});
    solve_triangle(c, l, LOWER_ENTRIES, false, x, y);

    const bool has_vectors = t->operation == ORTHON_GENERALIZED_EIGH;
    decompose_part(c, has_vectors ? ORTHON_EIGH : ORTHON_EIGVALSH, y, x, t->p.values, none, nullptr);
    compute_entries(c, (entry_job){INFOS, as_integers(c, t->p.info), .values = t->p.values,
                                   .first = ORTHON_INFO_NOT_FINITE});
    if (!has_vectors)
        return;
    solve_triangle(c, view_transposed(l), UPPER_ENTRIES, true, x, y);
    const orthon_view leaders = matrices_from(c, n, 1, (entry_job){LEADERS, .x = y});
    compute_entries(c, (entry_job){SIGNED, t->p.left, .x = y, .y = leaders});
}

recipe *recipe_for(orthon_operation operation)
{
    static recipe *const recipes[] = {
        [ORTHON_HERMITIAN_POWER] = hermitian_power,
        [ORTHON_POLAR] = polar,
        [ORTHON_PINV] = pinv,
        [ORTHON_MATRIX_RANK] = matrix_rank,
        [ORTHON_LSTSQ] = least_squares,
        [ORTHON_GENERALIZED_EIGH] = generalized_eigh,
        [ORTHON_GENERALIZED_EIGVALSH] = generalized_eigh,
    };
    return recipes[operation];
}
