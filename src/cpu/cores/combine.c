/* The vectors of a merge's roots, as combinations of those of its poles (divide.h).
 *
 * Root λ takes pole δ with a factor z / (δ - λ), times a scale of its own. In a large merge the roots go in
 * clusters of neighbours. Where δ is well outside a cluster's range, 1 / (δ - λ) equals the polynomial in λ
 * through its values at NODES Chebyshev points, to less than a rounding of itself. So all those far poles'
 * vectors are combined once for each point, and a root takes just these sums and its near poles. For n roots
 * that is O(n^2.5) operations in place of n³, and each factor is as accurate as before. */
#include "cpu/cores/divide.h"

/* A pole is far if it is beyond MARGIN times the width of the range. The relative error is then under
 * 2 / 3.29^NODES. */
#define MARGIN REAL(0.4)
enum { CLUSTERED_FROM = IS_DOUBLE ? 480 : 300, CLUSTERS_TOGETHER = SLAB / NODES };

typedef struct {
    panel factors[2];       /* a row for each root or point, and a column for each pole's place */
    panel sums[2];          /* a column for each point */
    panel interpolation[2]; /* a row for each root, and a column for each point */
} room;

static room take_room(arena *scratch, int sides, int64_t rows, int64_t poles, int64_t width)
{
    room r = {};
    for (int side = 0; side < sides; side++) {
        r.factors[side] = take_panel(scratch, width, poles);
        if (poles >= CLUSTERED_FROM) {
            r.sums[side] = take_panel(scratch, rows, width);
            r.interpolation[side] = take_panel(scratch, width, NODES);
        }
    }
    return r;
}

size_t dividing_bytes(const band *b)
{
    arena counter = {nullptr, 0, 0};
    take_room(&counter, b->sides, b->n, b->n, MIN(b->n, SLAB));
    return counter.used;
}

typedef struct {
    const combination *of;
    int64_t width;    /* of a slab of roots, or of a cluster */
    int64_t together; /* clusters in an item */
    real points[NODES], weights[NODES];
} combining_job;

static span rows_of(const combination *g, int half)
{
    return half == 0 ? (span){0, g->cut} : (span){g->cut, g->size};
}

static span places_of(const combination *g, int half)
{
    return half == 0 ? (span){0, g->with_top} : (span){g->top_only, g->s->count};
}

/* Gives one half of `count` columns the terms of the poles at those places. */
static void add_poles(const combination *g, int side, int half, span places, panel factors, int64_t count,
                      accumulation how, panel to)
{
    const span rows = rows_of(g, half);
    multiply(length_of(rows), count, length_of(places),
             plain(from_entry(g->gathered[side], rows.first, places.first)),
             adjoint_of(column(factors, places.first)), how, from_entry(to, rows.first, 0));
}

static void form_factors(const combination *g, span roots, span poles, const room *r, real scales[2][SLAB])
{
    const root_factors to = {poles.first,
                             poles.end,
                             {r->factors[RIGHT], r->factors[LEFT]},
                             {g->edges[0] + roots.first, g->edges[1] + roots.first},
                             {scales[RIGHT], scales[LEFT]}};
    on_poles()->form_vectors(g->s, roots.first, length_of(roots), &to);
}

static void combine_slab(const crew *alone, const void *shared, int64_t item)
{
    const combining_job *job = shared;
    const combination *g = job->of;
    const span roots = piece(item, job->width, g->s->count);
    arena scratch = scratch_of(alone);
    const room r = take_room(&scratch, g->sides, g->size, g->s->count, length_of(roots));
    real scales[2][SLAB];
    form_factors(g, roots, (span){0, g->sides > 0 ? g->s->count : 0}, &r, scales);
    for (int side = 0; side < g->sides; side++)
        for (int half = 0; half < 2; half++)
            add_poles(g, side, half, places_of(g, half), r.factors[side], length_of(roots), ASSIGN,
                      column(g->vectors[side], roots.first));
}

static real offset_from(const secular_equation *s, real pole, real origin)
{
    return (pole - origin) * (s->in_squares ? pole + origin : 1);
}

/* The range takes in two poles, so it is wider than the tolerance of deflation. */
static cluster cluster_of(const secular_equation *s, span roots)
{
    cluster c = {.first_near = MIN(roots.first, s->count - 2), .end_near = roots.end};
    c.origin = s->poles[c.first_near];
    c.width = offset_from(s, s->origins[roots.end - 1], c.origin) + s->shifts[roots.end - 1];
    while (c.first_near > 0 && offset_from(s, s->poles[c.first_near - 1], c.origin) > -MARGIN * c.width)
        c.first_near--;
    while (c.end_near < s->count && offset_from(s, s->poles[c.end_near], c.origin) < (1 + MARGIN) * c.width)
        c.end_near++;
    return c;
}

/* Lagrange's polynomials at each root, in barycentric form. */
static void form_interpolation(const combining_job *job, const cluster *c, span roots, real scales[2][SLAB],
                               const room *r)
{
    const secular_equation *s = job->of->s;
    for (int64_t i = roots.first; i < roots.end; i++) {
        const real x = (offset_from(s, s->origins[i], c->origin) + s->shifts[i]) / c->width;
        real terms[NODES];
        for (int k = 0; k < NODES; k++)
            terms[k] = job->weights[k] / at_least(EPSILON * EPSILON, x - job->points[k]);
        double total = 0;
        for (int k = 0; k < NODES; k++)
            total += (double)terms[k];
        for (int side = 0; side < job->of->sides; side++) {
            const real scale = scales[side][i - roots.first] * (s->shifts[i] / c->width);
            const real inverse = (real)(1 / total);
            for (int k = 0; k < NODES; k++)
                *from_entry(r->interpolation[side], i - roots.first, k).at = scale * (terms[k] * inverse);
        }
    }
}

/* The near poles lie in three runs of places: with only a top half, with both, and with only a bottom. */
static void find_runs(const combination *g, const cluster *c, span runs[3])
{
    runs[0] = runs[1] = runs[2] = (span){g->s->count, 0};
    for (int64_t j = c->first_near; j < c->end_near; j++) {
        const int64_t place = g->s->places[j];
        span *run = &runs[(place >= g->top_only) + (place >= g->with_top)];
        *run = (span){MIN(run->first, place), place + 1};
    }
}

static void combine_cluster(const combining_job *job, const cluster *c, span roots, const room *r,
                            int64_t first_point)
{
    const combination *g = job->of;
    real scales[2][SLAB];
    form_factors(g, roots, (span){c->first_near, c->end_near}, r, scales);
    form_interpolation(job, c, roots, scales, r);
    span runs[3];
    find_runs(g, c, runs);
    for (int side = 0; side < g->sides; side++) {
        const panel to = column(g->vectors[side], roots.first);
        multiply(g->size, length_of(roots), NODES, plain(column(r->sums[side], first_point)),
                 adjoint_of(r->interpolation[side]), ASSIGN, to);
        for (int half = 0; half < 2; half++)
            for (int run = half; run < half + 2; run++)
                if (length_of(runs[run]) > 0)
                    add_poles(g, side, half, runs[run], r->factors[side], length_of(roots), ADD, to);
    }
}

/* The points of several clusters make one product. */
static void combine_clusters(const crew *alone, const void *shared, int64_t item)
{
    const combining_job *job = shared;
    const combination *g = job->of;
    const span own = piece(item, job->together, DIVIDE_UP(g->s->count, job->width));
    arena scratch = scratch_of(alone);
    const room r =
        take_room(&scratch, g->sides, g->size, g->s->count, MAX(job->width, length_of(own) * NODES));
    cluster clusters[CLUSTERS_TOGETHER];
    for (int64_t i = 0; i < length_of(own); i++) {
        clusters[i] = cluster_of(g->s, piece(own.first + i, job->width, g->s->count));
        on_poles()->sample_far_poles(g->s, &clusters[i], job->points, r.factors, i * NODES);
    }
    for (int side = 0; side < g->sides; side++)
        for (int half = 0; half < 2; half++)
            add_poles(g, side, half, places_of(g, half), r.factors[side], length_of(own) * NODES, ASSIGN,
                      r.sums[side]);
    for (int64_t i = 0; i < length_of(own); i++)
        combine_cluster(job, &clusters[i], piece(own.first + i, job->width, g->s->count), &r, i * NODES);
}

void combine_vectors(const crew *c, const combination *g)
{
    const int64_t count = g->s->count;
    combining_job job;
    job.of = g;
    if (g->sides == 0 || count < CLUSTERED_FROM) {
        job.width = slab_width(c->size, count, GRAIN);
        crew_loop(c, combine_slab, &job, DIVIDE_UP(count, job.width));
        return;
    }
    for (int k = 0; k < NODES; k++) {
        const double angle = M_PI * (k + 0.5) / NODES;
        job.points[k] = (real)((1 - cos(angle)) / 2);
        job.weights[k] = (real)(k % 2 ? -sin(angle) : sin(angle));
    }

    /* The near poles cost in proportion to a cluster's size, and the far ones in inverse proportion. */
    enum { UNIT = SLAB / 4 };
    job.width = MIN(UNIT * lround(sqrt(0.4 * NODES * (double)count) / UNIT), SLAB);
    const int64_t clusters = DIVIDE_UP(count, job.width);
    job.together = DIVIDE_UP(clusters, ROUND_UP(DIVIDE_UP(clusters, CLUSTERS_TOGETHER), c->size));
    crew_loop(c, combine_clusters, &job, DIVIDE_UP(clusters, job.together));
}
