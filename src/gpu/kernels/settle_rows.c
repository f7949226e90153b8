/* What follows relay_lu.c: the rows of L go to their places in the panel, and the rows beside the panel make
 * the same exchanges. The first blocks of a matrix each have a strip of columns beside the panel, and the
 * others a few rows of L. */
#include "gpu/stages/block.h"
#include "gpu/system_launchers.h"

enum { WARPS = 16, STRIP_BYTES = 64 << 10 };

typedef struct {
    lu_panel job;
    int strip_bits, strips, blocks; /* the last for a matrix */
} arguments;

/* The rows that end on top wait in shared memory, while those that leave it take their places. */
INLINE void exchange_rows(const arguments *p, int64_t index, int strip)
{
    enum { AT_ONCE = 8 };
    const lu_panel *job = &p->job;
    const int across = 1 << p->strip_bits;
    const int down = block_threads() >> p->strip_bits;
    const int beside = strip * across + (thread_index() & (across - 1));
    const int c = beside < job->first ? beside : beside + job->count;
    const int end = c < job->a.columns ? job->count : 0;
    const int first = thread_index() >> p->strip_bits;
    const int64_t stride = job->a.row_stride;
    const int32_t *sources = job->sources + index * (job->a.rows - job->first);
    const int32_t *targets = job->targets + index * job->count;
    scalar *column = matrix_at(&job->a, index) + (job->first * stride + c);
    scalar *waiting = (scalar *)shared_memory() + (thread_index() & (across - 1));
    UNROLL_BY(8)
    for (int i = first; i < end; i += down)
        start_copy(waiting + (ptrdiff_t)(i * across), column + sources[i] * stride, sizeof(scalar));
    finish_copies();
    block_barrier();
    UNROLL_BY(1)
    for (int top = first; top < end; top += AT_ONCE * down) {
        scalar leaving[AT_ONCE];
        int places[AT_ONCE];
        UNROLL
        for (int k = 0; k < AT_ONCE; k++) {
            const int i = MIN(top + k * down, end - 1);
            places[k] = targets[i];
            leaving[k] = top + k * down < end ? column[i * stride] : zero();
        }
        UNROLL
        for (int k = 0; k < AT_ONCE; k++) {
            const int i = top + k * down;
            if (i < end && places[k] >= job->count)
                column[places[k] * stride] = leaving[k];
            if (i < end)
                column[i * stride] = waiting[(ptrdiff_t)(i * across)];
        }
    }
}

/* A warp has a row. */
INLINE void place_l(const lu_panel *job, int64_t index, int i)
{
    const lu_layout *layout = &job->layout;
    const int rows = (int)job->a.rows - job->first;
    if (i >= rows)
        return;
    const int row = job->sources[index * rows + i];
    const int thread = row / layout->depth;
    const int slot = (thread / layout->workers * layout->depth + row % layout->depth) * layout->workers +
                     thread % layout->workers;
    const pack *from =
        (const pack *)job->l + (index * (ROUND_UP(job->count, 4) / PACK) * layout->slots + slot);
    scalar *to = matrix_at(&job->a, index) + ((job->first + i) * job->a.row_stride + job->first);
    const int end = MIN(i, job->count);
    UNROLL_BY(4)
    for (int c = lane_index(); c < end / PACK; c += WARP)
        ((pack *)to)[c] = from[(int64_t)c * layout->slots];
    if (lane_index() < end % PACK)
        to[end / PACK * PACK + lane_index()] = from[(int64_t)(end / PACK) * layout->slots].at[lane_index()];
}

INLINE void settle(const arguments *p)
{
    const int64_t index = (uint32_t)block_index() / (uint32_t)p->blocks;
    const int number = (int)(block_index() - index * p->blocks);
    if (number < p->strips)
        exchange_rows(p, index, number);
    else
        place_l(&p->job, index, (number - p->strips) * WARPS + warp_index());
}

KERNEL(settling_kernel, settle, arguments, WARPS *WARP, 2);

orthon_status TYPED(settle_rows)(const queue *q, const lu_panel *job)
{
    const int64_t beside = job->a.columns - job->count;
    const size_t column_bytes = beside ? sizeof(scalar) * (size_t)job->count : 0;
    arguments p = {*job, bits_for(MIN(beside, WARP)), 0, 0};
    while (p.strip_bits > 0 && column_bytes << p.strip_bits > STRIP_BYTES)
        p.strip_bits--;
    p.strips = (int)DIVIDE_UP(beside, 1 << p.strip_bits);
    p.blocks = p.strips + (int)DIVIDE_UP(job->a.rows - job->first, WARPS);
    return gpu_launch(q, &settling_kernel,
                      independent_blocks(job->a.batch * p.blocks, WARPS, column_bytes << p.strip_bits), &p);
}
