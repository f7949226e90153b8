/* eigh of one matrix: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. A slab of V at a time is formed and stored. */
#include "cpu/cores/divide.h"
#include "cpu/cores/reduce.h"
#include "cpu/cores/two_stages.h"
#include "cpu/cores_solver.h"
#include "cpu/dense.h"

typedef struct {
    reflectors q;
    reduction_scratch reduction;
    bool has_two_stages;
    two_stages stages;
    band t;
    bool conjugated;
    anywhere v;
    int64_t width;
} state;

static void take_state(arena *scratch, const problem *p, state *s)
{
    const int64_t n = p->a.rows;
    s->q = take_reflectors(scratch, take_panel(scratch, n, padded(n)), n, n - 1, BLOCK);
    s->reduction = take_reduction(scratch, n, n, false);
    s->has_two_stages = is_worth_two_stages(p, n * n / 2);
    if (s->has_two_stages)
        s->stages = take_two_stages(scratch, n, n, true);
    take_band(scratch, n, false, p->wants_vectors, &s->t);
}

static cores_needs needs(const problem *p)
{
    const int64_t n = p->a.rows;
    arena whole = {NULL, 0, 0};
    state s;
    take_state(&whole, p, &s);
    arena slab = {NULL, 0, reflecting_bytes(n - 1, n)};
    take_panel(&slab, n, MIN(p->left.columns, SLAB));
    const size_t before =
        MAX(s.has_two_stages ? two_stages_bytes() : tridiagonalizing_bytes(n), dividing_bytes(&s.t));
    return (cores_needs){whole.used, MAX(before, slab.used), DIVIDE_UP(n, SQUARE / 2)};
}

static void store_slab(const crew *alone, const void *job, int64_t item)
{
    const state *s = job;
    const int64_t n = s->t.n;
    const span own = piece(item, s->width, n);
    arena scratch = scratch_of(alone);
    const panel v = take_panel(&scratch, n, length_of(own));
    copy_band_vectors(&s->t, RIGHT, own, v);
    apply_reflectors(scratch, &s->q, v, length_of(own), n);
    for (int64_t j = 0; j < length_of(own); j++) {
        normalize_sign(n, column(v, j));
        if (s->conjugated)
            conjugate_rows(column(v, j), (span){0, n});
    }
    transfer(n, length_of(own), in_panel(v), starting_at(s->v, 0, own.first));
}

/* Stores the vectors, and leaves the values in the band. Returns whether it converged. */
static bool decompose(const crew *c, const problem *p, int64_t index, state *s)
{
    const int64_t n = p->a.rows;
    if (s->has_two_stages)
        reduce_in_two_stages(c, &s->stages, s->q.v, s->t.d, s->t.e);
    else
        tridiagonalize(c, &s->q, &s->reduction, s->t.d, s->t.e);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return true;

    if (!divide_and_conquer(c, &s->t))
        return false;
    if (!p->wants_vectors || stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return true;

    form_triangles(c, &s->q);
    s->conjugated = p->conjugated;
    s->v = in_view(&p->left, index);
    s->width = slab_width(c->size, n, SLAB_UNIT);
    crew_loop(c, store_slab, s, DIVIDE_UP(n, s->width));
    return true;
}

static int solve(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    const int64_t n = p->a.rows;
    state s;
    take_state(scratch, p, &s);
    atomic_uint_least32_t magnitude;
    if (!load_scaled(c, &p->a, index, HERMITIAN, s.q.v, &magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    clear_columns(s.q.v, (span){n, padded(n)});
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    const unsigned mode = flush_subnormals();
    const bool has_converged = decompose(c, p, index, &s);
    restore_subnormals(mode);
    if (!has_converged)
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    if (!stops_before(p, ORTHON_STAGE_SOLVE))
        store_band_values(&s.t, scaling_for(magnitude).undo, &p->values, index);
    return ORTHON_INFO_OK;
}

const cores_solver TYPED(cores_eigh) = {needs, solve};
