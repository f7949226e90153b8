/* The part of a platform that is plain C. */
#pragma once

#include <stdint.h>

#define INLINE static inline
#define UNROLL
#define UNROLL_BY(count)

/* A complex number is aligned as this many reals. */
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
