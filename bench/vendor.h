/* The routines of cuSOLVER and cuBLAS for this file's type, behind one signature. */
#pragma once

#include <cublas_v2.h>
#include <cusolverDn.h>

#include "math/scalar.h"
#include "support/call.h"

#if TYPE == 0
#define SOLVER(real_name, complex_name) cusolverDnS##real_name
#define BLAS(name) cublasS##name
#define DATA_TYPE CUDA_R_32F
typedef float vendor_scalar;
#elif TYPE == 1
#define SOLVER(real_name, complex_name) cusolverDnD##real_name
#define BLAS(name) cublasD##name
#define DATA_TYPE CUDA_R_64F
typedef double vendor_scalar;
#elif TYPE == 2
#define SOLVER(real_name, complex_name) cusolverDnC##complex_name
#define BLAS(name) cublasC##name
#define DATA_TYPE CUDA_C_32F
typedef cuComplex vendor_scalar;
#else
#define SOLVER(real_name, complex_name) cusolverDnZ##complex_name
#define BLAS(name) cublasZ##name
#define DATA_TYPE CUDA_C_64F
typedef cuDoubleComplex vendor_scalar;
#endif
#define REAL_DATA_TYPE (IS_DOUBLE ? CUDA_R_64F : CUDA_R_32F)

/* The arrays of one vendor call, column-major on the device. `u` and `v` have room for square factors where
 * a routine needs that. With `work` null, a routine only sets the two sizes. */
typedef struct {
    cusolverDnHandle_t solver;
    cublasHandle_t blas;
    cusolverDnParams_t parameters;
    syevjInfo_t syevj;
    gesvdjInfo_t gesvdj;
    int batch, m, n, k, left_columns;
    cusolverEigMode_t job;
    vendor_scalar *a, *u, *v, *tau, **a_pointers, **tau_pointers;
    real *values;
    int *info;
    void *work, *host_work;
    size_t work_bytes, host_work_bytes;
} vendor_call;

/* Where a routine leaves its results. */
typedef enum { VECTORS_IN_A, U_AND_V, U_AND_VH, R_IN_A } vendor_output;

typedef struct {
    const char *name;
    orthon_operation operation; /* the form with vectors; it may do the others too */
    bool is_batched, is_approximate;
    bool (*takes)(call_shape shape); /* null for any */
    int (*run)(vendor_call *v);      /* 0 for success */
    vendor_output output;
} vendor_routine;

/* Each ends with a row of zeros. The second has the peers of the route `jacobi`. */
extern const vendor_routine TYPED(vendor_routines)[], TYPED(vendor_jacobi_routines)[];
