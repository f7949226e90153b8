/* The load and store stages of a team: between one matrix of a view and a tile in shared memory. The lanes go
 * along whichever axis of the view has the smaller stride, so that their accesses coalesce. */
#pragma once

#include "gpu/stages/team.h"

typedef struct {
    scalar *at;
    int row_pitch, column_pitch;
} tile;

INLINE scalar *tile_entry(tile s, int i, int j)
{
    return s.at + (i * s.row_pitch + j * s.column_pitch);
}

INLINE bool rows_are_contiguous(const orthon_view *view)
{
    const int64_t along = view->column_stride;
    const int64_t across = view->row_stride;
    return MAX(along, -along) <= MAX(across, -across);
}

typedef enum { INTO_TILE, OUT_OF_TILE } direction;

/* Moves the first `columns` columns. If lines are short, the team takes several at a time. */
INLINE void transfer(team t, tile s, const orthon_view *view, int first_column, int columns, direction way)
{
    const bool by_rows = rows_are_contiguous(view);
    const int length = by_rows ? columns : (int)view->rows;
    const int lines = by_rows ? (int)view->rows : columns;
    const int64_t stride = by_rows ? view->column_stride : view->row_stride;
    const int64_t line_stride = by_rows ? view->row_stride : view->column_stride;
    const int pitch = by_rows ? s.column_pitch : s.row_pitch;
    const int line_pitch = by_rows ? s.row_pitch : s.column_pitch;

    int width = t.lanes;
    int lines_at_once = 1;
    for (; width > 1 && width >= 2 * length; width /= 2)
        lines_at_once *= 2;
    const int first_line = t.lane >> trailing_zeros((uint32_t)width);

    scalar *matrix = matrix_at(view, t.index) + first_column * view->column_stride;
    UNROLL_BY(1)
    for (int place = t.lane & (width - 1); place < length; place += width) {
        scalar *global = matrix + place * stride + first_line * line_stride;
        scalar *shared = s.at + (place * pitch + first_line * line_pitch);
        UNROLL_BY(4)
        for (int line = first_line; line < lines; line += lines_at_once) {
            if (way == INTO_TILE)
                start_copy(shared, global, sizeof(scalar));
            else
                *global = *shared;
            global += lines_at_once * line_stride;
            shared += (ptrdiff_t)(lines_at_once * line_pitch);
        }
    }
}

/* Afterwards every lane may read the whole tile. */
INLINE void load_tile(team t, tile s, const orthon_view *view)
{
    transfer(t, s, view, 0, (int)view->columns, INTO_TILE);
    finish_copies();
    warp_barrier();
}

/* Stores what the lanes have written to the tile as `columns` columns from `first_column` on. Afterwards they
 * may write to it again. */
INLINE void store_tile(team t, tile s, const orthon_view *view, int first_column, int columns)
{
    warp_barrier();
    if (t.stores)
        transfer(t, s, view, first_column, columns, OUT_OF_TILE);
    warp_barrier();
}
