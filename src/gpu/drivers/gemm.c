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
                       .beta = update == SUBTRACT};
    return gpu_multiply(q, &p, memory);
}
