/* Compiled once per type. The workspace is generous and is made once for the batch. */
#include "support/lapack_loop.h"

#include <stdlib.h>

#include "cpu/lapack_calls.h"
#include "support/check.h"

typedef struct {
    int64_t m, n, k, size;
    scalar *a, *work, *tau;
    real *real_work;
    lapack_int *integer_work;
} room;

static lapack_int run_eigh(const call *c, int64_t index, const room *r, lapack_method method)
{
    const bool vectors = has_vectors(c->shape.operation);
    const char *job = vectors ? "V" : "N";
    real *values = value_at(&c->values.view, index, 0);
    lapack_int info = 0;
    if (method == QR_ITERATION)
        heev(job, "L", NUMBER(r->n), r->a, NUMBER(r->n), values, r->work, NUMBER(r->size),
             IF_COMPLEX(r->real_work)(&info), 1, 1);
    else
        heevd(job, "L", NUMBER(r->n), r->a, NUMBER(r->n), values, r->work, NUMBER(r->size),
              IF_COMPLEX(r->real_work, NUMBER(r->size)) r->integer_work, NUMBER(8 * r->k), &info, 1, 1);
    if (vectors)
        memcpy(matrix_at(&c->left.view, index), r->a, (size_t)(r->n * r->n) * sizeof *r->a);
    return info;
}

static lapack_int run_svd(const call *c, int64_t index, const room *r, lapack_method method)
{
    const orthon_operation operation = c->shape.operation;
    const char *job = operation == ORTHON_SVDVALS ? "N" : operation == ORTHON_SVD_THIN ? "S" : "A";
    real *values = value_at(&c->values.view, index, 0);
    scalar *u = matrix_at(&c->left.view, index);
    scalar *vh = matrix_at(&c->right.view, index);
    const int64_t vh_rows = MAX(c->right.view.rows, 1);
    lapack_int info = 0;
    if (method == QR_ITERATION)
        gesvd(job, job, NUMBER(r->m), NUMBER(r->n), r->a, NUMBER(r->m), values, u, NUMBER(r->m), vh,
              NUMBER(vh_rows), r->work, NUMBER(r->size), IF_COMPLEX(r->real_work)(&info), 1, 1);
    else
        gesdd(job, NUMBER(r->m), NUMBER(r->n), r->a, NUMBER(r->m), values, u, NUMBER(r->m), vh,
              NUMBER(vh_rows), r->work, NUMBER(r->size), IF_COMPLEX(r->real_work) r->integer_work, &info, 1);
    return info;
}

static lapack_int run_jacobi(const call *c, int64_t index, const room *r)
{
    scalar *u = memcpy(matrix_at(&c->left.view, index), r->a, (size_t)(r->m * r->n) * sizeof *u);
    scalar *vh = matrix_at(&c->right.view, index);
    lapack_int info = 0;
    gesvj("G", "U", "V", NUMBER(r->m), NUMBER(r->n), u, NUMBER(r->m), value_at(&c->values.view, index, 0),
          NUMBER(0), r->a, NUMBER(r->n), r->work, NUMBER(r->size),
          IF_COMPLEX(r->real_work, NUMBER(r->size))(&info), 1, 1, 1);
    for (int64_t j = 0; j < r->n; j++)
        for (int64_t i = 0; i < r->n; i++)
            vh[i + j * r->n] = conjugate(r->a[j + i * r->n]);
    return info;
}

static lapack_int run_qr(const call *c, int64_t index, const room *r)
{
    lapack_int info = 0;
    geqrf(NUMBER(r->m), NUMBER(r->n), r->a, NUMBER(r->m), r->tau, r->work, NUMBER(r->size), &info);
    const int64_t rows = c->right.view.rows;
    scalar *triangle = matrix_at(&c->right.view, index);
    for (int64_t j = 0; j < r->n; j++)
        for (int64_t i = 0; i < rows; i++)
            triangle[i + j * rows] = i <= j ? r->a[i + j * r->m] : zero();
    if (has_vectors(c->shape.operation)) {
        scalar *q = memcpy(matrix_at(&c->left.view, index), r->a, (size_t)(r->m * r->k) * sizeof *q);
        ungqr(NUMBER(r->m), NUMBER(c->left.view.columns), NUMBER(r->k), q, NUMBER(r->m), r->tau, r->work,
              NUMBER(r->size), &info);
    }
    return info;
}

void TYPED(lapack_loop)(const call *c, lapack_method method)
{
    room r = {.m = c->shape.m, .n = c->shape.n, .k = MIN(c->shape.m, c->shape.n)};
    r.size = 5 * r.k * r.k + 2 * r.m * r.n + 128 * (r.m + r.n + 65);
    r.a = malloc((size_t)(r.m * r.n + r.size + r.k) * sizeof *r.a);
    r.real_work = malloc((size_t)r.size * sizeof *r.real_work);
    r.integer_work = malloc((size_t)(8 * r.k) * sizeof *r.integer_work);
    if (!r.a || !r.real_work || !r.integer_work)
        give_up("no memory for LAPACK");
    r.work = r.a + r.m * r.n;
    r.tau = r.work + r.size;

    const orthon_operation operation = c->shape.operation;
    for (int64_t index = 0; index < c->shape.batch; index++) {
        memcpy(r.a, matrix_at(&c->a.view, index), (size_t)(r.m * r.n) * sizeof *r.a);
        const lapack_int info = is_eigh(operation) ? run_eigh(c, index, &r, method)
                                : is_qr(operation) ? run_qr(c, index, &r)
                                : method == JACOBI ? run_jacobi(c, index, &r)
                                                   : run_svd(c, index, &r, method);
        if (info != 0)
            give_up("LAPACK failed with info %d", (int)info);
    }
    free(r.a);
    free(r.real_work);
    free(r.integer_work);
}
