/* eigh of square matrices in shared memory. */
#define SIDES 1

#include "gpu/stages/packed_solver.h"

size_t TYPED(packed_eigh_bytes)(const problem *p)
{
    return least_shared_bytes(p);
}

orthon_status TYPED(packed_eigh)(const queue *q, const problem *p)
{
    return launch_solver(q, p);
}

#if !IS_COMPLEX
orthon_status TYPED(packed_leaves)(const queue *q, const level_job *job)
{
    return launch_leaves(q, job);
}
#endif
