#include "cpu/cores/factor.h"

/* A block is factored in strips of so many columns, one reflector at a time within each. */
enum { STRIP = 16 };

static int64_t chunks_for(int64_t m, int64_t n)
{
    enum { CHUNK_BYTES = 128 << 10, MIN_CHUNKS = 4 };
    const int64_t chunks = m / MAX(8 * n, CHUNK_BYTES / (int64_t)sizeof(scalar) / n);
    return chunks < MIN_CHUNKS ? 1 : chunks;
}

static int64_t chunk_start(const qr_level *level, int64_t i)
{
    const int64_t start = level->rows / level->chunks * i + MIN(i, level->rows % level->chunks);
    return i == level->chunks ? level->rows : grain_below(start);
}

static int64_t tallest_chunk(const qr_level *level)
{
    return level->rows / level->chunks + (level->chunks > 1 ? GRAIN + 1 : 0);
}

static bool is_staircase(const qr_factors *f, const qr_level *level)
{
    return level > f->levels && level->chunks == 1;
}

static reflectors reflectors_of(const qr_factors *f, const qr_level *level, int64_t i)
{
    const int64_t top = chunk_start(level, i);
    arena scratch = {level->chunk.memory + (size_t)i * level->chunk.size, level->chunk.size, 0};
    reflectors h = take_reflectors(&scratch, from_entry(level->a, top, 0), chunk_start(level, i + 1) - top,
                                   f->k, QR_BLOCK);
    h.slope = is_staircase(f, level) ? level[-1].chunks : 0;
    return h;
}

void take_qr(arena *scratch, int64_t m, int64_t n, int64_t r_columns, int64_t q_columns, qr_factors *f)
{
    f->n = n;
    f->k = MIN(m, n);
    f->q_columns = q_columns;
    f->r = take_panel(scratch, f->k, r_columns);
    arena counter = {nullptr, 0, 0};
    take_reflectors(&counter, f->r, m, f->k, QR_BLOCK);
    f->depth = 0;
    for (int64_t rows = m, chunks = 0; chunks != 1; rows = chunks * n) {
        qr_level *level = &f->levels[f->depth++];
        level->rows = rows;
        level->chunks = chunks = chunks_for(rows, n);
        level->a = take_panel(scratch, rows, n);
        level->q = take_panel(scratch, rows, f->depth > 1 ? MIN(q_columns, rows) : 0);
        level->chunk = (arena){arena_take(scratch, chunks * (int64_t)counter.used), counter.used, 0};
    }
}

size_t factoring_bytes(const qr_factors *f)
{
    int64_t rows = 0;
    for (int i = 0; i < f->depth; i++)
        rows = MAX(rows, tallest_chunk(&f->levels[i]));
    arena counter = {nullptr, 0, 0};
    take_panel(&counter, rows, MIN(MAX(f->q_columns, f->depth > 1), SLAB));
    return counter.used + reflecting_bytes(f->k, MAX(f->n, f->q_columns));
}

static void factor_strip(const reflectors *h, span strip, panel r, int64_t r_rows)
{
    for (int64_t j = strip.first; j < strip.end; j++) {
        const panel v = column(h->v, j);
        copy_rows((span){0, j}, v, column(r, j));
        const reflection made = turn_into_reflector(v, j & -h->block, j, reach_of(h, j + 1));
        clear_rows(column(r, j), (span){j, r_rows});
        set_entry(r, j, j, from_real(made.beta));
        h->taus[j] = made.tau;

        const int64_t top = grain_below(j);
        const scalar tau = conjugate(made.tau);
        on_columns()->reflect(padded(reach_of(h, j + 1)) - top, strip.end - j - 1, from_entry(v, top, 1),
                              from_entry(v, top, 0), (const real *)&tau);
    }
}

void factor_block(arena scratch, const reflectors *h, span block, panel r, int64_t r_rows,
                  bool wants_triangle)
{
    const int64_t width = h->has_triangles ? STRIP : h->block;
    for (int64_t j = block.first; j < block.end; j += width) {
        const span strip = {j, MIN(j + width, block.end)};
        factor_strip(h, strip, r, r_rows);
        if (strip.end == block.end)
            break;
        form_triangle(scratch, h, strip);
        apply_block(scratch, h, strip, true, column(h->v, strip.end), block.end - strip.end);
    }
    if (wants_triangle)
        form_triangle(scratch, h, block);
}

/* Some chunks of a level, which are factored in step. */
typedef struct {
    const qr_factors *f;
    const qr_level *level;
    span chunks;
    span done, next, rest; /* columns: the last block factored, the next one, and those beyond */
    int64_t width;
} factor_job;

/* A chunk's first item also factors its next block, while the others update the rest. */
static void update_columns(const crew *alone, const void *shared, int64_t item)
{
    const factor_job *job = shared;
    const qr_factors *f = job->f;
    const int64_t in_step = job->chunks.end - job->chunks.first;
    const int64_t i = job->chunks.first + item % in_step;
    const int64_t chunks = job->level->chunks;
    const reflectors h = reflectors_of(f, job->level, i);
    const panel r = chunks == 1 ? f->r : from_entry(job->level[1].a, i * f->k, 0);
    const int64_t r_rows = i < chunks - 1 ? f->k : padded(chunks * f->k) - i * f->k;

    const int64_t number = item / in_step;
    const span slab = piece(number - 1, job->width, length_of(job->rest));
    const span own =
        number == 0 ? job->next : (span){job->rest.first + slab.first, job->rest.first + slab.end};
    if (length_of(job->done) > 0 && length_of(own) > 0)
        apply_block(scratch_of(alone), &h, job->done, true, column(h.v, own.first), length_of(own));
    if (number == 0 && length_of(own) > 0)
        factor_block(scratch_of(alone), &h, own, r, r_rows, f->q_columns > 0 || own.end < f->n);
    for (int64_t j = own.first; number > 0 && length_of(job->next) == 0 && j < own.end; j++)
        copy_rows((span){0, r_rows}, column(h.v, j), column(r, j));
}

static void factor_chunks(const crew *c, factor_job job)
{
    const int64_t k = job.f->k;
    const int64_t block = reflectors_of(job.f, job.level, 0).block;
    const int64_t chunks = job.chunks.end - job.chunks.first;
    for (job.done = (span){0, 0}; job.done.first < k && job.done.end < job.f->n; job.done = job.next) {
        job.next = (span){job.done.end, MIN(job.done.end + block, k)};
        job.rest = (span){job.next.end, job.done.end > 0 ? job.f->n : 0};
        job.width = slab_width(MAX(c->size / chunks - 1, 1), length_of(job.rest), SLAB_UNIT);
        crew_loop(c, update_columns, &job, chunks * (1 + DIVIDE_UP(length_of(job.rest), job.width)));
    }
}

static void factor_one_chunk(const crew *alone, const void *shared, int64_t i)
{
    factor_job job = *(const factor_job *)shared;
    job.chunks = (span){i, i + 1};
    factor_chunks(alone, job);
}

/* Row r of triangle i goes to row r · triangles + i. */
static void interleave_columns(const crew *alone, const void *shared, int64_t item)
{
    const qr_factors *f = shared;
    const qr_level *level = &f->levels[f->depth - 1];
    const int64_t triangles = level[-1].chunks;
    const span own = piece(item, STRIP, f->n);
    arena scratch = scratch_of(alone);
    const panel stacked = take_panel(&scratch, level->rows, 1);
    for (int64_t j = own.first; j < own.end; j++) {
        const panel x = column(level->a, j);
        copy_rows((span){0, level->rows}, x, stacked);
        transfer(f->k, triangles, (anywhere){{stacked.at, 1, f->k}, stacked.pitch / 2},
                 (anywhere){{x.at, triangles, 1}, x.pitch / 2});
    }
}

/* Members take whole chunks while there is one for each, and then share the last ones. */
void factor_qr(const crew *c, const qr_factors *f)
{
    for (const qr_level *level = f->levels; level < f->levels + f->depth; level++) {
        if (is_staircase(f, level))
            crew_loop(c, interleave_columns, f, DIVIDE_UP(f->n, STRIP));
        const int64_t alone =
            f->k <= QR_BLOCK ? level->chunks - (level->chunks == 1) : level->chunks / c->size * c->size;
        const factor_job job = {.f = f, .level = level, .chunks = {alone, level->chunks}};
        crew_loop(c, factor_one_chunk, &job, alone);
        if (alone < level->chunks)
            factor_chunks(c, job);
    }
}

/* A level's Q starts from the next one's, whose rows go to the tops of its chunks. Further columns start as
 * the unit vectors of the other rows. */
typedef struct {
    const qr_factors *f;
    const qr_level *level;
    panel given;
    const real *signs;
    bool is_triangular; /* each chunk's part of `given` */
    anywhere to;
    int64_t columns, width, slabs;
} q_job;

/* Chunk i's rows of column j. */
static anywhere given_part(const q_job *job, int64_t i, int64_t j)
{
    const bool is_interleaved = job->level->chunks > 1 && is_staircase(job->f, job->level + 1);
    anywhere part = in_panel(from_entry(job->given, is_interleaved ? i : i * job->f->k, j));
    part.reals.row_stride = is_interleaved ? job->level->chunks : 1;
    return part;
}

static void store_q_piece(const crew *alone, const void *shared, int64_t item)
{
    const q_job *job = shared;
    const int64_t k = job->f->k;
    const int64_t i = item / job->slabs;
    const int64_t top = chunk_start(job->level, i);
    const span own = piece(job->slabs - 1 - item % job->slabs, job->width, job->columns);
    const reflectors h = reflectors_of(job->f, job->level, i);
    arena scratch = scratch_of(alone);
    const panel slab = take_panel(&scratch, h.rows, length_of(own));

    clear_columns(slab, (span){0, length_of(own)});
    for (int64_t j = own.first; j < own.end; j++) {
        const panel x = column(slab, j - own.first);
        const int64_t row = k + (j - job->level->chunks * k) - (top - i * k);
        if (j < job->level->chunks * k && job->given.at)
            transfer(k, 1, given_part(job, i, j), in_panel(x));
        else if (j < job->level->chunks * k)
            x.at[j] = job->signs[j];
        else if (row >= k && row < h.rows)
            x.at[row] = 1;
    }
    apply_reflectors(scratch, &h, slab, length_of(own), job->is_triangular ? own.first : h.rows);
    transfer(h.rows, length_of(own), in_panel(slab), starting_at(job->to, top, own.first));
}

void store_q(const crew *c, const qr_factors *f, panel x, const real *signs, anywhere to)
{
    q_job job = {.f = f, .given = x, .signs = signs};
    for (int i = f->depth - 1; i >= 0; i--) {
        job.level = &f->levels[i];

        /* The Q of a stack of triangles is one too, but not if the stack was cut into chunks. */
        job.is_triangular = !x.at && i >= f->depth - 2;
        job.to = i > 0 ? in_panel(job.level->q) : to;
        job.columns = MIN(f->q_columns, job.level->rows);

        /* Later columns of a triangle take longer, so smaller slabs even the work out. */
        const int64_t members = job.is_triangular && c->size > 1 ? 2 * c->size : c->size;
        job.width = slab_width(DIVIDE_UP(members, job.level->chunks), job.columns, SLAB_UNIT);
        job.slabs = DIVIDE_UP(job.columns, job.width);
        crew_loop(c, store_q_piece, &job, job.level->chunks * job.slabs);
        job.given = job.level->q;
    }
}
