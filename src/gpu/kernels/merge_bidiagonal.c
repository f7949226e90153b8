/* A level of divide and conquer on bidiagonal matrices (level.h, bidiagonal_poles.h). */
#define POLES_ARE_SQUARED 1

#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/bidiagonal_poles.h"
#include "gpu/stages/level.h"

/* More entries of the summary, for the pivot. */
enum { COSINE = 2, SINE, PIVOT_SIGN };

INLINE void couple(const arguments *p)
{
    const level_job *job = &p->job;
    const merge g = merge_number(p, whole_warp(), (int)block_index(), 0);
    const int half = g.size / 2;
    const real d = band_entry_for(job, &g, half - 1).diagonal;
    const real e = band_entry_for(job, &g, half).above;
    const scaling by = scaling_of_merge(&g, include_magnitude(real_magnitude(d), e));
    const bool is_last = (g.number + 1) % (job->padded / g.size) == 0;
    const new_row row = {edges_of(job, &g), d * by.apply, e * by.apply, half - 1, is_last ? -1 : g.size - 1};
    bool any_is_live = false;
    for (int slot = thread_index(); slot < g.size; slot += block_threads())
        any_is_live |= couple_slot(&row, slot).is_live;
    const pivot turned = pivot_for(&row, block_barrier_any(any_is_live));

    for (int k = thread_index(); k < g.size; k += block_threads())
        set_bidiagonal_pole(&g, &row, &turned, k, by);
    if (thread_index() != 0)
        return;
    real *summary = array_of(&g, SUMMARY);
    summary[COSINE] = turned.nulls.c;
    summary[SINE] = turned.nulls.s;
    summary[PIVOT_SIGN] = turned.sign;
}

INLINE void form_factors(const arguments *p)
{
    const merge g = join_merge(p);
    const real *summary = array_of(&g, SUMMARY);
    const pivot turned = {g.size / 2 - 1, 0, summary[PIVOT_SIGN], {summary[COSINE], summary[SINE]}};
    const singular_root r = singular_root_of(&g, &turned);
    entry_pair squares = {0, 0};
    UNROLL_BY(4)
    for (int j = g.t.lane; j < g.size; j += g.t.lanes) {
        const entry_pair x = entries_of_pole(&g, &r, j);
        squares.right = fused(x.right, x.right, squares.right);
        squares.left = fused(x.left, x.left, squares.left);
    }
    const entry_pair factors = {inverse_root(team_sum(g.t, squares.right)),
                                inverse_root(team_sum(g.t, squares.left))};

    real *right = factor_column(&p->job, &g, place_of_root(&p->job, &g));
    real *left = right + (int64_t)g.pitch * g.size;
    UNROLL_BY(1)
    for (int first = g.t.lane; g.t.stores && first < g.size; first += 4 * g.t.lanes) {
        entry_pair x[4]; /* read before any is written */
        UNROLL
        for (int i = 0; i < 4; i++)
            x[i] = entries_of_slot(&g, &r, MIN(first + i * g.t.lanes, g.size - 1));
        UNROLL
        for (int i = 0; i < 4; i++) {
            const int slot = first + i * g.t.lanes;
            if (slot >= g.size)
                continue;
            right[factor_row(&g, slot)] = factors.right * x[i].right;
            left[factor_row(&g, slot)] = factors.left * x[i].left;
        }
    }
}

orthon_status TYPED(merge_bidiagonal_halves)(const queue *q, const level_job *job)
{
    return launch_level(q, job);
}
