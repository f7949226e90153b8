/* LU with partial pivoting of a tall panel, with a row in each thread's registers, and then its exchanges in
 * the rest of the matrix.
 *
 * Rows stay in their threads, and only their positions are exchanged. A step slides each row by one entry, so
 * that the current column is always the first, and the finished entry goes to a tile in shared memory. The
 * best row of each warp is offered to the block, and if the panel has several blocks, theirs to all others.
 *
 * A block's shared memory is a panel_board, two boxes with an offer for each warp, two with one for each
 * block, the rows' final positions, and the tile. */
#include "gpu/stages/eliminate.h"
#include "gpu/stages/exchange.h"
#include "gpu/system_launchers.h"

enum {
    WIDTH = PIVOT_COLUMNS,
    PITCH = WIDTH + 1,
    THREAD_REGISTERS = 2 * sizeof(scalar) * WIDTH / 4,
    MAX_THREADS = (64 << 10) / THREAD_REGISTERS,
    QUICK_THREADS = 256,
    LONE_THREADS = 512, /* beyond which a cluster is quicker, if there is room for it */
    MOVING_WARPS = 8
};

typedef struct {
    alignas(PACK_BYTES) scalar entries[WIDTH];
    divisor first;
    real_bits key;
    int position;
} row_offer;

enum { OFFER_PAIRS = sizeof(row_offer) / sizeof(word_pair) };

typedef struct {
    alignas(PACK_BYTES) tally tallies[2];
    uint32_t slot;
} panel_board;

typedef struct {
    pivot_job job;
    int64_t first_matrix;
    int blocks; /* for a matrix */
    bool in_cluster;
} arguments;

typedef struct {
    const arguments *p;
    int64_t index;
    int rank;
    panel_board *board;
    row_offer *of_warps, *of_blocks;
} panel_team;

/* The first of the best among `count` offers. */
INLINE const row_offer *best_offer(const row_offer *offers, int count)
{
    int own = MIN(lane_index(), count - 1);
    if (count <= WARP)
        return offers + best_lane(whole_warp(), offers[own].key);
    if (own + WARP < count && offers[own + WARP].key > offers[own].key)
        own += WARP;
    return offers + shuffle_word((uint32_t)own, best_lane(whole_warp(), offers[own].key), WARP);
}

/* Returns the offers of all blocks. */
INLINE const row_offer *trade_offers(const panel_team *t, const row_offer *own, int step)
{
    const int blocks = t->p->blocks;
    const word_pair *pairs = (const word_pair *)own;
    row_offer *box = t->of_blocks + (ptrdiff_t)(step % 2 * blocks);
    if (t->p->in_cluster) {
        for (int i = thread_index(); i < blocks * OFFER_PAIRS; i += block_threads())
            send_in_cluster(((word_pair *)(box + t->rank))[i % OFFER_PAIRS].words,
                            pairs[i % OFFER_PAIRS].words, 2, i / OFFER_PAIRS, t->board->tallies, step);
        collect_in_cluster(t->board->tallies, blocks * (int)sizeof(row_offer), step);
        return box;
    }
    row_offer *mail =
        (row_offer *)t->p->job.mail + ((int64_t)(step % 2 * grid_blocks()) + block_index() - t->rank);
    uint32_t *arrivals = t->p->job.arrivals + t->index;
    for (int i = thread_index(); i < OFFER_PAIRS; i += block_threads())
        ((word_pair *)(mail + t->rank))[i] = pairs[i];
    report_progress(arrivals);
    await_progress(arrivals, (step + 1) * blocks, &t->board->slot);
    for (int i = thread_index(); i < blocks * OFFER_PAIRS; i += block_threads())
        ((word_pair *)box)[i] = ((const word_pair *)mail)[i];
    block_barrier();
    return box;
}

INLINE const row_offer *find_pivot(const panel_team *t, const scalar x[WIDTH], real_bits key, int position,
                                   int step)
{
    row_offer *offers = t->of_warps + (ptrdiff_t)(step % 2 * block_warps());
    const divisor first = divisor_for(x[0]); /* while the lanes compare their keys */
    if (best_lane(whole_warp(), key) == lane_index()) {
        row_offer *offer = offers + warp_index();
        UNROLL
        for (int c = 0; c < WIDTH; c++)
            offer->entries[c] = x[c];
        offer->first = first;
        offer->key = key;
        offer->position = position;
    }
    block_barrier();
    const row_offer *best = best_offer(offers, block_warps());
    return t->p->blocks > 1 ? best_offer(trade_offers(t, best, step), t->p->blocks) : best;
}

INLINE void factor_panel(const arguments *p)
{
    const pivot_job *job = &p->job;
    panel_team t;
    t.p = p;
    t.index = p->first_matrix + (int)block_index() / p->blocks;
    t.rank = (int)block_index() % p->blocks;
    t.board = (panel_board *)shared_memory();
    t.of_warps = (row_offer *)(t.board + 1);
    t.of_blocks = t.of_warps + (ptrdiff_t)2 * block_warps();
    int *positions = (int *)(t.of_blocks + (ptrdiff_t)2 * p->blocks);
    scalar *tile = (scalar *)(positions + block_threads()) + (ptrdiff_t)(warp_index() * WARP * PITCH);
    scalar *own = tile + (ptrdiff_t)(lane_index() * PITCH);

    const int rows = job->n - job->first;
    const int width = MIN(rows, WIDTH);
    const int origin = t.rank * block_threads() + thread_index();
    const int top = origin - lane_index();
    const int warp_rows = lane_index() < width ? MIN(rows - top, WARP) : 0;
    const int64_t stride = job->both.row_stride;
    scalar *column = matrix_at(&job->both, t.index) + (job->first * (stride + 1) + lane_index());
    UNROLL_BY(8)
    for (int i = 0; i < warp_rows; i++)
        start_copy(tile + (i * PITCH + lane_index()), column + (top + i) * stride, sizeof(scalar));
    finish_copies();
    warp_barrier();
    scalar x[WIDTH];
    UNROLL
    for (int c = 0; c < WIDTH; c++)
        x[c] = origin < rows && c < width ? own[c] : zero();
    if (p->in_cluster)
        open_cluster_mail(t.board->tallies);

    int position = origin;
    UNROLL_BY(1)
    for (int j = 0; j < width; j++) {
        const row_offer *u = find_pivot(&t, x, pivot_key(position >= j && origin < rows, x[0]), position, j);
        position = position == u->position ? j : position == j ? u->position : position;
        if (origin == 0)
            job->pivots[t.index * job->n + job->first + j] = job->first + u->position + 1;
        const scalar l = choose(position > j, quotient(x[0], u->first), zero());
        own[j] = choose(position > j, l, x[0]);
        UNROLL
        for (int c = 1; c < WIDTH; c++)
            x[c - 1] = subtract_product(x[c], l, u->entries[c]);
    }

    if (position < width)
        job->moves[t.index].sources[position] = origin;
    if (origin < width)
        job->moves[t.index].targets[origin] = position;
    positions[thread_index()] = position;
    warp_barrier();
    UNROLL_BY(8)
    for (int i = 0; i < warp_rows; i++)
        column[positions[warp_index() * WARP + i] * stride] = tile[i * PITCH + lane_index()];
}

/* A block has WARP columns of a matrix. */
INLINE void move_rows(const pivot_job *job)
{
    enum { EACH = WIDTH / MOVING_WARPS };
    const int64_t across = DIVIDE_UP(job->both.columns, WARP);
    const int64_t index = block_index() / across;
    const int64_t c = block_index() % across * WARP + lane_index();
    const int width = MIN(job->n - job->first, WIDTH);
    const bool has_column = c < job->both.columns && (c < job->first || c >= job->first + width);
    const int64_t stride = job->both.row_stride;
    scalar *column = matrix_at(&job->both, index) + (job->first * stride + c);
    const row_moves *moves = &job->moves[index];
    scalar arriving[EACH] = {zero()};
    scalar leaving[EACH] = {zero()};
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int i = k * MOVING_WARPS + warp_index();
        if (has_column && i < width) {
            arriving[k] = column[moves->sources[i] * stride];
            leaving[k] = column[i * stride];
        }
    }
    block_barrier();
    UNROLL
    for (int k = 0; k < EACH; k++) {
        const int i = k * MOVING_WARPS + warp_index();
        if (has_column && i < width)
            column[i * stride] = arriving[k];
        if (has_column && i < width && moves->targets[i] >= width)
            column[moves->targets[i] * stride] = leaving[k];
    }
}

KERNEL(panel_kernel, factor_panel, arguments, MAX_THREADS, 1);
KERNEL(moving_kernel, move_rows, pivot_job, MOVING_WARPS *WARP, 1);

static size_t shared_bytes(int threads, int blocks)
{
    return sizeof(panel_board) + 2 * sizeof(row_offer) * (size_t)(threads / WARP + blocks) +
           (size_t)threads * (sizeof(int) + PITCH * sizeof(scalar));
}

/* Of a block that has so many in its team. */
static int most_threads(const queue *q, int blocks)
{
    int threads = MIN(MAX_THREADS, q->gpu.registers / THREAD_REGISTERS);
    while (threads > WARP && shared_bytes(threads, blocks) > q->gpu.shared_bytes)
        threads -= WARP;
    return threads;
}

/* More blocks than this would crowd the rows out of shared memory with their offers. */
static int most_blocks(const queue *q)
{
    const int fitting = (int)(q->gpu.shared_bytes / (6 * sizeof(row_offer)));
    return MIN(MIN(q->gpu.multiprocessors, MAX_PIVOT_BLOCKS), fitting);
}

int64_t TYPED(max_pivot_rows)(const queue *q)
{
    return (int64_t)most_blocks(q) * most_threads(q, most_blocks(q));
}

int64_t TYPED(pivot_mail_bytes)(const queue *q)
{
    return 2 * (int64_t)sizeof(row_offer) * q->gpu.multiprocessors;
}

orthon_status TYPED(pivot_panel)(const queue *q, const pivot_job *job)
{
    const int rows = job->n - job->first;
    const int64_t batch = job->both.batch;
    arguments p = {*job, 0, 1, false};
    while (p.blocks * most_threads(q, p.blocks) < rows)
        p.blocks++;
    if (rows > LONE_THREADS && batch * q->gpu.cluster_blocks <= q->gpu.multiprocessors / 2)
        p.blocks = MAX(p.blocks, MIN(q->gpu.cluster_blocks, DIVIDE_UP(rows, QUICK_THREADS)));
    p.in_cluster = p.blocks > 1 && p.blocks <= q->gpu.cluster_blocks;
    const int threads = ROUND_UP(DIVIDE_UP(rows, p.blocks), WARP);
    const bool in_grid = p.blocks > 1 && !p.in_cluster;
    const int64_t at_once = in_grid ? q->gpu.multiprocessors / p.blocks : batch;
    for (; p.first_matrix < batch; p.first_matrix += at_once) {
        const launch_shape shape = {MIN(at_once, batch - p.first_matrix) * p.blocks, threads,
                                    shared_bytes(threads, p.blocks), p.in_cluster ? p.blocks : 1, in_grid};
        TRY(gpu_launch(q, &panel_kernel, shape, &p));
    }
    const int64_t strips = batch * DIVIDE_UP(job->both.columns, WARP);
    return gpu_launch(q, &moving_kernel, independent_blocks(strips, MOVING_WARPS, 0), job);
}
