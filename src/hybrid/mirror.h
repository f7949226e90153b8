/* A problem's mirror: packed copies of its arrays on another device. They follow each other in memory, the
 * input first, so that each way takes one copy. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"

/* The bytes of one matrix and its results. */
int64_t mirror_bytes(const problem *p);

/* Whether the mirror of such a view is row-major. It keeps the axis that is nearer to contiguous. */
bool is_mirrored_by_rows(const orthon_view *view);

problem take_mirror(arena *scratch, const problem *p, int64_t device);
