/* eigh of matrices up to N × N, with a team of N lanes each: A = Q T Qᴴ, T = Z Λ Zᵀ, V = Q Z.
 * The values alone come from bisection. */
#define BAND_KIND TRIDIAGONAL

#include "gpu/stages/bisect.h"
#include "gpu/stages/iterate.h"
#include "gpu/stages/tridiagonalize.h"

typedef struct {
    pack vectors[STORED_SCALARS(N - 1) / PACK];
    reflector heads[N - 1];
    union {
        scalar matrix[N * (N + 1)];
        pack w_line[N / PACK];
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
    const reflector_store store = {memory->vectors, memory->heads};
    return store;
}

INLINE reduced load_and_reduce(team t, const problem *p, team_memory *memory)
{
    scalar a[N];
    reduced r = load_hermitian(t, a, p, tile_in(memory));
    if (!stops_before(p, ORTHON_STAGE_REDUCE))
        r.entry = tridiagonalize(t, a, (int)p->a.rows, q_in(memory), memory->stage.w_line);
    warp_barrier();
    return r;
}

INLINE void eigenvalues(const problem *p)
{
    const team t = join_team(N_BITS, block_threads() / N, p->a.batch);
    team_memory *memory = memory_of(t.number);
    const reduced r = load_and_reduce(t, p, memory);
    if (!stops_before(p, ORTHON_STAGE_SOLVE))
        solve_for_values(t, p, r, memory->stage.sweeps.band, TRIDIAGONAL);
}

INLINE void eigenvectors(const problem *p)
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
    store_value(t, p, &r, t.lane, mine.value);
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    scalar v[N];
    column_from_rows(t, v, rows[0], mine.column, memory->stage.z, n, q_in(memory), n - 1);
    if (stops_before(p, STAGE_STORE))
        return;

    apply_sign_rule(v, N);
    store_columns(t, v, from_real(unless_failed(r.info, 1)), tile_in(memory), &p->left);
}

KERNEL(values_kernel, eigenvalues, problem, 4 * WARP, VALUES_BLOCKS);
KERNEL(vectors_kernel, eigenvectors, problem, (VECTOR_WARPS + 1) * WARP, VECTORS_BLOCKS);

orthon_status CLASSED(ql)(const queue *q, const problem *p)
{
    kernel *k = p->wants_vectors ? &vectors_kernel : &values_kernel;
    return gpu_launch(q, k, shape_for_teams(q, k, p->a.batch, TEAM_BYTES, p->wants_vectors), p);
}
