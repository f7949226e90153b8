/* The back-transformation of packed matrices, from the reflectors that packed_reduce.h has left. */
#pragma once

#include "gpu/stages/packed_transfer.h"

/* Something of reflectors j and j - 1, which go through a column together. */
typedef struct {
    scalar first, second;
} of_pair;

/* The team's entries of pair j, at which `vectors` stands. It then moves on to the next pair. */
INLINE of_pair fetch_pair(const seat *s, line_walk *vectors, int j)
{
    const of_pair entries = {(unsigned)j <= (unsigned)s->k ? *vectors->own : zero(),
                             (unsigned)(j - 1) <= (unsigned)s->k ? *(vectors->own - vectors->line_stride)
                                                                 : zero()};
    vectors->own -= 2 * vectors->line_stride;
    return entries;
}

INLINE void share_pair(const seat *s, scalar *slot, of_pair entries)
{
    if (!leads(s))
        return;
    slot[s->k] = entries.first;
    slot[s->padded + s->k] = entries.second;
}

/* Two pairs in their lines, and the weights with which the `last` one is subtracted. */
typedef struct {
    const pack *last, *next;
    of_pair weights;
} pair_step;

/* Pack i of the column, and its terms of the next pair's products with the column and with each other. */
INLINE void reflect_pack(const seat *s, pack *x, int i, const pair_step *p, pack terms[3])
{
    const int line = pack_with(s->padded);
    const pack old[2] = {p->last[i], p->last[line + i]};
    const pack u[2] = {p->next[i], p->next[line + i]};
    UNROLL
    for (int e = 0; e < PACK; e++) {
        x->at[e] = subtract_product(x->at[e], p->weights.first, old[0].at[e]);
        x->at[e] = subtract_product(x->at[e], p->weights.second, old[1].at[e]);
        terms[0].at[e] = add_inner(terms[0].at[e], u[0].at[e], x->at[e]);
        terms[1].at[e] = add_inner(terms[1].at[e], u[1].at[e], x->at[e]);
        terms[2].at[e] = add_inner(terms[2].at[e], u[1].at[e], u[0].at[e]);
    }
}

/* Subtracts the last pair from the column, and returns the weights for the next, which is pair j. */
INLINE of_pair reflect_pair(const seat *s, pack *__restrict__ column, held_packs *held, pair_step p,
                            const scalar *gammas, int j)
{
    const int first = pack_with(MAX(j - 1, 0));
    pack terms[3] = {zero_pack(), zero_pack(), zero_pack()};
    UNROLL
    for (int r = 0; r < MOST_HELD; r += 2) {
        if (r >= held->count || !reaches(s, first, r))
            break;
        reflect_pack(s, &held->at[r], own_pack(s, r), &p, terms);
        reflect_pack(s, &held->at[r + 1], own_pack(s, r + 1), &p, terms);
    }
    UNROLL_BY(2)
    for (int i = own_pack(s, held->count); i >= first; i -= s->t.lanes) {
        pack x = column[i];
        reflect_pack(s, &x, i, &p, terms);
        column[i] = x;
    }
    scalar sums[3] = {pack_total(terms[0]), pack_total(terms[1]), pack_total(terms[2])};
    UNROLL
    for (int mask = 1; mask < s->t.lanes; mask *= 2) {
        UNROLL
        for (int i = 0; i < 3; i++)
            sums[i] = add(sums[i], from_partner(sums[i], mask));
    }
    of_pair weights;
    weights.first = mul(j >= 0 ? gammas[j] : zero(), sums[0]);
    weights.second = mul(j >= 1 ? gammas[j - 1] : zero(), subtract_product(sums[1], sums[2], weights.first));
    return weights;
}

/* Applies reflectors `top` down to `lowest`, which is 0 or 1, from the lines of a view. The side's work lines
 * must have been cleared. They hold the pair being subtracted, the one being multiplied, and the one
 * arriving. */
INLINE void reflect_columns(const seat *s, const orthon_view *view, int side, int top, int lowest)
{
    line_walk vectors = walk_lines(s, view);
    vectors.own += top * vectors.line_stride;
    const of_pair nearest = fetch_pair(s, &vectors, top);
    of_pair fetched = fetch_pair(s, &vectors, top - 2);
    block_barrier();

    scalar *last = work_line(s, side * SIDE_LINES);
    scalar *pair = work_line(s, side * SIDE_LINES + 2);
    scalar *arriving = work_line(s, side * SIDE_LINES + 4);
    share_pair(s, pair, nearest);
    held_packs held = hold_packs(s, s->own, MOST_HELD);
    of_pair weights = {zero(), zero()};
    UNROLL_BY(1)
    for (int j = top; j >= lowest - 2; j -= 2) {
        block_barrier();
        share_pair(s, arriving, fetched);
        fetched = fetch_pair(s, &vectors, j - 4);
        const pair_step step = {(const pack *)last, (const pack *)pair, weights};
        weights = reflect_pair(s, s->own, &held, step, gammas_of(s, side), j);
        scalar *freed = last;
        last = pair;
        pair = arriving;
        arriving = freed;
    }
    UNROLL
    for (int r = 0; r < MOST_HELD; r++)
        if (r < held.count)
            s->own[own_pack(s, r)] = held.at[r];
}

/* Each side of each column, which starts as n reals, becomes that side's Q times those. The lines must be
 * free. */
INLINE void back_transform_packed(const seat *s, const orthon_view views[SIDES])
{
    clear_lines(s, SIDES * SIDE_LINES);
    const tasks sides = share_tasks(s->t, SIDES);
    UNROLL_BY(1)
    for (int turn = 0; turn < sides.turns; turn++) {
        const int side = sides.first + turn;
        const seat part = on_side(*s, sides.t, side);
        UNROLL_BY(4)
        for (int i = packs_of(s) * PACK - 1; leads(&part) && i >= (IS_COMPLEX ? 0 : s->n); i--)
            UNPACKED(part.own, i) = from_real(i < s->n ? ((real *)part.own)[i] : 0);
        reflect_columns(&part, &views[side], side, s->n - 1, IS_SVD ? 0 : 1);
    }
    team_barrier(s);
}
