/* The SVD of one matrix with m ≥ n by LAPACK's divide and conquer. A matrix on which that fails (probe.h), or
 * is likely to, is mixed first, and in the end given to the QR iteration. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "cpu/probe.h"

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
        gesdd(job(p), NUMBER(m), NUMBER(n), nullptr, NUMBER(m), nullptr, nullptr, NUMBER(m), nullptr,
              NUMBER(n), &work, SIZE_QUERY, IF_COMPLEX(nullptr) nullptr, &info, 1);

    /* The real workspace has no query: these are the sizes that zgesdd documents. gesvd needs 5n + m. */
    const int64_t real_work = p->wants_vectors ? MAX(5 * n * n + 7 * n, 2 * m * n + 2 * n * n + n) : 7 * n;
    return (lapack_sizes){.a = m * n + m, /* and its product with the probe */
                          .left = p->left.rows * p->left.columns,
                          .right = p->right.rows * p->right.columns,
                          .values = n,
                          .work = MAX(queried_size(work), 5 * n + m),
                          .real_work = IS_COMPLEX * real_work,
                          .integer_work = 8 * n};
}

static bool divides_well(const problem *p, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    const bool is_probed = p->wants_vectors && n > LAPACK_LEAF;
    scalar *a_x = (scalar *)s->a + m * n;
    if (is_probed)
        multiply_probe(s->a, m, n, a_x);
    lapack_int info = 0;
    gesdd(job(p), NUMBER(m), NUMBER(n), s->a, NUMBER(m), s->values, s->left, NUMBER(m), s->right, NUMBER(n),
          s->work, NUMBER(s->sizes.work), IF_COMPLEX(s->real_work) s->integer_work, &info, 1);
    if (info != 0 || !is_probed)
        return info == 0;
    return seems_orthonormal(s->left, m, n, s->work) && seems_orthonormal(s->right, n, n, s->work) &&
           seems_to_rebuild(a_x, s->left, s->values, s->work, m, n);
}

static bool iterates_well(const problem *p, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    lapack_int info = 0;
    gesvd(job(p), job(p), NUMBER(m), NUMBER(n), s->a, NUMBER(m), s->values, s->left, NUMBER(m), s->right,
          NUMBER(n), s->work, NUMBER(s->sizes.work), IF_COMPLEX(s->real_work)(&info), 1, 1);
    return info == 0;
}

/* Whether many entries equal the one a period further on, up to their signs. The roundings in a long sum of
 * those all go the same way, and add up to more than the accuracy gate. */
static bool is_repetitive(const scalar *a, int64_t m, int64_t n)
{
    enum { LONG_SUM = 128, PERIOD = 24 };
    if (n <= LONG_SUM)
        return false;
    int64_t repeats = 0;
    for (int64_t j = PERIOD; j < n; j++) {
        for (int64_t i = PERIOD; i < m; i++) {
            const real square = abs2(a[i + j * m]);
            repeats += square > 0 &&
                       (square == abs2(a[i - PERIOD + j * m]) || square == abs2(a[i + (j - PERIOD) * m]));
        }
    }
    return repeats > m * n / 16;
}

/* Reflects each pair of neighbouring rows by an angle of its own. Doing it again undoes it. */
static void mix_rows(strided a, int64_t rows, int64_t columns)
{
    for (int64_t i = 0; i + 1 < rows; i += 2) {
        const real c = REAL(cos((double)i));
        const real s = REAL(sin((double)i));
        for (int64_t j = 0; j < columns; j++) {
            scalar *x = a.at + i * a.row_stride + j * a.column_stride;
            scalar *y = x + a.row_stride;
            const scalar old_x = *x;
            *x = add(scale(c, old_x), scale(s, *y));
            *y = add(scale(s, old_x), scale(-c, *y));
        }
    }
}

static void load_mixed(const problem *p, int64_t index, real factor, scalar *a)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    load_matrix(a, &p->a, index);
    scale_all(factor, a, m * n);
    mix_rows(dense(a, m), m, n);
    mix_rows((strided){a, m, 1}, n, m);
}

static bool converges(const problem *p, int64_t index, real factor, const lapack_scratch *s)
{
    if (!is_repetitive(s->a, p->a.rows, p->a.columns) && divides_well(p, s))
        return true;
    load_mixed(p, index, factor, s->a);
    if (!divides_well(p, s)) {
        load_mixed(p, index, factor, s->a);
        if (!iterates_well(p, s))
            return false;
    }
    mix_rows(dense(s->left, p->a.rows), p->a.rows, p->left.columns);
    mix_rows((strided){s->right, p->a.columns, 1}, p->a.columns, p->right.rows);
    return true;
}

static void store_vectors(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t n = p->a.columns;
    copy_matrix((strided){s->a, n, 1}, dense(s->right, n), n, n);
    store_singular_vectors(p, index, s->left, s->a);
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
