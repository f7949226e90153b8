/* Parts of a spectrum. Such a problem has fewer values or vectors than min(m, n), which for eigh follow the
 * `skipped` ones. It gets the route of the whole problem. Every route finds all the values, and some form
 * only the vectors that are asked for (route.h). What a route gives beyond the part goes to the workspace. */
#pragma once

#include "core/route.h"

bool is_partial_operation(orthon_operation operation);

/* The operation that gives the whole spectrum. Others than the partial ones are their own. */
orthon_operation whole_operation(orthon_operation operation);

/* Narrows a problem that has been posed, and whose outputs have no memory yet, to `count` values. */
orthon_status narrow_problem(problem *p, int64_t first, int64_t count);

bool is_partial(const problem *p);

/* The outputs that the part lacks have no memory. */
problem whole_problem(const problem *p);

/* As route_bytes and route_run, for a partial problem. */
size_t partial_bytes(const route *r, const queue *q, const problem *p);
orthon_status run_partial(const route *r, const queue *q, const problem *p, arena scratch);
