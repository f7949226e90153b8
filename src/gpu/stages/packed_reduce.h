/* Tridiagonalization (two_sided.h) and bidiagonalization (one_sided.h) of packed matrices.
 *
 * A pass applies the last two updates to a team's row and multiplies it by the next reflector's x. For the
 * SVD a team has a row and a column, which take turns, and both copies of an entry go through the same
 * roundings. The reflectors wait in the arrays for the vectors, a line each, to leave shared memory to more
 * matrices. */
#pragma once

#include "gpu/stages/packed_transfer.h"

/* The lines with the other teams' entries. */
typedef struct {
    const scalar *us, *ws, *xs;
} pass_lines;

typedef struct {
    scalar y;
    real x_square;
} pass_sums;

/* Of one side. With few lanes and wide numbers, there are no registers to spare, least of all in the
 * kernel that goes on to vectors. */
INLINE held_packs hold_for_reduction(const seat *s, int side, bool wants_vectors)
{
    const bool has_room = s->t.lanes >= MIN((wants_vectors ? SIDES : 1) * PARTS * (1 + IS_DOUBLE), 4);
    return hold_packs(s, on_side(*s, s->t, side).own, !has_room ? 0 : IS_SVD ? 6 : MOST_HELD);
}

/* Pack i of the row, and the terms that it adds to y and to ‖x‖². */
INLINE void update_pack(pack *a, int i, pass_lines lines, row_update own, pack *sums, pack *squares)
{
    const pack u = ((const pack *)lines.us)[i];
    const pack w = ((const pack *)lines.ws)[i];
    const pack x = ((const pack *)lines.xs)[i];
    UNROLL
    for (int e = 0; e < PACK; e++) {
        const row_update other = {u.at[e], w.at[e]};
        a->at[e] = IS_SVD ? reflected(reflected(a->at[e], own.w, other.u), other.w, own.u)
                          : updated(a->at[e], own, other);
        sums->at[e] = add_product(sums->at[e], a->at[e], IS_SVD ? conjugate(x.at[e]) : x.at[e]);
        squares->at[e] = from_real(real_part(fused_product(squares->at[e], x.at[e], conjugate(x.at[e]))));
    }
}

/* From entry `first` on, which the whole team then finds in `row`. */
INLINE pass_sums update_and_multiply(const seat *s, pack *__restrict__ row, held_packs *held,
                                     pass_lines lines, row_update own, int first)
{
    pack sums = zero_pack();
    pack squares = zero_pack();
    UNROLL
    for (int r = 0; r < MOST_HELD; r += 2) {
        if (r >= held->count || !reaches(s, pack_with(first), r))
            break;
        update_pack(&held->at[r], own_pack(s, r), lines, own, &sums, &squares);
        update_pack(&held->at[r + 1], own_pack(s, r + 1), lines, own, &sums, &squares);
        if (own_pack(s, r) == pack_with(first))
            row[pack_with(first)] = held->at[r];
        if (own_pack(s, r + 1) == pack_with(first))
            row[pack_with(first)] = held->at[r + 1];
    }
    UNROLL_BY(2)
    for (int i = own_pack(s, held->count); i >= pack_with(first); i -= s->t.lanes) {
        pack a = row[i];
        update_pack(&a, i, lines, own, &sums, &squares);
        row[i] = a;
    }
    pass_sums total = {pack_total(sums), real_part(pack_total(squares))};
    UNROLL
    for (int mask = 1; mask < s->t.lanes; mask *= 2) {
        total.y = add(total.y, from_partner(total.y, mask));
        total.x_square += real_from_partner(total.x_square, mask);
    }
    team_barrier(s);
    return total;
}

/* The team's entry of reflector `number`, and with its head that reflector's γ. */
INLINE void keep_reflector(const seat *s, line_walk vectors, int side, int number, reflector h, scalar x)
{
    if (s->k == number)
        gammas_of(s, side)[number] = h.gamma;
    if (vectors.own && s->k >= number)
        vectors.own[number * vectors.line_stride] = choose(s->k == number, h.head, x);
}

/* `views` is null if the vectors are not wanted. Only the SVD's left side has a reflector 0, and the others'
 * is I. */
INLINE line_walk start_keeping(const seat *s, const orthon_view *views, int side)
{
    const line_walk nowhere = {nullptr, 0, false};
    const line_walk vectors = views ? walk_lines(s, &views[side]) : nowhere;
    const reflector identity = {zero(), zero()};
    if (side == RIGHT && leads(s))
        keep_reflector(s, vectors, side, 0, identity, zero());
    return vectors;
}

/* Leaves the team's entry of a pivot whose α is `place` entries before it. Returns that of x. */
INLINE scalar announce_pivot(const seat *s, scalar *xs, scalar *alpha, scalar entry, int place)
{
    const scalar x = choose(place > 0, entry, zero());
    if (leads(s))
        xs[s->k] = x;
    if (leads(s) && place == 0)
        *alpha = entry;
    return x;
}

/* The sum of a line of reals that has zeros before `first`. */
INLINE real line_total(const seat *s, const real *line, int first)
{
    const pack *packs = (const pack *)line;
    pack sums = zero_pack();
    UNROLL_BY(2)
    for (int i = pack_with(first / PARTS) + s->t.lane; i <= pack_with((s->n - 1) / PARTS); i += s->t.lanes)
        sums = add_packs(sums, packs[i]);
    const scalar total = pack_total(sums);
    return team_sum(s->t, IS_COMPLEX ? real_part(total) + imaginary_part(total) : real_part(total));
}

/* A team's work ends with the step in which its row is the trailing matrix's first. */
INLINE void tridiagonalize_packed(const seat *s, const orthon_view *views)
{
    enum { US, WS, XS, PRODUCTS };
    const pass_lines lines = {work_line(s, US), work_line(s, WS), work_line(s, XS)};
    real *products = (real *)work_line(s, PRODUCTS);
    const line_walk vectors = start_keeping(s, views, RIGHT);
    held_packs held = hold_for_reduction(s, RIGHT, views != nullptr);
    row_update update = {zero(), zero()};
    scalar x = announce_pivot(s, work_line(s, XS), s->memory->alphas, UNPACKED(s->own, 0), s->k - 1);
    band_entry entry = {0, real_part(UNPACKED(s->own, 0))};
    block_barrier();

    UNROLL_BY(1)
    for (int first = 1; first < s->n; first++) {
        const int place = s->k - first;
        const bool works = goes_along(s, place >= 0);
        const scalar alpha = s->memory->alphas[0];
        row_news news = {zero(), zero()};
        real x_square = 0;
        if (works) {
            const pass_sums sums = update_and_multiply(s, s->own, &held, lines, update, first);
            x_square = sums.x_square;
            news.y = sums.y;
            news.c = UNPACKED(s->own, first);
            if (leads(s))
                products[s->k] = real_part(mul(conjugate(x), news.y));
            if (leads(s) && place == 0)
                s->memory->first = news;
        }
        block_barrier();

        if (works) {
            two_sided step = start_two_sided(alpha, x_square);
            finish_two_sided(&step, line_total(s, products, first), s->memory->first);
            update = update_for(&step, news, x, place);
            const scalar next = next_column_entry(&step, news, update);
            x = announce_pivot(s, work_line(s, XS), s->memory->alphas, next, place - 1);
            entry.above = choose_real(place == 0, step.beta, entry.above);
            entry.diagonal = choose_real(place == 0, real_part(next), entry.diagonal);
            if (leads(s)) {
                work_line(s, US)[s->k] = update.u;
                work_line(s, WS)[s->k] = update.w;
                keep_reflector(s, vectors, RIGHT, first, step.h, update.u);
            }
        }
        block_barrier();
    }
    if (leads(s))
        band_line(s)[s->k] = entry;
}

/* Step j clears column j from the left, and then row j from the right. Each side has a line for its w, and
 * two for its x, of even and of odd steps. */
INLINE scalar *x_line(const seat *s, int side, int j)
{
    return work_line(s, SIDES + 2 * side + (j & 1));
}

/* Half a step. `updates` has what the team last worked out on each side: its w, and its entry of the other
 * side's pivot. Team j works once more, to leave zeros in the lines. */
INLINE void reflect_side(const seat *s, int side, int j, row_update updates[2], held_packs *held,
                         line_walk vectors)
{
    const int other = LEFT - side;
    const int first = j + (side == RIGHT);
    if (goes_along(s, s->k >= j)) {
        pack *own = on_side(*s, s->t, side).own;
        const pass_lines lines = {x_line(s, side, j + 1), work_line(s, other), x_line(s, side, j)};
        const scalar alpha = s->memory->alphas[side];
        const pass_sums sums = update_and_multiply(s, own, held, lines, updates[side], first);
        real beta = 0;
        const reflector h = pivot_reflector(alpha, sums.x_square, &beta);
        const row_news news = {choose(s->k > j, sums.y, zero()),
                               choose(s->k > j, UNPACKED(own, first), zero())};
        updates[side] = reflect_line(h, news);
        announce_pivot(s, x_line(s, other, first), &s->memory->alphas[other], updates[side].u, s->k - j - 1);
        if (leads(s)) {
            work_line(s, side)[s->k] = updates[side].w;
            keep_reflector(s, vectors, side, first, h, updates[other].u);
        }
        if (leads(s) && s->k == first)
            *(side == RIGHT ? &band_line(s)[first].above : &band_line(s)[first].diagonal) = beta;
    }
    block_barrier();
}

INLINE void bidiagonalize_packed(const seat *s, const orthon_view *views)
{
    const line_walk vectors[2] = {start_keeping(s, views, RIGHT), start_keeping(s, views, LEFT)};
    held_packs held[2] = {hold_for_reduction(s, RIGHT, views != nullptr),
                          hold_for_reduction(s, LEFT, views != nullptr)};
    row_update updates[2] = {{UNPACKED(s->own, 0), zero()}, {zero(), zero()}};
    announce_pivot(s, x_line(s, LEFT, 0), &s->memory->alphas[LEFT], updates[RIGHT].u, s->k);
    if (s->k == 0 && leads(s))
        band_line(s)->above = 0;
    block_barrier();
    UNROLL_BY(1)
    for (int j = 0; j < s->n; j++) {
        reflect_side(s, LEFT, j, updates, &held[LEFT], vectors[LEFT]);
        if (j < s->n - 1)
            reflect_side(s, RIGHT, j, updates, &held[RIGHT], vectors[RIGHT]);
    }
}

/* Leaves the band in band_line. The lines must be free, and are so afterwards. */
INLINE void reduce_packed(const seat *s, const orthon_view *views)
{
    clear_lines(s, SIDE_LINES);
    block_barrier();
    if (IS_SVD)
        bidiagonalize_packed(s, views);
    else
        tridiagonalize_packed(s, views);
    block_barrier();
}
