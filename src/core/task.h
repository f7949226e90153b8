/* A call of one of the operations from ORTHON_CHOLESKY on, in the form that routes see. A task begins with a
 * problem, so it goes through the same choice of route, workspace and run. Kernels take it by value. */
#pragma once

#include "core/problem.h"

BEGIN_C

typedef enum { NOT_FACTORED, BY_CHOLESKY, BY_LU } factoring;

/* A substitution through a triangle, whose diagonal may be taken as ones. */
typedef enum { NO_SWEEP, UNIT_SWEEP, FULL_SWEEP } sweep_kind;

typedef enum { ALL_ENTRIES, LOWER_ENTRIES, UPPER_ENTRIES } entry_set;

/* Every linear system is some of these steps, in this order. */
typedef struct {
    entry_set entries; /* that are read of A. With two sweeps, the lower ones stand for the upper too */
    factoring factors;
    sweep_kind forward, backward;
    bool is_determinant;
} system_steps;

/* In a system, p.right is the factor, p.left is X or the determinant or its sign, and p.values is the
 * logarithm. With p.conjugated, p.a and p.right hold the conjugates of what they stand for. */
typedef struct {
    problem p;
    orthon_operation operation;
    system_steps steps;
    orthon_view b;   /* empty for the inverse */
    int32_t *pivots; /* read if A comes factored, and otherwise written; or null. Or else the ranks */
    bool flag;       /* this and the next two are the operation's options, in the order of its arguments */
    double first, second;
} task;

/* These are macros, as kernels use them too. */
#define task_of(p) ((const task *)(p))
#define right_hand_sides(t) ((t)->steps.is_determinant ? 0 : (t)->p.left.columns)
#define reads_pivots(t) ((t)->pivots && (t)->steps.factors == NOT_FACTORED)
#define has_unit_triangle(s) \
    ((s).entries != ALL_ENTRIES && ((s).forward == UNIT_SWEEP || (s).backward == UNIT_SWEEP))

/* Matrices first, ..., first + count - 1 of the batch. */
task task_slice(const task *t, int64_t first, int64_t count);

END_C
