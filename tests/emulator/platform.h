/* The kernels' side of the GPU platform on the CPU, for tests. src/gpu/cuda/platform.h says what each name
 * means. Every GPU thread is a fiber (fibers.c). */
#pragma once

#include <math.h>
#include <string.h>

#include "cpu/portable.h"
#include "gpu/runtime.h"

#define KERNEL(name, body, arguments, threads, blocks) \
    static void JOIN(body, entry)(const void *p)       \
    {                                                  \
        body((const arguments *)p);                    \
    }                                                  \
    static kernel name = {(const void *)JOIN(body, entry), threads, 0}

int thread_index(void);
int block_threads(void);
int64_t block_index(void);
int grid_blocks(void);
char *shared_memory(void);
void warp_barrier(void);
void block_barrier(void);
bool block_barrier_any(bool condition);
uint32_t warp_ballot(bool condition);
uint32_t shuffle_word(uint32_t word, int source, int lanes);
uint32_t shuffle_word_xor(uint32_t word, int mask);
uint32_t warp_max_word(uint32_t word);
uint32_t to_halves(float first, float second);
float from_halves(uint32_t word, int which);
void multiply_halves(float sums[4], const uint32_t a[4], const uint32_t b[2]);
void start_copy(void *to, const void *from, int bytes);
void finish_copies(void);

typedef struct {
    int32_t missing_bytes;
    int16_t is_expected, round;
} tally;

enum { HAS_CLUSTER_CODE = 1 };

void post_word(uint64_t *to, uint64_t word);
void peek_words(uint64_t words[2], const uint64_t *from);
void count_up(uint32_t *count);
uint32_t read_count(const uint32_t *count);
void await_news(void);
void cluster_barrier(void);
void start_tally(tally *t);
void expect_bytes(tally *t, int bytes);
void await_bytes(tally *t, int round);
void send_words(void *to, const uint64_t *words, int count, int rank, tally *t);

INLINE void raise_to(uint32_t *maximum, uint32_t value)
{
    *maximum = MAX(*maximum, value);
}

INLINE uint32_t draw_number(uint32_t *count)
{
    return (*count)++;
}

INLINE int pinned(int x)
{
    return x;
}

INLINE void *pinned_shared(void *memory)
{
    return memory;
}

/* Like a GPU's, the estimates are short and biased, and take subnormal numbers for zero. */
INLINE double shortened(double x, int bits)
{
    uint64_t word = 0;
    memcpy(&word, &x, sizeof word);
    word &= ~(uint64_t)0 << (52 - bits);
    memcpy(&x, &word, sizeof x);
    return x;
}

INLINE float estimate_reciprocalf(float x)
{
    return (float)shortened(1 / (isnormal(x) ? (double)x : 0), 22);
}

INLINE double estimate_reciprocal(double x)
{
    return shortened(1 / (isnormal(x) ? x : 0), 20);
}

INLINE float estimate_inverse_rootf(float x)
{
    return (float)shortened(1 / sqrt(isnormal(x) ? (double)x : 0), 22);
}

INLINE double estimate_inverse_root(double x)
{
    return shortened(1 / sqrt(isnormal(x) ? x : 0), 20);
}
