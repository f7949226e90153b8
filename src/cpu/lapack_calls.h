/* LAPACK's routines for this file's type, under their Hermitian names. */
#pragma once

#include "cpu/blas.h"
#include "math/scalar.h"

#if TYPE == 0
#define ROUTINE(real_name, complex_name) FORTRAN_NAME(s##real_name)
#elif TYPE == 1
#define ROUTINE(real_name, complex_name) FORTRAN_NAME(d##real_name)
#elif TYPE == 2
#define ROUTINE(real_name, complex_name) FORTRAN_NAME(c##complex_name)
#else
#define ROUTINE(real_name, complex_name) FORTRAN_NAME(z##complex_name)
#endif

/* Arguments that only the complex routines have. */
#if IS_COMPLEX
#define IF_COMPLEX(...) __VA_ARGS__,
#else
#define IF_COMPLEX(...)
#endif

#if IS_DOUBLE
#define sterf FORTRAN_NAME(dsterf)
#else
#define sterf FORTRAN_NAME(ssterf)
#endif
#define heevd ROUTINE(syevd, heevd)
#define heev ROUTINE(syev, heev)
#define hetrd ROUTINE(sytrd, hetrd)
#define stedc ROUTINE(stedc, stedc)
#define steqr ROUTINE(steqr, steqr)
#define unmtr ROUTINE(ormtr, unmtr)
#define gesdd ROUTINE(gesdd, gesdd)
#define gesvd ROUTINE(gesvd, gesvd)
#define gesvj ROUTINE(gesvj, gesvj)
#define geqp3 ROUTINE(geqp3, geqp3)
#define unmqr ROUTINE(ormqr, unmqr)
#define lapmr ROUTINE(lapmr, lapmr)
#define pstrf ROUTINE(pstrf, pstrf)
#define geqrf ROUTINE(geqrf, geqrf)
#define ungqr ROUTINE(orgqr, ungqr)

/* Fortran takes numbers by address, and the length of each string after all other arguments. */
typedef const lapack_int *number;
#define NUMBER(x) (&(const lapack_int){(lapack_int)(x)})
#define SIZE_QUERY NUMBER(-1)

void heevd(const char *job, const char *triangle, number n, scalar *a, number lda, real *values, scalar *work,
           number work_size, IF_COMPLEX(real *real_work, number real_work_size) lapack_int *integer_work,
           number integer_work_size, lapack_int *info, size_t, size_t);
void heev(const char *job, const char *triangle, number n, scalar *a, number lda, real *values, scalar *work,
          number work_size, IF_COMPLEX(real *real_work) lapack_int *info, size_t, size_t);
void hetrd(const char *triangle, number n, scalar *a, number lda, real *d, real *e, scalar *tau, scalar *work,
           number work_size, lapack_int *info, size_t);
void stedc(const char *job, number n, real *d, real *e, scalar *z, number ldz, scalar *work, number work_size,
           IF_COMPLEX(real *real_work, number real_work_size) lapack_int *integer_work,
           number integer_work_size, lapack_int *info, size_t);
void steqr(const char *job, number n, real *d, real *e, scalar *z, number ldz, real *work, lapack_int *info,
           size_t);
void sterf(number n, real *d, real *e, lapack_int *info);
void unmtr(const char *side, const char *triangle, const char *op, number m, number n, const scalar *a,
           number lda, const scalar *tau, scalar *c, number ldc, scalar *work, number work_size,
           lapack_int *info, size_t, size_t, size_t);
void gesdd(const char *job, number m, number n, scalar *a, number lda, real *values, scalar *u, number ldu,
           scalar *vh, number ldvh, scalar *work, number work_size,
           IF_COMPLEX(real *real_work) lapack_int *integer_work, lapack_int *info, size_t);
void gesvd(const char *job_u, const char *job_vh, number m, number n, scalar *a, number lda, real *values,
           scalar *u, number ldu, scalar *vh, number ldvh, scalar *work, number work_size,
           IF_COMPLEX(real *real_work) lapack_int *info, size_t, size_t);
void gesvj(const char *form, const char *job_u, const char *job_v, number m, number n, scalar *a, number lda,
           real *values, number v_rows, scalar *v, number ldv, scalar *work, number work_size,
           IF_COMPLEX(real *real_work, number real_work_size) lapack_int *info, size_t, size_t, size_t);
void geqp3(number m, number n, scalar *a, number lda, lapack_int *order, scalar *tau, scalar *work,
           number work_size, IF_COMPLEX(real *real_work) lapack_int *info);
void unmqr(const char *side, const char *op, number m, number n, number k, scalar *a, number lda,
           const scalar *tau, scalar *c, number ldc, scalar *work, number work_size, lapack_int *info, size_t,
           size_t);
void lapmr(number is_forward, number m, number n, scalar *a, number lda, lapack_int *order);
void pstrf(const char *triangle, number n, scalar *a, number lda, lapack_int *order, lapack_int *rank,
           const real *least_pivot, real *work, lapack_int *info, size_t);
void geqrf(number m, number n, scalar *a, number lda, scalar *tau, scalar *work, number work_size,
           lapack_int *info);
void ungqr(number m, number n, number k, scalar *a, number lda, const scalar *tau, scalar *work,
           number work_size, lapack_int *info);

/* The size that a query answered. It comes as a floating-point number, which may have been rounded down. */
INLINE int64_t queried_size(scalar answer)
{
    return (int64_t)((double)real_part(answer) * (1 + (double)EPSILON)) + 1;
}
