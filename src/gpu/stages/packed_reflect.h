/* Tridiagonalization (two_sided.h) and back-transformation of packed matrices.
 *
 * The reflectors wait in the array for the vectors, to leave shared memory to more matrices. */
#pragma once

#include "gpu/stages/packed.h"

enum { US, WS, XS, PRODUCTS, REDUCTION_LINES };

INLINE scalar pack_total(pack sums)
{
    UNROLL
    for (int width = PACK / 2; width > 0; width /= 2) {
        UNROLL
        for (int e = 0; e < width; e++)
            sums.at[e] = add(sums.at[e], sums.at[e + width]);
    }
    return sums.at[0];
}

INLINE pack zero_pack(void)
{
    pack zeros;
    UNROLL
    for (int e = 0; e < PACK; e++)
        zeros.at[e] = zero();
    return zeros;
}

/* Applies the pending update to the packs of a row from `first` on. Returns the row's entry of y. */
INLINE scalar update_and_multiply(const seat *s, pack *__restrict__ row, const pack *__restrict__ lines,
                                  row_update own, int first, real *x_square)
{
    const int line = s->padded / PACK;
    pack sums = zero_pack();
    pack squares = zero_pack();
    UNROLL_BY(2)
    for (int i = first; i < packs_of(s); i++) {
        const pack u = lines[US * line + i];
        const pack w = lines[WS * line + i];
        const pack x = lines[XS * line + i];
        pack a = row[i];
        UNROLL
        for (int e = 0; e < PACK; e++) {
            const row_update column = {u.at[e], w.at[e]};
            a.at[e] = updated(a.at[e], own, column);
            sums.at[e] = add_product(sums.at[e], a.at[e], x.at[e]);
            squares.at[e] = from_real(real_part(fused_product(squares.at[e], x.at[e], conjugate(x.at[e]))));
        }
        row[i] = a;
    }
    *x_square = real_part(pack_total(squares));
    return pack_total(sums);
}

/* The sum of a line of reals that has zeros before `first`. */
INLINE real line_total(const seat *s, const real *line, int first)
{
    const pack *packs = (const pack *)line;
    pack sums = zero_pack();
    UNROLL_BY(2)
    for (int i = pack_with(first / PARTS); i <= pack_with((s->n - 1) / PARTS); i++) {
        const pack terms = packs[i];
        UNROLL
        for (int e = 0; e < PACK; e++)
            sums.at[e] = add(sums.at[e], terms.at[e]);
    }
    const scalar total = pack_total(sums);
    return IS_COMPLEX ? real_part(total) + imaginary_part(total) : real_part(total);
}

/* Leaves the thread's entries of the update and of the next column for the others. Returns that of x. */
INLINE scalar announce(const seat *s, row_update update, scalar next, int place)
{
    const scalar x = choose(place >= 2, next, zero());
    work_line(s, US)[s->k] = update.u;
    work_line(s, WS)[s->k] = update.w;
    work_line(s, XS)[s->k] = x;
    if (place == 1)
        s->memory->alpha = next;
    return x;
}

/* Leaves T in band_line. The lines must be free, and are so afterwards. */
INLINE void tridiagonalize_packed(const seat *s, const problem *p)
{
    clear_lines(s, REDUCTION_LINES);
    block_barrier();
    real *products = (real *)work_line(s, PRODUCTS);
    line_walk vectors = walk_lines(s, &p->left);
    row_update update = {zero(), zero()};
    scalar next = UNPACKED(s->own, 0);
    scalar x = announce(s, update, next, s->k);
    real beta = 0;
    block_barrier();

    /* A thread's work ends with the step in which its row is the trailing matrix's first. */
    UNROLL_BY(1)
    for (int j = 0; j < s->n - 1; j++, vectors.own += vectors.line_stride) {
        const int place = s->k - (j + 1);
        row_news news = {zero(), zero()};
        real x_square = 0;
        const scalar alpha = s->memory->alpha;
        if (place >= 0) {
            news.y = update_and_multiply(s, s->own, (const pack *)work_line(s, 0), update, pack_with(j + 1),
                                         &x_square);
            news.c = UNPACKED(s->own, j + 1);
            products[s->k] = real_part(mul(conjugate(x), news.y));
        }
        if (place == 0)
            s->memory->first = news;
        block_barrier();

        if (place >= 0) {
            two_sided step = start_two_sided(alpha, x_square);
            finish_two_sided(&step, line_total(s, products, j + 1), s->memory->first);
            update = update_for(&step, news, x, place);
            next = next_column_entry(&step, news, update);
            x = announce(s, update, next, place);
            beta = step.beta;
            if (place == 0)
                gammas_of(s)[j] = step.h.gamma;
            if (p->wants_vectors)
                *vectors.own = update.u;
        }
        block_barrier();
    }
    const band_entry entry = {beta, real_part(next)};
    band_line(s)[s->k] = entry;
    block_barrier();
}

/* Something of reflectors j and j - 1, which go through a column together. */
typedef struct {
    scalar first, second;
} of_pair;

enum { PAIR_SLOTS = 3 }; /* for the pair being subtracted, the one being multiplied, and the one arriving */

/* The thread's entries of pair j, at which `vectors` stands. It then moves on to the next pair. */
INLINE of_pair fetch_pair(const seat *s, line_walk *vectors, int j)
{
    const of_pair entries = {(unsigned)j < (unsigned)s->k ? *vectors->own : zero(),
                             (unsigned)(j - 1) < (unsigned)s->k ? *(vectors->own - vectors->line_stride)
                                                                : zero()};
    vectors->own -= 2 * vectors->line_stride;
    return entries;
}

INLINE void share_pair(const seat *s, scalar *slot, of_pair entries)
{
    slot[s->k] = entries.first;
    slot[s->padded + s->k] = entries.second;
}

/* Subtracts the `last` pair's vectors times `weights` from the column, and returns the weights for pair j. */
INLINE of_pair reflect_pair(const seat *s, pack *__restrict__ column, const pack *__restrict__ last,
                            of_pair weights, const pack *__restrict__ pair, int j)
{
    const int line = s->padded / PACK;
    pack firsts = zero_pack();
    pack seconds = zero_pack();
    pack between = zero_pack();
    UNROLL_BY(2)
    for (int i = pack_with(MAX(j, 0)); i < packs_of(s); i++) {
        const pack old[2] = {last[i], last[line + i]};
        const pack u[2] = {pair[i], pair[line + i]};
        pack x = column[i];
        UNROLL
        for (int e = 0; e < PACK; e++) {
            x.at[e] = subtract_product(subtract_product(x.at[e], weights.first, old[0].at[e]), weights.second,
                                       old[1].at[e]);
            firsts.at[e] = add_inner(firsts.at[e], u[0].at[e], x.at[e]);
            seconds.at[e] = add_inner(seconds.at[e], u[1].at[e], x.at[e]);
            between.at[e] = add_inner(between.at[e], u[1].at[e], u[0].at[e]);
        }
        column[i] = x;
    }
    weights.first = mul(j >= 0 ? gammas_of(s)[j] : zero(), pack_total(firsts));
    weights.second = mul(j >= 1 ? gammas_of(s)[j - 1] : zero(),
                         subtract_product(pack_total(seconds), pack_total(between), weights.first));
    return weights;
}

/* Each column, which starts as n reals, becomes Q times those. The lines must be free. */
INLINE void back_transform_packed(const seat *s, const problem *p)
{
    line_walk vectors = walk_lines(s, &p->left);
    vectors.own += (s->n - 2) * vectors.line_stride;
    const of_pair nearest = fetch_pair(s, &vectors, s->n - 2);
    of_pair fetched = fetch_pair(s, &vectors, s->n - 4);
    clear_lines(s, 2 * PAIR_SLOTS);
    for (int i = packs_of(s) * PACK - 1; i >= (IS_COMPLEX ? 0 : s->n); i--)
        UNPACKED(s->own, i) = from_real(i < s->n ? ((real *)s->own)[i] : 0);
    block_barrier();

    scalar *last = work_line(s, 0);
    scalar *pair = work_line(s, 2);
    scalar *arriving = work_line(s, 4);
    share_pair(s, pair, nearest);
    of_pair weights = {zero(), zero()};
    UNROLL_BY(1)
    for (int j = s->n - 2; j >= -2; j -= 2) {
        block_barrier();
        share_pair(s, arriving, fetched);
        fetched = fetch_pair(s, &vectors, j - 4);
        weights = reflect_pair(s, s->own, (const pack *)last, weights, (const pack *)pair, j);
        scalar *freed = last;
        last = pair;
        pair = arriving;
        arriving = freed;
    }
}
