/* The SVD of square matrices up to N × N, with a team of N lanes each: A = Q B Pᴴ, B = X Σ Yᵀ, U = Q X, V = P Y.
 * The values alone come from bisection. */
#define BAND_KIND BIDIAGONAL

#include "gpu/stages/bidiagonalize.h"
#include "gpu/stages/bisect.h"
#include "gpu/stages/iterate.h"

typedef struct {
    pack left_vectors[STORED_SCALARS(N) / PACK], right_vectors[STORED_SCALARS(N - 1) / PACK];
    reflector left_heads[N], right_heads[N - 1];
    union {
        scalar matrix[N * (N + 1)];
        row_sums sums;
        sweep_memory sweeps;
        real z[N][VECTOR_PITCH];
    } stage;
} team_memory;

enum { TEAM_BYTES = STAGGERED(sizeof(team_memory)) };

INLINE team_memory *memory_of(int team_number)
{
    return (team_memory *)(shared_memory() + (ptrdiff_t)(team_number * TEAM_BYTES));
}

INLINE tile tile_in(team_memory *memory)
{
    const tile s = {memory->stage.matrix, N + 1, 1};
    return s;
}

INLINE reflector_store q_in(team_memory *memory)
{
    const reflector_store store = {memory->left_vectors, memory->left_heads};
    return store;
}

INLINE reflector_store p_in(team_memory *memory)
{
    const reflector_store store = {memory->right_vectors, memory->right_heads};
    return store;
}

INLINE reduced load_and_reduce(team t, const problem *p, team_memory *memory)
{
    scalar a[N];
    reduced r = load_square(t, a, p, tile_in(memory));
    if (!stops_before(p, ORTHON_STAGE_REDUCE))
        r.entry = bidiagonalize(t, a, (int)p->a.rows, q_in(memory), p_in(memory), &memory->stage.sums);
    warp_barrier();
    return r;
}

INLINE void singular_values(const problem *p)
{
    const team t = join_team(N_BITS, block_threads() / N, p->a.batch);
    team_memory *memory = memory_of(t.number);
    const reduced r = load_and_reduce(t, p, memory);
    if (!stops_before(p, ORTHON_STAGE_SOLVE))
        solve_for_values(t, p, r, memory->stage.sweeps.band, BIDIAGONAL);
}

/* Stores the lane's column of V as a row of Vh. Returns the factor that the sign rule gave that row. */
INLINE scalar store_right_vector(team t, const problem *p, scalar v[N], real poison, team_memory *memory)
{
    UNROLL
    for (int i = 0; i < N; i++)
        v[i] = conjugate(v[i]);
    const scalar factor = apply_sign_rule(v, N);
    orthon_view columns = p->right;
    columns.row_stride = p->right.column_stride;
    columns.column_stride = p->right.row_stride;
    store_columns(t, v, from_real(poison), tile_in(memory), &columns);
    return factor;
}

INLINE void singular_vectors(const problem *p)
{
    const int n = (int)p->a.rows;
    if (is_driver()) {
        if (!stops_before(p, ORTHON_STAGE_SOLVE))
            drive_sweeps(&memory_of(0)->stage.sweeps, TEAM_BYTES, n);
        return;
    }
    const team t = join_team(N_BITS, teams_beside_driver(), p->a.batch);
    team_memory *memory = memory_of(t.number);
    reduced r = load_and_reduce(t, p, memory);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;

    real rows[SIDES][N];
    const solution mine = follow_sweeps(t, &r, rows, &memory->stage.sweeps, n);
    store_value(t, p, &r, t.lane, absolute(mine.value));
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    const bool stores_vectors = !stops_before(p, STAGE_STORE);
    const real poison = unless_failed(r.info, 1);
    scalar x[N];
    column_from_rows(t, x, rows[1], mine.column, memory->stage.z, n, p_in(memory), n - 1);
    const scalar factor = stores_vectors ? store_right_vector(t, p, x, poison, memory) : zero();
    column_from_rows(t, x, rows[0], mine.column, memory->stage.z, n, q_in(memory), n);
    if (stores_vectors)
        store_columns(t, x, scale(with_sign_of(poison, mine.value), conjugate(factor)), tile_in(memory), &p->left);
}

KERNEL(values_kernel, singular_values, problem, 4 * WARP, VALUES_BLOCKS);
KERNEL(vectors_kernel, singular_vectors, problem, (VECTOR_WARPS + 1) * WARP, VECTORS_BLOCKS);

orthon_status CLASSED(golub_kahan)(const queue *q, const problem *p)
{
    kernel *k = p->wants_vectors ? &vectors_kernel : &values_kernel;
    return gpu_launch(q, k, shape_for_teams(q, k, p->a.batch, TEAM_BYTES, p->wants_vectors), p);
}
