/* Turns the arguments of a call into a problem, or says what is wrong with them. */
#pragma once

#include "core/overlap.h"
#include "core/problem.h"

/* The arrays as the caller passed them, with null for those left out. */
typedef struct {
    const orthon_view *a, *left, *values, *right;
    int32_t *info;
    int64_t first; /* value of a part of a spectrum */
} arrays;

orthon_status validate_context(const orthon_context *context);
orthon_status validate_triangle(orthon_triangle triangle);

/* Checks the shape of `a` for `operation`, and poses the problem. Its outputs have no memory yet. */
orthon_status validate_input(orthon_operation operation, const orthon_view *a, problem *p);

/* Checks that the caller's arrays are the ones that the problem needs, and puts them in it. */
orthon_status validate_arrays(const arrays *given, const orthon_context *context, problem *p);

/* Checks that memory said to be on a GPU is there: a kernel that met a host pointer would ruin the whole
 * process's CUDA context. */
orthon_status validate_residence(const problem *p, const orthon_context *context);

/* The pieces of those, which tasks share (signature.c). */

/* Replaces the array that a problem needs by the caller's, if that has the same form. */
orthon_status accept_input(orthon_view *needed, const orthon_view *given, const char *name);
orthon_status accept_output(orthon_view *needed, const orthon_view *given, const char *name);

/* All the memory of a call. The inputs come first, and may overlap each other. */
typedef struct {
    orthon_view views[MAX_VIEWS];
    const char *names[MAX_VIEWS];
    int count, inputs;
} memory_list;

/* As whole words, since no array ends inside one. */
orthon_view workspace_view(const orthon_context *context, int64_t device);

/* Spoils the list. */
orthon_status check_apart(memory_list *all);
orthon_status check_residence(const memory_list *all);
