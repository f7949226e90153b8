/* A level of divide and conquer on bidiagonal matrices (level.h).
 *
 * A block has all its rows but the last, except at the end of the matrix. So its last right vector is a null
 * vector, and its last left vector is that of the missing row. A merge adds the first half's last row, which
 * in the halves' bases is z beside the diagonal of values. That half's null vector is the pivot, and takes
 * over the z of the other's by a rotation. The pivot's pole must be exactly zero, so it changes places with
 * pole 0, unless all poles are deflated. */
#define POLES_ARE_SQUARED 1

#include "gpu/bidiagonal_launchers.h"
#include "gpu/stages/level.h"
#include "math/rotation.h"

/* More entries of the summary. The sign is that of a deflated pivot's left vector, and 0 for a live one. */
enum { COSINE = 2, SINE, PIVOT_SIGN };

/* Where pole k's vectors are among those of the halves. */
INLINE int slot_of(const merge *g, bool is_swapped, int k)
{
    const int pivot = g->size / 2 - 1;
    return !is_swapped ? k : k == 0 ? pivot : k == pivot ? 0 : k;
}

/* The new row, scaled. */
typedef struct {
    const real *edges;
    real d, e;
    int pivot, null; /* slots; the second is -1 at the end of the matrix */
} new_row;

INLINE coupling couple_slot(const new_row *row, int slot)
{
    const real z = row->edges[slot] * (slot > row->pivot ? row->e : row->d);
    const coupling c = {z, z * z, row->d * row->d + row->e * row->e + GRID_STEP * GRID_STEP,
                        slot != row->pivot && slot != row->null && absolute(z) > GRID_STEP};
    return c;
}

/* By the thread that has set the pivot's pole and the one it changes places with. The pivot is deflated only
 * with all the others. Otherwise its z is kept from zero. */
INLINE void set_pivot(const merge *g, const new_row *row, bool any_is_live, scaling by)
{
    const real of_null = row->null < 0 ? 0 : couple_slot(row, row->null).z;
    const bool turns = absolute(of_null) > GRID_STEP;
    coupling c = couple_slot(row, row->pivot);
    const givens turn = make_givens(c.z, of_null);
    c.z = turns ? turn.length : c.z;
    real *summary = array_of(g, SUMMARY);
    summary[COSINE] = turns ? turn.g.c : 1;
    summary[SINE] = turns ? -turn.g.s : 0;
    summary[PIVOT_SIGN] = any_is_live ? 0 : with_sign_of(1, c.z);
    if (!any_is_live) {
        array_of(g, VALUES)[row->pivot] = absolute(c.z) * by.undo;
        return;
    }
    c.z = at_least(GRID_STEP, c.z);
    c.weight = c.z * c.z;
    c.is_live = true;
    set_pole(g, 0, c, by);
}

/* Only the pivot's pole may be zero. That keeps the distances between squares in single precision's range. */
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
    any_is_live = block_barrier_any(any_is_live);
    if (any_is_live && thread_index() == 0) {
        array_of(&g, VALUES)[row.pivot] = array_of(&g, VALUES)[0];
        array_of(&g, VALUES)[0] = 0;
    }
    block_barrier();

    for (int k = thread_index(); k < g.size; k += block_threads()) {
        set_pole(&g, k, couple_slot(&row, slot_of(&g, any_is_live, k)), by);
        array_of(&g, POLES)[k] = larger(array_of(&g, POLES)[k], GRID_STEP);
    }
    block_barrier();
    if (thread_index() == 0)
        set_pivot(&g, &row, any_is_live, by);
}

/* A root, as far as its vectors need it. */
typedef struct {
    int origin;
    real from, mu;
    real pivot_sign;
} found_root;

typedef struct {
    real right, left;
} entries;

/* The left vector is the right one times the poles, with -1 for the pivot. */
INLINE entries entries_for(const merge *g, const found_root *r, int j)
{
    const real right = vector_entry(g, j, r->origin, r->from, r->mu);
    const real pole = fused(REAL(j), g->fine_step, array_of(g, POLES)[j]);
    const real if_deflated = r->pivot_sign != 0 && g->k == g->size / 2 - 1 ? r->pivot_sign : 1;
    const entries both = {right, r->mu == 0 ? right * if_deflated : j == 0 ? -r->mu : right * pole};
    return both;
}

INLINE void form_factors(const arguments *p)
{
    const merge g = join_merge(p);
    const real *summary = array_of(&g, SUMMARY);
    const int origin = origin_of(&g, g.k);
    const found_root r = {origin, array_of(&g, POLES)[origin], array_of(&g, OFFSETS)[g.k],
                          summary[PIVOT_SIGN]};
    entries squares = {0, 0};
    UNROLL_BY(4)
    for (int j = g.t.lane; j < g.size; j += g.t.lanes) {
        const entries x = entries_for(&g, &r, j);
        squares.right = fused(x.right, x.right, squares.right);
        squares.left = fused(x.left, x.left, squares.left);
    }
    const entries factors = {inverse_root(team_sum(g.t, squares.right)),
                             inverse_root(team_sum(g.t, squares.left))};

    const bool is_swapped = r.pivot_sign == 0;
    const int pivot = g.size / 2 - 1;
    const rotation nulls = {summary[COSINE], summary[SINE]};
    real at_pivot = entries_for(&g, &r, slot_of(&g, is_swapped, pivot)).right;
    real at_null = entries_for(&g, &r, g.size - 1).right;
    rotate(nulls, &at_pivot, &at_null);

    real *right = factor_column(&p->job, &g, place_of_root(&p->job, &g));
    real *left = right + (int64_t)g.pitch * g.size;
    UNROLL_BY(1)
    for (int first = g.t.lane; g.t.stores && first < g.size; first += 4 * g.t.lanes) {
        entries x[4]; /* read before any is written */
        UNROLL
        for (int i = 0; i < 4; i++)
            x[i] = entries_for(&g, &r, slot_of(&g, is_swapped, MIN(first + i * g.t.lanes, g.size - 1)));
        UNROLL
        for (int i = 0; i < 4; i++) {
            const int slot = first + i * g.t.lanes;
            if (slot >= g.size)
                continue;
            right[factor_row(&g, slot)] = factors.right * (slot == pivot        ? at_pivot
                                                           : slot == g.size - 1 ? at_null
                                                                                : x[i].right);
            left[factor_row(&g, slot)] = factors.left * x[i].left;
        }
    }
}

orthon_status TYPED(merge_bidiagonal_halves)(const queue *q, const level_job *job)
{
    return launch_level(q, job);
}
