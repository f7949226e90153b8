/* The SVD of one matrix with m ≥ n: A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y. A slab of U and V at a time is
 * formed and stored. A tall matrix is factored first, and all that is done to its R. */
#include "cpu/cores/by_rows.h"
#include "cpu/cores/factor.h"
#include "cpu/cores/through_band.h"
#include "cpu/cores_solver.h"

typedef struct {
    enum { NOT_FACTORED, BY_PANELS, BY_ROWS } factored;
    qr_factors panels;
    row_factors rows;
    panel u_of_r;
    band_solver solver;
    anywhere u, v;
    int64_t u_columns;
    slicing slabs;
} state;

static void take_state(arena *scratch, const problem *p, state *s)
{
    const int64_t n = p->a.columns;

    /* From here on, QR and the reduction of R take less time than the reduction of A. */
    const bool is_tall = 2 * p->a.rows >= 3 * n + 128;
    const bool has_room_for_q = !p->wants_vectors || p->left.columns >= n;
    s->factored = !is_tall ? NOT_FACTORED : has_room_for_q && suits_rows(p) ? BY_ROWS : BY_PANELS;
    if (s->factored == BY_PANELS) {
        take_qr(scratch, p->a.rows, n, padded(n), p->left.columns, &s->panels);
        s->u_of_r = take_panel(scratch, n, p->wants_vectors ? n : 0);
    } else if (s->factored == BY_ROWS) {
        take_row_factors(scratch, p, &s->rows);
    }
    const int64_t m = is_tall ? n : p->a.rows;
    take_band_solver(scratch, p, s->factored == BY_PANELS ? s->panels.r : take_panel(scratch, m, padded(n)),
                     m, &s->solver);
    s->u_columns = MIN(p->left.columns, s->solver.m);
}

static cores_needs needs(const problem *p)
{
    arena whole = {nullptr, 0, 0};
    state s;
    take_state(&whole, p, &s);
    cores_needs most = {whole.used, band_solving_bytes(&s.solver, s.u_columns),
                        DIVIDE_UP(MAX(s.solver.n, p->left.columns), SQUARE / 2)};
    if (s.factored != NOT_FACTORED) {
        const size_t factoring =
            s.factored == BY_ROWS ? row_factoring_bytes(&s.rows) : factoring_bytes(&s.panels);
        most.member_bytes = MAX(most.member_bytes, factoring);
        most.pieces *= s.factored == BY_ROWS ? s.rows.chunks : s.panels.levels[0].chunks;
    }
    return most;
}

/* The columns of R go from their own scales to that of the matrix. */
static bool load_r_by_rows(const crew *c, const problem *p, int64_t index, state *s,
                           atomic_uint_least32_t *magnitude)
{
    const int64_t n = s->solver.n;
    atomic_init(magnitude, factor_by_rows(c, p, index, &s->rows));
    if (!is_finite_magnitude(*magnitude))
        return false;
    transfer(padded(n), n, in_rows(s->rows.triangles), in_panel(s->solver.a));
    for (int64_t j = 0; j < n; j++)
        scale_rows((span){0, padded(n)}, from_real(s->rows.undo[j] * scaling_for(*magnitude).apply),
                   column(s->solver.a, j));
    return true;
}

static bool load(const crew *c, const problem *p, int64_t index, void *shared,
                 atomic_uint_least32_t *magnitude)
{
    state *s = shared;
    if (s->factored == NOT_FACTORED)
        return load_scaled(c, &p->a, index, AS_A_WHOLE, s->solver.a, magnitude);
    if (s->factored == BY_ROWS)
        return load_r_by_rows(c, p, index, s, magnitude);
    if (!load_scaled(c, &p->a, index, AS_A_WHOLE, s->panels.levels[0].a, magnitude))
        return false;
    const unsigned mode = flush_subnormals();
    factor_qr(c, &s->panels);
    restore_subnormals(mode);
    return true;
}

/* The sign rule holds for the columns of V, and those of U follow them. */
static void store_slab(const crew *alone, const void *job, int64_t item)
{
    const state *s = job;
    const int64_t m = s->solver.m;
    const int64_t n = s->solver.n;
    const span own = slab_number(s->slabs, item);
    const span paired = {own.first, MIN(own.end, n)};
    arena scratch = scratch_of(alone);
    const panel slab = take_panel(&scratch, m, length_of(own));

    scalar factors[SLAB];
    copy_band_vectors(&s->solver.b, RIGHT, paired, slab);
    back_transform(scratch, &s->solver, RIGHT, slab, length_of(paired));
    for (int64_t j = 0; j < length_of(paired); j++) {
        factors[j] = normalize_sign(n, column(slab, j));
        conjugate_rows(column(slab, j), (span){0, n});
    }
    if (length_of(paired) > 0)
        transfer(n, length_of(paired), in_panel(slab), starting_at(s->v, 0, own.first));

    copy_band_vectors(&s->solver.b, LEFT, own, slab);
    for (int64_t j = 0; j < length_of(paired); j++)
        scale_rows((span){0, padded(n)}, factors[j], column(slab, j));
    back_transform(scratch, &s->solver, LEFT, slab, length_of(own));
    transfer(m, length_of(own), in_panel(slab), starting_at(s->u, 0, own.first));
}

static void store_vectors(const crew *c, const problem *p, int64_t index, void *shared)
{
    state *s = shared;
    s->u = s->factored == BY_ROWS     ? in_rows(s->rows.triangles)
           : s->factored == BY_PANELS ? in_panel(s->u_of_r)
                                      : in_view(&p->left, index);
    s->v = in_view(&p->right, index);
    s->v.reals = transposed(s->v.reals);
    s->slabs = slabs_of_vectors(c, &s->solver, s->u_columns);
    crew_loop(c, store_slab, s, s->slabs.count);
    if (s->factored == BY_ROWS)
        store_q_by_rows(c, &s->rows, false);
    else if (s->factored == BY_PANELS)
        store_q(c, &s->panels, s->u_of_r, nullptr, in_view(&p->left, index));
}

static int solve(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    state s;
    take_state(scratch, p, &s);
    return solve_through_band(c, p, index, &s.solver, &(outer_stages){load, store_vectors}, &s);
}

const cores_solver TYPED(cores_svd) = {needs, solve};
