/* Holds the functions that are built on decompositions, and parts of spectra, to the accuracy gate.
 *
 *     test-composed host|gpu TYPE|all SAMPLE ROWS COLUMNS [ROWS COLUMNS]...
 *
 * Each call has every SAMPLE-th family, and a last matrix that is not finite. Layouts take turns. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/view.h"
#include "support/arguments.h"
#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"
#include "trial.h"

enum { RIGHT_HAND_SIDES = 3, MAX_ARRAYS = 8 };

typedef struct {
    int64_t type, device, batch, m, n;
    int first_family, sample;
    array arrays[MAX_ARRAYS];
    int count;
    int64_t columns; /* of B, or of a part's vectors */
    const char *route;
    orthon_context context;
} trial;

static generator random_numbers = {2027};
static double worst_share;

static const array *new_array(trial *t, int64_t type, int64_t rows, int64_t columns, bool is_plain)
{
    const layout how = is_plain ? ROW_MAJOR : (layout)(uniform(&random_numbers) * LAYOUT_COUNT);
    t->arrays[t->count] = array_new(type, t->device, t->batch, rows, columns, how);
    return &t->arrays[t->count++];
}

static int family_of(const trial *t, int64_t index)
{
    return (t->first_family + (int)index * t->sample) % family_count();
}

typedef enum { GENERAL, HERMITIAN, DEFINITE } input_kind;

/* Inverses are in range once the magnitude is near 1. */
static const array *new_input(trial *t, input_kind kind, bool is_near_one)
{
    const array *a = new_array(t, t->type, t->m, t->n, false);
    for (int64_t index = 0; index < t->batch; index++) {
        const family_shape shape = {t->type, t->m, t->n, kind != GENERAL};
        const matrix source = family_member(family_of(t, index), shape, &random_numbers);
        const matrix x =
            kind == DEFINITE ? definite_from(source, type_epsilon(t->type)) : matrix_copy(source);
        matrix_scale(x, is_near_one ? -matrix_exponent(x) : 0);
        if (index == t->batch - 1)
            x.at[0] = (double)NAN;
        array_set(a, index, x);
        matrix_free(source);
        matrix_free(x);
    }
    array_upload(a);
    return a;
}

/* The first array after the inputs is the info, and the last a poisoned workspace of the planned size. */
static int32_t *start(trial *t, orthon_operation operation)
{
    orthon_plan plan = {};
    t->context = (orthon_context){.route = t->route};
    CHECK(orthon_explain_solve(&t->context, operation, &t->arrays[0].view, t->columns, &plan) == ORTHON_OK);
    const array *info = new_array(t, ORTHON_FLOAT32, 1, 1, true);
    const int64_t words = (int64_t)DIVIDE_UP(plan.workspace_bytes, sizeof(float));
    t->arrays[t->count++] = array_new(ORTHON_FLOAT32, t->device, 1, 1, words, ROW_MAJOR);
    t->context.workspace = info[1].view.data;
    t->context.workspace_bytes = plan.workspace_bytes;
    return info->view.data;
}

static void finish(const trial *t, orthon_status status, const array *result)
{
    check(status == ORTHON_OK, "%s", orthon_message());
    for (int i = 0; i < t->count; i++) {
        array_download(&t->arrays[i]);
        CHECK(array_has_guard_bands(&t->arrays[i]));
    }
    for (int64_t index = 0; index < t->batch; index++)
        CHECK(integer_at(&t->arrays[t->count - 2], index, 0) ==
              (index < t->batch - 1 ? 0 : ORTHON_INFO_NOT_FINITE));
    CHECK(is_all_nan(result, t->batch - 1));
}

/* Matrices of one check, which are freed together. */
static matrix kept[32];
static int kept_count;

static matrix keep(matrix a)
{
    return kept[kept_count++] = a;
}

static matrix get(const array *a, int64_t index, int exponent)
{
    const matrix x = keep(array_get(a, index));
    matrix_scale(x, exponent);
    return x;
}

static matrix times(char op_a, matrix a, char op_b, matrix b)
{
    const matrix c = keep(matrix_new(op_a == 'N' ? a.rows : a.columns, op_b == 'N' ? b.columns : b.rows));
    matrix_add_product(c, 1, op_a, a, op_b, b);
    return c;
}

static matrix minus(matrix a, matrix b)
{
    const matrix c = keep(matrix_copy(a));
    for (int64_t at = 0; at < a.rows * a.columns; at++)
        c.at[at] -= b.at[at];
    return c;
}

static double from_identity(matrix a)
{
    for (int64_t i = 0; i < a.rows; i++)
        AT(a, i, i) -= 1;
    return matrix_norm(a);
}

static bool is_hermitian(matrix a)
{
    return matrix_norm(minus(a, keep(matrix_adjoint(a)))) == 0;
}

static void hold(const trial *t, int64_t index, const char *what, double error, double size)
{
    const double share = error == 0 ? 0 : error / size / type_epsilon(t->type) / gate_bound(t->m, t->n);
    worst_share = fmax(worst_share, share);
    check(share <= 1, "%s %s, %s %d x %d, %s: %.2f of the gate", what, t->route ? t->route : "",
          type_names[t->type], (int)t->m, (int)t->n, family_name(family_of(t, index)), share);
}

static void free_kept(void)
{
    while (kept_count > 0)
        matrix_free(kept[--kept_count]);
}

static void try_square_root(trial *t)
{
    const array *a = new_input(t, DEFINITE, false);
    const array *root = new_array(t, t->type, t->n, t->n, false);
    int32_t *info = start(t, ORTHON_HERMITIAN_POWER);
    finish(
        t,
        orthon_hermitian_power(&t->context, &a->view, (orthon_triangle)(t->n % 2), 0.5, 0, &root->view, info),
        root);
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const int half = matrix_exponent(get(a, index, 0)) / 2;
        const matrix x = get(root, index, -half);
        const matrix square = get(a, index, -2 * half);
        CHECK(is_hermitian(x));
        hold(t, index, "square root", matrix_norm(minus(square, times('N', x, 'N', x))),
             2 * matrix_norm(square));
    }
}

static void try_polar(trial *t)
{
    const bool rotation = t->m == t->n && !type_is_complex(t->type);
    const array *a = new_input(t, GENERAL, false);
    const array *u = new_array(t, t->type, t->m, t->n, false);
    const array *h = new_array(t, t->type, t->n, t->n, false);
    int32_t *info = start(t, ORTHON_POLAR);
    finish(t, orthon_polar(&t->context, &a->view, rotation, &u->view, &h->view, info), u);
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const int exponent = matrix_exponent(get(a, index, 0));
        const matrix x = get(a, index, -exponent);
        const matrix q = get(u, index, 0);
        const matrix p = get(h, index, -exponent);
        CHECK(is_hermitian(p));
        hold(t, index, "polar", matrix_norm(minus(x, times('N', q, 'N', p))), 2 * matrix_norm(x));
        hold(t, index, "polar factor",
             from_identity(t->m < t->n ? times('N', q, 'C', q) : times('C', q, 'N', q)),
             2 * sqrt((double)MIN(t->m, t->n)));
        double complex det = 1;
        const orthon_view in = orthon_column_major(q.at, ORTHON_COMPLEX128, ORTHON_HOST, 1, t->n, t->n);
        const orthon_view out = orthon_column_major(&det, ORTHON_COMPLEX128, ORTHON_HOST, 1, 1, 1);
        CHECK(!rotation || (orthon_det(nullptr, &in, &out, nullptr) == ORTHON_OK && creal(det) > 0));
    }
}

static void try_pinv(trial *t)
{
    const array *a = new_input(t, GENERAL, true);
    const array *inverse = new_array(t, t->type, t->n, t->m, false);
    int32_t *info = start(t, ORTHON_PINV);
    finish(t, orthon_pinv(&t->context, &a->view, -1, 0, &inverse->view, info), inverse);
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const matrix x = get(a, index, 0);
        const matrix y = get(inverse, index, 0);
        const double size = matrix_norm(x) * (matrix_norm(x) * matrix_norm(y) + (double)MAX(t->m, t->n) / 8);
        hold(t, index, "pinv", matrix_norm(minus(x, times('N', x, 'N', times('N', y, 'N', x)))), size);
    }
}

/* The rank that a family has by its making, or -1. */
static int64_t known_rank(const trial *t, int64_t index)
{
    const char *name = family_name(family_of(t, index));
    if (strcmp(name, "identity") == 0 || strcmp(name, "unitary") == 0)
        return MIN(t->m, t->n);
    if (strncmp(name, "all ones", 8) == 0 || strcmp(name, "constant") == 0 || strcmp(name, "rank one") == 0)
        return 1;
    return strcmp(name, "zero") == 0 ? 0 : -1;
}

static void check_ranks(const trial *t, const array *ranks, const char *what)
{
    CHECK(integer_at(ranks, t->batch - 1, 0) == -1);
    for (int64_t index = 0; index < t->batch - 1; index++)
        check(known_rank(t, index) < 0 || integer_at(ranks, index, 0) == known_rank(t, index),
              "%s, %s %d x %d, %s: rank %d", what, type_names[t->type], (int)t->m, (int)t->n,
              family_name(family_of(t, index)), integer_at(ranks, index, 0));
}

static void try_matrix_rank(trial *t)
{
    const array *a = new_input(t, GENERAL, false);
    const array *ranks = new_array(t, ORTHON_FLOAT32, 1, 1, true);
    int32_t *info = start(t, ORTHON_MATRIX_RANK);
    finish(t, orthon_matrix_rank(&t->context, &a->view, -1, 0, ranks->view.data, info), ranks);
    check_ranks(t, ranks, "matrix_rank");
}

/* The residual is orthogonal to the range of a matrix near A. */
static void try_least_squares(trial *t, bool wants_values)
{
    const array *a = new_input(t, GENERAL, true);
    const array *b = new_array(t, t->type, t->m, RIGHT_HAND_SIDES, false);
    for (int64_t index = 0; index < t->batch; index++, free_kept()) {
        const family_shape shape = {t->type, t->n, RIGHT_HAND_SIDES, false};
        const matrix in_range =
            times('N', get(a, index, 0), 'N', keep(family_member(GAUSSIAN, shape, &random_numbers)));
        for (int64_t i = 0; i < t->m; i++)
            AT(in_range, i, 0) = 0x1p-30 * gaussian(&random_numbers, type_is_complex(t->type));
        array_set(b, index, in_range);
    }
    array_upload(b);
    const array *x = new_array(t, t->type, t->n, RIGHT_HAND_SIDES, false);
    const array *squares = new_array(t, real_type(t->type), RIGHT_HAND_SIDES, 1, false);
    const array *ranks = new_array(t, ORTHON_FLOAT32, 1, 1, true);
    const array *values = new_array(t, real_type(t->type), MIN(t->m, t->n), 1, false);
    int32_t *info = start(t, ORTHON_LSTSQ);
    finish(t,
           orthon_lstsq(&t->context, &a->view, &b->view, -1, &x->view, &squares->view, ranks->view.data,
                        wants_values ? &values->view : nullptr, info),
           x);
    check_ranks(t, ranks, "lstsq");
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const matrix matrix_a = get(a, index, 0);
        const matrix solution = get(x, index, 0);
        const matrix residual = minus(get(b, index, 0), times('N', matrix_a, 'N', solution));
        const double size = matrix_norm(matrix_a) * matrix_norm(solution) + matrix_norm(get(b, index, 0));
        hold(t, index, "lstsq", matrix_norm(times('C', matrix_a, 'N', residual)),
             matrix_norm(matrix_a) * size);
        const matrix sums = get(squares, index, 0);
        const double norm = sqrt(creal(sums.at[0] + sums.at[1] + sums.at[2]));
        hold(t, index, "residuals", fabs(norm - matrix_norm(residual)), size);
    }
}

static void try_lstsq(trial *t)
{
    try_least_squares(t, true);
}

static void try_lstsq_without_values(trial *t)
{
    try_least_squares(t, false);
}

static void try_generalized_eigh(trial *t)
{
    const array *a = new_input(t, HERMITIAN, true);
    const array *b = new_array(t, t->type, t->n, t->n, false);
    for (int64_t index = 0; index < t->batch; index++, free_kept()) {
        const matrix g = keep(
            family_member(GAUSSIAN, (family_shape){t->type, t->n, 4 * t->n + 8, false}, &random_numbers));
        const matrix definite = times('N', g, 'C', g);
        matrix_scale(definite, -matrix_exponent(definite));
        array_set(b, index, definite);
    }
    array_upload(b);
    const array *values = new_array(t, real_type(t->type), t->n, 1, false);
    const array *vectors = new_array(t, t->type, t->n, t->n, false);
    int32_t *info = start(t, ORTHON_GENERALIZED_EIGH);
    finish(t,
           orthon_generalized_eigh(&t->context, &a->view, &b->view, (orthon_triangle)(t->n % 2),
                                   &values->view, &vectors->view, info),
           vectors);
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const matrix x = get(vectors, index, 0);
        const matrix w = get(values, index, 0);
        const matrix bx = times('N', get(b, index, 0), 'N', x);
        const matrix inner = times('C', x, 'N', times('N', get(a, index, 0), 'N', x));
        for (int64_t i = 0; i < t->n; i++)
            AT(inner, i, i) -= w.at[i];
        hold(t, index, "generalized values", matrix_norm(inner), 2 * matrix_norm(w));
        hold(t, index, "generalized vectors", from_identity(times('C', x, 'N', bx)), 2 * sqrt((double)t->n));
    }
}

/* Rows `first` on of the values that the CPU finds for the whole matrix. */
static matrix reference_values(matrix a, bool is_eigh, int64_t first, int64_t count)
{
    const matrix all = keep(matrix_new(MIN(a.rows, a.columns), 1));
    const orthon_view in = orthon_column_major(a.at, ORTHON_COMPLEX128, ORTHON_HOST, 1, a.rows, a.columns);
    const orthon_view real_parts = {all.at, ORTHON_FLOAT64, ORTHON_HOST, 1, all.rows, 1, 0, 2, 1};
    const orthon_context on_cpu = {.placement = ORTHON_CPU_ONLY};
    CHECK((is_eigh ? orthon_eigh(&on_cpu, &in, ORTHON_LOWER, &real_parts, nullptr, nullptr)
                   : orthon_svd(&on_cpu, &in, nullptr, &real_parts, nullptr, nullptr)) == ORTHON_OK);
    return (matrix){count, 1, all.at + first};
}

/* A V = U Σ and Aᴴ U = V Σ, where for eigh U is V. */
static void hold_part(const trial *t, int64_t index, factors f, int64_t first)
{
    const bool is_eigh = f.operation == ORTHON_EIGH;
    const matrix u = f.left;
    const matrix v = is_eigh ? u : keep(matrix_adjoint(f.right));
    const matrix sigma = keep(matrix_new(t->columns, t->columns));
    for (int64_t i = 0; i < t->columns; i++)
        AT(sigma, i, i) = f.values.at[i];
    const double norm = matrix_norm(f.a);
    check(!form_fault(f), "%s: %s", t->route, form_fault(f));
    hold(t, index, "values", matrix_norm(minus(f.values, reference_values(f.a, is_eigh, first, t->columns))),
         norm);
    hold(t, index, "A V", matrix_norm(minus(times('N', f.a, 'N', v), times('N', u, 'N', sigma))), norm);
    hold(t, index, "A^H U", matrix_norm(minus(times('C', f.a, 'N', u), times('N', v, 'N', sigma))), norm);
    hold(t, index, "orthogonality",
         from_identity(times('C', u, 'N', u)) + from_identity(times('C', v, 'N', v)),
         2 * sqrt((double)t->columns));
}

static void try_part(trial *t, bool is_eigh)
{
    const int64_t k = MIN(t->m, t->n);
    t->columns = 1 + (int64_t)(uniform(&random_numbers) * (double)(k - 1));
    const int64_t first = is_eigh ? (int64_t)(uniform(&random_numbers) * (double)(k - t->columns + 1)) : 0;
    const array *a = new_input(t, is_eigh ? HERMITIAN : GENERAL, false);
    const array *u = new_array(t, t->type, t->m, t->columns, false);
    const array *w = new_array(t, real_type(t->type), t->columns, 1, false);
    const array *vh = new_array(t, t->type, is_eigh ? 0 : t->columns, t->n, false);
    int32_t *info = start(t, is_eigh ? ORTHON_PARTIAL_EIGH : ORTHON_PARTIAL_SVD);
    finish(t,
           is_eigh ? orthon_partial_eigh(&t->context, &a->view, (orthon_triangle)(first % 2), first, &w->view,
                                         &u->view, info)
                   : orthon_partial_svd(&t->context, &a->view, &u->view, &w->view, &vh->view, info),
           u);
    CHECK(array_is_exactly_written(u) && array_is_exactly_written(w) && array_is_exactly_written(vh));
    for (int64_t index = 0; index < t->batch - 1; index++, free_kept()) {
        const int exponent = -matrix_exponent(get(a, index, 0));
        hold_part(t, index,
                  (factors){is_eigh ? ORTHON_EIGH : ORTHON_SVD_THIN, t->type, get(a, index, exponent),
                            get(u, index, 0), get(w, index, exponent), get(vh, index, 0)},
                  first);
    }
}

static void try_part_of_svd(trial *t)
{
    try_part(t, false);
}

static void try_part_of_eigh(trial *t)
{
    try_part(t, true);
}

static void try_one(trial t, void (*function)(trial *))
{
    t.first_family = t.sample < family_count() ? (int)(uniform(&random_numbers) * t.sample) : GAUSSIAN;
    function(&t);
    while (t.count > 0)
        array_free(&t.arrays[--t.count]);
}

/* Jacobi is slow, and gives parts as most routes do. */
static void try_on_routes(trial t, orthon_operation operation, void (*function)(trial *))
{
    const orthon_view a = orthon_row_major(nullptr, t.type, t.device, t.batch, t.m, t.n);
    orthon_plan plan;
    for (int i = 0; (t.route = orthon_route_name(operation, i)); i++)
        if (strcmp(t.route, "jacobi") != 0 &&
            orthon_explain(&(orthon_context){.route = t.route}, operation, &a, &plan) == ORTHON_OK)
            try_one(t, function);
}

static void try_all(trial t)
{
    static void (*const functions[])(trial *) = {
        try_polar,           try_pinv, try_matrix_rank, try_lstsq, try_lstsq_without_values, try_square_root,
        try_generalized_eigh};
    for (int i = 0; i < COUNT(functions) - (t.m == t.n ? 0 : 2); i++)
        try_one(t, functions[i]);
    try_on_routes(t, ORTHON_PARTIAL_SVD, try_part_of_svd);
    try_on_routes(t, ORTHON_PARTIAL_EIGH, try_part_of_eigh);
}

int main(int count, char **words)
{
    const command c = read_command(count, words);
    for (int64_t type = c.first_type; type <= c.last_type; type++)
        for (int i = FIRST_SIZE; i + 1 < count; i += 2)
            try_all((trial){type, c.device, DIVIDE_UP(family_count(), c.sample) + 1,
                            parse_count("rows", words[i]), parse_count("columns", words[i + 1]),
                            .sample = c.sample, .columns = RIGHT_HAND_SIDES});
    printf("worst share of the gate: %.2f\n", worst_share);
    return check_summary();
}
