/* The emulated GPU's products are the CPU's BLAS. */
#include "gpu/products.h"

#include "core/status.h"
#include "core/view.h"
#include "cpu/blas.h"
#include "emulator.h"

typedef void gemm_routine(const char *form_a, const char *form_b, const lapack_int *m, const lapack_int *n,
                          const lapack_int *k, const void *alpha, const void *a, const lapack_int *lda,
                          const void *b, const lapack_int *ldb, const void *beta, void *c,
                          const lapack_int *ldc, size_t, size_t);
gemm_routine FORTRAN_NAME(sgemm), FORTRAN_NAME(dgemm), FORTRAN_NAME(cgemm), FORTRAN_NAME(zgemm);

const char *gpu_products_obstacle(void)
{
    return emulator.lacks_products ? "it needs cuBLAS" : nullptr;
}

size_t gpu_product_bytes(void)
{
    return 0;
}

static void *member(const blas_product *p, operand x, int64_t index)
{
    return (char *)x.data + index * x.batch_stride * element_bytes(p->type);
}

orthon_status gpu_multiply(const queue *, const blas_product *p, void *)
{
    static gemm_routine *const routines[TYPE_COUNT] = {FORTRAN_NAME(sgemm), FORTRAN_NAME(dgemm),
                                                       FORTRAN_NAME(cgemm), FORTRAN_NAME(zgemm)};
    static const char forms[] = "NTC";
    if (emulator.lacks_products)
        return FAIL(ORTHON_GPU_ERROR, "a product was asked for without cuBLAS");
    if (p->a.pitch < (p->a.form == AS_STORED ? p->m : p->k) ||
        p->b.pitch < (p->b.form == AS_STORED ? p->k : p->n) || p->c.pitch < p->m)
        return FAIL(ORTHON_GPU_ERROR, "cuBLAS would refuse a pitch that is shorter than a column");
    const bool is_double = real_type(p->type) == ORTHON_FLOAT64;
    const float floats[][2] = {{(float)p->alpha, 0}, {(float)p->beta, 0}};
    const double doubles[][2] = {{p->alpha, 0}, {p->beta, 0}};
    const lapack_int sizes[] = {(lapack_int)p->m, (lapack_int)p->n, (lapack_int)p->k};
    const lapack_int pitches[] = {(lapack_int)p->a.pitch, (lapack_int)p->b.pitch, (lapack_int)p->c.pitch};
    if (p->is_gram &&
        !(is_double && p->a.form == ADJOINT && p->b.form == AS_STORED && p->a.data == p->b.data))
        return FAIL(ORTHON_GPU_ERROR, "cuBLAS would make another Gram matrix");
    for (int64_t i = 0; i < p->batch; i++)
        routines[p->type](&forms[p->a.form], &forms[p->b.form], &sizes[0], &sizes[1], &sizes[2],
                          is_double ? (const void *)doubles[0] : floats[0], member(p, p->a, i), &pitches[0],
                          member(p, p->b, i), &pitches[1], is_double ? (const void *)doubles[1] : floats[1],
                          member(p, p->c, i), &pitches[2], 1, 1);
    return ORTHON_OK;
}
