/* The scale that Jacobi's method works in, and what counts as converged there.
 *
 * A matrix is scaled as usual and then lifted, which leaves more of the range to the squares of small
 * columns. An entry b of a Hermitian matrix is negligible beside the diagonal entries a and d if |b| ≤
 * tolerance √(a d). That is what makes small values accurate (Demmel and Veselić). The test takes magnitudes
 * (math/scaling.h) for logarithms, so nothing in it can overflow or underflow. */
#pragma once

#include "gpu/jacobi_launchers.h"
#include "gpu/stages/spectrum.h"

#define LIFT REAL(0x1p44)

/* The least floor at which the entries that must be rotated away are normal numbers. */
#define LEAST_FLOOR REAL(IS_DOUBLE ? 0x1p-960 : 0x1p-90)

/* Gaussian matrices take 5 to 15, and those with rows graded over the whole range of doubles ten times as
 * many. */
enum { MAX_SWEEPS = 500 };

/* Entry (i, j) of the input: for eigh of its lower triangle, and zero anywhere else. */
INLINE scalar input_entry(const problem *p, int64_t index, int i, int j)
{
    const bool is_hermitian = p->kind == EIGH;
    if (i >= p->a.rows || j >= p->a.columns || (is_hermitian && i < j))
        return zero();
    const scalar x = matrix_at(&p->a, index)[i * p->a.row_stride + j * p->a.column_stride];
    return is_hermitian && i == j ? from_real(real_part(x)) : p->conjugated ? conjugate(x) : x;
}

INLINE void include_in_range(entry_range *range, scalar x)
{
    const uint32_t magnitude = include_magnitude(0, x);
    const uint32_t smallness = magnitude ? INT32_MAX - magnitude : 0;
    range->largest = MAX(range->largest, magnitude);
    range->least = MAX(range->least, smallness);
}

INLINE void join_range(entry_range *common, entry_range mine)
{
    raise_to(&common->largest, mine.largest);
    raise_to(&common->least, mine.least);
}

/* A matrix that is not finite becomes zero. */
INLINE scalar lifted(entry_range range, scalar x)
{
    const scalar scaled = scale(scaling_for(range.largest).apply, x);
    return choose(is_finite_magnitude(range.largest), scale(LIFT, scaled), zero());
}

typedef struct {
    uint32_t floor; /* diagonal entries count as at least this */
    uint32_t slack; /* what the tolerance takes off a magnitude */
} criterion;

/* eigh shrinks each entry that it rotates, and so converges at any tolerance.
 *
 * The SVD computes the entries anew. Their roundings grow with the rows where they do not cancel, so the
 * tolerance rises until it is above them. A null column that has no room to become orthogonal to the others
 * shrinks instead, slowly. The floor stops that, far below the least entry of A, where no scaling of a
 * well-conditioned matrix puts a value. */
INLINE criterion criterion_for(const problem *p, entry_range range, int sweep)
{
    enum { STRICT_SWEEPS = 8 };
    const bool is_svd = p->kind == SVD;
    const real least = real_part(lifted(range, from_real(from_top_word(INT32_MAX - range.least))));
    const real floor = is_svd ? larger(LEAST_FLOOR, EPSILON * least * least) : LEAST_FLOOR;
    const float growth = sqrtf((float)p->a.rows / (float)p->a.columns) / 12;
    const real tolerance = EPSILON * (real)(is_svd ? 3 + growth * (float)MAX(sweep - STRICT_SWEEPS, 0) : 2);
    const criterion c = {real_magnitude(floor), real_magnitude(1) - real_magnitude(tolerance)};
    return c;
}

INLINE bool needs_rotation(criterion c, real a, scalar b, real d)
{
    const uint32_t of_a = real_magnitude(a);
    const uint32_t of_d = real_magnitude(d);
    return include_magnitude(0, b) + c.slack > (MAX(of_a, c.floor) + MAX(of_d, c.floor)) / 2;
}

/* Results are in ascending order of their keys. */
INLINE real key_for(const problem *p, real diagonal)
{
    return p->kind == EIGH ? diagonal : -diagonal;
}

/* Adding zero gives every zero one sign. */
INLINE real value_for(const problem *p, entry_range range, int info, real key)
{
    const real value = p->kind == EIGH ? key : exact_root(absolute(key));
    return value / LIFT * unless_failed(info, scaling_for(range.largest).undo) + 0;
}

INLINE void store_entry(const orthon_view *view, int64_t index, int i, int j, scalar x)
{
    matrix_at(view, index)[i * view->row_stride + j * view->column_stride] = add(x, zero());
}

/* Entry i of vector number `place` of V. */
INLINE void store_in_v(const problem *p, int64_t index, int i, int place, scalar x)
{
    if (p->kind == EIGH)
        store_entry(&p->left, index, i, place, x);
    else
        store_entry(&p->right, index, place, i, conjugate(x));
}
