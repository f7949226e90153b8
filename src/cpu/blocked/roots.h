/* The roots of a secular equation, by the search of math/secular.h, with the sums for many roots at once. */
#pragma once

#include "cpu/blocked/algebra.h"

#define find_roots REAL_TYPED(find_roots)

/* Sets the origins and shifts of up to ROOTS_TOGETHER roots. */
void find_roots(const secular_equation *s, span roots);
