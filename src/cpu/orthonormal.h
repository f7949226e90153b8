/* A cheap check of computed vectors. LAPACK's divide and conquer loses their orthogonality on rare matrices
 * with entries of very different sizes, and does not say so. */
#pragma once

#include "math/scalar.h"

/* Up to this size, LAPACK's divide and conquer is the plain iteration. */
enum { LAPACK_LEAF = 25 };

/* ±1, with no pattern that a matrix would share. */
INLINE real probe_entry(int64_t j)
{
    const uint64_t mixed = (uint64_t)j * (uint64_t)j * 0x9E3779B97F4A7C15U;
    return mixed >> 63 ? -1 : 1;
}

/* Whether ‖Qᴴ Q x - x‖ / ‖x‖ for that probe x, which estimates ‖Qᴴ Q - I‖_F / √n, is within half of the
 * accuracy gate. Q is m × n, and `y` has room for m. */
INLINE bool seems_orthonormal(const scalar *q, int64_t m, int64_t n, scalar *restrict y)
{
    enum { CHAINS = 8 };
    memset(y, 0, (size_t)m * sizeof *y);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            y[i] = add(y[i], scale(probe_entry(j), q[i + j * m]));

    real error = 0;
    for (int64_t j = 0; j < n; j++) {
        scalar sums[CHAINS] = {zero()};
        int64_t i = 0;
        for (; i + CHAINS <= m; i += CHAINS)
            for (int chain = 0; chain < CHAINS; chain++)
                sums[chain] = add_inner(sums[chain], q[i + chain + j * m], y[i + chain]);
        scalar sum = from_real(-probe_entry(j));
        for (; i < m; i++)
            sum = add_inner(sum, q[i + j * m], y[i]);
        for (int chain = 0; chain < CHAINS; chain++)
            sum = add(sum, sums[chain]);
        error += abs2(sum);
    }
    return exact_root(error / REAL(n)) <= (25 + 4 * exact_root(REAL(m))) * EPSILON;
}
