/* The load and store stages of a team for a row-major tile whose rows are aligned to packs, and that has as
 * many as the team has lanes. That number is a constant. */
#pragma once

#include "gpu/stages/tile.h"

INLINE pack pack_of(const scalar entries[PACK])
{
    pack packed;
    UNROLL
    for (int k = 0; k < PACK; k++)
        packed.at[k] = entries[k];
    return packed;
}

INLINE bool has_aligned_rows(const orthon_view *view)
{
    const uint64_t offsets =
        (uint64_t)(view->batch_stride | view->row_stride | view->columns) * sizeof(scalar);
    return view->column_stride == 1 && (offsets | (uintptr_t)view->data) % PACK_BYTES == 0;
}

/* As `transfer` for all columns, but a pack at a time where the view allows. */
INLINE void transfer_square(team t, tile s, const orthon_view *view, tile_transfer way)
{
    if (!has_aligned_rows(view)) {
        transfer(t, s, view, 0, (int)view->columns, way);
        return;
    }
    const int i = t.lane / (t.lanes / PACK);
    const int j = t.lane % (t.lanes / PACK) * PACK;
    const int rows = j < view->columns ? (int)view->rows - i : 0;
    scalar *global = matrix_at(view, t.index) + (i * view->row_stride + j);
    UNROLL
    for (int down = 0; down < t.lanes; down += PACK, global += PACK * view->row_stride) {
        pack *shared = (pack *)tile_entry(s, i + down, j);
        const pack entries = *shared;
        if (down < rows && way == INTO_TILE)
            start_copy(shared, global, PACK_BYTES);
        else if (down < rows)
            *(pack *)global = entries;
    }
}
