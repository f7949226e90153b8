/* Orthon: decompositions and linear systems for batches of dense matrices, on the CPU and on NVIDIA GPUs.
 *
 * The caller owns every array, and the input is never changed. Any number of threads may call at once.
 * A call on device arrays is queued on the context's stream and returns without waiting, unless its
 * route says otherwise (see orthon_plan). */
#ifndef ORTHON_H
#define ORTHON_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ORTHON_VERSION "0.1.0"
#define ORTHON_API __attribute__((visibility("default")))

typedef enum {
    ORTHON_OK = 0,
    ORTHON_BAD_ARGUMENT,  /* a wrong shape, type, device, pointer or option, or outputs that overlap */
    ORTHON_TOO_LARGE,     /* a size that cannot be indexed */
    ORTHON_BAD_ROUTE,     /* the forced route is unknown, or cannot take this input */
    ORTHON_BAD_WORKSPACE, /* the caller's workspace is too small */
    ORTHON_OUT_OF_MEMORY,
    ORTHON_NO_GPU,         /* a device array, but no GPU that this library can use */
    ORTHON_CANNOT_CAPTURE, /* the stream is capturing a graph, and the route would wait for it */
    ORTHON_GPU_ERROR,
    ORTHON_CANCELLED,   /* by the context's `progress` */
    ORTHON_FILE_ERROR,  /* tuning could not write its table */
    ORTHON_WRONG_RESULT /* tuning found a route that is wrong on this machine */
} orthon_status;

/* What became of one matrix. Unless it is ORTHON_INFO_OK, all results for that matrix are NaN. A positive
 * number is the first pivot, counted from 1, that is zero or for Cholesky not positive. */
enum {
    ORTHON_INFO_OK = 0,
    ORTHON_INFO_NOT_FINITE = -1,
    ORTHON_INFO_NOT_CONVERGED = -2,
    ORTHON_INFO_BAD_PIVOTS = -3 /* one that was passed in is not a row */
};

/* A complex element is its real part followed by its imaginary part. */
enum { ORTHON_FLOAT32 = 0, ORTHON_FLOAT64, ORTHON_COMPLEX64, ORTHON_COMPLEX128 };

#define ORTHON_HOST 0
#define ORTHON_CUDA(index) (1 + (index))

/* A batch of matrices. Element (i, j) of matrix b is
 * data[b * batch_stride + i * row_stride + j * column_stride]. Strides count elements and may be negative;
 * those of an input may be zero too. */
typedef struct {
    void *data;
    int64_t type;   /* ORTHON_FLOAT32, ... */
    int64_t device; /* ORTHON_HOST or ORTHON_CUDA(index) */
    int64_t batch, rows, columns;
    int64_t batch_stride, row_stride, column_stride;
} orthon_view;

/* The view of a C array data[batch][rows][columns]. */
ORTHON_API orthon_view orthon_row_major(void *data, int64_t type, int64_t device, int64_t batch, int64_t rows,
                                        int64_t columns);

/* The view of a C array data[batch][columns][rows], as LAPACK stores matrices. */
ORTHON_API orthon_view orthon_column_major(void *data, int64_t type, int64_t device, int64_t batch,
                                           int64_t rows, int64_t columns);

/* A source of workspace, on the device of the call's arrays. `release` is called before the call returns,
 * so on a GPU it must take effect in stream order, as cudaFreeAsync does. */
typedef struct {
    void *(*allocate)(void *user, size_t bytes, int64_t device, void *stream); /* NULL if it fails */
    void (*release)(void *user, void *memory, int64_t device, void *stream);
    void *user;
} orthon_allocator;

/* The stages that routes are made of, in the order in which they run. */
typedef enum {
    ORTHON_STAGE_ALL = 0,
    ORTHON_STAGE_LOAD,
    ORTHON_STAGE_REDUCE,
    ORTHON_STAGE_SOLVE,
    ORTHON_STAGE_BACK_TRANSFORM
} orthon_stage;

/* What the errors of eigenvalues and singular values are small beside. Other operations ignore it. */
typedef enum {
    ORTHON_ACCURACY_NORM = 0, /* the norm of the matrix */
    ORTHON_ACCURACY_RELATIVE  /* each value itself, for a well-conditioned matrix with scaled columns, or a
                                 positive definite one scaled on both sides. This takes the route "jacobi" */
} orthon_accuracy;

/* Where host arrays may be solved. */
typedef enum {
    ORTHON_DEFAULT_PLACEMENT =
        0,           /* as orthon_set_placement says, or else ORTHON_PLACEMENT, or else by table */
    ORTHON_BY_TABLE, /* on the CPU, the GPUs or both, as the tuning tables say. Results repeat bit for bit */
    ORTHON_CPU_ONLY,
    ORTHON_DYNAMIC /* as by table, but those that share a batch take matrices until none is left */
} orthon_placement;

/* Called on the caller's thread between the rounds of a long call on a batch of host matrices.
 * Unless it returns 0 the call ends with ORTHON_CANCELLED, and only the first `done` matrices have results.
 */
typedef struct {
    int (*report)(void *user, int64_t done, int64_t total);
    void *user;
} orthon_progress;

/* How a call is run. Start from {0}, which means the same as passing NULL. The library only reads it. */
typedef struct {
    void *stream;      /* a cudaStream_t */
    const char *route; /* force this route */
    void *workspace;   /* on the device of the arrays; orthon_explain says how much a call needs */
    size_t workspace_bytes;
    orthon_allocator allocator; /* used when `workspace` is NULL */
    int threads;                /* at most so many CPU threads; 0 leaves it to orthon_set_threads */
    orthon_stage last_stage;    /* for profiling eigh, SVD and QR: stop after it, with outputs undefined */
    orthon_accuracy accuracy;
    orthon_placement placement;
    orthon_progress progress;
    void *reserved[5];
} orthon_context;

typedef enum { ORTHON_LOWER = 0, ORTHON_UPPER } orthon_triangle;

/* In all three decompositions, A is m x n and k = min(m, n). Values are a real batch x k x 1 view.
 * `info` is NULL, or has an element for each matrix and lies on the device of the arrays. */

/* A = V diag(values) V^H for a Hermitian A, of which only `triangle` is read. The values ascend.
 * `vectors` is n x n with an eigenvector in each column, or NULL for the values alone. */
ORTHON_API orthon_status orthon_eigh(const orthon_context *context, const orthon_view *a,
                                     orthon_triangle triangle, const orthon_view *values,
                                     const orthon_view *vectors, int32_t *info);

/* A = U diag(values) Vh. The values descend. `u` and `vh` are m x k and k x n (thin), m x m and n x n
 * (full), or both NULL for the values alone. */
ORTHON_API orthon_status orthon_svd(const orthon_context *context, const orthon_view *a, const orthon_view *u,
                                    const orthon_view *values, const orthon_view *vh, int32_t *info);

/* A = Q R, with R's diagonal real and non-negative. `q` and `r` are m x k and k x n (reduced), m x m and
 * m x n (complete), or NULL and k x n (R alone). */
ORTHON_API orthon_status orthon_qr(const orthon_context *context, const orthon_view *a, const orthon_view *q,
                                   const orthon_view *r, int32_t *info);

/* Parts of those results, with as many values as `values` has rows, and a vector for each or NULL. They are
 * the eigenvalues from number `first` on, counted from 0, and the largest singular values. */
ORTHON_API orthon_status orthon_partial_eigh(const orthon_context *context, const orthon_view *a,
                                             orthon_triangle triangle, int64_t first,
                                             const orthon_view *values, const orthon_view *vectors,
                                             int32_t *info);
ORTHON_API orthon_status orthon_partial_svd(const orthon_context *context, const orthon_view *a,
                                            const orthon_view *u, const orthon_view *values,
                                            const orthon_view *vh, int32_t *info);

/* In the linear systems, A is n x n, B and X are n x r, and all have the same batch. `pivots` is an array
 * [batch][n] on the device of the views: row j of A was exchanged with row pivots[j], for j = 1, ..., n in
 * turn and counted from 1, as in LAPACK. */

/* A = L L^H, or with ORTHON_UPPER A = U^H U, for a positive definite A of which only `triangle` is read. */
ORTHON_API orthon_status orthon_cholesky(const orthon_context *context, const orthon_view *a,
                                         orthon_triangle triangle, const orthon_view *factor, int32_t *info);

/* P A = L U with partial pivoting. `lu` gets U, and below it L without its unit diagonal. A singular matrix
 * has these factors too, with `info` at the first zero on U's diagonal. A may be m x n, and `pivots` is then
 * [batch][min(m, n)]. */
ORTHON_API orthon_status orthon_lu_factor(const orthon_context *context, const orthon_view *a,
                                          const orthon_view *lu, int32_t *pivots, int32_t *info);

/* A X = B from the results of those two. */
ORTHON_API orthon_status orthon_cholesky_solve(const orthon_context *context, const orthon_view *factor,
                                               orthon_triangle triangle, const orthon_view *b,
                                               const orthon_view *x, int32_t *info);
ORTHON_API orthon_status orthon_lu_solve(const orthon_context *context, const orthon_view *lu,
                                         const int32_t *pivots, const orthon_view *b, const orthon_view *x,
                                         int32_t *info);

/* A X = B, where A is zero outside `triangle`, and with `unit_diagonal` has ones on its diagonal. Entries
 * that are known in this way are not read. */
ORTHON_API orthon_status orthon_solve_triangular(const orthon_context *context, const orthon_view *a,
                                                 orthon_triangle triangle, int unit_diagonal,
                                                 const orthon_view *b, const orthon_view *x, int32_t *info);

/* A X = B, and the inverse of A. */
ORTHON_API orthon_status orthon_solve(const orthon_context *context, const orthon_view *a,
                                      const orthon_view *b, const orthon_view *x, int32_t *info);
ORTHON_API orthon_status orthon_inv(const orthon_context *context, const orthon_view *a,
                                    const orthon_view *inverse, int32_t *info);

/* det A, and the same as sign * exp(logabsdet). The results are batch x 1 x 1, and `logabsdet` is real. A
 * singular matrix is no failure: its determinant and sign are 0. */
ORTHON_API orthon_status orthon_det(const orthon_context *context, const orthon_view *a,
                                    const orthon_view *det, int32_t *info);
ORTHON_API orthon_status orthon_slogdet(const orthon_context *context, const orthon_view *a,
                                        const orthon_view *sign, const orthon_view *logabsdet, int32_t *info);

/* The functions below are built on decompositions. A is m x n, and k = min(m, n). */

/* (A + eps I)^p for a Hermitian A, of which only `triangle` is read. Unless p is an integer, eigenvalues of A
 * that are negative by at most sqrt(epsilon) of the largest count as zero, and others give an `info` of 1. */
ORTHON_API orthon_status orthon_hermitian_power(const orthon_context *context, const orthon_view *a,
                                                orthon_triangle triangle, double p, double eps,
                                                const orthon_view *power, int32_t *info);

/* A = U H. `u` is m x n with orthonormal columns or rows, and `h` is n x n and positive semidefinite, or
 * NULL. With `rotation`, for a real square A, U is the nearest of determinant 1, and H may have a negative
 * value. */
ORTHON_API orthon_status orthon_polar(const orthon_context *context, const orthon_view *a, int rotation,
                                      const orthon_view *u, const orthon_view *h, int32_t *info);

/* Singular values up to `atol`, or up to `rtol` times the largest, count as zero. A negative `rtol` stands
 * for max(m, n, 8) epsilon, in orthon_pinv at most 4 (1 + sqrt(max(m, n))). `inverse` is n x m. `ranks` is an
 * array like `info`, with -1 for a matrix that fails. */
ORTHON_API orthon_status orthon_pinv(const orthon_context *context, const orthon_view *a, double rtol,
                                     double atol, const orthon_view *inverse, int32_t *info);
ORTHON_API orthon_status orthon_matrix_rank(const orthon_context *context, const orthon_view *a, double rtol,
                                            double atol, int32_t *ranks, int32_t *info);

/* The n x r X of least norm among those that minimize |B - A X|. A negative `rtol` stands for
 * 4 (1 + sqrt(max(m, n))) epsilon, and leaves A its full rank if it has that with its columns scaled alike,
 * or its rows if m < n. `residuals` gets the squared norms of the columns of B - A X, and `values` the
 * singular values. Those are real, r x 1 and k x 1, or NULL, which for `values` saves much time. */
ORTHON_API orthon_status orthon_lstsq(const orthon_context *context, const orthon_view *a,
                                      const orthon_view *b, double rtol, const orthon_view *x,
                                      const orthon_view *residuals, int32_t *ranks, const orthon_view *values,
                                      int32_t *info);

/* A V = B V diag(values) with V^H B V = I, for a positive definite B, and otherwise as orthon_eigh. A
 * positive `info` is that of B's Cholesky factorization. */
ORTHON_API orthon_status orthon_generalized_eigh(const orthon_context *context, const orthon_view *a,
                                                 const orthon_view *b, orthon_triangle triangle,
                                                 const orthon_view *values, const orthon_view *vectors,
                                                 int32_t *info);

typedef enum {
    ORTHON_EIGH = 0,
    ORTHON_EIGVALSH,
    ORTHON_SVD_THIN,
    ORTHON_SVD_FULL,
    ORTHON_SVDVALS,
    ORTHON_QR_REDUCED,
    ORTHON_QR_COMPLETE,
    ORTHON_QR_R,
    ORTHON_CHOLESKY,
    ORTHON_LU_FACTOR,
    ORTHON_CHOLESKY_SOLVE,
    ORTHON_LU_SOLVE,
    ORTHON_SOLVE_TRIANGULAR,
    ORTHON_SOLVE,
    ORTHON_INV,
    ORTHON_DET,
    ORTHON_SLOGDET,
    ORTHON_HERMITIAN_POWER,
    ORTHON_POLAR,
    ORTHON_PINV,
    ORTHON_MATRIX_RANK,
    ORTHON_LSTSQ,
    ORTHON_GENERALIZED_EIGH,
    ORTHON_GENERALIZED_EIGVALSH,
    ORTHON_PARTIAL_EIGH,
    ORTHON_PARTIAL_SVD,
    ORTHON_PARTIAL_EIGVALSH,
    ORTHON_PARTIAL_SVDVALS
} orthon_operation;

enum { ORTHON_ORIGIN_BYTES = 512 };

typedef struct {
    const char *route;
    double seconds;
} orthon_runner_up;

/* What a call would do. Times are predictions, or 0 where there is none. */
typedef struct {
    const char *route;
    double seconds;
    size_t workspace_bytes; /* enough for any strides */
    int waits;              /* whether it waits for the GPU, and so cannot be captured in a graph */
    int runner_count;
    orthon_runner_up runners_up[8];   /* the other routes that take it, quickest first */
    char reason[768];                 /* what the route does, why it was chosen, and why others decline */
    char origin[ORTHON_ORIGIN_BYTES]; /* of the tuning table, and what is wrong with the user's if that is not
                                         used */
} orthon_plan;

/* Plans `operation` on matrices like `a`, whose data is not read and may be NULL. */
ORTHON_API orthon_status orthon_explain(const orthon_context *context, orthon_operation operation,
                                        const orthon_view *a, orthon_plan *plan);

/* The same with so many columns in B, or values in a part of a spectrum, where orthon_explain takes one. */
ORTHON_API orthon_status orthon_explain_solve(const orthon_context *context, orthon_operation operation,
                                              const orthon_view *a, int64_t right_hand_sides,
                                              orthon_plan *plan);

/* The name of route number `index` of `operation`, or NULL past the last. */
ORTHON_API const char *orthon_route_name(orthon_operation operation, int index);

/* Why this thread's latest failed call failed: the argument and the cause. */
ORTHON_API const char *orthon_message(void);

/* Caps the CPU threads of every later call whose context sets no cap. At first, and after a `threads` of 0 or
 * less, the environment variable ORTHON_NUM_THREADS does. */
ORTHON_API void orthon_set_threads(int threads);

/* The most CPU threads that such a call from this thread would use. */
ORTHON_API int orthon_threads(void);

/* Sets the placement of every later call whose context leaves it open. Returns the previous one. */
ORTHON_API orthon_placement orthon_set_placement(orthon_placement placement);

typedef struct {
    int64_t timings;
    double noisy_share; /* of the checks at which the machine was slower than at its best */
    char path[4096];    /* of the table */
    char summary[768];  /* all that in words */
} orthon_tuning_report;

/* Checks and times every route on ORTHON_HOST or a GPU, and writes that device's tuning table, which serves
 * the processes that start afterwards. The context's `threads` and `progress` apply. It takes a minute or
 * two. */
ORTHON_API orthon_status orthon_tune(const orthon_context *context, int64_t device, int is_thorough,
                                     orthon_tuning_report *report);

/* The least wall time of a few calls of eigh, SVD or QR on random matrices like `a`, whose data is not read.
 */
ORTHON_API orthon_status orthon_time(const orthon_context *context, orthon_operation operation,
                                     const orthon_view *a, double *seconds);

/* The number of GPUs; 0 without a driver, or in a library built without CUDA. */
ORTHON_API int orthon_gpu_count(void);

#ifdef __cplusplus
}
#endif
#endif
