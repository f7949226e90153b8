/* Applies groups of staggered reflectors (kernels.h). The triangles of zeros at both ends of a group are
 * skipped, so nearly every product is a useful one. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"

enum { GROUP = STAGGER, VECTORS = REGISTERS / 8 / PARTS };

#include "cpu/kernels/groups.h"

enum { TILE = VECTORS * LANES, PITCH = PARTS * STAGGERED_ROWS };

INLINE void visit_row(weights w, const element *v, panel x, int64_t i, int first, int end, bool updates)
{
    visit(w, VECTORS, from_entry(x, 0, i), (grid){(element *)v + i, 1, PITCH - 1}, STAGGERED_ROWS, first, end,
          updates);
}

INLINE void visit_rows(weights w, const element *v, panel x, bool updates)
{
    UNROLL_LANES
    for (int i = 0; i < STAGGER - 1; i++)
        visit_row(w, v, x, i, 0, i + 1, updates);
    for (int64_t i = STAGGER - 1; i < SQUARE; i++)
        visit_row(w, v, x, i, 0, STAGGER, updates);
    UNROLL_LANES
    for (int i = 0; i < STAGGER - 1; i++)
        visit_row(w, v, x, SQUARE + i, i + 1, STAGGER, updates);
}

/* H_0 H_1 ... x = x - Σ v_g w_g, with w_g = τ_g v_gᴴ x - Σ τ_g (v_gᴴ v_h) w_h over h > g. */
INLINE void apply_group(const element *v, panel x)
{
    weights w = {};
    visit_rows(w, v, x, false);
    const panel factors = {(element *)v + SQUARE, PITCH};
    UNROLL_LANES
    for (int g = STAGGER - 1; g >= 0; g--) {
        UNROLL_LANES
        for (int c = 0; c < VECTORS; c++) {
            w[g][c] = mul(spread_entry(factors, 0, g), w[g][c]);
            UNROLL_LANES
            for (int h = STAGGER - 1; h > g; h--)
                w[g][c] = subtract_product(w[g][c], spread_entry(factors, h - g, g), w[h][c]);
        }
    }
    visit_rows(w, v, x, true);
}

/* The caller goes on SQUARE columns further, where the processor would not look ahead. */
INLINE void prefetch_beyond(panel x)
{
    for (int64_t run = 0; run < (int64_t)PARTS * STAGGER; run++) {
        UNROLL_LANES
        for (int i = 0; i < TILE; i += GRAIN)
            __builtin_prefetch(from_entry(x, i, (int64_t)2 * SQUARE).at + run * (x.pitch / PARTS), 0, 2);
    }
}

static void apply(int64_t count, int64_t groups, panel v, panel x)
{
    for (int64_t at = 0; at < count; at += TILE) {
        for (int64_t j = (groups - 1) * STAGGER; j >= 0; j -= STAGGER) {
            prefetch_beyond(from_entry(x, at, j));
            apply_group(v.at + j * PITCH, from_entry(x, at, j));
        }
    }
}

const staggered_kernels CLASSED(staggered_kernels) = {apply};
