#include "core/problem.h"

#include "core/view.h"

/* Enough to fill a GPU. The emulator's build lowers it, so that small batches have several chunks. */
#ifndef CHUNK_BYTES
#define CHUNK_BYTES ((int64_t)64 << 20)
#endif

decomposition decomposition_of(orthon_operation operation)
{
    return operation <= ORTHON_EIGVALSH ? EIGH : operation <= ORTHON_SVDVALS ? SVD : QR;
}

static orthon_view output(const orthon_view *a, bool wanted, int64_t type, int64_t rows, int64_t columns)
{
    return orthon_row_major(nullptr, type, a->device, a->batch, wanted ? rows : 0, wanted ? columns : 0);
}

problem problem_for(orthon_operation operation, const orthon_view *a)
{
    const int64_t m = a->rows;
    const int64_t n = a->columns;
    const int64_t k = MIN(m, n);
    const decomposition kind = decomposition_of(operation);
    const bool vectors =
        operation != ORTHON_EIGVALSH && operation != ORTHON_SVDVALS && operation != ORTHON_QR_R;
    const bool square_left = operation == ORTHON_SVD_FULL || operation == ORTHON_QR_COMPLETE;
    const int64_t right_rows = operation == ORTHON_SVD_FULL ? n : operation == ORTHON_QR_COMPLETE ? m : k;
    return (problem){
        .kind = kind,
        .wants_vectors = vectors,
        .last_stage = STAGE_STORE,
        .a = *a,
        .left = output(a, vectors, a->type, m, square_left ? m : k),
        .values = output(a, kind != QR, real_type(a->type), k, 1),
        .right = output(a, kind == QR || (kind == SVD && vectors), a->type, right_rows, n),
    };
}

void tame_unused_strides(orthon_view *view)
{
    const bool empty = view_is_empty(view);
    if (empty || view->batch == 1)
        view->batch_stride = 0;
    if (empty || view->rows == 1)
        view->row_stride = INT32_MAX;
    if (empty || view->columns == 1)
        view->column_stride = INT32_MAX;
}

void problem_normalize(problem *p, orthon_triangle triangle)
{
    tame_unused_strides(&p->a);
    tame_unused_strides(&p->left);
    tame_unused_strides(&p->values);
    tame_unused_strides(&p->right);
    if (p->kind == SYSTEM && MIN(p->a.rows, p->a.columns) == 0)
        p->a.rows = p->a.columns = p->right.rows = p->right.columns = 0;
    if (p->kind == EIGH && triangle == ORTHON_UPPER) {
        /* The upper triangle of A is the lower one of Aᵀ = conj(A). */
        p->a = view_transposed(p->a);
        p->conjugated = true;
    }
    if (p->kind == SVD && p->a.rows < p->a.columns) {
        /* Aᵀ = Vhᵀ Σ Uᵀ. */
        const orthon_view u = p->left;
        p->a = view_transposed(p->a);
        p->left = view_transposed(p->right);
        p->right = view_transposed(u);
    }
}

problem problem_slice(const problem *p, int64_t first, int64_t count)
{
    problem slice = *p;
    slice.a = view_slice(p->a, first, count);
    slice.left = view_slice(p->left, first, count);
    slice.values = view_slice(p->values, first, count);
    slice.right = view_slice(p->right, first, count);
    slice.info = p->info ? p->info + first : nullptr;
    return slice;
}

int64_t matrices_in_chunk(const problem *p, int64_t bytes)
{
    return MAX(1, MIN(p->a.batch, CHUNK_BYTES / bytes));
}

int64_t even_chunk(const problem *p, int64_t bytes)
{
    const int64_t batch = MAX(p->a.batch, 1);
    return DIVIDE_UP(batch, DIVIDE_UP(batch, matrices_in_chunk(p, bytes)));
}

problem first_chunk(const problem *p, int64_t count)
{
    problem chunk = *p;
    chunk.a.batch = chunk.left.batch = chunk.values.batch = chunk.right.batch = count;
    return chunk;
}

problem last_chunk(const problem *p, int64_t count)
{
    return first_chunk(p, (MAX(p->a.batch, 1) - 1) % count + 1);
}

orthon_view problem_info_view(const problem *p)
{
    return orthon_row_major(p->info, ORTHON_FLOAT32, p->a.device, p->a.batch, p->info ? 1 : 0, 1);
}
