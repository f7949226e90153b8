/* What the route `lapack` needs of a decomposition: one matrix, solved by one thread. */
#pragma once

#include "core/problem.h"
#include "cpu/blas.h"

/* Numbers of elements. Of `values` and `real_work` they are reals, and of `integer_work` lapack_ints. */
typedef struct {
    int64_t a, left, right, values, work, real_work, integer_work;
} lapack_sizes;

/* A thread's scratch. The matrices are column-major, with no padding. */
typedef struct {
    void *a, *left, *right, *values, *work, *real_work, *integer_work;
    lapack_sizes sizes;
} lapack_scratch;

typedef struct {
    lapack_sizes (*sizes)(const problem *p);
    /* Solves matrix number `index`, stores its results and returns its info. */
    int (*solve)(const problem *p, int64_t index, const lapack_scratch *s);
} lapack_solver;

extern const lapack_solver EACH_TYPE(lapack_eigh), EACH_TYPE(lapack_svd), EACH_TYPE(lapack_qr),
    EACH_TYPE(lapack_system);
extern const lapack_solver EACH_TYPE(lapack_jacobi_eigh), EACH_TYPE(lapack_jacobi_svd);
