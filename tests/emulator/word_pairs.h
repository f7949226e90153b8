/* src/gpu/cuda/word_pairs.h says what each name means. */
#pragma once

#include <stdlib.h>

#include "platform.h"

INLINE void post_two_words(uint64_t *to, uint64_t first, uint64_t second)
{
    if ((uintptr_t)to % (2 * sizeof *to) != 0)
        abort();
    post_word(to, first);
    post_word(to + 1, second);
}
