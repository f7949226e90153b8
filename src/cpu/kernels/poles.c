/* The loops over all poles of a secular equation, with a root or a pole in each lane. Spare lanes compute
 * anything, and are not stored. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"

/* Sums go in runs of so many terms, or the roundings of equal terms would add up. */
enum { RUN = 32 };

INLINE real distance(real to, real from, bool in_squares)
{
    return in_squares ? (to - from) * (to + from) : to - from;
}

static void sum_poles(const secular_equation *s, secular_points *points, int count)
{
    for (int at = 0; at < count; at += LANES) {
        element open_count;
        sum_lanes(&open_count, (real[]){load_vector(points->is_open + at)}, 1);
        if (open_count == 0)
            continue;
        const real origin = load_vector(points->origins + at);
        const real shift = load_vector(points->shifts + at);
        real value = REAL(0);
        real slope = REAL(0);
        real curvature = REAL(0);
        real size = REAL(1);
        for (int64_t j = 0; j < s->count;) {
            real run = REAL(0);
            for (const int64_t end = MIN(j + RUN, s->count); j < end; j++) {
                const real pole = REAL(s->poles[j]);
                const real r = quick_reciprocal(distance(pole, origin, s->in_squares) - shift);
                const real term = choose_real(pole == origin, REAL(0), s->weights[j] * r);
                run += term;
                size += absolute(term);
                slope += term * r;
                curvature += term * r * r;
            }
            value += run;
        }
        store_vector(points->value + at, 1 + value);
        store_vector(points->slope + at, slope);
        store_vector(points->curvature + at, curvature);
        store_vector(points->size + at, size);
    }
}

/* z_j² = (λ_j - d_j) Π (λ_k - d_j) / (d_k - d_j) over k ≠ j (Gu and Eisenstat). As the roots interlace the
 * poles, the partial products stay in range. */
static void exact_z(const secular_equation *s, int64_t first, int64_t count)
{
    for (int64_t at = first, end = first + count; at < end; at += LANES) {
        const real own = load_first(s->poles + at, end - at);
        real square = REAL(1);
        for (int64_t k = 0; k < s->count; k++) {
            const real pole = REAL(s->poles[k]);
            const real to_root = distance(REAL(s->origins[k]), own, s->in_squares) + s->shifts[k];
            square *= to_root / choose_real(pole == own, REAL(1), distance(pole, own, s->in_squares));
        }
        store_first(s->z + at, with_sign_of(root(square), load_first(s->z + at, end - at)), end - at);
    }
}

enum { RIGHT, LEFT, FIRST_EDGE, LAST_EDGE, SUM_COUNT };

/* The eigenvector or right vector is w_j = z_j / (δ_j - μ), here times a factor that keeps it in range. The
 * left vector is σ_j w_j, with -1 for the first pole, which is zero. */
INLINE void entries_for_pole(const secular_equation *s, int64_t j, real origin, real mu, real factor,
                             real w[2])
{
    const real pole = REAL(s->poles[j]);
    w[RIGHT] = s->z[j] * (factor * quick_reciprocal(distance(pole, origin, s->in_squares) - mu));
    w[LEFT] = j == 0 ? -factor : pole * w[RIGHT];
}

INLINE void store_entries(const panel factors[2], int64_t row, int64_t place, const real w[2])
{
    UNROLL_LANES
    for (int side = 0; side < 2; side++)
        if (factors[side].at)
            store_vector(from_entry(factors[side], row, place).at, w[side]);
}

/* Whole vectors of rows and of scales are written. */
static void form_vectors(const secular_equation *shared, int64_t first, int64_t count,
                         const root_factors *into)
{
    const secular_equation s = *shared;
    const root_factors to = *into;
    for (int64_t at = 0; at < count; at += LANES) {
        const real origin = load_first(s.origins + first + at, count - at);
        const real mu = load_first(s.shifts + first + at, count - at);
        real totals[SUM_COUNT] = {};
        for (int64_t j = 0; j < s.count;) {
            real sums[SUM_COUNT] = {};
            for (const int64_t end = MIN(j + RUN, s.count); j < end; j++) {
                real w[2];
                entries_for_pole(&s, j, origin, mu, mu, w);
                sums[RIGHT] += w[RIGHT] * w[RIGHT];
                sums[FIRST_EDGE] += w[RIGHT] * s.edges[0][j];
                sums[LAST_EDGE] += w[RIGHT] * s.edges[1][j];
                if (to.factors[LEFT].at)
                    sums[LEFT] += w[LEFT] * w[LEFT];
                if (j >= to.first && j < to.end)
                    store_entries(to.factors, at, s.places[j], w);
            }
            UNROLL_LANES
            for (int i = 0; i < SUM_COUNT; i++)
                totals[i] += sums[i];
        }
        const real scales[] = {inverse_root(totals[RIGHT]),
                               to.factors[LEFT].at ? inverse_root(totals[LEFT]) : REAL(0)};
        store_first(to.edges[0] + at, scales[RIGHT] * totals[FIRST_EDGE], count - at);
        store_first(to.edges[1] + at, scales[RIGHT] * totals[LAST_EDGE], count - at);
        for (int side = 0; side < 2 && to.factors[side].at; side++) {
            store_vector(to.scales[side] + at, scales[side]);
            for (int64_t j = to.first; j < to.end; j++) {
                element *entries = from_entry(to.factors[side], at, s.places[j]).at;
                store_vector(entries, scales[side] * load_vector(entries));
            }
        }
    }
}

static void sample_far_poles(const secular_equation *s, const cluster *c, const element *points,
                             const panel factors[2], int64_t row)
{
    for (int64_t j = 0; j < s->count; j++) {
        for (int64_t at = 0; at < NODES; at += LANES) {
            real w[2] = {};
            if (j < c->first_near || j >= c->end_near)
                entries_for_pole(s, j, REAL(c->origin), c->width * load_vector(points + at), REAL(c->width),
                                 w);
            store_entries(factors, row + at, s->places[j], w);
        }
    }
}

const secular_kernels CLASSED(secular_kernels) = {sum_poles, exact_z, form_vectors, sample_far_poles};
