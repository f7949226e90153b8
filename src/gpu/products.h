/* Plain matrix products on the GPU, in BLAS's form. They are cuBLAS's (cuda/products.c), or the emulator's.
 */
#pragma once

#include "core/queue.h"

typedef enum { AS_STORED, TRANSPOSED, ADJOINT } operand_form;

/* Column-major matrices. */
typedef struct {
    void *data;
    int64_t pitch, batch_stride;
    operand_form form;
} operand;

/* C = alpha A B + beta C, where C is m × n. With beta = 0 it is not read. */
typedef struct {
    int64_t type, batch, m, n, k;
    operand a, b, c;
    int alpha, beta;
    bool is_gram; /* in double precision: A is the ADJOINT of B, and only C's upper triangle is made */
} blas_product;

/* Why there are no products, or null. The first call loads cuBLAS. */
const char *gpu_products_obstacle(void);

/* The scratch memory that a product needs. */
size_t gpu_product_bytes(void);

orthon_status gpu_multiply(const queue *q, const blas_product *p, void *scratch);
