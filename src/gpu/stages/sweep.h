/* Implicit sweeps over one band, by one thread, which records the rotations.
 *
 * A sweep chases a bulge from the top of an unreduced block to its bottom, where the values converge. For a
 * tridiagonal matrix that is the QL iteration with rows numbered from the bottom, the direction that suits a
 * reduction which starts with the first column. For a bidiagonal one it is Golub and Kahan's.
 *
 * The time goes to the chain from one rotation to the next, so the formulas are arranged for all but one
 * product of each step to be ready before its inverse root is. */
#pragma once

#include "gpu/stages/band.h"
#include "math/rotation.h"
#include "math/shift.h"

/* The band's largest entry is scaled to this. Squares still fit, and a bulge can shrink a long way. */
enum { SWEEP_EXPONENT = 41 };
#define SWEEP_UNIT REAL((uint64_t)1 << SWEEP_EXPONENT)

/* An entry is negligible at TOLERANCE of the diagonal entry below it, plus a floor. The tolerance is the
 * error of a shift, under which a sweep cannot tell close values apart. The floor is far below rounding in
 * the largest entry, which keeps the small values of graded matrices. If grading goes against the sweep, the
 * shift can be lost on the way down; so after PATIENCE sweeps without a new value, each sweep raises the
 * floor by that rounding. */
enum { PATIENCE = 5, MAX_SWEEPS_A_VALUE = 60 };
#define TOLERANCE (BAND_KIND == TRIDIAGONAL ? EPSILON : 2 * EPSILON)
#define FINE_FLOOR (SWEEP_UNIT * EPSILON * REAL(0x1p-12))
#define FLOOR_STEP (SWEEP_UNIT * EPSILON * REAL(0.5))

typedef struct {
    int bottom;      /* the last row that has not converged; 0 or less at the end */
    uint32_t splits; /* bit i: the entry above row bottom - i is negligible, or that row is the first */
    int sweeps;      /* since a value last converged */
} iteration;

INLINE uint32_t note_split(uint32_t splits, band_entry entry, real floor)
{
    const real threshold = fused(absolute(entry.diagonal), TOLERANCE, floor);
    return shift_in_sign(splits, top_word(absolute(entry.above) - threshold));
}

INLINE iteration start_iteration(const band_entry *band, int n)
{
    iteration it = {n - 1, 1, 0};
    UNROLL_BY(4)
    for (int k = 1; k < n; k++)
        it.splits = note_split(it.splits, band[k], FINE_FLOOR);
    return it;
}

/* Moves past the converged values. Returns whether there is a block to sweep. */
INLINE bool deflate(iteration *it)
{
    const int converged = trailing_zeros(~it->splits);
    it->bottom -= converged;
    it->splits >>= converged % 32;
    it->sweeps = converged ? 0 : it->sweeps;
    return it->bottom > 0 && it->sweeps < MAX_SWEEPS_A_VALUE;
}

/* Both sweeps return the splits of rows top, ..., bottom, the last in bit 0. That of `top` means nothing, and
 * neither does the entry left above it. They read one entry past `bottom`. */

INLINE uint32_t sweep_tridiagonal(band_entry *band, int top, int bottom, real floor, rotation *record)
{
    const band_entry last = band[bottom];
    real upper = band[top].diagonal;
    band_entry next = band[top + 1];
    real f = upper - wilkinson_shift(band[bottom - 1].diagonal, last.above, last.diagonal);
    real bulge = next.above;
    real beside = next.above; /* the entry below `upper`, after the rotation before */
    uint32_t splits = 0;
    UNROLL_BY(2)
    for (int k = top; k < bottom; k++) {
        const real lower = next.diagonal;
        next = band[k + 2];
        const givens turn = make_givens(f, bulge);
        const real t = fused(lower - upper, bulge, 2 * beside * f) * turn.inverse_length;
        const real transfer = turn.g.s * t;
        const band_entry done = {turn.length, upper + transfer};
        f = fused(turn.g.c, t, -beside);
        bulge = nonzero_bulge(bulge * next.above, turn.inverse_length);
        beside = turn.g.c * next.above;
        upper = lower - transfer;

        record[k] = turn.g;
        band[k] = done;
        splits = note_split(splits, done, floor);
    }
    const band_entry done = {f, upper};
    band[bottom] = done;
    return note_split(splits, done, floor);
}

/* A zero on the diagonal would stop the bulge, so an entry under the floor is raised to it. */
INLINE uint32_t sweep_bidiagonal(band_entry *band, int top, int bottom, real floor, rotation *left,
                                 rotation *right)
{
    const band_entry last = band[bottom];
    const real shift = smaller_singular_value(band[bottom - 1].diagonal, last.above, last.diagonal);
    real upper = at_least(floor, band[top].diagonal);
    band_entry next = band[top + 1];
    real beside = next.above;

    /* The first column of Bᵀ B - shift² I, over |d| + shift. */
    real f = absolute(upper) - shift;
    real bulge = nonzero_bulge(beside * upper, reciprocal(absolute(upper) + shift));
    uint32_t splits = 0;
    UNROLL_BY(2)
    for (int k = top; k < bottom; k++) {
        real lower = at_least(floor, next.diagonal);
        next = band[k + 2];

        /* From the right, on columns k and k + 1: the bulge moves below the diagonal. */
        const givens column_turn = make_givens(f, bulge);
        f = fused(f, upper, bulge * beside) * column_turn.inverse_length;
        bulge = nonzero_bulge(bulge * lower, column_turn.inverse_length);
        beside = fused(column_turn.g.c, beside, -column_turn.g.s * upper);
        lower *= column_turn.g.c;

        /* From the left, on rows k and k + 1: it moves above the band. */
        const givens row_turn = make_givens(f, bulge);
        f = fused(f, beside, bulge * lower) * row_turn.inverse_length;
        bulge = nonzero_bulge(bulge * next.above, row_turn.inverse_length);
        upper = fused(row_turn.g.c, lower, -row_turn.g.s * beside);
        beside = row_turn.g.c * next.above;

        const band_entry done = {column_turn.length, row_turn.length};
        right[k] = column_turn.g;
        left[k] = row_turn.g;
        band[k] = done;
        splits = note_split(splits, done, floor);
    }
    const band_entry done = {f, upper};
    band[bottom] = done;
    return note_split(splits, done, floor);
}

/* Sweeps the lowest unreduced block. `record` has N rotations for each side: left, then right. Returns a mask
 * with bit k set if there is a rotation of k and k + 1. */
INLINE uint32_t sweep(iteration *it, band_entry *band, rotation *record)
{
    const int length = trailing_zeros(it->splits);
    const int top = it->bottom - length;
    const real floor = larger(FINE_FLOOR, FLOOR_STEP * REAL(++it->sweeps - PATIENCE));
    const uint32_t splits = BAND_KIND == TRIDIAGONAL
                                ? sweep_tridiagonal(band, top, it->bottom, floor, record)
                                : sweep_bidiagonal(band, top, it->bottom, floor, record, record + N);
    const uint32_t swept = (1U << length) - 1;
    it->splits = (it->splits & ~swept) | (splits & swept);
    return swept << top;
}
