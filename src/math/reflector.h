/* Householder reflectors, for vectors that have been scaled (scaling.h).
 *
 * For x = (α, tail), H = I - γ u uᴴ with u = (head, tail) is unitary and has Hᴴ x = (β, 0) with β real.
 * u is not normalized, so products with the tail need not wait for the norm. */
#pragma once

#include "math/scalar.h"

typedef struct {
    scalar head, gamma;
} reflector;

/* A vector with a smaller squared norm counts as (Re α, 0). That is far below ε of a scaled matrix, and far
 * enough above underflow that the norm is accurate and γ uᴴ A u is finite. Where subnormal squares may be
 * flushed to zero, double precision needs more room for that. */
#ifdef MAY_FLUSH_SUBNORMALS
#define NEGLIGIBLE_SQUARE (ROOT_OF_MIN * ROOT_OF_MIN * REAL(IS_DOUBLE ? 0x1p80 : 0x1p36))
#else
#define NEGLIGIBLE_SQUARE (ROOT_OF_MIN * ROOT_OF_MIN * REAL(0x1p36))
#endif

/* The reflector for α and ‖tail‖². It is exactly I if there is nothing to do. */
INLINE reflector make_reflector(scalar alpha, real tail_square, real *beta)
{
    const real square = abs2(alpha) + tail_square;
    const flag is_done = (tail_square == 0) & (imaginary_part(alpha) == 0);
    const flag is_identity = is_done | (square < NEGLIGIBLE_SQUARE);

    /* head = α - β, with the sign of β chosen against cancellation, and γ = -1 / (β · conj(head)). */
    const real minus_beta = with_sign_of(root(square), real_part(alpha));
    const scalar head = add(alpha, from_real(minus_beta));
    const scalar gamma = IS_COMPLEX ? scale(reciprocal(minus_beta), inverse(conjugate(head)))
                                    : inverse(scale(minus_beta, head));

    *beta = choose_real(is_identity, real_part(alpha), -minus_beta);
    const reflector h = {choose(is_identity, zero(), head), choose(is_identity, zero(), gamma)};
    return h;
}

/* Hᴴ, which has the same u. */
INLINE reflector adjoint(reflector h)
{
    h.gamma = conjugate(h.gamma);
    return h;
}

/* The s for which H y = y - s u, from y's first entry and the inner product of the two tails. */
INLINE scalar reflection_weight(reflector h, scalar top, scalar tail_product)
{
    return mul(h.gamma, add_inner(tail_product, h.head, top));
}

/* 1 or -1: the factor for a row of R and a column of Q that makes the diagonal entry β non-negative. */
INLINE real diagonal_sign(real beta)
{
    return with_sign_of(REAL(1), beta);
}
