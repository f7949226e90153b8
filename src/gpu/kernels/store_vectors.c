/* The store stage for vectors. A block has a vector in each lane, and its warps take tiles of rows in turn:
 * once for the largest entry, once for the leading one (sign_rule.h), and once to store them. */
#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "gpu/stages/tile.h"
#include "math/sign_rule.h"

enum { MAX_WARPS = 16, TILE_BYTES = sizeof(scalar) * WARP * (WARP + 1) };

/* A tile for each warp follows it, if the target needs them. */
typedef struct {
    alignas(PACK_BYTES) real largest[MAX_WARPS][WARP];
    int leaders[MAX_WARPS][WARP];
} block_memory;

/* A lane's vector. Past the last, lanes and rows repeat it. */
typedef struct {
    const scalar *at;
    int64_t pitch;
    int length;
} vector;

INLINE scalar entry_of(vector v, int i)
{
    return v.at[MIN(i, v.length - 1) * v.pitch];
}

INLINE real largest_square(vector v, block_memory *memory)
{
    real largest = 0;
    for (int top = warp_index() * WARP; top < v.length; top += block_threads()) {
        UNROLL_BY(16)
        for (int i = 0; i < WARP; i++)
            largest = larger(largest, abs2(entry_of(v, top + i)));
    }
    memory->largest[warp_index()][lane_index()] = largest;
    block_barrier();
    for (int w = 0; w < block_warps(); w++)
        largest = larger(largest, memory->largest[w][lane_index()]);
    return largest;
}

INLINE int leading_row(vector v, block_memory *memory)
{
    const real largest = largest_square(v, memory);
    const bool has_candidate = memory->largest[warp_index()][lane_index()] >= largest / 2;
    int leader = v.length - 1;
    for (int top = warp_index() * WARP; has_candidate && top < v.length; top += block_threads()) {
        UNROLL_BY(16)
        for (int i = 0; i < WARP; i++)
            leader = can_lead(entry_of(v, top + i), largest) ? MIN(leader, top + i) : leader;
    }
    memory->leaders[warp_index()][lane_index()] = leader;
    block_barrier();
    for (int w = 0; w < block_warps(); w++)
        leader = MIN(leader, memory->leaders[w][lane_index()]);
    return leader;
}

INLINE void store(const store_job *p)
{
    block_memory *memory = (block_memory *)shared_memory();
    const int columns = (int)p->target.columns;
    const int index = (int)block_index() / DIVIDE_UP(columns, WARP);
    const int first = (int)block_index() % DIVIDE_UP(columns, WARP) * WARP;
    const int column = MIN(first + lane_index(), columns - 1);
    const vector v = {matrix_at(&p->source, index) + column, p->source.row_stride, (int)p->target.rows};
    const int leader = p->pair.follows ? -1 : leading_row(v, memory);
    scalar *phases = (scalar *)p->pair.phases;
    const real poison = unless_failed(info_for_magnitude(p->magnitudes[index]), 1);
    const scalar factor = p->pair.follows ? conjugate(phases[index * columns + column])
                                          : scale(poison, conjugate(phase_of(entry_of(v, leader))));
    if (phases && !p->pair.follows && first + thread_index() == column)
        phases[index * columns + column] = factor;

    const tile s = {(scalar *)((char *)(memory + 1) + (ptrdiff_t)warp_index() * TILE_BYTES), WARP + 1, 1};
    for (int top = warp_index() * WARP; top < v.length; top += block_threads()) {
        const orthon_view part = part_of(&p->target, index, top, first);
        const column_window target = open_for_writing(whole_warp(), &part, s);
        const int rows = lane_index() < part.columns ? (int)part.rows : 0;
        UNROLL_BY(1)
        for (int group = 0; group < rows; group += WARP / 2) {
            scalar x[WARP / 2];
            UNROLL
            for (int i = 0; i < WARP / 2; i++)
                x[i] = mul(factor, entry_of(v, top + group + i));
            UNROLL
            for (int i = 0; i < WARP / 2; i++)
                if (group + i < rows)
                    *window_entry(target, group + i, lane_index()) =
                        choose(top + group + i == leader, from_real(real_part(x[i])), x[i]);
        }
        finish_writing(whole_warp(), &part, s);
    }
}

KERNEL(store_kernel, store, store_job, MAX_WARPS *WARP, 1);

orthon_status TYPED(store_vectors)(const queue *q, const store_job *job)
{
    const size_t tile_bytes = needs_tile(&job->target) ? TILE_BYTES : 0;
    const int64_t fitting = (int64_t)((q->gpu.shared_bytes - sizeof(block_memory)) / MAX(tile_bytes, 1));
    const int warps = (int)MIN(MIN(DIVIDE_UP(job->target.rows, WARP), fitting), MAX_WARPS);
    const int64_t blocks = job->target.batch * DIVIDE_UP(job->target.columns, WARP);
    return gpu_launch(q, &store_kernel,
                      independent_blocks(blocks, warps, sizeof(block_memory) + (size_t)warps * tile_bytes),
                      job);
}
