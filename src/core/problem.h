/* One call's arrays, in the form that routes see. Kernels take it by value. */
#pragma once

#include "core/common.h"

BEGIN_C

/* A problem of the last two kinds is the start of a task (task.h). */
typedef enum { EIGH, SVD, QR, SYSTEM, COMPOSITE } decomposition;

/* A = left · diag(values) · leftᴴ (eigh), left · diag(values) · right (SVD) or left · right (QR).
 * An output that is not asked for is an empty view. For parts of a spectrum, see partial.h. */
typedef struct {
    decomposition kind;
    bool wants_vectors; /* whether `left` is asked for */
    bool conjugated;    /* eigh: `a` holds the conjugate of the matrix */
    int last_stage;     /* an orthon_stage, or STAGE_STORE for a whole run */
    int skipped;        /* eigh: the vectors before the first that `left` gets */
    orthon_view a, left, values, right;
    int32_t *info;
} problem;

enum { STAGE_STORE = ORTHON_STAGE_BACK_TRANSFORM + 1 };

/* Whether a profiling run ends before `stage`. A macro, as kernels use it too. */
#define stops_before(p, stage) ((p)->last_stage < (int)(stage))

decomposition decomposition_of(orthon_operation operation);

/* The problem that `operation` poses for `a`, with row-major outputs that have no memory yet. */
problem problem_for(orthon_operation operation, const orthon_view *a);

/* An axis of one element may have any stride. This gives it one that cannot overflow, and that does not make
 * it look like the contiguous axis. */
void tame_unused_strides(orthon_view *view);

/* Transposes views so that routes meet fewer cases: eigh reads the lower triangle, and the SVD has m ≥ n. */
void problem_normalize(problem *p, orthon_triangle triangle);

/* Matrices first, ..., first + count - 1 of the batch. */
problem problem_slice(const problem *p, int64_t first, int64_t count);

/* How many matrices a route takes at a time if each needs `bytes` of workspace: at least one. */
int64_t matrices_in_chunk(const problem *p, int64_t bytes);

/* The same, or fewer where that makes the chunks more alike. */
int64_t even_chunk(const problem *p, int64_t bytes);

/* The shapes of the first and the last chunk of so many matrices, for sizing a workspace. */
problem first_chunk(const problem *p, int64_t count);
problem last_chunk(const problem *p, int64_t count);

/* `info` as a view of four-byte elements, empty if it is not asked for. */
orthon_view problem_info_view(const problem *p);

END_C
