#include "trial.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/gate.h"
#include "support/lapack_loop.h"

const char *const spoil_names[SPOIL_COUNT] = {"nothing", "value", "vector", "nan", "sign", "guard"};
spoil spoiled;
worst_errors worst;
char worst_case[256];

typedef struct {
    char text[160];
} label;

static label describe(trial t)
{
    const call_shape s = t.shape;
    label l;
    snprintf(l.text, sizeof l.text, "%s %s %s %s %lldx%lldx%lld %s to %s%s",
             s.device == ORTHON_HOST ? "host" : "gpu", t.route ? t.route : "default",
             operation_names[s.operation], type_names[s.type], (long long)s.batch, (long long)s.m,
             (long long)s.n, layout_names[s.input_layout], layout_names[s.output_layout],
             s.triangle == ORTHON_UPPER ? " upper" : "");
    return l;
}

static orthon_status plan_for(trial t, orthon_plan *plan)
{
    const call_shape s = t.shape;
    const orthon_view a = orthon_row_major(nullptr, s.type, s.device, s.batch, s.m, s.n);
    return orthon_explain(&(orthon_context){.route = t.route}, s.operation, &a, plan);
}

bool is_listed(const char *word, const char *list)
{
    const size_t length = strlen(word);
    for (const char *at = list; (at = strstr(at, word)); at++)
        if ((at == list || at[-1] == ',') && (at[length] == ',' || at[length] == 0))
            return true;
    return false;
}

bool route_takes(trial t)
{
    orthon_plan plan;
    return plan_for(t, &plan) != ORTHON_BAD_ROUTE;
}

static trial values_only(trial t)
{
    t.shape.operation = without_vectors(t.shape.operation);
    return t;
}

static call filled(call_shape shape, const sample *samples)
{
    const call c = call_new(shape);
    for (int64_t index = 0; index < shape.batch; index++)
        call_set_input(&c, index, samples[index].a);
    return c;
}

/* Runs with exactly the workspace that the plan asks for, misaligned, and full of `poison` bytes. */
static void run_guarded(trial t, const call *c, int poison)
{
    enum { MISALIGNMENT = 4 };
    const label l = describe(t);
    orthon_plan plan = {.route = nullptr};
    check(plan_for(t, &plan) == ORTHON_OK, "%s: %s", l.text, orthon_message());
    const int64_t words = (int64_t)DIVIDE_UP(plan.workspace_bytes + MISALIGNMENT, sizeof(float));
    array workspace = array_new(ORTHON_FLOAT32, t.shape.device, 1, 1, words, ROW_MAJOR);
    char *first = array_element(&workspace, 0, 0, 0);
    memset(first + MISALIGNMENT, poison, plan.workspace_bytes);
    array_upload(&workspace);
    array_upload(&c->a);
    char *input = memcpy(malloc(c->a.bytes), c->a.mirror, c->a.bytes);

    const orthon_context context = {.route = t.route,
                                    .workspace = (char *)workspace.view.data + MISALIGNMENT,
                                    .workspace_bytes = plan.workspace_bytes};
    check(call_run(c, &context) == ORTHON_OK, "%s: %s", l.text, orthon_message());

    call_download(c);
    array_download(&c->a);
    array_download(&workspace);
    if (spoiled == SPOIL_GUARD)
        c->left.mirror[c->left.bytes - 1] = 0;
    check(memcmp(input, c->a.mirror, c->a.bytes) == 0, "%s: the input changed", l.text);
    check(array_is_exactly_written(&c->left) && array_is_exactly_written(&c->values) &&
              array_is_exactly_written(&c->right),
          "%s: an output is unwritten, or a guard band is damaged", l.text);
    check(array_has_guard_bands(&workspace), "%s: the workspace's guard band is damaged", l.text);
    free(input);
    array_free(&workspace);
}

/* A little damage: twice the gate. */
static void spoil_factors(factors f)
{
    const double error = 2 * gate_bound(f.a.rows, f.a.columns) * type_epsilon(f.type);
    const matrix scaled = is_qr(f.operation) ? f.right : f.values;
    for (int64_t i = 0; spoiled == SPOIL_VALUE && i < scaled.rows * scaled.columns; i++)
        scaled.at[i] *= 1 + error;
    if ((spoiled == SPOIL_VECTOR || spoiled == SPOIL_NAN) && f.left.rows * f.left.columns > 0)
        f.left.at[0] += spoiled == SPOIL_NAN ? (double)NAN : error * sqrt((double)f.left.columns);
    for (int64_t i = 0; spoiled == SPOIL_SIGN && i < f.left.rows * f.left.columns; i++)
        f.left.at[i] *= -1;
    for (int64_t i = 0; spoiled == SPOIL_SIGN && i < f.right.rows * f.right.columns; i++)
        f.right.at[i] *= -1;
}

static void check_error(const label *l, const sample *s, const char *what, double error, double *largest)
{
    const double bound = gate_bound(s->a.rows, s->a.columns);
    check(error <= bound, "%s, %s: %s is %.1f eps, over the gate of %.1f", l->text, s->name, what, error,
          bound);
    if (error / bound > fmax(fmax(worst.residual, worst.orthogonality), worst.gap))
        snprintf(worst_case, sizeof worst_case, "%s, %s", l->text, s->name);
    *largest = fmax(*largest, error / bound);
}

static void check_form(const label *l, const sample *s, factors f, int32_t info)
{
    const char *fault = info != ORTHON_INFO_OK ? "info is set" : form_fault(f);
    check(!fault, "%s, %s: %s%s", l->text, s->name, fault ? fault : "",
          has_vectors(f.operation) ? "" : " (values only)");
}

void check_accuracy(trial t, const sample *samples)
{
    const label l = describe(t);
    call full = filled(t.shape, samples);
    call alone = filled(values_only(t).shape, samples);
    run_guarded(t, &full, 0xFF);
    run_guarded(values_only(t), &alone, 0xFF);
    for (int64_t index = 0; index < t.shape.batch; index++) {
        const sample *s = &samples[index];
        const factors f = factors_of(&full, index);
        const factors values = factors_of(&alone, index);
        spoil_factors(f);
        check_error(&l, s, "the residual", residual(f), &worst.residual);
        check_error(&l, s, "the orthogonality", orthogonality(f), &worst.orthogonality);
        check_error(&l, s, "the gap to the values alone", values_gap(values, f), &worst.gap);
        check_form(&l, s, f, call_info(&full, index));
        check_form(&l, s, values, call_info(&alone, index));
        factors_free(f);
        factors_free(values);
    }
    call_free(&full);
    call_free(&alone);
}

static bool is_all_nan(matrix x)
{
    for (int64_t i = 0; i < x.rows * x.columns; i++)
        if (!isnan(creal(x.at[i])))
            return false;
    return true;
}

/* Puts a NaN or an infinity in a place, and a part, that depend on the index. */
static void set_non_finite(const call *c, int64_t index, matrix original)
{
    const double values[] = {(double)NAN, HUGE_VAL, -HUGE_VAL};
    const matrix a = matrix_copy(original);
    const int64_t i = index * 7 % a.rows;
    const int64_t j = index * 11 % a.columns;
    const bool is_imaginary = type_is_complex(c->shape.type) && i != j && index % 2;
    ((double *)&AT(a, i, j))[is_imaginary] = values[index / 3 % 3];
    if (is_eigh(c->shape.operation))
        AT(a, j, i) = AT(a, i, j);
    call_set_input(c, index, a);
    matrix_free(a);
}

static void check_isolation_of(trial t, const sample *samples)
{
    const label l = describe(t);
    const bool has_entries = t.shape.m > 0 && t.shape.n > 0;
    call clean = filled(t.shape, samples);
    call mixed = filled(t.shape, samples);
    for (int64_t index = 1; has_entries && index < t.shape.batch; index += 3)
        set_non_finite(&mixed, index, samples[index].a);
    run_guarded(t, &clean, 0xFF);
    run_guarded(t, &mixed, 0x3F);
    for (int64_t index = 0; index < t.shape.batch; index++) {
        const factors f = factors_of(&mixed, index);
        if (has_entries && index % 3 == 1)
            check(call_info(&mixed, index) == ORTHON_INFO_NOT_FINITE && is_all_nan(f.left) &&
                      is_all_nan(f.values) && is_all_nan(f.right),
                  "%s, %s with a NaN or an infinity: info or the results do not say so", l.text,
                  samples[index].name);
        else
            check(call_same_bits(&clean, &mixed, index), "%s, %s: the bits changed", l.text,
                  samples[index].name);
        factors_free(f);
    }
    call_free(&clean);
    call_free(&mixed);
}

void check_isolation(trial t, const sample *samples)
{
    check_isolation_of(t, samples);
    check_isolation_of(values_only(t), samples);
}

static worst_errors mean_errors(const call *c)
{
    worst_errors mean = {0, 0, 0};
    for (int64_t index = 0; index < c->shape.batch; index++) {
        const factors f = factors_of(c, index);
        mean.residual += residual(f) / (double)c->shape.batch;
        mean.orthogonality += orthogonality(f) / (double)c->shape.batch;
        factors_free(f);
    }
    return mean;
}

/* LAPACK's one Jacobi routine is the thin SVD of a tall matrix, which stands in for the other forms. */
static call solved_by_gesvj(call_shape s, const sample *samples)
{
    const call c = call_new((call_shape){ORTHON_SVD_THIN, s.type, ORTHON_HOST, s.batch, MAX(s.m, s.n),
                                         MIN(s.m, s.n), COLUMN_MAJOR, COLUMN_MAJOR, ORTHON_LOWER});
    for (int64_t index = 0; index < s.batch; index++) {
        const matrix tall = s.m < s.n ? matrix_adjoint(samples[index].a) : matrix_copy(samples[index].a);
        call_set_input(&c, index, tall);
        matrix_free(tall);
    }
    run_lapack_loop(&c, JACOBI);
    return c;
}

static call solved_by_lapack(trial t, const sample *samples)
{
    const call_shape s = t.shape;
    if (is_listed(t.route, "jacobi"))
        return solved_by_gesvj(s, samples);
    const call c = filled((call_shape){s.operation, s.type, ORTHON_HOST, s.batch, s.m, s.n, COLUMN_MAJOR,
                                       COLUMN_MAJOR, ORTHON_LOWER},
                          samples);
    const bool sweeps = is_listed(t.route, "thread,ql,golub_kahan,lanes");
    run_lapack_loop(&c, sweeps ? QR_ITERATION : DIVIDE_AND_CONQUER);
    return c;
}

void check_against_lapack(trial t, const sample *samples)
{
    call ours = filled(t.shape, samples);
    run_guarded(t, &ours, 0xFF);
    call theirs = solved_by_lapack(t, samples);

    const worst_errors a = mean_errors(&ours);
    const worst_errors b = mean_errors(&theirs);
    check(a.residual <= 3 * b.residual && a.orthogonality <= 3 * b.orthogonality,
          "%s: residual and orthogonality are %.1f and %.1f eps, LAPACK's %.1f and %.1f", describe(t).text,
          a.residual, a.orthogonality, b.residual, b.orthogonality);
    call_free(&ours);
    call_free(&theirs);
}
