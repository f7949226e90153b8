/* A level of divide and conquer on tridiagonal matrices (math/merge.h): each block of the band has the values
 * and vectors of its halves, and solves D + ρ z zᵀ. There is a kernel for each step of poles.h.
 *
 * Padding has z = 0, so it keeps its place, and the vectors of the others stay zero in its rows. */
#include "gpu/stages/poles.h"
#include "gpu/stages/spectrum.h"

enum { COUPLING_WARPS = 8, TEAM_WARPS = 4, LONGEST_SUM = 64 };

typedef struct {
    level_job job;
    real fine_step;
    int team_bits;
} arguments;

INLINE merge merge_number(const arguments *p, team t, int number, int k)
{
    const level_job *job = &p->job;
    const merge g = {t,
                     number,
                     k,
                     job->size,
                     (real *)job->arrays + (ptrdiff_t)number * job->size,
                     (int)job->band.batch * job->padded,
                     p->fine_step};
    return g;
}

INLINE merge join_merge(const arguments *p)
{
    const team t =
        join_team(p->team_bits, block_threads() >> p->team_bits, p->job.band.batch * p->job.padded);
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
    for (int k = thread_index(); k < g.size; k += block_threads())
        set_pole(&g, k, couple_tridiagonal(edges[k], e * by.apply, k >= half), by);
}

INLINE void find_roots(const arguments *p)
{
    const merge g = join_merge(p);
    find_root(&g);
}

INLINE void recompute_z(const arguments *p)
{
    const merge g = join_merge(p);
    make_z_exact(&g);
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
KERNEL(z_kernel, recompute_z, arguments, TEAM_WARPS *WARP, 8);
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
    TRY(gpu_launch(q, &couple_kernel, independent_blocks(merges, warps, sizeof(uint32_t) * COUPLING_WARPS),
                   &p));
    TRY(launch_teams(q, &roots_kernel, p, 1));
    TRY(launch_teams(q, &z_kernel, p, 1));
    return launch_teams(q, &factors_kernel, p, SECTOR_BYTES / sizeof(real));
}
