/* Timing and checking calls on random matrices, through the public functions. */
#pragma once

#include "core/problem.h"
#include "core/workspace.h"
#include "gpu/ports.h"

/* Memory for the trials on one device. */
typedef struct {
    queue q;
    port *through;    /* null on the host */
    int64_t capacity; /* bytes of each array */
    char *memory;     /* input in both precisions, and three outputs */
    int64_t previous_device;
    workspace room; /* on a GPU: the largest that a trial has needed */
} workbench;

orthon_status workbench_open(workbench *w, int64_t device, int64_t capacity);
void workbench_close(workbench *w);

typedef struct {
    orthon_context context;
    orthon_operation operation;
    orthon_view a; /* only its type and sizes count */
} trial;

/* The bytes of the trial's largest array. */
int64_t trial_bytes(const trial *t);

/* The least wall time of at least `runs` calls, and of more until they have taken `seconds`. */
orthon_status time_trial(workbench *w, const trial *t, int runs, double seconds, double *least);

/* Whether the last matrix's results, as time_trial has left them, act on a vector as they should. */
orthon_status check_trial(const workbench *w, const trial *t);

/* Seeded, and uniform in [0, 1). */
double next_random(uint64_t *state);
