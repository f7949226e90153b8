/* Runs a function that is made of other calls and of steps between them, on either device. A recipe calls
 * these in order and checks nothing: after a failure, the rest do nothing. Without memory in the arena they
 * only plan, so a recipe also gives its own workspace. */
#pragma once

#include "composed/entries.h"
#include "core/task.h"
#include "core/workspace.h"

typedef struct {
    queue q;
    int64_t type, batch;
    arena scratch;
    size_t peak; /* bytes */
    bool waits;  /* for the GPU */
    const char *obstacle;
    orthon_status status;
    entry_list *waiting; /* on a GPU, small jobs that will share a launch */
} composer;

typedef void recipe(composer *c, const task *t);
recipe *recipe_for(orthon_operation operation);

/* Workspace that lasts to the end of the recipe. The views are row-major. */
orthon_view new_matrices(composer *c, int64_t rows, int64_t columns);
orthon_view new_reals(composer *c, int64_t rows, int64_t columns);

/* Frees all that was taken since the arena had so much in use. */
void release_after(composer *c, size_t used);

/* Integers, one for each matrix, as a view of four-byte elements. Empty for null. */
orthon_view as_integers(const composer *c, int32_t *integers);

/* So many sets of marks, one after another, each with a 0 for every matrix. */
int32_t *new_marks(composer *c, int64_t sets);

/* A target of this shape for a rule that marks matrices. */
orthon_view as_marks(const composer *c, int32_t *marks, int64_t rows, int64_t columns);

/* Whether any matrix may have a mark. A GPU is not asked, and its work always counts as needed. */
bool may_be_marked(const composer *c, const int32_t *marks);

/* Has a GPU's kernels do nothing from here on unless a matrix has a mark. `gate` is an integer that holds 0.
 * Until the gate is lifted, only entries may be computed into the caller's arrays. */
void set_gate(composer *c, const int32_t *marks, int32_t *gate);
void lift_gate(composer *c);

/* A decomposition or a linear system, on the route that it would get by itself. */
void decompose_part(composer *c, orthon_operation operation, orthon_view a, orthon_view left,
                    orthon_view values, orthon_view right, int32_t *info);
void solve_part(composer *c, task t);

void compute_entries(composer *c, entry_job job);

/* Queues the jobs that are waiting. A recipe must be followed by this. */
void launch_waiting(composer *c);

/* A PRODUCT, which goes to the BLAS if it is large. */
void multiply(composer *c, entry_job job);
