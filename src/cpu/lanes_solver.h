/* What the route `lanes` needs of a decomposition: one group of matrices, a matrix in each lane
 * of a vector. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"
#include "cpu/width.h"

/* The sweeps are bound by latency, so two groups take them together. */
static inline int groups_a_call(const problem *p)
{
    return p->kind == EIGH || p->kind == SVD ? 2 : 1;
}

/* Solves the groups that start at matrix `first`. If the arena has no memory, it only takes its scratch. */
typedef void lanes_solver(const problem *p, int64_t first, arena *scratch);

lanes_solver EACH_WIDTH(lanes_eigh), EACH_WIDTH(lanes_svd), EACH_WIDTH(lanes_qr), EACH_WIDTH(lanes_system);

/* The route `rows` has the same form, with groups of one matrix. */
lanes_solver EACH_WIDTH(rows_system);
