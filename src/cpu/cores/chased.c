/* The reflectors of the chase, kept and applied to vectors (two_stages.h).
 *
 * That of sweep j and step k covers WIDTH rows from j + 1 + k WIDTH on. So it meets those of later sweeps
 * only at its own and at earlier steps, and any run of sweeps can be applied a step at a time, from the last
 * sweep to the first. Those rows then stay in the cache. The vectors are transposed, so that each has a lane.
 */
#include "cpu/cores/two_stages.h"

static int64_t sweeps_with_step(int64_t n, int64_t k)
{
    return MAX(n - 1 - k * WIDTH, 0);
}

/* Each step has a column for each of its sweeps, and then some to fill their last group. */
static int64_t first_column(int64_t n, int64_t k)
{
    return k * (n + STAGGER) - k * (k - 1) / 2 * WIDTH;
}

static int64_t steps_of(int64_t n)
{
    return DIVIDE_UP(n - 1, WIDTH);
}

panel take_chased(arena *scratch, int64_t n)
{
    const int64_t pitch = (int64_t)PARTS * STAGGERED_ROWS;
    return (panel){TAKE(scratch, pitch * first_column(n, steps_of(n)), real), pitch};
}

void keep_chased(const two_stages *s, int side, int64_t top, int64_t sweep, panel v, scalar tau)
{
    if (!s->keeps_reflectors)
        return;
    const panel kept = column(s->kept[side], first_column(s->n, (top - sweep) / WIDTH) + sweep);
    copy_rows((span){0, WIDTH}, v, kept);
    set_entry(kept, WIDTH, 0, tau);
}

static void couple_group(panel v)
{
    for (int64_t g = 0; g < STAGGER; g++) {
        for (int64_t later = 1; g + later < STAGGER; later++) {
            scalar sum = zero();
            for (int64_t i = later; i < WIDTH; i++)
                sum = add(sum, mul(conjugate(entry(v, i, g)), entry(v, i - later, g + later)));
            set_entry(v, WIDTH + later, g, mul(entry(v, WIDTH, g), sum));
        }
    }
}

typedef struct {
    panel kept;
    int64_t n;
} coupling_job;

static void couple_step(const crew *, const void *shared, int64_t k)
{
    const coupling_job *job = shared;
    const panel v = column(job->kept, first_column(job->n, k));
    const int64_t sweeps = sweeps_with_step(job->n, k);
    clear_columns(v, (span){sweeps, sweeps + STAGGER});
    for (int64_t j = 0; j < sweeps; j += STAGGER)
        couple_group(column(v, j));
}

void couple_chased(const crew *c, const two_stages *s, int side)
{
    crew_loop(c, couple_step, &(coupling_job){s->kept[side], s->n}, steps_of(s->n));
}

/* The last reflectors reach beyond row n, where they are zero. */
static panel take_turned(arena *scratch, int64_t n, int64_t columns)
{
    return take_panel(scratch, ROUND_UP(MIN(columns, SLAB), SQUARE / PARTS), n + WIDTH + STAGGER);
}

size_t unchasing_bytes(int64_t n, int64_t columns)
{
    arena counter = {nullptr, 0, 0};
    take_turned(&counter, n, columns);
    return counter.used;
}

void apply_chased(arena scratch, const two_stages *s, int side, span sweeps, panel x, int64_t columns)
{
    const int64_t n = s->n;
    if (columns == 0)
        return;
    const panel turned = take_turned(&scratch, n, columns);
    clear_columns(turned, (span){columns % (SQUARE / PARTS) ? sweeps.first : n, n + WIDTH + STAGGER});
    const anywhere upright = in_panel(from_entry(x, sweeps.first, 0));
    const anywhere lying = in_rows(column(turned, sweeps.first));
    transfer(n - sweeps.first, columns, upright, lying);
    for (int64_t first = ROUND_UP(sweeps.end, SWEEPS_A_RUN) - SWEEPS_A_RUN; first >= sweeps.first;
         first -= SWEEPS_A_RUN) {
        for (int64_t k = 0; sweeps_with_step(n, k) > first; k++) {
            const int64_t count = MIN(sweeps_with_step(n, k) - first, SWEEPS_A_RUN);
            on_staggered()->apply(columns, DIVIDE_UP(count, STAGGER),
                                  column(s->kept[side], first_column(n, k) + first),
                                  column(turned, first + 1 + k * WIDTH));
        }
    }
    transfer(n - sweeps.first, columns, lying, upright);
}
