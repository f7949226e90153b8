/* Plain LAPACK over a batch: the reference for accuracy, and the benchmark's peer on the CPU. */
#pragma once

#include "support/call.h"

/* JACOBI is for the thin SVD with m ≥ n alone. */
typedef enum { DIVIDE_AND_CONQUER, QR_ITERATION, JACOBI } lapack_method;

/* Fills the results of a call whose arrays are column-major, on the host, with the lower triangle. */
typedef void lapack_loop(const call *c, lapack_method method);
lapack_loop EACH_TYPE(lapack_loop);

static inline void run_lapack_loop(const call *c, lapack_method method)
{
    static lapack_loop *const loops[] = {EACH_TYPE(lapack_loop)};
    loops[c->shape.type](c, method);
}
