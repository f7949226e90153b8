/* QR of one matrix by LAPACK's Householder routines. Each column is scaled by itself, which leaves Q as it
 * is, so a column keeps its accuracy however small it is beside the others.
 *
 * The scratch holds the matrix and then Q in `a`, τ in `left`, and in `values` the factors that undo the
 * scaling of the columns, followed by the signs of R's diagonal. */
#include "cpu/dense.h"
#include "cpu/lapack_calls.h"
#include "cpu/lapack_solver.h"
#include "math/reflector.h"

static lapack_sizes sizes(const problem *p)
{
    enum { PANEL = 64 }; /* no LAPACK's panels are wider; given less room, they narrow */
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    const int64_t k = MIN(m, n);
    const int64_t columns = MAX(n, p->left.columns);
    return (lapack_sizes){
        .a = m * columns, .left = k, .values = n + k, .work = MAX(columns, 1) * MIN(k + 1, PANEL)};
}

static bool load_scaled(const problem *p, int64_t index, scalar *a, real *undo)
{
    const int64_t m = p->a.rows;
    load_matrix(a, &p->a, index);
    for (int64_t j = 0; j < p->a.columns; j++) {
        const uint32_t magnitude = magnitude_of(a + j * m, m);
        if (!is_finite_magnitude(magnitude))
            return false;
        const scaling by = scaling_for(magnitude);
        scale_all(by.apply, a + j * m, m);
        undo[j] = by.undo;
    }
    return true;
}

static void store_r(const orthon_view *r, int64_t index, strided factored, const real *undo,
                    const real *signs)
{
    for (int64_t i = 0; i < r->rows; i++) {
        for (int64_t j = 0; j < r->columns; j++) {
            const scalar entry =
                i > j ? zero() : scale(signs[i] * undo[j], factored.at[i + j * factored.column_stride]);
            matrix_at(r, index)[i * r->row_stride + j * r->column_stride] = entry;
        }
    }
}

static int solve(const problem *p, int64_t index, const lapack_scratch *s)
{
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    const int64_t k = MIN(m, n);
    scalar *a = s->a;
    real *undo = s->values;
    real *signs = undo + n;
    if (!load_scaled(p, index, a, undo))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    if (m == 0 || stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    lapack_int info = 0;
    geqrf(NUMBER(m), NUMBER(n), a, NUMBER(m), s->left, s->work, NUMBER(s->sizes.work), &info);
    for (int64_t j = 0; j < k; j++)
        signs[j] = diagonal_sign(real_part(a[j + j * m]));
    store_r(&p->right, index, dense(a, m), undo, signs);
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_INFO_OK;

    ungqr(NUMBER(m), NUMBER(p->left.columns), NUMBER(k), a, NUMBER(m), s->left, s->work,
          NUMBER(s->sizes.work), &info);
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    for (int64_t j = 0; j < k; j++)
        scale_all(signs[j], a + j * m, m);
    store_matrix(&p->left, index, dense(a, m));
    return ORTHON_INFO_OK;
}

const lapack_solver TYPED(lapack_qr) = {sizes, solve};
