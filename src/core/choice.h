/* The choice among routes: the one that the device's tuning table predicts to be quickest. */
#pragma once

#include "core/route.h"

typedef struct {
    const route *by;
    double seconds; /* predicted, or infinity */
} choice;

/* The route called `forced`, or with null the quickest, among those that take the problem. */
orthon_status choose_timed(const queue *q, const problem *p, const char *forced, choice *chosen);

/* The time of the quickest route that does not wait, or infinity. */
double quickest_seconds(const queue *q, const problem *p);

/* The least time in the built-in table for GPUs. It needs no CUDA. */
double least_gpu_seconds(const problem *p);

/* Fills in the plan's times, runners-up and texts. `why_forced` is a sentence, or null. */
void explain_choice(const queue *q, const problem *p, choice chosen, const char *why_forced,
                    orthon_plan *plan);
