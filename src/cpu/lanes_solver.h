/* What the route `lanes` needs of a decomposition: one group of matrices, a matrix in each lane
 * of a vector. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"
#include "cpu/width.h"

/* Solves the group that starts at matrix `first`. If the arena has no memory, it only takes its scratch. */
typedef void lanes_solver(const problem *p, int64_t first, arena *scratch);

lanes_solver EACH_WIDTH(lanes_eigh), EACH_WIDTH(lanes_svd), EACH_WIDTH(lanes_qr), EACH_WIDTH(lanes_system);
