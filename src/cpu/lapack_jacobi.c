/* Values of high relative accuracy for one matrix, by LAPACK's one-sided Jacobi.
 *
 * The SVD, with m ≥ n, follows Drmač and Veselić. A QR with sorted rows and pivoted columns, S A P = Q R,
 * perturbs each row and each column only relative to itself. Jacobi then needs few sweeps for Rᴴ = X Σ Yᴴ,
 * and U = Sᵀ Q Y and V = P X. X goes through a QR of its own, which completes it at any rank.
 *
 * eigh has Pᵀ A P = L Lᴴ and L = X Σ Yᴴ, so that Λ = Σ² and V = P X. A matrix that is not positive definite
 * is promised nothing beyond the usual, and goes the way of the route `lapack`.
 *
 * `right` holds X. `work` holds τ for Q, then τ for X, and then LAPACK's own workspace. */
#include <stdlib.h>

#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "cpu/probe.h"
#include "math/reflector.h"

/* A pivot below this, in a scaled matrix, counts as zero. Numbers ε times smaller are still normal. */
#define LEAST_PIVOT (ROOT_OF_MIN * ROOT_OF_MIN / EPSILON)

/* Columns count as orthogonal at a cosine of so many unit roundoffs. gesvj's own √m would miss the gate. */
enum { TOLERANCE = 8 };

typedef struct {
    int64_t magnitude, number;
} row_key;

/* The scratch in its parts. */
typedef struct {
    int64_t n;
    scalar *x, *tau, *tau_of_x, *work;
    real *values, *real_work;
    lapack_int *column_order, *row_order;
    row_key *keys;
    int64_t work_size;
} room;

static int64_t work_size(const problem *p)
{
    return 64 * (MAX(p->a.columns, p->left.columns) + 67);
}

static lapack_sizes svd_sizes(const problem *p)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    return (lapack_sizes){.a = m * n,
                          .left = p->left.rows * p->left.columns,
                          .right = n * n,
                          .values = n,
                          .work = 2 * n + work_size(p),
                          .real_work = 2 * n + 6,
                          .integer_work = n + m + m * (int64_t)(sizeof(row_key) / sizeof(lapack_int))};
}

static lapack_sizes eigh_sizes(const problem *p)
{
    const lapack_sizes own = svd_sizes(p);
    lapack_sizes sizes = TYPED(lapack_eigh).sizes(p);
    sizes.right = own.right;
    sizes.work = MAX(sizes.work, own.work);
    sizes.real_work = MAX(sizes.real_work, own.real_work);
    sizes.integer_work = MAX(sizes.integer_work, own.integer_work);
    return sizes;
}

static room room_in(const problem *p, const lapack_scratch *s)
{
    const int64_t n = p->a.columns;
    scalar *work = s->work;
    row_key *keys = s->integer_work;
    lapack_int *orders = (lapack_int *)(keys + p->a.rows);
    return (room){n,      s->right,   work, work + n,    work + 2 * n, s->values, s->real_work,
                  orders, orders + n, keys, work_size(p)};
}

static int larger_first(const void *left, const void *right)
{
    const row_key *x = left;
    const row_key *y = right;
    return (x->magnitude != y->magnitude ? x->magnitude > y->magnitude : x->number < y->number) ? -1 : 1;
}

static void sort_rows(scalar *a, int64_t m, const room *r)
{
    for (int64_t i = 0; i < m; i++)
        r->keys[i] = (row_key){0, i + 1};
    for (int64_t j = 0; j < r->n; j++)
        for (int64_t i = 0; i < m; i++)
            r->keys[i].magnitude = include_magnitude((uint32_t)r->keys[i].magnitude, a[i + j * m]);
    qsort(r->keys, (size_t)m, sizeof *r->keys, larger_first);
    for (int64_t i = 0; i < m; i++)
        r->row_order[i] = (lapack_int)r->keys[i].number;
    lapmr(NUMBER(true), NUMBER(m), NUMBER(r->n), a, NUMBER(m), r->row_order);
}

/* Factors A, sets X to Rᴴ without its negligible columns, and returns how many are left. */
static int64_t precondition(scalar *a, int64_t m, const room *r)
{
    const int64_t n = r->n;
    sort_rows(a, m, r);
    memset(r->column_order, 0, (size_t)n * sizeof *r->column_order);
    lapack_int info = 0;
    geqp3(NUMBER(m), NUMBER(n), a, NUMBER(m), r->column_order, r->tau, r->work, NUMBER(r->work_size),
          IF_COMPLEX(r->real_work)(&info));
    int64_t rank = 0;
    while (rank < n && absolute(real_part(a[rank + rank * m])) >= LEAST_PIVOT)
        rank++;
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < n; i++)
            r->x[i + j * n] = j < rank && i >= j ? conjugate(a[j + i * m]) : zero();
    return rank;
}

/* `job` is gesvj's for Y. */
static bool sweeps_converge(const room *r, int64_t rank, const char *job, scalar *y, int64_t y_pitch)
{
    real *report = IS_COMPLEX ? r->real_work : (real *)r->work;
    enum { SCALE = 0, LARGEST_COSINE = 4 };
    r->work[0] = from_real(TOLERANCE);
    report[0] = TOLERANCE;
    lapack_int info = 0;
    gesvj("G", "C", y ? job : "N", NUMBER(r->n), NUMBER(rank), r->x, NUMBER(r->n), r->values, NUMBER(rank), y,
          NUMBER(y_pitch), r->work, NUMBER(r->work_size),
          IF_COMPLEX(r->real_work, NUMBER(2 * r->n + 6))(&info), 1, 1, 1);
    for (int64_t j = 0; j < rank; j++)
        r->values[j] *= report[SCALE];

    /* The roundings in an inner product can keep a few pairs above the tolerance for ever. */
    return info == 0 || (info > 0 && report[LARGEST_COSINE] <= (real)r->n * EPSILON);
}

static bool has_orthogonal_columns(const room *r, int64_t rank)
{
    const real limit = allowed_error(r->n) / 2;
    for (int64_t j = 1; j < rank; j++)
        for (int64_t i = 0; i < j; i++)
            if (abs2(long_product(r->x + i * r->n, r->x + j * r->n, r->n)) > limit * limit)
                return false;
    return true;
}

/* Makes the first `rank` columns of X orthonormal, and finds Σ, and Y unless that is null. gesvj exchanges
 * columns of nearly equal norms during a sweep, so that the last can miss a pair. It then has to go on. */
static bool converges(const room *r, int64_t rank, scalar *y, int64_t y_pitch)
{
    enum { MOST_ATTEMPTS = 16 };
    memset(r->values, 0, (size_t)r->n * sizeof *r->values);
    for (int attempt = 0; rank > 0; attempt++) {
        if (attempt == MOST_ATTEMPTS || !sweeps_converge(r, rank, attempt ? "A" : "V", y, y_pitch))
            return false;
        if (has_orthogonal_columns(r, rank))
            break;
        for (int64_t j = 0; j < rank; j++)
            scale_all(r->values[j], r->x + j * r->n, r->n);
    }
    return true;
}

/* Turns X into V. */
static void finish_right_vectors(const room *r, int64_t rank)
{
    const int64_t n = r->n;
    lapack_int info = 0;
    geqrf(NUMBER(n), NUMBER(rank), r->x, NUMBER(n), r->tau_of_x, r->work, NUMBER(r->work_size), &info);
    real *signs = r->real_work;
    for (int64_t j = 0; j < rank; j++)
        signs[j] = diagonal_sign(real_part(r->x[j + j * n]));
    ungqr(NUMBER(n), NUMBER(n), NUMBER(rank), r->x, NUMBER(n), r->tau_of_x, r->work, NUMBER(r->work_size),
          &info);
    for (int64_t j = 0; j < rank; j++)
        scale_all(signs[j], r->x + j * n, n);
    lapmr(NUMBER(false), NUMBER(n), NUMBER(n), r->x, NUMBER(n), r->column_order);
}

/* `left` holds Y in the corner of an identity. */
static void store_svd_vectors(const problem *p, int64_t index, const lapack_scratch *s, int64_t rank)
{
    const int64_t m = p->a.rows;
    const room r = room_in(p, s);
    lapack_int info = 0;
    unmqr("L", "N", NUMBER(m), NUMBER(p->left.columns), NUMBER(r.n), s->a, NUMBER(m), r.tau, s->left,
          NUMBER(m), r.work, NUMBER(r.work_size), &info, 1, 1);
    lapmr(NUMBER(false), NUMBER(m), NUMBER(p->left.columns), s->left, NUMBER(m), r.row_order);
    finish_right_vectors(&r, rank);
    for (int64_t i = 0; i < r.n * r.n; i++)
        r.x[i] = conjugate(r.x[i]);
    store_singular_vectors(p, index, s->left, r.x);
}

static int solve_svd(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const room r = room_in(p, s);
    if (r.n == 0)
        return TYPED(lapack_svd).solve(p, index, s);
    load_matrix(s->a, &p->a, index);
    const uint32_t magnitude = magnitude_of(s->a, m * r.n);
    if (!is_finite_magnitude(magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    const scaling by = scaling_for(magnitude);
    scale_all(by.apply, s->a, m * r.n);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    const int64_t rank = precondition(s->a, m, &r);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_INFO_OK;

    scalar *u = s->left;
    for (int64_t i = 0; i < s->sizes.left; i++)
        u[i] = from_real(REAL(i % (m + 1) == 0));
    if (!converges(&r, rank, p->wants_vectors ? u : nullptr, m))
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    store_values(&p->values, index, r.values, by.undo);
    if (p->wants_vectors)
        store_svd_vectors(p, index, s, rank);
    return ORTHON_INFO_OK;
}

/* Sets X to L, if there is one. */
static bool is_positive_definite(const room *r)
{
    const real least_pivot = LEAST_PIVOT;
    lapack_int rank = 0;
    lapack_int info = 0;
    pstrf("L", NUMBER(r->n), r->x, NUMBER(r->n), r->column_order, &rank, &least_pivot, r->real_work, &info,
          1);
    return info == 0;
}

/* Σ descends, and Λ must ascend. */
static void store_eigh(const problem *p, int64_t index, const room *r, real undo)
{
    const int64_t n = r->n;
    for (int64_t j = 0; j < n; j++)
        *value_at(&p->values, index, n - 1 - j) = undo * (r->values[j] * r->values[j]);
    if (!p->wants_vectors)
        return;
    finish_right_vectors(r, n);
    for (int64_t j = 0; j < n; j++)
        apply_sign_rule(r->x + j * n, n);
    store_matrix(&p->left, index, (strided){r->x + (n - 1) * n, 1, -n});
}

static int solve_eigh(const problem *p, int64_t index, const lapack_scratch *s)
{
    const room r = room_in(p, s);
    const uint32_t magnitude = load_hermitian(p, index, r.x);
    const scaling by = scaling_for(magnitude);
    scale_all(by.apply, r.x, r.n * r.n);
    if (r.n == 0 || !is_finite_magnitude(magnitude) || !is_positive_definite(&r))
        return TYPED(lapack_eigh).solve(p, index, s);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return ORTHON_INFO_OK;

    if (!converges(&r, r.n, nullptr, 1))
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    if (!stops_before(p, STAGE_STORE))
        store_eigh(p, index, &r, by.undo);
    return ORTHON_INFO_OK;
}

const lapack_solver TYPED(lapack_jacobi_eigh) = {eigh_sizes, solve_eigh};
const lapack_solver TYPED(lapack_jacobi_svd) = {svd_sizes, solve_svd};
