#include "tuning/trial.h"

#include <complex.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/status.h"
#include "core/validate.h"
#include "core/view.h"

enum { SINGLES, DOUBLES, LEFT, VALUES, RIGHT, REGION_COUNT };

static const orthon_context own_memory;

double next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (double)(*state >> 11) * 0x1p-53;
}

static orthon_status copy(const workbench *w, void *to, const void *from, int64_t bytes)
{
    if (w->through)
        return gpu_copy(&w->q, to, from, (size_t)bytes);
    memcpy(to, from, (size_t)bytes);
    return ORTHON_OK;
}

static orthon_status fill_inputs(const workbench *w)
{
    enum { BLOCK = 4096 };
    float singles[2 * BLOCK];
    double doubles[BLOCK];
    uint64_t state = 1;
    for (int64_t at = 0; at < w->capacity; at += (int64_t)sizeof doubles) {
        for (int i = 0; i < 2 * BLOCK; i++)
            singles[i] = (float)(doubles[i / 2] = next_random(&state) - 0.5);
        const int64_t bytes = MIN((int64_t)sizeof doubles, w->capacity - at);
        TRY(copy(w, w->memory + SINGLES * w->capacity + at, singles, bytes));
        TRY(copy(w, w->memory + DOUBLES * w->capacity + at, doubles, bytes));
    }
    return ORTHON_OK;
}

orthon_status workbench_open(workbench *w, int64_t device, int64_t capacity)
{
    *w = (workbench){.q.device = device, .capacity = ROUND_UP(MAX(capacity, 1), 256)};
    if (device != ORTHON_HOST) {
        TRY(gpu_describe(device, &w->q.gpu));
        w->previous_device = gpu_current();
        TRY(gpu_open_port(device, &w->through));
        w->q = w->through->q;
    }
    const size_t bytes = (size_t)(REGION_COUNT * w->capacity);
    w->memory = w->through ? gpu_allocate(&w->q, bytes) : aligned_alloc(256, bytes);
    const orthon_status status =
        w->memory ? fill_inputs(w)
                  : FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate %zu bytes for timing", bytes);
    if (status != ORTHON_OK)
        workbench_close(w);
    return status;
}

void workbench_close(workbench *w)
{
    if (!w->through) {
        free(w->memory);
        return;
    }
    workspace_release(&own_memory, &w->q, &w->room);
    if (w->memory)
        gpu_release(&w->q, w->memory);
    gpu_close_port(w->through, false);
    gpu_leave(w->q.device, w->previous_device);
}

static int64_t bytes_of(const orthon_view *view)
{
    return view->batch * view->rows * view->columns * element_bytes(view->type);
}

int64_t trial_bytes(const trial *t)
{
    const problem p = problem_for(t->operation, &t->a);
    return MAX(bytes_of(&p.a), MAX(bytes_of(&p.left), bytes_of(&p.right)));
}

static problem pose(const workbench *w, const trial *t)
{
    char *input = w->memory + (real_type(t->a.type) == ORTHON_FLOAT32 ? SINGLES : DOUBLES) * w->capacity;
    const orthon_view a =
        orthon_row_major(input, t->a.type, w->q.device, t->a.batch, t->a.rows, t->a.columns);
    problem p = problem_for(t->operation, &a);
    p.left.data = w->memory + LEFT * w->capacity;
    p.values.data = w->memory + VALUES * w->capacity;
    p.right.data = w->memory + RIGHT * w->capacity;
    return p;
}

static orthon_status call(const orthon_context *context, const problem *p)
{
    const orthon_view *left = p->wants_vectors ? &p->left : nullptr;
    if (p->kind == EIGH)
        return orthon_eigh(context, &p->a, ORTHON_LOWER, &p->values, left, nullptr);
    if (p->kind == SVD)
        return orthon_svd(context, &p->a, left, &p->values, left ? &p->right : nullptr, nullptr);
    return orthon_qr(context, &p->a, left, &p->right, nullptr);
}

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
}

/* The arrays alone can be more than the library's pool keeps, which would then map each call's workspace
 * anew. */
static orthon_status lend_workspace(workbench *w, const trial *t, const problem *p, orthon_context *context)
{
    orthon_plan plan;
    TRY(orthon_explain(context, t->operation, &p->a, &plan));
    if (plan.workspace_bytes > w->room.scratch.size || !w->room.allocation) {
        workspace_release(&own_memory, &w->q, &w->room);
        TRY(workspace_acquire(&own_memory, &w->q, plan.workspace_bytes, &w->room));
    }
    context->workspace = w->room.scratch.memory;
    context->workspace_bytes = w->room.scratch.size;
    return ORTHON_OK;
}

orthon_status time_trial(workbench *w, const trial *t, int runs, double seconds, double *least)
{
    const problem p = pose(w, t);
    orthon_context context = t->context;
    context.stream = w->q.stream;
    *least = HUGE_VAL;
    if (w->through)
        TRY(lend_workspace(w, t, &p, &context));
    for (double spent = 0; runs > 0 || spent < seconds; runs--) {
        const double start = now();
        TRY(call(&context, &p));
        if (w->through)
            TRY(gpu_finish(&w->q));
        const double taken = fmax(now() - start, 1e-9);
        *least = fmin(*least, taken);
        spent += taken;
    }
    return ORTHON_OK;
}

static double complex entry_of(const orthon_view *matrix, int64_t i, int64_t j)
{
    const int64_t at = i * matrix->columns + j;
    switch (matrix->type) {
    case ORTHON_FLOAT32:
        return (double)((const float *)matrix->data)[at];
    case ORTHON_FLOAT64:
        return ((const double *)matrix->data)[at];
    case ORTHON_COMPLEX64:
        return (double complex)((const float complex *)matrix->data)[at];
    default:
        return ((const double complex *)matrix->data)[at];
    }
}

typedef enum { PLAIN, ADJOINT, HERMITIAN /* from the lower triangle */ } reading;

static double complex read_entry(const orthon_view *matrix, reading how, int64_t i, int64_t j)
{
    if (how == HERMITIAN && i == j)
        return creal(entry_of(matrix, i, i));
    return how == ADJOINT || (how == HERMITIAN && i < j) ? conj(entry_of(matrix, j, i))
                                                         : entry_of(matrix, i, j);
}

/* y = M x. Returns ‖y‖. */
static double multiply(double complex *y, const orthon_view *matrix, reading how, const double complex *x)
{
    double square = 0;
    for (int64_t i = 0; i < (how == ADJOINT ? matrix->columns : matrix->rows); i++) {
        y[i] = 0;
        for (int64_t j = 0; j < (how == ADJOINT ? matrix->rows : matrix->columns); j++)
            y[i] += read_entry(matrix, how, i, j) * x[j];
        square += creal(y[i] * conj(y[i]));
    }
    return sqrt(square);
}

static double norm_of(const orthon_view *matrix, reading how)
{
    double square = 0;
    for (int64_t i = 0; i < matrix->rows; i++)
        for (int64_t j = 0; j < matrix->columns; j++)
            square += creal(read_entry(matrix, how, i, j) * conj(read_entry(matrix, how, i, j)));
    return sqrt(square);
}

/* The error over the norm of A, for a problem of one host matrix, which for the SVD is not wide. `room` has
 * four vectors of `longest`. */
static double error_of(const problem *p, double complex *room, int64_t longest)
{
    const reading how = p->kind == EIGH ? HERMITIAN : PLAIN;
    const double norm = norm_of(&p->a, how);
    if (!p->wants_vectors)
        return fabs(norm_of(&p->values, PLAIN) - norm) / norm;

    double complex *x = room;
    double complex *a_x = x + longest;
    double complex *inner = a_x + longest;
    double complex *rebuilt = inner + longest;
    uint64_t state = 2;
    for (int64_t j = 0; j < p->a.columns; j++)
        x[j] = (next_random(&state) < 0.5 ? 1 : -1) / sqrt((double)p->a.columns);
    const double length = multiply(a_x, &p->a, how, x);
    const double of_inner =
        p->kind == EIGH ? multiply(inner, &p->left, ADJOINT, x) : multiply(inner, &p->right, PLAIN, x);

    /* Unitary factors keep lengths. */
    const double error = p->kind == QR ? fabs(of_inner - length) / norm : fabs(of_inner - 1);
    for (int64_t i = 0; i < p->values.rows; i++)
        inner[i] *= entry_of(&p->values, i, 0);
    multiply(rebuilt, &p->left, PLAIN, inner);
    double square = 0;
    for (int64_t i = 0; i < p->a.rows; i++)
        square += creal((rebuilt[i] - a_x[i]) * conj(rebuilt[i] - a_x[i]));
    return error + sqrt(square) / norm;
}

orthon_status check_trial(const workbench *w, const trial *t)
{
    const problem all = pose(w, t);
    problem p = problem_slice(&all, t->a.batch - 1, 1);
    orthon_view *views[] = {&p.a, &p.left, &p.values, &p.right};
    const int64_t longest = MAX(p.a.rows, p.a.columns);
    const int64_t each = ROUND_UP(bytes_of(&p.a), 16);
    char *memory = malloc((size_t)(COUNT(views) * (each + longest * (int64_t)sizeof(double complex))));
    orthon_status status =
        memory ? ORTHON_OK : FAIL(ORTHON_OUT_OF_MEMORY, "could not allocate memory for a check");
    for (int i = 0; status == ORTHON_OK && i < COUNT(views); i++) {
        if (!view_is_empty(views[i]))
            status = copy(w, memory + i * each, views[i]->data, bytes_of(views[i]));
        views[i]->data = memory + i * each;
    }
    const double epsilon = real_type(p.a.type) == ORTHON_FLOAT32 ? (double)FLT_EPSILON : DBL_EPSILON;
    const double error =
        status == ORTHON_OK
            ? error_of(&p, (double complex *)(memory + COUNT(views) * each), longest) / epsilon
            : 0;
    free(memory);
    if (!(error <= 50 + 8 * sqrt((double)longest)))
        return FAIL(ORTHON_WRONG_RESULT, "route \"%s\" is off by %.3g epsilon on %lld x %lld x %lld in %s",
                    t->context.route, error, (long long)t->a.batch, (long long)p.a.rows,
                    (long long)p.a.columns, type_name(p.a.type));
    return status;
}

orthon_status orthon_time(const orthon_context *context, orthon_operation operation, const orthon_view *a,
                          double *seconds)
{
    enum { RUNS = 3 };
    problem p;
    if (!seconds)
        return FAIL(ORTHON_BAD_ARGUMENT, "seconds is NULL");
    TRY(validate_input(operation, a, &p));
    const trial t = {context ? *context : (orthon_context){}, operation, *a};
    workbench w;
    TRY(workbench_open(&w, a->device, trial_bytes(&t)));
    const orthon_status status = time_trial(&w, &t, RUNS, 0.003, seconds);
    workbench_close(&w);
    return status;
}
