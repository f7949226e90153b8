/* What the route `lanes` needs of a decomposition: one group of matrices, a matrix in each lane
 * of a vector. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"

/* Solves the group that starts at matrix `first`. If the arena has no memory, it only takes its scratch. */
typedef void lanes_solver(const problem *p, int64_t first, arena *scratch);

/* The builds of a name for all widths of vector, as [width][type]. */
#ifdef __x86_64__
#define EACH_WIDTH(name) EACH_TYPE(name##_128), EACH_TYPE(name##_256), EACH_TYPE(name##_512)
enum { WIDTH_COUNT = 3 };
#else
#define EACH_WIDTH(name) EACH_TYPE(name##_128)
enum { WIDTH_COUNT = 1 };
#endif

lanes_solver EACH_WIDTH(lanes_eigh), EACH_WIDTH(lanes_svd), EACH_WIDTH(lanes_qr);
