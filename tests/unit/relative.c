/* The promise of ORTHON_ACCURACY_RELATIVE, against Jacobi's method in long double, which has 11 bits more
 * than double, or over. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/arguments.h"
#include "support/call.h"
#include "support/check.h"
#include "support/families.h"

static_assert(LDBL_MANT_DIG >= 64, "the reference needs more digits than double has");

typedef long double complex wide;

enum { PROMISED_EPSILONS = 300, ORDERS = 12 };

typedef enum { DOWN, UP, SHUFFLED, TWO_LEVELS, GRADING_COUNT } grading;

static generator g;
static double worst;

static long double wide_abs2(wide x)
{
    return creall(x) * creall(x) + cimagl(x) * cimagl(x);
}

/* Makes two columns orthogonal. Returns whether they were not. */
static bool rotate_columns(wide *x, wide *y, int64_t m)
{
    long double xx = 0;
    long double yy = 0;
    wide xy = 0;
    for (int64_t i = 0; i < m; i++) {
        xx += wide_abs2(x[i]);
        yy += wide_abs2(y[i]);
        xy += conjl(x[i]) * y[i];
    }
    if (wide_abs2(xy) <= 256 * LDBL_EPSILON * LDBL_EPSILON * xx * yy)
        return false;
    const long double half_gap = (yy - xx) / 2;
    const wide tangent = xy / (half_gap + copysignl(sqrtl(half_gap * half_gap + wide_abs2(xy)), half_gap));
    const long double cosine = 1 / sqrtl(1 + wide_abs2(tangent));
    for (int64_t i = 0; i < m; i++) {
        const wide old_x = x[i];
        x[i] = cosine * (old_x - conjl(tangent) * y[i]);
        y[i] = cosine * (y[i] + tangent * old_x);
    }
    return true;
}

/* Replaces A by the R of A = Rᴴ R. */
static void factor(wide *a, int64_t n)
{
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i <= j; i++) {
            wide sum = a[i + j * n];
            for (int64_t l = 0; l < i; l++)
                sum -= conjl(a[l + i * n]) * a[l + j * n];
            a[i + j * n] = i == j ? sqrtl(creall(sum)) : sum / creall(a[i + i * n]);
        }
        memset(a + j + 1 + j * n, 0, (size_t)(n - j - 1) * sizeof *a);
    }
}

static int ascending(const void *x, const void *y)
{
    return (*(const long double *)x > *(const long double *)y) -
           (*(const long double *)x < *(const long double *)y);
}

/* The singular values of a tall matrix, or the eigenvalues of a positive definite one, ascending. */
static long double *reference_values(matrix a, bool is_hermitian)
{
    const int64_t m = a.rows;
    const int64_t n = a.columns;
    wide *w = calloc((size_t)(m * n), sizeof *w);
    long double *values = calloc((size_t)n, sizeof *values);
    for (int64_t i = 0; i < m * n; i++)
        w[i] = (wide)a.at[i];
    if (is_hermitian)
        factor(w, n);
    for (bool has_rotated = true; has_rotated;) {
        has_rotated = false;
        for (int64_t i = 0; i < n; i++)
            for (int64_t j = i + 1; j < n; j++)
                has_rotated |= rotate_columns(w + i * m, w + j * m, m);
    }
    for (int64_t j = 0; j < n; j++) {
        for (int64_t i = 0; i < m; i++)
            values[j] += wide_abs2(w[i + j * m]);
        values[j] = is_hermitian ? values[j] : sqrtl(values[j]);
    }
    qsort(values, (size_t)n, sizeof *values, ascending);
    free(w);
    return values;
}

/* The scale of line i of n. With two levels, a wide matrix has too few large columns to span its range. */
static double scale_of(grading how, int64_t i, int64_t n, int64_t k)
{
    const double ramp = (double)i / (double)MAX(n - 1, 1);
    const double depth = how == DOWN       ? ramp
                         : how == UP       ? 1 - ramp
                         : how == SHUFFLED ? uniform(&g)
                                           : i < n - k / 2;
    return pow(10, -ORDERS * depth);
}

/* With a condition of up to about 4. In a wide matrix, the columns that become large must span its range, and
 * matrix_rotate sees to that only for few rows. */
static matrix well_conditioned(call_shape s)
{
    if (s.m > 32 && s.n >= 4 * s.m)
        return family_member(GAUSSIAN, (family_shape){s.type, s.m, s.n, false}, &g);
    const matrix a = matrix_new(s.m, s.n);
    for (int64_t i = 0; i < MIN(s.m, s.n); i++)
        AT(a, i, i) = 1 + 3 * uniform(&g);
    matrix_rotate(a, is_eigh(s.operation), type_is_complex(s.type), &g);
    return a;
}

/* Such a matrix with its columns or its rows scaled, or if Hermitian both. */
static matrix graded(call_shape s, grading how, bool scales_rows)
{
    const bool is_hermitian = is_eigh(s.operation);
    const int64_t k = MIN(s.m, s.n);
    const matrix a = well_conditioned(s);
    const int64_t lines = scales_rows ? s.m : s.n;
    for (int64_t line = 0; line < lines; line++) {
        const double scale = scale_of(how, line, lines, k);
        for (int64_t j = 0; (is_hermitian || scales_rows) && j < s.n; j++)
            AT(a, line, j) *= scale;
        for (int64_t i = 0; (is_hermitian || !scales_rows) && i < s.m; i++)
            AT(a, i, line) *= scale;
    }
    return a;
}

/* The largest relative error of a value, in ε. */
static double largest_error(const call *c, int64_t index, const long double *expected)
{
    const matrix values = array_get(&c->values, index);
    double largest = 0;
    for (int64_t i = 0; i < values.rows; i++) {
        const long double exact = expected[is_eigh(c->shape.operation) ? i : values.rows - 1 - i];
        const double error = (double)fabsl((long double)creal(values.at[i]) / exact - 1);
        largest = isnan(error) ? HUGE_VAL : fmax(largest, error);
    }
    matrix_free(values);
    return largest / type_epsilon(c->shape.type);
}

/* A batch has each grading of the columns, and for a square SVD each of the rows too. */
static void test_shape(orthon_operation operation, int64_t type, int64_t device, int64_t m, int64_t n)
{
    const int64_t batch = (int64_t)GRADING_COUNT * (m == n && !is_eigh(operation) ? 2 : 1);
    call_shape s = {operation, type, device, batch, m, n, ROW_MAJOR, ROW_MAJOR, ORTHON_LOWER};
    call calls[2] = {call_new(s)};
    s.operation = without_vectors(operation);
    calls[1] = call_new(s);
    for (int64_t index = 0; index < batch; index++) {
        const matrix a = graded(s, index % GRADING_COUNT, index >= GRADING_COUNT);
        call_set_input(&calls[0], index, a);
        call_set_input(&calls[1], index, a);
        matrix_free(a);
    }
    for (call *c = calls; c < calls + 2; c++) {
        array_upload(&c->a);
        check(call_run(c, &(orthon_context){.accuracy = ORTHON_ACCURACY_RELATIVE}) == ORTHON_OK, "%s",
              orthon_message());
        call_download(c);
    }
    for (int64_t index = 0; index < batch; index++) {
        const matrix a = call_get_input(calls, index);
        const matrix tall = m < n ? matrix_adjoint(a) : matrix_copy(a);
        long double *expected = reference_values(tall, is_eigh(operation));
        for (const call *c = calls; c < calls + 2; c++) {
            const double error = largest_error(c, index, expected);
            worst = fmax(worst, error);
            check(error <= PROMISED_EPSILONS, "%s %s %dx%d, matrix %d: a value is off by %.3g eps",
                  operation_names[c->shape.operation], type_names[type], (int)m, (int)n, (int)index, error);
        }
        free(expected);
        matrix_free(a);
        matrix_free(tall);
    }
    call_free(&calls[0]);
    call_free(&calls[1]);
}

static void test_options(int64_t device)
{
    const orthon_view a = orthon_row_major(nullptr, ORTHON_FLOAT32, device, 1, 8, 8);
    orthon_context context = {.accuracy = ORTHON_ACCURACY_RELATIVE};
    orthon_plan plan;
    CHECK(orthon_explain(&context, ORTHON_SVDVALS, &a, &plan) == ORTHON_OK &&
          strcmp(plan.route, "jacobi") == 0 && !plan.waits && strstr(plan.reason, "relative accuracy"));
    context.route = "lapack";
    CHECK(orthon_explain(&context, ORTHON_EIGH, &a, &plan) == ORTHON_BAD_ROUTE &&
          strstr(orthon_message(), "\"lapack\" does not give relative accuracy"));
    CHECK(orthon_explain(&context, ORTHON_QR_R, &a, &plan) == ORTHON_OK);
    context.route = "jacobi";
    CHECK(orthon_explain(&context, ORTHON_EIGH, &a, &plan) == ORTHON_OK);
    context.accuracy = ORTHON_ACCURACY_RELATIVE + 1;
    CHECK(orthon_explain(&context, ORTHON_EIGH, &a, &plan) == ORTHON_BAD_ARGUMENT &&
          strstr(orthon_message(), "accuracy is unknown"));
}

int main(int argc, char **argv)
{
    static const char *const places[] = {"host", "gpu"};
    static const int64_t shapes[][2] = {{2, 2},    {7, 7},     {16, 16},  {29, 29},  {12, 5},    {5, 12},
                                        {150, 9},  {9, 150},   {35, 35},  {70, 34},  {34, 70},   {3000, 4},
                                        {4, 3000}, {100, 100}, {900, 70}, {70, 900}, {260, 260}, {136, 33},
                                        {33, 136}, {2000, 33}, {33, 2000}};
    if (argc != 3 && argc != 4)
        give_up("usage: test-relative host|gpu MAX_SIZE [TYPE]");
    const int64_t device = parse_name("device", argv[1], places, COUNT(places));
    const int64_t max_size = parse_count("size", argv[2]);
    const int64_t only_type = argc == 4 ? parse_name("type", argv[3], type_names, TYPE_COUNT) : -1;
    if (device != ORTHON_HOST && orthon_gpu_count() == 0)
        return EXIT_SKIPPED;
    test_options(device);
    for (int64_t type = 0; type < TYPE_COUNT; type++) {
        for (int i = 0; i < COUNT(shapes) && (only_type < 0 || only_type == type); i++) {
            const int64_t m = shapes[i][0];
            const int64_t n = shapes[i][1];
            if (m * n > max_size * max_size)
                continue;
            test_shape(ORTHON_SVD_THIN, type, device, m, n);
            if (m == n)
                test_shape(ORTHON_EIGH, type, device, n, n);
        }
    }
    printf("the largest relative error is %.1f eps\n", worst);
    return check_summary();
}
