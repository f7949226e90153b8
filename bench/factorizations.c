/* The cases `cholesky` and `lu`. The matrices are Gaussian, or for Cholesky Hermitian ones with a diagonal
 * that makes them definite. */
#include "factorizations.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/view.h"
#include "support/check.h"
#include "support/device.h"

#ifdef WITH_CUDA
#include <cublas_v2.h>
#include <cusolverDn.h>
#endif

typedef struct {
    contender base;
    const factorization_case *c;
    array a, factors, pivots, info;
    orthon_context context;
} factorization;

typedef long double complex long_scalar;

/* Draws from a table, as the largest matrices would otherwise take longer to make than to time. */
static void fill(const array *a, bool is_definite)
{
    enum { TABLE = 1 << 16 };
    const int64_t reals = type_is_complex(a->view.type) ? 2 : 1;
    const bool is_double = type_is_double(a->view.type);
    const int64_t n = a->view.rows;
    const size_t count = a->bytes / (is_double ? sizeof(double) : sizeof(float));
    static double table[TABLE];
    generator g = {1};
    for (int i = 0; i < TABLE; i++)
        table[i] = creal(gaussian(&g, false));
    for (size_t i = 0; i < count; i++) {
        const double x = table[(int)(uniform(&g) * TABLE)];
        if (is_double)
            ((double *)a->mirror)[i] = x;
        else
            ((float *)a->mirror)[i] = (float)x;
    }
    for (int64_t at = 0; is_definite && at < a->view.batch * n; at++) {
        const double parts[] = {3 * sqrt((double)(reals * n)) + 8, 0};
        char *entry = array_element(a, at / n, at % n, at % n);
        for (int64_t i = 0; i < reals; i++) {
            if (is_double)
                ((double *)entry)[i] = parts[i];
            else
                ((float *)entry)[i] = (float)parts[i];
        }
    }
    array_upload(a);
}

static factorization factorization_new(const factorization_case *c, int64_t batch, layout how)
{
    const factorization f = {.c = c,
                             .a = array_new(c->type, c->device, batch, c->m, c->n, how),
                             .factors = array_new(c->type, c->device, batch, c->m, c->n, how),
                             .pivots =
                                 array_new(ORTHON_FLOAT32, c->device, batch, MIN(c->m, c->n), 1, ROW_MAJOR),
                             .info = array_new(ORTHON_FLOAT32, c->device, batch, 1, 1, ROW_MAJOR)};
    fill(&f.a, c->operation == ORTHON_CHOLESKY);
    return f;
}

static void factorization_free(factorization *f)
{
    array *const arrays[] = {&f->a, &f->factors, &f->pivots, &f->info};
    for (int i = 0; i < COUNT(arrays); i++)
        array_free(arrays[i]);
}

/* ‖(A - rebuilt) x‖ / ‖A‖ in ε for the first matrix and random signs x, which estimates the backward error.
 */
static double residual_of(const factorization *f)
{
    array_download(&f->factors);
    array_download(&f->pivots);
    const bool is_lu = f->c->operation == ORTHON_LU_FACTOR;
    const matrix a = array_get(&f->a, 0);
    const matrix lu = array_get(&f->factors, 0);
    const int64_t k = MIN(a.rows, a.columns);
    if (!is_lu)
        matrix_mirror(a);
    long_scalar *ax = calloc((size_t)(a.rows + k), sizeof *ax);
    long_scalar *ux = ax + a.rows;
    generator g = {2};
    for (int64_t j = 0; j < a.columns; j++) {
        const double x = uniform(&g) < 0.5 ? -1 : 1;
        for (int64_t i = 0; i < a.rows; i++)
            ax[i] += (long_scalar)(x * AT(a, i, j));
        for (int64_t i = 0; i < MIN(j + 1, k); i++)
            ux[i] += (long_scalar)(x * (is_lu ? AT(lu, i, j) : conj(AT(lu, j, i))));
    }
    for (int64_t j = 0; is_lu && j < k; j++) {
        const int32_t other = *(const int32_t *)array_element(&f->pivots, 0, j, 0) - 1;
        const long_scalar displaced = ax[j];
        ax[j] = ax[other];
        ax[other] = displaced;
    }
    double squares = 0;
    for (int64_t j = 0; j < k; j++)
        for (int64_t i = j; i < a.rows; i++)
            ax[i] -= is_lu && i == j ? ux[j] : (long_scalar)AT(lu, i, j) * ux[j];
    for (int64_t i = 0; i < a.rows; i++)
        squares += squared_modulus((double complex)ax[i]);
    const double residual = sqrt(squares) / matrix_norm(a) / type_epsilon(f->c->type);
    free(ax);
    matrix_free(a);
    matrix_free(lu);
    return residual;
}

static measurement measure(factorization *f, const char *name)
{
    measurement m = {.ms = median_ms(&f->base), .orthogonality = (double)NAN, .gap = (double)NAN};
    snprintf(m.name, sizeof m.name, "%s", name);
    m.residual = wants_errors ? residual_of(f) : (double)NAN;
    return m;
}

static void run_orthon(contender *self)
{
    const factorization *f = (factorization *)self;
    int32_t *info = f->info.view.data;
    finish_call(f->c->operation == ORTHON_CHOLESKY
                    ? orthon_cholesky(&f->context, &f->a.view, ORTHON_LOWER, &f->factors.view, info)
                    : orthon_lu_factor(&f->context, &f->a.view, &f->factors.view, f->pivots.view.data, info),
                f->c->device);
}

measurement time_factorization(const factorization_case *c, const orthon_context *context, bool allocates)
{
    const orthon_view like = orthon_row_major(nullptr, c->type, c->device, c->batch, c->m, c->n);
    orthon_plan plan;
    if (orthon_explain_solve(context, c->operation, &like, 0, &plan) != ORTHON_OK)
        give_up("%s", orthon_message());
    factorization f = factorization_new(c, c->batch, c->layout);
    char *workspace = allocates                  ? nullptr
                      : c->device == ORTHON_HOST ? malloc(plan.workspace_bytes + 1)
                                                 : device_allocate(plan.workspace_bytes + 1);
    f.base.run = run_orthon;
    f.context = *context;
    f.context.workspace = workspace;
    f.context.workspace_bytes = workspace ? plan.workspace_bytes : 0;
    const measurement m = measure(&f, plan.route);
    if (c->device == ORTHON_HOST)
        free(workspace);
    else
        device_free(workspace);
    factorization_free(&f);
    return m;
}

#ifdef WITH_CUDA
/* The vendor's routines work in place, in the factors. */
typedef struct {
    factorization f;
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
    void **pointers, *work;
    int work_size;
} vendor_factorization;

#define BY_TYPE(prefix, name, ...)                                  \
    (type == ORTHON_FLOAT32     ? (int)prefix##S##name(__VA_ARGS__) \
     : type == ORTHON_FLOAT64   ? (int)prefix##D##name(__VA_ARGS__) \
     : type == ORTHON_COMPLEX64 ? (int)prefix##C##name(__VA_ARGS__) \
                                : (int)prefix##Z##name(__VA_ARGS__))

static void *matrix_in(const array *a, int64_t index)
{
    return (char *)a->view.data + index * a->view.batch_stride * element_bytes(a->view.type);
}

static void restore_input(contender *self)
{
    const factorization *f = (factorization *)self;
    device_copy(f->factors.memory, f->a.memory, f->a.bytes);
}

static void finish_vendor_call(int status)
{
    if (status != 0 || cudaStreamSynchronize(nullptr) != cudaSuccess)
        give_up("cuSOLVER or cuBLAS failed");
}

static void run_in_a_loop(contender *self)
{
    const vendor_factorization *v = (vendor_factorization *)self;
    const int64_t type = v->f.c->type;
    const int m = (int)v->f.c->m;
    int *info = v->f.info.view.data;
    int status = 0;
    for (int64_t index = 0; index < v->f.a.view.batch; index++) {
        void *a = matrix_in(&v->f.factors, index);
        status |= v->f.c->operation == ORTHON_CHOLESKY
                      ? BY_TYPE(cusolverDn, potrf, v->solver, CUBLAS_FILL_MODE_LOWER, m, a, m, v->work,
                                v->work_size, info)
                      : BY_TYPE(cusolverDn, getrf, v->solver, m, (int)v->f.c->n, a, m, v->work,
                                matrix_in(&v->f.pivots, index), info);
    }
    finish_vendor_call(status);
}

static void run_batched(contender *self)
{
    const vendor_factorization *v = (vendor_factorization *)self;
    const int64_t type = v->f.c->type;
    const int n = (int)v->f.c->n;
    const int batch = (int)v->f.c->batch;
    void *a = v->pointers;
    int *info = v->f.info.view.data;
    finish_vendor_call(
        v->f.c->operation == ORTHON_CHOLESKY
            ? BY_TYPE(cusolverDn, potrfBatched, v->solver, CUBLAS_FILL_MODE_LOWER, n, a, n, info, batch)
            : BY_TYPE(cublas, getrfBatched, v->blas, n, a, n, v->f.pivots.view.data, info, batch));
}

static measurement time_vendor(const factorization_case *c, bool is_batched)
{
    static vendor_factorization v;
    if (!v.solver)
        finish_vendor_call(cusolverDnCreate(&v.solver) || cublasCreate(&v.blas));
    const bool is_lu = c->operation == ORTHON_LU_FACTOR;
    const int64_t type = c->type;
    const int64_t batch = is_batched ? c->batch : MIN(c->batch, SAMPLE_MATRICES);
    const int m = (int)c->m;
    v.f = factorization_new(c, batch, COLUMN_MAJOR);
    v.f.base = (contender){restore_input, is_batched ? run_batched : run_in_a_loop};
    void *a = v.f.factors.view.data;
    finish_vendor_call(
        is_lu
            ? BY_TYPE(cusolverDn, getrf_bufferSize, v.solver, m, (int)c->n, a, m, &v.work_size)
            : BY_TYPE(cusolverDn, potrf_bufferSize, v.solver, CUBLAS_FILL_MODE_LOWER, m, a, m, &v.work_size));
    v.work = device_allocate((size_t)(element_bytes(type) * (v.work_size + 1)));
    void **pointers = malloc((size_t)batch * sizeof *pointers);
    for (int64_t index = 0; index < batch; index++)
        pointers[index] = matrix_in(&v.f.factors, index);
    v.pointers = device_allocate((size_t)batch * sizeof *pointers);
    device_copy(v.pointers, pointers, (size_t)batch * sizeof *pointers);
    free(pointers);

    char name[32];
    snprintf(name, sizeof name, "%s%s", is_lu ? "getrf" : "potrf",
             is_batched     ? "Batched"
             : c->batch > 1 ? " loop"
                            : "");
    measurement result = measure(&v.f, name);
    result.ms *= (double)c->batch / (double)batch;
    device_free(v.pointers);
    device_free(v.work);
    factorization_free(&v.f);
    return result;
}
#endif

measurement time_factorization_peers(const factorization_case *c)
{
    measurement best = {"", (double)NAN, (double)NAN, (double)NAN, (double)NAN};
#ifdef WITH_CUDA
    if (c->device != ORTHON_HOST)
        best = time_vendor(c, false);
    if (c->device != ORTHON_HOST && c->batch > 1 && c->m == c->n) {
        const measurement batched = time_vendor(c, true);
        best = batched.ms < best.ms ? batched : best;
    }
#else
    (void)c;
#endif
    return best;
}
