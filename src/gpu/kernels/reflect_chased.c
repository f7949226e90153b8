/* X = Q X for the reflectors of the bulge chase, in the passes of chase_launchers.h. One kernel makes the
 * bundles. In the other, a block takes a slab of columns through one pass. Each warp holds 16 columns of the
 * rows that a step's bundles touch, and slides up: a tile of rows comes in at the top, and one goes out at
 * the bottom. The block of the next pass follows it closely, as in a relay. */
#include "gpu/stages/exchange.h"
#include "gpu/stages/make_bundle.h"

enum {
    WINDOWS = CHASE_PASS_WINDOWS(TYPE, WIDTH),
    HELD = PASS_TILES(TYPE, WIDTH), /* tiles, between steps */
    COLUMN_THREADS = WARP / BUNDLE,
    REPORTED = 8 /* tiles at a time */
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

/* A lane's place in a tile of X. */
typedef struct {
    scalar *at;
    int pitch;
    int rows; /* from there to the end; none in columns past the end */
} cursor;

INLINE cursor tiles_down(cursor c, int tiles)
{
    c.at += (int64_t)c.pitch * BUNDLE * tiles;
    c.rows -= tiles * BUNDLE;
    return c;
}

INLINE tile load_tile(cursor c)
{
    tile t;
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int e = i % 2 + i / 2 * 4;
        const int row = i % 2 + i / 2 * 8;
        neighbours both = {{zero(), zero()}};
        if (row < c.rows)
            both = *(const neighbours *)(c.at + (int64_t)row * c.pitch);
        UNROLL
        for (int j = 0; j < 2; j++) {
            t.parts[PARTS - 1].at[e + 2 * j] = imaginary_part(both.at[j]);
            t.parts[0].at[e + 2 * j] = real_part(both.at[j]);
        }
    }
    return t;
}

INLINE void store_tile(cursor c, tile t)
{
    UNROLL
    for (int i = 0; i < 4; i++) {
        const int e = i % 2 + i / 2 * 4;
        const int row = i % 2 + i / 2 * 8;
        neighbours both;
        UNROLL
        for (int j = 0; j < 2; j++)
            both.at[j] =
                scale(1 / X_SCALE, make_scalar(t.parts[0].at[e + 2 * j], t.parts[PARTS - 1].at[e + 2 * j]));
        if (row < c.rows)
            *(neighbours *)(c.at + (int64_t)row * c.pitch) = both;
    }
}

typedef struct {
    bundle stages[2][WINDOWS];
    uint32_t ticket, progress[2];
} slab_memory;

INLINE void start_stage(bundle *to, const bundle *from, int threads)
{
    enum { PACKS = WINDOWS * sizeof(bundle) / PACK_BYTES };
    UNROLL
    for (int i = 0; i < PACKS; i += threads)
        if (i + threads <= PACKS || i + thread_index() < PACKS)
            start_streaming((pack *)to + i + thread_index(), (const pack *)from + i + thread_index());
}

/* Returns the tile that goes out. */
INLINE tile take_step(tile held[HELD], tile top, const bundle *stage)
{
    tile window[HELD + 1];
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++)
        window[0].parts[at / 8].at[at % 8] = top.parts[at / 8].at[at % 8] * X_SCALE;
    UNROLL
    for (int i = 0; i < HELD; i++)
        window[i + 1] = held[i];
    UNROLL
    for (int k = 0; k < WINDOWS; k++)
        apply_bundle(&stage[k], &window[k * WIDTH / BUNDLE]);
    UNROLL
    for (int i = 0; i < HELD; i++)
        held[i] = window[i];
    return window[HELD];
}

/* Counted from the bottom, step i takes in tile i and stores tile i - HELD, so a pass's steps store just the
 * tiles that the next one needs. */
INLINE void slide_up(const chased_job *job, int slab)
{
    slab_memory *memory = (slab_memory *)pinned_shared(shared_memory());
    const int slabs = DIVIDE_UP((int)job->x.columns, slab);
    const int all_slabs = slabs * (int)job->x.batch;
    const int ticket = take_ticket(job->counts, &memory->ticket);
    const int pass = ticket / all_slabs;
    const int matrix = ticket % all_slabs / slabs;
    const int steps = steps_of(job, pass);
    const int row = 1 + ((job->first_pass + pass) * HELD + steps - 1) * BUNDLE + entry_column(0);
    const int column = ticket % slabs * slab + warp_index() * BUNDLE + entry_row(0) * 2;
    const bool is_inside = column < job->x.columns;
    cursor c = {matrix_at(&job->x, matrix) + row * job->x.row_stride + column,
                is_inside ? (int)job->x.row_stride : 0, is_inside ? (int)job->x.rows - row : INT32_MIN / 2};
    const bundle *bundles = bundles_of(job, matrix, pass);
    uint32_t *progress = job->counts + 1 + ticket;

    start_stage(memory->stages[0], bundles, slab * COLUMN_THREADS);
    int ready = pass == 0 ? steps : REPORTED * await_progress(progress - all_slabs, 1, &memory->progress[0]);
    tile held[HELD];
    UNROLL
    for (int i = 0; i < HELD; i++)
        held[i] = no_tile();
    tile coming = load_tile(c);
    UNROLL_BY(1)
    for (int i = 0; i < steps; i++) {
        const bool has_next = i + 1 < steps;
        const tile top = coming;
        if (has_next && i + 1 >= ready)
            ready =
                REPORTED * await_progress(progress - all_slabs, (i + 1) / REPORTED + 1, &memory->progress[1]);
        c = tiles_down(c, -1);
        finish_copies();
        if (i > HELD && (i - HELD) % REPORTED == 0)
            report_progress(progress);
        else
            block_barrier();
        if (has_next) {
            start_stage(memory->stages[(i + 1) % 2], bundles + (ptrdiff_t)(i + 1) * WINDOWS,
                        slab * COLUMN_THREADS);
            coming = load_tile(c);
        }
        store_tile(tiles_down(c, HELD + 1), take_step(held, top, memory->stages[i % 2]));
    }
    report_progress(progress);
    UNROLL
    for (int i = 0; i < HELD; i++)
        store_tile(tiles_down(c, i + 1), held[i]);
}

INLINE void slide_plain(const chased_job *job)
{
    slide_up(job, PLAIN_SLAB);
}

INLINE void slide_wide(const chased_job *job)
{
    slide_up(job, WIDE_SLAB);
}

KERNEL(bundle_kernel, make_bundles, chased_job, WARP, 8);
KERNEL(plain_kernel, slide_plain, chased_job, PLAIN_SLAB *COLUMN_THREADS, 8 * BUNDLE / PLAIN_SLAB);
KERNEL(wide_kernel, slide_wide, chased_job, WIDE_SLAB *COLUMN_THREADS, 8 * BUNDLE / WIDE_SLAB);

orthon_status CLASSED(reflect_chased)(const queue *q, const chased_job *job)
{
    const int64_t passes = job->x.batch * job->passes;
    const int64_t steps = DIVIDE_UP(job->x.rows - 1, BUNDLE) - (int64_t)job->first_pass * HELD;
    TRY(gpu_launch(q, &bundle_kernel, independent_blocks(passes * steps * WINDOWS, 1, sizeof(bundle_memory)),
                   job));
    const int slab = chase_slab(q->parameters);
    return gpu_launch(
        q, slab == WIDE_SLAB ? &wide_kernel : &plain_kernel,
        independent_blocks(passes * DIVIDE_UP(job->x.columns, slab), slab / BUNDLE, sizeof(slab_memory)),
        job);
}
