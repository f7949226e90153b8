/* The steps of an implicit sweep over a real tridiagonal or upper bidiagonal band.
 *
 * A sweep chases a bulge from the top of an unreduced block to its bottom, where the values converge. For a
 * tridiagonal matrix that is the QL iteration with rows numbered from the bottom, the direction that suits a
 * reduction which starts with the first column. For a bidiagonal one it is Golub and Kahan's.
 *
 * The time goes to the chain from one rotation to the next, so the formulas are arranged for all but one
 * product of each step to be ready before its inverse root is. `is_bidiagonal` is meant to be a constant. */
#pragma once

#include "math/rotation.h"
#include "math/shift.h"

/* d_k, and e_{k-1}, which lies above it. */
typedef struct {
    alignas(PAIR_ALIGNMENT * sizeof(real)) real above;
    real diagonal;
} band_entry;

/* The band's largest entry is scaled to this. Squares still fit, and a bulge can shrink a long way. */
enum { SWEEP_EXPONENT = 41 };
#define SWEEP_UNIT REAL((uint64_t)1 << SWEEP_EXPONENT)
#define FINE_FLOOR (SWEEP_UNIT * EPSILON * REAL(0x1p-12))

enum { PATIENCE = 5, MAX_SWEEPS_A_VALUE = 60 };

/* The floor under which an entry is negligible, after so many sweeps without a new value. It is far below
 * rounding in the largest entry, which keeps the small values of graded matrices. If grading goes against the
 * sweep, the shift can be lost on the way down; so after PATIENCE sweeps, each raises the floor by that
 * rounding. */
INLINE real floor_after(real sweeps)
{
    return larger(FINE_FLOOR, (sweeps - REAL(PATIENCE)) * (SWEEP_UNIT * EPSILON / 2));
}

/* An entry is also negligible within the error of a shift, under which a sweep cannot tell close values
 * apart. */
INLINE real split_threshold(real diagonal_below, real floor, bool is_bidiagonal)
{
    return fused(absolute(diagonal_below), REAL(is_bidiagonal ? 2 * EPSILON : EPSILON), floor);
}

/* Before step k, the next rotation is the one for (f, bulge), and row k is (upper, beside). */
typedef struct {
    real f, bulge, upper, beside;
} chase;

/* From the block's first two entries and its last three. A zero on a bidiagonal's diagonal would stop the
 * bulge, so an entry under the fine floor is raised to it. (That may happen in every sweep, so it must be far
 * below rounding.) */
INLINE chase start_chase(real first, real beside, real before_last, band_entry last, bool is_bidiagonal)
{
    if (!is_bidiagonal) {
        const chase c = {first - wilkinson_shift(before_last, last.above, last.diagonal), beside, first,
                         beside};
        return c;
    }
    /* The first column of Bᵀ B - shift² I, over |d| + shift. */
    const real shift = smaller_singular_value(before_last, last.above, last.diagonal);
    const real upper = at_least(FINE_FLOOR, first);
    const chase c = {absolute(upper) - shift,
                     nonzero_bulge(beside * upper, reciprocal(absolute(upper) + shift)), upper, beside};
    return c;
}

/* Entry k as the sweep leaves it, and the rotations of k and k + 1, which for a tridiagonal band are the
 * same. At the top of a block, `done.above` means nothing. */
typedef struct {
    band_entry done;
    rotation left, right;
} chase_step;

INLINE chase_step advance_tridiagonal(chase *c, real lower, real next)
{
    const givens turn = make_givens(c->f, c->bulge);
    const real t = fused(lower - c->upper, c->bulge, 2 * c->beside * c->f) * turn.inverse_length;
    const real transfer = turn.g.s * t;
    const chase_step step = {{turn.length, c->upper + transfer}, turn.g, turn.g};
    c->f = fused(turn.g.c, t, -c->beside);
    c->bulge = nonzero_bulge(c->bulge * next, turn.inverse_length);
    c->beside = turn.g.c * next;
    c->upper = lower - transfer;
    return step;
}

INLINE chase_step advance_bidiagonal(chase *c, real lower, real next)
{
    /* From the right, on columns k and k + 1: the bulge moves below the diagonal. */
    const givens columns = make_givens(c->f, c->bulge);
    const real f = fused(c->f, c->upper, c->bulge * c->beside) * columns.inverse_length;
    const real bulge = nonzero_bulge(c->bulge * lower, columns.inverse_length);
    const real beside = fused(columns.g.c, c->beside, -columns.g.s * c->upper);
    const real turned_lower = columns.g.c * lower;

    /* From the left, on rows k and k + 1: it moves above the band. */
    const givens rows = make_givens(f, bulge);
    c->f = fused(f, beside, bulge * turned_lower) * rows.inverse_length;
    c->bulge = nonzero_bulge(bulge * next, rows.inverse_length);
    c->upper = fused(rows.g.c, turned_lower, -rows.g.s * beside);
    c->beside = rows.g.c * next;
    const chase_step step = {{columns.length, rows.length}, rows.g, columns.g};
    return step;
}

/* Step k, from d_{k+1} and e_{k+1}. */
INLINE chase_step advance_chase(chase *c, real lower, real next, bool is_bidiagonal)
{
    return is_bidiagonal ? advance_bidiagonal(c, at_least(FINE_FLOOR, lower), next)
                         : advance_tridiagonal(c, lower, next);
}

/* The entry below the last step's. */
INLINE band_entry end_of_chase(chase c)
{
    const band_entry last = {c.f, c.upper};
    return last;
}
