/* eigh of one matrix by LAPACK's divide and conquer, or by its QR iteration if that does not converge. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "math/sign_rule.h"

static const char *job(const problem *p)
{
    return p->wants_vectors ? "V" : "N";
}

static lapack_sizes sizes(const problem *p)
{
    const int64_t n = p->a.rows;
    scalar work = zero();
    real real_work = 0;
    lapack_int integer_work = 0;
    lapack_int info = 0;
    heevd(job(p), "L", NUMBER(n), NULL, NUMBER(MAX(n, 1)), NULL, &work, SIZE_QUERY,
          IF_COMPLEX(&real_work, SIZE_QUERY)(&integer_work), SIZE_QUERY, &info, 1, 1);

    /* heev needs 3n of each. The query leaves no room for a blocked back-transformation, which is several
     * times faster: that takes a panel of 64 columns and its triangular factor. */
    const int64_t panel = p->wants_vectors ? 64 * (n + 65) : 0;
    return (lapack_sizes){.a = n * n,
                          .values = n,
                          .work = MAX(queried_size(work), 3 * n) + panel,
                          .real_work = IS_COMPLEX * MAX(queried_size(from_real(real_work)), 3 * n),
                          .integer_work = integer_work};
}

/* Loads the lower triangle, with zeros above it and a real diagonal. Returns its magnitude. */
static uint32_t load_hermitian(const problem *p, int64_t index, scalar *a)
{
    const int64_t n = p->a.rows;
    load_matrix(a, &p->a, index);
    for (int64_t j = 0; j < n; j++) {
        scalar *column = a + j * n;
        memset(column, 0, (size_t)j * sizeof *column);
        column[j] = from_real(real_part(column[j]));
        for (int64_t i = j + 1; IS_COMPLEX && p->conjugated && i < n; i++)
            column[i] = conjugate(column[i]);
    }
    return magnitude_of(a, n * n);
}

static int solve(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t n = p->a.rows;
    scalar *a = s->a;
    const uint32_t magnitude = load_hermitian(p, index, a);
    if (!is_finite_magnitude(magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    const scaling by = scaling_for(magnitude);
    scale_all(by.apply, a, n * n);
    if (n == 0 || stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_INFO_OK;

    lapack_int info = 0;
    heevd(job(p), "L", NUMBER(n), a, NUMBER(n), s->values, s->work, NUMBER(s->sizes.work),
          IF_COMPLEX(s->real_work, NUMBER(s->sizes.real_work)) s->integer_work, NUMBER(s->sizes.integer_work),
          &info, 1, 1);
    if (info != 0) {
        load_hermitian(p, index, a);
        scale_all(by.apply, a, n * n);
        heev(job(p), "L", NUMBER(n), a, NUMBER(n), s->values, s->work, NUMBER(s->sizes.work),
             IF_COMPLEX(s->real_work)(&info), 1, 1);
    }
    if (info != 0)
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    for (int64_t j = 0; j < p->left.columns; j++)
        apply_sign_rule(a + j * n, n);
    store_values(&p->values, index, s->values, by.undo);
    store_matrix(&p->left, index, dense(a, n));
    return ORTHON_INFO_OK;
}

const lapack_solver TYPED(lapack_eigh) = {sizes, solve};
