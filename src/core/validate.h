/* Turns the arguments of a call into a problem, or says what is wrong with them. */
#pragma once

#include "core/problem.h"

/* The arrays as the caller passed them, with NULL for those left out. */
typedef struct {
    const orthon_view *a, *left, *values, *right;
    int32_t *info;
} arrays;

orthon_status validate_context(const orthon_context *context);

/* Checks the shape of `a` for `operation`, and poses the problem. Its outputs have no memory yet. */
orthon_status validate_input(orthon_operation operation, const orthon_view *a, problem *p);

/* Checks that the caller's arrays are the ones that the problem needs, and puts them in it. */
orthon_status validate_arrays(const arrays *given, const orthon_context *context, problem *p);

/* Checks that memory said to be on a GPU is there: a kernel that met a host pointer would ruin the whole
 * process's CUDA context. */
orthon_status validate_residence(const problem *p, const orthon_context *context);
