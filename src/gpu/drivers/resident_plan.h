/* Which threads hold a matrix during which steps of its reduction. */
#pragma once

#include "gpu/stage_launchers.h"

/* Microseconds. */
typedef struct {
    double exchange[IN_GRID + 1], span, mail_row; /* the latency of a step */
    double entry, row, column, warp;              /* what each warp of a scheduler adds to it */
    double moved_entry;                           /* of a tile, in a launch */
} resident_costs;

/* The kernels of a reduction. */
typedef struct {
    const resident_class *const *classes;                           /* as [class][type] */
    int class_count;                                                /* of all types together */
    const resident_costs *costs;                                    /* for each type */
    int64_t (*mail_bytes)(const orthon_view *matrices, int blocks); /* with so many blocks for each */
} resident_method;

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
int64_t resident_limit(const queue *q, const resident_method *method, int64_t type);

/* The quickest way to reduce a batch of m × m matrices, for 2 ≤ m ≤ the limit. */
resident_plan plan_resident(const queue *q, const resident_method *method, int64_t type, int64_t batch,
                            int64_t m);
