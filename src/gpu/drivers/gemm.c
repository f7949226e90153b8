#include "gpu/drivers/gemm.h"

#include "core/view.h"
#include "gpu/products.h"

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

orthon_status gemm(const queue *q, orthon_view c, gemm_update update, factor a, factor b, void *memory)
{
    if (c.row_stride != 1) { /* Cᵀ = Bᵀ Aᵀ */
        const factor first = {view_transposed(b.view), b.is_conjugated};
        b = (factor){view_transposed(a.view), a.is_conjugated};
        a = first;
        c = view_transposed(c);
    }
    const product p = {.type = c.type,
                       .batch = c.batch,
                       .m = c.rows,
                       .n = c.columns,
                       .k = a.view.columns,
                       .a = operand_for(a.view, a.is_conjugated),
                       .b = operand_for(b.view, b.is_conjugated),
                       .c = operand_for(c, false),
                       .alpha = update == SUBTRACT ? -1 : 1,
                       .beta = update != SET_TO};
    return gpu_multiply(q, &p, memory);
}

orthon_status gemm_in_parts(const queue *q, orthon_view c, factor a, factor b, void *memory)
{
    enum { SHORT_SUM = 256, MAX_PARTS = 16 };
    const int64_t k = a.view.columns;
    const int64_t length = ROUND_UP(DIVIDE_UP(k, MIN(DIVIDE_UP(k, SHORT_SUM), MAX_PARTS)), PITCH_ELEMENTS);
    for (int64_t first = 0; first < k; first += length) {
        const int64_t count = MIN(length, k - first);
        const factor left = {view_block(a.view, 0, first, c.rows, count), a.is_conjugated};
        const factor right = {view_block(b.view, first, 0, count, c.columns), b.is_conjugated};
        TRY(gemm(q, c, first == 0 ? SET_TO : ADD, left, right, memory));
    }
    return ORTHON_OK;
}
