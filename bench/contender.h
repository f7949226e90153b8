/* One way to do a benchmark's case, and how it is timed. */
#pragma once

#include "support/call.h"

typedef struct contender {
    void (*reset)(struct contender *self); /* before each run and not timed; may be null */
    void (*run)(struct contender *self);   /* returns when the work is done */
} contender;

/* Waits for a call of the library, and gives up if it has failed. */
void finish_call(orthon_status status, int64_t device);

/* The median wall time of a run in ms, after warming up. */
double median_ms(contender *c);

typedef struct {
    char name[32];
    double ms;                      /* for the whole batch */
    double residual, orthogonality; /* in ε, the worst of the first few matrices; NaN without vectors */
    double gap;                     /* of the values alone from LAPACK's, in ε; NaN with vectors */
} measurement;

/* Routines that take one matrix at a time are timed on so many, and errors are measured on so many. */
enum { SAMPLE_MATRICES = 4 };

extern bool wants_errors;

/* Fills in the errors, from a call's mirrors. */
void measure_errors(const call *c, measurement *m);

/* Keeps the better of two peers: the one that passes the accuracy gate, or else the faster. */
void keep_better(measurement *best, measurement candidate, call_shape shape);

/* A column-major call with the first `batch` input matrices of `c`, on `device`. */
call column_major_copy(const call *c, int64_t device, int64_t batch);
