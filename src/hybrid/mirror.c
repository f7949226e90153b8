#include "hybrid/mirror.h"

#include <stdlib.h>

#include "core/view.h"

static int64_t matrix_bytes(const orthon_view *view)
{
    return view->rows * view->columns * element_bytes(view->type);
}

int64_t mirror_bytes(const problem *p)
{
    return matrix_bytes(&p->a) + matrix_bytes(&p->left) + matrix_bytes(&p->values) + matrix_bytes(&p->right);
}

bool is_mirrored_by_rows(const orthon_view *view)
{
    return llabs(view->column_stride) <= llabs(view->row_stride);
}

static orthon_view take_packed(arena *scratch, const orthon_view *like, int64_t device)
{
    void *memory = arena_take(scratch, like->batch * matrix_bytes(like));
    return (is_mirrored_by_rows(like) ? orthon_row_major : orthon_column_major)(
        memory, like->type, device, like->batch, like->rows, like->columns);
}

problem take_mirror(arena *scratch, const problem *p, int64_t device)
{
    problem there = *p;
    there.a = take_packed(scratch, &p->a, device);
    there.left = take_packed(scratch, &p->left, device);
    there.values = take_packed(scratch, &p->values, device);
    there.right = take_packed(scratch, &p->right, device);
    int32_t *info = arena_take(scratch, p->a.batch * (int64_t)sizeof *info); /* a workspace query has none */
    there.info = p->info ? info : nullptr;
    problem_normalize(&there, ORTHON_LOWER);
    return there;
}
