#include "composed/steps.h"

#include <float.h>
#include <math.h>

#include "core/view.h"

thin_svd svd_of(composer *c, orthon_view a, int32_t *info)
{
    const int64_t k = MIN(a.rows, a.columns);
    thin_svd f;
    f.u = new_matrices(c, a.rows, k);
    f.s = new_reals(c, k, 1);
    f.vh = new_matrices(c, k, a.columns);
    decompose_part(c, ORTHON_SVD_THIN, a, f.u, f.s, f.vh, info);
    return f;
}

orthon_view singular_values_of(composer *c, orthon_view a, int32_t *info)
{
    const orthon_view s = new_reals(c, MIN(a.rows, a.columns), 1);
    decompose_part(c, ORTHON_SVDVALS, a, none, s, none, info);
    return s;
}

orthon_view reals_from(composer *c, int64_t count, entry_job job)
{
    job.target = new_reals(c, count, 1);
    compute_entries(c, job);
    return job.target;
}

orthon_view matrices_from(composer *c, int64_t rows, int64_t columns, entry_job job)
{
    job.target = new_matrices(c, rows, columns);
    (job.rule == PRODUCT ? multiply : compute_entries)(c, job);
    return job.target;
}

void solve_triangle(composer *c, orthon_view t, entry_set entries, bool is_conjugated, orthon_view b,
                    orthon_view x)
{
    if (is_conjugated)
        t = matrices_from(c, t.rows, t.rows, (entry_job){COPY, .x = t, .conjugates_x = true});
    const system_steps steps = {entries, .forward = entries == LOWER_ENTRIES ? FULL_SWEEP : NO_SWEEP,
                                .backward = entries == UPPER_ENTRIES ? FULL_SWEEP : NO_SWEEP};
    solve_part(c, (task){{.a = t, .left = x}, ORTHON_SOLVE_TRIANGULAR, steps, .b = b});
}

double epsilon_of(const composer *c)
{
    return real_type(c->type) == ORTHON_FLOAT32 ? (double)FLT_EPSILON : DBL_EPSILON;
}

double rounding_cutoff(const composer *c, const task *t)
{
    return epsilon_of(c) * 4 * (1 + sqrt((double)MAX(t->p.a.rows, t->p.a.columns)));
}

double given_cutoff_or(const task *t, double otherwise)
{
    return t->first >= 0 ? t->first : otherwise;
}

/* The norm of a matrix of complex numbers is up to √(2mn) times the largest part of one. */
matrix_scales find_scales(composer *c, int32_t *marks, orthon_view a, orthon_view b)
{
    const double entries = (double)a.rows * (double)MAX(a.columns, 1);
    const matrix_scales scales = {marks, ldexp(1, -3 - ilogb(fmax(entries, 1)) / 2)};
    const double huge = scales.factor * (real_type(c->type) == ORTHON_FLOAT32 ? (double)FLT_MAX : DBL_MAX);
    compute_entries(c, (entry_job){HUGE_ENTRY, as_marks(c, marks, a.rows, a.columns), .x = a, .first = huge});
    compute_entries(c, (entry_job){HUGE_ENTRY, as_marks(c, marks, b.rows, b.columns), .x = b, .first = huge});
    return scales;
}

orthon_view scaled(composer *c, orthon_view a, matrix_scales scales)
{
    return may_be_marked(c, scales.marks)
               ? matrices_from(c, a.rows, a.columns, (entry_job){COPY, .x = a, .scales = scales})
               : a;
}

matrix_scales undoing(matrix_scales scales)
{
    return (matrix_scales){scales.marks, 1 / scales.factor};
}
