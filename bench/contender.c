#include "contender.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "support/check.h"
#include "support/gate.h"
#include "support/lapack_loop.h"

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>
#endif

enum { MIN_RUNS = 3, MAX_RUNS = 401 };
constexpr double WARM_UP_MS = 3;
constexpr double BUDGET_MS = 25;

bool wants_errors = true;

void finish_call(orthon_status status, int64_t device)
{
    if (status != ORTHON_OK)
        give_up("%s", orthon_message());
#ifdef WITH_CUDA
    if (device != ORTHON_HOST && cudaStreamSynchronize(nullptr) != cudaSuccess)
        give_up("a kernel failed: %s", cudaGetErrorString(cudaGetLastError()));
#else
    (void)device;
#endif
}

static double now_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return 1e3 * (double)t.tv_sec + 1e-6 * (double)t.tv_nsec;
}

static double time_once(contender *c)
{
    if (c->reset)
        c->reset(c);
    const double start = now_ms();
    c->run(c);
    return now_ms() - start;
}

static int by_size(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median_ms(contender *c)
{
    /* The first run may load code, so the warm-up is counted from its end. */
    for (double warm = time_once(c) < 1e3 ? 0 : WARM_UP_MS; warm < WARM_UP_MS;)
        warm += time_once(c);
    double times[MAX_RUNS];
    int runs = 0;
    for (double spent = 0; runs < MIN_RUNS || (runs < MAX_RUNS && spent < BUDGET_MS); runs++)
        spent += times[runs] = time_once(c);
    qsort(times, (size_t)runs, sizeof *times, by_size);
    return times[runs / 2];
}

call column_major_copy(const call *c, int64_t device, int64_t batch)
{
    call_shape shape = c->shape;
    shape.device = device;
    shape.batch = batch;
    shape.input_layout = shape.output_layout = COLUMN_MAJOR;
    const call copy = call_new(shape);
    for (int64_t index = 0; index < batch; index++) {
        const matrix a = call_get_input(c, index);
        array_set(&copy.a, index, a);
        matrix_free(a);
    }
    array_upload(&copy.a);
    return copy;
}

/* The larger error, where a NaN is infinite. */
static double worse(double so_far, double error)
{
    return fmax(so_far, isnan(error) ? (double)INFINITY : error);
}

/* LAPACK and cuBLAS leave the signs of R's rows open. */
static void normalize_rows(matrix r)
{
    for (int64_t i = 0; i < r.rows; i++)
        for (int64_t j = r.columns - 1; j >= i; j--)
            AT(r, i, j) *= copysign(1, creal(AT(r, i, i)));
}

static double gap_from_lapack(const call *c, int64_t count)
{
    call reference = column_major_copy(c, ORTHON_HOST, count);
    run_lapack_loop(&reference, DIVIDE_AND_CONQUER);
    double gap = 0;
    for (int64_t index = 0; index < count; index++) {
        const factors f = factors_of(c, index);
        const factors expected = factors_of(&reference, index);
        normalize_rows(f.right);
        normalize_rows(expected.right);
        gap = worse(gap, values_gap(f, expected));
        factors_free(f);
        factors_free(expected);
    }
    call_free(&reference);
    return gap;
}

void measure_errors(const call *c, measurement *m)
{
    const int64_t count = MIN(c->shape.batch, SAMPLE_MATRICES);
    m->residual = m->orthogonality = m->gap = (double)NAN;
    if (!wants_errors)
        return;
    if (!has_vectors(c->shape.operation)) {
        m->gap = gap_from_lapack(c, count);
        return;
    }
    for (int64_t index = 0; index < count; index++) {
        const factors f = factors_of(c, index);
        m->residual = worse(m->residual, residual(f));
        m->orthogonality = worse(m->orthogonality, orthogonality(f));
        factors_free(f);
    }
}

static bool passes(measurement m, call_shape shape)
{
    return fmax(fmax(m.residual, m.orthogonality), m.gap) <= gate_bound(shape.m, shape.n);
}

void keep_better(measurement *best, measurement candidate, call_shape shape)
{
    const bool is_accurate = passes(candidate, shape);
    if (!best->name[0] || (is_accurate != passes(*best, shape) ? is_accurate : candidate.ms < best->ms))
        *best = candidate;
}
