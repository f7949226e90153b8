/* A level of divide and conquer on tridiagonal matrices (level.h). A merge solves D + ρ z zᵀ. */
#include "gpu/stages/level.h"

INLINE void couple(const arguments *p)
{
    const level_job *job = &p->job;
    const merge g = merge_number(p, whole_warp(), (int)block_index(), 0);
    const int half = g.size / 2;
    const real e = band_entry_for(job, &g, half).above;
    const scaling by = scaling_of_merge(&g, real_magnitude(e));
    const real *edges = edges_of(job, &g);
    for (int k = thread_index(); k < g.size; k += block_threads())
        set_pole(&g, k, couple_tridiagonal(edges[k], e * by.apply, k >= half), by);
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
    const int place = place_of_root(&p->job, &g);
    real *column = factor_column(&p->job, &g, place);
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
                column[factor_row(&g, j)] = factor * entries[i];
        }
    }
}

orthon_status TYPED(merge_halves)(const queue *q, const level_job *job)
{
    return launch_level(q, job);
}
