#include "core/signature.h"

#include <inttypes.h>

#include "core/status.h"
#include "core/validate.h"
#include "core/view.h"

/* The shape of an array, where A is m × n and B has r columns. */
typedef enum { ABSENT, M_BY_N, M_BY_R, N_BY_M, N_BY_R, N_BY_N, ONE, ONE_REAL, K_REALS, R_REALS } form;

typedef struct {
    const char *name;
    form shape;
    enum { NEEDED, OPTIONAL } presence;
} parameter;

typedef struct {
    const char *name, *a;
    parameter b, left, values, right;
    enum { NO_INTEGERS, PIVOTS, RANKS } integers;
    bool takes_any_shape;
    system_steps steps;
} signature;

static const signature signatures[] = {
    [ORTHON_CHOLESKY] = {"cholesky", "a", .right = {"factor", M_BY_N, NEEDED},
                         .steps = {LOWER_ENTRIES, .factors = BY_CHOLESKY}},
    [ORTHON_LU_FACTOR] = {"lu_factor", "a", .right = {"lu", M_BY_N, NEEDED}, .integers = PIVOTS,
                          .takes_any_shape = true, .steps = {ALL_ENTRIES, .factors = BY_LU}},
    [ORTHON_CHOLESKY_SOLVE] = {"cholesky_solve", "factor", .b = {"b", M_BY_R, NEEDED},
                               .left = {"x", N_BY_R, NEEDED},
                               .steps = {LOWER_ENTRIES, .forward = FULL_SWEEP, .backward = FULL_SWEEP}},
    [ORTHON_LU_SOLVE] = {"lu_solve", "lu", .b = {"b", M_BY_R, NEEDED}, .left = {"x", N_BY_R, NEEDED},
                         .integers = PIVOTS,
                         .steps = {ALL_ENTRIES, .forward = UNIT_SWEEP, .backward = FULL_SWEEP}},
    [ORTHON_SOLVE_TRIANGULAR] = {"solve_triangular", "a", .b = {"b", M_BY_R, NEEDED},
                                 .left = {"x", N_BY_R, NEEDED},
                                 .steps = {LOWER_ENTRIES, .forward = FULL_SWEEP}},
    [ORTHON_SOLVE] = {"solve", "a", .b = {"b", M_BY_R, NEEDED}, .left = {"x", N_BY_R, NEEDED},
                      .steps = {ALL_ENTRIES, .factors = BY_LU, .forward = UNIT_SWEEP,
                                .backward = FULL_SWEEP}},
    [ORTHON_INV] = {"inv", "a", .left = {"inverse", N_BY_M, NEEDED},
                    .steps = {ALL_ENTRIES, .factors = BY_LU, .forward = UNIT_SWEEP, .backward = FULL_SWEEP}},
    [ORTHON_DET] = {"det", "a", .left = {"det", ONE, NEEDED},
                    .steps = {ALL_ENTRIES, .factors = BY_LU, .is_determinant = true}},
    [ORTHON_SLOGDET] = {"slogdet", "a", .left = {"sign", ONE, NEEDED},
                        .values = {"logabsdet", ONE_REAL, NEEDED},
                        .steps = {ALL_ENTRIES, .factors = BY_LU, .is_determinant = true}},
    [ORTHON_HERMITIAN_POWER] = {"hermitian_power", "a", .right = {"power", N_BY_N, NEEDED}},
    [ORTHON_POLAR] = {"polar", "a", .left = {"u", M_BY_N, NEEDED}, .right = {"h", N_BY_N, OPTIONAL},
                      .takes_any_shape = true},
    [ORTHON_PINV] = {"pinv", "a", .left = {"inverse", N_BY_M, NEEDED}, .takes_any_shape = true},
    [ORTHON_MATRIX_RANK] = {"matrix_rank", "a", .integers = RANKS, .takes_any_shape = true},
    [ORTHON_LSTSQ] = {"lstsq", "a", .b = {"b", M_BY_R, NEEDED}, .left = {"x", N_BY_R, NEEDED},
                      .values = {"values", K_REALS, OPTIONAL}, .right = {"residuals", R_REALS, OPTIONAL},
                      .integers = RANKS, .takes_any_shape = true},
    [ORTHON_GENERALIZED_EIGH] = {"generalized_eigh", "a", .b = {"b", N_BY_N, NEEDED},
                                 .left = {"vectors", N_BY_N, NEEDED}, .values = {"values", K_REALS, NEEDED}},
    [ORTHON_GENERALIZED_EIGVALSH] = {"generalized_eigh", "a", .b = {"b", N_BY_N, NEEDED},
                                     .values = {"values", K_REALS, NEEDED}},
};

bool poses_task(orthon_operation operation)
{
    return (unsigned)operation < (unsigned)COUNT(signatures) && signatures[operation].name;
}

decomposition task_kind(orthon_operation operation)
{
    return operation < ORTHON_HERMITIAN_POWER ? SYSTEM : COMPOSITE;
}

static orthon_status pose_array(parameter p, const orthon_view *a, int64_t r, orthon_view *view)
{
    const int64_t m = a->rows;
    const int64_t n = a->columns;
    const int64_t shapes[][2] = {
        [M_BY_N] = {m, n},   [M_BY_R] = {m, r}, [N_BY_M] = {n, m},          [N_BY_R] = {n, r}, [ONE] = {1, 1},
        [ONE_REAL] = {1, 1}, [N_BY_N] = {n, n}, [K_REALS] = {MIN(m, n), 1}, [R_REALS] = {r, 1}};
    *view = orthon_row_major(nullptr, p.shape >= ONE_REAL ? real_type(a->type) : a->type, a->device, a->batch,
                             shapes[p.shape][0], shapes[p.shape][1]);
    return p.name ? view_check_shape(view, p.name) : ORTHON_OK;
}

orthon_status task_pose(orthon_operation operation, const orthon_view *a, int64_t columns, task *t)
{
    const signature *s = &signatures[operation];
    TRY(view_check_shape(a, s->a));
    if (a->rows != a->columns && !s->takes_any_shape)
        return FAIL(ORTHON_BAD_ARGUMENT, "%s must be square for %s, but is %" PRId64 " x %" PRId64, s->a,
                    s->name, a->rows, a->columns);
    *t = (task){.p = {.kind = task_kind(operation), .last_stage = STAGE_STORE, .a = *a},
                .operation = operation,
                .steps = s->steps};
    TRY(pose_array(s->b, a, columns, &t->b));
    TRY(pose_array(s->left, a, columns, &t->p.left));
    TRY(pose_array(s->values, a, columns, &t->p.values));
    return pose_array(s->right, a, columns, &t->p.right);
}

static orthon_view pivots_view(const task *t)
{
    const orthon_view *a = &t->p.a;
    const int64_t counts[] = {[PIVOTS] = MIN(a->rows, a->columns), [RANKS] = 1};
    const int64_t count = counts[signatures[t->operation].integers];
    return orthon_row_major(t->pivots, ORTHON_FLOAT32, a->device, a->batch, count, 1);
}

static const char *integers_name(const signature *s)
{
    return s->integers == RANKS ? "ranks" : "pivots";
}

static memory_list list_memory(const task *t, const orthon_context *context)
{
    const signature *s = &signatures[t->operation];
    return (memory_list){
        .views = {t->p.a, t->b, pivots_view(t), t->p.left, t->p.values, t->p.right, problem_info_view(&t->p),
                  workspace_view(context, t->p.a.device)},
        .names = {s->a, s->b.name, integers_name(s), s->left.name, s->values.name, s->right.name, "info",
                  "workspace"},
        .count = MAX_VIEWS,
        .inputs = t->operation == ORTHON_LU_SOLVE ? 3 : 2,
    };
}

static orthon_status accept_result(orthon_view *needed, const orthon_view *given, parameter p)
{
    if (p.name && (given || p.presence == NEEDED))
        return accept_output(needed, given, p.name);
    needed->rows = needed->columns = 0;
    return ORTHON_OK;
}

orthon_status task_accept(orthon_operation operation, const task_arguments *given,
                          const orthon_context *context, task *t)
{
    const signature *s = &signatures[operation];
    TRY(validate_triangle(given->triangle));
    if (s->b.name)
        TRY(view_check_shape(given->b, s->b.name));
    TRY(task_pose(operation, given->a, s->b.name ? given->b->columns : 0, t));
    TRY(view_check_memory(&t->p.a, s->a));
    if (s->b.name)
        TRY(accept_input(&t->b, given->b, s->b.name));
    TRY(accept_result(&t->p.left, given->left, s->left));
    TRY(accept_result(&t->p.values, given->values, s->values));
    TRY(accept_result(&t->p.right, given->right, s->right));
    t->pivots = given->pivots;
    t->p.info = given->info;
    t->flag = given->flag;
    t->first = given->first;
    t->second = given->second;

    const orthon_view pivots = pivots_view(t);
    const orthon_view info = problem_info_view(&t->p);
    TRY(view_check_memory(&pivots, integers_name(s)));
    TRY(view_check_memory(&info, "info"));
    memory_list all = list_memory(t, context);
    return check_apart(&all);
}

orthon_status task_check_residence(const task *t, const orthon_context *context)
{
    const memory_list all = list_memory(t, context);
    return check_residence(&all);
}

void task_normalize(task *t, const task_arguments *given)
{
    problem_normalize(&t->p, ORTHON_LOWER);
    tame_unused_strides(&t->b);
    if (t->operation == ORTHON_SOLVE_TRIANGULAR) {
        const sweep_kind sweep = given->flag ? UNIT_SWEEP : FULL_SWEEP;
        t->steps = given->triangle == ORTHON_UPPER ? (system_steps){UPPER_ENTRIES, .backward = sweep}
                                                   : (system_steps){LOWER_ENTRIES, .forward = sweep};
    } else if (given->triangle == ORTHON_UPPER) {
        /* Aᵀ = conj(A), and Uᵀ = conj(L). */
        t->p.a = view_transposed(t->p.a);
        t->p.right = view_transposed(t->p.right);
        t->p.conjugated = true;
        if (t->p.kind == COMPOSITE)
            t->b = view_transposed(t->b);
    }
}

task task_slice(const task *t, int64_t first, int64_t count)
{
    task slice = *t;
    slice.p = problem_slice(&t->p, first, count);
    slice.b = view_slice(t->b, first, count);
    slice.pivots = t->pivots ? t->pivots + first * pivots_view(t).rows : nullptr;
    return slice;
}
