/* A warp makes a bundle (bundle.h) from the chase's reflectors, in double precision for every type:
 * T⁻¹ is diag(1 / γ) plus the part of VᴴV above the diagonal, and T⁻¹ Y = -Vᴴ. As γ comes from V as it is
 * stored, the bundle is unitary but for the rounding of Y. */
#pragma once

#include "gpu/stages/bundle.h"

enum { BUNDLE_ROWS = BUNDLE_TILES * BUNDLE };

typedef struct {
    double lines[PARTS][BUNDLE][BUNDLE_ROWS + 4]; /* Vᵀ, and then Y */
    double upper[PARTS][BUNDLE][BUNDLE];          /* VᴴV, and then γ on the diagonal */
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

/* The rows go upwards, so that a norm's largest term comes last. */
INLINE void find_inverse_of_t(bundle_memory *m)
{
    const int g = lane_index() / 4;
    double sums[PARTS][8] = {{0}};
    UNROLL_BY(1)
    for (int top = BUNDLE_ROWS - 8 + lane_index() % 4; top >= 0; top -= 8) {
        UNROLL
        for (int at = 0; at < 2 * PARTS * PARTS; at++) {
            const int i = at / 2 % PARTS;
            const int j = at / 2 / PARTS;
            const double sign = i > j ? -1 : 1;
            const double a[] = {m->lines[i][g][top], m->lines[i][g + 8][top], m->lines[i][g][top + 4],
                                m->lines[i][g + 8][top + 4]};
            const double b[] = {sign * m->lines[j][g + at % 2 * 8][top],
                                sign * m->lines[j][g + at % 2 * 8][top + 4]};
            multiply_doubles(&sums[i ^ j][at % 2 ? 4 : 0], a, b);
        }
    }
    UNROLL
    for (int at = 0; at < 8 * PARTS; at++)
        m->upper[at / 8][entry_row(at % 8)][entry_column(at % 8)] = sums[at / 8][at % 8];
    warp_barrier();

    const int j = lane_index();
    if (j < BUNDLE) {
        const double re = m->lines[0][j][j];
        const double im = IS_COMPLEX ? m->lines[PARTS - 1][j][j] : 0;
        const double slope = IS_COMPLEX && re != 0 ? im / re : 0;
        const double gamma = re == 0 ? 0 : 2 / (m->upper[0][j][j] * (1 + slope * slope));
        m->upper[PARTS - 1][j][j] = gamma * slope;
        m->upper[0][j][j] = gamma;
    }
    warp_barrier();
}

/* A column of Y in each lane. */
INLINE void solve_for_y(bundle_memory *m)
{
    UNROLL_BY(1)
    for (int i = lane_index(); i < BUNDLE_ROWS; i += WARP) {
        double re[BUNDLE];
        double im[BUNDLE];
        UNROLL
        for (int j = BUNDLE - 1; j >= 0; j--) {
            double sum_re = -m->lines[0][j][i];
            double sum_im = m->lines[PARTS - 1][j][i];
            UNROLL
            for (int k = BUNDLE - 1; k > j; k--) {
                sum_re -= m->upper[0][j][k] * re[k];
                if (IS_COMPLEX) {
                    sum_re += m->upper[PARTS - 1][j][k] * im[k];
                    sum_im -= m->upper[0][j][k] * im[k] + m->upper[PARTS - 1][j][k] * re[k];
                }
            }
            re[j] = m->upper[0][j][j] * sum_re - (IS_COMPLEX ? m->upper[PARTS - 1][j][j] * sum_im : 0);
            im[j] = m->upper[0][j][j] * sum_im + m->upper[PARTS - 1][j][j] * sum_re;
            m->lines[PARTS - 1][j][i] = im[j];
            m->lines[0][j][i] = re[j];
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
    find_inverse_of_t(m);
    solve_for_y(m);
    store_y(b, m, 1);
    if (!IS_DOUBLE)
        store_y(b, m, 1 + measure_shortfall(b, seed));
}
