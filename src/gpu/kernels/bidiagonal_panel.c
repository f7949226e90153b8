/* Steps of Householder bidiagonalization of a matrix that is too large for the chip (deferred_lines.h). The
 * halves of a step have a barrier between them:
 *  - A block takes a batch of its rows at a time, multiplies them by x and reflects them. That gives their
 *    entries of the pivot column, by which it multiplies the same rows while it still has them. So a step
 * reads the matrix once.
 *  - A block adds up all blocks' products for its columns, and reflects them.
 *
 * Batches come through two buffers in shared memory, where each thread has packs of its own. Steps go through
 * them in opposite orders, so each starts with the two that are still there, and goes on with those in the
 * GPU's cache. Rows too long for that are read twice, the second time from the caches. */
#include "gpu/stages/deferred_lines.h"
#include "matrix_units.h"

enum {
    BATCH = sizeof(scalar) < 16 ? 8 : 4, /* rows, at most */
    LONG_BATCH = 2,                      /* of those that are too long */
    HELD = 8,                            /* packs of a buffered row for each thread, at most */
    SOURCES = DIVIDE_UP(BLOCKS_A_WARP * PANEL_WARPS, WARP)
};

/* The buffers follow it. */
typedef struct {
    lines_memory lines;
    scalar parts[PANEL_WARPS][WARP + 1]; /* of each line's y */
    alignas(PACK_BYTES) scalar us[BATCH];
} block_memory;

typedef struct {
    bidiagonal_panel_job job;
    int packs, held;         /* of a row, and of each thread in it */
    int lines;               /* of a block */
    int batches, batch_rows; /* of a block; the last blocks have fewer rows, or none */
    bool is_buffered;
} arguments;

/* Some neighbouring rows. */
typedef struct {
    int first, count;
    const pack *in_matrix;
    pack *buffer;
} batch;

INLINE int row_pitch(const arguments *p)
{
    return (int)p->job.r.matrix.column_stride / PACK;
}

INLINE batch batch_in_turn(const arguments *p, const half_step *s, int turn, block_memory *memory)
{
    const int number = s->j & 1 ? turn : p->batches - 1 - turn;
    const int first = MIN(s->first + number * p->batch_rows, s->end);
    const batch b = {first, MIN(p->batch_rows, s->end - first),
                     (const pack *)p->job.r.matrix.data + (ptrdiff_t)first * row_pitch(p),
                     (pack *)(memory + 1) + (ptrdiff_t)((number & 1) * p->batch_rows * p->packs)};
    return b;
}

INLINE fetched_line line_in_batch(const arguments *p, const half_step *s, const batch *b)
{
    return fetch_line(&p->job, s, warp_index() < b->count ? b->first + warp_index() : s->end);
}

/* From the threads' parts of the rows' y to their entries of the pivot column, in `us`. */
INLINE void reflect_batch(const arguments *p, half_step *s, fetched_line l, scalar *sums, int count,
                          block_memory *memory)
{
    const scalar sum = sum_lines(whole_warp(), sums, count);
    if (lane_index() % (WARP / count) == 0)
        memory->parts[lane_index() / (WARP / count)][warp_index()] = sum;
    block_barrier();
    scalar u = zero();
    if (l.is_live)
        u = finish_line(&p->job, s, l,
                        lane_index() < block_warps() ? memory->parts[warp_index()][lane_index()] : zero());
    if (warp_index() < count && lane_index() == 0)
        memory->us[warp_index()] = u;
    block_barrier();
}

INLINE scalar add_row_product(scalar sum, pack x, pack entries)
{
    UNROLL
    for (int k = 0; k < PACK; k++)
        sum = add_inner(sum, x.at[k], entries.at[k]);
    return sum;
}

INLINE pack add_column_products(pack sums, scalar u, pack entries)
{
    UNROLL
    for (int k = 0; k < PACK; k++)
        sums.at[k] = add_inner(sums.at[k], u, entries.at[k]);
    return sums;
}

INLINE pack *own_column_sums(const arguments *p)
{
    return (pack *)((scalar *)p->job.sums.data + block_index() * p->job.sums.column_stride);
}

/* A warp has a piece of each buffered row, and deals its packs round. */
INLINE int own_pack(const arguments *p, int h)
{
    return (warp_index() * p->held + h) * WARP + lane_index();
}

INLINE int held_packs(const arguments *p)
{
    return MIN(DIVIDE_UP(MAX(p->packs - own_pack(p, 0), 0), WARP), p->held);
}

INLINE void start_batch(const arguments *p, const batch *b)
{
    const int held = pinned(held_packs(p));
    const pack *from = b->in_matrix + own_pack(p, 0);
    pack *to = b->buffer + own_pack(p, 0);
    UNROLL_BY(1)
    for (int row = 0; row < b->count; row++, from += row_pitch(p), to += p->packs) {
        UNROLL
        for (int h = 0; h < HELD; h++)
            if (h < held)
                start_streaming(to + (ptrdiff_t)h * WARP, from + (ptrdiff_t)h * WARP);
    }
}

/* Multiplies the batch by x into `sums`, or with `along_columns` by `sums` into x. */
INLINE void multiply_batch(const arguments *p, const batch *b, pack x[HELD], scalar sums[BATCH],
                           bool along_columns)
{
    const int held = pinned(held_packs(p));
    const pack *own = b->buffer + own_pack(p, 0);
    UNROLL
    for (int row = 0; row < BATCH; row++, own += p->packs) {
        if (row >= b->count)
            break;
        own = (const pack *)pinned_shared((void *)own);
        UNROLL
        for (int h = 0; h < HELD; h++) {
            if (h % 2 == 0 && h >= p->held)
                break;
            if (h < held && along_columns)
                x[h] = add_column_products(x[h], sums[row], own[(ptrdiff_t)h * WARP]);
            else if (h < held)
                sums[row] = add_row_product(sums[row], x[h], own[(ptrdiff_t)h * WARP]);
        }
    }
}

INLINE void reflect_buffered_rows(const arguments *p, half_step *s, block_memory *memory)
{
    pack x[HELD];
    pack column_sums[HELD];
    UNROLL
    for (int h = 0; h < HELD; h++) {
        x[h] = h < held_packs(p) ? ((const pack *)p->job.x)[own_pack(p, h)] : zero_pack();
        column_sums[h] = zero_pack();
    }
    find_reflector(&p->job, s, &memory->lines);

    UNROLL_BY(1)
    for (int turn = 0; turn < p->batches; turn++) {
        const batch b = batch_in_turn(p, s, turn, memory);
        const fetched_line l = line_in_batch(p, s, &b);
        if (s->j < 0 && turn == 0)
            start_batch(p, &b);
        finish_copies();
        if ((s->j < 0 || turn > 0) && turn + 1 < p->batches) {
            const batch next = batch_in_turn(p, s, turn + 1, memory);
            start_batch(p, &next);
        }
        scalar sums[BATCH];
        UNROLL
        for (int row = 0; row < BATCH; row++)
            sums[row] = zero();
        multiply_batch(p, &b, x, sums, false);
        reflect_batch(p, s, l, sums, BATCH, memory);
        UNROLL
        for (int row = 0; row < BATCH; row++)
            sums[row] = memory->us[row];
        multiply_batch(p, &b, column_sums, sums, true);
    }
    UNROLL
    for (int h = 0; h < HELD; h++)
        if (h < held_packs(p))
            own_column_sums(p)[own_pack(p, h)] = column_sums[h];
}

/* A batch of one row takes it twice, the second time with u = 0. The second pass goes backwards. */
INLINE void reflect_long_rows(const arguments *p, half_step *s, block_memory *memory)
{
    pack *column_sums = own_column_sums(p);
    for (int i = thread_index(); i < p->packs; i += block_threads())
        column_sums[i] = zero_pack();
    find_reflector(&p->job, s, &memory->lines);

    const int last = thread_index() + (p->packs - 1 - thread_index()) / block_threads() * block_threads();
    UNROLL_BY(1)
    for (int turn = 0; turn < p->batches; turn++) {
        const batch b = batch_in_turn(p, s, turn, memory);
        if (b.count == 0)
            continue;
        const fetched_line l = line_in_batch(p, s, &b);
        const pack *second = b.in_matrix + (ptrdiff_t)(b.count - 1) * row_pitch(p);
        scalar sums[LONG_BATCH] = {zero(), zero()};
        UNROLL_BY(4)
        for (int i = thread_index(); i < p->packs; i += block_threads()) {
            const pack x = ((const pack *)p->job.x)[i];
            sums[0] = add_row_product(sums[0], x, b.in_matrix[i]);
            sums[1] = add_row_product(sums[1], x, second[i]);
        }
        reflect_batch(p, s, l, sums, LONG_BATCH, memory);
        UNROLL_BY(1)
        for (int top = last; top >= 0; top -= HELD / 2 * block_threads()) {
            pack held[HELD / 2]; /* read before any is written */
            UNROLL
            for (int h = 0; h < HELD / 2; h++) {
                const int i = MAX(top - h * block_threads(), thread_index());
                held[h] =
                    add_column_products(add_column_products(column_sums[i], memory->us[0], b.in_matrix[i]),
                                        memory->us[1], second[i]);
            }
            UNROLL
            for (int h = 0; h < HELD / 2; h++)
                if (top - h * block_threads() >= 0)
                    column_sums[top - h * block_threads()] = held[h];
        }
    }
}

/* A column for each warp, and the thread's share of all blocks' products for them. */
typedef struct {
    fetched_line l;
    scalar parts[SOURCES];
} columns;

INLINE int own_column(void)
{
    return thread_index() & (block_warps() - 1);
}

INLINE int own_source(void)
{
    return thread_index() >> trailing_zeros((uint32_t)block_warps());
}

INLINE columns fetch_columns(const arguments *p, const half_step *s, int first)
{
    const int column = first + own_column();
    columns c;
    c.l = fetch_line(&p->job, s, first + warp_index());
    UNROLL
    for (int i = 0; i < SOURCES; i++) {
        const int block = i * WARP + own_source();
        const scalar *sums = (const scalar *)p->job.sums.data;
        c.parts[i] = block < grid_blocks() && column < s->end
                         ? sums[block * (int)p->job.sums.column_stride + column]
                         : zero();
    }
    return c;
}

INLINE void reflect_columns(const arguments *p, half_step *s, block_memory *memory)
{
    columns next = fetch_columns(p, s, s->first);
    find_reflector(&p->job, s, &memory->lines);
    UNROLL_BY(1)
    for (int first = s->first; first < s->end; first += block_warps()) {
        const fetched_line l = next.l;
        scalar part = next.parts[0];
        UNROLL
        for (int i = 1; i < SOURCES; i++)
            part = add(part, next.parts[i]);
        if (first + block_warps() < s->end)
            next = fetch_columns(p, s, first + block_warps());
        memory->parts[own_column()][own_source()] = part;
        block_barrier();
        part = memory->parts[warp_index()][lane_index()];
        block_barrier();
        if (!l.is_live)
            continue;
        const scalar x = finish_line(&p->job, s, l, part);
        if (lane_index() == 0)
            ((scalar *)p->job.x)[l.number] = x;
    }
}

INLINE void bidiagonalize_panel(const arguments *p)
{
    block_memory *memory = (block_memory *)shared_memory();
    if (thread_index() < BATCH)
        memory->us[thread_index()] = zero(); /* for a block with fewer warps */
    block_barrier();
    uint32_t barriers = 0;
    UNROLL_BY(1)
    for (int j = -1; j < PANEL_STEPS; j++) {
        if (j >= 0) {
            half_step of_columns = open_half(&p->job, OF_COLUMNS, j, p->lines);
            reflect_columns(p, &of_columns, memory);
            end_half(&p->job, &of_columns, &barriers, &memory->lines);
        }
        half_step of_rows = open_half(&p->job, OF_ROWS, j, p->lines);
        if (p->is_buffered)
            reflect_buffered_rows(p, &of_rows, memory);
        else
            reflect_long_rows(p, &of_rows, memory);
        end_half(&p->job, &of_rows, &barriers, &memory->lines);
    }
    finish_terms(&p->job, OF_ROWS, &memory->lines);
    finish_terms(&p->job, OF_COLUMNS, &memory->lines);
}

KERNEL(panel_kernel, bidiagonalize_panel, arguments, PANEL_WARPS *WARP, 1);

orthon_status TYPED(bidiagonal_panel)(const queue *q, const bidiagonal_panel_job *job)
{
    int warps = PANEL_WARPS; /* a power of two */
    while (warps > 1 && warps * WARP * PANEL_REGISTERS > q->gpu.registers)
        warps /= 2;
    const int blocks = MIN(q->gpu.multiprocessors, BLOCKS_A_WARP * warps);
    const int m = (int)job->r.matrix.rows;
    arguments p = {*job, DIVIDE_UP(m, PACK), DIVIDE_UP(m, PACK * warps * WARP), DIVIDE_UP(m, blocks), 0, 0,
                   false};
    const size_t pair_bytes = (size_t)p.packs * 2 * PACK_BYTES;
    const int fitting = (int)((q->gpu.shared_bytes - sizeof(block_memory)) / pair_bytes);
    p.is_buffered = fitting > 0 && p.held <= HELD;
    p.batches = DIVIDE_UP(p.lines, p.is_buffered ? MIN(fitting, MIN(BATCH, warps)) : LONG_BATCH);
    p.batch_rows = DIVIDE_UP(p.lines, p.batches);
    const size_t bytes = sizeof(block_memory) + (p.is_buffered ? (size_t)p.batch_rows * pair_bytes : 0);
    const launch_shape shape = {blocks, warps * WARP, bytes, 1, true};
    return gpu_launch(q, &panel_kernel, shape, &p);
}
