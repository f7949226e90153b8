/* The second of two stages (two_stages.h). Sweep j clears column or row j beyond the first off-diagonal. That
 * makes a bulge, of which each further step clears the first column or row, WIDTH rows lower. A step may go
 * once the sweep before has taken the next one, so all orders that respect this give the same bits. */
#include "cpu/cores/two_stages.h"

static const span square = {0, WIDTH};

/* A = Hᴴ A */
static void reflect_left(panel a, int64_t count, panel v, scalar tau)
{
    tau = conjugate(tau);
    on_columns()->reflect(WIDTH, count, a, v, (const real *)&tau);
}

/* A = A H */
static void reflect_right(panel a, panel v, scalar tau)
{
    on_columns()->reflect_rows(a, v, (const real *)&tau);
}

/* Makes v from a's first column, which becomes β e. Returns τ. */
static scalar clear_column(panel a, panel v)
{
    copy_rows(square, a, v);
    const reflection r = turn_into_reflector(v, 0, 0, WIDTH);
    clear_grains(a, square);
    *a.at = r.beta;
    return r.tau;
}

/* The same for its first row. */
static reflection reflector_for_row(panel a, panel v)
{
    for (int64_t j = 0; j < WIDTH; j++)
        set_entry(v, j, 0, conjugate(entry(a, 0, j)));
    return turn_into_reflector(v, 0, 0, WIDTH);
}

static void clear_row(panel a, real beta)
{
    for (int64_t j = 0; j < WIDTH; j++)
        set_entry(a, 0, j, from_real(j == 0 ? beta : 0));
}

/* The square on the diagonal has both triangles from the sweep before, except for its last column. */
static void take_hermitian_step(const two_stages *s, int64_t sweep, int64_t top, panel v, scalar *tau)
{
    const panel diagonal = from_entry(s->band, top, top);
    const panel below = from_entry(diagonal, WIDTH, 0);
    if (top == sweep + 1)
        *tau = clear_column(column(diagonal, -1), v);
    mirror_column(diagonal, 0, WIDTH - 1);
    keep_chased(s, RIGHT, top, sweep, v, *tau);
    reflect_right(diagonal, v, *tau);
    reflect_left(diagonal, WIDTH, v, *tau);
    reflect_right(below, v, *tau);
    *tau = clear_column(below, v);
    reflect_left(column(below, 1), WIDTH - 1, v, *tau);
}

static void take_general_step(const two_stages *s, int64_t sweep, int64_t top, panel v, scalar *tau)
{
    const panel diagonal = from_entry(s->band, top, top);
    const panel beside = column(diagonal, WIDTH);
    if (top == sweep + 1) {
        const reflection r = reflector_for_row(from_entry(diagonal, -1, 0), v);
        clear_row(from_entry(diagonal, -1, 0), r.beta);
        *tau = r.tau;
    }
    keep_chased(s, RIGHT, top, sweep, v, *tau);
    reflect_right(diagonal, v, *tau);
    *tau = clear_column(diagonal, v);
    keep_chased(s, LEFT, top, sweep, v, *tau);
    reflect_left(column(diagonal, 1), 2 * WIDTH - 1, v, *tau);
    const reflection r = reflector_for_row(beside, v);
    reflect_right(beside, v, r.tau);
    clear_row(beside, r.beta);
    *tau = r.tau;
}

/* Sweeps go in groups of `side`. In a round each group takes a tile of `side` steps of each sweep, with every
 * sweep one step behind the one before, and every group two tiles behind. */
typedef struct {
    const two_stages *s;
    int64_t side, round, newest;
} chase_job;

static void take_tile(const crew *alone, const void *shared, int64_t item)
{
    (void)alone;
    const chase_job *job = shared;
    const two_stages *s = job->s;
    const int64_t group = job->newest - item;
    const int64_t tile = job->round - 2 * group;
    const span sweeps = piece(group, job->side, s->n - 1);
    for (int64_t j = sweeps.first; j < sweeps.end; j++) {
        const int64_t first = tile * job->side - (j - sweeps.first);
        for (int64_t k = MAX(first, 0); k < first + job->side && j + 1 + k * WIDTH < s->n; k++)
            (s->is_hermitian ? take_hermitian_step : take_general_step)(
                s, j, j + 1 + k * WIDTH, column(s->chased, j), &s->chased_taus[j]);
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
