/* X = Q X for the reflectors of the bulge chase, in the passes of chase_launchers.h. One kernel makes the
 * bundles. In the other, a block takes a slab of columns through one pass. Each warp holds 16 columns of the
 * rows that a step's bundles touch, and slides up: a tile of rows comes in at the top, and one goes out at
 * the bottom. The block of the next pass follows it closely, as in a relay. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/make_bundle.h"

enum {
    WINDOWS = CHASE_PASS_WINDOWS(TYPE),
    HELD = PASS_TILES(TYPE), /* tiles, between steps */
    SLAB = CHASE_SLAB(TYPE),
    THREADS = SLAB / BUNDLE * WARP,
    REPORTED = 16 /* tiles at a time */
};

INLINE int steps_of(const chased_job *job, int pass)
{
    return DIVIDE_UP((int)job->x.rows - 1, BUNDLE) - (job->first_pass + pass) * HELD;
}

INLINE bundle *bundles_of(const chased_job *job, int matrix, int pass)
{
    return (bundle *)matrix_at(&job->bundles, matrix) + FALLING_SUM(steps_of(job, 0), HELD, pass) * WINDOWS;
}

/* There are as many blocks for each pass as the first needs. */
INLINE void make_bundles(const chased_job *job)
{
    const int most = steps_of(job, 0) * WINDOWS;
    const int number = (int)block_index() % most;
    const int pass = (int)block_index() / most % job->passes;
    const int matrix = (int)block_index() / most / job->passes;
    const int sweep = (steps_of(job, pass) - 1 - number / WINDOWS) * BUNDLE;
    const int window = (job->first_pass + pass) * WINDOWS + number % WINDOWS;
    const int count = (int)job->x.rows - 1 - window * WIDTH - sweep;
    if (sweep < 0)
        return;
    const int64_t first = count > 0 ? REFLECTORS_BEFORE(job->x.rows, WIDTH, window) + sweep : 0;
    make_bundle(bundles_of(job, matrix, pass) + number, matrix_at(&job->reflectors, matrix) + first * WIDTH,
                count, (uint32_t)first, (bundle_memory *)shared_memory());
}

/* The order of a tile's columns is free, so a lane has two neighbours. */
typedef struct {
    alignas(MIN(2 * sizeof(scalar), PACK_BYTES)) scalar at[2];
} neighbours;

/* A lane's columns of the rows of a pass. */
typedef struct {
    scalar *at;
    int64_t pitch;
    int rows; /* none for columns past the end */
} lane_columns;

INLINE tile load_tile(lane_columns x, int number)
{
    tile t;
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int e = i % 2 + i / 2 * 4;
        const int row = number * BUNDLE + entry_column(e);
        neighbours both = {{zero(), zero()}};
        if (row >= 0 && row < x.rows)
            both = *(const neighbours *)(x.at + row * x.pitch);
        UNROLL
        for (int j = 0; j < 2; j++) {
            t.parts[PARTS - 1].at[e + 2 * j] = imaginary_part(both.at[j]);
            t.parts[0].at[e + 2 * j] = real_part(both.at[j]);
        }
    }
    return t;
}

INLINE void store_tile(lane_columns x, int number, tile t)
{
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int e = i % 2 + i / 2 * 4;
        const int row = number * BUNDLE + entry_column(e);
        neighbours both;
        UNROLL
        for (int j = 0; j < 2; j++)
            both.at[j] = scale(1 / HALF_SCALE,
                               make_scalar(t.parts[0].at[e + 2 * j], t.parts[PARTS - 1].at[e + 2 * j]));
        if (row < x.rows)
            *(neighbours *)(x.at + row * x.pitch) = both;
    }
}

typedef struct {
    bundle stages[2][WINDOWS];
    uint32_t ticket, progress[2];
} slab_memory;

INLINE void start_stage(bundle *to, const bundle *from)
{
    enum { PACKS = WINDOWS * sizeof(bundle) / PACK_BYTES };
    UNROLL
    for (int i = 0; i < PACKS; i += THREADS)
        if (i + THREADS <= PACKS || i + thread_index() < PACKS)
            start_streaming((pack *)to + i + thread_index(), (const pack *)from + i + thread_index());
}

INLINE void take_step(tile held[HELD + 1], tile top, const bundle *stage)
{
    UNROLL
    for (int i = HELD; i > 0; i--)
        held[i] = held[i - 1];
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++)
        held[0].parts[at / 8].at[at % 8] = top.parts[at / 8].at[at % 8] * HALF_SCALE;
    UNROLL
    for (int k = 0; k < WINDOWS; k++)
        apply_bundle(&stage[k], &held[k * WIDTH / BUNDLE]);
}

/* Counted from the bottom, step i takes in tile i and stores tile i - HELD, so a pass's steps store just the
 * tiles that the next one needs. */
INLINE void slide_up(const chased_job *job)
{
    slab_memory *memory = (slab_memory *)shared_memory();
    const int slabs = DIVIDE_UP((int)job->x.columns, SLAB);
    const int all_slabs = slabs * (int)job->x.batch;
    const int ticket = take_ticket(job->counts, &memory->ticket);
    const int pass = ticket / all_slabs;
    const int matrix = ticket % all_slabs / slabs;
    const int steps = steps_of(job, pass);
    const int top = 1 + (job->first_pass + pass) * HELD * BUNDLE;
    const int column = ticket % slabs * SLAB + warp_index() * BUNDLE + lane_index() / 4 * 2;
    const lane_columns x = {matrix_at(&job->x, matrix) + top * job->x.row_stride + column, job->x.row_stride,
                            column < job->x.columns ? (int)job->x.rows - top : 0};
    const bundle *bundles = bundles_of(job, matrix, pass);
    uint32_t *progress = job->counts + 1 + ticket;

    start_stage(memory->stages[0], bundles);
    int ready = pass == 0 ? steps : REPORTED * await_progress(progress - all_slabs, 1, &memory->progress[0]);
    tile held[HELD + 1];
    UNROLL
    for (int i = 0; i <= HELD; i++)
        held[i] = no_tile();
    tile coming = load_tile(x, steps - 1);
    UNROLL_BY(1)
    for (int i = 0; i < steps; i++) {
        finish_copies();
        if (i > HELD && (i - HELD) % REPORTED == 0)
            report_progress(progress);
        else
            block_barrier();
        if (i + 1 < steps)
            start_stage(memory->stages[(i + 1) % 2], bundles + (ptrdiff_t)(i + 1) * WINDOWS);
        if (i + 1 < steps && i + 1 >= ready)
            ready =
                REPORTED * await_progress(progress - all_slabs, (i + 1) / REPORTED + 1, &memory->progress[1]);
        const tile top_tile = coming;
        coming = load_tile(x, steps - 2 - i);
        take_step(held, top_tile, memory->stages[i % 2]);
        store_tile(x, steps - 1 - i + HELD, held[HELD]);
    }
    report_progress(progress);
    UNROLL
    for (int i = 0; i < HELD; i++)
        store_tile(x, i, held[i]);
}

KERNEL(bundle_kernel, make_bundles, chased_job, WARP, 8);
KERNEL(slab_kernel, slide_up, chased_job, THREADS, 1);

orthon_status TYPED(reflect_chased)(const queue *q, const chased_job *job)
{
    const int64_t passes = job->x.batch * job->passes;
    const int64_t steps = DIVIDE_UP(job->x.rows - 1, BUNDLE) - (int64_t)job->first_pass * HELD;
    TRY(gpu_launch(q, &bundle_kernel, independent_blocks(passes * steps * WINDOWS, 1, sizeof(bundle_memory)),
                   job));
    return gpu_launch(
        q, &slab_kernel,
        independent_blocks(passes * DIVIDE_UP(job->x.columns, SLAB), THREADS / WARP, sizeof(slab_memory)),
        job);
}
