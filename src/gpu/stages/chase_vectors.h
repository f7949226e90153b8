/* The vectors of a window of the bulge chase, as its leading warp holds them, and their reflectors. */
#pragma once

#include "gpu/stages/chase_steps.h"
#include "math/reflector.h"

enum { OWN = WIDTH / WARP };

/* A leading lane's places of a vector. */
typedef struct {
    alignas(OWN * sizeof(scalar)) scalar at[OWN];
} piece;

INLINE piece no_piece(void)
{
    piece x;
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = zero();
    return x;
}

INLINE piece *piece_of(line *l)
{
    return (piece *)l->at + lane_index();
}

/* A sweep's head is the first place of its lane, and the last row the last place of its lane. */
INLINE int head_lane(step_id s)
{
    return head_tile(s.sweep) * (TILE / OWN);
}

INLINE int last_lane(step_id s)
{
    return (head_tile(s.sweep - 1) + 1) * (TILE / OWN) - 1;
}

INLINE scalar head_of(piece x, step_id s)
{
    return from_lane(x.at[0], head_lane(s), WARP);
}

INLINE piece with_head(piece x, scalar head, step_id s)
{
    x.at[0] = choose(lane_index() == head_lane(s), head, x.at[0]);
    return x;
}

INLINE piece with_last(piece x, scalar last, step_id s)
{
    x.at[OWN - 1] = choose(lane_index() == last_lane(s), last, x.at[OWN - 1]);
    return x;
}

INLINE piece times(scalar factor, piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = mul(factor, x.at[e]);
    return x;
}

INLINE piece plus_multiple(piece y, scalar factor, piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        y.at[e] = add_product(y.at[e], factor, x.at[e]);
    return y;
}

INLINE piece conjugated(piece x)
{
    UNROLL
    for (int e = 0; e < OWN; e++)
        x.at[e] = conjugate(x.at[e]);
    return x;
}

/* xᴴ y */
INLINE scalar inner_product(piece x, piece y)
{
    scalar sum = zero();
    UNROLL
    for (int e = 0; e < OWN; e++)
        sum = add_inner(sum, x.at[e], y.at[e]);
    return team_total(whole_warp(), sum);
}

/* The holders' product, in a tree. */
INLINE piece sum_of_parts(square_lines *square)
{
    piece sums[2 * SIDE - 1];
    UNROLL
    for (int i = 0; i < SIDE; i++)
        sums[i] = *piece_of(&square->parts[i]);
    UNROLL
    for (int i = 0; i < 2 * SIDE - 2; i += 2) {
        UNROLL
        for (int e = 0; e < OWN; e++)
            sums[SIDE + i / 2].at[e] = add(sums[i].at[e], sums[i + 1].at[e]);
    }
    return sums[2 * SIDE - 2];
}

typedef struct {
    piece u;
    scalar head, gamma;
    real beta;
} reflection;

/* Two windows make the reflector for each x, and must agree on whether it is the identity. So the roundings
 * in the norm are spelled out. */
INLINE real tail_square(piece x, step_id s)
{
    const piece tail = with_head(x, zero(), s);
    real square = 0;
    UNROLL
    for (int e = 0; e < OWN; e++) {
        square = fused(real_part(tail.at[e]), real_part(tail.at[e]), square);
        if (IS_COMPLEX)
            square = fused(imaginary_part(tail.at[e]), imaginary_part(tail.at[e]), square);
    }
    return team_sum(whole_warp(), square);
}

INLINE reflection reflection_from(piece x, scalar alpha, real square, step_id s)
{
    real beta = 0;
    const reflector h = make_reflector(alpha, square, &beta);
    const reflection r = {with_head(x, h.head, s), h.head, h.gamma, beta};
    return r;
}

INLINE reflection reflection_for(piece x, step_id s)
{
    return reflection_from(x, head_of(x, s), tail_square(x, s), s);
}

/* The row r for which Hᴴ M = M - u r, from the product of u's tail with M and from M's first row. */
INLINE piece left_weights(reflection h, piece product, piece first)
{
    return times(conjugate(h.gamma), plus_multiple(product, conjugate(h.head), first));
}

/* The column c for which M H = M - c uᴴ, likewise. */
INLINE piece right_weights(reflection h, piece product, piece first)
{
    return times(h.gamma, plus_multiple(product, h.head, first));
}
