#include "cpu/cores/through_band.h"

#include "cpu/cores_solver.h"
#include "cpu/dense.h"

static int64_t first_early(const problem *p, const band_solver *s, int side)
{
    enum { WORTH_IT = 96 };
    const int64_t cut = part_start(&s->b, 1, 1);
    const bool fits = s->has_two_stages || (s->h[side].has_triangles && s->h[side].rows == s->n);
    if (IS_COMPLEX || s->n < WORTH_IT || p->left.columns < s->n - cut || !fits)
        return s->n;
    return MIN(ROUND_UP(cut, s->has_two_stages ? SWEEPS_A_RUN : s->h[side].block), s->n);
}

void take_band_solver(arena *scratch, const problem *p, panel a, int64_t m, band_solver *s)
{
    const bool is_hermitian = p->kind == EIGH;
    const int64_t n = s->n = p->a.columns;
    s->m = m;
    s->a = a;
    s->has_two_stages = is_worth_two_stages(p, is_hermitian ? n * n / 2 : n * n);
    if (s->has_two_stages)
        s->two = take_two_stages(scratch, m, n, is_hermitian, p->wants_vectors);
    else
        s->one = take_reduction(scratch, m, n, !is_hermitian);

    const int64_t below = s->below[RIGHT] = s->has_two_stages ? MIN(WIDTH, n) : 0;
    const int64_t count = n - MAX(below, 1);
    const panel right = is_hermitian       ? (panel){s->a.at ? s->a.at + below : nullptr, s->a.pitch}
                        : p->wants_vectors ? take_panel(scratch, n - below, count)
                                           : (panel){nullptr, 0};
    s->h[RIGHT] = take_reflectors(scratch, right, n - below, count, BLOCK);
    s->below[LEFT] = 0;
    if (!is_hermitian)
        s->h[LEFT] = take_reflectors(scratch, s->a, m, n, BLOCK);
    take_band(scratch, n, !is_hermitian, p->wants_vectors, &s->b);
    for (int side = 0; side < s->b.sides; side++)
        s->early[side] = first_early(p, s, side);
}

size_t band_solving_bytes(const band_solver *s, int64_t columns)
{
    const size_t reducing = s->has_two_stages ? two_stages_bytes() : tridiagonalizing_bytes(s->n);
    const size_t unchasing = s->has_two_stages ? unchasing_bytes(s->n, columns) : 0;
    arena slab = {nullptr, 0, MAX(reflecting_bytes(s->n, columns), unchasing)};
    take_panel(&slab, s->m, MIN(columns, SLAB));
    return MAX(MAX(reducing, dividing_bytes(&s->b)), slab.used);
}

typedef struct {
    const band_solver *s;
    int64_t cut;
    slicing slabs;
} early_job;

static void transform_early(const crew *alone, const void *shared, int64_t item)
{
    const early_job *job = shared;
    const band_solver *s = job->s;
    const span own = slab_number(job->slabs, item);
    for (int side = 0; side < s->b.sides; side++) {
        const reflectors *h = &s->h[side];
        const panel slab = column(s->b.vectors[side], job->cut + own.first);
        if (s->early[side] == s->n)
            continue;
        if (s->has_two_stages)
            apply_chased(scratch_of(alone), &s->two, side, (span){s->early[side], s->n}, slab,
                         length_of(own));
        else
            for (int64_t i = DIVIDE_UP(h->count, h->block) - 1; i * h->block >= s->early[side]; i--)
                apply_block(scratch_of(alone), h, piece(i, h->block, h->count), false, slab, length_of(own));
    }
}

static void start_back_transformation(const crew *c, const band_solver *s)
{
    for (int side = 0; side < s->b.sides; side++) {
        form_triangles(c, &s->h[side]);
        if (s->has_two_stages)
            couple_chased(c, &s->two, side);
    }
    const int64_t cut = part_start(&s->b, 1, 1);
    const early_job job = {s, cut, slabs_of_vectors(c, s, s->n - cut)};
    if (s->early[RIGHT] < s->n || s->early[s->b.sides - 1] < s->n)
        crew_loop(c, transform_early, &job, job.slabs.count);
}

void back_transform(arena scratch, const band_solver *s, int side, panel slab, int64_t columns)
{
    reflectors late = s->h[side];
    if (s->has_two_stages)
        apply_chased(scratch, &s->two, side, (span){0, s->early[side]}, slab, columns);
    else
        late.count = MIN(late.count, s->early[side]);
    apply_reflectors(scratch, &late, from_entry(slab, s->below[side], 0), columns, s->m);
}

static void reduce(const crew *c, const band_solver *s)
{
    if (s->has_two_stages) {
        reduce_to_band(c, &s->two, s->a, s->h);
        chase_band(c, &s->two, s->b.d, s->b.e);
    } else if (s->b.is_bidiagonal) {
        bidiagonalize(c, &s->h[LEFT], &s->h[RIGHT], &s->one, s->b.d, s->b.e);
    } else {
        tridiagonalize(c, &s->h[RIGHT], &s->one, s->b.d, s->b.e);
    }
}

int solve_through_band(const crew *c, const problem *p, int64_t index, const band_solver *s,
                       const outer_stages *outer, void *state)
{
    atomic_uint_least32_t magnitude;
    if (!outer->load(c, p, index, state, &magnitude))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    clear_columns(s->a, (span){s->n, padded(s->n)});
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    const unsigned mode = flush_subnormals();
    reduce(c, s);
    const bool solves = !stops_before(p, ORTHON_STAGE_SOLVE);
    const bool divides = solves && !bisect_band(&s->b);
    const bool has_converged = !divides || solve_halves(c, &s->b);
    const bool transforms =
        has_converged && p->wants_vectors && !stops_before(p, ORTHON_STAGE_BACK_TRANSFORM);
    if (transforms)
        start_back_transformation(c, s);
    if (divides && has_converged)
        merge_halves(c, &s->b);
    if (transforms)
        outer->store_vectors(c, p, index, state);
    restore_subnormals(mode);
    if (!has_converged)
        return store_failure(p, index, ORTHON_INFO_NOT_CONVERGED);
    if (solves)
        store_band_values(&s->b, scaling_for(magnitude).undo, &p->values, index);
    return ORTHON_INFO_OK;
}
