#include "cpu/blocked/roots.h"

#include "math/secular.h"

typedef struct {
    secular_search search;
    int64_t root, origin;
} open_root;

static real total_weight(const secular_equation *s)
{
    real total = 0;
    for (int64_t j = 0; j < s->count; j++)
        total += s->weights[j];
    return total;
}

/* To the next pole. A root is never further from its own than the total weight, so a pole beyond `reach`, which
 * is twice that, counts as none. */
static real gap_above(const secular_equation *s, int64_t i, real reach)
{
    if (i + 1 == s->count)
        return reach;
    const real gap = (s->poles[i + 1] - s->poles[i]) * (s->in_squares ? s->poles[i + 1] + s->poles[i] : 1);
    return MIN(gap, reach);
}

/* The sign of f halfway to the next pole says which of the two is nearer to the root. */
static void start_searches(const secular_equation *s, span roots, secular_points *points, open_root *open)
{
    const real reach = 2 * total_weight(s);
    const int count = (int)length_of(roots);
    for (int at = 0; at < count; at++) {
        points->origins[at] = s->poles[roots.first + at];
        points->shifts[at] = gap_above(s, roots.first + at, reach) / 2;
    }
    on_poles()->sum_poles(s, points, count);
    for (int at = 0; at < count; at++) {
        const int64_t i = roots.first + at;
        const real gap = 2 * points->shifts[at];
        const real halfway = points->value[at] - s->weights[i] / points->shifts[at];
        const bool has_next = gap < reach;
        const bool from_next = has_next & (halfway < 0);
        const real other_weight = has_next ? s->weights[i + !from_next] : 0;
        open[at] = (open_root){start_search(halfway, gap, REAL(1 - 2 * from_next), s->weights[i + from_next], other_weight),
                               i, i + from_next};
    }
}

void find_roots(const secular_equation *s, span roots)
{
    secular_points points;
    open_root open[ROOTS_TOGETHER];
    start_searches(s, roots, &points, open);
    for (int step = 0, count = (int)length_of(roots); count > 0; step++) {
        for (int at = 0; at < count; at++) {
            points.origins[at] = s->poles[open[at].origin];
            points.shifts[at] = open[at].search.direction * open[at].search.offset;
        }
        on_poles()->sum_poles(s, &points, count);
        int left = 0;
        for (int at = 0; at < count; at++) {
            open_root r = open[at];
            const secular_sums sums = {points.value[at], points.slope[at], points.curvature[at], points.size[at]};
            const bool is_found = secular_step(&r.search, sums, s->weights[r.origin], step);
            s->origins[r.root] = points.origins[at];
            s->shifts[r.root] = r.search.direction * r.search.offset;
            open[left] = r;
            left += !is_found;
        }
        count = left;
    }
}
