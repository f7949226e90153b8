/* The sum of rows that are spread over a team of blocks, for all its threads, with the pivot row beside it.
 *
 * That takes two rounds of mail (exchange.h), by way of the owners of the slices (bidiagonal_launchers.h).
 * The first has box 0 to itself, and the second box 1. In a cluster, several warps of an owner read its
 * inbox, each to serve other blocks, and one of those may answer before all have read. So inboxes are there
 * twice. */
#pragma once

#include "gpu/stages/exchange.h"
#include "gpu/stages/one_sided.h"

typedef struct {
    team_kind kind;
    int blocks, rank;
    relay by;
    int count, pitch; /* of the block's rows, which the pivot row follows, and their packs */
    pack *rows;       /* these four are in shared memory */
    pack *inboxes;
    row_news *result;
    tally *tallies;
    pack *mail; /* of the team, in a grid */
} row_sum;

/* To the same place in the shared memory of block `rank`, or to a place in the grid's mail. */
INLINE void send_pack(const row_sum *s, pack x, pack *in_cluster, int rank, int in_mail, int round)
{
    uint64_t words[2];
    memcpy(words, &x, sizeof x);
    if (s->kind == IN_CLUSTER)
        send_in_cluster((uint64_t *)in_cluster, words, 2, rank, s->tallies, round);
    else
        post_pair_to_grid((word_pair *)(s->mail + in_mail), words, round);
}

INLINE void collect_packs(const row_sum *s, pack *to, int in_mail, int packs, int depth, int round)
{
    if (s->kind == IN_CLUSTER)
        collect_in_cluster(s->tallies, packs * PACK_BYTES, round);
    else
        collect_from_grid((word_pair *)to, (const word_pair *)(s->mail + in_mail), packs, depth, round);
}

INLINE void send_to_owners(const row_sum *s, pack *inbox, bool has_pivot, int round)
{
    UNROLL_BY(2)
    for (int i = thread_index(); i < s->by.row_packs; i += block_threads()) {
        pack sum = s->rows[i];
        UNROLL
        for (int row = 1; row < RESIDENT_WARPS; row++) {
            if (row >= s->count)
                break;
            sum = add_packs(sum, s->rows[row * s->pitch + i]);
        }
        const int owner = i >> s->by.pack_bits;
        const int at = i + ((s->rank - owner) * (1 << s->by.pack_bits));
        const int of_pivot = i + ((s->blocks - owner) << s->by.pack_bits);
        send_pack(s, sum, inbox + at, owner, owner * s->by.inbox_packs + at, round);
        if (has_pivot)
            send_pack(s, s->rows[s->count * s->pitch + i], inbox + of_pivot, owner,
                      owner * s->by.inbox_packs + of_pivot, round);
    }
}

/* Up to MAIL_DEPTH packs of the blocks' slices, `step` apart. */
INLINE pack sum_of_inbox(const row_sum *s, const pack *inbox, int first, int step)
{
    pack terms[MAIL_DEPTH];
    UNROLL
    for (int k = 0; k < MAIL_DEPTH; k++)
        terms[k] = first + k * step < s->blocks << s->by.pack_bits ? inbox[first + k * step] : zero_pack();
    return add_packs(add_packs(add_packs(terms[0], terms[1]), add_packs(terms[2], terms[3])),
                     add_packs(add_packs(terms[4], terms[5]), add_packs(terms[6], terms[7])));
}

/* For pack i of the slice, interleaved as row_news. */
INLINE void send_result(const row_sum *s, pack sum, pack pivot, int i, int rank, int round)
{
    UNROLL
    for (int half = 0; half < 2; half++) {
        pack news;
        UNROLL
        for (int k = 0; k < PACK; k++) {
            const int number = half * PACK + k;
            news.at[k] = number % 2 ? pivot.at[number / 2] : sum.at[number / 2];
        }
        const int at = 2 * ((s->rank << s->by.pack_bits) + i) + half;
        send_pack(s, news, (pack *)s->result + at, rank, s->by.owners * s->by.inbox_packs + at, round);
    }
}

/* If the slice is short, several threads have each of its packs, and share out the blocks to send it to. */
INLINE void pass_on_in_cluster(const row_sum *s, const pack *inbox, int round)
{
    const int packs = 1 << s->by.pack_bits;
    const int senders = MAX(block_threads() >> s->by.pack_bits, 1);
    UNROLL_BY(1)
    for (int at = thread_index(); at < MIN(senders, s->blocks) * packs; at += block_threads()) {
        const int i = at & (packs - 1);
        pack sum = sum_of_inbox(s, inbox, i, packs);
        UNROLL_BY(1)
        for (int block = MAIL_DEPTH; block < s->blocks; block += MAIL_DEPTH)
            sum = add_packs(sum, sum_of_inbox(s, inbox, block * packs + i, packs));
        const pack pivot = inbox[s->blocks * packs + i];
        UNROLL_BY(1)
        for (int rank = at >> s->by.pack_bits; rank < s->blocks; rank += senders)
            send_result(s, sum, pivot, i, rank, round);
    }
}

/* If the slice is short, the lanes of a warp share out the blocks that it has come from. */
INLINE void pass_on_in_grid(const row_sum *s, const pack *inbox, int round)
{
    const int packs = 1 << s->by.pack_bits;
    const int step = MAX(packs, WARP);
    UNROLL_BY(1)
    for (int i = thread_index(); i < step; i += block_threads()) {
        pack sum = sum_of_inbox(s, inbox, i, step);
        UNROLL_BY(1)
        for (int first = MAIL_DEPTH * step; first < s->blocks * packs; first += MAIL_DEPTH * step)
            sum = add_packs(sum, sum_of_inbox(s, inbox, first + i, step));
        UNROLL_BY(1)
        for (int mask = packs; mask < WARP; mask *= 2) {
            UNROLL
            for (int k = 0; k < PACK; k++)
                sum.at[k] = add(sum.at[k], from_partner(sum.at[k], mask));
        }
        if (i < packs)
            send_result(s, sum, inbox[s->blocks * packs + i], i, 0, round);
    }
    block_barrier(); /* keeps the other warps from polling in vain */
}

/* With a constant `kind`. A thread awaits up to `depth` packs of a row at once. */
INLINE void relay_row(const row_sum *s, bool has_pivot, int depth, int step)
{
    pack *inbox = s->inboxes + (ptrdiff_t)((step & 1) * s->by.inbox_packs);
    block_barrier();
    send_to_owners(s, inbox, has_pivot, 2 * step);
    if (s->rank < s->by.owners) {
        collect_packs(s, inbox, s->rank * s->by.inbox_packs, s->by.inbox_packs,
                      MIN(2 * depth + 1, MAIL_DEPTH), 2 * step);
        if (s->kind == IN_CLUSTER)
            pass_on_in_cluster(s, inbox, 2 * step + 1);
        else
            pass_on_in_grid(s, inbox, 2 * step + 1);
    }
    collect_packs(s, (pack *)s->result, s->by.owners * s->by.inbox_packs, 2 * s->by.row_packs,
                  MIN(2 * depth, MAIL_DEPTH), 2 * step + 1);
}

/* Sum number `step`, from 0. The copy for each kind of team has no branches for the other. */
INLINE void sum_over_blocks(row_sum s, bool has_pivot, int depth, int step)
{
    if (s.kind == IN_CLUSTER) {
        relay_row(&s, has_pivot, depth, step);
    } else {
        s.kind = IN_GRID;
        relay_row(&s, has_pivot, depth, step);
    }
}

/* The same for a team of one block, whose count must be a constant. */
INLINE void sum_within_block(const row_sum *s)
{
    const scalar *rows = (const scalar *)s->rows;
    const int length = s->pitch * PACK;
    block_barrier();
    UNROLL_BY(1)
    for (int i = thread_index(); i < length; i += block_threads()) {
        scalar sums[2] = {rows[i], rows[length + i]};
        UNROLL
        for (int row = 2; row < s->count; row++)
            sums[row % 2] = add(sums[row % 2], rows[row * length + i]);
        const row_news news = {add(sums[0], sums[1]), rows[s->count * length + i]};
        s->result[i] = news;
    }
    block_barrier();
}
