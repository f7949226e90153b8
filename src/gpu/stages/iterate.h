/* The values and vectors of a block's bands, by implicit sweeps.
 *
 * A sweep is serial and never reads the vectors. So the block has one more warp than its teams need: the
 * driver, in which lane i sweeps the band of team i. The teams replay the recorded rotations, each lane on its
 * own row of the vectors, in registers. They work in rounds with a barrier between: while the driver records
 * a sweep in one buffer, the teams replay the one before from the other. */
#pragma once

#include "gpu/stages/sweep.h"

enum {
    SIDES = BAND_KIND == BIDIAGONAL ? 2 : 1,
    REPLAY_GROUP = 4, /* rotations that are replayed or skipped together */
    VECTOR_PITCH = N + 1
};

/* Rotations outside the sweep are the identity. */
typedef struct {
    alignas(PACK_BYTES) rotation at[SIDES * N];
} sweep_record;

/* What a team and its lane of the driver share. */
typedef struct {
    sweep_record records[2];
    band_entry band[N + 1];
    uint32_t swept[2];
    int converged;
} sweep_memory;

INLINE int teams_beside_driver(void)
{
    return block_threads() / N - WARP / N;
}

INLINE bool is_driver(void)
{
    return thread_index() >= block_threads() - WARP;
}

/* The driver's part. The memory of team i lies i · stride bytes after `first`. */
INLINE void drive_sweeps(sweep_memory *first, int stride, int n)
{
    const int number = thread_index() % WARP;
    const bool has_team = number < teams_beside_driver();
    sweep_memory *memory = (sweep_memory *)((char *)first + (ptrdiff_t)((has_team ? number : 0) * stride));

    block_barrier_any(false);
    iteration it = start_iteration(memory->band, has_team ? n : 1);
    bool is_active = has_team && deflate(&it);
    for (int buffer = 0;; buffer ^= 1) {
        const uint32_t swept = is_active ? sweep(&it, memory->band, memory->records[buffer].at, BAND_KIND) : 0;
        if (has_team) {
            memory->swept[buffer] = swept;
            if (!is_active)
                memory->converged = it.bottom <= 0;
        }
        const bool was_active = is_active;
        is_active = is_active && deflate(&it);
        if (!block_barrier_any(was_active))
            return;
    }
}

INLINE void clear_record(team t, sweep_record *record)
{
    const rotation identity = {1, 0};
    UNROLL
    for (int side = 0; side < SIDES; side++)
        record->at[side * N + t.lane] = identity;
}

INLINE void replay(real rows[SIDES][N], const sweep_record *record, uint32_t swept)
{
    UNROLL
    for (int first = 0; first < N; first += REPLAY_GROUP) {
        if (!(swept >> first & ((1U << REPLAY_GROUP) - 1)))
            continue;
        UNROLL
        for (int side = 0; side < SIDES; side++) {
            UNROLL
            for (int k = first; k < first + REPLAY_GROUP; k++)
                if (k + 1 < N)
                    rotate(record->at[side * N + k], &rows[side][k], &rows[side][k + 1]);
        }
    }
}

/* The outcome for the lane's place in the order of the values. */
typedef struct {
    real value; /* for a bidiagonal matrix, with a sign */
    int column; /* of the vectors */
} solution;

/* A team's part. Leaves the lane's row of the left and of the right vectors in `rows`, their columns in no
 * order. No lane may be using `memory` before, and none is afterwards. */
INLINE solution follow_sweeps(team t, reduced *r, real rows[SIDES][N], sweep_memory *memory, int n)
{
    normalize_band(t, r, SWEEP_EXPONENT);
    memory->band[t.lane] = r->entry;
    if (t.lane == 0)
        memory->band[N] = r->entry;
    clear_record(t, &memory->records[0]);
    clear_record(t, &memory->records[1]);
    block_barrier_any(false);

    UNROLL
    for (int k = 0; k < SIDES * N; k++)
        rows[k / N][k % N] = REAL(k % N == t.lane);
    for (int buffer = 0; block_barrier_any(false); buffer ^= 1) {
        replay(rows, &memory->records[buffer], memory->swept[buffer]);
        warp_barrier();
        clear_record(t, &memory->records[buffer]);
    }
    if (!memory->converged)
        r->info = ORTHON_INFO_NOT_CONVERGED;

    int *columns = (int *)memory->records;
    columns[place_in_order(t, memory->band, n, BAND_KIND)] = t.lane;
    warp_barrier();
    const solution mine = {memory->band[columns[t.lane]].diagonal, columns[t.lane]};
    warp_barrier();
    return mine;
}

/* Turns rows of a band's vectors into the lane's column of the matrix's, through `vectors` in shared memory,
 * which is free before and afterwards. */
INLINE void column_from_rows(team t, scalar x[N], const real row[N], int column, real vectors[N][VECTOR_PITCH],
                             int n, reflector_store store, int longest)
{
    UNROLL
    for (int k = 0; k < N; k++)
        vectors[t.lane][k] = row[k];
    warp_barrier();
    back_transform(x, &vectors[0][0] + column, VECTOR_PITCH, n, store, longest);
    warp_barrier();
}

/* Blocks of teams, each with `team_bytes` of shared memory. With `has_driver`, the kernel's last warp is that. */
static inline launch_shape shape_for_teams(const queue *q, const kernel *k, int64_t batch, size_t team_bytes,
                                           bool has_driver)
{
    const int max_warps = k->max_threads / WARP - has_driver;
    launch_shape shape = shape_for_warps(q, DIVIDE_UP(batch, WARP / N), max_warps, WARP / N * team_bytes);
    shape.threads += has_driver * WARP;
    return shape;
}
