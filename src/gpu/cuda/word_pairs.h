/* The part of the GPU platform for mail in bulk. Only stages/exchange.h should use it.
 * tests/emulator/word_pairs.h has the same names for the CPU. */
#pragma once

#include "platform.h"

/* As post_word for two words that are aligned to 16 bytes, in half as many transactions. */
INLINE void post_two_words(uint64_t *to, uint64_t first, uint64_t second)
{
    asm volatile("st.relaxed.gpu.global.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second)
                 : "memory");
}
