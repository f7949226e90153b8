/* The part of the GPU platform that only kernels on the matrix units need. tests/emulator/matrix_units.h has
 * the same names for the CPU. */
#pragma once

#include "platform.h"

/* Both add a 16 × 8 matrix times an 8 × 8 one to the sums. Lane 4g + t has, of the sums, columns 2t and 2t +
 * 1 of row g and then of row g + 8. Its terms are t and then t + 4: in `a` for rows g and g + 8 in turn, and
 * in `b` for column g. The first reads 10 bits of each fraction, and cuts its sums off. */
INLINE void multiply_shortened(float sums[4], const uint32_t a[4], const uint32_t b[2])
{
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

INLINE void multiply_doubles(double sums[4], const double a[4], const double b[2])
{
#if __CUDA_ARCH__ >= 900
    asm("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
        : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(b[0]), "d"(b[1]));
#else
    UNROLL
    for (int i = 0; i < 4; i++)
        asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
            : "+d"(sums[i % 2 * 2]), "+d"(sums[i % 2 * 2 + 1])
            : "d"(a[i]), "d"(b[i / 2]));
#endif
}

INLINE uint32_t warp_sum_word(uint32_t word)
{
    return __reduce_add_sync(~0U, word);
}

/* As start_copy, for 16 bytes that the multiprocessor reads only once. */
INLINE void start_streaming(void *to, const void *from)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from) : "memory");
}

/* Makes a group of the copies that this thread has started since the last. */
INLINE void close_copies(void)
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all of this thread's groups but the last. */
INLINE void finish_older_copies(void)
{
    asm volatile("cp.async.wait_group 1;" ::: "memory");
}

/* Starts to bring a line of 128 bytes into the GPU's cache. */
INLINE void warm_up(const void *line)
{
    asm volatile("prefetch.global.L2 [%0];" ::"l"(line));
}
