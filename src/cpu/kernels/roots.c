/* The roots of a secular equation, by the search of math/secular.h. That is written for one root and has no
 * branches, so here a `real` is one number, and the compiler makes vectors of the loops over the roots. */
#include "cpu/kernels.h"
#include "math/merge.h"

/* Each root is at its origin, which has `weight`, plus its shift. */
typedef struct {
    secular_points points;
    real weight[ROOTS_TOGETHER], direction[ROOTS_TOGETHER], low[ROOTS_TOGETHER], high[ROOTS_TOGETHER];
} searches;

INLINE void set_search(searches *open, int at, secular_search search)
{
    open->points.shifts[at] = search.direction * search.offset;
    open->direction[at] = search.direction;
    open->low[at] = search.low;
    open->high[at] = search.high;
}

/* Loops go on to whole vectors. The spare lanes repeat the last root. */
INLINE int whole_vectors(int count)
{
    enum { LANES = SIZE_CLASS / 8 / sizeof(real) };
    return (count + LANES - 1) & -LANES;
}

/* The sign of f halfway to the next pole says which of the two is nearer to the root. A root is never further
 * from its own pole than the total weight, so a pole beyond twice that counts as none. */
static void start_searches(const secular_equation *s, int64_t first, int count, searches *restrict open)
{
    secular_points *points = &open->points;
    const real reach = 2 * s->total_weight;
    real next_pole[ROOTS_TOGETHER];
    real next_weight[ROOTS_TOGETHER];
    for (int at = 0; at < whole_vectors(count); at++) {
        const int64_t i = first + MIN(at, count - 1);
        const int64_t next = MIN(i + 1, s->count - 1);
        const real gap = (s->poles[next] - s->poles[i]) * (s->in_squares ? s->poles[next] + s->poles[i] : 1);
        const bool has_next = next > i && gap < reach;
        points->origins[at] = s->poles[i];
        points->shifts[at] = (has_next ? gap : reach) / 2;
        open->weight[at] = s->weights[i];
        points->is_open[at] = 1;
        next_pole[at] = s->poles[next];
        next_weight[at] = has_next ? s->weights[next] : 0;
    }
    on_poles()->sum_poles(s, points, count);
    for (int at = 0; at < whole_vectors(count); at++) {
        const real own = open->weight[at];
        const real next = next_weight[at];
        const real halfway = points->value[at] - own / points->shifts[at];
        secular_search search;
        const bool from_next = start_between(&search, halfway, 2 * points->shifts[at], own, next);
        points->origins[at] = choose_real(from_next, next_pole[at], points->origins[at]);
        open->weight[at] = choose_real(from_next, next, own);
        set_search(open, at, search);
    }
}

/* Returns whether any root is still open. */
static bool take_step(searches *open, int count, int step)
{
    secular_points *points = &open->points;
    real_bits any_open = 0;
    for (int at = 0; at < whole_vectors(count); at++) {
        const real shift = points->shifts[at];
        secular_search search = {absolute(shift), open->direction[at], open->low[at], open->high[at]};
        const secular_sums sums = {points->value[at], points->slope[at], points->curvature[at],
                                   points->size[at]};
        const bool is_found = secular_step(&search, sums, open->weight[at], step);
        set_search(open, at, search);
        points->shifts[at] = choose_real(points->is_open[at] > 0, points->shifts[at], shift);
        points->is_open[at] = choose_real(is_found, 0, points->is_open[at]);
        any_open |= bits_of(points->is_open[at]);
    }
    return any_open;
}

static void find_roots(const secular_equation *s, int64_t first, int count)
{
    searches open;
    start_searches(s, first, count, &open);
    int step = 0;
    do
        on_poles()->sum_poles(s, &open.points, count);
    while (take_step(&open, count, step++));
    memcpy(s->origins + first, open.points.origins, (size_t)count * sizeof(real));
    memcpy(s->shifts + first, open.points.shifts, (size_t)count * sizeof(real));
}

const root_kernels CLASSED(root_kernels) = {find_roots};
