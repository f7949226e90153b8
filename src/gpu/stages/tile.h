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

/* The view of up to WARP × WARP entries of one matrix, from (row, column) on. */
INLINE orthon_view part_of(const orthon_view *view, int64_t index, int row, int column)
{
    orthon_view part = *view;
    part.data = matrix_at(view, index) + row * view->row_stride + column * view->column_stride;
    part.rows = MIN(view->rows - row, WARP);
    part.columns = MIN(view->columns - column, WARP);
    return part;
}

/* For kernels and their launchers alike. */
#define MAGNITUDE(stride) MAX(stride, -(stride))
#define rows_are_contiguous(view) (MAGNITUDE((view)->column_stride) <= MAGNITUDE((view)->row_stride))

typedef enum { INTO_TILE, OUT_OF_TILE } tile_transfer;

/* Moves the first `columns` columns. If lines are short, the team takes several at a time. */
INLINE void transfer(team t, tile s, const orthon_view *view, int first_column, int columns,
                     tile_transfer way)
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
    const int my_lines = (lines - first_line + lines_at_once - 1) >> trailing_zeros((uint32_t)lines_at_once);

    scalar *matrix = matrix_at(view, t.index) + first_column * view->column_stride;
    UNROLL_BY(1)
    for (int place = t.lane & (width - 1); place < length; place += width) {
        scalar *global = matrix + place * stride + first_line * line_stride;
        scalar *shared = s.at + (place * pitch + first_line * line_pitch);
        UNROLL_BY(8)
        for (int line = 0; line < my_lines; line++) {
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

/* Where lanes that each have a column find a matrix: in the view itself, if their accesses coalesce there,
 * and otherwise in a tile. */
typedef struct {
    scalar *at;
    int64_t row_stride, column_stride;
    bool is_open; /* a team past the end of the batch must not write to the view */
} column_window;

#define needs_tile(view) (!rows_are_contiguous(view))

INLINE scalar *window_entry(column_window w, int i, int j)
{
    return w.at + i * w.row_stride + j * w.column_stride;
}

/* The tile must be free. Each lane may write any entries, and then all call finish_writing. */
INLINE column_window open_for_writing(team t, const orthon_view *view, tile s)
{
    const column_window direct = {matrix_at(view, t.index), view->row_stride, view->column_stride, t.stores};
    const column_window staged = {s.at, s.row_pitch, s.column_pitch, true};
    return needs_tile(view) ? staged : direct;
}

INLINE void finish_writing(team t, const orthon_view *view, tile s)
{
    if (needs_tile(view))
        store_tile(t, s, view, 0, (int)view->columns);
}

INLINE column_window open_for_reading(team t, const orthon_view *view, tile s)
{
    if (needs_tile(view))
        load_tile(t, s, view);
    return open_for_writing(t, view, s);
}
