/* The arguments of the operations that pose a task: what each takes, and whether a caller's are right. */
#pragma once

#include "core/task.h"

/* As the caller passed them, with null for those that the operation lacks. */
typedef struct {
    const orthon_view *a, *b, *left, *values, *right;
    int32_t *pivots, *info;
    orthon_triangle triangle;
    bool flag;
    double first, second;
} task_arguments;

bool poses_task(orthon_operation operation);
decomposition task_kind(orthon_operation operation);

/* Checks the shape of `a`, and poses the task with so many `columns` in B. Only A has memory yet. */
orthon_status task_pose(orthon_operation operation, const orthon_view *a, int64_t columns, task *t);

/* Checks that the caller's arguments are the ones that the operation needs, and poses the task with them. */
orthon_status task_accept(orthon_operation operation, const task_arguments *given,
                          const orthon_context *context, task *t);

/* As validate_residence. */
orthon_status task_check_residence(const task *t, const orthon_context *context);

/* Applies the options, and transposes views so that a Cholesky factor is the lower one. */
void task_normalize(task *t, const task_arguments *given);
