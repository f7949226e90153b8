/* One root of the secular equation f(μ) = 1 + Σ w_j / (δ_j - μ) = 0, with all w_j > 0.
 *
 * Positions are measured from the pole nearest to the root, the origin, so that μ and every δ_j - μ have high
 * relative accuracy. A step takes the origin's term exactly, and the rest, g, as a constant and one pole that
 * match g, g' and g''. That converges cubically. A bracket guards it, and bisection in the order of
 * floating-point numbers takes over where it is slow, so the search always ends. */
#pragma once

#include "math/scalar.h"

/* g, g', g''/2, and the sum of the magnitudes of g's terms. */
typedef struct {
    real value, slope, curvature, size;
} secular_sums;

/* The root is direction · offset, and low < offset < high. */
typedef struct {
    real offset, direction, low, high;
} secular_search;

enum { SECULAR_PATIENCE = 12 };

/* A relative step whose cube is below ε. The model was then exact to rounding, and needs no check. */
#define SECULAR_LAST_STEP (IS_DOUBLE ? REAL(0x1p-18) : REAL(0x1p-8))

INLINE secular_sums no_poles(void)
{
    const secular_sums sums = {1, 0, 0, 1};
    return sums;
}

/* In single precision the estimate's error is that of one rounding, which is all that the sums need. */
INLINE void add_pole(secular_sums *sums, real weight, real distance)
{
    const real r = IS_DOUBLE ? reciprocal(distance) : rough_reciprocal(distance);
    const real term = weight * r;
    const real slope = term * r;
    sums->value += term;
    sums->size += absolute(term);
    sums->slope += slope;
    sums->curvature = fused(slope, r, sums->curvature);
}

/* The root y > 0 of a y² + b y - c = 0 that is c / b for a = 0. Anything, or NaN, if there is none. */
INLINE real positive_root(real a, real b, real c)
{
    const real sum = absolute(b) + root(absolute(fused(4 * a, c, b * b)) + ROOT_OF_MIN * ROOT_OF_MIN);
    return choose_real(b > 0, 2 * c, sum) * reciprocal(choose_real(b > 0, sum, 2 * a));
}

/* Starts a search between two poles `gap` apart, from f halfway between them. The origin has `weight`, and
 * the other pole lies in `direction`. The first guess takes both exactly, and the rest as constant. */
INLINE secular_search start_search(real f_halfway, real gap, real direction, real weight, real other_weight)
{
    const real inverse_gap = rough_reciprocal(gap);
    const real near = weight * inverse_gap;
    const real far = other_weight * inverse_gap;
    const real rest = direction * f_halfway + 2 * (near - far);
    const real guess = gap * positive_root(-rest, rest + near + far, near);

    /* The bracket reaches past halfway, as rounding may have picked the origin. */
    const real low = ROOT_OF_MIN * ROOT_OF_MIN * REAL(0x1p30);
    const bool is_inside = (guess > low) & (guess < gap * REAL(0.5));
    const secular_search s = {choose_real(is_inside, guess, gap * REAL(0.5)), direction, low,
                              gap * REAL(0.75)};
    return s;
}

/* Step number `step`, from the sums at the current offset. Returns whether the root is found. */
INLINE bool secular_step(secular_search *s, secular_sums sums, real weight, int step)
{
    const real own = weight * reciprocal(s->offset);
    const real rest = s->direction * sums.value;
    const bool is_within_rounding = absolute(rest - own) <= EPSILON * (sums.size + own);
    s->high = choose_real(rest > own, s->offset, s->high);
    s->low = choose_real(rest > own, s->low, s->offset);

    /* With the new offset y times the old, the model is
     *     rest + slope (y - 1) / (1 - bend (y - 1)) - own / y = 0. */
    const real slope = sums.slope * s->offset;
    const real bend =
        s->direction * s->offset * sums.curvature * reciprocal(sums.slope + ROOT_OF_MIN * ROOT_OF_MIN);
    const real y = positive_root(slope - bend * rest, rest + bend * (rest + own) - slope, own + bend * own);
    const real next = y * s->offset;

    const bool is_last = absolute(y - 1) <= SECULAR_LAST_STEP;
    const bool is_trusted = (next > s->low) & (next < s->high) & ((step < SECULAR_PATIENCE) | (step & 1));
    const real_bits width = bits_of(s->high) - bits_of(s->low);
    const real fallback = choose_real(is_within_rounding, s->offset, from_bits(bits_of(s->low) + width / 2));
    s->offset = choose_real(is_last | (is_trusted & !is_within_rounding), next, fallback);
    return is_last | is_within_rounding | (width <= 1);
}
