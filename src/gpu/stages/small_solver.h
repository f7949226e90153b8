/* eigh or the SVD of square matrices up to N × N, in one kernel, with a team of N lanes for each matrix:
 *     eigh   A = Q T Qᴴ,   T = Z Λ Zᵀ,   V = Q Z;
 *     SVD    A = Q B Pᴴ,   B = X Σ Yᵀ,   U = Q X,   V = P Y.
 * The including file sets BAND_KIND to say which. There is a kernel for each way to solve the band. */
#pragma once

#include "gpu/stages/bidiagonalize.h"
#include "gpu/stages/bisect.h"
#include "gpu/stages/divide.h"
#include "gpu/stages/iterate.h"
#include "gpu/stages/tridiagonalize.h"

enum { LEFT, RIGHT = SIDES - 1 };

/* For the values alone, a team has only the first UNKEPT_BYTES of the reflectors. */
typedef struct {
    union {
        scalar matrix[N * (N + 1)];
        pack w_line[N / PACK];
        row_sums sums;
        band_entry band[N];
        sweep_memory sweeps;
        divide_memory merges;
        real vectors[N][N + 1];
    } stage;
    reflector_memory reflectors[SIDES];
} team_memory;

enum {
    VECTORS_BYTES = STAGGERED(sizeof(team_memory)),
    VALUES_BYTES = STAGGERED(offsetof(team_memory, reflectors) + UNKEPT_BYTES)
};

INLINE team_memory *memory_of(int team_number, int team_bytes)
{
    return (team_memory *)(shared_memory() + (ptrdiff_t)(team_number * team_bytes));
}

INLINE reflector_store store_in(team_memory *memory, int side, bool keeps)
{
    const reflector_store store = {&memory->reflectors[keeps ? side : 0], keeps};
    return store;
}

INLINE tile tile_in(team_memory *memory)
{
    const tile s = {memory->stage.matrix, N + 1, 1};
    return s;
}

INLINE reduced load_and_reduce(team t, const problem *p, team_memory *memory, bool for_vectors)
{
    const int n = (int)p->a.rows;
    scalar a[N];
    const uint32_t own_magnitude = BAND_KIND == TRIDIAGONAL ? load_hermitian(t, a, p, tile_in(memory))
                                                            : load_column(t, a, &p->a, tile_in(memory));
    warp_barrier();
    const uint32_t magnitude = team_max(t, own_magnitude);
    const scaling by = scaling_for(magnitude);
    scale_column(by.apply, a);
    reduced r = {{0, 0}, 1, by.undo, info_for_magnitude(magnitude)};
    if (stops_before(p, ORTHON_STAGE_REDUCE))
        return r;
    const reflector_store q = store_in(memory, LEFT, for_vectors);
    r.entry = BAND_KIND == TRIDIAGONAL
                  ? tridiagonalize(t, a, n, q, memory->stage.w_line)
                  : bidiagonalize(t, a, n, q, store_in(memory, RIGHT, for_vectors), &memory->stage.sums);
    warp_barrier();
    return r;
}

/* How a solver leaves the band's vectors with the lanes. */
typedef enum { AS_ROWS, AS_COLUMNS } holding;

/* x = the matrix's vector for the lane's value, on one side. */
INLINE void matrix_vector(team t, scalar x[N], const real held[N], holding how, int side, int n,
                          team_memory *memory)
{
    UNROLL
    for (int k = 0; k < N; k++)
        *(how == AS_ROWS ? &memory->stage.vectors[t.lane][k] : &memory->stage.vectors[k][t.lane]) = held[k];
    warp_barrier();
    const int longest = BAND_KIND == BIDIAGONAL && side == LEFT ? n : n - 1;
    back_transform(x, &memory->stage.vectors[0][0] + t.lane, N + 1, n, store_in(memory, side, true), longest);
    warp_barrier();
}

/* Orders the lanes' values, which for the SVD may have signs, and stores them with their vectors. */
INLINE void finish(team t, const problem *p, const reduced *r, real value, real held[SIDES][N], holding how,
                   team_memory *memory)
{
    const int n = (int)p->a.rows;
    const real stored_value = BAND_KIND == TRIDIAGONAL ? value : absolute(value);
    const int place = place_in_order(t, stored_value, n, memory->stage.band);
    store_value(t, p, r, place, stored_value);
    if (stops_before(p, ORTHON_STAGE_BACK_TRANSFORM))
        return;

    const real poison = unless_failed(r->info, 1);
    const bool stores = !stops_before(p, STAGE_STORE);
    scalar x[N];
    matrix_vector(t, x, held[RIGHT], how, RIGHT, n, memory);
    scalar factor = from_real(poison);
    if (stores && BAND_KIND == TRIDIAGONAL)
        apply_sign_rule(x, N);
    if (stores && BAND_KIND == BIDIAGONAL) {
        factor = scale(with_sign_of(poison, value), apply_sign_rule(x, N));
        UNROLL
        for (int i = 0; i < N; i++)
            x[i] = conjugate(x[i]);
        orthon_view v = p->right; /* the transpose of Vh */
        v.row_stride = p->right.column_stride;
        v.column_stride = p->right.row_stride;
        store_column(t, x, from_real(poison), place, &v, tile_in(memory));
    }
    if (BAND_KIND == BIDIAGONAL)
        matrix_vector(t, x, held[LEFT], how, LEFT, n, memory);
    if (stores)
        store_column(t, x, factor, place, &p->left, tile_in(memory));
}

INLINE void by_bisection(const problem *p)
{
    const team t = join_team(N_BITS, block_threads() / N, p->a.batch);
    team_memory *memory = memory_of(t.number, VALUES_BYTES);
    const reduced r = load_and_reduce(t, p, memory, false);
    if (!stops_before(p, ORTHON_STAGE_SOLVE))
        solve_for_values(t, p, r, memory->stage.band);
}

INLINE void by_division(const problem *p)
{
    const team t = join_team(N_BITS, block_threads() / N, p->a.batch);
    team_memory *memory = memory_of(t.number, VECTORS_BYTES);
    reduced r = load_and_reduce(t, p, memory, true);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;
    real columns[SIDES][N];
    const real value = divide_and_conquer(t, &r, columns, &memory->stage.merges);
    finish(t, p, &r, value, columns, AS_COLUMNS, memory);
}

INLINE void by_iteration(const problem *p)
{
    const int n = (int)p->a.rows;
    if (is_driver()) {
        if (!stops_before(p, ORTHON_STAGE_SOLVE))
            drive_sweeps(&memory_of(0, VECTORS_BYTES)->stage.sweeps, VECTORS_BYTES, n);
        return;
    }
    const team t = join_team(N_BITS, teams_beside_driver(), p->a.batch);
    team_memory *memory = memory_of(t.number, VECTORS_BYTES);
    reduced r = load_and_reduce(t, p, memory, true);
    if (stops_before(p, ORTHON_STAGE_SOLVE))
        return;
    real rows[SIDES][N];
    const real value = follow_sweeps(t, &r, rows, &memory->stage.sweeps);
    finish(t, p, &r, value, rows, AS_ROWS, memory);
}

/* Blocks on a multiprocessor: as many as leave a thread the registers that it needs, as timed on an H100. */
enum {
    BISECTION_BLOCKS = COLUMN_REGISTERS <= 8    ? 8
                       : COLUMN_REGISTERS <= 32 ? 5 - IS_DOUBLE
                       : COLUMN_REGISTERS <= 64 ? 3
                                                : 2,
    DIVISION_BLOCKS = COLUMN_REGISTERS <= 8            ? 16
                      : COLUMN_REGISTERS <= 32         ? 8
                      : SIDES * COLUMN_REGISTERS <= 64 ? 6
                                                       : 4,
    ITERATION_BLOCKS = N == 8 && COLUMN_REGISTERS <= 16 ? 4
                       : SIDES * COLUMN_REGISTERS <= 64 ? 2
                                                        : 1,
    ITERATION_WARPS = COLUMN_REGISTERS <= 32 ? 9 : 4
};

KERNEL(bisection_kernel, by_bisection, problem, 4 * WARP, BISECTION_BLOCKS);
KERNEL(division_kernel, by_division, problem, 2 * WARP, DIVISION_BLOCKS);
KERNEL(iteration_kernel, by_iteration, problem, ITERATION_WARPS *WARP, ITERATION_BLOCKS);

/* The values alone always come from bisection. */
static orthon_status launch_small_solver(const queue *q, const problem *p, kernel *for_vectors)
{
    kernel *k = p->wants_vectors ? for_vectors : &bisection_kernel;
    const int drivers = k == &iteration_kernel;
    const int64_t warps = DIVIDE_UP(p->a.batch, WARP / N);
    const size_t warp_bytes = (size_t)WARP / N * (p->wants_vectors ? VECTORS_BYTES : VALUES_BYTES);
    launch_shape shape = shape_for_warps(q, warps, k->max_threads / WARP - drivers, warp_bytes);
    shape.threads += drivers * WARP;
    return gpu_launch(q, k, shape, p);
}
