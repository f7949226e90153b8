/* A level of divide and conquer on tridiagonal matrices (math/merge.h): each block of the band has the values
 * and vectors of its halves, and solves D + ρ z zᵀ. Each of four kernels needs all of the last one's results:
 * the poles, the roots, the exact z, and the vectors. In the last three a team has a pole, and its lanes share
 * out the other poles.
 *
 * Padding has z = 0, so it keeps its place, and the vectors of the others stay zero in its rows. */
#include "gpu/stages/spectrum.h"
#include "math/merge.h"

enum { COUPLING_WARPS = 8, TEAM_WARPS = 4, LONGEST_SUM = 64 };

/* `lifts` are roots less their own poles, and `offsets` less their origins. A merge's first two `summary`
 * entries are its total weight, and the factor that undoes its scaling. */
enum { VALUES, POLES, WEIGHTS, ZS, LIFTS, OFFSETS, ORIGINS, SUMMARY };

typedef struct {
    level_job job;
    real fine_step; /* pole j lies so far times j above its grid point */
    int team_bits;
} arguments;

/* A team, its pole k, and their merge. */
typedef struct {
    team t;
    int number, k, size;
    real *arrays;
    int pitch;
    real fine_step;
} merge;

INLINE real *array_of(const merge *g, int name)
{
    return g->arrays + (ptrdiff_t)name * g->pitch;
}

INLINE merge merge_number(const arguments *p, team t, int number, int k)
{
    const level_job *job = &p->job;
    const merge g = {t, number, k, job->size, (real *)job->arrays + (ptrdiff_t)number * job->size,
                     (int)job->band.batch * job->padded, p->fine_step};
    return g;
}

INLINE merge join_merge(const arguments *p)
{
    const team t = join_team(p->team_bits, block_threads() >> p->team_bits, p->job.band.batch * p->job.padded);
    return merge_number(p, t, (int)t.index / p->job.size, (int)t.index % p->job.size);
}

/* A block for each merge. */
INLINE void couple(const arguments *p)
{
    const level_job *job = &p->job;
    const merge g = merge_number(p, whole_warp(), (int)block_index(), 0);
    const int half = g.size / 2;
    const int merges = job->padded / g.size; /* of a matrix */
    const real e = band_at(&job->band, g.number / merges, g.number % merges * g.size + half).above;
    uint32_t magnitude = real_magnitude(e);
    for (int k = thread_index(); k < g.size; k += block_threads())
        magnitude = include_magnitude(magnitude, array_of(&g, VALUES)[k]);
    const scaling by = merge_scaling(block_max(magnitude, (uint32_t *)shared_memory()));

    /* The first half's last row lies just before the second half's first. */
    const real *edges = (const real *)job->vectors + ((int64_t)(2 * g.number + 1) * half - 1) * half;
    for (int k = thread_index(); k < g.size; k += block_threads()) {
        const coupling c = couple_tridiagonal(edges[k], e * by.apply, k >= half);
        array_of(&g, POLES)[k] = on_grid(c, array_of(&g, VALUES)[k] * by.apply);
        array_of(&g, WEIGHTS)[k] = c.is_live ? c.weight : 0;
        array_of(&g, ZS)[k] = c.z;
        if (k < 2)
            array_of(&g, SUMMARY)[k] = k == 0 ? c.total_weight : by.undo;
    }
}

/* From a pole to one that is `places` further on in the arrays. */
INLINE real distance(const merge *g, real to, real from, real places)
{
    return fused(places, g->fine_step, to - from);
}

INLINE bool is_live(const merge *g)
{
    return array_of(g, POLES)[g->k] != FAR_AWAY;
}

/* The team's next higher pole, or its own if there is none. */
INLINE int next_pole(const merge *g, int terms)
{
    const real *poles = array_of(g, POLES);
    const real own = poles[g->k];
    real lowest = FAR_AWAY;
    int next = g->k;
    UNROLL_BY(4)
    for (int j = g->t.lane; j < terms; j += g->t.lanes) {
        const real pole = poles[j];
        const bool is_lower = (j > g->k ? pole >= own : pole > own) && pole < lowest;
        lowest = is_lower ? pole : lowest;
        next = is_lower ? j : next;
    }
    for (int mask = 1; mask < g->t.lanes; mask *= 2) {
        const real pole = real_from_partner(lowest, mask);
        const int j = (int)shuffle_word_xor((uint32_t)next, mask);
        const bool is_lower = pole < lowest || (pole == lowest && j < next);
        lowest = is_lower ? pole : lowest;
        next = is_lower ? j : next;
    }
    return next;
}

/* The sums at μ from the origin, without the origin's own term. */
INLINE secular_sums sum_poles(const merge *g, int terms, int origin, real mu)
{
    const real *poles = array_of(g, POLES);
    const real *weights = array_of(g, WEIGHTS);
    const real from = poles[origin];
    secular_sums sums = {0, 0, 0, 0};
    real places = REAL(g->t.lane - origin);
    UNROLL_BY(4)
    for (int j = g->t.lane; j < terms; j += g->t.lanes) {
        const real to_pole = distance(g, poles[j], from, places) - mu;
        add_pole(&sums, weights[j], j == origin ? NOWHERE : to_pole);
        places += REAL(g->t.lanes);
    }
    for (int mask = 1; mask < g->t.lanes; mask *= 2) {
        sums.value += real_from_partner(sums.value, mask);
        sums.slope += real_from_partner(sums.slope, mask);
        sums.curvature += real_from_partner(sums.curvature, mask);
        sums.size += real_from_partner(sums.size, mask);
    }
    sums.value += 1;
    sums.size += 1;
    return sums;
}

/* Picks the origin of the root, which it returns, and starts the search. */
INLINE int choose_origin(const merge *g, secular_search *search)
{
    const real *poles = array_of(g, POLES);
    const real *weights = array_of(g, WEIGHTS);
    const int terms = is_live(g) ? g->size : 0;
    const int next = next_pole(g, terms);
    const real to_next = next == g->k ? FAR_AWAY : distance(g, poles[next], poles[g->k], REAL(next - g->k));
    const real gap = root_interval(to_next, array_of(g, SUMMARY)[0]);
    const real halfway = sum_poles(g, terms, g->k, gap * REAL(0.5)).value - 2 * weights[g->k] * rough_reciprocal(gap);
    return start_between(search, halfway, gap, weights[g->k], gap == to_next ? weights[next] : 0) ? next : g->k;
}

INLINE void find_roots(const arguments *p)
{
    const merge g = join_merge(p);
    const real *poles = array_of(&g, POLES);
    secular_search search;
    const int origin = choose_origin(&g, &search);
    const real weight = array_of(&g, WEIGHTS)[origin];
    bool is_found = !is_live(&g);
    UNROLL_BY(1)
    for (int step = 0; warp_ballot(!is_found); step++) {
        const secular_sums sums = sum_poles(&g, is_found ? 0 : g.size, origin, search.direction * search.offset);
        is_found = is_found || secular_step(&search, sums, weight, step);
    }
    if (!g.t.stores || g.t.lane != 0)
        return;
    const real mu = is_live(&g) ? search.direction * search.offset : 0;
    array_of(&g, OFFSETS)[g.k] = mu;
    array_of(&g, ORIGINS)[g.k] = from_bits((real_bits)origin);
    array_of(&g, LIFTS)[g.k] = distance(&g, poles[origin], poles[g.k], REAL(origin - g.k)) + mu;
    if (is_live(&g))
        array_of(&g, VALUES)[g.k] = (poles[origin] + fused(REAL(origin), g.fine_step, mu)) * array_of(&g, SUMMARY)[1];
}

INLINE int origin_of(const merge *g, int k)
{
    return (int)bits_of(array_of(g, ORIGINS)[k]);
}

/* z_k² = (λ_k - d_k) Π (λ_j - d_k) / (d_j - d_k) over j ≠ k. A factor is 1 + lift_j / (d_j - d_k), which costs one
 * rounding and little accuracy in the quotient, unless that cancels. */
INLINE void make_z_exact(const arguments *p)
{
    const merge g = join_merge(p);
    const real *poles = array_of(&g, POLES);
    const real *lifts = array_of(&g, LIFTS);
    const real own = poles[g.k];
    const int terms = is_live(&g) ? g.size : 0;
    real product = 1;
    real places = REAL(g.t.lane - g.k);
    UNROLL_BY(4)
    for (int j = g.t.lane; j < terms; j += g.t.lanes) {
        const real inverse_distance = j == g.k ? 0 : reciprocal(distance(&g, poles[j], own, places));
        const real change = lifts[j] * inverse_distance;
        if (change > REAL(-0.5)) {
            product = fused(product, change, product);
        } else {
            const int origin = origin_of(&g, j);
            product *= (distance(&g, poles[origin], own, REAL(origin - g.k)) + array_of(&g, OFFSETS)[j]) * inverse_distance;
        }
        places += REAL(g.t.lanes);
    }
    for (int mask = 1; mask < g.t.lanes; mask *= 2)
        product *= real_from_partner(product, mask);
    real *z = &array_of(&g, ZS)[g.k];
    if (g.t.stores && g.t.lane == 0)
        *z = terms > 0 ? with_sign_of(root(product * lifts[g.k]), *z) : 0;
}

/* z_j / (d_j - λ), times μ to keep it in range. A deflated pole has μ = 0 and is its own origin. */
INLINE real vector_entry(const merge *g, int j, int origin, real from, real mu)
{
    const real z = array_of(g, ZS)[j];
    const real to_root = distance(g, array_of(g, POLES)[j], from, REAL(j - origin)) - mu;
    return j != origin ? z * (mu * reciprocal(to_root)) : mu != 0 ? -z : 1;
}

/* The last merge orders the values that are not padding, and stores them. Returns the place of the team's. */
INLINE int final_place(const merge *g, const spectrum *out)
{
    const int n = (int)out->values.rows;
    const int place = place_among(g->t, array_of(g, VALUES), 1, n, g->k);
    if (g->k < n)
        store_in_spectrum(g->t, out, g->number, place, array_of(g, VALUES)[g->k]);
    return g->k < n ? place : g->k;
}

INLINE void form_factors(const arguments *p)
{
    const merge g = join_merge(p);
    const int origin = origin_of(&g, g.k);
    const real from = array_of(&g, POLES)[origin];
    const real mu = array_of(&g, OFFSETS)[g.k];
    real square = 0;
    UNROLL_BY(4)
    for (int j = g.t.lane; j < g.size; j += g.t.lanes) {
        const real entry = vector_entry(&g, j, origin, from, mu);
        square = fused(entry, entry, square);
    }
    const real factor = inverse_root(team_sum(g.t, square));
    const int place = g.size == p->job.padded ? final_place(&g, &p->job.out) : g.k;

    const int half = g.size / 2;
    real *column = (real *)p->job.factors + ((int64_t)2 * g.number * g.size + place) * half;
    const int64_t to_second_half = (int64_t)g.size * half - half;
    UNROLL_BY(1)
    for (int first = g.t.lane; g.t.stores && first < g.size; first += 4 * g.t.lanes) {
        real entries[4]; /* read before any is written, as the compiler cannot know that they are apart */
        UNROLL
        for (int i = 0; i < 4; i++)
            entries[i] = vector_entry(&g, MIN(first + i * g.t.lanes, g.size - 1), origin, from, mu);
        UNROLL
        for (int i = 0; i < 4; i++) {
            const int j = first + i * g.t.lanes;
            if (j < g.size)
                column[j + (j < half ? 0 : to_second_half)] = factor * entries[i];
        }
    }
}

KERNEL(couple_kernel, couple, arguments, COUPLING_WARPS *WARP, 1);
KERNEL(roots_kernel, find_roots, arguments, TEAM_WARPS *WARP, 6);
KERNEL(z_kernel, make_z_exact, arguments, TEAM_WARPS *WARP, 8);
KERNEL(factors_kernel, form_factors, arguments, TEAM_WARPS *WARP, 8);

/* A lane's sums stay short, or the roundings of equal terms would add up. */
static orthon_status launch_teams(const queue *q, kernel *k, arguments p, int least_lanes)
{
    const int64_t poles = p.job.band.batch * p.job.padded;
    const int least_bits = bits_for(MIN(MAX(DIVIDE_UP(p.job.size, LONGEST_SUM), least_lanes), WARP));
    p.team_bits = MAX(bits_to_fill(q, poles, 16, p.job.size / 2), least_bits);
    return gpu_launch(q, k, shape_for_warps(q, DIVIDE_UP(poles << p.team_bits, WARP), TEAM_WARPS, 0), &p);
}

orthon_status TYPED(merge_halves)(const queue *q, const level_job *job)
{
    enum { SECTOR_BYTES = 32 };
    const arguments p = {*job, GRID_STEP / REAL((int64_t)1 << bits_for(job->size)), 0};
    const int warps = MIN(DIVIDE_UP(job->size, WARP), COUPLING_WARPS);
    const int64_t merges = job->band.batch * (job->padded / job->size);
    TRY(gpu_launch(q, &couple_kernel, independent_blocks(merges, warps, sizeof(uint32_t) * COUPLING_WARPS), &p));
    TRY(launch_teams(q, &roots_kernel, p, 1));
    TRY(launch_teams(q, &z_kernel, p, 1));
    return launch_teams(q, &factors_kernel, p, SECTOR_BYTES / sizeof(real));
}
