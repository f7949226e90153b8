/* eigh of one matrix: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. T is solved by LAPACK's divide and conquer, or for the
 * values alone by its root-free iteration; and by the plain QL iteration if that fails (probe.h).
 *
 * The scratch holds Z and then V in `left`, τ in `right`, and in `values` T's two diagonals, twice. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "cpu/probe.h"
#include "math/sign_rule.h"

/* What stedc documents, and a panel of 64 columns with its triangular factor for the other two stages. */
static lapack_sizes sizes(const problem *p)
{
    const int64_t n = p->a.rows;
    const int64_t solve = 1 + 4 * n + (p->wants_vectors ? (1 + IS_COMPLEX) * n * n : 0);
    return (lapack_sizes){.a = n * n,
                          .left = p->left.rows * p->left.columns,
                          .right = n,
                          .values = 4 * n,
                          .work = MAX(64 * (n + 65), IS_COMPLEX ? 0 : solve),
                          .real_work = IS_COMPLEX ? solve : 0,
                          .integer_work = 3 + 5 * n};
}

static bool fast_solver_works(const problem *p, const real *band, real *d, const lapack_scratch *s)
{
    const int64_t n = p->a.rows;
    lapack_int info = 0;
    if (!p->wants_vectors) {
        sterf(NUMBER(n), d, d + n, &info);
        return info == 0 && seems_spectrum(band, band + n, d, n, s->work);
    }
    stedc("I", NUMBER(n), d, d + n, s->left, NUMBER(n), s->work, NUMBER(s->sizes.work),
          IF_COMPLEX(s->real_work, NUMBER(s->sizes.real_work)) s->integer_work, NUMBER(s->sizes.integer_work),
          &info, 1);
    return info == 0 && (n <= LAPACK_LEAF || seems_orthonormal(s->left, n, n, s->work));
}

/* `band` is T's two diagonals, which it leaves as they are, and then room for the values and n more. */
static bool solve_tridiagonal(const problem *p, real *band, const lapack_scratch *s)
{
    const int64_t n = p->a.rows;
    band[2 * n - 1] = 0;
    real *d = memcpy(band + 2 * n, band, (size_t)(2 * n) * sizeof *band);
    if (fast_solver_works(p, band, d, s))
        return true;
    memcpy(d, band, (size_t)(2 * n) * sizeof *band);
    lapack_int info = 0;
    steqr(p->wants_vectors ? "I" : "N", NUMBER(n), d, d + n, s->left, NUMBER(n), s->work, &info, 1);
    return info == 0;
}

static int solve(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t n = p->a.rows;
    scalar *a = s->a;
    scalar *v = s->left;
    scalar *tau = s->right;
    real *band = s->values;
    const uint32_t magnitude = load_hermitian(p, index, a);
    if (!is_finite_magnitude(magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    const scaling by = scaling_for(magnitude);
    scale_all(by.apply, a, n * n);
    if (n == 0 || stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    lapack_int info = 0;
    hetrd("L", NUMBER(n), a, NUMBER(n), band, band + n, tau, s->work, NUMBER(s->sizes.work), &info, 1);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_INFO_OK;

    if (!solve_tridiagonal(p, band, s))
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    store_values(&p->values, index, band + 2 * n, by.undo);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_INFO_OK;

    unmtr("L", "L", "N", NUMBER(n), NUMBER(n), a, NUMBER(n), tau, v, NUMBER(n), s->work,
          NUMBER(s->sizes.work), &info, 1, 1, 1);
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    for (int64_t j = 0; j < n; j++)
        apply_sign_rule(v + j * n, n);
    store_matrix(&p->left, index, dense(v, n));
    return ORTHON_INFO_OK;
}

const lapack_solver TYPED(lapack_eigh) = {sizes, solve};
