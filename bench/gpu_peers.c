/* Times every vendor routine that takes a case, with its input on the device and its workspace ready.
 * Compiled once per type. */
#include <stdio.h>
#include <stdlib.h>

#include "peers.h"
#include "support/check.h"
#include "support/device.h"
#include "vendor.h"

typedef struct {
    contender base;
    const vendor_routine *routine;
    const call *input;
    array a, u, v, values, tau;
    vendor_call arguments;
    int matrices;
    bool has_failed;
} vendor_contender;

static vendor_call handles(void)
{
    static vendor_call v;
    if (!v.solver &&
        (cusolverDnCreate(&v.solver) || cublasCreate(&v.blas) || cusolverDnCreateParams(&v.parameters) ||
         cusolverDnCreateSyevjInfo(&v.syevj) || cusolverDnCreateGesvdjInfo(&v.gesvdj)))
        give_up("cuSOLVER or cuBLAS does not start");
    return v;
}

static vendor_scalar *matrix_in(const array *a, int index)
{
    return (vendor_scalar *)matrix_at(&a->view, index);
}

static vendor_scalar **pointers_to(const array *a)
{
    const size_t bytes = (size_t)a->view.batch * sizeof(vendor_scalar *);
    vendor_scalar **pointers = malloc(bytes);
    for (int index = 0; index < a->view.batch; index++)
        pointers[index] = matrix_in(a, index);
    vendor_scalar **on_device = device_allocate(bytes);
    device_copy(on_device, pointers, bytes);
    free(pointers);
    return on_device;
}

static void select_matrix(vendor_contender *c, int index)
{
    c->arguments.a = matrix_in(&c->a, index);
    c->arguments.u = matrix_in(&c->u, index);
    c->arguments.v = matrix_in(&c->v, index);
    c->arguments.tau = matrix_in(&c->tau, index);
    c->arguments.values = value_at(&c->values.view, index, 0);
}

/* The routines overwrite their input. */
static void reset(contender *self)
{
    const vendor_contender *c = (vendor_contender *)self;
    const call_shape s = c->input->shape;
    device_copy(c->a.view.data, c->input->a.view.data,
                (size_t)(c->matrices * s.m * s.n) * sizeof(vendor_scalar));
}

static void run(contender *self)
{
    vendor_contender *c = (vendor_contender *)self;
    for (int index = 0; index < (c->routine->is_batched ? 1 : c->matrices); index++) {
        select_matrix(c, index);
        c->has_failed |= c->routine->run(&c->arguments) != 0;
    }
    if (cudaStreamSynchronize(nullptr) != cudaSuccess)
        give_up("%s failed on the GPU", c->routine->name);
}

static vendor_contender set_up(const vendor_routine *routine, const call *input)
{
    const call_shape s = input->shape;
    const int64_t k = MIN(s.m, s.n);
    const int matrices = (int)(routine->is_batched ? s.batch : MIN(s.batch, SAMPLE_MATRICES));
    const bool squares = s.operation == ORTHON_SVD_FULL ||
                         (routine->is_batched && !routine->is_approximate && routine->output == U_AND_V);
    vendor_contender c = {
        .base = {reset, run},
        .routine = routine,
        .input = input,
        .a = array_new(s.type, s.device, matrices, s.m, s.n, COLUMN_MAJOR),
        .u = array_new(s.type, s.device, matrices, s.m, squares ? s.m : MAX(k, input->left.view.columns),
                       COLUMN_MAJOR),
        .v = array_new(s.type, s.device, matrices, s.n, squares ? s.n : k, COLUMN_MAJOR),
        .values = array_new(input->values.view.type, s.device, matrices, k, 1, COLUMN_MAJOR),
        .tau = array_new(s.type, s.device, matrices, k, 1, COLUMN_MAJOR),
        .arguments = handles(),
        .matrices = matrices,
    };
    vendor_call *v = &c.arguments;
    v->batch = matrices;
    v->m = (int)s.m;
    v->n = (int)s.n;
    v->k = (int)k;
    v->left_columns = (int)input->left.view.columns;
    v->job = has_vectors(s.operation) ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
    v->a_pointers = pointers_to(&c.a);
    v->tau_pointers = pointers_to(&c.tau);
    v->info = device_allocate((size_t)matrices * sizeof *v->info);
    select_matrix(&c, 0);
    c.has_failed = routine->run(v) != 0 || cudaMalloc(&v->work, v->work_bytes + 1) != cudaSuccess;
    v->host_work = malloc(v->host_work_bytes + 1);
    return c;
}

static void tear_down(vendor_contender *c)
{
    array *arrays[] = {&c->a, &c->u, &c->v, &c->values, &c->tau};
    void *memory[] = {c->arguments.a_pointers, c->arguments.tau_pointers, c->arguments.info,
                      c->arguments.work};
    for (int i = 0; i < COUNT(arrays); i++)
        array_free(arrays[i]);
    for (int i = 0; i < COUNT(memory); i++)
        device_free(memory[i]);
    free(c->arguments.host_work);
}

/* Sets a matrix of `target` to as much of the source's as it has room for. */
static void take(const array *target, const array *source, int index, bool is_adjoint, bool is_triangle)
{
    const matrix from = array_get(source, index);
    const matrix to = matrix_new(target->view.rows, target->view.columns);
    for (int64_t j = 0; j < to.columns; j++)
        for (int64_t i = 0; i < (is_triangle ? MIN(j + 1, to.rows) : to.rows); i++)
            AT(to, i, j) = is_adjoint ? conj(AT(from, j, i)) : AT(from, i, j);
    array_set(target, index, to);
    matrix_free(from);
    matrix_free(to);
}

static void measure_results(const vendor_contender *c, measurement *m)
{
    const vendor_output output = c->routine->output;
    call results = column_major_copy(c->input, ORTHON_HOST, MIN(c->matrices, SAMPLE_MATRICES));
    array_download(&c->a);
    array_download(&c->u);
    array_download(&c->v);
    array_download(&c->values);
    for (int index = 0; index < results.shape.batch; index++) {
        take(&results.values, &c->values, index, false, false);
        take(&results.left, output == VECTORS_IN_A ? &c->a : &c->u, index, false, false);
        take(&results.right, output == R_IN_A ? &c->a : &c->v, index, output == U_AND_V, output == R_IN_A);
    }
    measure_errors(&results, m);
    call_free(&results);
}

static void time_routine(const vendor_routine *routine, const call *input, peer_result *result)
{
    const call_shape s = input->shape;
    vendor_contender c = set_up(routine, input);
    measurement m = {.ms = c.has_failed ? 0 : median_ms(&c.base) * (double)s.batch / c.matrices};
    snprintf(m.name, sizeof m.name, "%s%s%s", routine->name,
             is_qr(s.operation) && has_vectors(s.operation) ? "+orgqr" : "",
             routine->is_batched || s.batch == 1 ? "" : " loop");
    if (c.has_failed) {
        fprintf(stderr, "%s refused this case\n", routine->name);
    } else if (routine->is_approximate) {
        result->approximate_ms = m.ms;
    } else {
        m.residual = m.orthogonality = m.gap = (double)NAN;
        if (wants_errors)
            measure_results(&c, &m);
        keep_better(&result->best, m, s);
    }
    tear_down(&c);
}

peer_result TYPED(time_gpu_peers)(const call *c, bool is_jacobi)
{
    peer_result result = {.approximate_ms = (double)NAN};
    call input = column_major_copy(c, c->shape.device, c->shape.batch);
    const vendor_routine *routines = is_jacobi ? TYPED(vendor_jacobi_routines) : TYPED(vendor_routines);
    for (const vendor_routine *routine = routines; routine->name; routine++)
        if (routine->operation == with_vectors(c->shape.operation) &&
            (!routine->takes || routine->takes(c->shape)))
            time_routine(routine, &input, &result);
    call_free(&input);
    return result;
}
