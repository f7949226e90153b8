/* Orthon: eigh, SVD and QR of batches of dense matrices, on the CPU and on NVIDIA GPUs.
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
    ORTHON_GPU_ERROR
} orthon_status;

/* What became of one matrix. Unless it is ORTHON_INFO_OK, all results for that matrix are NaN. */
enum { ORTHON_INFO_OK = 0, ORTHON_INFO_NOT_FINITE = -1, ORTHON_INFO_NOT_CONVERGED = -2 };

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

/* How a call is run. Start from {0}, which means the same as passing NULL. The library only reads it. */
typedef struct {
    void *stream;      /* a cudaStream_t */
    const char *route; /* force this route */
    void *workspace;   /* on the device of the arrays; orthon_explain says how much a call needs */
    size_t workspace_bytes;
    orthon_allocator allocator; /* used when `workspace` is NULL */
    int threads;                /* at most so many CPU threads; 0 leaves it to orthon_set_threads */
    orthon_stage last_stage;    /* for profiling: stop after this stage, with the outputs undefined */
    orthon_accuracy accuracy;
    void *reserved[7];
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

typedef enum {
    ORTHON_EIGH = 0,
    ORTHON_EIGVALSH,
    ORTHON_SVD_THIN,
    ORTHON_SVD_FULL,
    ORTHON_SVDVALS,
    ORTHON_QR_REDUCED,
    ORTHON_QR_COMPLETE,
    ORTHON_QR_R
} orthon_operation;

/* What a call would do. */
typedef struct {
    const char *route;
    size_t workspace_bytes; /* enough for any strides */
    int waits;              /* whether it waits for the GPU, and so cannot be captured in a graph */
    char reason[512];       /* what the route does, and why those before it were passed over */
} orthon_plan;

/* Plans `operation` on matrices like `a`, whose data is not read and may be NULL. */
ORTHON_API orthon_status orthon_explain(const orthon_context *context, orthon_operation operation,
                                        const orthon_view *a, orthon_plan *plan);

/* The name of route number `index` of `operation`, or NULL past the last. */
ORTHON_API const char *orthon_route_name(orthon_operation operation, int index);

/* Why this thread's latest failed call failed: the argument and the cause. */
ORTHON_API const char *orthon_message(void);

/* Caps the CPU threads of every later call whose context sets no cap. At first, and after a `threads` of 0 or
 * less, the environment variable ORTHON_NUM_THREADS does. */
ORTHON_API void orthon_set_threads(int threads);

/* The most CPU threads that such a call from this thread would use. */
ORTHON_API int orthon_threads(void);

/* The number of GPUs; 0 without a driver, or in a library built without CUDA. */
ORTHON_API int orthon_gpu_count(void);

#ifdef __cplusplus
}
#endif
#endif
