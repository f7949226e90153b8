/* The SVD of one matrix with m ≥ n: A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y. A slab of U and V at a time is
 * formed and stored. A tall matrix is factored first, and all that is done to its R. */
#include "cpu/cores/divide.h"
#include "cpu/cores/factor.h"
#include "cpu/cores/reduce.h"
#include "cpu/cores/two_stages.h"
#include "cpu/cores_solver.h"
#include "cpu/dense.h"

typedef struct {
    bool is_tall;
    qr_factors first;
    panel u_of_r;
    reflectors q, p;
    reduction_scratch reduction;
    bool has_two_stages;
    two_stages stages;
    band b;
    anywhere u, v;
    int64_t u_columns, width;
} state;

static void take_state(arena *scratch, const problem *p, state *s)
{
    const int64_t n = p->a.columns;
    const int64_t vectors = p->wants_vectors ? n : 0;

    /* From here on, QR and the reduction of R take less time than the reduction of A. */
    s->is_tall = 2 * p->a.rows >= 3 * n + 128;
    const int64_t m = s->is_tall ? n : p->a.rows;
    if (s->is_tall) {
        take_qr(scratch, p->a.rows, n, padded(n), p->left.columns, &s->first);
        s->u_of_r = take_panel(scratch, n, vectors);
    }
    s->u_columns = MIN(p->left.columns, m);
    s->q = take_reflectors(scratch, s->is_tall ? s->first.r : take_panel(scratch, m, padded(n)), m, n, BLOCK);
    s->p = take_reflectors(scratch, vectors ? take_panel(scratch, n, n) : (panel){NULL, 0}, n, n - 1, BLOCK);
    s->reduction = take_reduction(scratch, m, n, true);
    s->has_two_stages = is_worth_two_stages(p, n * n);
    if (s->has_two_stages)
        s->stages = take_two_stages(scratch, m, n, false);
    take_band(scratch, n, true, p->wants_vectors, &s->b);
}

static cores_needs needs(const problem *p)
{
    const int64_t n = p->a.columns;
    arena whole = {NULL, 0, 0};
    state s;
    take_state(&whole, p, &s);
    arena slab = {NULL, 0, reflecting_bytes(n, s.u_columns)};
    take_panel(&slab, s.q.rows, MIN(s.u_columns, SLAB));
    const size_t others = MAX(s.is_tall ? factoring_bytes(&s.first) : 0,
                              s.has_two_stages ? two_stages_bytes() : dividing_bytes(&s.b));
    const int64_t chunks = s.is_tall ? s.first.levels[0].chunks : 1;
    return (cores_needs){whole.used, MAX(others, slab.used),
                         chunks * DIVIDE_UP(MAX(n, p->left.columns), SQUARE / 2)};
}

/* The sign rule holds for the columns of V, and those of U follow them. */
static void store_slab(const crew *alone, const void *job, int64_t item)
{
    const state *s = job;
    const int64_t m = s->q.rows;
    const int64_t n = s->b.n;
    const span own = piece(item, s->width, s->u_columns);
    const span paired = {own.first, MIN(own.end, n)};
    arena scratch = scratch_of(alone);
    const panel slab = take_panel(&scratch, m, length_of(own));

    scalar factors[SLAB];
    copy_band_vectors(&s->b, RIGHT, paired, slab);
    apply_reflectors(scratch, &s->p, slab, length_of(paired), n);
    for (int64_t j = 0; j < length_of(paired); j++) {
        factors[j] = normalize_sign(n, column(slab, j));
        conjugate_rows(column(slab, j), (span){0, n});
    }
    if (length_of(paired) > 0)
        transfer(n, length_of(paired), in_panel(slab), starting_at(s->v, 0, own.first));

    copy_band_vectors(&s->b, LEFT, own, slab);
    for (int64_t j = 0; j < length_of(paired); j++)
        scale_rows((span){0, padded(n)}, factors[j], column(slab, j));
    apply_reflectors(scratch, &s->q, slab, length_of(own), m);
    transfer(m, length_of(own), in_panel(slab), starting_at(s->u, 0, own.first));
}

static void store_vectors(const crew *c, const problem *p, int64_t index, state *s)
{
    form_triangles(c, &s->q);
    form_triangles(c, &s->p);
    s->u = s->is_tall ? in_panel(s->u_of_r) : in_view(&p->left, index);
    s->v = in_view(&p->right, index);
    s->v.reals = transposed(s->v.reals);
    s->width = slab_width(c->size, s->u_columns, SLAB_UNIT);
    crew_loop(c, store_slab, s, DIVIDE_UP(s->u_columns, s->width));
    if (s->is_tall)
        store_q(c, &s->first, s->u_of_r, NULL, in_view(&p->left, index));
}

/* Stores the vectors, and leaves the values in the band. Returns whether it converged. */
static bool decompose(const crew *c, const problem *p, int64_t index, state *s)
{
    if (s->is_tall)
        factor_qr(c, &s->first);
    if (s->has_two_stages)
        reduce_in_two_stages(c, &s->stages, s->q.v, s->b.d, s->b.e);
    else
        bidiagonalize(c, &s->q, &s->p, &s->reduction, s->b.d, s->b.e);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return true;

    if (!divide_and_conquer(c, &s->b))
        return false;
    if (p->wants_vectors && !stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        store_vectors(c, p, index, s);
    return true;
}

static int solve(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    const int64_t n = p->a.columns;
    state s;
    take_state(scratch, p, &s);
    atomic_uint_least32_t magnitude;
    if (!load_scaled(c, &p->a, index, AS_A_WHOLE, s.is_tall ? s.first.levels[0].a : s.q.v, &magnitude))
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
        store_band_values(&s.b, scaling_for(magnitude).undo, &p->values, index);
    return ORTHON_INFO_OK;
}

const cores_solver TYPED(cores_svd) = {needs, solve};
