/* A block finds Householder's reflectors for up to WARP columns P from two squares alone: G = Pᴴ P, and the
 * top rows X of P.
 *
 * R is G's Cholesky factor, with the signs that Householder would choose, and the reflectors are the lower
 * factor in P - [R; 0] = V U. Both eliminations run side by side, and leave inverses where their columns
 * were.
 *
 * Rounding errors in G reach reflector j magnified by ‖D R⁻¹ e_j‖², where D has the columns' norms. The
 * elimination stops before that exceeds MAGNIFICATION, so the reflectors are as good as any. The first always
 * passes, and the columns that are left need a new G. */
#pragma once

#include "gpu/stages/tile_products.h"
#include "math/reflector.h"

enum { MAGNIFICATION = 8 };

/* Rows and columns before `first` are zeros throughout. "Taken" are those from there to before `end`. */
typedef struct {
    /* G. Then the taken rows have R above the diagonal, and R⁻ᴴ elsewhere. */
    square_share g;
    /* X. Then the taken columns have -B⁻¹ in the taken rows and -X B⁻¹ below, for B = X - R. */
    square_share z;
    square_share k; /* U⁻¹, and V below the diagonal */
    real beta;      /* of the lane's column: R's diagonal entry */
    scalar gamma;
    int first, end;
    bool has_reflectors; /* or else the taken columns are negligible, and count as zeros */
} elimination;

typedef struct {
    real squares[WARP];
    struct {
        alignas(PACK_BYTES) scalar g[WARP];
        scalar z[WARP];
    } pivots[2];
} elimination_memory;

INLINE elimination start_elimination(square_share g, square_share x, int first)
{
    const elimination e = {g, x, {{zero(), zero(), zero(), zero()}}, 0, zero(), first, first, false};
    return e;
}

/* The squared norm of the lane's column. */
INLINE real column_square(const elimination *e, elimination_memory *memory)
{
    UNROLL
    for (int i = 0; i < SHARE; i++)
        if (row_of_share(i) == lane_index())
            memory->squares[lane_index()] = real_part(e->g.at[i]);
    block_barrier();
    return memory->squares[lane_index()];
}

/* Whether the lanes' terms add up to MAGNIFICATION at most. An overflow counts as more. */
INLINE bool is_tolerable(real term)
{
    enum { UNITS = 256 };
    const float bounded = fminf((float)term, 2 * MAGNIFICATION);
    return warp_sum_word((uint32_t)(UNITS * bounded)) <= UNITS * MAGNIFICATION;
}

/* Step j, whose row is number `own` of a share. Returns false, with nothing changed, if it is not safe. */
INLINE bool take_column(elimination *e, elimination_memory *memory, real square_of_lane, int j, int own)
{
    const int lane = lane_index();
    const bool has_pivots = warp_index() == j / SHARE;
    scalar *g_row = memory->pivots[own & 1].g;
    scalar *z_row = memory->pivots[own & 1].z;
    if (has_pivots) {
        g_row[lane] = e->g.at[own];
        z_row[lane] = e->z.at[own];
    }
    square_share z_column;
    UNROLL
    for (int i = 0; i < SHARE; i++)
        z_column.at[i] = from_lane(e->z.at[i], j, WARP);
    block_barrier();

    const real pivot = real_part(g_row[j]);
    const scalar alpha = z_row[j];
    const scalar f = choose(lane == j, from_real(1), g_row[lane]);
    const scalar z = choose(lane == j, from_real(1), z_row[lane]);
    const square_share g_column = ((const square_share *)g_row)[warp_index()];
    const real safe_pivot = larger(pivot, NEGLIGIBLE_SQUARE);
    const real over_beta = -with_sign_of(inverse_root(safe_pivot), real_part(alpha));
    const real beta = -with_sign_of(root(safe_pivot), real_part(alpha));
    const scalar head = add(alpha, from_real(-beta));
    const scalar r = scale(over_beta, f);
    const scalar weight = mul(inverse(head), choose(lane > j, add(z, negate(r)), z));
    const scalar ratio = scale(over_beta, r);
    const bool is_safe = is_tolerable(lane <= j ? abs2(r) * square_of_lane : 0) & (pivot == safe_pivot);
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        const bool is_pivot = has_pivots && i == own;
        const scalar g_below =
            subtract_product(choose(lane == j, zero(), e->g.at[i]), conjugate(g_column.at[i]), ratio);
        const scalar z_other =
            subtract_product(choose(lane == j, zero(), e->z.at[i]), z_column.at[i], weight);
        e->g.at[i] = choose(is_safe && row_of_share(i) >= j, choose(is_pivot, r, g_below), e->g.at[i]);
        e->z.at[i] = choose(is_safe, choose(is_pivot, negate(weight), z_other), e->z.at[i]);
        e->k.at[i] = choose(lane == j, negate(e->z.at[i]), e->k.at[i]);
    }
    e->beta = choose_real(lane == j, beta, e->beta);
    e->gamma = choose(lane == j, scale(-over_beta, head), e->gamma);
    return is_safe;
}

/* Takes at least one column, and none from `limit` on. */
INLINE void eliminate(elimination *e, elimination_memory *memory, int limit)
{
    const real square_of_lane = column_square(e, memory);
    const uint32_t negligible = warp_ballot(square_of_lane < NEGLIGIBLE_SQUARE && lane_index() < limit);
    e->end = e->first + trailing_zeros(~(negligible >> e->first));
    e->has_reflectors = e->end == e->first;
    if (!e->has_reflectors) {
        e->g = e->z;
        return;
    }

    UNROLL_BY(1)
    for (int top = e->first & -SHARE; top < limit; top += SHARE) {
        UNROLL
        for (int i = 0; i < SHARE; i++) {
            if (top + i < e->first)
                continue;
            if (top + i >= limit || !take_column(e, memory, square_of_lane, top + i, i))
                return;
            e->end++;
        }
    }
}

/* R⁻ᴴ, where the first column was taken. */
INLINE square_share inverse_of_r(const elimination *e)
{
    square_share lower;
    UNROLL
    for (int i = 0; i < SHARE; i++)
        lower.at[i] = choose(row_of_share(i) < e->end && lane_index() <= row_of_share(i), e->g.at[i], zero());
    return lower;
}

/* -Tᴴ, for reflectors whose product is I - V T Vᴴ, from G = Vᴴ V and the lane's γ. Row j is
 * conj(γ_j) (-e_j - Σ G_ji row i) over i < j. */
INLINE square_share minus_adjoint_of_t(square_share g, scalar gamma, elimination_memory *memory)
{
    square_share t;
    UNROLL
    for (int i = 0; i < SHARE; i++)
        t.at[i] = from_real(-(real)(row_of_share(i) == lane_index()));
    UNROLL_BY(1)
    for (int j = 0; j < WARP; j++) {
        scalar *row = memory->pivots[j & 1].z;
        const scalar factor = conjugate(from_lane(gamma, j, WARP));
        UNROLL
        for (int i = 0; i < SHARE; i++)
            if (row_of_share(i) == j)
                row[lane_index()] = t.at[i] = mul(factor, t.at[i]);
        block_barrier();
        UNROLL
        for (int i = 0; i < SHARE; i++) {
            const scalar coupling = choose(row_of_share(i) > j, from_lane(g.at[i], j, WARP), zero());
            t.at[i] = subtract_product(t.at[i], coupling, row[lane_index()]);
        }
    }
    return t;
}
