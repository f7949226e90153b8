/* Householder QR of blocks that lie row by row (kernels.h). A reflector is I - γ u uᴴ, as in
 * math/reflector.h. A tile of columns meets all its reflectors while it stays in the first cache. */
#include "cpu/kernels.h"
#include "cpu/vectors.h"
#include "math/reflector.h"

enum { GROUP = MIN(REGISTERS / 4 / PARTS, LANES), VECTORS = REGISTERS == 16 && IS_COMPLEX ? 2 : 3 };

#include "cpu/kernels/groups.h"

enum { TILE = VECTORS * LANES, NOTE_PITCH = PARTS * ROW_NOTES };

/* Sums go in runs of so many rows, or the roundings of equal terms would add up. */
enum { RUN = 48 };

/* The notes on reflector j, with a lane for each reflector h of its vector up to itself. The first has u_jᴴ
 * u_h, or γ_j in its own lane. The second has the entries of u_h in the row of j's head. */
INLINE panel couplings_of(const row_block *b, int64_t j)
{
    return (panel){b->notes + j * NOTE_PITCH, NOTE_PITCH};
}

INLINE panel heads_of(const row_block *b, int64_t j)
{
    return from_entry(couplings_of(b, j), GRAIN, 0);
}

typedef struct {
    int64_t first, end;
} rows;

/* Where the reflectors before `end`, back to the start of their group, have entries besides their heads. */
INLINE rows tails_of(const row_block *b, int64_t end)
{
    return (rows){b->kind == LEADING ? end : 0, b->kind == TRIANGULAR ? MIN(end, b->rows) : b->rows};
}

INLINE void visit_heads(weights w, int vectors, panel top, panel heads, bool updates)
{
    UNROLL_LANES
    for (int i = 0; i < GROUP; i++)
        visit(w, vectors, from_entry(top, 0, i), (grid){from_entry(heads, 0, i).at, 0, 1}, ROW_NOTES, 0,
              i + 1, updates);
}

INLINE void visit_tails(weights w, int vectors, panel x, panel u, rows own, bool updates)
{
    for (int64_t i = own.first; i < own.end; i++)
        visit(w, vectors, from_entry(x, 0, i), (grid){from_entry(u, 0, i).at, 0, 1}, x.pitch / 2, 0, GROUP,
              updates);
}

/* From the products s_g = u_gᴴ x, w_g = γ_g (s_g - Σ (u_gᴴ u_h) w_h) over the h that are applied before g. */
INLINE void solve_for_weights(weights w, int vectors, panel couplings, bool is_adjoint)
{
    UNROLL_LANES
    for (int i = 0; i < GROUP; i++) {
        const int g = is_adjoint ? i : GROUP - 1 - i;
        const scalar gamma = spread_entry(couplings, g, g);
        UNROLL_LANES
        for (int c = 0; c < vectors; c++)
            w[g][c] = mul(is_adjoint ? conjugate(gamma) : gamma, w[g][c]);
        UNROLL_LANES
        for (int later = i + 1; later < GROUP; later++) {
            const int h = is_adjoint ? later : GROUP - 1 - later;
            const scalar coupling =
                is_adjoint ? spread_entry(couplings, g, h) : conjugate(spread_entry(couplings, h, g));
            UNROLL_LANES
            for (int c = 0; c < vectors; c++)
                w[h][c] = subtract_product(w[h][c], coupling, w[g][c]);
        }
    }
}

/* The group from reflector j on, or its adjoint, applied to a tile of [top; x], whose pitch is the block's.
 */
INLINE void apply_to_vectors(const row_block *b, int64_t j, bool is_adjoint, panel top, panel x, int vectors)
{
    const panel heads = from_entry(heads_of(b, j), j % LANES, 0);
    const panel u = from_entry(b->a, j, 0);
    const rows all = tails_of(b, j + GROUP);
    weights w;
    weights earlier;
    for (int64_t i = all.first;; i += RUN) {
        UNROLL_LANES
        for (int g = 0; g < GROUP; g++) {
            UNROLL_LANES
            for (int c = 0; c < vectors; c++)
                w[g][c] = zero();
        }
        visit_tails(w, vectors, x, u, (rows){i, MIN(i + RUN, all.end)}, false);
        if (i > all.first) {
            UNROLL_LANES
            for (int h = 0; h < GROUP; h++) {
                UNROLL_LANES
                for (int c = 0; c < vectors; c++)
                    w[h][c] = add(w[h][c], earlier[h][c]);
            }
        }
        if (i + RUN >= all.end)
            break;
        UNROLL_LANES
        for (int g = 0; g < GROUP; g++) {
            UNROLL_LANES
            for (int c = 0; c < vectors; c++)
                earlier[g][c] = w[g][c];
        }
        __asm__("" : : "r"(earlier) : "memory"); /* Left in registers, these would push the sums out. */
    }
    visit_heads(w, vectors, from_entry(top, 0, j), heads, false);
    const panel couplings = from_entry(couplings_of(b, j), j % LANES, 0);
    if (is_adjoint)
        solve_for_weights(w, vectors, couplings, true);
    else
        solve_for_weights(w, vectors, couplings, false);
    __asm__("" : : : "memory"); /* Nor is there room for what visit_heads has loaded. */
    visit_heads(w, vectors, from_entry(top, 0, j), heads, true);
    visit_tails(w, vectors, x, u, all, true);
}

/* To columns `first` to `end` of a tile. `first` is at a vector. */
static void apply_group(const row_block *b, int64_t j, bool is_adjoint, panel top, panel x, int64_t first,
                        int64_t end)
{
    top = from_entry(top, first, 0);
    x = from_entry(x, first, 0);
    if (end - first > (int64_t)(VECTORS - 1) * LANES)
        apply_to_vectors(b, j, is_adjoint, top, x, VECTORS);
    else if (VECTORS > 2 && end - first > LANES)
        apply_to_vectors(b, j, is_adjoint, top, x, 2);
    else if (end > first)
        apply_to_vectors(b, j, is_adjoint, top, x, 1);
}

/* The products of column `lane` of x with each of its columns. */
INLINE scalar products_with(panel x, int64_t lane, rows own)
{
    enum { CHAINS = 4 };
    scalar sums[CHAINS] = {};
    int64_t i = own.first;
    for (; i + CHAINS <= own.end; i += CHAINS) {
        UNROLL_LANES
        for (int c = 0; c < CHAINS; c++)
            sums[c] = add_inner(sums[c], spread_entry(x, lane, i + c), load(x, 0, i + c));
    }
    for (; i < own.end; i++)
        sums[0] = add_inner(sums[0], spread_entry(x, lane, i), load(x, 0, i));
    return add(add(sums[0], sums[1]), add(sums[2], sums[3]));
}

/* Makes reflector j, and applies it to the later columns of its vector. */
INLINE void eliminate(const row_block *b, int64_t j)
{
    const int64_t lane = j % LANES;
    const panel x = from_entry(b->a, j - lane, 0);
    const panel top = from_entry(b->top, j - lane, j);
    const rows own = tails_of(b, j + 1);
    const flag is_own = lane_numbers() == REAL(lane);
    const scalar head_row = load(top, 0, 0);
    const scalar tails = products_with(x, lane, own);

    real beta;
    const reflector h = make_reflector(spread_entry(top, lane, 0), REAL(real_part(tails)[lane]), &beta);
    const scalar products = add_inner(tails, h.head, head_row);
    const scalar w = choose(lane_numbers() > REAL(lane), mul(conjugate(h.gamma), products), zero());
    store(couplings_of(b, j), 0, 0, choose(is_own, h.gamma, products));
    store(heads_of(b, j), 0, 0, choose(is_own, h.head, head_row));
    store(top, 0, 0, choose(is_own, from_real(beta), subtract_product(head_row, h.head, w)));
    for (int64_t i = own.first; i < own.end; i++)
        store(x, 0, i, subtract_product(load(x, 0, i), spread_entry(x, lane, i), w));
}

static void factor(const row_block *shared)
{
    const row_block b = *shared;
    for (int64_t first = 0; first < b.n; first += TILE) {
        const int64_t end = MIN(first + TILE, b.n);
        for (int64_t j = 0; j < end; j += GROUP) {
            for (int64_t i = j; j >= first && i < j + GROUP; i++)
                eliminate(&b, i);
            apply_group(shared, j, true, b.top, b.a, MAX(first, j - j % LANES + LANES), end);
        }
    }
}

static void multiply(const row_block *b, panel top, panel x, bool is_triangular)
{
    for (int64_t first = 0; first < b->n; first += TILE) {
        const int64_t end = MIN(first + TILE, b->n);
        for (int64_t j = ROUND_UP(is_triangular ? end : b->n, GROUP) - GROUP; j >= 0; j -= GROUP)
            apply_group(b, j, false, top, x, is_triangular ? MAX(first, j - j % LANES) : first, end);
    }
}

static void raise_magnitudes(int64_t n, int64_t count, panel x, element *highest)
{
    for (int64_t i = 0; i < PARTS * count; i++)
        for (int64_t j = 0; j < n; j += LANES)
            store_vector(highest + j, higher(load_vector(highest + j),
                                             absolute(load_vector(x.at + j + i * (x.pitch / PARTS)))));
}

static void scale_lanes(int64_t n, int64_t count, panel x, const element *factors)
{
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < n; j += LANES)
            store(x, j, i, scale(load_vector(factors + j), load(x, j, i)));
}

const row_kernels CLASSED(row_kernels) = {factor, multiply, raise_magnitudes, scale_lanes};
