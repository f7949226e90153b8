/* eigh of matrices up to N × N. */
#define BAND_KIND TRIDIAGONAL

#include "gpu/stages/small_solver.h"

orthon_status CLASSED(ql)(const queue *q, const problem *p)
{
    return launch_small_solver(q, p, &iteration_kernel);
}

orthon_status CLASSED(divide_eigh)(const queue *q, const problem *p)
{
    return launch_small_solver(q, p, &division_kernel);
}
