/* What the route `cores` needs of a decomposition: one matrix, solved by one crew. */
#pragma once

#include "core/problem.h"
#include "cpu/crew.h"

typedef struct {
    size_t crew_bytes, member_bytes;
    int64_t pieces; /* into which the work can be cut, roughly */
} cores_needs;

typedef struct {
    cores_needs (*needs)(const problem *p);
    /* Solves matrix number `index`, stores its results and returns its info. */
    int (*solve)(const crew *c, const problem *p, int64_t index, arena *scratch);
} cores_solver;

/* For a reduction that in one stage would read so many entries in its first step. */
bool is_worth_two_stages(const problem *p, int64_t entries);

extern const cores_solver EACH_TYPE(cores_eigh), EACH_TYPE(cores_svd), EACH_TYPE(cores_qr);
