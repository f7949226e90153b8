/* The functions that are built on decompositions. orthon.h says what each computes. */
#include <float.h>
#include <math.h>

#include "composed/composer.h"
#include "core/view.h"

static const orthon_view none;

typedef struct {
    orthon_view u, s, vh;
} thin_svd;

static thin_svd svd_of(composer *c, orthon_view a, int32_t *info)
{
    const int64_t k = MIN(a.rows, a.columns);
    thin_svd f;
    f.u = new_matrices(c, a.rows, k);
    f.s = new_reals(c, k, 1);
    f.vh = new_matrices(c, k, a.columns);
    decompose_part(c, ORTHON_SVD_THIN, a, f.u, f.s, f.vh, info);
    return f;
}

static orthon_view singular_values_of(composer *c, orthon_view a, int32_t *info)
{
    const orthon_view s = new_reals(c, MIN(a.rows, a.columns), 1);
    decompose_part(c, ORTHON_SVDVALS, a, none, s, none, info);
    return s;
}

/* The job's results, in a new column of so many reals. */
static orthon_view reals_from(composer *c, int64_t count, entry_job job)
{
    job.target = new_reals(c, count, 1);
    compute_entries(c, job);
    return job.target;
}

static orthon_view matrices_from(composer *c, int64_t rows, int64_t columns, entry_job job)
{
    job.target = new_matrices(c, rows, columns);
    (job.rule == PRODUCT ? multiply : compute_entries)(c, job);
    return job.target;
}

/* X = T⁻¹ B, where T is those entries of `t` or of its conjugate. */
static void solve_triangle(composer *c, orthon_view t, entry_set entries, bool is_conjugated, orthon_view b,
                           orthon_view x)
{
    if (is_conjugated)
        t = matrices_from(c, t.rows, t.rows, (entry_job){COPY, .x = t, .conjugates_x = true});
    const system_steps steps = {entries, .forward = entries == LOWER_ENTRIES ? FULL_SWEEP : NO_SWEEP,
                                .backward = entries == UPPER_ENTRIES ? FULL_SWEEP : NO_SWEEP};
    solve_part(c, (task){{.a = t, .left = x}, ORTHON_SOLVE_TRIANGULAR, steps, .b = b});
}

static double epsilon_of(const composer *c)
{
    return real_type(c->type) == ORTHON_FLOAT32 ? (double)FLT_EPSILON : DBL_EPSILON;
}

/* NumPy's for the rank. Below 8, that is within the SVD's own errors. */
static double usual_cutoff(const composer *c, const task *t)
{
    return epsilon_of(c) * (double)MAX(MAX(t->p.a.rows, t->p.a.columns), 8);
}

/* Above the SVD's errors, which for a long matrix are far below the usual cutoff. */
static double rounding_cutoff(const composer *c, const task *t)
{
    return epsilon_of(c) * 4 * (1 + sqrt((double)MAX(t->p.a.rows, t->p.a.columns)));
}

static double given_cutoff_or(const task *t, double otherwise)
{
    return t->first >= 0 ? t->first : otherwise;
}

/* V f(Λ) Vᴴ. With the upper triangle, `a` and `left` are the transposes, of which the same holds. */
static void hermitian_power(composer *c, const task *t)
{
    const int64_t n = t->p.a.rows;
    const orthon_view v = new_matrices(c, n, n);
    const orthon_view values = new_reals(c, n, 1);
    decompose_part(c, ORTHON_EIGH, t->p.a, v, values, none, t->p.info);
    const orthon_view powers =
        reals_from(c, n, (entry_job){POWERS, .values = values, .first = t->first, .second = t->second});
    compute_entries(c, (entry_job){INFOS, as_integers(c, t->p.info), .values = powers, .first = 1});
    multiply(c, (entry_job){.target = t->p.right,
                            .x = v,
                            .values = powers,
                            .y = view_transposed(v),
                            .conjugates_y = true,
                            .is_hermitian = true});
}

/* U Vh and V Σ Vh. For a rotation, the least singular value takes the sign of the determinant. */
static void polar(composer *c, const task *t)
{
    thin_svd f = svd_of(c, t->p.a, t->p.info);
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
                            .is_hermitian = true});
}

/* V Σ⁺ Uᴴ */
static void pinv(composer *c, const task *t)
{
    const thin_svd f = svd_of(c, t->p.a, t->p.info);
    const double cutoff = given_cutoff_or(t, fmin(usual_cutoff(c, t), rounding_cutoff(c, t)));
    const orthon_view inverses =
        reals_from(c, f.s.rows, (entry_job){INVERSES, .values = f.s, .first = cutoff, .second = t->second});
    multiply(c, (entry_job){.target = t->p.left,
                            .x = view_transposed(f.vh),
                            .conjugates_x = true,
                            .values = inverses,
                            .y = view_transposed(f.u),
                            .conjugates_y = true});
}

static void matrix_rank(composer *c, const task *t)
{
    const orthon_view s = singular_values_of(c, t->p.a, t->p.info);
    compute_entries(c, (entry_job){RANKS, as_integers(c, t->pivots), .values = s,
                                   .first = given_cutoff_or(t, usual_cutoff(c, t)), .second = t->second});
}

/* The squared norms of the columns of B - A X. Long columns are summed in two rounds. */
static void store_residuals(composer *c, const task *t)
{
    const int64_t m = t->b.rows;
    const int64_t r = t->b.columns;
    const orthon_view e = matrices_from(c, m, r, (entry_job){PRODUCT, .x = t->p.a, .y = t->p.left});
    compute_entries(c, (entry_job){DIFFERENCE, e, .x = t->b, .y = e});
    entry_job sums = {SQUARES, .x = e};
    if (m > 256) {
        sums.target = new_reals(c, (int64_t)sqrt((double)m), r);
        compute_entries(c, sums);
        sums = (entry_job){SUMS, .x = sums.target};
    }
    sums.target = view_transposed(t->p.right);
    compute_entries(c, sums);
}

/* X = V Σ⁺ Uᴴ B */
static void solve_by_svd(composer *c, thin_svd f, double cutoff, orthon_view b, orthon_view x)
{
    const int64_t k = f.s.rows;
    const orthon_view inverses = reals_from(c, k, (entry_job){INVERSES, .values = f.s, .first = cutoff});
    const orthon_view turned = matrices_from(
        c, k, b.columns, (entry_job){PRODUCT, .x = view_transposed(f.u), .conjugates_x = true, .y = b});
    multiply(
        c,
        (entry_job){
            .target = x, .x = view_transposed(f.vh), .conjugates_x = true, .values = inverses, .y = turned});
}

static int32_t *ranks_from(composer *c, entry_job job)
{
    int32_t *ranks = new_reals(c, 1, 1).data;
    job.rule = RANKS;
    job.target = as_integers(c, ranks);
    compute_entries(c, job);
    return ranks;
}

/* A = Q T, or for a wide one T Qᵀ, with a triangular T. If T has full rank once its lines are scaled alike,
 * substitution solves with it, to which their scales make no difference. Otherwise its SVD does. Where that
 * would drop values that are clearly there with the columns scaled, the scaled SVD does, which keeps the fit.
 * Scaled rows would pose another problem. All are always computed, so the host need not know which. */
static void lstsq(composer *c, const task *t)
{
    const orthon_view a = t->p.a;
    const bool is_wide = a.rows < a.columns;
    const int64_t k = MIN(a.rows, a.columns);
    const int64_t longer = MAX(a.rows, a.columns);
    const int64_t r = t->b.columns;
    const orthon_view q = new_matrices(c, longer, k);
    const orthon_view upper = new_matrices(c, k, k);
    decompose_part(c, ORTHON_QR_REDUCED, is_wide ? view_transposed(a) : a, q, none, upper, t->p.info);
    const orthon_view triangle = is_wide ? view_transposed(upper) : upper;
    const orthon_view b =
        is_wide
            ? t->b
            : matrices_from(c, k, r,
                            (entry_job){PRODUCT, .x = view_transposed(q), .conjugates_x = true, .y = t->b});

    const double cutoff = given_cutoff_or(t, rounding_cutoff(c, t));
    const thin_svd f = svd_of(c, triangle, NULL);
    const orthon_view z = is_wide ? new_matrices(c, k, r) : t->p.left;
    solve_by_svd(c, f, cutoff, b, z);

    entry_job rank = {RANKS, as_integers(c, t->pivots), .values = f.s, .first = cutoff, .full_rank = k};
    if (t->first < 0) {
        enum { CLEARLY = 32 };
        const orthon_view normalizers = reals_from(c, k, (entry_job){NORMALIZERS, .x = upper});
        const orthon_view alike =
            matrices_from(c, k, k, (entry_job){COPY, .x = upper, .values = normalizers});
        thin_svd scaled =
            is_wide ? (thin_svd){.s = singular_values_of(c, alike, NULL)} : svd_of(c, alike, NULL);
        const int32_t *ranks = rank.ranks = ranks_from(c, (entry_job){.values = scaled.s, .first = cutoff});
        const orthon_view other = new_matrices(c, k, r);
        if (!is_wide) {
            rank.ranks = ranks_from(
                c,
                (entry_job){.values = scaled.s, .first = CLEARLY * cutoff, .ranks = ranks, .full_rank = k});
            rank.full_rank = 0;
            scaled.vh = matrices_from(c, k, k, (entry_job){COPY, .x = scaled.vh, .values = normalizers});
            solve_by_svd(c, scaled, CLEARLY * cutoff, b, other);
            compute_entries(c, (entry_job){CHOICE, z, .x = other, .y = z, .values = f.s, .first = cutoff,
                                           .ranks = rank.ranks, .full_rank = k});
        }
        solve_triangle(c, triangle, is_wide ? LOWER_ENTRIES : UPPER_ENTRIES, false, b, other);
        compute_entries(c, (entry_job){CHOICE, z, .x = other, .y = z, .ranks = ranks, .full_rank = k});
    }
    if (is_wide)
        multiply(c, (entry_job){.target = t->p.left, .x = q, .conjugates_x = true, .y = z});

    compute_entries(c, rank);
    compute_entries(c, (entry_job){SUMS, t->p.values, .x = f.s});
    if (t->p.right.rows > 0)
        store_residuals(c, t);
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
    decompose_part(c, has_vectors ? ORTHON_EIGH : ORTHON_EIGVALSH, y, x, t->p.values, none, NULL);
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
        [ORTHON_LSTSQ] = lstsq,
        [ORTHON_GENERALIZED_EIGH] = generalized_eigh,
        [ORTHON_GENERALIZED_EIGVALSH] = generalized_eigh,
    };
    return recipes[operation];
}
