/* QR of one matrix. Each column is scaled by itself, which leaves Q as it is. */
#include "cpu/cores/by_rows.h"
#include "cpu/cores/factor.h"
#include "cpu/cores_solver.h"
#include "cpu/dense.h"
#include "math/reflector.h"

typedef struct {
    qr_factors f;
    atomic_uint_least32_t *magnitudes;
    real *signs;
    anywhere r;
    int64_t r_rows;
} state;

static void take_state(arena *scratch, const problem *p, state *t)
{
    take_qr(scratch, p->a.rows, p->a.columns, p->a.columns, p->left.columns, &t->f);
    t->magnitudes = TAKE(scratch, p->a.columns, atomic_uint_least32_t);
    t->signs = TAKE(scratch, t->f.k, real);
}

static cores_needs needs(const problem *p)
{
    arena counter = {nullptr, 0, 0};
    if (suits_rows(p)) {
        row_factors f;
        take_row_factors(&counter, p, &f);
        return (cores_needs){counter.used, row_factoring_bytes(&f), f.chunks};
    }
    state t;
    take_state(&counter, p, &t);
    const int64_t pieces = t.f.levels[0].chunks * DIVIDE_UP(MAX(t.f.n, t.f.q_columns), QR_BLOCK);
    return (cores_needs){counter.used, factoring_bytes(&t.f), pieces};
}

/* In the block from entry (i, j) on. */
static void store_zeros(int64_t rows, int64_t columns, anywhere to, int64_t i, int64_t j)
{
    real nothing = 0;
    if (rows > 0)
        transfer(rows, columns, (anywhere){{&nothing, 0, 0}, 0}, starting_at(to, i, j));
}

static void store_r_piece(const crew *, const void *job, int64_t item)
{
    const state *t = job;
    const int64_t k = t->f.k;
    const span own = piece(item, SQUARE, t->f.n);
    for (int64_t j = own.first; j < own.end; j++) {
        const real undo = scaling_for(t->magnitudes[j]).undo;
        for (int part = 0; part < PARTS; part++) {
            real *restrict x = part_of(column(t->f.r, j), part).at;
            for (int64_t i = 0; i < MIN(j + 1, k); i++)
                x[i] *= t->signs[i] * undo;
        }
    }
    transfer(k, length_of(own), in_panel(column(t->f.r, own.first)), starting_at(t->r, 0, own.first));
    store_zeros(t->r_rows - k, length_of(own), t->r, k, own.first);
}

/* R is stored first, and its signs take its place as the X of Q. */
static int solve_by_rows(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    const int64_t n = p->a.columns;
    row_factors f;
    take_row_factors(scratch, p, &f);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;
    if (!is_finite_magnitude(factor_by_rows(c, p, index, &f)))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return ORTHON_INFO_OK;

    real *signs = f.apply;
    for (int64_t i = 0; i < n; i++) {
        const panel row = column(f.triangles, i);
        signs[i] = diagonal_sign(row.at[i]);
        scale_rows((span){grain_below(i), padded(n)}, from_real(signs[i]), row);
        clear_grains(row, (span){grain_below(i), i});
    }
    if (f.is_scaled)
        on_rows()->scale_lanes(n, n, f.triangles, f.undo);
    transfer(n, n, in_rows(f.triangles), in_view(&p->right, index));
    store_zeros(p->right.rows - n, n, in_view(&p->right, index), n, 0);
    if (!p->wants_vectors)
        return ORTHON_INFO_OK;

    clear_columns(f.triangles, (span){0, padded(n)});
    for (int64_t i = 0; i < n; i++)
        column(f.triangles, i).at[i] = signs[i];
    const unsigned mode = flush_subnormals();
    store_q_by_rows(c, &f, true);
    restore_subnormals(mode);
    return ORTHON_INFO_OK;
}

static int solve(const crew *c, const problem *p, int64_t index, arena *scratch)
{
    if (suits_rows(p))
        return solve_by_rows(c, p, index, scratch);
    state t;
    take_state(scratch, p, &t);
    if (!load_scaled(c, &p->a, index, BY_COLUMNS, t.f.levels[0].a, t.magnitudes))
        return store_failure(p, index, ORTHON_INFO_NOT_FINITE);
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return ORTHON_INFO_OK;

    const unsigned mode = flush_subnormals();
    factor_qr(c, &t.f);
    for (int64_t j = 0; j < t.f.k; j++)
        t.signs[j] = diagonal_sign(real_part(entry(t.f.r, j, j)));
    if (p->wants_vectors && !stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        store_q(c, &t.f, (panel){nullptr, 0}, t.signs, in_view(&p->left, index));
    restore_subnormals(mode);
    if (stops_before(p, STAGE_STORE))
        return ORTHON_INFO_OK;

    t.r = in_view(&p->right, index);
    t.r_rows = p->right.rows;
    crew_loop(c, store_r_piece, &t, DIVIDE_UP(t.f.n, SQUARE));
    return ORTHON_INFO_OK;
}

const cores_solver TYPED(cores_qr) = {needs, solve};
