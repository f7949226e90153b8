/* A piece is WARP × WARP entries of a matrix in shared memory, which one warp works on. For products the warp
 * holds it in registers as the matrix units do, and otherwise with a row in each lane. */
#pragma once

#include "gpu/stages/square.h"
#include "gpu/stages/tile_products.h"
#include "math/long_sum.h"

enum { PIECE_PITCH = WARP + 4, PIECE_SUMS = WARP };

typedef struct {
    alignas(PACK_BYTES) scalar at[WARP][PIECE_PITCH];
} piece;

INLINE tile as_tile(piece *p)
{
    const tile s = {&p->at[0][0], PIECE_PITCH, 1};
    return s;
}

INLINE pack pack_at(const piece *p, int i, int j)
{
    return *(const pack *)&p->at[i][j];
}

INLINE void read_row(scalar x[WARP], const piece *p)
{
    UNROLL
    for (int c = 0; c < WARP; c++)
        x[c] = pack_at(p, lane_index(), c & -PACK).at[c % PACK];
}

INLINE void write_row(piece *p, const scalar x[WARP], real factor)
{
    UNROLL
    for (int c = 0; c < WARP; c += PACK) {
        pack packed;
        UNROLL
        for (int k = 0; k < PACK; k++)
            packed.at[k] = scale(factor, x[c + k]);
        *(pack *)&p->at[lane_index()][c] = packed;
    }
}

/* Where a lane's sum number e lies. In single precision any order of the lanes would do, and in this one,
 * shared memory serves two with one read. */
INLINE int row_of_sum(int e)
{
    const int lane = lane_index();
    return e / 16 * 16 + e / 2 % 2 * 8 + (IS_DOUBLE ? lane / 4 : lane / 8 * 2 + lane / 2 % 2);
}

INLINE int column_of_sum(int e)
{
    const int lane = lane_index();
    return e / 4 % 4 * 8 + 2 * (IS_DOUBLE ? lane % 4 : lane / 4 % 2 * 2 + lane % 2) + e % 2;
}

/* While a bank is open, it has the totals of a lane's sums (math/long_sum.h). It is volatile to keep it out
 * of the registers. */
typedef struct {
    volatile real at[PIECE_SUMS][1 + IS_COMPLEX];
} bank;

INLINE scalar balance(const bank *totals, int e)
{
    return make_scalar(totals->at[e][0], IS_COMPLEX ? totals->at[e][IS_COMPLEX] : 0);
}

INLINE void deposit_sums(bank *totals, scalar sums[PIECE_SUMS], bool is_open)
{
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++) {
        scalar total = is_open ? balance(totals, e) : zero();
        carry_over(&total, &sums[e]);
        totals->at[e][0] = real_part(total);
        if (IS_COMPLEX)
            totals->at[e][IS_COMPLEX] = imaginary_part(total);
    }
}

INLINE void withdraw_sums(const bank *totals, scalar sums[PIECE_SUMS])
{
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++)
        sums[e] = add(balance(totals, e), sums[e]);
}

enum { GROUP = 8 }; /* terms */

/* Adds to the sums a group of the terms of X Yᴴ, from `done` on. Single precision stays off the matrix units:
 * their 22 bits would show where the terms cancel. */
INLINE void add_group(scalar sums[PIECE_SUMS], const piece *x, const piece *y, int done, bool sums_first)
{
#if IS_DOUBLE
    const int k = done + lane_index() % 4;
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e += 4) {
        const int row = row_of_sum(e);
        const scalar *line = y->at[e % 16 * 2 + lane_index() / 4];
        const scalar a[] = {x->at[row][k], x->at[row + 8][k], x->at[row][k + 4], x->at[row + 8][k + 4]};
        const scalar b[] = {conjugate(line[k]), conjugate(line[k + 4])};
        scalar part[] = {zero(), zero(), zero(), zero()};
        multiply_scalars(sums_first ? part : sums + e, a, b);
        UNROLL
        for (int i = 0; sums_first && i < 4; i++)
            sums[e + i] = add(sums[e + i], part[i]);
    }
#else
    scalar part[PIECE_SUMS];
    UNROLL
    for (int at = 0; at < GROUP * PIECE_SUMS; at++) {
        const int e = at % PIECE_SUMS;
        const int k = at / PIECE_SUMS;
        const scalar of_x = pack_at(x, row_of_sum(e), done + (k & -PACK)).at[k % PACK];
        const scalar of_y = conjugate(pack_at(y, column_of_sum(e), done + (k & -PACK)).at[k % PACK]);
        part[e] =
            sums_first && k == 0 ? mul(of_x, of_y) : add_product(k == 0 ? sums[e] : part[e], of_x, of_y);
    }
    UNROLL
    for (int e = 0; e < PIECE_SUMS; e++)
        sums[e] = sums_first ? add(sums[e], part[e]) : part[e];
#endif
}
