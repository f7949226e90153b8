/* Implicit sweeps over one band, by one thread, which records the rotations. */
#pragma once

#include "gpu/stages/band.h"

typedef struct {
    int bottom;      /* the last row that has not converged; 0 or less at the end */
    uint32_t splits; /* bit i: the entry above row bottom - i is negligible, or that row is the first */
    int sweeps;      /* since a value last converged */
} iteration;

INLINE uint32_t note_split(uint32_t splits, band_entry entry, real floor)
{
    const real threshold = split_threshold(entry.diagonal, floor, BAND_KIND == BIDIAGONAL);
    return shift_in_sign(splits, top_word(absolute(entry.above) - threshold));
}

INLINE iteration start_iteration(const band_entry *band, int n)
{
    iteration it = {n - 1, 1, 0};
    UNROLL_BY(4)
    for (int k = 1; k < n; k++)
        it.splits = note_split(it.splits, band[k], FINE_FLOOR);
    return it;
}

/* Moves past the converged values. Returns whether there is a block to sweep. */
INLINE bool deflate(iteration *it)
{
    const int converged = trailing_zeros(~it->splits);
    it->bottom -= converged;
    it->splits >>= converged % 32;
    it->sweeps = converged ? 0 : it->sweeps;
    return it->bottom > 0 && it->sweeps < MAX_SWEEPS_A_VALUE;
}

/* Sweeps the lowest unreduced block. `record` has N rotations for each side: left, then right. Returns a mask
 * with bit k set if there is a rotation of k and k + 1. It reads one entry past the block, and leaves a
 * meaningless one above it. */
INLINE uint32_t sweep(iteration *it, band_entry *band, rotation *record)
{
    const bool is_bidiagonal = BAND_KIND == BIDIAGONAL;
    const int length = trailing_zeros(it->splits);
    const int bottom = it->bottom;
    const int top = bottom - length;
    const real floor = floor_after(REAL(++it->sweeps));
    band_entry next = band[top + 1];
    chase c =
        start_chase(band[top].diagonal, next.above, band[bottom - 1].diagonal, band[bottom], is_bidiagonal);
    uint32_t splits = 0;
    UNROLL_BY(2)
    for (int k = top; k < bottom; k++) {
        const real lower = next.diagonal;
        next = band[k + 2];
        const chase_step step = advance_chase(&c, lower, next.above, is_bidiagonal);
        record[k] = step.left;
        if (is_bidiagonal)
            record[N + k] = step.right;
        band[k] = step.done;
        splits = note_split(splits, step.done, floor);
    }
    band[bottom] = end_of_chase(c);
    splits = note_split(splits, end_of_chase(c), floor);

    const uint32_t swept = (1U << length) - 1;
    it->splits = (it->splits & ~swept) | (splits & swept);
    return swept << top;
}
