/* A block's products with strips of WARP columns that lie in memory, on the matrix units and in the type's
 * full precision. Lanes read their terms straight from memory.
 *
 * A square is WARP × WARP. In registers it is dealt out: a thread has SHARE neighbouring rows of the column
 * that has its lane's number. */
#pragma once

#include "gpu/stages/block.h"
#include "math/long_sum.h"
#include "matrix_units.h"

enum { SQUARE_WARPS = 8, SHARE = WARP / SQUARE_WARPS };

typedef struct {
    alignas(PACK_BYTES) scalar at[SHARE];
} square_share;

/* In shared memory, by rows. */
typedef struct {
    scalar at[WARP][WARP + 4];
} shared_square;

/* Columns that are aligned and padded to packs. Only those from `first` to before `end` count. */
typedef struct {
    scalar *at;
    int64_t pitch;
    int first, end;
} strip;

/* The columns of a matrix that lie from `left` on, and from `first` to before `end`. */
INLINE strip strip_of(const orthon_view *view, int index, int left, int first, int end)
{
    const strip s = {matrix_at(view, index) + left * view->column_stride, view->column_stride, first - left,
                     end - left};
    return s;
}

INLINE bool has_column(strip s, int column)
{
    return column >= s.first && column < s.end;
}

INLINE int row_of_share(int i)
{
    return warp_index() * SHARE + i;
}

/* As multiply_doubles. A float is the sum of two shortened ones. The unit cuts its sums off, so it starts
 * from zero, and with the small terms. */
INLINE void multiply_reals(real sums[4], const real a[4], const real b[2])
{
#if IS_DOUBLE
    multiply_doubles(sums, a, b);
#else
    const uint32_t half_place = 1 << 12;
    uint32_t high[6];
    uint32_t low[6];
    UNROLL
    for (int i = 0; i < 6; i++) {
        const real x = i < 4 ? a[i % 4] : b[i % 2];
        high[i] = (bits_of(x) + half_place) & -(2 * half_place);
        low[i] = bits_of(x - from_bits(high[i])) + half_place;
    }
    real part[4] = {0, 0, 0, 0};
    multiply_shortened(part, low, high + 4);
    multiply_shortened(part, high, low + 4);
    multiply_shortened(part, high, high + 4);
    UNROLL
    for (int e = 0; e < 4; e++)
        sums[e] += part[e];
#endif
}

INLINE void multiply_scalars(scalar sums[4], const scalar a[4], const scalar b[2])
{
    real re[4];
    real im[4];
    real a_re[4];
    real a_im[4];
    UNROLL
    for (int e = 0; e < 4; e++) {
        re[e] = real_part(sums[e]);
        im[e] = imaginary_part(sums[e]);
        a_re[e] = real_part(a[e]);
        a_im[e] = imaginary_part(a[e]);
    }
    const real b_re[] = {real_part(b[0]), real_part(b[1])};
    const real b_im[] = {imaginary_part(b[0]), imaginary_part(b[1])};
    const real minus_b_im[] = {-b_im[0], -b_im[1]};
    multiply_reals(re, a_re, b_re);
    if (IS_COMPLEX) {
        multiply_reals(im, a_re, b_im);
        multiply_reals(re, a_im, minus_b_im);
        multiply_reals(im, a_im, b_re);
    }
    UNROLL
    for (int e = 0; e < 4; e++)
        sums[e] = make_scalar(re[e], im[e]);
}

/* A pack of a column, or zeros if it does not count or starts past the end. */
INLINE void read_pack(scalar to[PACK], strip s, int row, int column, int end)
{
    pack packed;
    UNROLL
    for (int k = 0; k < PACK; k++)
        packed.at[k] = zero();
    if (has_column(s, column) && row < end)
        packed = *(const pack *)(s.at + column * s.pitch + row);
    UNROLL
    for (int k = 0; k < PACK; k++)
        to[k] = packed.at[k];
}

INLINE void write_pack(const scalar from[PACK], strip s, int row, int column, int end)
{
    pack packed;
    UNROLL
    for (int k = 0; k < PACK; k++)
        packed.at[k] = from[k];
    if (has_column(s, column) && row < end)
        *(pack *)(s.at + column * s.pitch + row) = packed;
}

/* For inner products, wider types have more warps side by side, and fewer slices of rows. */
enum {
    SLICES = SQUARE_WARPS * sizeof(float) / sizeof(scalar),
    EIGHTS = SLICES / 2, /* of columns, in a warp */
    LANE_TERMS = MIN(8, 4 * PACK),
    INNER_ROWS = 4 * LANE_TERMS /* of a warp at a time */
};

typedef scalar inner_sums[2][EIGHTS][4];

typedef struct {
    scalar at[SLICES][WARP][WARP + 1];
} slice_memory;

INLINE void add_inner_rows(inner_sums sums, strip x, strip y, int top, int begin, int end)
{
    const int row = top + lane_index() % 4 * PACK;
    const int left = warp_index() / SLICES * EIGHTS * 8;
    scalar xs[4][LANE_TERMS];
    scalar ys[EIGHTS][LANE_TERMS];
    UNROLL
    for (int k = 0; k < LANE_TERMS; k += PACK) {
        UNROLL
        for (int i = 0; i < 4; i++)
            read_pack(&xs[i][k], x, row + 4 * k, 8 * i + lane_index() / 4, end);
        UNROLL
        for (int j = 0; j < EIGHTS; j++)
            read_pack(&ys[j][k], y, row + 4 * k, left + 8 * j + lane_index() / 4, end);
    }
    if (top < begin) {
        UNROLL
        for (int at = 0; at < 4 * LANE_TERMS; at++) {
            const int k = at / 4;
            xs[at % 4][k] = choose(row + k / PACK * PACK * 4 + k % PACK < begin, zero(), xs[at % 4][k]);
        }
    }
    UNROLL
    for (int k = 0; k < LANE_TERMS; k += 2) {
        UNROLL
        for (int i = 0; i < 4; i += 2) {
            const scalar a[] = {conjugate(xs[i][k]), conjugate(xs[i + 1][k]), conjugate(xs[i][k + 1]),
                                conjugate(xs[i + 1][k + 1])};
            UNROLL
            for (int j = 0; j < EIGHTS; j++)
                multiply_scalars(sums[i / 2][j], a, &ys[j][k]);
        }
    }
}

/* Xᴴ Y over the rows from `begin` to before `end`, which ends a pack. The error does not grow with their
 * number, even where entries are equal. `memory` is free before and afterwards. */
INLINE square_share inner_products(strip x, strip y, int begin, int end, slice_memory *memory)
{
    enum { SUMS = 2 * EIGHTS * 4 };
    const int slice = warp_index() % SLICES;
    inner_sums totals;
    inner_sums rests;
    UNROLL
    for (int at = 0; at < SUMS; at++)
        totals[at % 2][at / 8][at / 2 % 4] = rests[at % 2][at / 8][at / 2 % 4] = zero();
    UNROLL_BY(1)
    for (int top = (begin & -INNER_ROWS) + slice * INNER_ROWS; top < end; top += SLICES * INNER_ROWS) {
        add_inner_rows(rests, x, y, top, begin, end);
        UNROLL
        for (int at = 0; at < SUMS; at++)
            carry_over(&totals[at % 2][at / 8][at / 2 % 4], &rests[at % 2][at / 8][at / 2 % 4]);
    }
    UNROLL
    for (int at = 0; at < SUMS; at++) {
        const int e = at / 2 % 4;
        const int row = at % 2 * 16 + e / 2 * 8 + lane_index() / 4;
        const int column = (warp_index() / SLICES * EIGHTS + at / 8) * 8 + lane_index() % 4 * 2 + e % 2;
        memory->at[slice][row][column] = totals[at % 2][at / 8][e];
    }
    block_barrier();
    square_share products;
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        products.at[i] = memory->at[0][row_of_share(i)][lane_index()];
        UNROLL
        for (int s = 1; s < SLICES; s++)
            products.at[i] = add(products.at[i], memory->at[s][row_of_share(i)][lane_index()]);
    }
    block_barrier();
    return products;
}

/* Y = X M, or Y + X M, in the rows from `begin` to before `end`, which are bounds of packs. It goes upwards,
 * as the rows that inner_products read last are likeliest to be in the cache. */
INLINE void outer_products(strip y, bool adds, strip x, const shared_square *m, int begin, int end)
{
    enum { RUN = MAX(PACK, 2) }; /* rows of a lane */
    const int g = lane_index() / 4;
    const int t = lane_index() % 4;
    UNROLL_BY(1)
    for (int top = begin + (DIVIDE_UP(end - begin, 8 * RUN) - 1 - warp_index()) * 8 * RUN; top >= begin;
         top -= SQUARE_WARPS * 8 * RUN) {
        const int row = top + g * RUN;
        scalar xs[8][RUN];
        scalar ys[8][RUN];
        UNROLL
        for (int at = 0; at < 8 * RUN; at += PACK) {
            const int c = at / RUN;
            read_pack(&xs[c][at % RUN], x, row + at % RUN, 4 * c + t, end);
            read_pack(&ys[c][at % RUN], y, row + at % RUN, c / 2 * 8 + 2 * t + c % 2, adds ? end : 0);
        }
        UNROLL
        for (int at = 0; at < 16; at++) {
            const int k = at / 4 * 2;
            const int c = at % 4 * 2;
            const scalar b[] = {m->at[4 * k + t][4 * c + g], m->at[4 * k + 4 + t][4 * c + g]};
            UNROLL
            for (int i = 0; i < RUN; i += 2) {
                const scalar a[] = {xs[k][i], xs[k][i + 1], xs[k + 1][i], xs[k + 1][i + 1]};
                scalar sums[] = {ys[c][i], ys[c + 1][i], ys[c][i + 1], ys[c + 1][i + 1]};
                multiply_scalars(sums, a, b);
                UNROLL
                for (int e = 0; e < 4; e++)
                    ys[c + e % 2][i + e / 2] = sums[e];
            }
        }
        UNROLL
        for (int at = 0; at < 8 * RUN; at += PACK) {
            const int c = at / RUN;
            write_pack(&ys[c][at % RUN], y, row + at % RUN, c / 2 * 8 + 2 * t + c % 2, end);
        }
    }
}

INLINE void write_square(shared_square *to, square_share x)
{
    UNROLL
    for (int i = 0; i < SHARE; i++)
        to->at[row_of_share(i)][lane_index()] = x.at[i];
}

/* M X. spare[0] is free before and afterwards; spare[1] is free before, and after the next barrier. */
INLINE square_share square_product(const shared_square *m, square_share x, shared_square spare[2])
{
    const int row = warp_index() / 4 * 16 + lane_index() / 4;
    const int left = warp_index() % 4 * 8;
    const int t = lane_index() % 4;
    write_square(&spare[0], x);
    block_barrier();
    scalar sums[] = {zero(), zero(), zero(), zero()};
    UNROLL
    for (int k = 0; k < WARP; k += 8) {
        const scalar a[] = {m->at[row][k + t], m->at[row + 8][k + t], m->at[row][k + t + 4],
                            m->at[row + 8][k + t + 4]};
        const scalar b[] = {spare[0].at[k + t][left + lane_index() / 4],
                            spare[0].at[k + t + 4][left + lane_index() / 4]};
        multiply_scalars(sums, a, b);
    }
    UNROLL
    for (int e = 0; e < 4; e++)
        spare[1].at[row + e / 2 * 8][left + 2 * t + e % 2] = sums[e];
    block_barrier();
    UNROLL
    for (int i = 0; i < SHARE; i++)
        x.at[i] = spare[1].at[row_of_share(i)][lane_index()];
    return x;
}
