/* Holds every route for linear systems to LAPACK's backward errors, on the gate's families and the data.
 *
 *     test-systems host|gpu TYPE|all SAMPLE SIZE|ROWSxCOLUMNS|data...
 *
 * Each call has every SAMPLE-th family. Layouts, triangles and the number of right-hand sides take turns.
 * Only lu_factor gets the matrices that are not square. */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "conformance/data_files.h"
#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"
#include "trial.h"

enum { MAX_BATCH = 64, MAX_DATA_ROWS = 700 };

/* An error below this many ε is the rounding of the results, where LAPACK's may happen to be exact. */
constexpr double ROUNDING = 1.5;

static int turn;
static double worst_share;
static generator random_numbers = {2027};

typedef struct {
    matrix sources[MAX_BATCH];
    const char *names[MAX_BATCH];
    int count;
} samples;

/* Where the least singular value is rounding error, a pivot may be zero and X may overflow. */
static bool is_nearly_singular(const system_call *c, int64_t index)
{
    int exponent = 0;
    const matrix a = system_matrix(c, index, &exponent);
    const int64_t k = MIN(a.rows, a.columns);
    double *values = malloc((size_t)k * sizeof *values);
    const orthon_view in = orthon_column_major(a.at, ORTHON_COMPLEX128, ORTHON_HOST, 1, a.rows, k);
    const orthon_view out = orthon_column_major(values, ORTHON_FLOAT64, ORTHON_HOST, 1, k, 1);
    CHECK(orthon_svd(nullptr, &in, nullptr, &out, nullptr, nullptr) == ORTHON_OK);
    const double least = values[k - 1];
    const double largest = type_is_double(c->shape.type) ? 0x1p1020 : 0x1p124;
    const bool inverse_overflows = c->shape.operation == ORTHON_INV && ldexp(least, exponent) * largest < 1;
    const bool is_singular = least <= 4 * (double)a.rows * type_epsilon(c->shape.type) * values[0];
    free(values);
    matrix_free(a);
    return is_singular || inverse_overflows;
}

static double complex first_entry(const array *a, int64_t index)
{
    const matrix x = array_get(a, index);
    const double complex entry = x.at[0];
    matrix_free(x);
    return entry;
}

/* Against the pivots of the same route's LU, whose own errors are checked. */
static bool is_right_determinant(const system_call *c, const system_call *factored, int64_t index)
{
    const matrix lu = array_get(&factored->x, index);
    const double least_normal = type_is_double(c->shape.type) ? 0x1p-1022 : 0x1p-126;
    double complex sign = 1;
    double logarithm = 0;
    double slack = 0; /* subnormal pivots have been rounded there */
    for (int64_t j = 0; j < lu.rows; j++) {
        const double size = cabs(AT(lu, j, j));
        sign *= (integer_at(&factored->pivots, index, j) == j + 1 ? 1 : -1) *
                (size > 0 ? AT(lu, j, j) / size : 0);
        logarithm += log(size);
        slack += 4 + 2 * least_normal / size + (type_is_double(c->shape.type) ? fabs(logarithm) : 0);
    }
    matrix_free(lu);
    const double tolerance = slack * type_epsilon(c->shape.type);
    const double complex got = first_entry(&c->x, index);
    if (!(tolerance < 0.5))
        return !isnan(creal(got));
    if (c->shape.operation == ORTHON_SLOGDET)
        return cabs(got - sign) <= tolerance &&
               fabs(creal(first_entry(&c->logarithm, index)) - logarithm) <=
                   tolerance + 2 * fabs(logarithm) * type_epsilon(c->shape.type);
    if (logarithm > -log(least_normal))
        return cabs(got) > 0.5 / least_normal;
    return cabs(got - sign * exp(logarithm)) <= tolerance * exp(logarithm) + least_normal;
}

static void check_matrix(const system_call *c, const system_call *other, int64_t index, const char *name)
{
    const system_shape s = c->shape;
    const int32_t info = integer_at(&c->info, index, 0);
    double error = 0;
    double limit = 0;
    bool passes = false;
    if (s.operation >= ORTHON_DET) {
        passes = info == 0 && is_right_determinant(c, other, index);
    } else if (info != 0 && s.operation != ORTHON_LU_FACTOR) {
        passes = info > 0 && s.operation != ORTHON_CHOLESKY && is_all_nan(&c->x, index) &&
                 is_nearly_singular(c, index);
    } else {
        const double of_lapack = backward_error(other, index);
        error = backward_error(c, index);
        limit = isnan(of_lapack) ? gate_bound(s.n, s.n)
                                 : fmin(fmax(3 * of_lapack, ROUNDING), gate_bound(s.n, s.n));
        passes = error <= limit ||
                 (isnan(error) && s.operation > ORTHON_LU_FACTOR && is_nearly_singular(c, index));
        passes &= info == 0 || (info > 0 && is_nearly_singular(c, index));
        worst_share = fmax(worst_share, error / limit);
    }
    check(passes, "%s %s on %s, %d x %d, %s, turn %d: info %d, error %.2f eps, limit %.2f",
          system_name(s.operation), type_names[s.type], s.route, (int)s.n, (int)s.columns, name, turn, info,
          error, limit);
}

/* Spoils the first matrix: with an infinity, a zero or negative row and column, or a bad pivot. */
static void check_failure(const system_call *intact, const samples *from)
{
    const system_shape s = intact->shape;
    system_call c = system_call_new(s, from->sources, (uint64_t)turn);
    memcpy(c.a.mirror, intact->a.mirror, c.a.bytes); /* BLAS need not make the same bits twice */
    const int64_t j = (int64_t)turn * 7 % s.n;
    const matrix a = array_get(&c.a, 0);
    int32_t expected = s.operation >= ORTHON_DET ? 0 : (int32_t)j + 1;
    for (int64_t at = 0; at < s.n * s.n; at++)
        a.at[at] = at % (s.n + 1) ? 0 : at / s.n == j ? -(s.operation == ORTHON_CHOLESKY && turn % 2) : 1;
    if (turn % 3 == 0 || s.unit_diagonal) {
        AT(a, s.triangle == ORTHON_LOWER ? s.n - 1 : 0, s.triangle == ORTHON_LOWER ? 0 : s.n - 1) =
            (double)INFINITY;
        expected = s.n == 1 && s.unit_diagonal ? 0 : ORTHON_INFO_NOT_FINITE;
    } else if (turn % 3 == 1 && s.operation == ORTHON_LU_SOLVE) {
        *(int32_t *)array_element(&c.pivots, 0, j, 0) = turn % 2 ? 0 : (int32_t)s.n + 1;
        expected = ORTHON_INFO_BAD_PIVOTS;
    }
    array_set(&c.a, 0, a);
    bool passes = system_call_run(&c) == ORTHON_OK && integer_at(&c.info, 0, 0) == expected;
    if (expected < 0 || (expected > 0 && s.operation != ORTHON_LU_FACTOR))
        passes &= is_all_nan(&c.x, 0) && is_all_nan(&c.logarithm, 0);
    else if (s.operation >= ORTHON_DET)
        passes &= first_entry(&c.x, 0) == 0 &&
                  (s.operation == ORTHON_DET || isinf(creal(first_entry(&c.logarithm, 0))));
    for (int64_t index = 1; index < s.batch; index++)
        passes &= array_same_bits(&c.x, &intact->x, index);
    check(passes, "%s %s on %s, %d rows, turn %d: a failure has info %d for %d, or wrong results",
          system_name(s.operation), type_names[s.type], s.route, (int)s.n, turn, integer_at(&c.info, 0, 0),
          expected);
    matrix_free(a);
    system_call_free(&c);
}

static void try_route(system_shape s, const samples *from)
{
    static const int64_t columns[] = {1, 3, 37, 1, 8, 70, 2};
    turn++;
    s.columns = columns[turn % COUNT(columns)];
    s.input_layout = (layout)(uniform(&random_numbers) * LAYOUT_COUNT);
    s.output_layout = (layout)(uniform(&random_numbers) * LAYOUT_COUNT);
    s.triangle = uniform(&random_numbers) < 0.5 ? ORTHON_UPPER : ORTHON_LOWER;
    s.unit_diagonal = s.operation == ORTHON_SOLVE_TRIANGULAR && uniform(&random_numbers) < 0.4;
    const orthon_view like = orthon_row_major(nullptr, s.type, s.device, s.batch, s.n + s.extra_rows, s.n);
    while (orthon_explain_solve(&(orthon_context){.route = s.route}, s.operation, &like, s.columns,
                                &(orthon_plan){}) != ORTHON_OK)
        s.columns /= 2;
    system_call c = system_call_new(s, from->sources, (uint64_t)turn);
    const orthon_status status = system_call_run(&c);
    check(status == ORTHON_OK, "%s", orthon_message());

    system_shape reference = s;
    if (s.operation >= ORTHON_DET) {
        reference.operation = ORTHON_LU_FACTOR;
    } else {
        reference.device = ORTHON_HOST;
        reference.route = "lapack";
    }
    system_call other = system_call_new(reference, from->sources, (uint64_t)turn);
    CHECK(system_call_run(&other) == ORTHON_OK);
    for (int index = 0; status == ORTHON_OK && index < from->count; index++)
        check_matrix(&c, &other, index, from->names[index]);
    if (s.n > 0 && s.extra_rows == 0 && from->count > 1)
        check_failure(&c, from);
    system_call_free(&other);
    system_call_free(&c);
}

static void try_all(int64_t type, int64_t device, samples *from)
{
    const int64_t m = from->sources[0].rows;
    const int64_t n = from->sources[0].columns;
    const orthon_view like = orthon_row_major(nullptr, type, device, from->count, m, n);
    for (orthon_operation operation = ORTHON_CHOLESKY; operation <= ORTHON_SLOGDET; operation++) {
        if (m != n && operation != ORTHON_LU_FACTOR)
            continue;
        int routes = 0;
        const char *name = nullptr;
        for (int i = 0; (name = orthon_route_name(operation, i)); i++) {
            orthon_plan plan;
            if (orthon_explain_solve(&(orthon_context){.route = name}, operation, &like, 1, &plan) !=
                ORTHON_OK)
                continue;
            try_route(
                (system_shape){operation, type, device, from->count, n, .route = name, .extra_rows = m - n},
                from);
            routes++;
        }
        check(routes > 0, "no route takes %s of %d rows", system_name(operation), (int)n);
    }
    while (from->count > 0)
        matrix_free(from->sources[--from->count]);
}

static void try_families(int64_t type, int64_t device, const char *size, int sample)
{
    char *end = nullptr;
    const int64_t m = strtol(size, &end, 10);
    const int64_t n = *end == 'x' ? parse_count("the columns", end + 1) : m;
    if (m < 0 || (*end && *end != 'x'))
        give_up("a size is a number, ROWSxCOLUMNS or \"data\", not \"%s\"", size);
    samples from = {.count = 0};
    for (int family = sample >= family_count() ? GAUSSIAN : turn % sample; family < family_count();
         family += sample) {
        from.names[from.count] = family_name(family);
        from.sources[from.count++] =
            family_member(family, (family_shape){type, m, n, false}, &random_numbers);
    }
    try_all(type, device, &from);
}

static void try_data(int64_t type, int64_t device, int sample)
{
    char pattern[4096];
    glob_t files;
    if (!getenv("ORTHON_TEST_DATA"))
        exit(EXIT_SKIPPED);
    snprintf(pattern, sizeof pattern, "%s/{stcollection/*.dat,suitesparse/*.mtx}",
             getenv("ORTHON_TEST_DATA"));
    if (glob(pattern, GLOB_BRACE, nullptr, &files) != 0)
        give_up("no files match %s", pattern);
    for (size_t i = (size_t)type % (size_t)sample; i < files.gl_pathc; i += (size_t)sample) {
        const data_matrix data = read_data_file(files.gl_pathv[i]);
        if (data.a.rows == data.a.columns && data.a.rows <= MAX_DATA_ROWS / sample &&
            (!data.is_complex || type_is_complex(type))) {
            matrix_scale(data.a, -matrix_exponent(data.a)); /* some leave float32's range */
            samples from = {
                {matrix_copy(data.a), matrix_copy(data.a)}, {files.gl_pathv[i], "the same, rotated"}, 2};
            matrix_rotate(from.sources[1], false, type_is_complex(type), &random_numbers);
            try_all(type, device, &from);
        }
        matrix_free(data.a);
    }
    globfree(&files);
}

int main(int count, char **words)
{
    const command c = read_command(count, words);
    for (int64_t type = c.first_type; type <= c.last_type; type++) {
        for (int i = FIRST_SIZE; i < count; i++) {
            if (strcmp(words[i], "data") == 0)
                try_data(type, c.device, c.sample);
            else
                try_families(type, c.device, words[i], c.sample);
        }
    }
    printf("worst share of the limit: %.2f\n", worst_share);
    return check_summary();
}
