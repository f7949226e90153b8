/* lstsq. A = Q T, or for a wide one T Qᵀ, with a triangular T, and substitution solves T Z = B. Only the
 * matrices whose full rank is in doubt are solved again, by the SVD of T. */
#include <math.h>

#include "composed/steps.h"
#include "core/view.h"

typedef struct {
    const task *t;
    bool is_wide;
    int64_t k;
    orthon_view upper, triangle; /* the R of A or Aᵀ, and T */
    orthon_view b, z;
    double cutoff;
    int32_t *doubts;
} reduced_problem;

/* Long columns are summed in two rounds. */
static void sum_squares(composer *c, orthon_view x, orthon_view sums)
{
    enum { LONG_COLUMN = 256 };
    entry_job job = {SQUARES, .x = x};
    if (x.rows > LONG_COLUMN) {
        job.target = new_reals(c, (int64_t)sqrt((double)x.rows), x.columns);
        compute_entries(c, job);
        job = (entry_job){SUMS, .x = job.target};
    }
    job.target = view_transposed(sums);
    compute_entries(c, job);
}

static void substitute(composer *c, const reduced_problem *p, orthon_view b, orthon_view z)
{
    solve_triangle(c, p->triangle, p->is_wide ? LOWER_ENTRIES : UPPER_ENTRIES, false, b, z);
}

static void store_ranks(composer *c, const reduced_problem *p, entry_job job)
{
    job.rule = RANKS;
    job.target = as_integers(c, p->t->pivots);
    compute_entries(c, job);
}

static void solve_and_judge_by_values(composer *c, const reduced_problem *p, matrix_scales scales)
{
    const orthon_view s = singular_values_of(c, p->triangle, nullptr);
    compute_entries(c, (entry_job){SUMS, p->t->p.values, .x = s, .scales = undoing(scales)});
    compute_entries(c, (entry_job){LOW_VALUE, as_marks(c, p->doubts, MIN(p->k, 1), 1), .values = s,
                                   .first = fmax(p->cutoff, rounding_cutoff(c, p->t))});
    store_ranks(c, p, (entry_job){.values = s});
    substitute(c, p, p->b, p->z);
}

/* With R's columns scaled to norms from 1 to 2, its condition number is at most 2k times the largest product
 * of the norms of a column of R and of that row of R⁻¹. A square that underflows meets one that overflows. */
static void solve_and_judge_by_inverse(composer *c, const reduced_problem *p)
{
    const int64_t k = p->k;
    const int64_t r = p->b.columns;
    const orthon_view given = new_matrices(c, k, k + r);
    const orthon_view solved = new_matrices(c, k, k + r);
    compute_entries(c, (entry_job){IDENTITY, .target = view_block(given, 0, 0, k, k)});
    compute_entries(c, (entry_job){COPY, view_block(given, 0, k, k, r), .x = p->b});
    substitute(c, p, given, solved);
    compute_entries(c, (entry_job){COPY, p->z, .x = view_block(solved, 0, k, k, r)});

    const orthon_view inverse = view_block(solved, 0, 0, k, k);
    const orthon_view of_columns = new_reals(c, k, 1);
    const orthon_view of_rows = new_reals(c, k, 1);
    sum_squares(c, p->upper, of_columns);
    sum_squares(c, p->is_wide ? inverse : view_transposed(inverse), of_rows);
    compute_entries(c, (entry_job){HIGH_PRODUCT, as_marks(c, p->doubts, k, 1), .x = of_columns, .y = of_rows,
                                   .first = pow(2 * (double)k * p->cutoff, -2)});
    store_ranks(c, p, (entry_job){.values = of_columns});
}

/* V Σ⁺ Uᴴ B */
static orthon_view solve_by_svd(composer *c, thin_svd f, double cutoff, orthon_view b)
{
    const int64_t k = f.s.rows;
    const orthon_view y = matrices_from(
        c, k, b.columns, (entry_job){PRODUCT, .x = view_transposed(f.u), .conjugates_x = true, .y = b});
    compute_entries(c, (entry_job){QUOTIENT, y, .x = y, .values = f.s, .first = cutoff});
    return matrices_from(c, k, b.columns,
                         (entry_job){PRODUCT, .x = view_transposed(f.vh), .conjugates_x = true, .y = y});
}

static void solve_with_given_cutoff(composer *c, const reduced_problem *p)
{
    const thin_svd f = svd_of(c, p->triangle, nullptr);
    compute_entries(c, (entry_job){COPY, p->z, .x = solve_by_svd(c, f, p->cutoff, p->b), .only = p->doubts});
    store_ranks(c, p, (entry_job){.values = f.s, .first = p->cutoff, .only = p->doubts});
}

static const int32_t *ranks_from(composer *c, entry_job job)
{
    int32_t *ranks = new_reals(c, 1, 1).data;
    job.rule = RANKS;
    job.target = as_integers(c, ranks);
    compute_entries(c, job);
    return ranks;
}

/* The SVDs of T and of R with its columns scaled, as one batch, which a GPU does in little more time. */
static void decompose_both(composer *c, const reduced_problem *p, orthon_view normalizers, thin_svd f[2])
{
    const int64_t batch = c->batch;
    c->batch *= 2;
    const orthon_view both = new_matrices(c, p->k, p->k);
    compute_entries(c, (entry_job){COPY, view_slice(both, 0, batch), .x = p->triangle});
    compute_entries(c,
                    (entry_job){COPY, view_slice(both, batch, batch), .x = p->upper, .values = normalizers});
    const thin_svd all = svd_of(c, both, nullptr);
    c->batch = batch;
    for (int i = 0; i < 2; i++)
        f[i] = (thin_svd){view_slice(all.u, i * batch, batch), view_slice(all.s, i * batch, batch),
                          view_slice(all.vh, i * batch, batch)};
}

/* If T has full rank once its lines are scaled alike, substitution was right, as their scales make no
 * difference to it. Otherwise its SVD solves. Where that would drop values that are clearly there with the
 * columns scaled, the scaled SVD does, which keeps the fit. Scaled rows would pose another problem. */
static void solve_with_default_cutoff(composer *c, const reduced_problem *p)
{
    enum { CLEARLY = 32 };
    const orthon_view normalizers = reals_from(c, p->k, (entry_job){NORMALIZERS, .x = p->upper});
    thin_svd f[2];
    decompose_both(c, p, normalizers, f);
    const thin_svd plain = f[0];
    const thin_svd alike = f[1];
    const orthon_view z = solve_by_svd(c, plain, p->cutoff, p->b);
    const int32_t *ranks = ranks_from(c, (entry_job){.values = alike.s, .first = p->cutoff});
    entry_job rank = {
        .values = plain.s, .first = p->cutoff, .ranks = ranks, .full_rank = p->k, .only = p->doubts};
    if (!p->is_wide) {
        rank.ranks = ranks_from(
            c,
            (entry_job){.values = alike.s, .first = CLEARLY * p->cutoff, .ranks = ranks, .full_rank = p->k});
        rank.full_rank = 0;
        compute_entries(c, (entry_job){COPY, alike.vh, .x = alike.vh, .values = normalizers});
        compute_entries(c, (entry_job){CHOICE, z, .x = solve_by_svd(c, alike, CLEARLY * p->cutoff, p->b),
                                       .y = z, .values = plain.s, .first = p->cutoff, .ranks = rank.ranks,
                                       .full_rank = p->k});
    }
    compute_entries(c, (entry_job){CHOICE, p->z, .x = p->z, .y = z, .ranks = ranks, .full_rank = p->k,
                                   .only = p->doubts});
    store_ranks(c, p, rank);
}

void least_squares(composer *c, const task *t)
{
    enum { SCALED, DOUBTS, GATE, MARK_SETS };
    int32_t *marks = new_marks(c, MARK_SETS);
    const matrix_scales scales = find_scales(c, marks, t->p.a, t->b);
    const orthon_view a = scaled(c, t->p.a, scales);
    const orthon_view b = scaled(c, t->b, scales);
    const int64_t k = MIN(a.rows, a.columns);
    reduced_problem p = {t, a.rows < a.columns, k, .cutoff = given_cutoff_or(t, rounding_cutoff(c, t)),
                         .doubts = marks ? marks + DOUBTS * c->batch : nullptr};

    const orthon_view q = new_matrices(c, MAX(a.rows, a.columns), k);
    p.upper = new_matrices(c, k, k);
    decompose_part(c, ORTHON_QR_REDUCED, p.is_wide ? view_transposed(a) : a, q, none, p.upper, t->p.info);
    p.triangle = p.is_wide ? view_transposed(p.upper) : p.upper;
    p.b = p.is_wide
              ? b
              : matrices_from(c, k, b.columns,
                              (entry_job){PRODUCT, .x = view_transposed(q), .conjugates_x = true, .y = b});
    p.z = p.is_wide ? new_matrices(c, k, b.columns) : t->p.left;

    const size_t kept = c->scratch.used;
    if (t->p.values.rows > 0 || t->first >= 0)
        solve_and_judge_by_values(c, &p, scales);
    else
        solve_and_judge_by_inverse(c, &p);
    if (may_be_marked(c, p.doubts)) {
        set_gate(c, p.doubts, marks ? marks + GATE * c->batch : nullptr);
        release_after(c, kept);
        (t->first >= 0 ? solve_with_given_cutoff : solve_with_default_cutoff)(c, &p);
        lift_gate(c);
    }
    release_after(c, kept);

    if (p.is_wide)
        multiply(c, (entry_job){.target = t->p.left, .x = q, .conjugates_x = true, .y = p.z});
    if (t->p.right.rows == 0)
        return;
    const orthon_view e = matrices_from(c, b.rows, b.columns, (entry_job){PRODUCT, .x = a, .y = t->p.left});
    compute_entries(c, (entry_job){DIFFERENCE, e, .x = b, .y = e, .scales = undoing(scales)});
    sum_squares(c, e, t->p.right);
}
