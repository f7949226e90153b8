#include "trial.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "support/arguments.h"
#include "support/check.h"

command read_command(int count, char **words)
{
    static const char *const devices[] = {"host", "gpu"};
    if (count <= FIRST_SIZE)
        give_up("usage: %s host|gpu TYPE|all SAMPLE SIZE...", words[0]);
    command c = {parse_name("device", words[1], devices, COUNT(devices)), 0, TYPE_COUNT - 1,
                 (int)parse_count("sample", words[3])};
    if (strcmp(words[2], "all") != 0)
        c.first_type = c.last_type = parse_name("type", words[2], type_names, TYPE_COUNT);
    if (c.device != ORTHON_HOST && orthon_gpu_count() == 0)
        exit(EXIT_SKIPPED);
    keep_freed_memory();
    return c;
}

const char *system_name(orthon_operation operation)
{
    static const char *const names[] = {
        "cholesky", "lu_factor", "cholesky_solve", "lu_solve", "solve_triangular", "solve",
        "inv",      "det",       "slogdet"};
    return names[operation - ORTHON_CHOLESKY];
}

static bool has_b(orthon_operation operation)
{
    return operation >= ORTHON_CHOLESKY_SOLVE && operation <= ORTHON_SOLVE;
}

static bool is_read(system_shape s, int64_t i, int64_t j)
{
    const bool has_triangle = s.operation == ORTHON_CHOLESKY || s.operation == ORTHON_CHOLESKY_SOLVE ||
                              s.operation == ORTHON_SOLVE_TRIANGULAR;
    if (i == j)
        return s.operation != ORTHON_SOLVE_TRIANGULAR || !s.unit_diagonal;
    return !has_triangle || (s.triangle == ORTHON_LOWER) == (i > j);
}

int32_t integer_at(const array *a, int64_t index, int64_t i)
{
    return *(const int32_t *)array_element(a, index, i, 0);
}

static int normalize(matrix a)
{
    const int exponent = matrix_exponent(a);
    matrix_scale(a, -exponent);
    return exponent;
}

bool is_all_nan(const array *a, int64_t index)
{
    const matrix x = array_get(a, index);
    bool is_nan = true;
    for (int64_t at = 0; at < x.rows * x.columns; at++)
        is_nan &= isnan(creal(x.at[at])) != 0;
    matrix_free(x);
    return is_nan;
}

matrix definite_from(matrix source, double epsilon)
{
    const matrix m = matrix_copy(source);
    const int exponent = normalize(m);
    const matrix a = matrix_new(m.rows, m.rows);
    matrix_add_product(a, 1, 'N', m, 'C', m);
    normalize(a);
    const double floor = fmax(epsilon * epsilon, ldexp(epsilon < 1e-10 ? 0x1p-1022 : 0x1p-126, -exponent));
    for (int64_t i = 0; i < a.rows; i++)
        AT(a, i, i) = creal(AT(a, i, i)) * (1 + 8 * (double)a.rows * epsilon) + floor;
    matrix_scale(a, exponent - (exponent > 0));
    matrix_free(m);
    return a;
}

/* Any triangles are factors. A unit one is kept from growing faster than those of partial pivoting. */
static matrix input_from(system_shape s, matrix source)
{
    const matrix a =
        s.operation == ORTHON_CHOLESKY ? definite_from(source, type_epsilon(s.type)) : matrix_copy(source);
    const bool has_unit =
        s.operation == ORTHON_LU_SOLVE || (s.operation == ORTHON_SOLVE_TRIANGULAR && s.unit_diagonal);
    if (has_unit || s.operation == ORTHON_CHOLESKY_SOLVE)
        normalize(a);
    const bool is_factor = s.operation >= ORTHON_CHOLESKY_SOLVE && s.operation <= ORTHON_SOLVE_TRIANGULAR;
    for (int64_t j = 0; j < s.n; j++) {
        for (int64_t i = 0; i < a.rows; i++) {
            if (!is_read(s, i, j))
                AT(a, i, j) = (double)NAN;
            else if (is_factor && i != j)
                AT(a, i, j) /= (double)s.n;
        }
    }
    return a;
}

/* Of the magnitude of A, so that X is in range. */
static void set_right_hand_side(const system_call *c, int64_t index, generator *g)
{
    const matrix b = matrix_new(c->shape.n, c->shape.columns);
    int exponent = 0;
    matrix_free(system_matrix(c, index, &exponent));
    for (int64_t at = 0; at < b.rows * b.columns; at++)
        b.at[at] = gaussian(g, type_is_complex(c->shape.type));
    normalize(b);
    matrix_scale(b, exponent > 100 ? exponent - 20 : exponent);
    array_set(&c->b, index, b);
    matrix_free(b);
}

system_call system_call_new(system_shape s, const matrix *sources, uint64_t seed)
{
    const bool is_scalar = s.operation >= ORTHON_DET;
    const bool has_pivots = s.operation == ORTHON_LU_FACTOR || s.operation == ORTHON_LU_SOLVE;
    const int64_t m = s.n + s.extra_rows;
    s.columns = is_scalar ? 1 : has_b(s.operation) ? s.columns : s.n;
    const system_call c = {
        s,
        array_new(s.type, s.device, s.batch, m, s.n, s.input_layout),
        array_new(s.type, s.device, s.batch, s.n, has_b(s.operation) ? s.columns : 0, s.input_layout),
        array_new(s.type, s.device, s.batch, is_scalar ? 1 : m, s.columns, s.output_layout),
        array_new(real_type(s.type), s.device, s.batch, s.operation == ORTHON_SLOGDET, 1, s.output_layout),
        array_new(ORTHON_FLOAT32, s.device, s.batch, has_pivots ? MIN(m, s.n) : 0, 1, ROW_MAJOR),
        array_new(ORTHON_FLOAT32, s.device, s.batch, 1, 1, ROW_MAJOR)};
    generator g = {seed};
    for (int64_t index = 0; index < s.batch; index++) {
        const matrix a = input_from(s, sources[index]);
        array_set(&c.a, index, a);
        matrix_free(a);
        for (int64_t i = 0; s.operation == ORTHON_LU_SOLVE && i < s.n; i++)
            *(int32_t *)array_element(&c.pivots, index, i, 0) = 1 + (int32_t)(uniform(&g) * (double)s.n);
        if (has_b(s.operation))
            set_right_hand_side(&c, index, &g);
    }
    return c;
}

void system_call_free(system_call *c)
{
    array *const arrays[] = {&c->a, &c->b, &c->x, &c->logarithm, &c->pivots, &c->info};
    for (int i = 0; i < COUNT(arrays); i++)
        array_free(arrays[i]);
}

static orthon_status call_library(const system_call *c, const orthon_context *context)
{
    const system_shape s = c->shape;
    const orthon_view *a = &c->a.view;
    const orthon_view *b = &c->b.view;
    const orthon_view *x = &c->x.view;
    int32_t *pivots = c->pivots.view.data;
    int32_t *info = c->info.view.data;
    switch (s.operation) {
    case ORTHON_CHOLESKY:
        return orthon_cholesky(context, a, s.triangle, x, info);
    case ORTHON_LU_FACTOR:
        return orthon_lu_factor(context, a, x, pivots, info);
    case ORTHON_CHOLESKY_SOLVE:
        return orthon_cholesky_solve(context, a, s.triangle, b, x, info);
    case ORTHON_LU_SOLVE:
        return orthon_lu_solve(context, a, pivots, b, x, info);
    case ORTHON_SOLVE_TRIANGULAR:
        return orthon_solve_triangular(context, a, s.triangle, s.unit_diagonal, b, x, info);
    case ORTHON_SOLVE:
        return orthon_solve(context, a, b, x, info);
    case ORTHON_INV:
        return orthon_inv(context, a, x, info);
    case ORTHON_DET:
        return orthon_det(context, a, x, info);
    default:
        return orthon_slogdet(context, a, x, &c->logarithm.view, info);
    }
}

orthon_status system_call_run(const system_call *c)
{
    orthon_context context = {.route = c->shape.route};
    orthon_plan plan;
    TRY(orthon_explain_solve(&context, c->shape.operation, &c->a.view, c->shape.columns, &plan));
    const int64_t words = (int64_t)DIVIDE_UP(plan.workspace_bytes, sizeof(float));
    array workspace = array_new(ORTHON_FLOAT32, c->shape.device, 1, 1, words, ROW_MAJOR);
    context.workspace = workspace.view.data;
    context.workspace_bytes = plan.workspace_bytes;
    const array *const arrays[] = {&c->a, &c->b, &c->pivots, &c->x, &c->logarithm, &c->info, &workspace};
    for (int i = 0; i < 3; i++)
        array_upload(arrays[i]);
    const orthon_status status = call_library(c, &context);
    for (int i = 2; i < COUNT(arrays); i++) {
        array_download(arrays[i]);
        check(status != ORTHON_OK || (i >= COUNT(arrays) - 2 ? array_has_guard_bands(arrays[i])
                                                             : array_is_exactly_written(arrays[i])),
              "%s of %d rows on %s writes too much or too little of array %d",
              system_name(c->shape.operation), (int)c->shape.n, c->shape.route, i);
    }
    array_free(&workspace);
    return status;
}

/* Leaves in x what lies below the leading bits of its largest entry, and returns the rest. */
static matrix split_off_leading_bits(matrix x)
{
    enum { BITS = 19 };
    const double shift = ldexp(1.5, matrix_exponent(x) - BITS + 52);
    const matrix leading = matrix_copy(x);
    for (int64_t at = 0; at < 2 * x.rows * x.columns; at++) {
        double *part = (double *)leading.at + at;
        *part = (*part + shift) - shift;
        ((double *)x.at)[at] -= *part;
    }
    return leading;
}

/* C -= α A B. In double precision a plain product's roundings are as large as the errors sought, and favour a
 * routine that sums in the same order. So the leading bits, whose product is exact, go first. */
static void subtract_product(int64_t type, matrix c, double alpha, matrix a, matrix b)
{
    if (!type_is_double(type)) {
        matrix_add_product(c, -alpha, 'N', a, 'N', b);
        return;
    }
    const matrix rests[] = {matrix_copy(a), matrix_copy(b)};
    const matrix leads[] = {split_off_leading_bits(rests[0]), split_off_leading_bits(rests[1])};
    const matrix exact = matrix_new(c.rows, c.columns);
    matrix_add_product(exact, alpha, 'N', leads[0], 'N', leads[1]);
    for (int64_t at = 0; at < c.rows * c.columns; at++)
        c.at[at] -= exact.at[at];
    matrix_add_product(c, -alpha, 'N', leads[0], 'N', rests[1]);
    matrix_add_product(c, -alpha, 'N', rests[0], 'N', b);
    matrix_free(exact);
    for (int i = 0; i < 2; i++) {
        matrix_free(rests[i]);
        matrix_free(leads[i]);
    }
}

/* C -= α Pᵀ L U, with U taken times 2^-exponent. Returns the product of the factors' norms. */
static double subtract_lu(matrix target, double alpha, matrix lu, const system_call *c, int64_t index,
                          int exponent)
{
    const int64_t m = lu.rows;
    const int64_t n = lu.columns;
    const int64_t k = MIN(m, n);
    const matrix l = matrix_new(m, k);
    const matrix u = matrix_new(k, n);
    for (int64_t j = 0; j < n; j++)
        for (int64_t i = 0; i < m; i++)
            AT(i > j ? l : u, i, j) = AT(lu, i, j);
    for (int64_t j = 0; j < k; j++) {
        AT(l, j, j) = 1;
        for (int64_t i = k - 1; i >= 0; i--) {
            const int64_t other = MIN(MAX(integer_at(&c->pivots, index, i), 1), m) - 1;
            const double complex displaced = AT(l, i, j);
            AT(l, i, j) = AT(l, other, j);
            AT(l, other, j) = displaced;
        }
    }
    matrix_scale(u, -exponent);
    subtract_product(c->shape.type, target, alpha, l, u);
    const double size = matrix_norm(l) * matrix_norm(u);
    matrix_free(l);
    matrix_free(u);
    return size;
}

static matrix cholesky_product(matrix factor, orthon_triangle triangle)
{
    const matrix a = matrix_new(factor.rows, factor.rows);
    matrix_add_product(a, 1, triangle == ORTHON_LOWER ? 'N' : 'C', factor,
                       triangle == ORTHON_LOWER ? 'C' : 'N', factor);
    return a;
}

static matrix sized_matrix(const system_call *c, int64_t index, int *exponent, double *size)
{
    const system_shape s = c->shape;
    const matrix given = array_get(&c->a, index);
    for (int64_t j = 0; j < s.n; j++)
        for (int64_t i = 0; i < given.rows; i++)
            if (!is_read(s, i, j))
                AT(given, i, j) = s.operation == ORTHON_CHOLESKY ? conj(AT(given, j, i)) : i == j;
    *exponent = s.operation == ORTHON_LU_SOLVE ? 0 : normalize(given);
    *size = matrix_norm(given);
    if (s.operation != ORTHON_LU_SOLVE && s.operation != ORTHON_CHOLESKY_SOLVE)
        return given;
    *exponent *= 2;
    *size *= *size;
    const bool is_lu = s.operation == ORTHON_LU_SOLVE;
    const matrix a = is_lu ? matrix_new(s.n, s.n) : cholesky_product(given, s.triangle);
    if (is_lu)
        *size = subtract_lu(a, -1, given, c, index, 0);
    matrix_free(given);
    return a;
}

matrix system_matrix(const system_call *c, int64_t index, int *exponent)
{
    double size = 0;
    return sized_matrix(c, index, exponent, &size);
}

static bool has_form_of_factors(const system_call *c, int64_t index, matrix x)
{
    const system_shape s = c->shape;
    bool is_right = true;
    for (int64_t j = 0; j < s.n; j++) {
        if (s.operation == ORTHON_CHOLESKY)
            is_right &= creal(AT(x, j, j)) > 0 && cimag(AT(x, j, j)) == 0;
        else if (j < x.rows)
            is_right &= integer_at(&c->pivots, index, j) > j && integer_at(&c->pivots, index, j) <= x.rows;
        for (int64_t i = 0; i < x.rows; i++) {
            const double limit = s.operation == ORTHON_CHOLESKY ? (is_read(s, i, j) ? (double)INFINITY : 0)
                                 : i > j                        ? (type_is_complex(s.type) ? 2.001 : 1.001)
                                                                : (double)INFINITY;
            is_right &= squared_modulus(AT(x, i, j)) <= limit;
        }
    }
    return is_right;
}

/* Overwrites X. */
static double error_of_factors(const system_call *c, int64_t index, matrix a, int exponent, matrix x)
{
    if (!has_form_of_factors(c, index, x))
        return (double)NAN;
    const matrix rest = matrix_copy(a);
    if (c->shape.operation == ORTHON_LU_FACTOR) {
        subtract_lu(rest, 1, x, c, index, exponent);
    } else {
        const bool is_lower = c->shape.triangle == ORTHON_LOWER;
        matrix_scale(x, -exponent / 2);
        const matrix adjoint = matrix_adjoint(x);
        subtract_product(c->shape.type, rest, ldexp(1, -exponent % 2), is_lower ? x : adjoint,
                         is_lower ? adjoint : x);
        matrix_free(adjoint);
    }
    const double error = matrix_norm(rest);
    matrix_free(rest);
    return error == 0 ? 0 : error / matrix_norm(a);
}

double backward_error(const system_call *c, int64_t index)
{
    int exponent = 0;
    double size = 0;
    double error = 0;
    const matrix a = sized_matrix(c, index, &exponent, &size);
    const matrix x = array_get(&c->x, index);
    if (c->shape.operation <= ORTHON_LU_FACTOR) {
        error = error_of_factors(c, index, a, exponent, x);
    } else if (x.rows * x.columns > 0) {
        const matrix b = has_b(c->shape.operation) ? array_get(&c->b, index) : matrix_new(a.rows, a.rows);
        for (int64_t i = 0; !has_b(c->shape.operation) && i < a.rows; i++)
            AT(b, i, i) = 1;
        const int of_x = normalize(x);
        matrix_scale(b, -exponent - of_x);
        const double of_b = matrix_norm(b);
        subtract_product(c->shape.type, b, 1, a, x);
        error = matrix_norm(b) / (size * matrix_norm(x) + of_b);
        matrix_free(b);
    }
    matrix_free(a);
    matrix_free(x);
    return error / type_epsilon(c->shape.type);
}
