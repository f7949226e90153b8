/* The BLAS and LAPACK that the library is linked to: a private OpenBLAS with 64-bit indices, or the
 * system's with 32-bit ones. */
#pragma once

#include "core/common.h"

#ifdef ORTHON_SYSTEM_LAPACK
typedef int32_t lapack_int;
#define LAPACK_INT_MAX INT32_MAX
#define FORTRAN_NAME(name) name##_

/* The thread count of a system library is not ours to change. */
static inline void blas_set_threads(int)
{
}
#else
typedef int64_t lapack_int;
#define LAPACK_INT_MAX INT64_MAX
#define FORTRAN_NAME(name) scipy_##name##_64_

int scipy_openblas_get_num_threads64_(void);
void scipy_openblas_set_num_threads64_(int threads);

static inline void blas_set_threads(int threads)
{
    if (scipy_openblas_get_num_threads64_() != threads)
        scipy_openblas_set_num_threads64_(threads);
}
#endif

/* OpenBLAS has buffers for so many threads at once. */
enum { BLAS_SEATS = 64 };

/* OpenBLAS maps a buffer for a thread when it first needs one, and ends the process if it cannot. This fails
 * unless there is room for so many. */
orthon_status blas_check_room(int threads);

/* Waits, first come first served, until `callers` more threads may call LAPACK, and each call would use
 * `threads` threads. OpenBLAS has one thread count for all its callers, so a call with threads > 1 runs
 * alone. */
void blas_enter(int callers, int threads);
void blas_leave(int callers, int threads);
