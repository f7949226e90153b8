/* The fastest vendor routine for a call's case, timed on the same matrices. */
#pragma once

#include "contender.h"

typedef struct {
    measurement best;
    double approximate_ms; /* of cuSOLVER's gesvdaStridedBatched, which is not held to the gate; or NaN */
} peer_result;

/* LAPACK in a loop over the batch, with up to `threads` threads inside each call. */
peer_result time_cpu_peers(const call *c, int threads);

/* cuSOLVER and cuBLAS, or of those only the routines of Jacobi's method. */
typedef peer_result gpu_peers(const call *c, bool is_jacobi);
gpu_peers EACH_TYPE(time_gpu_peers);
