/* The values and vectors of a block's bands, by implicit sweeps.
 *
 * A sweep is serial and never reads the vectors. So the block has one more warp than its teams need: the
 * driver, in which lane i sweeps the band of team i. The teams replay the recorded rotations, each lane on
 * its own row of the vectors, in registers. They work in rounds with a barrier between: while the driver
 * records a sweep in one buffer, the teams replay the one before from the other. */
#pragma once

#include "gpu/stages/sweep.h"

enum { REPLAY_GROUP = 4 }; /* rotations that are replayed or skipped together */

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
        const uint32_t swept = is_active ? sweep(&it, memory->band, memory->records[buffer].at) : 0;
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

/* A team's part. Returns the lane's value, in no order and for a bidiagonal matrix with a sign, and leaves
 * the lane's row of the left and of the right vectors in `rows`. No lane may be using `memory` before, and
 * none is afterwards. */
INLINE real follow_sweeps(team t, reduced *r, real rows[SIDES][N], sweep_memory *memory)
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
    const real value = memory->band[t.lane].diagonal;
    warp_barrier();
    return value;
}
