/* src/gpu/cuda/matrix_units.h says what each name means. */
#pragma once

#include "platform.h"

void multiply_shortened(float sums[4], const uint32_t a[4], const uint32_t b[2]);
void multiply_doubles(double sums[4], const double a[4], const double b[2]);
uint32_t warp_sum_word(uint32_t word);

/* The emulator has no groups of copies, so these are done at once. */
INLINE void start_streaming(void *to, const void *from)
{
    memcpy(to, from, 16);
}

INLINE void close_copies(void)
{
}

INLINE void finish_older_copies(void)
{
}

INLINE void warm_up(const void *line)
{
    (void)*(const volatile char *)line;
}
