/* A warp makes a bundle (bundle.h) from the chase's reflectors, in double precision for every type:
 * T⁻¹ is diag(1 / γ) plus the part of VᴴV above the diagonal, and T⁻¹ Y = -Vᴴ. As γ comes from V as it is
 * stored, the bundle is unitary but for the rounding of Y. To get near that for the double types, the
 * steps that would lose most are compensated. */
#pragma once

#include "gpu/stages/bundle.h"

enum { BUNDLE_ROWS = BUNDLE_TILES * BUNDLE };

typedef struct {
    double re, im;
} wide;

typedef struct {
    double real_high, real_low, imaginary; /* 1 / γ */
    wide gamma;
} pivot;

typedef struct {
    double lines[PARTS][BUNDLE][BUNDLE_ROWS + 4]; /* Vᵀ, and then Y */
    double gram[PARTS][BUNDLE][BUNDLE];           /* VᴴV */
    pivot pivots[BUNDLE];
} bundle_memory;

/* `count` reflectors exist. Each is scaled to have the real part of its head in [1, 2), and that is at least
 * as large as any other part. */
INLINE void gather_reflectors(bundle_memory *m, const scalar *reflectors, int count)
{
    UNROLL_BY(4)
    for (int j = 0; j < BUNDLE; j++) {
        const scalar *u = reflectors + (ptrdiff_t)j * WIDTH;
        const real head = j < count ? real_part(u[0]) : 0;
        const real factor = head == 0 ? 0 : scaling_for(real_magnitude(head)).apply;
        UNROLL
        for (int i = lane_index(); i < BUNDLE_ROWS; i += WARP) {
            const scalar x = j < count && i >= j && i < j + WIDTH ? scale(factor, u[i - j]) : zero();
            m->lines[0][j][i] = (double)real_part(x);
            if (IS_COMPLEX)
                m->lines[PARTS - 1][j][i] = (double)imaginary_part(x);
        }
    }
    warp_barrier();
}

/* Leaves V as it is stored. */
INLINE void store_v(bundle *b, bundle_memory *m)
{
    UNROLL_BY(1)
    for (int at = 0; at < BUNDLE_TILES * PARTS; at++) {
        double *entries[8];
        real_tile x;
        UNROLL
        for (int e = 0; e < 8; e++) {
            entries[e] = &m->lines[at % PARTS][factor_row(e)][at / PARTS * BUNDLE + factor_column(e)];
            x.at[e] = (real)*entries[e] * V_SCALE;
        }
        const operand stored = operand_of(x);
        write_operand(&b->v[at / PARTS][at % PARTS], stored);
        x = value_of(stored);
        UNROLL
        for (int e = 0; e < 8; e++)
            *entries[e] = (double)(x.at[e] * (1 / V_SCALE));
    }
    warp_barrier();
}

/* An entry of V on so coarse a grid that sums of products are exact, or the rest of it. */
INLINE double cut_entry(double x, bool is_rest)
{
    const double coarse = IS_DOUBLE ? (x + 0x1.8p31) - 0x1.8p31 : x;
    return is_rest ? x - coarse : coarse;
}

INLINE void multiply_gram(bundle_memory *m)
{
    enum { TERMS = IS_DOUBLE ? 4 : 1 };
    const int g = lane_index() / 4;
    double sums[2][PARTS][8] = {};
    UNROLL_BY(1)
    for (int top = lane_index() % 4; top < BUNDLE_ROWS; top += 8) {
        UNROLL
        for (int at = 0; at < TERMS * PARTS * PARTS; at++) {
            const int i = at % PARTS;
            const int j = at / PARTS % PARTS;
            const int term = at / PARTS / PARTS;
            double a[4];
            double b[4];
            UNROLL
            for (int e = 0; e < 4; e++) {
                a[e] = cut_entry(m->lines[i][g + e % 2 * 8][top + e / 2 * 4], term & 1);
                b[e] = cut_entry(m->lines[j][g + e / 2 * 8][top + e % 2 * 4], term & 2) * (i > j ? -1 : 1);
            }
            multiply_doubles(sums[term > 0][i ^ j], a, b);
            multiply_doubles(sums[term > 0][i ^ j] + 4, a, b + 2);
        }
    }
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++) {
        const double coarse = sums[0][at / 8][at % 8];
        const double rest = sums[1][at / 8][at % 8];
        const int i = entry_row(at % 8);
        const int j = entry_column(at % 8);
        m->gram[at / 8][i][j] = coarse + rest;
        if (at < 8 && i == j)
            m->pivots[j].real_low = (coarse - (coarse + rest) + rest) / 2;
    }
    warp_barrier();
}

INLINE void find_pivots(bundle_memory *m)
{
    const int j = lane_index();
    if (j < BUNDLE) {
        const double head = m->lines[0][j][j];
        const double slope = IS_COMPLEX && head != 0 ? m->lines[PARTS - 1][j][j] / head : 0;
        pivot *p = &m->pivots[j];
        p->real_high = m->gram[0][j][j] / 2;
        p->imaginary = -slope * p->real_high;
        p->gamma.re = head == 0 ? 0 : 1 / (p->real_high * (1 + slope * slope));
        p->gamma.im = p->gamma.re * slope;
    }
    warp_barrier();
}

/* z + x y */
INLINE wide add_wide_product(wide z, wide x, wide y)
{
    const wide sum = {fma(x.re, y.re, z.re), fma(x.re, y.im, z.im)};
    const wide whole = {fma(-x.im, y.im, sum.re), fma(x.im, y.re, sum.im)};
    return IS_COMPLEX ? whole : sum;
}

/* -γ (first + rest) */
INLINE wide divide_by_pivot(const pivot *p, wide first, wide rest)
{
    const wide none = {0, 0};
    const wide minus_gamma = {-p->gamma.re, -p->gamma.im};
    const wide sum = {first.re + rest.re, first.im + rest.im};
    const wide y = add_wide_product(none, minus_gamma, sum);
    if (!IS_DOUBLE)
        return y;
    const wide high = {p->real_high, p->imaginary};
    wide error = add_wide_product(first, high, y);
    error.re = fma(p->real_low, y.re, error.re + rest.re);
    error.im = fma(p->real_low, y.im, error.im + rest.im);
    return add_wide_product(y, minus_gamma, error);
}

/* A column of Y in each lane. */
INLINE void solve_for_y(bundle_memory *m)
{
    UNROLL_BY(1)
    for (int i = lane_index(); i < BUNDLE_ROWS; i += WARP) {
        wide y[BUNDLE];
        UNROLL
        for (int j = BUNDLE - 1; j >= 0; j--) {
            const wide of_v = {m->lines[0][j][i], -m->lines[PARTS - 1][j][i]};
            wide sum = {0, 0};
            UNROLL
            for (int k = BUNDLE - 1; k > j; k--) {
                const wide upper = {m->gram[0][j][k], m->gram[PARTS - 1][j][k]};
                sum = add_wide_product(sum, upper, y[k]);
            }
            y[j] = divide_by_pivot(&m->pivots[j], of_v, sum);
            m->lines[PARTS - 1][j][i] = y[j].im;
            m->lines[0][j][i] = y[j].re;
        }
    }
    warp_barrier();
}

/* Stores Y times the factor, with one rounding. */
INLINE void store_y(bundle *b, const bundle_memory *m, double factor)
{
    UNROLL_BY(1)
    for (int at = 0; at < BUNDLE_TILES * PARTS; at++) {
        double exact[8];
        real_tile x;
        UNROLL
        for (int e = 0; e < 8; e++) {
            exact[e] = m->lines[at % PARTS][factor_column(e)][at / PARTS * BUNDLE + factor_row(e)] * factor *
                       (double)Y_SCALE;
            x.at[e] = (real)exact[e];
        }
        operand stored = operand_of(x);
#if !IS_DOUBLE
        UNROLL
        for (int i = 0; i < 4; i++)
            stored.low[i] = to_halves((float)(exact[i + i] - (double)from_halves(stored.high[i], 0)),
                                      (float)(exact[i + i + 1] - (double)from_halves(stored.high[i], 1)));
#endif
        write_operand(&b->y[at / PARTS][at % PARTS], stored);
    }
}

INLINE double sum_over_warp(double x)
{
    return (double)team_sum(whole_warp(), (real)x);
}

/* Numbers that stand for the entries of a vector: all bits random, and roughly normal. */
INLINE real draw_entry(uint32_t *state)
{
    real sum = 0;
    UNROLL
    for (int i = 0; i < 3; i++) {
        *state = *state * 747796405U + 2891336453U;
        sum += (real)(int32_t)(*state ^ *state >> 15);
    }
    return sum * REAL(0x1p-37) * X_SCALE;
}

/* The matrix units cut off sums of halves, so every bundle would change X by about ε too little, and a row
 * meets n / 16 bundles or more. How much is lost depends on the GPU and on V, so it is measured: a change Δ
 * that is short by the fraction δ takes δ ‖Δ‖² from the squared norm. Returns δ. */
INLINE double measure_shortfall(const bundle *b, uint32_t seed)
{
    uint32_t state = (seed * WARP + (uint32_t)lane_index()) * 2654435761U;
    state ^= state >> 16;
    tile before[BUNDLE_TILES];
    tile after[BUNDLE_TILES];
    UNROLL
    for (int at = 0; at < BUNDLE_TILES * PARTS * 8; at++)
        after[at / 8 / PARTS].parts[at / 8 % PARTS].at[at % 8] =
            before[at / 8 / PARTS].parts[at / 8 % PARTS].at[at % 8] = draw_entry(&state);
    apply_bundle(b, after);
    double loss = 0;
    double change = 0;
    UNROLL
    for (int at = 0; at < BUNDLE_TILES * PARTS * 8; at++) {
        const double x = (double)before[at / 8 / PARTS].parts[at / 8 % PARTS].at[at % 8];
        const double y = (double)after[at / 8 / PARTS].parts[at / 8 % PARTS].at[at % 8];
        loss += (x - y) * (x + y);
        change += (x - y) * (x - y);
    }
    change = sum_over_warp(change);
    loss = sum_over_warp(loss);
    return change > 0 ? loss / change : 0;
}

INLINE void make_bundle(bundle *b, const scalar *reflectors, int count, uint32_t seed, bundle_memory *m)
{
    gather_reflectors(m, reflectors, count);
    store_v(b, m);
    multiply_gram(m);
    find_pivots(m);
    solve_for_y(m);
    store_y(b, m, 1);
    if (!IS_DOUBLE)
        store_y(b, m, 1 + measure_shortfall(b, seed));
}
