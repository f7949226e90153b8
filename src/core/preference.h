/* Tuning tables have no times for linear systems. Those get the first route that takes them and is preferred.
 */
#pragma once

#include "core/route.h"

bool is_preferred(const route *r, const problem *p);
