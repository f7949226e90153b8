/* Moving numbers between memory and the lanes of vectors, and across lanes. All that depends on the
 * instruction set is here. It uses builtins, as immintrin.h takes longer to compile than a kernel. */
#pragma once

#include "math/scalar.h"

#if SIZE_CLASS == 512 || defined(__aarch64__)
enum { REGISTERS = 32 };
#else
enum { REGISTERS = 16 };
#endif

/* The lanes of two vectors in turn, from lane h of each on. */
#define TURNS_2(h) (h), (h) + LANES
#define TURNS_4(h) TURNS_2(h), TURNS_2((h) + 1)
#define TURNS_8(h) TURNS_4(h), TURNS_4((h) + 2)
#define TURNS_16(h) TURNS_8(h), TURNS_8((h) + 4)
#if SIZE_CLASS >> IS_DOUBLE == 64
#define TURNS TURNS_2
#elif SIZE_CLASS >> IS_DOUBLE == 128
#define TURNS TURNS_4
#elif SIZE_CLASS >> IS_DOUBLE == 256
#define TURNS TURNS_8
#else
#define TURNS TURNS_16
#endif

/* Each round interleaves the two halves of the rows, and log2(LANES) rounds transpose. */
INLINE void transpose(real rows[LANES])
{
    UNROLL_LANES
    for (int round = 1; round < LANES; round *= 2) {
        real mixed[LANES];
        UNROLL_LANES
        for (int i = 0; i < LANES; i += 2) {
            mixed[i] = __builtin_shufflevector(rows[i / 2], rows[(i + LANES) / 2], TURNS(0));
            mixed[i + 1] = __builtin_shufflevector(rows[i / 2], rows[(i + LANES) / 2], TURNS(LANES / 2));
        }
        UNROLL_LANES
        for (int i = 0; i < LANES; i++)
            rows[i] = mixed[i];
    }
}

/* totals[i] = the sum of the lanes of x[i], for a constant `count` that is a power of two. Destroys x. */
INLINE void sum_lanes(element *totals, real *x, int count)
{
    const int together = MIN(count, LANES);
    UNROLL_LANES
    for (int first = 0; first < count; first += together) {
        real *y = x + first;
        UNROLL_LANES
        for (int round = 1; round < LANES; round *= 2) {
            const int half = together / round / 2;
            UNROLL_LANES
            for (int i = 0; i < MAX(half, 1); i++)
                y[i] = __builtin_shufflevector(y[i], y[i + half], TURNS(0)) +
                       __builtin_shufflevector(y[i], y[i + half], TURNS(LANES / 2));
        }
        UNROLL_LANES
        for (int i = 0; i < together; i++)
            totals[first + i] = y[0][i * (LANES / together)];
    }
}

/* choose_real for a condition that is used many times, where GCC would make two instructions of each. */
INLINE real blend(flag condition, real yes, real no)
{
#if SIZE_CLASS == 512
    typedef int words __attribute__((vector_size(64)));
    return (real)__builtin_ia32_pternlogd512_mask((words)condition, (words)yes, (words)no, 0xCA, -1);
#else
    return choose_real(condition, yes, no);
#endif
}

/* Of numbers without a sign, by their bits, so that NaN is above all. */
INLINE real higher(real x, real y)
{
#if SIZE_CLASS == 512 && IS_DOUBLE
    typedef long long bits __attribute__((vector_size(64)));
    return (real)__builtin_ia32_pmaxsq512_mask((bits)x, (bits)y, (bits)x, -1);
#elif SIZE_CLASS == 512
    return (real)__builtin_ia32_pmaxsd512_mask((flag)x, (flag)y, (flag)x, -1);
#else
    return choose_real((flag)x > (flag)y, x, y);
#endif
}

INLINE bool is_in_any_lane(flag x)
{
    UNROLL_LANES
    for (int round = 1; round < LANES; round *= 2)
        x = __builtin_shufflevector(x, x, TURNS(0)) | __builtin_shufflevector(x, x, TURNS(LANES / 2));
    return x[0];
}

INLINE real load_vector(const element *from)
{
    real x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* One number in all lanes. Left to itself, GCC would negate the number first and then spread it from a
 * register, which takes two turns of the ports that multiply, where a product negates and a load spreads for
 * nothing. */
INLINE real load_spread(const element *from)
{
    real x = REAL(*from);
#ifdef __x86_64__
    __asm__("" : "+v"(x));
#endif
    return x;
}

INLINE void store_vector(element *to, real x)
{
    memcpy(to, &x, sizeof x);
}

INLINE real lane_numbers(void)
{
    static const element numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load_vector(numbers);
}

#if IS_DOUBLE
#define X86(name, rest) __builtin_ia32_##name##pd##rest
#else
#define X86(name, rest) __builtin_ia32_##name##ps##rest
#endif

#if SIZE_CLASS == 256 && IS_DOUBLE
typedef long long avx_mask __attribute__((vector_size(32)));
#else
typedef flag avx_mask;
#endif

/* The first `count` lanes, and zeros. Touches nothing beyond them. `count` is positive, and may exceed LANES.
 */
INLINE real load_first(const element *from, int64_t count)
{
#if SIZE_CLASS == 512
    return X86(loadu, 512_mask)(from, REAL(0), (1U << MIN(count, LANES)) - 1);
#elif SIZE_CLASS == 256
    return X86(maskload, 256)((const real *)from, (avx_mask)(lane_numbers() < REAL(count)));
#else
    if (count >= LANES)
        return load_vector(from);
    real x = {from[0]};
    for (int lane = 1; lane < LANES - 1; lane++)
        x[lane] = lane < count ? from[lane] : 0;
    return x;
#endif
}

INLINE void store_first(element *to, real x, int64_t count)
{
    if (count >= LANES) {
        store_vector(to, x);
        return;
    }
#if SIZE_CLASS == 512
    X86(storeu, 512_mask)(to, x, (1U << count) - 1);
#elif SIZE_CLASS == 256
    X86(maskstore, 256)((real *)to, (avx_mask)(lane_numbers() < REAL(count)), x);
#else
    for (int lane = 0; lane < LANES - 1; lane++)
        if (lane < count)
            to[lane] = x[lane];
#endif
}

/* 1 / x to about one rounding, for normal x and 1 / x. Some CPUs divide 512 bits no faster than 128. */
INLINE real quick_reciprocal(real x)
{
#if SIZE_CLASS == 512
    real y = X86(rcp14, 512_mask)(x, REAL(0), -1);
    for (int step = 0; step <= IS_DOUBLE; step++)
        y = fused(y, fused(-x, y, REAL(1)), y);
    return y;
#else
    return 1 / x;
#endif
}
