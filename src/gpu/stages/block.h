/* Sums and maxima over whole warps and blocks. Each goes in a fixed order. */
#pragma once

#include "gpu/stages/team.h"

INLINE int lane_index(void)
{
    return thread_index() & (WARP - 1);
}

INLINE int warp_index(void)
{
    return (int)((unsigned)thread_index() / WARP);
}

INLINE int block_warps(void)
{
    return (int)((unsigned)block_threads() / WARP);
}

INLINE team whole_warp(void)
{
    const team t = {WARP, lane_index(), warp_index(), 0, true};
    return t;
}

INLINE scalar team_total(team t, scalar x)
{
    const real re = team_sum(t, real_part(x));
    return make_scalar(re, IS_COMPLEX ? team_sum(t, imaginary_part(x)) : 0);
}

/* `slots` is shared memory for each warp, free before and afterwards. */
INLINE scalar block_sum(scalar x, scalar *slots)
{
    x = team_total(whole_warp(), x);
    if (lane_index() == 0)
        slots[warp_index()] = x;
    block_barrier();
    x = slots[0];
    for (int w = 1; w < block_warps(); w++)
        x = add(x, slots[w]);
    block_barrier();
    return x;
}

INLINE uint32_t block_max(uint32_t x, uint32_t *slots)
{
    x = warp_max_word(x);
    if (lane_index() == 0)
        slots[warp_index()] = x;
    block_barrier();
    for (int w = 0; w < block_warps(); w++)
        x = MAX(x, slots[w]);
    block_barrier();
    return x;
}

/* Partners `mask` apart each keep one half of their `count` sums, and add the other's. */
INLINE void fold_lines(team t, scalar *sums, int count, int mask)
{
    const bool is_upper = t.lane & mask;
    if (count < 2 && mask > 0)
        sums[0] = add(sums[0], from_partner(sums[0], mask));
    UNROLL
    for (int i = 0; i < count / 2; i++) {
        const scalar given = choose(is_upper, sums[i], sums[i + count / 2]);
        sums[i] = add(choose(is_upper, sums[i + count / 2], sums[i]), from_partner(given, mask));
    }
}

/* Sums each of `count` numbers over the team, for little more than a shuffle each. `count` is a constant power
 * of two, and at most the lanes. Returns sum number lane / (lanes / count). */
INLINE scalar sum_lines(team t, scalar *sums, int count)
{
    fold_lines(t, sums, count, t.lanes / 2);
    fold_lines(t, sums, count / 2, t.lanes / 4);
    fold_lines(t, sums, count / 4, t.lanes / 8);
    fold_lines(t, sums, count / 8, t.lanes / 16);
    fold_lines(t, sums, count / 16, t.lanes / 32);
    return sums[0];
}
