/* The steps that several recipes have. */
#pragma once

#include "composed/composer.h"

static const orthon_view none;

typedef struct {
    orthon_view u, s, vh;
} thin_svd;

thin_svd svd_of(composer *c, orthon_view a, int32_t *info);
orthon_view singular_values_of(composer *c, orthon_view a, int32_t *info);

/* The job's results, in a new column of so many reals, or in new matrices. */
orthon_view reals_from(composer *c, int64_t count, entry_job job);
orthon_view matrices_from(composer *c, int64_t rows, int64_t columns, entry_job job);

/* X = T⁻¹ B, where T is those entries of `t` or of its conjugate. */
void solve_triangle(composer *c, orthon_view t, entry_set entries, bool is_conjugated, orthon_view b,
                    orthon_view x);

double epsilon_of(const composer *c);

/* Above the SVD's errors, which for a long matrix are far below NumPy's cutoff. */
double rounding_cutoff(const composer *c, const task *t);
double given_cutoff_or(const task *t, double otherwise);

/* A power of two for the matrices where the norm of A, or of a column of B, might overflow. It keeps those
 * norms in range. `marks` are from new_marks. */
matrix_scales find_scales(composer *c, int32_t *marks, orthon_view a, orthon_view b);
orthon_view scaled(composer *c, orthon_view a, matrix_scales scales);
matrix_scales undoing(matrix_scales scales);

recipe least_squares;
