#include "gpu/drivers/gemm.h"

#include "core/view.h"
#include "gpu/stage_launchers.h"

factor plain(orthon_view view)
{
    return (factor){view, false};
}

factor adjoint_of(orthon_view view)
{
    return (factor){view_transposed(view), true};
}

void *gemm_take(arena *scratch)
{
    return arena_take(scratch, (int64_t)gpu_product_bytes());
}

static operand operand_for(orthon_view view, bool is_conjugated)
{
    if (view.row_stride == 1)
        return (operand){view.data, view.column_stride, view.batch_stride, AS_STORED};
    return (operand){view.data, view.row_stride, view.batch_stride, is_conjugated ? ADJOINT : TRANSPOSED};
}

static blas_product product_for(orthon_view c, gemm_update update, factor a, factor b)
{
    if (c.row_stride != 1) { /* Cᵀ = Bᵀ Aᵀ */
        const factor first = {view_transposed(b.view), b.is_conjugated};
        b = (factor){view_transposed(a.view), a.is_conjugated};
        a = first;
        c = view_transposed(c);
    }
    return (blas_product){.type = c.type,
                     .batch = c.batch,
                     .m = c.rows,
                     .n = c.columns,
                     .k = a.view.columns,
                     .a = operand_for(a.view, a.is_conjugated),
                     .b = operand_for(b.view, b.is_conjugated),
                     .c = operand_for(c, false),
                     .alpha = update == SUBTRACT ? -1 : 1,
                     .beta = update == SUBTRACT};
}

static bool is_aligned(const blas_product *p, operand x)
{
    return ((uintptr_t)x.data | (uintptr_t)((x.pitch | x.batch_stride) * element_bytes(p->type))) % 16 == 0;
}

/* The split product has large tiles, and must have enough of them. */
static bool is_split(const queue *q, const blas_product *p)
{
    enum { TILE = 128, LEAST_SIDE = 96, LEAST_TERMS = 64 };
    const int64_t parts = p->type == ORTHON_COMPLEX64 ? 2 : 1;
    const int64_t tiles = p->batch * DIVIDE_UP(p->m * parts, TILE) * DIVIDE_UP(p->n, TILE);
    return real_type(p->type) == ORTHON_FLOAT32 && MIN(p->m * parts, p->n) >= LEAST_SIDE && p->k * parts >= LEAST_TERMS &&
           3 * tiles >= q->gpu.multiprocessors && is_aligned(p, p->a) && is_aligned(p, p->b) && is_aligned(p, p->c);
}

/* With at most `longest` terms in each call. */
static orthon_status multiply(const queue *q, blas_product p, bool splits, int64_t longest, void *memory)
{
    const int64_t k = p.k;
    const int64_t length = ROUND_UP(DIVIDE_UP(k, DIVIDE_UP(k, longest)), WARP);
    const int64_t bytes = length * element_bytes(p.type);
    for (int64_t first = 0; first < k; first += length) {
        p.k = MIN(length, k - first);
        if (splits)
            TRY((p.type == ORTHON_FLOAT32 ? split_product_f32 : split_product_c64)(q, &p));
        else
            TRY(gpu_multiply(q, &p, memory));
        p.a.data = (char *)p.a.data + bytes * (p.a.form == AS_STORED ? p.a.pitch : 1);
        p.b.data = (char *)p.b.data + bytes * (p.b.form == AS_STORED ? 1 : p.b.pitch);
        p.beta = 1;
    }
    return ORTHON_OK;
}

orthon_status gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, void *memory)
{
    const blas_product p = product_for(c, update, a, b);
    const bool splits = is_split(q, &p);
    return multiply(q, p, splits, splits ? SPLIT_TERMS : p.k, memory);
}

orthon_status gemm_in_parts(const queue *q, orthon_view c, factor a, factor b, void *memory)
{
    enum { SHORT_SUM = 512 };
    const blas_product p = product_for(c, SET_TO, a, b);
    const bool splits = is_split(q, &p);
    return multiply(q, p, splits, splits ? SPLIT_TERMS : SHORT_SUM, memory);
}
