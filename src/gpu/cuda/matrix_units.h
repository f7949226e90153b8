/* The part of the GPU platform that only kernels on the matrix units need. tests/emulator/matrix_units.h has
 * the same names for the CPU. */
#pragma once

#include "platform.h"

/* Adds a 16 × 8 matrix times an 8 × 8 one to the sums. Lane 4g + t has, of the sums, columns 2t and 2t + 1 of
 * row g and then of row g + 8. Its terms are t and then t + 4: in `a` for rows g and g + 8 in turn, and in
 * `b` for column g. */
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
