#include "cpu/cores/by_rows.h"

enum { BLOCK_ROWS = 144 };

/* Many chunks occupy many threads, but the triangles of long ones take less memory. */
static int64_t chunks_for(int64_t m, int64_t n)
{
    enum { ENOUGH = 16, LONGEST = 8 };
    const int64_t shortest = MAX(2 * n, (int64_t)2 * BLOCK_ROWS);
    return MAX(MAX(MIN(m / shortest, ENOUGH), m / shortest / LONGEST), 1);
}

/* A chunk takes one thread, so a few larger matrices are better shared by panels. So are long ones whose rows
 * leave many lanes empty. */
bool suits_rows(const problem *p)
{
    enum { CACHED_BYTES = 1 << 20, QUICK_BYTES = 320 << 10, SEVERAL = 4 };
    const int64_t m = p->a.rows;
    const int64_t n = p->a.columns;
    if (m < n || n * n * (int64_t)sizeof(scalar) > CACHED_BYTES || (n < (int64_t)2 * GRAIN && m > 4 * n))
        return false;
    return m * n * PARTS * (int64_t)sizeof(scalar) <= QUICK_BYTES || p->a.batch * chunks_for(m, n) >= SEVERAL;
}

/* Those of a chunk's blocks, and then of its triangle. */
static int64_t notes_before(const row_factors *f, int64_t chunk, int64_t block)
{
    return (chunk * (f->blocks + 2) + block) * padded(f->n) * PARTS * ROW_NOTES;
}

static panel take_block(arena *scratch, const row_factors *f)
{
    return take_panel(scratch, f->n, f->leading);
}

static bool is_one_block(const row_factors *f)
{
    return f->chunks == 1 && f->blocks == 0;
}

void take_row_factors(arena *scratch, const problem *p, row_factors *f)
{
    const int64_t n = p->a.columns;
    *f = (row_factors){
        .m = p->a.rows, .n = n, .q_columns = p->left.columns, .chunks = chunks_for(p->a.rows, n)};
    const int64_t tallest = DIVIDE_UP(MAX(f->m, padded(n)), f->chunks);
    f->leading = MAX(padded(n), BLOCK_ROWS);
    f->leading = tallest <= f->leading + BLOCK_ROWS / 4 ? tallest : f->leading;
    f->blocks = DIVIDE_UP(tallest - f->leading, BLOCK_ROWS);
    if (is_one_block(f))
        f->only = take_block(scratch, f);
    f->triangles = take_panel(scratch, n, f->chunks * padded(n));
    f->tops = f->q_columns > n ? take_panel(scratch, n, f->chunks * padded(n)) : f->triangles;
    f->notes = TAKE(scratch, notes_before(f, f->chunks, 0), real);
    f->magnitudes = TAKE(scratch, f->chunks * padded(n), real);
    f->apply = TAKE(scratch, padded(n), real);
    f->undo = TAKE(scratch, padded(n), real);
}

size_t row_factoring_bytes(const row_factors *f)
{
    arena counter = {nullptr, 0, 0};
    take_block(&counter, f);
    return counter.used * (is_one_block(f) ? 1 : 2);
}

static panel room_for_block(arena *scratch, const row_factors *f)
{
    return is_one_block(f) ? f->only : take_block(scratch, f);
}

/* Zeros fill the matrix up to a padded square. */
static span rows_of(const row_factors *f, int64_t chunk, int64_t block)
{
    const int64_t m = MAX(f->m, padded(f->n));
    const span all = {m * chunk / f->chunks, m * (chunk + 1) / f->chunks};
    const span rest = {MIN(all.first + f->leading, all.end), all.end};
    if (block == 0)
        return (span){all.first, rest.first};
    return (span){rest.first + length_of(rest) * (block - 1) / f->blocks,
                  rest.first + length_of(rest) * block / f->blocks};
}

static panel square_of(const row_factors *f, panel squares, int64_t chunk)
{
    return column(squares, chunk * padded(f->n));
}

static void copy_square(const row_factors *f, panel from, panel to)
{
    memcpy(to.at, from.at, (size_t)(padded(f->n) * from.pitch) * sizeof(real));
}

static row_block block_of(const row_factors *f, int64_t chunk, int64_t block, panel a)
{
    return (row_block){block == 0 ? LEADING : DENSE,
                       length_of(rows_of(f, chunk, block)),
                       f->n,
                       block == 0 ? a : square_of(f, f->triangles, chunk),
                       a,
                       f->notes + notes_before(f, chunk, block)};
}

static void read_rows(const row_factors *f, anywhere from, span rows, panel to)
{
    const int64_t count = MIN(rows.end, f->m) - rows.first;
    clear_columns(to, (span){f->n < padded(f->n) ? 0 : count, length_of(rows)});
    transfer(count, f->n, starting_at(from, rows.first, 0), in_rows(to));
}

static void write_rows(const row_factors *f, panel from, span rows, span columns)
{
    transfer(MIN(rows.end, f->m) - rows.first, length_of(columns), in_rows(from),
             starting_at(f->q, rows.first, columns.first));
}

static void load_block(const row_factors *f, int64_t chunk, int64_t block, panel a)
{
    const span rows = rows_of(f, chunk, block);
    real *magnitudes = f->magnitudes + chunk * padded(f->n);
    if (block == 0)
        memset(magnitudes, 0, (size_t)padded(f->n) * sizeof(real));
    read_rows(f, f->a, rows, a);
    on_rows()->raise_magnitudes(f->n, length_of(rows), a, magnitudes);
}

/* Subnormal entries must be scaled before they would be flushed. */
static void factor_chunk(const crew *alone, const void *shared, int64_t chunk)
{
    const row_factors *f = shared;
    arena scratch = scratch_of(alone);
    const panel a = room_for_block(&scratch, f);
    const panel triangle = square_of(f, f->triangles, chunk);
    for (int64_t block = 0; block <= f->blocks; block++) {
        const row_block b = block_of(f, chunk, block, a);
        if (!is_one_block(f))
            load_block(f, chunk, block, a);
        if (f->is_scaled)
            on_rows()->scale_lanes(f->n, b.rows, a, f->apply);
        const unsigned mode = flush_subnormals();
        on_rows()->factor(&b);
        restore_subnormals(mode);
        if (!is_one_block(f) && f->q_columns > 0)
            write_rows(f, a, rows_of(f, chunk, block), (span){0, f->n});
        if (block > 0)
            continue;
        copy_square(f, a, triangle);
        for (int64_t i = 1; i < padded(f->n); i++)
            clear_grains(column(triangle, i), (span){0, i});
    }
}

static uint32_t magnitude_of_column(const row_factors *f, int64_t chunks, int64_t j)
{
    uint32_t magnitude = 0;
    for (int64_t chunk = 0; chunk < chunks; chunk++)
        magnitude = MAX(magnitude, real_magnitude(f->magnitudes[j + chunk * padded(f->n)]));
    return magnitude;
}

/* By the magnitudes that the first `chunks` have so far. A guess takes a column of zeros to go on near 1. */
static void choose_scaling(row_factors *f, int64_t chunks, bool is_guess)
{
    f->is_scaled = false;
    for (int64_t j = 0; j < padded(f->n); j++) {
        const uint32_t magnitude = magnitude_of_column(f, chunks, j);
        const bool stays = j >= f->n || is_moderate(magnitude) || (is_guess && magnitude == 0);
        const scaling by = stays ? (scaling){1, 1} : scaling_for(magnitude);
        f->apply[j] = by.apply;
        f->undo[j] = by.undo;
        f->is_scaled |= !stays;
    }
}

/* Whether all columns were scaled to where their squares are far from both ends of the range. */
static bool was_good_guess(const row_factors *f)
{
    for (int64_t j = 0; j < f->n; j++) {
        const real scaled = from_top_word(magnitude_of_column(f, f->chunks, j)) * f->apply[j];
        if (!(scaled >= 1 / MODERATE && scaled <= REAL(0x1p20)))
            return false;
    }
    return true;
}

typedef struct {
    const row_factors *f;
    int64_t gap;  /* between the chunks of a pair */
    span columns; /* of Q */
    bool is_triangular;
} rows_job;

static int64_t pairs_of(const rows_job *job)
{
    return (job->f->chunks + job->gap - 1) / (2 * job->gap);
}

static int64_t lower_of(const rows_job *job, int64_t pair)
{
    return (2 * pair + 1) * job->gap;
}

static row_block block_of_pair(const rows_job *job, int64_t pair)
{
    const row_factors *f = job->f;
    const int64_t lower = lower_of(job, pair);
    return (row_block){TRIANGULAR,
                       f->n,
                       f->n,
                       square_of(f, f->triangles, lower - job->gap),
                       square_of(f, f->triangles, lower),
                       f->notes + notes_before(f, lower, f->blocks + 1)};
}

static void factor_pair(const crew *, const void *job, int64_t pair)
{
    const row_block b = block_of_pair(job, pair);
    on_rows()->factor(&b);
}

/* The scaling is guessed from the first block. Where later rows prove it wrong, the work is done again. */
uint32_t factor_by_rows(const crew *c, const problem *p, int64_t index, row_factors *f)
{
    f->a = in_view(&p->a, index);
    if (f->q_columns > 0)
        f->q = in_view(&p->left, index);
    arena scratch = scratch_of(c);
    load_block(f, 0, 0, room_for_block(&scratch, f));
    choose_scaling(f, 1, !is_one_block(f));
    crew_loop(c, factor_chunk, f, f->chunks);

    uint32_t highest = 0;
    for (int64_t j = 0; j < f->n; j++)
        highest = MAX(highest, magnitude_of_column(f, f->chunks, j));
    if (!is_finite_magnitude(highest))
        return highest;
    if (!is_one_block(f) && !was_good_guess(f)) {
        choose_scaling(f, f->chunks, false);
        crew_loop(c, factor_chunk, f, f->chunks);
    }
    const unsigned mode = flush_subnormals();
    for (rows_job job = {.f = f, .gap = 1}; job.gap < f->chunks; job.gap *= 2)
        crew_loop(c, factor_pair, &job, pairs_of(&job));
    restore_subnormals(mode);
    return highest;
}

/* Sets x to those rows of the identity, in the job's columns. */
static void start_rows(const rows_job *job, span rows, panel x)
{
    clear_columns(x, (span){0, length_of(rows)});
    for (int64_t i = MAX(rows.first, job->columns.first); i < MIN(rows.end, job->columns.end); i++)
        *from_entry(x, i - job->columns.first, i - rows.first).at = 1;
}

static void multiply_pair(const crew *alone, const void *shared, int64_t pair)
{
    const rows_job *job = shared;
    const row_factors *f = job->f;
    const row_block b = block_of_pair(job, pair);
    const int64_t lower = lower_of(job, pair);
    const int64_t first = rows_of(f, lower, 0).first;
    arena scratch = scratch_of(alone);
    const panel x = take_block(&scratch, f);
    start_rows(job, (span){first, first + f->n}, x);
    clear_columns(x, (span){f->n, padded(f->n)});
    on_rows()->multiply(&b, square_of(f, f->tops, lower - job->gap), x, job->is_triangular);
    copy_square(f, x, square_of(f, f->tops, lower));
}

static void store_chunk(const crew *alone, const void *shared, int64_t chunk)
{
    const rows_job *job = shared;
    const row_factors *f = job->f;
    arena scratch = scratch_of(alone);
    const panel x = take_block(&scratch, f);
    const panel a = room_for_block(&scratch, f);
    const panel top = square_of(f, f->tops, chunk);
    for (int64_t block = f->blocks; block >= 0; block--) {
        const row_block b = block_of(f, chunk, block, a);
        const span rows = rows_of(f, chunk, block);
        const int64_t given = block == 0 ? f->n : 0;
        if (!is_one_block(f))
            read_rows(f, f->q, rows, a);
        memcpy(x.at, top.at, (size_t)(given * x.pitch) * sizeof(real));
        start_rows(job, (span){rows.first + given, rows.end}, column(x, given));
        on_rows()->multiply(&b, block == 0 ? x : top, x, job->is_triangular);
        write_rows(f, x, rows, job->columns);
    }
}

static void store_columns(const crew *c, rows_job job)
{
    while (job.gap < job.f->chunks)
        job.gap *= 2;
    for (job.gap /= 2; job.gap > 0; job.gap /= 2)
        crew_loop(c, multiply_pair, &job, pairs_of(&job));
    crew_loop(c, store_chunk, &job, job.f->chunks);
}

/* Columns go n at a time. The first come last, as they take the place of the reflectors. */
void store_q_by_rows(const crew *c, const row_factors *f, bool is_triangular)
{
    for (int64_t slab = DIVIDE_UP(f->q_columns, f->n) - 1; slab > 0; slab--) {
        clear_columns(f->tops, (span){0, padded(f->n)});
        store_columns(c, (rows_job){f, 1, piece(slab, f->n, f->q_columns), false});
    }
    if (f->q_columns > f->n)
        copy_square(f, f->triangles, f->tops);
    store_columns(c, (rows_job){f, 1, {0, f->n}, is_triangular});
}
