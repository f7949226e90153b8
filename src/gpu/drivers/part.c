#include "gpu/drivers/part.h"

#include <stdlib.h>

#include "core/status.h"
#include "core/view.h"

size_t plan_part(const queue *q, part *of, arena scratch)
{
    problem_normalize(&of->p, ORTHON_LOWER);
    if (route_choose(q, &of->p, nullptr, &of->by) != ORTHON_OK || of->by->waits)
        of->by = nullptr;
    of->scratch = scratch;
    return scratch.used + (of->by ? route_bytes(of->by, q, &of->p) : 0);
}

orthon_status run_part(const queue *q, part of)
{
    return of.by ? route_run(of.by, q, &of.p, of.scratch)
                 : FAIL(ORTHON_BAD_ROUTE, "no route on the GPU takes a part of the problem for a");
}

orthon_view take_like(arena *scratch, const orthon_view *like, int64_t type, int64_t rows, int64_t columns)
{
    if (columns < PITCH_ELEMENTS) /* such rows would be mostly padding */
        return arena_take_matrices(scratch, type, like->device, like->batch, rows, columns);
    arena turned = *scratch;
    const orthon_view by_rows =
        view_transposed(arena_take_matrices(&turned, type, like->device, like->batch, columns, rows));
    const orthon_view by_columns =
        arena_take_matrices(scratch, type, like->device, like->batch, rows, columns);
    scratch->used = MAX(scratch->used, turned.used);
    return llabs(like->row_stride) < llabs(like->column_stride) ? by_columns : by_rows;
}
