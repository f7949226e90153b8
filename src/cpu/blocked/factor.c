#include "cpu/blocked/factor.h"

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

static reflectors reflectors_of(const qr_factors *f, const qr_level *level, int64_t i)
{
    const int64_t top = chunk_start(level, i);
    arena scratch = {level->chunk.memory + (size_t)i * level->chunk.size, level->chunk.size, 0};
    return take_reflectors(&scratch, from_entry(level->a, top, 0), chunk_start(level, i + 1) - top, f->k);
}

void take_qr(arena *scratch, int64_t m, int64_t n, int64_t r_columns, int64_t q_columns, qr_factors *f)
{
    f->n = n;
    f->k = MIN(m, n);
    f->q_columns = q_columns;
    f->r = take_panel(scratch, f->k, r_columns);
    arena counter = {NULL, 0, 0};
    take_reflectors(&counter, f->r, m, f->k);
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
    arena counter = {NULL, 0, 0};
    take_panel(&counter, rows, MIN(f->q_columns, SLAB));
    return counter.used + reflecting_bytes(f->k, MAX(f->n, f->q_columns));
}

/* One chunk in the midst of its factorization. Its reflectors take the place of its columns. */
typedef struct {
    reflectors h;
    panel r;
    int64_t n, r_rows;
    bool wants_q;
    span done, next, rest; /* columns: the last block factored, the next one, and those beyond */
    int64_t width;
} chunk;

static void factor_strip(const chunk *t, span strip)
{
    const reflectors *h = &t->h;
    for (int64_t j = strip.first; j < strip.end; j++) {
        const panel v = column(h->v, j);
        copy_rows((span){0, j}, v, column(t->r, j));
        const reflection r = turn_into_reflector(v, j & -h->block, j, h->rows);
        clear_rows(column(t->r, j), (span){j, t->r_rows});
        set_entry(t->r, j, j, from_real(r.beta));
        h->taus[j] = r.tau;

        const int64_t top = grain_below(j);
        const scalar tau = conjugate(r.tau);
        on_columns()->reflect(padded(h->rows) - top, strip.end - j - 1, from_entry(v, top, 1),
                              from_entry(v, top, 0), (const real *)&tau);
    }
}

static void factor_block(arena scratch, const chunk *t, span block)
{
    for (int64_t j = block.first; j < block.end; j += STRIP) {
        const span strip = {j, MIN(j + STRIP, block.end)};
        factor_strip(t, strip);
        if (strip.end == block.end)
            break;
        form_triangle(scratch, &t->h, strip);
        apply_block(scratch, &t->h, strip, true, column(t->h.v, strip.end), block.end - strip.end);
    }
    if (t->wants_q || block.end < t->n)
        form_triangle(scratch, &t->h, block);
}

/* The first item also factors the next block, while the others update the rest. */
static void update_columns(const crew *alone, const void *job, int64_t item)
{
    const chunk *t = job;
    const span slab = piece(item - 1, t->width, length_of(t->rest));
    const span own = item == 0 ? t->next : (span){t->rest.first + slab.first, t->rest.first + slab.end};
    if (length_of(own) == 0)
        return;
    apply_block(scratch_of(alone), &t->h, t->done, true, column(t->h.v, own.first), length_of(own));
    if (item == 0)
        factor_block(scratch_of(alone), t, own);
}

static void factor_chunk(const crew *c, chunk t)
{
    const int64_t k = t.h.count;
    t.done = piece(0, t.h.block, k);
    factor_block(scratch_of(c), &t, t.done);
    for (; length_of(t.done) > 0 && t.done.end < t.n; t.done = t.next) {
        t.next = (span){t.done.end, MIN(t.done.end + t.h.block, k)};
        t.rest = (span){t.next.end, t.n};
        t.width = slab_width(MAX(c->size - 1, 1), length_of(t.rest), SLAB_UNIT);
        crew_loop(c, update_columns, &t, 1 + DIVIDE_UP(length_of(t.rest), t.width));
    }
    for (int64_t j = k; j < t.n; j++)
        copy_rows((span){0, t.r_rows}, column(t.h.v, j), column(t.r, j));
}

typedef struct {
    const qr_factors *f;
    const qr_level *level;
} level_job;

static void factor_chunk_number(const crew *c, const void *shared, int64_t i)
{
    const level_job *job = shared;
    const qr_factors *f = job->f;
    const bool is_last = job->level->chunks == 1;
    const int64_t rows = job->level->chunks * f->k;
    factor_chunk(c, (chunk){.h = reflectors_of(f, job->level, i),
                            .r = is_last ? f->r : from_entry(job->level[1].a, i * f->k, 0),
                            .n = f->n,
                            .r_rows = f->k + (i == job->level->chunks - 1 ? padded(rows) - rows : 0),
                            .wants_q = f->q_columns > 0});
}

void factor_qr(const crew *c, const qr_factors *f)
{
    for (const qr_level *level = f->levels; level < f->levels + f->depth; level++) {
        /* A crew on one chunk keeps about a member busy for every two blocks. */
        const level_job job = {f, level};
        if (level->chunks > 1 && level->chunks >= MIN(c->size, f->k / BLOCK / 2))
            crew_loop(c, factor_chunk_number, &job, level->chunks);
        else
            for (int64_t i = 0; i < level->chunks; i++)
                factor_chunk_number(c, &job, i);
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
            copy_rows((span){0, k}, from_entry(job->given, i * k, j), x);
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
    q_job job = {.f = f, .given = x, .signs = signs, .is_triangular = !x.at};
    for (int i = f->depth - 1; i >= 0; i--) {
        job.level = &f->levels[i];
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
