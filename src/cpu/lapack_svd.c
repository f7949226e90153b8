/* The SVD of one matrix with m ≥ n by LAPACK's divide and conquer, or by its QR iteration if that fails. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "cpu/orthonormal.h"
#include "math/sign_rule.h"

static const char *job(const problem *p)
{
    return !p->wants_vectors ? "N" : p->left.columns == p->a.columns ? "S" : "A";
}

static lapack_sizes sizes(const problem *p)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    scalar work = zero();
    lapack_int info = 0;
    if (n > 0)
        gesdd(job(p), NUMBER(m), NUMBER(n), NULL, NUMBER(m), NULL, NULL, NUMBER(m), NULL, NUMBER(n), &work,
              SIZE_QUERY, IF_COMPLEX(NULL) NULL, &info, 1);

    /* The real workspace has no query: these are the sizes that zgesdd documents. gesvd needs 5n + m. */
    const int64_t real_work = p->wants_vectors ? MAX(5 * n * n + 7 * n, 2 * m * n + 2 * n * n + n) : 7 * n;
    return (lapack_sizes){.a = m * n,
                          .left = p->left.rows * p->left.columns,
                          .right = p->right.rows * p->right.columns,
                          .values = n,
                          .work = MAX(queried_size(work), 5 * n + m),
                          .real_work = IS_COMPLEX * real_work,
                          .integer_work = 8 * n};
}

static bool converges(const problem *p, int64_t index, real factor, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    lapack_int info = 0;
    gesdd(job(p), NUMBER(m), NUMBER(n), s->a, NUMBER(m), s->values, s->left, NUMBER(m), s->right, NUMBER(n),
          s->work, NUMBER(s->sizes.work), IF_COMPLEX(s->real_work) s->integer_work, &info, 1);
    const bool was_divided = p->wants_vectors && n > LAPACK_LEAF;
    if (info == 0 && (!was_divided || (seems_orthonormal(s->left, m, n, s->work) &&
                                       seems_orthonormal(s->right, n, n, s->work))))
        return true;
    load_matrix(s->a, &p->a, index);
    scale_all(factor, s->a, m * n);
    gesvd(job(p), job(p), NUMBER(m), NUMBER(n), s->a, NUMBER(m), s->values, s->left, NUMBER(m), s->right,
          NUMBER(n), s->work, NUMBER(s->sizes.work), IF_COMPLEX(s->real_work)(&info), 1, 1);
    return info == 0;
}

/* The rule holds for the rows of Vh, and the columns of U follow them. */
static void store_vectors(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    scalar *u = s->left;
    const strided rows_of_vh = {s->a, n, 1};
    copy_matrix(rows_of_vh, dense(s->right, n), n, n);
    for (int64_t j = 0; j < n; j++) {
        const scalar factor = conjugate(apply_sign_rule(rows_of_vh.at + j * n, n));
        for (int64_t i = 0; i < m; i++)
            u[i + j * m] = mul(factor, u[i + j * m]);
    }
    store_matrix(&p->left, index, dense(u, m));
    store_matrix(&p->right, index, rows_of_vh);
}

static int solve(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    load_matrix(s->a, &p->a, index);
    const uint32_t magnitude = magnitude_of(s->a, m * n);
    if (!is_finite_magnitude(magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    const scaling by = scaling_for(magnitude);
    scale_all(by.apply, s->a, m * n);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_INFO_OK;

    if (n == 0) {
        for (int64_t i = 0; i < s->sizes.left; i++)
            ((scalar *)s->left)[i] = from_real(REAL(i % (m + 1) == 0));
    } else if (!converges(p, index, by.apply, s)) {
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    }
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    store_values(&p->values, index, s->values, by.undo);
    if (p->wants_vectors)
        store_vectors(p, index, s);
    return ORTHON_INFO_OK;
}

const lapack_solver TYPED(lapack_svd) = {sizes, solve};
