/* Where a route is faster than those after it in the table. */
#pragma once

#include "core/problem.h"

bool is_preferred(const char *route, const problem *p);
