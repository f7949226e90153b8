/* Every protocol by which blocks wait for each other. Neither the emulator nor racecheck can find a missing
 * fence in global memory, so change this file with care.
 *
 * Mail. In each step, every block of a team writes its part of an array, and then waits for all of it. There
 * are two boxes, used in turn. A block writes step s + 2 only after it has everyone's part of s + 1, and each
 * block writes that only after all its threads have read step s. So no mail is overwritten unread.
 *
 * In a cluster the parts go straight into everyone's shared memory, where the hardware counts them.
 *
 * In a grid they go through global memory, and each word vouches for itself, so there is no fence. The
 * numbers are scaled down until the top bit of their exponent is clear, and that bit is a tag, which changes
 * whenever a box is used again. Boxes start as zeros, and the first tag is 1. */
#pragma once

#include "front_barrier.h"
#include "gpu/stages/block.h"
#include "word_pairs.h"

/* Numbers in the mail must be finite and below 2^41. Those above 2^-86 arrive unchanged. */
#define MAIL_SCALE REAL(0x1p-40)
#define MAIL_TAG ((uint64_t)1 << 62)

INLINE uint64_t tag_for(int step)
{
    return step & 2 ? 0 : MAIL_TAG;
}

INLINE uint64_t scale_word(real factor, uint64_t word)
{
    const uint64_t low = bits_of(factor * from_bits((real_bits)word));
    return IS_DOUBLE ? low : low | (uint64_t)bits_of(factor * from_bits((real_bits)(word >> 32))) << 32;
}

INLINE uint64_t tagged(uint64_t word, int step)
{
    return (scale_word(MAIL_SCALE, word) & ~MAIL_TAG) | tag_for(step);
}

INLINE void post_to_grid(uint64_t *to, const uint64_t *words, int count, int step)
{
    UNROLL
    for (int i = 0; i < count; i++)
        post_word(to + i, tagged(words[i], step));
}

typedef struct {
    alignas(PACK_BYTES) uint64_t words[2];
} word_pair;

INLINE void post_pair_to_grid(word_pair *to, const uint64_t words[2], int step)
{
    post_two_words(to->words, tagged(words[0], step), tagged(words[1], step));
}

/* Copies a step's `pairs` to shared memory, for the whole block. A thread awaits up to `depth` at once, which
 * is a constant of at most MAIL_DEPTH. */
enum { MAIL_DEPTH = 8 };

INLINE void collect_from_grid(word_pair *to, const word_pair *box, int pairs, int depth, int step)
{
    const uint64_t tag = tag_for(step);
    UNROLL_BY(1)
    for (int first = thread_index(); first < pairs; first += depth * block_threads()) {
        word_pair got[MAIL_DEPTH];
        bool lacks[MAIL_DEPTH];
        UNROLL
        for (int i = 0; i < depth; i++) {
            lacks[i] = first + i * block_threads() < pairs;
            got[i].words[0] = got[i].words[1] = tag;
        }
        for (;;) {
            UNROLL
            for (int i = 0; i < depth; i++)
                if (lacks[i])
                    peek_words(got[i].words, box[first + i * block_threads()].words);
            bool lacks_any = false;
            UNROLL
            for (int i = 0; i < depth; i++) {
                lacks[i] = ((got[i].words[0] ^ tag) | (got[i].words[1] ^ tag)) & MAIL_TAG;
                lacks_any |= lacks[i];
            }
            if (!lacks_any)
                break;
            await_news();
        }
        UNROLL
        for (int i = 0; i < depth; i++) {
            const word_pair read = {{scale_word(1 / MAIL_SCALE, got[i].words[0] & ~MAIL_TAG),
                                     scale_word(1 / MAIL_SCALE, got[i].words[1] & ~MAIL_TAG)}};
            if (first + i * block_threads() < pairs)
                to[first + i * block_threads()] = read;
        }
    }
    block_barrier();
}

/* Whatever the blocks have written to their shared memory before this is safe from the mail. */
INLINE void open_cluster_mail(tally tallies[2])
{
    if (thread_index() < 2)
        start_tally(&tallies[thread_index()]);
    cluster_barrier();
}

INLINE void send_in_cluster(uint64_t *to, const uint64_t *words, int count, int rank, tally tallies[2],
                            int step)
{
    UNROLL
    for (int i = 0; i < count; i += 2)
        send_words(to + i, words + i, MIN(count, 2), rank, &tallies[step & 1]);
}

/* Every block must collect every step, so that none has ended when mail comes for it. */
INLINE void collect_in_cluster(tally tallies[2], int bytes, int step)
{
    if (thread_index() == 0)
        expect_bytes(&tallies[step & 1], bytes);
    await_bytes(&tallies[step & 1], step >> 1);
}

/* The two halves of barrier number `number`, from 1, of a cooperative grid. Afterwards every thread sees what
 * any wrote before. `arrivals` starts at zero, and may wrap. */
INLINE void arrive_in_grid(uint32_t *arrivals)
{
    block_barrier();
    if (thread_index() == 0)
        count_up(arrivals);
}

INLINE void await_grid(const uint32_t *arrivals, uint32_t number)
{
    while (thread_index() == 0 && (int32_t)(read_count(arrivals) - number * (uint32_t)grid_blocks()) < 0)
        await_news();
    block_barrier();
}

/* A relay. Blocks are numbered as they start, and wait only for those of lower numbers, which are running or
 * done. So they need not run at once. `slot` is shared memory, with a barrier between its uses. */
INLINE int take_ticket(uint32_t *tickets, uint32_t *slot)
{
    if (thread_index() == 0)
        *slot = draw_number(tickets);
    block_barrier();
    return (int)*slot;
}

/* Raises the count by one. Whoever awaits that sees what the block has written. */
INLINE void report_progress(uint32_t *progress)
{
    arrive_in_grid(progress);
}

/* Returns the count, once it is at least `needed`. */
INLINE int await_progress(const uint32_t *progress, int needed, uint32_t *slot)
{
    while (thread_index() == 0 && (int)(*slot = read_count(progress)) < needed)
        await_news();
    block_barrier();
    return (int)*slot;
}

/* Letters between two warps of a cooperative grid, with tags as in the mail. Each lane has `pairs` of words,
 * a constant, that lie WARP apart from its own `box` on. There are two boxes for each direction, used in
 * turn. So a warp may write step s + 2 only after it has a letter that the other wrote after reading step s.
 */
typedef struct {
    word_pair pairs[2];
} letter;

enum { LETTER_PAIRS = 2 * WARP, LETTER_BOX_PAIRS = 2 * LETTER_PAIRS };

INLINE int letter_place(int pair, int step)
{
    return (step & 1) * LETTER_PAIRS + pair * WARP;
}

INLINE letter opened(letter l, int pairs)
{
    UNROLL
    for (int i = 0; i < 2 * pairs; i++)
        l.pairs[i / 2].words[i % 2] = scale_word(1 / MAIL_SCALE, l.pairs[i / 2].words[i % 2] & ~MAIL_TAG);
    return l;
}

/* Returns what the reader gets, in which tiny numbers are rounded. */
INLINE letter post_letter(word_pair *box, letter l, int pairs, int step)
{
    UNROLL
    for (int i = 0; i < pairs; i++) {
        uint64_t *words = l.pairs[i].words;
        words[0] = tagged(words[0], step);
        words[1] = tagged(words[1], step);
        post_two_words(box[letter_place(i, step)].words, words[0], words[1]);
    }
    return opened(l, pairs);
}

/* What is in the box now. A look that is taken early hides its latency. */
INLINE letter look_for_letter(const word_pair *box, int pairs, int step)
{
    letter l = {{{{0, 0}}, {{0, 0}}}};
    UNROLL
    for (int i = 0; i < pairs; i++)
        peek_words(l.pairs[i].words, box[letter_place(i, step)].words);
    return l;
}

INLINE bool is_letter_of(const letter *l, int pairs, int step)
{
    uint64_t wrong = 0;
    UNROLL
    for (int i = 0; i < 2 * pairs; i++)
        wrong |= l->pairs[i / 2].words[i % 2] ^ tag_for(step);
    return !(wrong & MAIL_TAG);
}

/* `seen` is from a look since the letter of step - 2 was read. */
INLINE letter await_letter(const word_pair *box, letter seen, int pairs, int step)
{
    while (!is_letter_of(&seen, pairs, step)) {
        seen = look_for_letter(box, pairs, step);
        if (!is_letter_of(&seen, pairs, step))
            await_news();
    }
    return opened(seen, pairs);
}

/* The same for two counts at once. Returns the lesser. */
INLINE int await_both(const uint32_t *first, const uint32_t *second, int needed, uint32_t slots[2])
{
    const int which = thread_index();
    while (which < 2 && (int)(slots[which] = read_count(which ? second : first)) < needed)
        await_news();
    block_barrier();
    return (int)MIN(slots[0], slots[1]);
}

/* report_progress by way of a courier: a warp with no other work, so that the others need not wait for the
 * fence. They hand over once for each count that it delivers. */
INLINE void hand_to_courier(void)
{
    block_barrier_any(false);
}

INLINE void deliver_progress(uint32_t *progress)
{
    block_barrier_any(false);
    if (lane_index() == 0)
        count_up(progress);
}

/* A barrier for the first `threads` of some blocks that run at once. `needed` counts all their arrivals so
 * far.
 */
INLINE void meet_in_front(uint32_t *arrivals, int needed, int threads)
{
    front_barrier(threads);
    if (thread_index() == 0)
        count_up(arrivals);
    while (thread_index() == 0 && (int)read_count(arrivals) < needed)
        await_news();
    front_barrier(threads);
}

/* A note carries one number of any value, once, and starts as zeros. Each word has 32 bits of it and a tag.
 */
typedef struct {
    word_pair parts[1 + IS_COMPLEX];
} note;

INLINE void post_note(note *to, scalar x)
{
    UNROLL
    for (int i = 0; i <= IS_COMPLEX; i++) {
        const uint64_t bits = bits_of(i ? imaginary_part(x) : real_part(x));
        post_two_words(to->parts[i].words, MAIL_TAG | (uint32_t)bits, MAIL_TAG | bits >> 32);
    }
}

INLINE scalar await_note(const note *from)
{
    real parts[2] = {0, 0};
    for (;;) {
        uint64_t tags = MAIL_TAG;
        UNROLL
        for (int i = 0; i <= IS_COMPLEX; i++) {
            uint64_t words[2];
            peek_words(words, from->parts[i].words);
            tags &= words[0] & words[1];
            parts[i] = from_bits((real_bits)(words[1] << 32 | (uint32_t)words[0]));
        }
        if (tags)
            return make_scalar(parts[0], parts[1]);
        await_news();
    }
}
