/* A team is the lanes of a warp that share a matrix: a power of two of them, side by side. The teams of a
 * warp run in step, so a team past the end of the batch repeats the last matrix and stores nothing. */
#pragma once

#include "core/problem.h"
#include "gpu/launchers.h"
#include "math/scaling.h"

/* Shared memory moves 16 bytes in one instruction: PACK scalars. */
enum { PACK_BYTES = 16, PACK = PACK_BYTES / sizeof(scalar) };

typedef struct {
    alignas(PACK_BYTES) scalar at[PACK];
} pack;

/* Scalar number `i` of an array of packs. */
#define UNPACKED(packs, i) (((scalar *)(packs))[i])

/* An odd number of packs, so that neighbouring teams or rows start in different banks. */
#define STAGGERED(bytes) ((DIVIDE_UP(bytes, PACK_BYTES) | 1) * PACK_BYTES)

typedef struct {
    int lanes, lane;
    int number;    /* within the block */
    int64_t index; /* of its matrix */
    bool stores;
} team;

/* This thread's team, in a block that has `teams` of 2^bits lanes each. */
INLINE team join_team(int bits, int teams, int64_t batch)
{
    const int number = thread_index() >> bits;
    const int64_t index = block_index() * teams + number;
    const team t = {1 << bits, thread_index() & ((1 << bits) - 1), number, MIN(index, batch - 1),
                    index < batch};
    return t;
}

INLINE real real_from_lane(real x, int source, int lanes)
{
    const uint64_t bits = bits_of(x);
    const uint64_t high = IS_DOUBLE ? shuffle_word((uint32_t)(bits >> 32), source, lanes) : 0;
    return from_bits((real_bits)(high << 32 | shuffle_word((uint32_t)bits, source, lanes)));
}

INLINE real real_from_partner(real x, int mask)
{
    const uint64_t bits = bits_of(x);
    const uint64_t high = IS_DOUBLE ? shuffle_word_xor((uint32_t)(bits >> 32), mask) : 0;
    return from_bits((real_bits)(high << 32 | shuffle_word_xor((uint32_t)bits, mask)));
}

INLINE scalar from_lane(scalar x, int source, int lanes)
{
    const real re = real_from_lane(real_part(x), source, lanes);
    return make_scalar(re, IS_COMPLEX ? real_from_lane(imaginary_part(x), source, lanes) : 0);
}

INLINE scalar from_partner(scalar x, int mask)
{
    const real re = real_from_partner(real_part(x), mask);
    return make_scalar(re, IS_COMPLEX ? real_from_partner(imaginary_part(x), mask) : 0);
}

/* Every lane gets the same bits. */
INLINE real team_sum(team t, real x)
{
    UNROLL
    for (int mask = 1; mask < t.lanes; mask *= 2)
        x += real_from_partner(x, mask);
    return x;
}

INLINE uint32_t team_max(team t, uint32_t x)
{
    UNROLL
    for (int mask = 1; mask < t.lanes; mask *= 2) {
        const uint32_t other = shuffle_word_xor(x, mask);
        x = MAX(x, other);
    }
    return x;
}

/* Bit i is the condition of the team's lane i. */
INLINE uint32_t team_ballot(team t, bool condition)
{
    const int first_lane = thread_index() % WARP - t.lane;
    return warp_ballot(condition) >> first_lane & (uint32_t)((1ULL << t.lanes) - 1);
}

INLINE bool team_any(team t, bool condition)
{
    return team_ballot(t, condition) != 0;
}

INLINE void store_info(team t, const problem *p, int info)
{
    if (p->info && t.stores && t.lane == 0)
        p->info[t.index] = info;
}
