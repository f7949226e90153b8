/* eigh of one matrix: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z. A slab of V at a time is formed and stored. */
#include "cpu/cores/through_band.h"
#include "cpu/cores_solver.h"

typedef struct {
    band_solver solver;
    bool conjugated;
    anywhere v;
    int64_t skipped;
    slicing slabs;
} state;

static void take_solver(arena *scratch, const problem *p, band_solver *solver)
{
    take_band_solver(scratch, p, take_panel(scratch, p->a.rows, padded(p->a.rows)), p->a.rows, solver);
}

static cores_needs needs(const problem *p)
{
    arena whole = {nullptr, 0, 0};
    band_solver solver;
    take_solver(&whole, p, &solver);
    return (cores_needs){whole.used, band_solving_bytes(&solver, p->left.columns),
                         DIVIDE_UP(solver.n, SQUARE / 2)};
}

static bool load(const crew *c, const problem *p, int64_t index, void *shared,
                 atomic_uint_least32_t *magnitude)
{
    const state *s = shared;
    return load_scaled(c, &p->a, index, HERMITIAN, s->solver.a, magnitude);
}

static void store_slab(const crew *alone, const void *job, int64_t item)
{
    const state *s = job;
    const int64_t n = s->solver.n;
    const span own = slab_number(s->slabs, item);
    arena scratch = scratch_of(alone);
    const panel v = take_panel(&scratch, n, length_of(own));
    copy_band_vectors(&s->solver.b, RIGHT, (span){s->skipped + own.first, s->skipped + own.end}, v);
    back_transform(scratch, &s->solver, RIGHT, v, length_of(own));
    for (int64_t j = 0; j < length_of(own); j++) {
        normalize_sign(n, column(v, j));
        if (s->conjugated)
            conjugate_rows(column(v, j), (span){0, n});
    }
    transfer(n, length_of(own), in_panel(v), starting_at(s->v, 0, own.first));
}

static void store_vectors(const crew *c, const problem *p, int64_t index, void *shared)
{
    state *s = shared;
    s->conjugated = p->conjugated;
    s->v = in_view(&p->left, index);
    s->skipped = p->skipped;
    s->slabs = slabs_of_vectors(c, &s->solver, p->left.columns);
    crew_loop(c, store_slab, s, s->slabs.count);
}

static int solve(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    state s;
    take_solver(scratch, p, &s.solver);
    return solve_through_band(c, p, index, &s.solver, &(outer_stages){load, store_vectors}, &s);
}

const cores_solver TYPED(cores_eigh) = {needs, solve};
