/* A level of divide and conquer (math/merge.h): each block of the band has the values and vectors of its
 * halves, and merges them. There is a kernel for each step of poles.h.
 *
 * Padding has z = 0, so it keeps its place, and the vectors of the others stay zero in its rows. */
#pragma once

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

/* Entry k of the merge's part of the band. */
INLINE band_entry band_entry_for(const level_job *job, const merge *g, int k)
{
    const int merges = job->padded / g->size; /* of a matrix */
    return band_at(&job->band, g->number / merges, g->number % merges * g->size + k);
}

/* By a block, from the magnitude of the entries that join the halves. */
INLINE scaling scaling_of_merge(const merge *g, uint32_t magnitude)
{
    for (int k = thread_index(); k < g->size; k += block_threads())
        magnitude = include_magnitude(magnitude, array_of(g, VALUES)[k]);
    return merge_scaling(block_max(magnitude, (uint32_t *)shared_memory()));
}

/* The entries of the halves' vectors next to the cut. The first half's last row lies just before the second
 * half's first. */
INLINE const real *edges_of(const level_job *job, const merge *g)
{
    const int half = g->size / 2;
    return (const real *)job->vectors + ((int64_t)(2 * g->number + 1) * half - 1) * half;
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

/* The last merge orders the values that are not padding, and stores them. Singular values descend. */
INLINE int place_of_root(const level_job *job, const merge *g)
{
    if (g->size != job->padded)
        return g->k;
    const int n = (int)job->out.values.rows;
    const real *values = array_of(g, VALUES);
    const int place = POLES_ARE_SQUARED ? descending_place(g->t, values, 1, n, g->k)
                                        : place_among(g->t, values, 1, n, g->k);
    if (g->k < n)
        store_in_spectrum(g->t, &job->out, g->number, place, values[g->k]);
    return g->k < n ? place : g->k;
}

/* A root's column of the first half's factor, and where entry j lies from there. */
INLINE real *factor_column(const level_job *job, const merge *g, int place)
{
    return (real *)job->factors + ((int64_t)2 * g->number * g->size + place) * (g->size / 2);
}

INLINE int64_t factor_row(const merge *g, int j)
{
    const int half = g->size / 2;
    return j + (j < half ? 0 : (int64_t)g->size * half - half);
}

/* The including file defines the first step, with a block for each merge, and the last. */
INLINE void couple(const arguments *p);
INLINE void form_factors(const arguments *p);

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

static orthon_status launch_level(const queue *q, const level_job *job)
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
