/* One linear system by LAPACK's factorizations and BLAS's triangular solve. OpenBLAS multiplies by the
 * reciprocals of pivots, so a matrix with a pivot whose reciprocal is out of range takes routines that
 * divide.
 *
 * The scratch holds A in `a`, B in `left`, and the pivots in `integer_work`, followed by 32-bit copies. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "math/pivot.h"

#define potrf ROUTINE(potrf, potrf)
#define getrf ROUTINE(getrf, getrf)
#define getrf2 ROUTINE(getrf2, getrf2)
#define trsm ROUTINE(trsm, trsm)

void potrf(const char *triangle, number n, scalar *a, number lda, lapack_int *info, size_t);
void getrf(number m, number n, scalar *a, number lda, lapack_int *pivots, lapack_int *info);
void getrf2(number m, number n, scalar *a, number lda, lapack_int *pivots, lapack_int *info);
void trsm(const char *side, const char *triangle, const char *op, const char *diagonal, number m, number n,
          const scalar *alpha, const scalar *a, number lda, scalar *b, number ldb, size_t, size_t, size_t,
          size_t);

typedef struct {
    const task *t;
    int64_t index, m, n, k; /* A is m × n, and has k pivots. Only for LU factors may those differ */
    scalar *a, *b;
    lapack_int *wide_pivots;
    int32_t *pivots;
    real root_of_scale;
} dense_system;

static lapack_sizes sizes(const problem *p)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    return (lapack_sizes){
        .a = m * n, .left = n * right_hand_sides(task_of(p)), .integer_work = 2 * MIN(m, n) + 1};
}

/* Leaves zeros in the triangle that is not read, and ones on a diagonal that is not. Returns whether the
 * matrix is finite. */
static bool load_scaled(dense_system *s)
{
    const system_steps steps = s->t->steps;
    const int64_t n = s->n;
    load_matrix(s->a, &s->t->p.a, s->index);
    uint32_t magnitude = 0;
    for (int64_t j = 0; j < n; j++) {
        scalar *column = s->a + j * s->m;
        if (steps.entries == LOWER_ENTRIES)
            memset(column, 0, (size_t)j * sizeof(scalar));
        if (steps.entries == UPPER_ENTRIES)
            memset(column + j + 1, 0, (size_t)(n - j - 1) * sizeof(scalar));
        if (has_unit_triangle(steps) || steps.factors == BY_CHOLESKY)
            column[j] = from_real(steps.factors == BY_CHOLESKY ? real_part(column[j]) : 1);
        const uint32_t of_column = magnitude_of(column, s->m);
        magnitude = MAX(magnitude, of_column);
    }
    s->root_of_scale = steps.factors == NOT_FACTORED ? 1 : root_of_system_scale(from_top_word(magnitude));
    if (s->root_of_scale != 1)
        scale_all(s->root_of_scale * s->root_of_scale, s->a, s->m * n);
    for (int64_t i = 0; IS_COMPLEX && s->t->p.conjugated && steps.factors == NOT_FACTORED && i < n * n; i++)
        s->a[i] = conjugate(s->a[i]);
    return is_finite_magnitude(magnitude);
}

static bool has_safe_diagonal(const dense_system *s)
{
    bool is_safe = true;
    for (int64_t j = 0; j < s->k; j++) {
        const real size = pivot_size(s->a[j * (s->m + 1)]);
        is_safe &= size == 0 || (size > 4 * SMALLEST_NORMAL && size < 1 / SMALLEST_NORMAL / 4);
    }
    return is_safe;
}

static void factor_lu(dense_system *s)
{
    lapack_int info = 0;
    getrf(NUMBER(s->m), NUMBER(s->n), s->a, NUMBER(MAX(s->m, 1)), s->wide_pivots, &info);
    if (!has_safe_diagonal(s)) {
        load_scaled(s);
        getrf2(NUMBER(s->m), NUMBER(s->n), s->a, NUMBER(s->m), s->wide_pivots, &info);
    }
    for (int64_t j = 0; j < s->k; j++)
        s->pivots[j] = (int32_t)s->wide_pivots[j];
}

static void factor_cholesky(const dense_system *s)
{
    lapack_int info = 0;
    potrf("L", NUMBER(s->n), s->a, NUMBER(MAX(s->n, 1)), &info, 1);
    if (info > 0)
        s->a[(info - 1) * (s->n + 1)] = zero();
}

static int load_pivots(const dense_system *s)
{
    for (int64_t j = 0; j < s->n; j++) {
        s->pivots[j] = s->t->pivots[s->index * s->n + j];
        if (is_bad_row_number(s->pivots[j], s->n))
            return ORTHON_INFO_BAD_PIVOTS;
    }
    return ORTHON_INFO_OK;
}

static int load_and_factor(dense_system *s)
{
    const task *t = s->t;
    if (!load_scaled(s))
        return ORTHON_INFO_NOT_FINITE;
    if (reads_pivots(t) && load_pivots(s) != ORTHON_INFO_OK)
        return ORTHON_INFO_BAD_PIVOTS;
    if (t->steps.factors == BY_LU)
        factor_lu(s);
    if (t->steps.factors == BY_CHOLESKY)
        factor_cholesky(s);
    for (int64_t j = 0; !t->steps.is_determinant && j < s->k; j++)
        if (is_bad_pivot(t, s->a[j * (s->m + 1)]))
            return (int)j + 1;
    return ORTHON_INFO_OK;
}

static void sweep_by_dividing(const dense_system *s, scalar *x, bool is_forward, bool is_mirrored)
{
    const int64_t n = s->n;
    for (int64_t step = 0; step < n; step++) {
        const int64_t j = is_forward ? step : n - 1 - step;
        const scalar pivot = s->a[j * (n + 1)];
        x[j] = quotient(x[j], divisor_for(is_mirrored ? conjugate(pivot) : pivot));
        for (int64_t i = is_forward ? j + 1 : 0; i < (is_forward ? n : j); i++)
            x[i] = subtract_product(x[i], is_mirrored ? conjugate(s->a[j + i * n]) : s->a[i + j * n], x[j]);
    }
}

static void sweep(const dense_system *s, sweep_kind kind, bool is_forward)
{
    const bool is_mirrored = !is_forward && s->t->steps.entries == LOWER_ENTRIES;
    const int64_t columns = s->t->p.left.columns;
    const scalar one = from_real(1);
    if (kind == FULL_SWEEP && !has_safe_diagonal(s))
        for (int64_t c = 0; c < columns; c++)
            sweep_by_dividing(s, s->b + c * s->n, is_forward, is_mirrored);
    else if (kind != NO_SWEEP)
        trsm("L", is_forward || is_mirrored ? "L" : "U", is_mirrored ? "C" : "N",
             kind == UNIT_SWEEP ? "U" : "N", NUMBER(s->n), NUMBER(columns), &one, s->a, NUMBER(s->n), s->b,
             NUMBER(s->n), 1, 1, 1, 1);
}

static void solve_for_b(const dense_system *s)
{
    const task *t = s->t;
    load_matrix(s->b, &t->b, s->index);
    for (int64_t c = 0; c < t->p.left.columns; c++) {
        scalar *x = s->b + c * s->n;
        if (t->operation == ORTHON_INV) {
            memset(x, 0, (size_t)s->n * sizeof(scalar));
            x[c] = from_real(1);
        }
        if (s->root_of_scale != 1)
            scale_all(s->root_of_scale * s->root_of_scale, x, s->n);
        for (int64_t j = 0; t->steps.entries == ALL_ENTRIES && j < s->n; j++) {
            const scalar displaced = x[j];
            x[j] = x[s->pivots[j] - 1];
            x[s->pivots[j] - 1] = displaced;
        }
    }
    sweep(s, t->steps.forward, true);
    sweep(s, t->steps.backward, false);
    store_matrix(&t->p.left, s->index, dense(s->b, s->n));
}

static void store_factors(const dense_system *s)
{
    const real undo = 1 / s->root_of_scale;
    const bool is_lu = s->t->steps.factors == BY_LU;
    for (int64_t j = 0; undo != 1 && j < s->n; j++)
        scale_all(is_lu ? undo * undo : undo, s->a + j * s->m, is_lu ? MIN(j + 1, s->m) : s->n);
    store_matrix(&s->t->p.right, s->index, dense(s->a, s->m));
}

static int solve(const problem *p, int64_t index, const lapack_scratch *scratch)
{
    const task *t = task_of(p);
    const int64_t n = p->a.columns;
    const int64_t k = MIN(p->a.rows, n);
    lapack_int *integers = scratch->integer_work;
    dense_system s = {
        t, index, p->a.rows, n, k, scratch->a, scratch->left, integers, (int32_t *)(integers + k), 1};
    const int info = load_and_factor(&s);
    for (int64_t j = 0; t->operation == ORTHON_LU_FACTOR && j < k; j++)
        t->pivots[index * k + j] = info < 0 ? (int32_t)j + 1 : s.pivots[j];
    if (spoils_results(t, info))
        return store_failure(p, index, info);
    if (t->steps.is_determinant)
        store_determinant_of(t, index, s.a, n + 1, s.pivots, s.root_of_scale, info);
    else if (p->right.rows > 0)
        store_factors(&s);
    else if (n > 0 && p->left.columns > 0)
        solve_for_b(&s);
    return info;
}

const lapack_solver TYPED(lapack_system) = {sizes, solve};
