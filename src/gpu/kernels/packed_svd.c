/* The SVD of square matrices in shared memory. */
#define SIDES 2

#include "gpu/stages/packed_solver.h"

size_t TYPED(packed_svd_bytes)(const problem *p)
{
    return least_shared_bytes(p);
}

orthon_status TYPED(packed_svd)(const queue *q, const problem *p)
{
    return launch_solver(q, p);
}

#if !IS_COMPLEX
orthon_status TYPED(packed_bidiagonal_leaves)(const queue *q, const level_job *job)
{
    return launch_leaves(q, job);
}
#endif
