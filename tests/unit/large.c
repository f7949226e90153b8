/* The route `cores` on shapes beyond those of the conformance program: it passes the gate, and any number
 * of threads gives the same bits.
 *
 * usage: test-large [few|all]
 * By default each shape gets one type and a few families. `few` takes the smaller shapes
 * only, and `all` takes every type and family. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/check.h"
#include "support/families.h"
#include "support/gate.h"

typedef struct {
    orthon_operation operation;
    int type, m, n;
    bool is_small; /* enough for two more families */
    const char *family;
} shape;

static const shape shapes[] = {
    /* Several shares, slabs and merges by a crew; clusters of roots; each delay; and each size of block. */
    {ORTHON_EIGH, ORTHON_COMPLEX128, 203, 203, true, "clusters"},
    {ORTHON_EIGH, ORTHON_FLOAT32, 390, 390, true, "glued Wilkinson"},
    {ORTHON_EIGH, ORTHON_COMPLEX64, 515, 515, false, "two repeated values"},
    {ORTHON_EIGH, ORTHON_FLOAT64, 1283, 1283, false, "Gaussian"},
    {ORTHON_SVD_THIN, ORTHON_COMPLEX64, 275, 260, true, "graded down"},
    {ORTHON_SVD_FULL, ORTHON_FLOAT64, 150, 280, true, "low rank"},
    {ORTHON_SVD_FULL, ORTHON_FLOAT32, 420, 200, true, "equal values and tiny ones"},
    {ORTHON_SVD_THIN, ORTHON_FLOAT64, 530, 530, false, "clusters"},
    {ORTHON_SVD_THIN, ORTHON_FLOAT32, 337, 337, true, "peaked band"},
    {ORTHON_EIGH, ORTHON_FLOAT64, 700, 700, false, "geometric spectrum"},
    {ORTHON_QR_REDUCED, ORTHON_COMPLEX64, 300, 300, true, "zero rows and columns"},
    {ORTHON_QR_COMPLETE, ORTHON_FLOAT32, 1040, 1030, false, "Gaussian"},
    {ORTHON_QR_REDUCED, ORTHON_FLOAT64, 70, 900, true, "low rank"},
    {ORTHON_QR_REDUCED, ORTHON_FLOAT32, 5, 9000, true, "graded columns"},
    /* The values alone take two stages here, and in the sanitized build almost everywhere. */
    {ORTHON_SVD_THIN, ORTHON_COMPLEX128, 1001, 995, false, "geometric spectrum"},
    /* Chunks of panels: without blocks, on three levels, in step, and with square factors. */
    {ORTHON_QR_REDUCED, ORTHON_FLOAT32, 50001, 3, true, "rank one"},
    {ORTHON_SVD_THIN, ORTHON_COMPLEX128, 13, 2600, true, "near underflow"},
    {ORTHON_QR_REDUCED, ORTHON_COMPLEX128, 80001, 15, false, "nearly dependent"},
    {ORTHON_QR_REDUCED, ORTHON_COMPLEX128, 8300, 257, false, "constant triangle"},
    {ORTHON_QR_COMPLETE, ORTHON_COMPLEX128, 1030, 32, false, "low rank"},
    {ORTHON_SVD_FULL, ORTHON_COMPLEX128, 1060, 33, false, "low rank"},
    /* Chunks held by rows: with a scaling that is guessed right and wrong, and with square factors. */
    {ORTHON_QR_REDUCED, ORTHON_FLOAT64, 2900, 70, true, "near overflow"},
    {ORTHON_SVD_THIN, ORTHON_FLOAT32, 1500, 53, true, "zero rows and columns"},
    {ORTHON_QR_REDUCED, ORTHON_COMPLEX64, 2100, 35, true, "band graded up"},
    {ORTHON_SVD_THIN, ORTHON_COMPLEX64, 4300, 130, false, "graded up"},
    {ORTHON_QR_COMPLETE, ORTHON_COMPLEX128, 610, 19, true, "low rank"},
    {ORTHON_SVD_FULL, ORTHON_FLOAT32, 33, 870, false, "low rank"},
};

static double worst_share;

/* With a workspace full of `poison` bytes. */
static call solved(call_shape s, const matrix *inputs, int threads, int poison)
{
    const call c = call_new(s);
    for (int64_t index = 0; index < s.batch; index++)
        call_set_input(&c, index, inputs[index]);
    orthon_context context = {.route = "cores", .threads = threads};
    orthon_plan plan;
    if (orthon_explain(&context, s.operation, &c.a.view, &plan) != ORTHON_OK)
        give_up("%s", orthon_message());
    context.workspace_bytes = plan.workspace_bytes;
    context.workspace = malloc(plan.workspace_bytes);
    if (!context.workspace)
        give_up("no memory for a workspace");
    memset(context.workspace, poison, plan.workspace_bytes);
    check(call_run(&c, &context) == ORTHON_OK, "%s", orthon_message());
    free(context.workspace);
    const volatile float smallest = FLT_MIN;
    check(smallest / 2 > 0, "the call left this thread flushing subnormal numbers");
    return c;
}

static void check_matrix(const call *on_one, const call *on_many, const call *values, int64_t index,
                         int family)
{
    const call_shape s = on_one->shape;
    char label[128];
    snprintf(label, sizeof label, "%s %s %lldx%lld, %s", operation_names[s.operation], type_names[s.type],
             (long long)s.m, (long long)s.n, family_name(family));
    check(call_same_bits(on_one, on_many, index), "%s: the bits depend on the threads or the workspace",
          label);
    const factors f = factors_of(on_many, index);
    const factors alone = factors_of(values, index);
    const double errors[] = {residual(f), orthogonality(f), values_gap(alone, f)};
    for (int i = 0; i < COUNT(errors); i++) {
        check(errors[i] <= gate_bound(s.m, s.n),
              "%s: residual, orthogonality and gap are %.1f, %.1f and %.1f eps", label, errors[0], errors[1],
              errors[2]);
        worst_share = fmax(worst_share, errors[i] / gate_bound(s.m, s.n));
    }
    const char *fault = call_info(on_many, index) != ORTHON_INFO_OK ? "info is set" : form_fault(f);
    check(!fault, "%s: %s", label, fault ? fault : "");
    factors_free(f);
    factors_free(alone);
}

/* Thread counts and layouts go round from one batch to the next. */
static void check_batch(shape t, const int *families, int batch)
{
    static const int thread_counts[] = {16, 2, 5, 3, 12, 7};
    static generator g = {1};
    static int turn;
    turn++;
    call_shape s = {t.operation,
                    t.type,
                    ORTHON_HOST,
                    batch,
                    t.m,
                    t.n,
                    turn % LAYOUT_COUNT,
                    turn / 2 % LAYOUT_COUNT,
                    is_eigh(t.operation) && turn % 3 == 0 ? ORTHON_UPPER : ORTHON_LOWER};
    matrix *inputs = calloc((size_t)batch, sizeof *inputs);
    for (int i = 0; i < batch; i++)
        inputs[i] = family_member(families[i], (family_shape){t.type, t.m, t.n, is_eigh(t.operation)}, &g);

    call on_one = solved(s, inputs, 1, 0x3F);
    call on_many = solved(s, inputs, thread_counts[turn % COUNT(thread_counts)], 0xFF);
    s.operation = without_vectors(s.operation);
    call values = solved(s, inputs, 4, 0xFF);
    for (int i = 0; i < batch; i++) {
        check_matrix(&on_one, &on_many, &values, i, families[i]);
        matrix_free(inputs[i]);
    }
    free(inputs);
    call_free(&on_one);
    call_free(&on_many);
    call_free(&values);
}

int main(int argc, char **argv)
{
    const bool takes_few = argc == 2 && strcmp(argv[1], "few") == 0;
    const bool takes_all = argc == 2 && strcmp(argv[1], "all") == 0;
    if (argc > 1 && !takes_few && !takes_all)
        give_up("usage: test-large [few|all]");
    keep_freed_memory();
    for (int i = 0; i < COUNT(shapes); i++) {
        shape t = shapes[i];
        const int families[] = {family_called(t.family), family_called("constant"), GAUSSIAN};
        if (t.is_small || !takes_few)
            check_batch(t, families, t.is_small ? COUNT(families) : 1);
        for (t.type = 0; takes_all && t.type < TYPE_COUNT; t.type++)
            for (int family = 0; family < family_count(); family++)
                check_batch(t, &family, 1);
    }
    printf("worst share of the gate: %.2f\n", worst_share);
    return check_summary();
}
