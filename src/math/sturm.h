/* Sturm sequences without division. The leading principal minors of T - x I obey
 *     p_k = (d_k - x) p_{k-1} - e_{k-1}² p_{k-2},
 * and change sign once for each eigenvalue below x. A minor that is exactly zero lies between two of opposite
 * sign, so its own sign does not matter.
 *
 * To keep the minors in range, T and x are scaled to below 2^STURM_EXPONENT, no |e| is under STURM_FLOOR, and
 * the minors are rescaled every STURM_RUN steps. A step then grows them by less than 2^28, and shrinks them
 * on average by no more than the floor, so a run fits the exponent range with room for two cancellations. */
#pragma once

#include "math/scaling.h"

enum { STURM_EXPONENT = 26, STURM_RUN = IS_DOUBLE ? 16 : 4 };

#define STURM_BOUND REAL(1 << STURM_EXPONENT)
#define STURM_FLOOR (STURM_BOUND * EPSILON * REAL(0x1p-13))

/* A key is a number's fraction and the low bits of its exponent, and stands for a number below STURM_BOUND. A
 * search over keys, not over an interval, resolves values down to 2^-15 of the norm to their last bit, at the
 * price of four more steps. */
enum { KEY_EXPONENT_BITS = 4, KEY_BITS = FRACTION_BITS + KEY_EXPONENT_BITS };

INLINE real number_for(real_bits key)
{
    return from_bits(key) * power_of_two(EXPONENT_BIAS - (1 << KEY_EXPONENT_BITS)) * STURM_BOUND;
}

INLINE real floored_square(real x)
{
    return larger(x * x, STURM_FLOOR * STURM_FLOOR);
}

typedef struct {
    real minor, previous;
    int exponent;   /* the true minor is `minor` times 2^exponent, times a constant */
    uint32_t signs; /* of the latest minors, the newest in bit 0 */
    uint32_t sign_before;
    int changes;
} sturm_sequence;

INLINE sturm_sequence sturm_start(void)
{
    const sturm_sequence s = {1, 0, 0, 0, 0, 0};
    return s;
}

/* Step number `step` of `steps`, with shifted = d - x and square = e². After the last, `changes` is the
 * count. Meant for an unrolled loop, where the conditions cost nothing. */
INLINE void sturm_step(sturm_sequence *s, real shifted, real square, int step, int steps)
{
    if (step > 0 && step % STURM_RUN == 0) {
        /* Complementing the exponent of a number gives the power of two that takes it into [2, 4). */
        const real size = fused(absolute(s->previous), STURM_BOUND / 4, absolute(s->minor));
        const real factor = from_top_word(~top_word(size) & (uint32_t)NOT_FINITE_EXPONENT << EXPONENT_SHIFT);
        s->exponent += (int)(top_word(size) >> EXPONENT_SHIFT);
        s->minor *= factor;
        s->previous *= factor;
    }
    const real next = fused(shifted, s->minor, -square * s->previous);
    s->previous = s->minor;
    s->minor = next;
    s->signs = shift_in_sign(s->signs, top_word(next));

    if (step % 32 == 31 || step == steps - 1) {
        s->changes += count_bits(s->signs ^ (s->signs >> 1 | s->sign_before << 31));
        s->sign_before = s->signs & 1;
        s->signs = 0;
    }
}
