/* The SVD of square matrices up to N × N. */
#define BAND_KIND BIDIAGONAL

#include "gpu/stages/small_solver.h"

orthon_status CLASSED(golub_kahan)(const queue *q, const problem *p)
{
    return launch_small_solver(q, p, &iteration_kernel);
}

orthon_status CLASSED(divide_svd)(const queue *q, const problem *p)
{
    return launch_small_solver(q, p, &division_kernel);
}
