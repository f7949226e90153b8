/* Elimination in a row-major tile [A B] of shared memory, four columns at a time. A is padded with the
 * identity, and B with zeros, to whole quads.
 *
 * A squad of threads shares the tile: a team within a warp, or a whole block. It has a thread for each row,
 * or in a block several, of which part 0 holds the row while a quad of columns is factored. */
#pragma once

#include "gpu/stages/block.h"
#include "math/pivot.h"

enum { QUAD = 4, MAX_SQUAD_WARPS = 8 };

typedef struct {
    alignas(PACK_BYTES) scalar at[QUAD];
} quad;

/* Keys order rows as pivots, above the 0 of a row that cannot be one. */
INLINE real_bits pivot_key(bool is_open, scalar x)
{
    return is_open ? bits_of(absolute(pivot_size(x))) + 1 : 0;
}

/* Whether a row with this multiplier may be a copy of the pivot's, give or take a power of two. It must then
 * take its terms one by one, as the pivot's row does, so that it becomes zero. */
INLINE bool may_be_twin(scalar l)
{
    const real size = absolute(real_part(l));
    return size == binade_of(size) && imaginary_part(l) == 0;
}

/* The halves of a warp each have the whole warp's instruction, which is quicker than four shuffles. */
INLINE uint32_t largest_word(team t, uint32_t word)
{
    if (t.lanes != WARP / 2)
        return t.lanes == WARP ? warp_max_word(word) : team_max(t, word);
    const bool is_upper = lane_index() >= WARP / 2;
    const uint32_t of_lower = warp_max_word(is_upper ? 0 : word);
    const uint32_t of_upper = warp_max_word(is_upper ? word : 0);
    return is_upper ? of_upper : of_lower;
}

INLINE bool has_largest_key(team t, real_bits key)
{
    const uint32_t top = top_word(from_bits(key));
    const bool is_best = top == largest_word(t, top);
    return IS_DOUBLE ? is_best & ((uint32_t)key == largest_word(t, is_best ? (uint32_t)key : 0)) : is_best;
}

/* Whether this is the first lane with the largest key. */
INLINE bool is_best_lane(team t, real_bits key)
{
    return (team_ballot(t, has_largest_key(t, key)) & ((2U << t.lane) - 1)) == 1U << t.lane;
}

/* The warp's first lane with the largest key. */
INLINE int best_lane(real_bits key)
{
    return (int)~warp_max_word(has_largest_key(whole_warp(), key) ? ~(uint32_t)lane_index() : 0);
}

typedef struct {
    quad entries;
    real_bits key;
    int row;
} pivot_offer;

/* Steps use the two in turn, which saves a barrier. */
typedef struct {
    quad displaced[2];
    pivot_offer offers[2]; /* for each warp of part 0 */
} pivot_board;

typedef struct {
    team t; /* this thread's lanes of it */
    int threads, thread;
    int row, span, part, parts;
    int n, columns; /* of A, and of the whole tile, with their padding */
    int pitch;
    scalar *tile;
    int32_t *pivots;
    pivot_board *board;
} squad;

INLINE void squad_barrier(const squad *s)
{
    if (s->threads > WARP)
        block_barrier();
    else
        warp_barrier();
}

INLINE scalar *entry_at(const squad *s, int i, int j)
{
    return s->tile + (i * s->pitch + j);
}

INLINE quad *quad_at(const squad *s, int i, int j)
{
    return (quad *)entry_at(s, i, j);
}

/* Each warp offers its best row, and the row on the diagonal gives up its entries. */
INLINE void offer_pivot(const squad *s, const quad *x, int j, int k)
{
    const real_bits key = pivot_key(s->row >= j && s->row < s->n, x->at[k]);
    if (is_best_lane(s->t, key)) {
        pivot_offer *offer = &s->board->offers[s->row / WARP * 2 + k % 2];
        offer->entries = *x;
        offer->key = key;
        offer->row = s->row;
    }
    if (s->row == j)
        s->board->displaced[k % 2] = *x;
}

INLINE void eliminate_by_best(const squad *s, quad *x, int j, int k)
{
    const pivot_offer *best = &s->board->offers[k % 2];
    if (s->span > WARP) {
        const int warp = MIN(s->t.lane, s->span / WARP - 1);
        best += (ptrdiff_t)2 * best_lane(best[(ptrdiff_t)2 * warp].key);
    }
    const quad u = best->entries;
    if (s->row == best->row)
        *x = s->board->displaced[k % 2];
    if (s->row == j) {
        *x = u;
        s->pivots[j] = best->row + 1;
    }
    if (s->row > j) {
        x->at[k] = quotient(x->at[k], divisor_for(u.at[k]));
        UNROLL
        for (int c = k + 1; c < QUAD; c++)
            x->at[c] = subtract_product(x->at[c], x->at[k], u.at[c]);
    }
}

INLINE void factor_lu_quad(const squad *s, int first)
{
    quad *own = quad_at(s, MIN(s->row, s->n - 1), first);
    quad x = *own;
    UNROLL
    for (int k = 0; k < QUAD; k++) {
        if (s->part == 0)
            offer_pivot(s, &x, first + k, k);
        squad_barrier(s);
        if (s->part == 0)
            eliminate_by_best(s, &x, first + k, k);
    }
    if (s->part == 0 && s->row >= first && s->row < s->n)
        *own = x;
}

INLINE void exchange_rows(const squad *s, int first)
{
    int others[QUAD];
    UNROLL
    for (int k = 0; k < QUAD; k++)
        others[k] = (s->pivots[first + k] - 1) * s->pitch;
    UNROLL_BY(1)
    for (int c = s->thread; c < s->columns; c += s->threads) {
        if ((c & -QUAD) == first)
            continue;
        UNROLL
        for (int k = 0; k < QUAD; k++) {
            const scalar displaced = *entry_at(s, first + k, c);
            *entry_at(s, first + k, c) = s->tile[others[k] + c];
            s->tile[others[k] + c] = displaced;
        }
    }
}

/* Solves with the triangle of the diagonal block at `first`, in that block's rows of the columns from `from`
 * on. A thread has the same columns as in exchange_rows. */
INLINE void solve_quad(const squad *s, int first, sweep_kind kind, bool is_forward, int from)
{
    UNROLL_BY(1)
    for (int c = s->thread; c < s->columns; c += s->threads) {
        if (c < from)
            continue;
        quad x;
        UNROLL
        for (int step = 0; step < QUAD; step++) {
            const int k = is_forward ? step : QUAD - 1 - step;
            const quad row = *quad_at(s, first + k, first);
            x.at[k] = *entry_at(s, first + k, c);
            UNROLL
            for (int earlier = 0; earlier < step; earlier++) {
                const int l = is_forward ? earlier : QUAD - 1 - earlier;
                x.at[k] = subtract_product(x.at[k], row.at[l], x.at[l]);
            }
            if (kind == FULL_SWEEP)
                x.at[k] = quotient(x.at[k], divisor_for(row.at[k]));
        }
        UNROLL
        for (int k = 0; k < QUAD; k++)
            *entry_at(s, first + k, c) = x.at[k];
    }
}

/* Takes from this thread's row, in the columns from `from` on, its multiples of the four rows at `first`.
 * The terms are summed first, as the roundings of equal ones would add up. */
INLINE void update_row(const squad *s, int first, int from, bool factors)
{
    const quad l = *quad_at(s, s->row, first);
    bool is_twin = false;
    UNROLL
    for (int k = 0; factors && k < QUAD; k++)
        is_twin |= may_be_twin(l.at[k]);
    const int stride = QUAD * s->parts;
    const int start = from + QUAD * s->part;
    const scalar *above = entry_at(s, first, start);
    UNROLL_BY(1)
    for (scalar *own = entry_at(s, s->row, start); own < entry_at(s, s->row, s->columns);
         own += stride, above += stride) {
        const quad before = *(quad *)own;
        quad x;
        UNROLL
        for (int k = 0; k < QUAD; k++) {
            const quad u = *(const quad *)(above + (ptrdiff_t)(k * s->pitch));
            UNROLL
            for (int i = 0; i < QUAD; i++)
                x.at[i] = subtract_product(k > 0 ? x.at[i] : choose(is_twin, before.at[i], zero()), l.at[k],
                                           u.at[i]);
        }
        UNROLL
        for (int i = 0; i < QUAD; i++)
            x.at[i] = is_twin ? x.at[i] : add(before.at[i], x.at[i]);
        *(quad *)own = x;
    }
}

/* Sweeps B forward, and with `factors` makes the LU factors on the way. */
INLINE void go_forward(const squad *s, bool factors, sweep_kind kind)
{
    UNROLL_BY(1)
    for (int first = 0; first < s->n; first += QUAD) {
        const int from = factors ? first + QUAD : s->n;
        if (factors) {
            factor_lu_quad(s, first);
            squad_barrier(s);
            exchange_rows(s, first);
        }
        solve_quad(s, first, kind, true, from);
        squad_barrier(s);
        if (s->row >= first + QUAD && s->row < s->n)
            update_row(s, first, from, factors);
        squad_barrier(s);
    }
}

INLINE void go_backward(const squad *s, sweep_kind kind)
{
    UNROLL_BY(1)
    for (int first = s->n - QUAD; first >= 0; first -= QUAD) {
        solve_quad(s, first, kind, false, s->n);
        squad_barrier(s);
        if (s->row < first)
            update_row(s, first, s->n, false);
        squad_barrier(s);
    }
}
