#include <math.h>
#include <sched.h>
#include <stdio.h>

#include "cpu/blas.h"
#include "peers.h"
#include "support/lapack_loop.h"

typedef struct {
    contender base;
    const call *c;
    lapack_method method;
} lapack_contender;

static void run(contender *self)
{
    const lapack_contender *l = (lapack_contender *)self;
    run_lapack_loop(l->c, l->method);
}

static measurement time_loop(const call *c, lapack_method method, int threads)
{
    static const char *const names[][2] = {{"syevd", "syev"}, {"gesdd", "gesvd"}, {"geqrf", "geqrf"}};
    const orthon_operation operation = c->shape.operation;
    lapack_contender l = {{nullptr, run}, c, method};
    measurement m;
    blas_set_threads(threads);
    m.ms = median_ms(&l.base);
    snprintf(m.name, sizeof m.name, "%s, %d thread%s",
             names[is_eigh(operation) ? 0
                   : is_qr(operation) ? 2
                                      : 1][method],
             threads, threads > 1 ? "s" : "");
    measure_errors(c, &m);
    return m;
}

peer_result time_cpu_peers(const call *c, int threads)
{
    enum { ITERATION_LIMIT = 64 }; /* far past where the QR iteration loses */
    call copy = column_major_copy(c, ORTHON_HOST, c->shape.batch);
    peer_result result = {.approximate_ms = (double)NAN};
    cpu_set_t mask;
    sched_getaffinity(0, sizeof mask, &mask);
    const int cores = threads ? MIN(threads, CPU_COUNT(&mask)) : CPU_COUNT(&mask);
    if (cores > 1)
        keep_better(&result.best, time_loop(&copy, DIVIDE_AND_CONQUER, cores), c->shape);
    keep_better(&result.best, time_loop(&copy, DIVIDE_AND_CONQUER, 1), c->shape);
    if (!is_qr(c->shape.operation) && MIN(c->shape.m, c->shape.n) <= ITERATION_LIMIT)
        keep_better(&result.best, time_loop(&copy, QR_ITERATION, 1), c->shape);
    call_free(&copy);
    return result;
}
