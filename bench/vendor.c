#include "vendor.h"

static const cublasFillMode_t LOWER = CUBLAS_FILL_MODE_LOWER;

static int work_size(const vendor_call *v)
{
    return (int)(v->work_bytes / sizeof(vendor_scalar));
}

static int needs(vendor_call *v, cusolverStatus_t status, const int *size)
{
    v->work_bytes = MAX(v->work_bytes, (size_t)*size * sizeof(vendor_scalar));
    return (int)status;
}

static bool wants_vectors(const vendor_call *v)
{
    return v->job == CUSOLVER_EIG_MODE_VECTOR;
}

static int is_thin(const vendor_call *v)
{
    return v->left_columns <= v->k;
}

static int syevj_batched(vendor_call *v)
{
    int size = 0;
    if (!v->work)
        return needs(v,
                     SOLVER(syevjBatched_bufferSize, heevjBatched_bufferSize)(
                         v->solver, v->job, LOWER, v->n, v->a, v->n, v->values, &size, v->syevj, v->batch),
                     &size);
    return SOLVER(syevjBatched, heevjBatched)(v->solver, v->job, LOWER, v->n, v->a, v->n, v->values, v->work,
                                              work_size(v), v->info, v->syevj, v->batch);
}

static int syevj(vendor_call *v)
{
    int size = 0;
    if (!v->work)
        return needs(v,
                     SOLVER(syevj_bufferSize, heevj_bufferSize)(v->solver, v->job, LOWER, v->n, v->a, v->n,
                                                                v->values, &size, v->syevj),
                     &size);
    return SOLVER(syevj, heevj)(v->solver, v->job, LOWER, v->n, v->a, v->n, v->values, v->work, work_size(v),
                                v->info, v->syevj);
}

static int syev_batched(vendor_call *v)
{
    if (!v->work)
        return cusolverDnXsyevBatched_bufferSize(v->solver, v->parameters, v->job, LOWER, v->n, DATA_TYPE,
                                                 v->a, v->n, REAL_DATA_TYPE, v->values, DATA_TYPE,
                                                 &v->work_bytes, &v->host_work_bytes, v->batch);
    return cusolverDnXsyevBatched(v->solver, v->parameters, v->job, LOWER, v->n, DATA_TYPE, v->a, v->n,
                                  REAL_DATA_TYPE, v->values, DATA_TYPE, v->work, v->work_bytes, v->host_work,
                                  v->host_work_bytes, v->info, v->batch);
}

static int syevd(vendor_call *v)
{
    if (!v->work)
        return cusolverDnXsyevd_bufferSize(v->solver, v->parameters, v->job, LOWER, v->n, DATA_TYPE, v->a,
                                           v->n, REAL_DATA_TYPE, v->values, DATA_TYPE, &v->work_bytes,
                                           &v->host_work_bytes);
    return cusolverDnXsyevd(v->solver, v->parameters, v->job, LOWER, v->n, DATA_TYPE, v->a, v->n,
                            REAL_DATA_TYPE, v->values, DATA_TYPE, v->work, v->work_bytes, v->host_work,
                            v->host_work_bytes, v->info);
}

static int gesvdj_batched(vendor_call *v)
{
    int size = 0;
    if (!v->work)
        return needs(v,
                     SOLVER(gesvdjBatched_bufferSize,
                            gesvdjBatched_bufferSize)(v->solver, v->job, v->m, v->n, v->a, v->m, v->values,
                                                      v->u, v->m, v->v, v->n, &size, v->gesvdj, v->batch),
                     &size);
    return SOLVER(gesvdjBatched, gesvdjBatched)(v->solver, v->job, v->m, v->n, v->a, v->m, v->values, v->u,
                                                v->m, v->v, v->n, v->work, work_size(v), v->info, v->gesvdj,
                                                v->batch);
}

static int gesvdj(vendor_call *v)
{
    int size = 0;
    if (!v->work)
        return needs(v,
                     SOLVER(gesvdj_bufferSize, gesvdj_bufferSize)(v->solver, v->job, is_thin(v), v->m, v->n,
                                                                  v->a, v->m, v->values, v->u, v->m, v->v,
                                                                  v->n, &size, v->gesvdj),
                     &size);
    return SOLVER(gesvdj, gesvdj)(v->solver, v->job, is_thin(v), v->m, v->n, v->a, v->m, v->values, v->u,
                                  v->m, v->v, v->n, v->work, work_size(v), v->info, v->gesvdj);
}

static int gesvdp(vendor_call *v)
{
    double perturbation = 0;
    if (!v->work)
        return cusolverDnXgesvdp_bufferSize(v->solver, v->parameters, v->job, is_thin(v), v->m, v->n,
                                            DATA_TYPE, v->a, v->m, REAL_DATA_TYPE, v->values, DATA_TYPE, v->u,
                                            v->m, DATA_TYPE, v->v, v->n, DATA_TYPE, &v->work_bytes,
                                            &v->host_work_bytes);
    return cusolverDnXgesvdp(v->solver, v->parameters, v->job, is_thin(v), v->m, v->n, DATA_TYPE, v->a, v->m,
                             REAL_DATA_TYPE, v->values, DATA_TYPE, v->u, v->m, DATA_TYPE, v->v, v->n,
                             DATA_TYPE, v->work, v->work_bytes, v->host_work, v->host_work_bytes, v->info,
                             &perturbation);
}

static int gesvd(vendor_call *v)
{
    const signed char job = (signed char)(!wants_vectors(v) ? 'N' : is_thin(v) ? 'S' : 'A');
    if (!v->work)
        return cusolverDnXgesvd_bufferSize(v->solver, v->parameters, job, job, v->m, v->n, DATA_TYPE, v->a,
                                           v->m, REAL_DATA_TYPE, v->values, DATA_TYPE, v->u, v->m, DATA_TYPE,
                                           v->v, v->n, DATA_TYPE, &v->work_bytes, &v->host_work_bytes);
    return cusolverDnXgesvd(v->solver, v->parameters, job, job, v->m, v->n, DATA_TYPE, v->a, v->m,
                            REAL_DATA_TYPE, v->values, DATA_TYPE, v->u, v->m, DATA_TYPE, v->v, v->n,
                            DATA_TYPE, v->work, v->work_bytes, v->host_work, v->host_work_bytes, v->info);
}

static int gesvda(vendor_call *v)
{
    const long long a_stride = (long long)v->m * v->n;
    const long long v_stride = (long long)v->n * v->n;
    int size = 0;
    if (!v->work)
        return needs(v,
                     SOLVER(gesvdaStridedBatched_bufferSize, gesvdaStridedBatched_bufferSize)(
                         v->solver, v->job, v->n, v->m, v->n, v->a, v->m, a_stride, v->values, v->n, v->u,
                         v->m, a_stride, v->v, v->n, v_stride, &size, v->batch),
                     &size);
    return SOLVER(gesvdaStridedBatched, gesvdaStridedBatched)(
        v->solver, v->job, v->n, v->m, v->n, v->a, v->m, a_stride, v->values, v->n, v->u, v->m, a_stride,
        v->v, v->n, v_stride, v->work, work_size(v), v->info, nullptr, v->batch);
}

/* Q is formed in a copy of the reflectors, as R would be lost otherwise. */
static int geqrf_and_orgqr(vendor_call *v)
{
    int size = 0;
    if (!v->work)
        return needs(v, SOLVER(geqrf_bufferSize, geqrf_bufferSize)(v->solver, v->m, v->n, v->a, v->m, &size),
                     &size) ||
               needs(v,
                     SOLVER(orgqr_bufferSize, ungqr_bufferSize)(v->solver, v->m, MAX(v->left_columns, v->k),
                                                                v->k, v->u, v->m, v->tau, &size),
                     &size);
    const int status =
        SOLVER(geqrf, geqrf)(v->solver, v->m, v->n, v->a, v->m, v->tau, v->work, work_size(v), v->info);
    if (status != 0 || !wants_vectors(v))
        return status;
    cudaMemcpyAsync(v->u, v->a, (size_t)v->m * (size_t)v->k * sizeof(vendor_scalar), cudaMemcpyDeviceToDevice,
                    nullptr);
    return SOLVER(orgqr, ungqr)(v->solver, v->m, v->left_columns, v->k, v->u, v->m, v->tau, v->work,
                                work_size(v), v->info);
}

static int geqrf_batched(vendor_call *v)
{
    int info = 0;
    return v->work ? (int)BLAS(geqrfBatched)(v->blas, v->m, v->n, v->a_pointers, v->m, v->tau_pointers, &info,
                                             v->batch)
                   : 0;
}

static bool is_small(call_shape s)
{
    return MAX(s.m, s.n) <= 32;
}

static bool is_not_wide(call_shape s)
{
    return s.m >= s.n;
}

static bool is_thin_and_not_wide(call_shape s)
{
    return is_not_wide(s) && s.operation != ORTHON_SVD_FULL;
}

/* Past this size the batched routine, with a block for each matrix, takes very long. */
static bool is_r_alone(call_shape s)
{
    return s.operation == ORTHON_QR_R && s.m * s.n <= 1 << 16;
}

const vendor_routine TYPED(vendor_routines)[] = {
    {"syevjBatched", ORTHON_EIGH, true, false, is_small, syevj_batched, VECTORS_IN_A},
    {"XsyevBatched", ORTHON_EIGH, true, false, nullptr, syev_batched, VECTORS_IN_A},
    {"Xsyevd", ORTHON_EIGH, false, false, nullptr, syevd, VECTORS_IN_A},
    {"gesvdjBatched", ORTHON_SVD_THIN, true, false, is_small, gesvdj_batched, U_AND_V},
    {"gesvdj", ORTHON_SVD_THIN, false, false, nullptr, gesvdj, U_AND_V},
    {"Xgesvdp", ORTHON_SVD_THIN, false, false, is_not_wide, gesvdp, U_AND_V},
    {"Xgesvd", ORTHON_SVD_THIN, false, false, is_not_wide, gesvd, U_AND_VH},
    {"gesvda", ORTHON_SVD_THIN, true, true, is_thin_and_not_wide, gesvda, U_AND_V},
    {"geqrf", ORTHON_QR_REDUCED, false, false, nullptr, geqrf_and_orgqr, R_IN_A},
    {"geqrfBatched", ORTHON_QR_REDUCED, true, false, is_r_alone, geqrf_batched, R_IN_A},
    {nullptr, ORTHON_EIGH, false, false, nullptr, nullptr, VECTORS_IN_A},
};

const vendor_routine TYPED(vendor_jacobi_routines)[] = {
    {"syevjBatched", ORTHON_EIGH, true, false, is_small, syevj_batched, VECTORS_IN_A},
    {"syevj", ORTHON_EIGH, false, false, nullptr, syevj, VECTORS_IN_A},
    {"gesvdjBatched", ORTHON_SVD_THIN, true, false, is_small, gesvdj_batched, U_AND_V},
    {"gesvdj", ORTHON_SVD_THIN, false, false, nullptr, gesvdj, U_AND_V},
    {nullptr, ORTHON_EIGH, false, false, nullptr, nullptr, VECTORS_IN_A},
};
