/* The values alone of a small band, by bisection. That takes more operations than divide and conquer, but all
 * on full vectors.
 *
 * The singular values of a bidiagonal band are the positive eigenvalues of the tridiagonal one of twice the
 * size that has a zero diagonal and d_0, e_0, d_1, ... beside it. */
#include "cpu/cores/divide.h"
#include "math/sturm.h"

enum { MAX_ROWS = 2 * STURM_VALUES_AT_128 * 512 / 128 };

/* Bisection finds small values only to rounding in the largest. So a band that is graded or falls apart, as a
 * diagonal one does, is left to divide and conquer, which is quick there and often exact. */
#define WEAKEST_SQUARE (STURM_BOUND * STURM_BOUND * EPSILON / 64)

bool bisect_band(const band *b)
{
    const int64_t n = b->n;
    if (b->sides > 0 || n < 2 || n > STURM_VALUES_AT_128 << vector_width)
        return false;
    uint32_t magnitude = 0;
    for (int64_t i = 0; i < n; i++)
        magnitude = include_magnitude(include_magnitude(magnitude, b->d[i]), b->e[i]);

    /* No value then exceeds three quarters of the bound. */
    const scaling by = scaling_for(magnitude);
    const real unit = STURM_BOUND / 8;
    const int64_t rows = b->is_bidiagonal ? 2 * n : n;
    real diagonal[MAX_ROWS];
    real squares[MAX_ROWS];
    for (int64_t k = 0; k < rows; k++) {
        const real above = k == 0              ? 0
                           : !b->is_bidiagonal ? b->e[k - 1]
                           : k % 2             ? b->d[k / 2]
                                               : b->e[k / 2 - 1];
        squares[k] = (above * by.apply * unit) * (above * by.apply * unit);
        diagonal[k] = b->is_bidiagonal ? 0 : b->d[k] * by.apply * unit;
        if (k > 0 && squares[k] < WEAKEST_SQUARE)
            return false;
    }
    const sturm_problem t = {
        rows,        STURM_RUN,         diagonal, squares, b->is_bidiagonal ? 0 : -STURM_BOUND,
        STURM_BOUND, unit * EPSILON / 2};
    on_sturm()->find(&t, n, b->values);
    for (int64_t i = 0; i < n; i++) {
        const real value = b->values[i] / unit * by.undo;
        b->values[i] = i > 0 ? MAX(value, b->values[i - 1]) : value;
        b->order[i] = (int32_t)i;
    }
    return true;
}
