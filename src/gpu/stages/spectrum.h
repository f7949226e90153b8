/* What the solvers of large bands share: their input, and the order and the scale of their values. */
#pragma once

#include "gpu/stage_launchers.h"
#include "gpu/stages/block.h"
#include "math/chase.h"

/* Entry k of a band, which has zeros beyond both ends. */
INLINE band_entry band_at(const orthon_view *band, int index, int k)
{
    const band_entry none = {0, 0};
    const band_entry *at = (const band_entry *)value_at(band, index, 0) + k;
    const band_entry first = {0, k == 0 ? at->diagonal : 0};
    return k >= band->columns ? none : k == 0 ? first : *at;
}

/* Entry k of the tridiagonal leaf of `size` rows from `first` on. A tear takes |e| from the two diagonal
 * entries beside it. */
INLINE band_entry torn_entry(const orthon_view *band, int index, int first, int size, int k)
{
    const band_entry entry = band_at(band, index, first + k);
    const real torn = k == 0 ? entry.above : k == size - 1 ? band_at(band, index, first + size).above : 0;
    const band_entry left = {k > 0 && k < size ? entry.above : 0,
                             k < size ? entry.diagonal - absolute(torn) : 0};
    return left;
}

/* The place of value k among `count` that lie `pitch` apart. Equal ones keep their order. */
INLINE int place_among(team t, const real *values, int pitch, int count, int k)
{
    const real mine = values[(ptrdiff_t)k * pitch];
    int place = 0;
    UNROLL_BY(4)
    for (int j = t.lane; j < count; j += t.lanes) {
        const real other = values[(ptrdiff_t)j * pitch];
        place += (other < mine) | ((other == mine) & (j < k));
    }
    for (int mask = 1; mask < t.lanes; mask *= 2)
        place += (int)shuffle_word_xor((uint32_t)place, mask);
    return place;
}

/* The same with the largest first. */
INLINE int descending_place(team t, const real *values, int pitch, int count, int k)
{
    const int last = count - 1;
    return last - place_among(t, values + (ptrdiff_t)last * pitch, -pitch, count, last - k);
}

INLINE void store_in_spectrum(team t, const spectrum *out, int index, int place, real value)
{
    const uint32_t magnitude = out->magnitudes[index];
    if (t.stores && t.lane == 0)
        *value_at(&out->values, index, place) =
            value * unless_failed(info_for_magnitude(magnitude), scaling_for(magnitude).undo);
}
