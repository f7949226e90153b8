/* Messages between emulated blocks. They arrive at once, but their readers may learn of them much later. */
#include <stdlib.h>

#include "fibers.h"
#include "platform.h"

static void insist_on_alignment(const void *memory, int words)
{
    if ((uintptr_t)memory % ((size_t)words * sizeof(uint64_t)) != 0)
        abort();
}

void post_word(uint64_t *to, uint64_t word)
{
    *to = word;
    spread_news();
}

void peek_words(uint64_t words[2], const uint64_t *from)
{
    insist_on_alignment(from, 2);
    memcpy(words, from, 2 * sizeof *words);
}

void count_up(uint32_t *count)
{
    ++*count;
    spread_news();
}

uint32_t read_count(const uint32_t *count)
{
    return *count;
}

void start_tally(tally *t)
{
    *t = (tally){0, false, 0};
}

static void add_missing(tally *t, int bytes)
{
    t->missing_bytes += bytes;
    if (!t->is_expected || t->missing_bytes != 0)
        return;
    t->is_expected = false;
    t->round ^= 1;
    spread_news();
}

void expect_bytes(tally *t, int bytes)
{
    t->is_expected = true;
    add_missing(t, bytes);
}

void await_bytes(tally *t, int round)
{
    while (t->round == (round & 1))
        await_news();
}

void send_words(void *to, const uint64_t *words, int count, int rank, tally *t)
{
    const int bytes = count * (int)sizeof *words;
    insist_on_alignment(to, count);
    memcpy(at_rank(to, rank), words, (size_t)bytes);
    add_missing(at_rank(t, rank), -bytes);
}
