/* Products by cuBLAS, which is loaded at its first use, so that the library loads without it. */
#include "gpu/products.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "core/status.h"
#include "core/view.h"

#define QUOTED_AS_IS(text) #text
#define QUOTED(text) QUOTED_AS_IS(text)
#define LIBRARY "libcublas.so." QUOTED(CUBLAS_VER_MAJOR)

/* With scratch memory of the call's own, results do not depend on what other streams do. */
enum { SCRATCH_BYTES = 8 << 20 };

static struct {
    typeof(cublasCreate) *create;
    typeof(cublasSetStream) *set_stream;
    typeof(cublasSetWorkspace) *set_workspace;
    typeof(cublasGemmStridedBatchedEx_64) *multiply;
    typeof(cublasDsyrk_64) *real_gram;
    typeof(cublasZherk_64) *complex_gram;
    typeof(cublasGetStatusString) *describe;
} cublas;

/* A handle serves one thread at a time, and is then kept for the next. */
typedef struct handle {
    cublasHandle_t cublas;
    int64_t device;
    struct handle *next;
} handle;

static handle *idle;
static pthread_mutex_t idle_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    if (!library)
        return;
    cublas.create = dlsym(library, QUOTED(cublasCreate));
    cublas.set_stream = dlsym(library, QUOTED(cublasSetStream));
    cublas.set_workspace = dlsym(library, QUOTED(cublasSetWorkspace));
    cublas.multiply = dlsym(library, QUOTED(cublasGemmStridedBatchedEx_64));
    cublas.real_gram = dlsym(library, QUOTED(cublasDsyrk_64));
    cublas.complex_gram = dlsym(library, QUOTED(cublasZherk_64));
    cublas.describe = dlsym(library, QUOTED(cublasGetStatusString));
}

const char *gpu_products_obstacle(void)
{
    pthread_once(&loaded, load);
    return cublas.multiply ? nullptr : "it needs cuBLAS, and " LIBRARY " could not be loaded";
}

size_t gpu_product_bytes(void)
{
    return SCRATCH_BYTES;
}

static orthon_status check(cublasStatus_t status, const char *action)
{
    if (status == CUBLAS_STATUS_SUCCESS)
        return ORTHON_OK;
    return FAIL(status == CUBLAS_STATUS_ALLOC_FAILED ? ORTHON_OUT_OF_MEMORY : ORTHON_GPU_ERROR,
                "cuBLAS could not %s: %s", action, cublas.describe(status));
}

static orthon_status take_handle(int64_t device, handle **taken)
{
    pthread_mutex_lock(&idle_lock);
    handle **link = &idle;
    while (*link && (*link)->device != device)
        link = &(*link)->next;
    handle *h = *taken = *link;
    if (h)
        *link = h->next;
    pthread_mutex_unlock(&idle_lock);
    if (h)
        return ORTHON_OK;

    h = *taken = malloc(sizeof *h);
    if (!h)
        return FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate a cuBLAS handle");
    h->device = device;

    /* Making a handle is harmless during a graph capture, but CUDA allows it only in the relaxed mode. */
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    cudaThreadExchangeStreamCaptureMode(&mode);
    const orthon_status status = check(cublas.create(&h->cublas), "start");
    cudaThreadExchangeStreamCaptureMode(&mode);
    if (status != ORTHON_OK)
        free(h);
    return status;
}

static void return_handle(handle *h)
{
    pthread_mutex_lock(&idle_lock);
    h->next = idle;
    idle = h;
    pthread_mutex_unlock(&idle_lock);
}

static orthon_status multiply_gram(cublasHandle_t h, const blas_product *p)
{
    const double alpha = p->alpha;
    const double beta = p->beta;
    for (int64_t index = 0; index < p->batch; index++) {
        const void *b = (char *)p->b.data + index * p->b.batch_stride * element_bytes(p->type);
        void *c = (char *)p->c.data + index * p->c.batch_stride * element_bytes(p->type);
        TRY(check(p->type == ORTHON_FLOAT64
                      ? cublas.real_gram(h, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_T, p->n, p->k, &alpha, b,
                                         p->b.pitch, &beta, c, p->c.pitch)
                      : cublas.complex_gram(h, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_C, p->n, p->k, &alpha, b,
                                            p->b.pitch, &beta, c, p->c.pitch),
                  "multiply"));
    }
    return ORTHON_OK;
}

static orthon_status multiply(cublasHandle_t h, const queue *q, const blas_product *p, void *scratch)
{
    static const cudaDataType types[TYPE_COUNT] = {CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F};
    static const cublasOperation_t forms[] = {CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C};
    const cudaDataType type = types[p->type];
    const bool is_double = real_type(p->type) == ORTHON_FLOAT64;
    const float floats[][2] = {{(float)p->alpha, 0}, {(float)p->beta, 0}};
    const double doubles[][2] = {{p->alpha, 0}, {p->beta, 0}};
    const void *alpha = is_double ? (const void *)doubles[0] : floats[0];
    const void *beta = is_double ? (const void *)doubles[1] : floats[1];

    /* Pedantic, so that no environment variable can turn float32 into TF32. */
    const cublasComputeType_t precision = is_double ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F_PEDANTIC;
    TRY(check(cublas.set_stream(h, q->stream), "take the stream"));
    TRY(check(cublas.set_workspace(h, scratch, SCRATCH_BYTES), "take its workspace"));
    if (p->is_gram)
        return multiply_gram(h, p);
    return check(cublas.multiply(h, forms[p->a.form], forms[p->b.form], p->m, p->n, p->k, alpha, p->a.data,
                                 type, p->a.pitch, p->a.batch_stride, p->b.data, type, p->b.pitch,
                                 p->b.batch_stride, beta, p->c.data, type, p->c.pitch, p->c.batch_stride,
                                 p->batch, precision, CUBLAS_GEMM_DEFAULT),
                 "multiply");
}

orthon_status gpu_multiply(const queue *q, const blas_product *p, void *scratch)
{
    handle *h = nullptr;
    TRY(take_handle(q->device, &h));
    const orthon_status status = multiply(h->cublas, q, p, scratch);
    return_handle(h);
    return status;
}
