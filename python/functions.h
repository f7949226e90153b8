/* One form for all of the library's operations from ORTHON_CHOLESKY on. _functions.py has their table. */
#pragma once

#include "orthon.h"

enum { MAX_INPUTS = 3, MAX_RESULTS = 4 };

typedef struct {
    bool upper, flag;
    double first, second;
} function_options;

/* Arrays of integers are row-major views of four-byte elements. */
static inline orthon_status call_function(const orthon_context *c, long operation, function_options options,
                                          const orthon_view *in, const orthon_view *out)
{
    const orthon_triangle triangle = options.upper ? ORTHON_UPPER : ORTHON_LOWER;
    switch (operation) {
    case ORTHON_CHOLESKY:
        return orthon_cholesky(c, in, triangle, out, out[1].data);
    case ORTHON_LU_FACTOR:
        return orthon_lu_factor(c, in, out, out[1].data, out[2].data);
    case ORTHON_CHOLESKY_SOLVE:
        return orthon_cholesky_solve(c, in, triangle, in + 1, out, nullptr);
    case ORTHON_LU_SOLVE:
        return orthon_lu_solve(c, in, in[1].data, in + 2, out, nullptr);
    case ORTHON_SOLVE_TRIANGULAR:
        return orthon_solve_triangular(c, in, triangle, options.flag, in + 1, out, nullptr);
    case ORTHON_SOLVE:
        return orthon_solve(c, in, in + 1, out, out[1].data);
    case ORTHON_INV:
        return orthon_inv(c, in, out, out[1].data);
    case ORTHON_DET:
        return orthon_det(c, in, out, nullptr);
    case ORTHON_SLOGDET:
        return orthon_slogdet(c, in, out, out + 1, nullptr);
    case ORTHON_HERMITIAN_POWER:
        return orthon_hermitian_power(c, in, triangle, options.first, options.second, out, nullptr);
    case ORTHON_POLAR:
        return orthon_polar(c, in, options.flag, out, out + 1, nullptr);
    case ORTHON_PINV:
        return orthon_pinv(c, in, options.first, options.second, out, nullptr);
    case ORTHON_MATRIX_RANK:
        return orthon_matrix_rank(c, in, options.first, options.second, out->data, nullptr);
    case ORTHON_LSTSQ:
        return orthon_lstsq(c, in, in + 1, options.first, out, out + 1, out[2].data,
                            options.flag ? nullptr : out + 3, nullptr);
    case ORTHON_PARTIAL_EIGH:
        return orthon_partial_eigh(c, in, triangle, (int64_t)options.first, out + 1, out, nullptr);
    case ORTHON_PARTIAL_SVD:
        return orthon_partial_svd(c, in, out, out + 1, out + 2, nullptr);
    default:
        return orthon_generalized_eigh(c, in, in + 1, triangle, out,
                                       operation == ORTHON_GENERALIZED_EIGH ? out + 1 : nullptr, nullptr);
    }
}
