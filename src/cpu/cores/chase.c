/* The second of two stages (two_stages.h). Sweep j clears column or row j beyond the first off-diagonal. That
 * makes a bulge, of which each further step clears the first column or row, WIDTH rows lower. A step may go
 * once the sweep before has taken the next one, so all orders that respect this give the same bits. */
#include "cpu/cores/two_stages.h"

/* The block from entry (i, j) on, with the sweep's reflector. */
static band_block bulge_at(const two_stages *s, int64_t sweep, int64_t i, int64_t j)
{
    return (band_block){i % GRAIN, from_entry(s->band, grain_below(i), j), column(s->chased, sweep),
                        (real *)&s->chased_taus[sweep]};
}

/* The first reflector clears the sweep's column, or else its row. */
static void start_sweep(const two_stages *s, int64_t sweep)
{
    const panel v = column(s->chased, sweep);
    const int64_t top = (sweep + 1) % GRAIN;
    const int64_t down = s->is_hermitian;
    clear_columns(v, (span){0, 1});
    for (int64_t k = 1; k <= WIDTH; k++) {
        const panel at = from_entry(s->band, sweep + k * down, sweep + k * !down);
        set_entry(v, top + k - 1, 0, down ? entry(at, 0, 0) : conjugate(entry(at, 0, 0)));
        set_entry(at, 0, 0, zero());
    }
    const reflection r = turn_into_reflector(v, 0, top, WINDOW);
    *from_entry(s->band, sweep + down, sweep + !down).at = r.beta;
    s->chased_taus[sweep] = r.tau;
}

/* A Hermitian square on the diagonal has both triangles from the sweep before, except for its last column. */
static void take_step(const two_stages *s, int64_t sweep, int64_t top)
{
    const band_block diagonal = bulge_at(s, sweep, top, top);
    const panel v = from_entry(diagonal.v, diagonal.top, 0);
    if (top == sweep + 1)
        start_sweep(s, sweep);
    keep_chased(s, RIGHT, top, sweep, v, s->chased_taus[sweep]);
    if (s->is_hermitian) {
        const band_block below = bulge_at(s, sweep, top + WIDTH, top);
        mirror_column(from_entry(s->band, top, top), 0, WIDTH - 1);
        on_bulges()->reflect_both_sides(&diagonal);
        on_bulges()->clear_first_column(&below);
    } else {
        const band_block beside = bulge_at(s, sweep, top, top + WIDTH);
        on_bulges()->clear_first_column(&diagonal);
        keep_chased(s, LEFT, top, sweep, v, s->chased_taus[sweep]);
        on_bulges()->clear_first_row(&beside);
    }
}

/* Sweeps go in groups of `side`. In a round each group takes a tile of `side` steps of each sweep, with every
 * sweep one step behind the one before, and every group two tiles behind. */
typedef struct {
    const two_stages *s;
    int64_t side, round, newest;
} chase_job;

static void take_tile(const crew *, const void *shared, int64_t item)
{
    const chase_job *job = shared;
    const two_stages *s = job->s;
    const int64_t group = job->newest - item;
    const int64_t tile = job->round - 2 * group;
    const span sweeps = piece(group, job->side, s->n - 1);
    for (int64_t j = sweeps.first; j < sweeps.end; j++) {
        const int64_t first = tile * job->side - (j - sweeps.first);
        for (int64_t k = MAX(first, 0); k < first + job->side && j + 1 + k * WIDTH < s->n; k++)
            take_step(s, j, j + 1 + k * WIDTH);
    }
}

void chase_band(const crew *c, const two_stages *s, real *d, real *e)
{
    const int64_t n = s->n;
    for (int64_t j = 1; s->is_hermitian && j < n; j++)
        mirror_column(s->band, MAX(j - WIDTH + 1, 0), j);

    /* Larger tiles use the cache better, and smaller ones occupy more threads. */
    chase_job job = {s, MAX(2, MIN(n / WIDTH / c->size / 4, 8)), 0, 0};
    const int64_t groups = DIVIDE_UP(n - 1, job.side);
    for (int64_t oldest = 0; oldest < groups; job.round++) {
        job.newest = MIN(job.round / 2, groups - 1);
        crew_deal(c, take_tile, &job, job.newest + 1 - oldest, job.round % 2);
        const int64_t steps_taken = (job.round - 2 * oldest) * job.side + 1; /* by its last sweep */
        oldest += oldest <= job.newest && oldest * job.side + 1 + steps_taken * WIDTH >= n;
    }
    for (int64_t j = 0; j < n; j++) {
        d[j] = real_part(entry(s->band, j, j));
        e[j] = real_part(s->is_hermitian ? entry(s->band, j + 1, j) : entry(s->band, j, j + 1));
    }
}
