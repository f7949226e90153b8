/* A bundle of 16 reflectors of the chase (chase_launchers.h) is I + V Y, with Y = -T Vᴴ. A warp applies it to
 * 16 columns in its registers by two products on the matrix units: Z = Y X and X += V Z. It works on the
 * transposes, as the unit's sums then lie as its next first factor must.
 *
 * In single precision a number is the sum of two halves. Constants scale it to their range, as no entry of X
 * is above 1, none of Y or Z above 2, and none of V above 4. */
#pragma once

#include "gpu/chase_launchers.h"
#include "gpu/stages/block.h"
#include "matrix_units.h"

enum { WIDTH = SIZE_CLASS, BUNDLE_TILES = WIDTH / BUNDLE + 1, PARTS = 1 + IS_COMPLEX };

#define X_SCALE REAL(IS_DOUBLE ? 1 : 0x1p9)
#define Y_SCALE REAL(IS_DOUBLE ? 1 : 0x1p5)
#define V_SCALE REAL(IS_DOUBLE ? 1 : 0x1p13)

/* A lane's part of 16 × 16 reals. */
typedef struct {
    real at[8];
} real_tile;

/* Where entry e lies in a first factor or a product. */
INLINE int entry_row(int e)
{
    return lane_index() / 4 + (e & 2) * 4;
}

INLINE int entry_column(int e)
{
    return lane_index() % 4 * 2 + (e & 1) + (e & 4) * 2;
}

/* And in a second factor. */
INLINE int factor_row(int e)
{
    return entry_column(e % 2 + (e & 2) * 2);
}

INLINE int factor_column(int e)
{
    return entry_row(e / 4 * 2);
}

/* Real and imaginary parts. */
typedef struct {
    real_tile parts[PARTS];
} tile;

/* The quarter of a second factor that is known to be zero, as half the number of its first entry. */
typedef enum { BOTTOM_LEFT = 1, TOP_RIGHT = 2, NO_QUARTER = 4 } quarter;

#if IS_DOUBLE

typedef real_tile operand;

INLINE operand operand_of(real_tile x)
{
    return x;
}

INLINE real_tile value_of(operand x)
{
    return x;
}

INLINE operand negated(operand x)
{
    UNROLL
    for (int e = 0; e < 8; e++)
        x.at[e] = -x.at[e];
    return x;
}

/* A round takes half of the terms. */
enum { ROUNDS = 2 };

/* The unit wants its terms in another order, but that is the same for both factors. */
INLINE void add_real_product(real_tile *sums, operand a, operand b, int round, quarter zeros)
{
    const real *of_a = &a.at[round ? 4 : 0];
    const real terms[] = {of_a[0], of_a[2], of_a[1], of_a[3]};
    UNROLL
    for (int i = round; i < 4; i += 2)
        if (i != (int)zeros)
            multiply_doubles(&sums->at[i & 2 ? 4 : 0], terms, &b.at[i + i]);
}

#else

typedef struct {
    uint32_t high[4], low[4];
} operand;

INLINE operand operand_of(real_tile x)
{
    operand halves;
    UNROLL
    for (int e = 0; e < 8; e += 2) {
        const uint32_t high = to_halves(x.at[e], x.at[e + 1]);
        halves.high[e / 2] = high;
        halves.low[e / 2] = to_halves(x.at[e] - from_halves(high, 0), x.at[e + 1] - from_halves(high, 1));
    }
    return halves;
}

INLINE real_tile value_of(operand x)
{
    real_tile sums;
    UNROLL
    for (int e = 0; e < 8; e++)
        sums.at[e] = from_halves(x.high[e / 2], e % 2) + from_halves(x.low[e / 2], e % 2);
    return sums;
}

INLINE operand negated(operand x)
{
    const uint32_t signs = 0x80008000;
    UNROLL
    for (int i = 0; i < 4; i++) {
        x.high[i] ^= signs;
        x.low[i] ^= signs;
    }
    return x;
}

/* The two with a low half come first. */
enum { ROUNDS = 3 };

INLINE void add_real_product(real_tile *sums, operand a, operand b, int round, quarter)
{
    UNROLL
    for (int i = 0; i < 4; i += 2)
        multiply_halves(&sums->at[i + i], round == 1 ? a.low : a.high, &(round == 0 ? b.low : b.high)[i]);
}

#endif

/* An operand in memory, with the lanes' packs side by side. */
typedef struct {
    pack packs[sizeof(operand) / PACK_BYTES][WARP];
} stored_operand;

/* Yᵀ has a row for each of X's, and Vᵀ a column. */
typedef struct {
    stored_operand y[BUNDLE_TILES][PARTS], v[BUNDLE_TILES][PARTS];
} bundle;

INLINE operand read_operand(const stored_operand *from)
{
    pack packs[COUNT(from->packs)];
    UNROLL
    for (int i = 0; i < COUNT(packs); i++)
        packs[i] = from->packs[i][lane_index()];
    operand x;
    memcpy(&x, packs, sizeof x);
    return x;
}

INLINE void write_operand(stored_operand *to, operand x)
{
    pack packs[COUNT(to->packs)];
    memcpy(packs, &x, sizeof x);
    UNROLL
    for (int i = 0; i < COUNT(packs); i++)
        to->packs[i][lane_index()] = packs[i];
}

INLINE tile no_tile(void)
{
    tile x;
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++)
        x.parts[at / 8].at[at % 8] = 0;
    return x;
}

/* All rounds but the last go to `early`, which may be `sums`. */
INLINE void add_tile_product(tile *sums, tile *early, const operand a[PARTS],
                             const stored_operand stored[PARTS], quarter zeros)
{
    operand b[PARTS];
    UNROLL
    for (int j = 0; j < PARTS; j++)
        b[j] = read_operand(&stored[j]);
    UNROLL
    for (int at = 0; at < ROUNDS * PARTS * PARTS; at++) {
        const int i = at % PARTS;
        const int j = at / PARTS % PARTS;
        const int round = at / PARTS / PARTS;
        add_real_product(&(round < ROUNDS - 1 ? early : sums)->parts[i ^ j], i & j ? negated(a[i]) : a[i],
                         b[j], round, zeros);
    }
}

/* y + factor x */
INLINE tile plus_tile(tile y, real factor, tile x)
{
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++)
        y.parts[at / 8].at[at % 8] = fused(factor, x.parts[at / 8].at[at % 8], y.parts[at / 8].at[at % 8]);
    return y;
}

INLINE void take_as_factor(operand factor[PARTS], tile x)
{
    UNROLL
    for (int part = 0; part < PARTS; part++)
        factor[part] = operand_of(x.parts[part]);
}

/* x is Xᵀ times X_SCALE, in BUNDLE_TILES tiles. The unit cuts sums of halves off, so it adds up the large
 * terms of only one tile, and never adds to X itself. */
INLINE void apply_bundle(const bundle *b, tile *x)
{
    enum { LAST = BUNDLE_TILES - 1 };
    tile z = no_tile();
    tile early = no_tile();
    operand factor[PARTS];
    UNROLL
    for (int i = LAST; i >= 0; i--) {
        const bool is_direct = IS_DOUBLE || i == LAST;
        tile part = no_tile();
        take_as_factor(factor, x[i]);
        add_tile_product(is_direct ? &z
                         : i == 0  ? &early
                                   : &part,
                         &early, factor, b->y[i], i == 0 ? TOP_RIGHT : NO_QUARTER);
        if (!is_direct && i > 0)
            z = plus_tile(z, 1, part);
    }
    take_as_factor(factor, plus_tile(z, 1, early));
    UNROLL
    for (int i = LAST; i >= 0; i--) {
        tile sums = IS_DOUBLE ? x[i] : no_tile();
        add_tile_product(&sums, &sums, factor, b->v[i],
                         i == 0      ? BOTTOM_LEFT
                         : i == LAST ? TOP_RIGHT
                                     : NO_QUARTER);
        x[i] = IS_DOUBLE ? sums : plus_tile(x[i], 1 / (Y_SCALE * V_SCALE), sums);
    }
}
