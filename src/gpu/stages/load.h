/* The load stage for square matrices, in two passes: one finds the magnitude, and one writes the scaled
 * matrix. A warp takes a tile at a time. If one block has the whole matrix, both are one launch. */
#pragma once

#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"

enum { MAX_WARPS = 4 };

typedef struct {
    uint32_t slots[MAX_WARPS];
    scalar tiles[MAX_WARPS][WARP * (WARP + 1)];
} block_memory;

typedef struct {
    load_job job;
    int parts; /* blocks for a matrix */
    bool measures, copies;
} arguments;

typedef struct {
    int row, column;
} corner;

/* The including file defines these: the tile that lies `count` after this one, in a matrix of n rows; the
 * entry at (i, j) of a tile that has been loaded, or zero outside the matrix; and what is written for a tile.
 */
INLINE corner later_tile(corner at, int count, int n);
INLINE scalar loaded_entry(const problem *p, tile s, corner at, int i, int j);
INLINE void write_scaled(const load_job *job, int64_t index, tile s, corner at, uint32_t magnitude);

INLINE void load_at(const problem *p, int64_t index, tile s, corner at)
{
    const orthon_view part = part_of(&p->a, index, at.row, at.column);
    warp_barrier();
    load_tile(whole_warp(), s, &part);
}

INLINE void load(const arguments *p)
{
    const load_job *job = &p->job;
    block_memory *memory = (block_memory *)shared_memory();
    const tile s = {memory->tiles[warp_index()], WARP + 1, 1};
    const int index = (int)block_index() / p->parts;
    const int part = (int)block_index() % p->parts;
    const int n = (int)job->matrix.rows;
    const int stride = p->parts * block_warps();
    const corner origin = {0, 0};
    const corner first = later_tile(origin, part * block_warps() + warp_index(), n);
    uint32_t *parts = job->parts + (ptrdiff_t)index * n;

    uint32_t magnitude = 0;
    for (corner at = first; p->measures && at.row < n; at = later_tile(at, stride, n)) {
        load_at(&job->p, index, s, at);
        UNROLL_BY(8)
        for (int k = 0; k < WARP; k++)
            magnitude = include_magnitude(magnitude, loaded_entry(&job->p, s, at, lane_index(), k));
    }
    for (int i = thread_index(); !p->measures && i < p->parts; i += block_threads())
        magnitude = MAX(magnitude, parts[i]);
    magnitude = block_max(magnitude, memory->slots);
    if (thread_index() == 0 && !p->copies)
        parts[part] = magnitude;
    if (!p->copies)
        return;

    if (thread_index() == 0 && part == 0) {
        job->magnitudes[index] = magnitude;
        if (job->p.info)
            job->p.info[index] = info_for_magnitude(magnitude);
    }
    const bool has_tile_still = p->measures && later_tile(first, stride, n).row >= n;
    for (corner at = first; at.row < n; at = later_tile(at, stride, n)) {
        if (!has_tile_still)
            load_at(&job->p, index, s, at);
        write_scaled(job, index, s, at, magnitude);
    }
}

KERNEL(load_kernel, load, arguments, MAX_WARPS *WARP, 4);

static orthon_status launch_load(const queue *q, const load_job *job, int64_t tiles)
{
    const int warps = (int)MIN(tiles, MAX_WARPS);
    const int64_t filling = DIVIDE_UP((int64_t)4 * q->gpu.multiprocessors, job->matrix.batch);
    const int parts = (int)MIN(MIN(DIVIDE_UP(tiles, warps), filling), job->matrix.rows);
    const size_t bytes = offsetof(block_memory, tiles) + (size_t)warps * WARP * (WARP + 1) * sizeof(scalar);
    const launch_shape shape = independent_blocks(job->matrix.batch * parts, warps, bytes);
    const arguments measuring = {*job, parts, true, parts == 1};
    const arguments copying = {*job, parts, false, true};
    TRY(gpu_launch(q, &load_kernel, shape, &measuring));
    return parts == 1 ? ORTHON_OK : gpu_launch(q, &load_kernel, shape, &copying);
}
