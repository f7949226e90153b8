/* A bundle of 16 reflectors of the chase (chase_launchers.h) is I + V Y, with Y = -T Vᴴ. A warp applies it to
 * 16 columns in its registers by two products on the matrix units: Z = Y X and X += V Z. It works on the
 * transposes, as the unit's sums then lie as its next first factor must.
 *
 * In single precision a number is the sum of two halves, and is scaled to their range by a constant: no entry
 * of X, V, Y or Z is above 4. */
#pragma once

#include "gpu/chase_launchers.h"
#include "gpu/stages/block.h"
#include "matrix_units.h"

enum { WIDTH = CHASE_WIDTH(TYPE), BUNDLE_TILES = WIDTH / BUNDLE + 1, PARTS = 1 + IS_COMPLEX };

#define HALF_SCALE REAL(IS_DOUBLE ? 1 : 0x1p13)

/* A lane's part of 16 × 16 reals. Entry e is in row entry_row(e) and column entry_column(e) of a first factor
 * or a product, and the other way round in a second factor. */
typedef struct {
    real at[8];
} real_tile;

INLINE int entry_row(int e)
{
    return lane_index() / 4 + (e & 2) * 4;
}

INLINE int entry_column(int e)
{
    return lane_index() % 4 * 2 + (e & 1) + (e & 4) * 2;
}

/* Real and imaginary parts. */
typedef struct {
    real_tile parts[PARTS];
} tile;

/* The quarter of a second factor that is known to be zero. */
typedef enum { FIRST_TERMS_OF_LAST_SUMS = 1, LAST_TERMS_OF_FIRST_SUMS = 2, NO_QUARTER } quarter;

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

/* The unit wants its terms in another order, but that is the same for both factors. */
INLINE void add_real_product(real_tile *sums, real_tile *small, operand a, operand b, quarter zeros)
{
    (void)small;
    UNROLL
    for (int i = 0; i < 4; i++) {
        const real *of_a = &a.at[i & 2 ? 4 : 0];
        const real terms[] = {of_a[0], of_a[2], of_a[1], of_a[3]};
        if (i != (int)zeros || zeros == NO_QUARTER)
            multiply_doubles(&sums->at[i & 1 ? 4 : 0], terms, &b.at[i + i]);
    }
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

/* The terms with a low half go to `small`, first. It may be `sums`. */
INLINE void add_real_product(real_tile *sums, real_tile *small, operand a, operand b, quarter zeros)
{
    (void)zeros;
    UNROLL
    for (int i = 0; i < 6; i++) {
        const uint32_t *of_b = i / 2 == 0 ? b.low : b.high;
        const uint32_t terms[] = {of_b[i % 2], of_b[i % 2 + 2]};
        multiply_halves(&(i < 4 ? small : sums)->at[i % 2 ? 4 : 0], i / 2 == 1 ? a.low : a.high, terms);
    }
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

INLINE void add_tile_product(tile *sums, tile *small, const operand a[PARTS], const stored_operand b[PARTS],
                             quarter zeros)
{
    UNROLL
    for (int j = 0; j < PARTS; j++) {
        const operand of_b = read_operand(&b[j]);
        UNROLL
        for (int i = 0; i < PARTS; i++)
            add_real_product(&sums->parts[i ^ j], &small->parts[i ^ j], i & j ? negated(a[i]) : a[i], of_b,
                             zeros);
    }
}

/* x is Xᵀ times HALF_SCALE, in BUNDLE_TILES tiles. */
INLINE void apply_bundle(const bundle *b, tile *x)
{
    tile z = no_tile();
    tile small = no_tile();
    operand factor[PARTS];
    UNROLL
    for (int i = 0; i < BUNDLE_TILES; i++) {
        UNROLL
        for (int part = 0; part < PARTS; part++)
            factor[part] = operand_of(x[i].parts[part]);
        tile part = IS_DOUBLE || i == 0 ? z : no_tile();
        add_tile_product(&part, &small, factor, b->y[i], i == 0 ? FIRST_TERMS_OF_LAST_SUMS : NO_QUARTER);
        UNROLL
        for (int at = 0; at < 8 * PARTS; at++) {
            real *sum = &z.parts[at / 8].at[at % 8];
            *sum = IS_DOUBLE || i == 0 ? part.parts[at / 8].at[at % 8] : *sum + part.parts[at / 8].at[at % 8];
        }
    }
    UNROLL
    for (int part = 0; part < PARTS; part++) {
        UNROLL
        for (int e = 0; e < 8 && !IS_DOUBLE; e++)
            z.parts[part].at[e] = (z.parts[part].at[e] + small.parts[part].at[e]) * (1 / HALF_SCALE);
        factor[part] = operand_of(z.parts[part]);
    }

    /* Sums of halves are cut off, which must not happen to X itself. */
    UNROLL
    for (int i = 0; i < BUNDLE_TILES; i++) {
        const quarter zeros = i == 0                  ? LAST_TERMS_OF_FIRST_SUMS
                              : i == BUNDLE_TILES - 1 ? FIRST_TERMS_OF_LAST_SUMS
                                                      : NO_QUARTER;
        tile change = IS_DOUBLE ? x[i] : no_tile();
        add_tile_product(&change, &change, factor, b->v[i], zeros);
        UNROLL
        for (int at = 0; at < 8 * PARTS; at++) {
            real *entry = &x[i].parts[at / 8].at[at % 8];
            const real sum = change.parts[at / 8].at[at % 8];
            *entry = IS_DOUBLE ? sum : fused(sum, 1 / HALF_SCALE, *entry);
        }
    }
}
