/* A group of a few reflectors, applied to vectors that lie along the rows of a panel, a vector in each lane.
 * One pass over the entries sums the group's weights in registers, and another updates them. There is no
 * packing, and no sum across lanes. The file that includes this sets GROUP and VECTORS. */
#pragma once

#include "cpu/kernels/entries.h"

typedef scalar weights[GROUP][VECTORS];

/* One entry of `vectors` vectors of lanes, which x holds as a column. The reflectors from `first` to before
 * `end` have their own entries there in the first row of v. */
INLINE void visit(weights w, int vectors, panel x, grid v, int64_t v_part, int first, int end, bool updates)
{
    scalar entries[VECTORS];
    UNROLL_LANES
    for (int64_t c = 0; c < vectors; c++)
        entries[c] = load(x, c * LANES, 0);
    UNROLL_LANES
    for (int g = first; g < end; g++) {
        const scalar v_g = spread_entry((panel){grid_from(v, 0, g).at, 2 * v_part}, 0, 0);
        UNROLL_LANES
        for (int c = 0; c < vectors; c++) {
            if (updates)
                entries[c] = subtract_product(entries[c], v_g, w[g][c]);
            else
                w[g][c] = add_inner(w[g][c], v_g, entries[c]);
        }
    }
    if (!updates)
        return;
    UNROLL_LANES
    for (int64_t c = 0; c < vectors; c++)
        store(x, c * LANES, 0, entries[c]);
}
