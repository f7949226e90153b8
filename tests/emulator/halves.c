/* Half precision, and matrix units that cut their sums off as real ones do. */
#include "fibers.h"
#include "matrix_units.h"

enum { FRACTION = 10, LEAST_EXPONENT = -24, SIGN = 1 << 15, INFINITE = 0x7C00 };

static uint32_t to_half(float x)
{
    const uint32_t sign = signbit(x) ? SIGN : 0;
    if (!(fabsf(x) < 65520))
        return sign | INFINITE;
    const int exponent = x == 0 ? LEAST_EXPONENT : MAX(ilogbf(x) - FRACTION, LEAST_EXPONENT);
    return sign | (((uint32_t)(exponent - LEAST_EXPONENT) << FRACTION) +
                   (uint32_t)rintf(ldexpf(fabsf(x), -exponent)));
}

uint32_t to_halves(float first, float second)
{
    return to_half(first) | to_half(second) << 16;
}

float from_halves(uint32_t word, int which)
{
    const uint32_t half = word >> 16 * which;
    const uint32_t bits = (half & SIGN) << 16 | (half & (SIGN - 1)) << 13;
    float x = 0;
    memcpy(&x, &bits, sizeof x);
    return (half & INFINITE) == INFINITE ? NAN : (float)((double)x * 0x1p112);
}

void multiply_halves(float sums[4], const uint32_t a[4], const uint32_t b[2])
{
    float mine[12];
    for (int i = 0; i < 12; i++)
        mine[i] = from_halves(i < 8 ? a[i / 2] : b[i / 2 - 4], i % 2);
    const lane_bytes *all = exchange_bytes(mine, sizeof mine);
    const int lane = thread_index() % WARP;
    for (int e = 0; e < 4; e++) {
        double sum = (double)sums[e];
        for (int k = 0; k < 16; k++) {
            const float *of_row = (const float *)all[lane / 4 * 4 + k / 4].at;
            const float *of_column = (const float *)all[(lane % 4 * 2 + e % 2) * 4 + k / 4].at;
            sum += (double)of_row[k % 4 / 2 * 4 + e / 2 * 2 + k % 2] * (double)of_column[8 + k % 4];
        }
        sums[e] = (float)shortened(sum, 23);
    }
}

void multiply_doubles(double sums[4], const double a[4], const double b[2])
{
    const double mine[] = {a[0], a[1], a[2], a[3], b[0], b[1]};
    const lane_bytes *all = exchange_bytes(mine, sizeof mine);
    const int lane = thread_index() % WARP;
    for (int at = 0; at < 32; at++) {
        const int e = at % 4;
        const int k = at / 4;
        double factors[2];
        memcpy(&factors[0], &all[lane / 4 * 4 + k % 4].at[(ptrdiff_t)(k / 4 * 4 + e / 2 * 2)],
               sizeof(double));
        memcpy(&factors[1], &all[(lane % 4 * 2 + e % 2) * 4 + k % 4].at[8 + k / 4 * 2], sizeof(double));
        sums[e] += factors[0] * factors[1];
    }
}

void multiply_shortened(float sums[4], const uint32_t a[4], const uint32_t b[2])
{
    double factors[6];
    for (int i = 0; i < 6; i++) {
        const uint32_t bits = (i < 4 ? a[i] : b[i - 4]) & ~0U << (23 - FRACTION);
        float x = 0;
        memcpy(&x, &bits, sizeof x);
        factors[i] = (double)x;
    }
    double exact[] = {(double)sums[0], (double)sums[1], (double)sums[2], (double)sums[3]};
    multiply_doubles(exact, factors, factors + 4);
    for (int e = 0; e < 4; e++)
        sums[e] = (float)shortened(exact[e], 23);
}

uint32_t warp_sum_word(uint32_t word)
{
    const lane_bytes *all = exchange_bytes(&word, sizeof word);
    uint32_t sum = 0;
    for (int lane = 0; lane < WARP; lane++)
        sum += all[lane].at[0];
    return sum;
}
