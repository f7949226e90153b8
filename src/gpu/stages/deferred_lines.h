/* Reflections (one_sided.h) of the lines of a matrix whose updates are deferred, by a cooperative grid.
 *
 * The matrix in memory stays as it is. Each row and column has a pair of terms for each step: its entry u of
 * the vector that lies along it, and its w. Entry (i, c) stands for a - Σ (u_i w_c + w_i u_c). A warp
 * reflects one line at a time, with a lane for each step. It also sums the products of the new pivot with the
 * terms, which correct the next half's products. */
#pragma once

#include "gpu/stages/exchange.h"
#include "gpu/stages/one_sided.h"

/* The grid has no more blocks than this for each warp of a block, so that loads from all go out at once. */
enum { BLOCKS_A_WARP = 9 };

typedef struct {
    row_update slots[PANEL_WARPS][WARP];
    row_update totals[WARP];
    reflector reflectors[2][PANEL_STEPS]; /* that the rows and the columns went through */
} lines_memory;

/* The reflection of all rows or columns past number j, which are the live ones. Terms are the lane's. */
typedef struct {
    int side, j;
    int first, end; /* the block's lines */
    reflector h;
    row_update pivot;  /* the terms of the line across them that has their first entries */
    row_update totals; /* the products of the reflector's x with the terms on its side */
    row_update sums;   /* the warp's part of the next half's totals */
} half_step;

INLINE row_update *terms_of(const bidiagonal_panel_job *p, int side, int line)
{
    return (row_update *)p->terms[side].data + ((ptrdiff_t)line * PANEL_STEPS + lane_index());
}

INLINE scalar *alpha_from(const bidiagonal_panel_job *p, int side)
{
    return (scalar *)p->numbers + side;
}

INLINE row_update *sums_from(const bidiagonal_panel_job *p, int side, int block)
{
    return (row_update *)p->numbers + (1 + (2 * block + side) * PANEL_STEPS + lane_index());
}

INLINE row_update add_terms(row_update x, row_update y)
{
    const row_update sum = {add(x.u, y.u), add(x.w, y.w)};
    return sum;
}

/* Only the first warp gets the sum. */
INLINE row_update sum_over_warps(row_update x, lines_memory *memory)
{
    const row_update none = {zero(), zero()};
    memory->slots[warp_index()][lane_index()] = x;
    block_barrier();
    if (warp_index() != 0)
        return x;
    row_update sums[2] = {x, none};
    UNROLL
    for (int w = 1; w < PANEL_WARPS; w++)
        sums[w % 2] = add_terms(sums[w % 2], w < block_warps() ? memory->slots[w][lane_index()] : none);
    return add_terms(sums[0], sums[1]);
}

/* For blocks with `each` lines. It has the reflector I, which is right before the first step. */
INLINE half_step open_half(const bidiagonal_panel_job *p, int side, int j, int each)
{
    const row_update none = {zero(), zero()};
    const reflector identity = {zero(), zero()};
    const int m = (int)p->r.matrix.rows;
    const int first = MIN((int)block_index() * each, m);
    const half_step s = {side, j, first, MIN(first + each, m), identity, none, none, none};
    return s;
}

/* From what the last half has left. The total of the pivot with itself is ‖x‖². */
INLINE void find_reflector(const bidiagonal_panel_job *p, half_step *s, lines_memory *memory)
{
    const row_update none = {zero(), zero()};
    const int side = s->side;
    const int j = s->j;
    if (j < 0)
        return;
    s->pivot = *terms_of(p, !side, j + (side == OF_ROWS));
    const scalar alpha = *alpha_from(p, !side);
    row_update sum = none;
    UNROLL
    for (int i = 0; i < BLOCKS_A_WARP; i++) {
        const int block = i * block_warps() + warp_index();
        sum = add_terms(sum, block < grid_blocks() && lane_index() <= j ? *sums_from(p, !side, block) : none);
    }
    sum = sum_over_warps(sum, memory);
    if (warp_index() == 0)
        memory->totals[lane_index()] = sum;
    if (thread_index() == j) {
        real beta = 0;
        memory->reflectors[side][j] = pivot_reflector(alpha, real_part(sum.u), &beta);
        if (block_index() == 0)
            store_reflector(&p->r, 0, side == OF_ROWS, j, memory->reflectors[side][j], beta);
    }
    block_barrier();
    s->totals = memory->totals[lane_index()];
    s->h = memory->reflectors[side][j];
}

INLINE void end_half(const bidiagonal_panel_job *p, const half_step *s, uint32_t *barriers,
                     lines_memory *memory)
{
    const row_update sum = sum_over_warps(s->sums, memory);
    if (warp_index() == 0)
        *sums_from(p, s->side, (int)block_index()) = sum;
    arrive_in_grid(p->arrivals);
    await_grid(p->arrivals, ++*barriers);
}

/* A warp's line, as it is fetched ahead of its product. */
typedef struct {
    int number;
    bool is_live;
    row_update terms;
    scalar first; /* in memory; for one lane */
} fetched_line;

INLINE fetched_line fetch_line(const bidiagonal_panel_job *p, const half_step *s, int number)
{
    const int64_t pitch = p->r.matrix.column_stride;
    const int at = MIN(number, (int)p->r.matrix.rows - 1);
    const scalar *first =
        (const scalar *)p->r.matrix.data + (s->side == OF_ROWS ? at * pitch + s->j + 1 : s->j * pitch + at);
    const row_update none = {zero(), zero()};
    const bool is_live = number > s->j && number < s->end;
    const fetched_line l = {number, is_live, is_live ? *terms_of(p, s->side, at) : none,
                            lane_index() == 0 ? *first : zero()};
    return l;
}

INLINE scalar less_terms(scalar x, row_update across, row_update own)
{
    return subtract_product(subtract_product(x, across.u, own.w), across.w, own.u);
}

/* For a live line, from the lanes' parts of its product in memory. Returns the line's entry of the next
 * pivot's x. */
INLINE scalar finish_line(const bidiagonal_panel_job *p, half_step *s, fetched_line l, scalar part)
{
    const row_news news = {team_total(whole_warp(), less_terms(part, s->totals, l.terms)),
                           team_total(whole_warp(), less_terms(l.first, s->pivot, l.terms))};
    const row_update update = reflect_line(s->h, news);
    const scalar x = choose(l.number > s->j + 1, update.u, zero());
    l.terms.w = choose(lane_index() == s->j, update.w, l.terms.w);
    l.terms.u = choose(lane_index() == s->j + (s->side == OF_ROWS), x, l.terms.u);
    *terms_of(p, s->side, l.number) = l.terms;
    s->sums.u = add_inner(s->sums.u, x, l.terms.u);
    s->sums.w = add_inner(s->sums.w, x, l.terms.w);
    if (l.number == s->j + 1 && lane_index() == 0)
        *alpha_from(p, s->side) = update.u;
    return x;
}

/* Gives the vectors their heads and their scale (stored_reflector.h), and stores them. The terms of the
 * columns change places, so that the update is one product. */
INLINE void finish_terms(const bidiagonal_panel_job *p, int side, const lines_memory *memory)
{
    const reflector along = memory->reflectors[!side][lane_index()];
    const real undo = stored_scaling(memory->reflectors[side][lane_index()]).undo;
    const orthon_view *vectors = side == OF_ROWS ? &p->r.q.vectors : &p->r.p.vectors;
    UNROLL_BY(2)
    for (int number = (int)block_index() * block_warps() + warp_index(); number < p->r.matrix.rows;
         number += grid_blocks() * block_warps()) {
        const row_update terms = *terms_of(p, side, number);
        const bool is_head = number == lane_index() + (side == OF_COLUMNS);
        const scalar u = scale(stored_scaling(along).apply, choose(is_head, along.head, terms.u));
        const scalar w = scale(undo, terms.w);
        const row_update stored = {side == OF_ROWS ? u : w, side == OF_ROWS ? w : u};
        *terms_of(p, side, number) = stored;
        if (vectors->rows > 0)
            ((scalar *)vectors->data)[number + lane_index() * vectors->column_stride] = u;
    }
}
