/* Which threads hold a matrix during which steps of its tridiagonalization. */
#pragma once

#include "gpu/stage_launchers.h"

typedef struct {
    const resident_class *tiles;
    resident_shape shape;
    int64_t wave; /* matrices in one launch */
} resident_stage;

enum { MAX_STAGES = 16 };

typedef struct {
    resident_stage stages[MAX_STAGES];
    int count;
} resident_plan;

/* The largest matrix that the GPU's registers can hold. */
int64_t resident_limit(const queue *q, int64_t type);

/* The quickest way to reduce a batch of m × m matrices, for 2 ≤ m ≤ the limit. */
resident_plan plan_resident(const queue *q, int64_t type, int64_t batch, int64_t m);
