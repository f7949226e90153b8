/* The public calls that pose a task. signature.c says what their arrays must be. */
#include <math.h>

#include "core/call.h"
#include "core/status.h"

static orthon_status check_amount(const char *name, double value)
{
    return isfinite(value) && value >= 0
               ? ORTHON_OK
               : FAIL(ORTHON_BAD_ARGUMENT, "%s must be finite and not negative, but is %g", name, value);
}

static orthon_status check_tolerances(double rtol, double atol)
{
    return isfinite(rtol) ? check_amount("atol", atol)
                          : FAIL(ORTHON_BAD_ARGUMENT, "rtol must be finite, but is %g", rtol);
}

orthon_status orthon_cholesky(const orthon_context *context, const orthon_view *a, orthon_triangle triangle,
                              const orthon_view *factor, int32_t *info)
{
    return call_task(context, ORTHON_CHOLESKY,
                     (task_arguments){a, .right = factor, .info = info, .triangle = triangle});
}

orthon_status orthon_lu_factor(const orthon_context *context, const orthon_view *a, const orthon_view *lu,
                               int32_t *pivots, int32_t *info)
{
    return call_task(context, ORTHON_LU_FACTOR,
                     (task_arguments){a, .right = lu, .pivots = pivots, .info = info});
}

orthon_status orthon_cholesky_solve(const orthon_context *context, const orthon_view *factor,
                                    orthon_triangle triangle, const orthon_view *b, const orthon_view *x,
                                    int32_t *info)
{
    return call_task(context, ORTHON_CHOLESKY_SOLVE,
                     (task_arguments){factor, b, x, .info = info, .triangle = triangle});
}

orthon_status orthon_lu_solve(const orthon_context *context, const orthon_view *lu, const int32_t *pivots,
                              const orthon_view *b, const orthon_view *x, int32_t *info)
{
    return call_task(context, ORTHON_LU_SOLVE,
                     (task_arguments){lu, b, x, .pivots = (int32_t *)pivots, .info = info});
}

orthon_status orthon_solve_triangular(const orthon_context *context, const orthon_view *a,
                                      orthon_triangle triangle, int unit_diagonal, const orthon_view *b,
                                      const orthon_view *x, int32_t *info)
{
    return call_task(context, ORTHON_SOLVE_TRIANGULAR,
                     (task_arguments){a, b, x, .info = info, .triangle = triangle, .flag = unit_diagonal});
}

orthon_status orthon_solve(const orthon_context *context, const orthon_view *a, const orthon_view *b,
                           const orthon_view *x, int32_t *info)
{
    return call_task(context, ORTHON_SOLVE, (task_arguments){a, b, x, .info = info});
}

orthon_status orthon_inv(const orthon_context *context, const orthon_view *a, const orthon_view *inverse,
                         int32_t *info)
{
    return call_task(context, ORTHON_INV, (task_arguments){a, .left = inverse, .info = info});
}

orthon_status orthon_det(const orthon_context *context, const orthon_view *a, const orthon_view *det,
                         int32_t *info)
{
    return call_task(context, ORTHON_DET, (task_arguments){a, .left = det, .info = info});
}

orthon_status orthon_slogdet(const orthon_context *context, const orthon_view *a, const orthon_view *sign,
                             const orthon_view *logabsdet, int32_t *info)
{
    return call_task(context, ORTHON_SLOGDET,
                     (task_arguments){a, .left = sign, .values = logabsdet, .info = info});
}

orthon_status orthon_hermitian_power(const orthon_context *context, const orthon_view *a,
                                     orthon_triangle triangle, double p, double eps, const orthon_view *power,
                                     int32_t *info)
{
    if (!isfinite(p))
        return FAIL(ORTHON_BAD_ARGUMENT, "p must be finite, but is %g", p);
    TRY(check_amount("eps", eps));
    return call_task(
        context, ORTHON_HERMITIAN_POWER,
        (task_arguments){a, .right = power, .info = info, .triangle = triangle, .first = p, .second = eps});
}

orthon_status orthon_polar(const orthon_context *context, const orthon_view *a, int rotation,
                           const orthon_view *u, const orthon_view *h, int32_t *info)
{
    if (rotation && a &&
        (a->rows != a->columns || a->type == ORTHON_COMPLEX64 || a->type == ORTHON_COMPLEX128))
        return FAIL(ORTHON_BAD_ARGUMENT, "a must be real and square for a rotation");
    return call_task(context, ORTHON_POLAR,
                     (task_arguments){a, .left = u, .right = h, .info = info, .flag = rotation});
}

orthon_status orthon_pinv(const orthon_context *context, const orthon_view *a, double rtol, double atol,
                          const orthon_view *inverse, int32_t *info)
{
    TRY(check_tolerances(rtol, atol));
    return call_task(context, ORTHON_PINV,
                     (task_arguments){a, .left = inverse, .info = info, .first = rtol, .second = atol});
}

orthon_status orthon_matrix_rank(const orthon_context *context, const orthon_view *a, double rtol,
                                 double atol, int32_t *ranks, int32_t *info)
{
    TRY(check_tolerances(rtol, atol));
    return call_task(context, ORTHON_MATRIX_RANK,
                     (task_arguments){a, .pivots = ranks, .info = info, .first = rtol, .second = atol});
}

orthon_status orthon_lstsq(const orthon_context *context, const orthon_view *a, const orthon_view *b,
                           double rtol, const orthon_view *x, const orthon_view *residuals, int32_t *ranks,
                           const orthon_view *values, int32_t *info)
{
    TRY(check_tolerances(rtol, 0));
    return call_task(context, ORTHON_LSTSQ,
                     (task_arguments){a, b, x, values, residuals, ranks, info, .first = rtol});
}

orthon_status orthon_generalized_eigh(const orthon_context *context, const orthon_view *a,
                                      const orthon_view *b, orthon_triangle triangle,
                                      const orthon_view *values, const orthon_view *vectors, int32_t *info)
{
    return call_task(context, vectors ? ORTHON_GENERALIZED_EIGH : ORTHON_GENERALIZED_EIGVALSH,
                     (task_arguments){a, b, vectors, values, .info = info, .triangle = triangle});
}
