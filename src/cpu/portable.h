/* The part of a platform that is plain C. */
#pragma once

#include <stdint.h>

/* Vectors are passed in memory between functions that are not inlined. */
#ifdef IN_LANES
#define INLINE [[gnu::always_inline]] static inline
#else
#define INLINE static inline
#endif
#define OUT_OF_LINE [[maybe_unused]] static
#define UNROLL
#define UNROLL_BY(count)

/* A pair of reals is aligned as this many of them. */
#define PAIR_ALIGNMENT 1

INLINE int count_bits(uint32_t word)
{
    return __builtin_popcount(word);
}

/* 32 for zero. */
INLINE int trailing_zeros(uint32_t word)
{
    return word ? __builtin_ctz(word) : 32;
}

/* `bits` moved up by one, with the top bit of `word` coming in. */
INLINE uint32_t shift_in_sign(uint32_t bits, uint32_t word)
{
    return bits << 1 | word >> 31;
}
