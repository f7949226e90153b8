/* Eigenvalues from the Sturm sequences of math/sturm.h, with a value in each lane. Bisection narrows their
 * brackets. Now and then Newton's method is tried on the determinant, and its results count if Sturm counts
 * just below and above each of them prove it. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"

typedef element_bits bits __attribute__((vector_size(sizeof(real))));

/* The values fill so many vectors. */
enum { TOGETHER = (STURM_VALUES_AT_128 * SIZE_CLASS / 128) / LANES, TOP_BIT = 8 * sizeof(element) - 1 };

enum { HALVINGS_A_TRY = 12, NEWTON_STEPS = IS_DOUBLE ? 4 : 2, PROOF_RESOLUTIONS = 8 };

typedef struct {
    real minor, previous;
    real slope, previous_slope; /* their derivatives, negated */
    bits changes;
} sequence;

/* Complementing the exponent of a number gives the power of two that takes it into [2, 4). */
INLINE void rescale(sequence *s, element bound)
{
    const real size = fused(absolute(s->previous), REAL(bound / 4), absolute(s->minor));
    const real factor = (real)(~(flag)size & (flag)REAL(INFINITY));
    s->minor *= factor;
    s->previous *= factor;
    s->slope *= factor;
    s->previous_slope *= factor;
}

INLINE void advance(sequence *s, real shifted, element square)
{
    const real minor = fused(shifted, s->minor, -square * s->previous);
    const real slope = fused(shifted, s->slope, s->minor - square * s->previous_slope);
    const bits changes = s->changes + (((bits)minor ^ (bits)s->minor) >> TOP_BIT);
    *s = (sequence){minor, s->minor, slope, s->slope, changes};
}

/* A caller uses either the slopes or the changes, and the compiler drops the others. */
INLINE void evaluate(const sturm_problem *t, const real x[TOGETHER], element offset, sequence s[TOGETHER])
{
    real at[TOGETHER];
    UNROLL_LANES
    for (int v = 0; v < TOGETHER; v++) {
        s[v] = (sequence){.minor = REAL(1)};
        at[v] = x[v] + offset;
    }
    for (int64_t k = 0; k < t->rows;) {
        for (const int64_t end = MIN(k + t->run, t->rows); k < end; k++) {
            UNROLL_LANES
            for (int v = 0; v < TOGETHER; v++)
                advance(&s[v], t->diagonal[k] - at[v], t->squares[k]);
        }
        UNROLL_LANES
        for (int v = 0; v < TOGETHER; v++)
            rescale(&s[v], t->bound);
    }
}

/* Whether the value of each rank lies below x + offset. */
static void compare(const sturm_problem *t, const flag ranks[TOGETHER], const real x[TOGETHER],
                    element offset, flag is_below[TOGETHER])
{
    sequence s[TOGETHER];
    evaluate(t, x, offset, s);
    UNROLL_LANES
    for (int v = 0; v < TOGETHER; v++)
        is_below[v] = (flag)s[v].changes > ranks[v];
}

/* From the middle of brackets of that width. Returns whether all of x are proven. */
static bool try_newton(const sturm_problem *t, const flag ranks[TOGETHER], const real low[TOGETHER],
                       element width, real x[TOGETHER])
{
    for (int v = 0; v < TOGETHER; v++)
        x[v] = low[v] + width / 2;
    for (int step = 0; step < NEWTON_STEPS; step++) {
        sequence s[TOGETHER];
        evaluate(t, x, 0, s);
        UNROLL_LANES
        for (int v = 0; v < TOGETHER; v++) {
            const real next = x[v] + s[v].minor / s[v].slope;
            x[v] = choose_real((next >= low[v]) & (next <= low[v] + width), next, x[v]);
        }
    }
    flag is_below[2][TOGETHER];
    compare(t, ranks, x, -PROOF_RESOLUTIONS * t->resolution, is_below[0]);
    compare(t, ranks, x, PROOF_RESOLUTIONS * t->resolution, is_below[1]);
    real doubts = REAL(0);
    for (int v = 0; v < TOGETHER; v++)
        doubts += choose_real(is_below[0][v] | ~is_below[1][v], REAL(1), REAL(0));
    element total;
    sum_lanes(&total, &doubts, 1);
    return total == 0;
}

static void search(const sturm_problem *t, const flag ranks[TOGETHER], real x[TOGETHER])
{
    real low[TOGETHER];
    for (int v = 0; v < TOGETHER; v++)
        low[v] = REAL(t->low);
    element width = t->bound - t->low;
    for (int halvings = 1; width > t->resolution; halvings++) {
        width /= 2;
        flag is_below[TOGETHER];
        compare(t, ranks, low, width, is_below);
        for (int v = 0; v < TOGETHER; v++)
            low[v] = choose_real(is_below[v], low[v], low[v] + width);
        if (halvings % HALVINGS_A_TRY == 0 && try_newton(t, ranks, low, width, x))
            return;
    }
    for (int v = 0; v < TOGETHER; v++)
        x[v] = low[v] + width / 2;
}

/* Spare lanes repeat the last value. */
static void find(const sturm_problem *t, int64_t count, element *values)
{
    flag ranks[TOGETHER];
    for (int64_t v = 0; v < TOGETHER; v++) {
        const real above = larger(REAL(count - 1 - v * LANES) - lane_numbers(), REAL(0));
        ranks[v] = __builtin_convertvector(REAL(t->rows - 1) - above, flag);
    }
    real x[TOGETHER];
    search(t, ranks, x);
    memcpy(values, x, (size_t)count * sizeof *values);
}

const sturm_kernels CLASSED(sturm_kernels) = {find};
